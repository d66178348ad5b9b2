"""The target under `path_coefficients`: each agent's smooth offset from constant velocity, in its own frame.

models/diffusion_planner/offsets.h defines the basis and the state.
"""

# mypy: allow-subclassing-any, no-warn-return-any

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mixtrain.twin.layers import is_used
from mixtrain.twin.layout import by_role
from mixtrain.twin.scenes import normalization
from mixtrain.twin.settings import Settings

STEP_SECONDS, USUAL_SPEED, USUAL_CHANGE, RIDGE, LEAST_HEADING = 0.1, 10, 2, 0.1, 1e-6
UNITS = (0.5, 0.2, 0.2, 0.2)


class Frames(NamedTuple):
    """What is known of each agent before its future."""

    ahead: Tensor  # [..., 1, 2]: the x axis of its own frame
    constant_velocity: Tensor  # [..., T, 4]: its poses if it went on as now, in metres
    velocities: Tensor  # [..., 2 time_len]: the denoiser's input
    motion: Tensor  # [..., 4]: its present position and velocity, in metres
    traffic: Tensor | None = None  # [..., POOLED_FEATURES]: the denoiser's input under use_social_pooling


def rotate(v: Tensor, ahead: Tensor, sign: int) -> Tensor:
    """Turn each pair of columns out of the frame along `ahead` (sign 1), or into it (-1)."""
    x, y, cos, sin = v[..., 0::2], v[..., 1::2], ahead[..., :1], sign * ahead[..., 1:]
    return torch.stack([x * cos - y * sin, x * sin + y * cos], -1).flatten(-2)


def basis(steps: int, count: int) -> Tensor:
    """Return [steps, count, 4] in float64: what a coefficient of 1 adds to a step's columns."""
    t = STEP_SECONDS * torch.arange(1, steps + 1, dtype=torch.float64)
    rates = [math.pi * k / (steps * STEP_SECONDS) for k in range(1, count)]
    position = torch.stack([t, t * t / 2, *((1 - (w * t).cos()) / w**2 for w in rates)][:count], 1)
    heading = torch.stack([torch.ones_like(t), t, *((w * t).sin() / w for w in rates)][:count], 1)
    return torch.stack([position, position, heading / USUAL_SPEED, heading / USUAL_SPEED], -1)


class Offsets(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        table = normalization(s)

        def statistics(ego_array: str, cols: int) -> Tensor:
            """Return [role, 1, mean or std, cols]. One number stands for every column."""
            unchanged = (torch.zeros(1), torch.ones(1))
            entries = (table.get(name, unchanged) for name in (ego_array, "neighbor_agents_past"))
            return torch.stack(
                [torch.stack([v.flatten()[:cols].expand(cols) for v in entry]) for entry in entries]
            )[:, None]

        constants = {
            "of_now": statistics("ego_current_state", 6),
            "of_past": statistics("ego_agent_past", 2),
            "basis": basis(s["future_len"], s["path_coefficients"]),
            "units": torch.tensor(UNITS),
            "ridges": torch.tensor([RIDGE] * 2 + [RIDGE / USUAL_SPEED**2] * 2, dtype=torch.float64),
            "seconds": STEP_SECONDS * torch.arange(1, s["future_len"] + 1)[:, None],
            "x_axis": torch.tensor([1.0, 0.0]),
        }
        for name, values in constants.items():
            self.register_buffer(name, values, persistent=False)

    def frames(self, now: Tensor, past: Tensor, is_ego: Tensor) -> Frames:
        """`now` [..., 1, 6] has the pose and velocity, and `past` [..., steps, 4] poses, normalised."""

        def in_metres(rows: Tensor, statistics: Tensor) -> Tensor:
            mean, std = by_role(statistics, is_ego).unbind(-2)
            return rows * std + mean

        now = in_metres(now, self.of_now) * is_used(now[..., :4])[..., None]
        heading, velocity = now[..., 2:4], now[..., 4:]
        length = heading.square().sum(-1, keepdim=True).sqrt()
        ahead = torch.where(length > LEAST_HEADING, heading / length.clamp(min=LEAST_HEADING), self.x_axis)
        places, seen = in_metres(past[..., :2], self.of_past), is_used(past)[..., None]
        changes = rotate((places[..., 1:, :] - places[..., :-1, :]) / STEP_SECONDS - velocity, ahead, -1)
        changes = (changes / USUAL_CHANGE).tanh() * (seen[..., 1:, :] & seen[..., :-1, :])
        velocities = torch.cat([rotate(velocity, ahead, -1) / USUAL_SPEED, changes], -2).flatten(-2)
        travel = self.seconds * torch.cat([velocity, torch.zeros_like(velocity)], -1)
        motion = torch.cat([now[..., 0, :2], now[..., 0, 4:]], -1)
        return Frames(ahead, now[..., :4] + travel, velocities, motion)

    def fit(self, futures: Tensor, frames: Frames) -> Tensor:
        """Return the coefficients [..., count, 4] that fit the known steps of `futures`, given in metres."""
        known = is_used(futures).double()
        offsets = rotate(futures - frames.constant_velocity, frames.ahead, -1).double()
        gram = torch.einsum("...t,tic,tjc->...cij", known, self.basis, self.basis)
        gram = gram + torch.diag_embed(self.ridges[:, None].expand(gram.shape[-3:-1]))
        sums = torch.einsum("...tc,tic->...ci", offsets * known[..., None], self.basis)
        solution, _ = torch.linalg.solve_ex(gram, sums[..., None])  # `solve` would wait for the device
        return solution[..., 0].mT.to(futures.dtype) / self.units

    def futures(self, coefficients: Tensor, frames: Frames) -> Tensor:
        """Return [..., T, 4] in metres. It has no matrix product, which autocast would round."""
        terms = (coefficients * self.units)[..., None, :, :] * self.basis.to(coefficients.dtype)
        return frames.constant_velocity + rotate(terms.sum(-2), frames.ahead, 1)
