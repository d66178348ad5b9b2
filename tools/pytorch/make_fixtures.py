#!/usr/bin/env python3
"""Write the numbers in tests/fixtures/case/expected again, from the twin in float64.

The scenes, the settings and the weights beside that folder are inputs, and stay as they are.
"""

import json
from pathlib import Path

import checkout  # noqa: F401  (finds the package mixtrain)
import torch
from safetensors.torch import save_file

from mixtrain.twin.model import build_model, probe
from mixtrain.twin.scenes import Batch, list_scenes, load_batch
from mixtrain.twin.settings import Settings, read_settings
from mixtrain.twin.training import train

CASE = Path(__file__).resolve().parents[2] / "tests/fixtures/case"
EXPECTED = CASE / "expected"

# Settings that change what is computed, but not the parameters.
VARIATIONS: list[Settings] = [
    {},
    {"use_rope": False},
    {"rope_theta": 30},
    {"history_steps": 1},
    {"history_steps": 40},
    {"use_ego_history": False},
    {"use_turn_indicators": False},
    {"alpha_neighbor_loss": 2},
    {"normalization_file_path": "normalization.json"},
]

# Frozen parts before and behind trained ones, halves of fused ops, and a trained part within a frozen one.
GROUPS: Settings = {
    "freeze": [
        "encoder.neighbor_encoder.",
        "encoder.lane_encoder.blocks.0.",
        "encoder.ego_encoder.blocks.1.tokens_mlp.fc1.",
        "encoder.ego_encoder.blocks.1.norm2.weight",
        "encoder.fusion.blocks.1.",
        "head.fc1.bias",
    ],
    "lr_multipliers": ["encoder.=0.25", "encoder.fusion.blocks.1.mlp.fc2.=0.5", "head.=2"],
    "decay_norms_and_biases": False,
}


def batches_of(settings: Settings, key: str) -> list[Batch]:
    files, size = list_scenes(settings[key]), settings["batch_size"]
    batches = (load_batch(files[first : first + size], settings) for first in range(0, len(files), size))
    return [{name: v.double() for name, v in batch.items()} for batch in batches]


def write_json(name: str, value: object) -> None:
    """Nine digits are more than any test needs, and fewer than processors differ in."""
    rounded = json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.9g}"))
    (EXPECTED / name).write_text(json.dumps(rounded, indent=1) + "\n")


def write_gradients(settings: Settings) -> None:
    model, batch = build_model(settings).double(), batches_of(settings, "train_set_list")[0]
    shape = model.encoder(batch)[0].shape
    given = {"encoding.grad": torch.randn(shape, generator=torch.Generator().manual_seed(0))}
    save_file(given, EXPECTED / "given.safetensors")
    save_file(probe(model, batch, given), EXPECTED / "encoder.safetensors")
    save_file(probe(model, batch, None), EXPECTED / "loss.safetensors")


def write_metrics(settings: Settings) -> None:
    rows = []
    for changes in VARIATIONS:
        paths = {key: CASE / value for key, value in changes.items() if key.endswith("_path")}
        varied = {**settings, **changes, **paths}
        (batch,) = batches_of(varied, "valid_set_list")
        metrics = build_model(varied).double().eval()(batch)
        rows.append({"settings": changes, "metrics": {name: v.item() for name, v in metrics.items()}})
    write_json("metrics.json", rows)


def twenty_steps(settings: Settings) -> dict[str, object]:
    model, start = build_model(settings).double(), build_model(settings).state_dict()
    batches = batches_of(settings, "train_set_list")
    steps = list(train(model, batches * settings["train_epochs"], len(batches), settings))
    moved = {name: (v - start[name]).norm().item() for name, v in model.state_dict().items()}
    return {"steps": steps, "distance_moved": moved}


def main() -> None:
    torch.set_num_threads(1)
    settings = read_settings(CASE / "config.json")
    EXPECTED.mkdir(exist_ok=True)
    write_gradients(settings)
    write_metrics(settings)
    write_json("training.json", twenty_steps(settings))
    write_json("groups.json", {"settings": GROUPS} | twenty_steps({**settings, **GROUPS}))


if __name__ == "__main__":
    main()
