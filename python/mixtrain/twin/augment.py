"""Diffusion Planner's default augmentation of one scene, in metres. Points are complex numbers."""

import math
from typing import Any

import numpy as np
import torch

from mixtrain.twin.scenes import Batch
from mixtrain.twin.settings import Settings

Array = Any
DT, RIDGE = 0.1, 1e-4
REACH = np.array([0.75, 0.2, 1, 0.5, 0.2, 0.1])  # of y, heading, vx, vy, ax and ay
# Per array: the vectors that follow its position, and the first columns that are all zero in an unused row.
MOVED = {
    "ego_current_state": (3, 10),
    "neighbor_agents_past": (2, 6),
    "neighbor_agents_future": (1, 2),
    "lanes": (3, 8),
    "route_lanes": (3, 8),
    "polygons": (0, 3),
    "line_strings": (0, 4),
    "static_objects": (1, 10),
}


def point(rows: Array, col: int = 0) -> Array:
    return rows[..., col] + 1j * rows[..., col + 1]


def put(rows: Array, col: int, z: Array) -> None:
    rows[..., col], rows[..., col + 1] = z.real, z.imag


def collides(scene: dict[str, Array], state: Array) -> bool:
    """In the ego's new frame its box is upright, which leaves few cases."""
    half = scene["ego_shape"][1:] / 2

    def local(z: Array) -> Array:
        return (z - point(state)) / point(state, 2)

    def apart(centre: Array, arms: list[Array]) -> Array:
        """Shapes are centre + u arms[0] + ..., for each u in [-1, 1]."""
        arms = [*arms, np.full_like(centre, half[0]), np.full_like(centre, 1j * half[1])]
        gaps = [
            abs((centre * n.conj()).imag) >= sum(abs((arm * n.conj()).imag) for arm in arms) for n in arms
        ]
        return np.any(gaps, 0)

    now = scene["neighbor_agents_past"][:, -1]
    now = now[now[:, :4].any(-1)]
    ahead = point(now, 2) / point(state, 2)
    hit = not apart(local(point(now)), [ahead * now[:, 7] / 2, 1j * ahead * now[:, 6] / 2]).all()
    for col in (4, 6):
        edge, has = (
            local(point(scene["lanes"]) + point(scene["lanes"], col)),
            abs(point(scene["lanes"], col)) > 0.01,
        )
        start, end = (z[has[:, 1:] & has[:, :-1]] for z in (edge[:, :-1], edge[:, 1:]))
        hit |= not apart((start + end) / 2, [(end - start) / 2]).all()
    return hit


def rejoin(places: Array, headings: Array, state: Array, steps: int) -> None:
    def boundary(place: Array, heading: Array, speed: Array, push: Array, yaw_rate: Array) -> list[Array]:
        return [place, speed * np.exp(1j * heading), (push + 1j * speed * yaw_rate) * np.exp(1j * heading)]

    here, last = point(state), places[steps - 2 : steps + 1]
    turned = np.angle(np.exp(1j * (headings[steps] - headings[steps - 1])))
    ends = boundary(
        here, np.angle(places[steps // 2] - here), abs(point(state, 4)), abs(point(state, 6)), state[9]
    )
    ends += boundary(
        last[2], headings[steps], abs(last[2] - last[1]) / DT, abs(np.diff(last, 2)[0]) / DT**2, turned / DT
    )
    rows = [
        [math.perm(n, order) * t ** max(n - order, 0) for n in range(6)]
        for t in (0, (steps + 1) * DT)
        for order in range(3)
    ]
    places[:steps] = np.polynomial.polynomial.polyval(
        DT * np.arange(1, steps + 1), np.linalg.solve(rows, ends)
    )
    headings[:steps] = np.angle(np.diff(places[:steps], prepend=here))


def fit(design: Array, wanted: Array, order: int, weight: float, first: float | None = None) -> Array:
    """Least squares, with a penalty on differences of that order, and perhaps a fixed first value."""
    eye = np.eye(design.shape[1])
    differences = np.diff(eye, order, axis=0)
    a = design.T @ design + weight / DT ** (2 * order) * differences.T @ differences + RIDGE * eye
    b = design.T @ wanted
    return (
        np.linalg.solve(a, b)
        if first is None
        else np.r_[first, np.linalg.solve(a[1:, 1:], b[1:] - a[1:, 0] * first)]
    )


def smooth(places: Array, headings: Array, before: complex, speed: float) -> tuple[Array, Array]:
    eye = np.eye(len(places) + 1)
    angle = fit(eye[1:], np.unwrap(np.angle(np.exp(1j * headings))), 3, 1e-2, 0)
    design, twice = (eye[1:] + eye[:-1]) * np.exp(1j * angle), 2 / DT * np.diff(places, prepend=before)
    v = fit(np.r_[design.real, design.imag], np.r_[twice.real, twice.imag], 3, 1e-6, speed)
    push = fit(eye[1:, 1:], np.diff(v) / DT, 2, 1e-4)
    curvature = fit(np.diag(DT * v[:-1] + DT**2 / 2 * push), np.diff(angle), 2, 1e-4)
    v = speed + np.r_[0, np.cumsum(DT * push)]
    angle = np.r_[0, np.cumsum(curvature * DT * (v[1:] + v[:-1]) / 2)]
    velocity = v * np.exp(1j * angle)
    return np.cumsum(DT / 2 * (velocity[1:] + velocity[:-1])), angle[1:]


def perturbed(state: Array, wheelbase: float, places: Array) -> Array:
    change, new = REACH * (2 * places - 1), state.copy()
    new[:4] = 0, change[0], np.cos(change[1]), np.sin(change[1])
    new[4:8] += change[2:]
    new[4] = max(new[4], 0)
    new[9] = np.clip(new[9], -0.85, 0.85) if new[4] >= 0.2 else 0
    new[8] = np.arctan2(new[9] * wheelbase, new[4])
    return new


def augment(read: Batch, s: Settings, chance: float, place: Array, stretch: float) -> Batch:
    """`chance` is a uniform draw, and `stretch` a standard normal one.

    `place` has a uniform draw for each part of REACH. Without use_augment_fixes the first serves for all."""
    has_fixes = s["use_augment_fixes"]
    scene = {name: v.numpy().copy() for name, v in read.items()}
    state, past, future = scene["ego_current_state"], scene["ego_agent_past"], scene["ego_agent_future"]
    places, headings = point(future.astype(float)), np.angle(point(future.astype(float), 2))
    new = perturbed(state, scene["ego_shape"][0], np.ravel(place)[: len(REACH) if has_fixes else 1])
    if chance < s["augment_prob"] and abs(state[4]) >= 2 and not collides(scene, new):
        state[:] = new
        rejoin(places, headings, state.astype(float), s["num_refine"])
        factor = 1 + s["ego_past_noise_std"] * np.clip(stretch, -2, 2)
        past[:, :2] *= factor
        state[4:8] *= factor
    centre, turn = point(state), point(state, 2).conj()
    for name, (vectors, telling) in (MOVED | ({"goal_pose": (1, 2)} if has_fixes else {})).items():
        used = scene[name][..., :telling].any(-1)
        rows = scene[name][used]
        for col in range(0, 2 * vectors + 1, 2):
            put(rows, col, (point(rows, col) - (0 if col else centre)) * turn)
        scene[name][...] = 0
        scene[name][used] = rows
    places, headings = (places - centre) * turn, headings + np.angle(turn)
    if s["use_smoothing_future_trajectory"]:
        places, headings = smooth(places, headings, point(past[-1]), state[4])
    put(future, 0, places)
    put(future, 2, np.exp(1j * headings))
    return {name: torch.from_numpy(v) for name, v in scene.items()}
