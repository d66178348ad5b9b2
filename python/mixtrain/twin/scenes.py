"""Read scene files and prepare them as one batch, with every slot in place."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mixtrain.twin.settings import Settings

Batch = dict[str, Tensor]

POSES = ("ego_agent_past", "ego_agent_future", "neighbor_agents_future", "goal_pose")
SLOTS = {
    "agent_num": ("neighbor_agents_past", "neighbor_agents_future"),
    "static_objects_num": ("static_objects",),
    "lane_num": ("lanes", "lanes_speed_limit", "lanes_has_speed_limit"),
    "route_num": ("route_lanes", "route_lanes_speed_limit", "route_lanes_has_speed_limit"),
    "polygon_num": ("polygons",),
    "line_string_num": ("line_strings",),
}
UNSLOTTED = (
    "ego_agent_past",
    "ego_current_state",
    "ego_agent_future",
    "goal_pose",
    "ego_shape",
    "turn_indicators",
)


def normalization(settings: Settings) -> dict[str, tuple[Tensor, Tensor]]:
    """Return {array name: (mean, std)}, from the settings, their file or else the default."""
    if state := settings.get("state_normalizer"):
        roles = {"ego": 0, "neighbor": -1}
        futures = {role: {key: rows[i][0] for key, rows in state.items()} for role, i in roles.items()}
        table = settings["observation_normalizer"] | futures
    elif path := settings.get("normalization_file_path"):
        table = json.loads(Path(path).read_text())
    else:

        def entry(width: int, scaled: Sequence[int], x_mean: int = 10) -> dict[str, list[int]]:
            return {
                "mean": [x_mean] + [0] * (width - 1),
                "std": [20 if i in scaled else 1 for i in range(width)],
            }

        table = {
            name: entry(4, (0, 1))
            for name in ("ego_agent_past", "goal_pose", "line_strings", "ego", "neighbor")
        }
        table["polygons"] = entry(3, (0, 1))
        table["ego_current_state"] = entry(10, (0, 1, 4, 5, 6, 7))
        table["neighbor_agents_past"] = entry(11, (0, 1, 4, 5, 6, 7))
        table["static_objects"] = entry(10, (0, 1, 4, 5))
        table["lanes"] = table["route_lanes"] = entry(33, range(8))
        table["lanes_speed_limit"] = table["route_lanes_speed_limit"] = entry(1, (0,), 0)
    return {
        name: (torch.tensor(e["mean"]).float(), torch.tensor(e["std"]).float()) for name, e in table.items()
    }


def read_scene(file: Path, settings: Settings) -> Batch:
    """Read one scene as float32, with poses in four columns and every kind padded to its slot count."""
    slots = {name: settings[key] for key, names in SLOTS.items() for name in names}
    with np.load(file) as arrays:
        scene = {name: torch.from_numpy(arrays[name].astype(np.float32)) for name in (*UNSLOTTED, *slots)}
    for name in POSES:
        if (v := scene[name]).shape[-1] == 3:
            scene[name] = torch.cat([v[..., :2], v[..., 2:].cos(), v[..., 2:].sin()], -1)
        if name == "neighbor_agents_future":
            scene[name] = scene[name] * v[..., :3].ne(0).any(-1, keepdim=True)
    for name, count in slots.items():
        if len(v := scene[name]) > count:
            raise ValueError(f"{file}: {name} has {len(v)} slots, the settings allow {count}")
        scene[name] = torch.cat([v, v.new_zeros(count - len(v), *v.shape[1:])])
    return scene


def hide_inputs(batch: Batch, settings: Settings) -> Batch:
    """Zero what the settings keep from the encoder."""
    past, turns = batch["ego_agent_past"], batch["turn_indicators"]
    first = settings["time_len"] - settings["history_steps"]
    seen = past.new_tensor([[step >= first] for step in range(settings["time_len"])])
    of_ego = seen.flip(0) if settings["ego_history"] == "oldest" else seen
    return batch | {
        "ego_agent_past": past * (of_ego if settings["use_ego_history"] else 0 * of_ego),
        "neighbor_agents_past": batch["neighbor_agents_past"] * seen,
        "turn_indicators": turns if settings["use_turn_indicators"] else 0 * turns,
    }


def normalise(scenes: Sequence[Batch], settings: Settings) -> Batch:
    """Stack scenes. The futures stay in metres, as do `raw_*` and `recent`: each agent's last two poses."""
    table = normalization(settings)
    batch = {name: torch.stack([scene[name] for scene in scenes]) for name in scenes[0]}
    raw = {f"raw_{name}": batch[name] for name in ("line_strings", "turn_indicators")}
    recent = torch.cat(
        [batch["ego_agent_past"][:, None, -2:], batch["neighbor_agents_past"][:, :, -2:, :4]], 1
    )
    for name, v in batch.items():
        if name in table and not name.endswith("_future"):
            mean, std = table[name]
            batch[name] = torch.where(v.ne(0).any(-1, keepdim=True), (v - mean) / std, 0.0)
    return batch | raw | {"recent": recent}


def prepare(scenes: Sequence[Batch], settings: Settings) -> Batch:
    return hide_inputs(normalise(scenes, settings), settings)


def load_batch(files: Sequence[Path], settings: Settings) -> Batch:
    return prepare([read_scene(file, settings) for file in files], settings)


def list_scenes(path: Path) -> list[Path]:
    """Return the scene files of a folder, or of a JSON list of paths relative to that list."""
    return (
        sorted(path.rglob("*.npz"))
        if path.is_dir()
        else [path.parent / p for p in json.loads(path.read_text())]
    )
