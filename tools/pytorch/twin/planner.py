"""The whole planner: its loss, and its sampler."""

# mypy: allow-subclassing-any, no-warn-return-any

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from twin.denoiser import Decoder
from twin.encoder import Encoder
from twin.layers import is_used
from twin.scenes import Batch, normalization
from twin.settings import Settings

FIRST_RATE, LAST_RATE, LEAST_TIME = 0.1, 20, 0.001
SOLVER_STEPS, LONGEST_DELAY = 10, 5
TURN_KEPT, WEIGHT_OF_KEPT_TURN = 4, 0.05


def alpha_sigma(t: Tensor) -> tuple[Tensor, Tensor]:
    log_alpha = -0.25 * t**2 * (LAST_RATE - FIRST_RATE) - 0.5 * FIRST_RATE * t
    return log_alpha.exp(), (-torch.expm1(2 * log_alpha)).sqrt()


def solver_schedule() -> tuple[list[float], ...]:
    """Return t, alpha, sigma and lambda at times from 1 down, evenly spaced in lambda."""
    alpha, sigma = alpha_sigma(torch.tensor([1, LEAST_TIME], dtype=torch.float64))
    lam = torch.linspace(*(alpha / sigma).log().tolist(), SOLVER_STEPS + 1, dtype=torch.float64)
    rise = LAST_RATE - FIRST_RATE
    t = ((FIRST_RATE**2 + 2 * rise * torch.log1p((-2 * lam).exp())).sqrt() - FIRST_RATE) / rise
    return tuple(v.tolist() for v in (t, *alpha_sigma(t), lam))


def squared_distance(points: Tensor, start: Tensor, along: Tensor) -> Tensor:
    offset = points - start
    foot = ((offset * along).sum(-1) / along.square().sum(-1).clamp(min=1e-8)).clamp(0, 1)
    return (offset - foot[..., None] * along).square().sum(-1)


def intrusion(pose: Tensor, ego_shape: Tensor, lines: Tensor, n_interp: int, margin: float) -> Tensor:
    """Return metres [scenes, T] by which the ego's box at pose [scenes, T, 4] is in a border's margin."""
    u = F.normalize(pose[..., None, 2:], dim=-1, eps=1e-6)
    left = torch.stack([-u[..., 1], u[..., 0]], -1)
    corners = pose.new_tensor([[1, 1], [1, -1], [-1, -1], [-1, 1]]) / 2
    share = (torch.arange(n_interp + 1).to(pose) / (n_interp + 1))[:, None, None]
    outline = torch.lerp(corners, corners.roll(-1, 0), share).flatten(0, 1)
    wheelbase, length, width = ego_shape.T[..., None, None, None]
    points = (
        pose[..., None, :2] + u * (wheelbase / 2 + length * outline[:, :1]) + left * width * outline[:, 1:]
    )

    used = is_used(lines[..., :2])
    real = (used[..., :-1] & used[..., 1:] & lines[..., 3].gt(0.5).any(-1, keepdim=True)).flatten(1)
    order = real.argsort(dim=1, descending=True, stable=True)[:, : max(int(real.sum(1).max()), 1)]
    start, along = (
        v.flatten(1, 2).take_along_dim(order[..., None], 1)[:, None]
        for v in (lines[..., :-1, :2], lines[..., :2].diff(dim=2))
    )
    # Segments beyond the box's reach add nothing, and most are.
    far = squared_distance(pose.detach()[..., None, :2], start, along).masked_fill(
        ~real.gather(1, order)[:, None], math.inf
    )
    within = (far.sqrt() <= margin + ego_shape.abs().sum(1)[:, None, None]).sum(-1)
    far, near = far.topk(max(int(within.max()), 1), largest=False)
    start, along = (v.take_along_dim(near[..., None], 2)[:, :, None] for v in (start, along))
    squared = squared_distance(points[..., None, :], start, along).masked_fill(far.isinf()[:, :, None], 1e12)
    return F.relu(margin - squared.flatten(2).min(-1).values.clamp(min=1e-8).sqrt())


def turn_classes(batch: Batch) -> Tensor:
    before, last = batch["raw_turn_indicators"][:, -2:].long().T
    return torch.where(before == last, TURN_KEPT, last)


class DiffusionPlanner(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        self.s, self.encoder, self.decoder, self.schedule = s, Encoder(s), Decoder(s), solver_schedule()
        table = normalization(s)
        rows = [table["ego"]] + [table["neighbor"]] * (self.decoder.dit.agents - 1)
        for name, values in zip(("mean", "std"), zip(*rows, strict=True), strict=True):
            self.register_buffer(name, torch.stack(values)[:, None], persistent=False)

    def presence(self, neighbors_past: Tensor) -> Tensor:
        """Return which agents are keys [scenes, agents]. The ego always is."""
        now = neighbors_past[:, : self.decoder.dit.agents - 1, -1, :4]
        return is_used(torch.cat([torch.ones_like(neighbors_past[:, :1, -1, :4]), now], 1))

    def current_poses(self, batch: Batch) -> Tensor:
        neighbors = batch["neighbor_agents_past"][:, : self.decoder.dit.agents - 1, -1:, :4]
        return torch.cat([batch["ego_current_state"][:, None, None, :4], neighbors], 1)

    def futures(self, batch: Batch) -> Tensor:
        """Return them in metres, with zeros for missing steps."""
        neighbors = batch["neighbor_agents_future"][:, : self.decoder.dit.agents - 1]
        return torch.cat([batch["ego_agent_future"][:, None], neighbors], 1)

    def border_intrusion(self, ego_path: Tensor, batch: Batch) -> Tensor:
        n_interp, margin = self.s["road_border_n_interp"], self.s["road_border_margin"]
        return intrusion(ego_path, batch["ego_shape"], batch["raw_line_strings"], n_interp, margin)

    def step_errors(self, output: Tensor, truth: Tensor, batch: Batch) -> Tensor:
        s, d, cos, sin = self.s, output - truth, truth[..., 2], truth[..., 3]
        speed = (s["coeff_velocity"] * batch["ego_current_state"][:, 4, None, None]).abs().clamp(min=1)
        e = s["coeff_position_lon_loss"] * (d[..., 0] * cos + d[..., 1] * sin).abs() / speed
        e = e + s["coeff_position_lat_loss"] * (d[..., 1] * cos - d[..., 0] * sin).abs()
        e = e + s["coeff_heading_l2_loss"] * d[..., 2:].square().sum(-1)
        parts = e.new_tensor(s["coeff_timestep"])
        return e * parts[torch.arange(s["future_len"], device=e.device) * len(parts) // s["future_len"]]

    def forward(self, batch: Batch, draws: Batch | None = None) -> Batch:
        """Return the loss and its terms. `draws` fixes `t`, `noise`, `delay` and `mask_coeff`."""
        s, metres = self.s, self.futures(batch)
        known = is_used(metres)
        known[:, 0] = True
        truth = (metres - self.mean) / self.std * known[..., None]
        clean, device, scenes = torch.cat([self.current_poses(batch), truth], 2), truth.device, len(truth)
        draws = draws or {
            "t": LEAST_TIME + (1 - LEAST_TIME) * torch.rand(scenes, device=device),
            "noise": torch.randn_like(truth),
            "delay": torch.randint(LONGEST_DELAY + 1, (scenes,), device=device),
            "mask_coeff": torch.rand(1, device=device),
        }
        t = draws["t"].to(truth.dtype)[:, None, None]
        alpha, sigma = alpha_sigma(t[..., None])
        x = torch.cat([clean[:, :, :1], alpha * truth + sigma * draws["noise"]], 2)
        kept = torch.zeros(clean.shape[:3], dtype=torch.bool, device=device)
        kept[:, 0] = torch.arange(clean.shape[2], device=device) <= draws["delay"][:, None]
        times = torch.where(kept, (t * draws["mask_coeff"]).clamp(min=LEAST_TIME), t)
        encoding, valid = self.encoder(batch)
        present = self.presence(batch["neighbor_agents_past"])
        output = self.decoder.dit(torch.where(kept[..., None], clean, x), times, present, encoding, valid)[
            :, :, 1:
        ]

        e, turn = self.step_errors(output, truth, batch), turn_classes(batch)
        entropy = F.cross_entropy(self.decoder.turn_logits(clean, encoding), turn, reduction="none")
        terms = {
            "ego_planning_loss": e[:, 0, : s["ego_prediction_horizon"]].mean(),
            "neighbor_prediction_loss": (e * known)[:, 1:].sum() / known[:, 1:].sum().clamp(min=1),
            "turn_indicator_loss": (
                entropy * torch.where(turn == TURN_KEPT, WEIGHT_OF_KEPT_TURN, 1.0)
            ).mean(),
            "road_border_loss": e.new_zeros(()),
        }
        if s["coeff_road_border_loss"]:
            terms["road_border_loss"] = self.border_intrusion(
                output[:, 0] * self.std[0] + self.mean[0], batch
            ).mean()
        shares = (s["alpha_planning_loss"], s["alpha_neighbor_loss"], 1, s["coeff_road_border_loss"])
        return terms | {"loss": sum(share * term for share, term in zip(shares, terms.values(), strict=True))}

    def sample(self, batch: Batch, start: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return every slot's future [scenes, agents, T, 4] in metres, and the turn indicator's logits.

        `start` is the solver's first x, and zeros if it is not given."""
        current, present = self.current_poses(batch), self.presence(batch["neighbor_agents_past"])
        encoding, valid = self.encoder(batch)
        t, alpha, sigma, lam = self.schedule

        def denoise(future: Tensor, i: int) -> Tensor:
            x = torch.cat([current, future], 2)
            return self.decoder.dit(x, torch.full_like(x[..., 0], t[i]), present, encoding, valid)

        x = (
            current.new_zeros(*current.shape[:2], self.s["future_len"], 4)
            if start is None
            else start[:, :, 1:]
        )
        older = newer = denoise(x, 0)
        for i in range(1, len(t)):
            pull = -alpha[i] * math.expm1(lam[0] - lam[1])
            x = sigma[i] / sigma[i - 1] * x + pull * (1.5 * newer - 0.5 * older)[:, :, 1:]
            older, newer = newer, denoise(x, i)
        return newer[:, :, 1:] * self.std + self.mean, self.decoder.turn_logits(newer, encoding)
