"""The forecasting head: constant velocity, plus an offset that an MLP gives from each agent's token."""

# mypy: allow-subclassing-any, no-warn-return-any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from twin.layers import Mlp, initialise
from twin.scenes import Batch
from twin.settings import Settings

STEP_SECONDS = 0.1
HEADING_SCALE = 0.1
SMOOTHING = 0.1


def constant_velocity(recent: Tensor, moves: Tensor, steps: Tensor) -> Tensor:
    """Return poses [..., T, 4] that repeat the step in `recent` [..., 2, 4] where `moves`, else stand."""
    before, now = recent[..., :1, :], recent[..., 1:, :]
    return now + steps * F.pad((now - before)[..., :2], (0, 2)) * moves[..., None, None]


def smoothed_error(gap: Tensor) -> Tensor:
    """Return the smoothed length of a gap's position plus that of its (cos, sin)."""
    squared = gap.unflatten(-1, (2, 2)).square().sum(-1)
    return ((squared + SMOOTHING**2).sqrt() - SMOOTHING).sum(-1)


class Head(Mlp):
    def __init__(self, s: Settings) -> None:
        super().__init__(s["hidden_dim"], s["hidden_dim"], 4 * s["future_len"])
        self.neighbor_share = s["alpha_neighbor_loss"]
        self.apply(initialise)
        nn.init.normal_(self.fc2.weight, std=0.02)

    def measure(self, encoding: Tensor, batch: Batch) -> Batch:
        """Return the loss, its terms and the ego's metrics, under the trainer's names."""
        recent = batch["recent"]
        truth = torch.cat([batch["ego_agent_future"][:, None], batch["neighbor_agents_future"]], 1)
        pasts = [batch["ego_agent_past"][:, None, -2:], batch["neighbor_agents_past"][:, :, -2:, :4]]
        # An agent moves only if the encoder too sees its step before the present one.
        moves, present = torch.cat(pasts, 1).ne(0).any(-1).unbind(-1)
        is_ego = (torch.arange(present.shape[1], device=present.device) == 0).expand_as(present)
        agents = (present | is_ego).nonzero(as_tuple=True)

        steps = torch.arange(1, truth.shape[2] + 1, device=truth.device, dtype=truth.dtype)[:, None]
        scale = F.pad((steps * STEP_SECONDS).expand(-1, 2), (0, 2), value=HEADING_SCALE)
        offset = self(encoding[agents]).unflatten(-1, (-1, 4)) * scale
        gap = constant_velocity(recent[agents], moves[agents], steps) + offset - truth[agents]
        error, ego = smoothed_error(gap), is_ego[agents].nonzero()[:, 0]
        known = (truth.ne(0).any(-1) & ~is_ego[..., None])[agents]
        ego_loss, neighbor_loss = error[ego].mean(), (error * known).sum() / known.sum().clamp(min=1)

        metres = gap.detach()[ego, :, :2].norm(dim=-1)
        baseline = constant_velocity(recent[:, 0], recent[:, 0, 0].ne(0).any(-1), steps)
        baseline_metres = (baseline - truth[:, 0])[..., :2].norm(dim=-1)
        return {
            "loss": ego_loss + self.neighbor_share * neighbor_loss,
            "ego_loss": ego_loss,
            "neighbor_loss": neighbor_loss,
            "ade": metres.mean(),
            "fde": metres[:, -1].mean(),
            "constant_velocity_ade": baseline_metres.mean(),
            "constant_velocity_fde": baseline_metres[:, -1].mean(),
        }
