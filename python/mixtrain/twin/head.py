"""The forecasting head: constant velocity, plus an offset that an MLP gives from each agent's token."""

# mypy: allow-subclassing-any, no-warn-return-any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mixtrain.twin import slots
from mixtrain.twin.layers import Mlp, initialise, is_used
from mixtrain.twin.layout import chosen_rows, row_numbers
from mixtrain.twin.scenes import Batch
from mixtrain.twin.settings import Settings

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


def forecast_rows(batch: Batch, token_rows: Tensor, rows: int | None = None) -> Batch:
    """Return a row for each present agent, and zeros up to `rows`.

    `token_rows` [scenes, N] says where each slot's token is in the flattened encoding."""
    count = batch["recent"].shape[1]
    present, truth = slots.presence(batch["neighbor_agents_past"], count), slots.futures(batch, count)
    is_neighbor = torch.arange(count, device=truth.device)[:, None] > 0
    arrays = {
        "agent_tokens": token_rows[:, :count],
        "agent_recent": batch["recent"],
        "agent_moves": slots.is_moving(batch),
        "agent_futures": truth,
        "neighbor_steps": is_used(truth) & is_neighbor,
    }
    if rows is None:  # within a step of another path, where each search waits for the device
        where = present.nonzero(as_tuple=True)
        packed = {name: v[where] for name, v in arrays.items()}
    else:
        packed = {name: chosen_rows(v, present, rows) for name, v in arrays.items()}
    return packed | {"ego_rows": row_numbers(present)[:, 0].clone()}


class Head(Mlp):
    def __init__(self, s: Settings) -> None:
        super().__init__(s["hidden_dim"], s["hidden_dim"], 4 * s["future_len"])
        self.neighbor_share = s["alpha_neighbor_loss"]
        self.apply(initialise)
        nn.init.normal_(self.fc2.weight, std=0.02)

    def measure(self, encoding: Tensor, agents: Batch) -> Batch:
        """Return the loss, its terms and the ego's metrics, under the trainer's names.

        `encoding` is [tokens, H], and `agents` holds what `forecast_rows` returns."""
        recent, truth = agents["agent_recent"], agents["agent_futures"]
        ego, known = agents["ego_rows"], agents["neighbor_steps"]
        steps = torch.arange(1, truth.shape[1] + 1, device=truth.device, dtype=truth.dtype)[:, None]
        scale = F.pad((steps * STEP_SECONDS).expand(-1, 2), (0, 2), value=HEADING_SCALE)
        offset = self(encoding.index_select(0, agents["agent_tokens"])).unflatten(-1, (-1, 4)) * scale
        gap = constant_velocity(recent, agents["agent_moves"], steps) + offset - truth
        error = smoothed_error(gap)
        ego_loss = error.index_select(0, ego).mean()
        neighbor_loss = (error * known).sum() / known.sum().clamp(min=1)

        metres = gap.detach()[ego, :, :2].norm(dim=-1)
        baseline = constant_velocity(recent[ego], is_used(recent[ego, 0]), steps)
        baseline_metres = (baseline - truth[ego])[..., :2].norm(dim=-1)
        return {
            "loss": ego_loss + self.neighbor_share * neighbor_loss,
            "ego_loss": ego_loss,
            "neighbor_loss": neighbor_loss,
            "ade": metres.mean(),
            "fde": metres[:, -1].mean(),
            "constant_velocity_ade": baseline_metres.mean(),
            "constant_velocity_fde": baseline_metres[:, -1].mean(),
        }
