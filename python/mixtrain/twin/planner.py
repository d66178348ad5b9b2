"""The whole planner: its loss, and its sampler."""

# mypy: allow-subclassing-any, no-warn-return-any

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mixtrain.twin import slots
from mixtrain.twin.border import border_segments, box_outline, intrusion, most_borders
from mixtrain.twin.denoiser import Decoder
from mixtrain.twin.encoder import Encoder
from mixtrain.twin.layers import is_used
from mixtrain.twin.layout import Layout, Packing, Slots, by_role
from mixtrain.twin.offsets import Frames, Offsets
from mixtrain.twin.pooling import SocialPooling
from mixtrain.twin.scenes import Batch, normalization
from mixtrain.twin.settings import Settings, agent_count, state_rows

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


def turn_classes(batch: Batch) -> Tensor:
    before, last = batch["raw_turn_indicators"][:, -2:].long().unbind(-1)
    return torch.where(before == last, TURN_KEPT, last)


class DiffusionPlanner(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        self.s, self.encoder, self.decoder, self.schedule = s, Encoder(s), Decoder(s), solver_schedule()
        self.is_packed, self.agent_count = s["path"] == "packed", agent_count(s)
        self.offsets = Offsets(s) if s["path_coefficients"] else None
        self.pooling = SocialPooling() if s["use_social_pooling"] else None
        table, parts = normalization(s), torch.tensor(s["coeff_timestep"], dtype=torch.float32)
        # Constants are buffers, since making one within a step copies it to the device and waits.
        constants = {
            "mean": torch.stack([table["ego"][0], table["neighbor"][0]])[:, None],
            "std": torch.stack([table["ego"][1], table["neighbor"][1]])[:, None],
            "step_weights": parts[torch.arange(s["future_len"]) * len(parts) // s["future_len"]],
            "outline": box_outline(s["road_border_n_interp"]),
        }
        for name, values in constants.items():
            self.register_buffer(name, values, persistent=False)

    def agents(self, batch: Batch) -> tuple[Layout, Tensor]:
        """Return the agents' layout, and their current poses [..., 1, 4]."""
        if self.is_packed:
            return Packing(batch, "agents"), batch["agent_poses"]
        present = slots.presence(batch["neighbor_agents_past"], self.agent_count)
        return Slots(present), slots.current_poses(batch, self.agent_count)

    def frames(self, batch: Batch, agents: Layout) -> Frames | None:
        """Return None if the denoiser works on poses."""
        if self.offsets is None:
            return None
        if self.is_packed:
            frames = self.offsets.frames(batch["agent_now"], batch["agent_past"], agents.is_first)
        else:
            frames = self.offsets.frames(*slots.histories(batch, self.agent_count), agents.is_first)
        return frames if self.pooling is None else frames._replace(traffic=self.pooling(frames, agents))

    def denoise(
        self, x: Tensor, t: Tensor, agents: Layout, scene: tuple[Tensor, Layout], frames: Frames | None
    ) -> Tensor:
        """`scene` is what the encoder returns."""
        if frames is None:
            return self.decoder.dit(x, t, agents, *scene)
        alpha, _ = alpha_sigma(t[..., None])  # ONNX lacks the expm1 that sigma needs
        return alpha * x + (1 - alpha**2) * self.decoder.dit(x, t, agents, *scene, frames)

    def paths(self, states: Tensor, agents: Layout, frames: Frames | None) -> Tensor:
        """Return the normalised paths that the denoiser's states stand for. Their first rows mean nothing."""
        if self.offsets is None or frames is None:
            return states
        metres = self.offsets.futures(states[..., 1:, :], frames)
        mean, std = by_role(self.mean, agents.is_first), by_role(self.std, agents.is_first)
        return torch.cat([states[..., :1, :], (metres - mean) / std], -2)

    def border_intrusion(self, ego_path: Tensor, batch: Batch) -> Tensor:
        if self.is_packed:
            segments = batch["borders"]
        else:
            segments = border_segments(batch["raw_line_strings"], most_borders(batch["raw_line_strings"]))
        return intrusion(ego_path, batch["ego_shape"], segments, self.outline, self.s["road_border_margin"])

    def step_errors(self, output: Tensor, truth: Tensor, ego_speed: Tensor) -> Tensor:
        s, d, cos, sin = self.s, output - truth, truth[..., 2], truth[..., 3]
        speed = (s["coeff_velocity"] * ego_speed).abs().clamp(min=1)
        e = s["coeff_position_lon_loss"] * (d[..., 0] * cos + d[..., 1] * sin).abs() / speed
        e = e + s["coeff_position_lat_loss"] * (d[..., 1] * cos - d[..., 0] * sin).abs()
        e = e + s["coeff_heading_l2_loss"] * d[..., 2:].square().sum(-1)
        return e * self.step_weights

    def forward(self, batch: Batch, draws: Batch | None = None) -> Batch:
        """Return the loss and its terms. `draws` fixes `t`, `noise` (by slot), `delay` and `mask_coeff`."""
        s, (agents, current) = self.s, self.agents(batch)
        metres = batch["agent_futures"] if self.is_packed else slots.futures(batch, self.agent_count)
        is_ego, device = agents.is_first[:, None], metres.device
        if self.offsets is not None:  # a neighbour that is absent now has no frame, and so no loss
            metres = metres * (is_used(current) | is_ego)[..., None]
        known = is_used(metres) | is_ego
        mean, std = by_role(self.mean, agents.is_first), by_role(self.std, agents.is_first)
        truth = (metres - mean) / std * known[..., None]
        clean = torch.cat([current, truth], -2)
        frames = self.frames(batch, agents)
        target = truth if self.offsets is None or frames is None else self.offsets.fit(metres, frames)
        noise = agents.from_slots(draws["noise"]) if draws else torch.randn_like(target)
        draws = draws or {
            "t": LEAST_TIME + (1 - LEAST_TIME) * torch.rand(agents.scenes, device=device),
            "delay": torch.randint(LONGEST_DELAY + 1, (agents.scenes,), device=device),
            "mask_coeff": torch.rand(1, device=device),
        }
        t = agents.from_scenes(draws["t"].to(truth.dtype)[:, None])
        alpha, sigma = alpha_sigma(t[..., None])
        x = torch.cat([current, alpha * target + sigma * noise], -2)
        delay = agents.from_scenes(draws["delay"][:, None])
        # Only the ego has first steps that stay clean, and only if its state is made of steps.
        kept = is_ego & (torch.arange(x.shape[-2], device=device) <= (delay if frames is None else -1))
        times = torch.where(kept, (t * draws["mask_coeff"]).clamp(min=LEAST_TIME), t)
        encoding, tokens = self.encoder(batch)
        x = torch.where(kept[..., None], torch.cat([current, target], -2), x)
        states = self.denoise(x, times, agents, (encoding, tokens), frames)
        output = self.paths(states, agents, frames)[..., 1:, :]

        e = self.step_errors(output, truth, agents.from_scenes(batch["ego_current_state"][:, 4:5]))
        turn, neighbor_steps = turn_classes(batch), known & ~is_ego
        logits = self.decoder.turn_logits(agents.first(clean), tokens.slot_mean(encoding))
        entropy = F.cross_entropy(logits, turn, reduction="none")
        terms = {
            "ego_planning_loss": agents.first(e)[:, : s["ego_prediction_horizon"]].mean(),
            "neighbor_prediction_loss": (e * neighbor_steps).sum() / neighbor_steps.sum().clamp(min=1),
            "turn_indicator_loss": (
                entropy * torch.where(turn == TURN_KEPT, WEIGHT_OF_KEPT_TURN, 1.0)
            ).mean(),
            "road_border_loss": e.new_zeros(()),
        }
        if s["coeff_road_border_loss"]:
            ego_path = agents.first(output) * self.std[0] + self.mean[0]
            terms["road_border_loss"] = self.border_intrusion(ego_path, batch).mean()
        shares = (s["alpha_planning_loss"], s["alpha_neighbor_loss"], 1, s["coeff_road_border_loss"])
        return terms | {"loss": sum(share * term for share, term in zip(shares, terms.values(), strict=True))}

    def sample(self, batch: Batch, start: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return every slot's future [scenes, agents, T, 4] in metres, and the turn indicator's logits.

        `start` is the solver's first x, and zeros if it is not given. Only as many of its rows are read as
        a state has. An absent agent's future has no meaning."""
        agents, current = self.agents(batch)
        encoding, tokens = self.encoder(batch)
        t, alpha, sigma, lam = self.schedule
        frames, rows = self.frames(batch, agents), state_rows(self.s)

        def denoise(future: Tensor, i: int) -> Tensor:
            x = torch.cat([current, future], -2)
            return self.denoise(x, torch.full_like(x[..., 0], t[i]), agents, (encoding, tokens), frames)

        x = (
            current.new_zeros(*current.shape[:-2], rows - 1, 4)
            if start is None
            else agents.from_slots(start[:, :, 1:rows])
        )
        older = newer = denoise(x, 0)
        for i in range(1, len(t)):
            pull = -alpha[i] * math.expm1(lam[0] - lam[1])
            x = sigma[i] / sigma[i - 1] * x + pull * (1.5 * newer - 0.5 * older)[..., 1:, :]
            older, newer = newer, denoise(x, i)
        paths = self.paths(newer, agents, frames)
        metres = paths[..., 1:, :] * by_role(self.std, agents.is_first) + by_role(self.mean, agents.is_first)
        return agents.to_slots(metres), self.decoder.turn_logits(
            agents.first(paths), tokens.slot_mean(encoding)
        )
