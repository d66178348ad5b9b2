#!/usr/bin/env python3
"""Train the planner's PyTorch twin by the trainer's recipe, in fp32, and print the ego's ADE as JSON.

It has its own augmentation and random numbers, so it checks the recipe as a whole, not its bits.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import checkout  # noqa: F401  (finds the package mixtrain)
import numpy as np
import torch

from mixtrain.twin.augment import augment
from mixtrain.twin.model import build_model
from mixtrain.twin.packed import pack_batch
from mixtrain.twin.planner import DiffusionPlanner
from mixtrain.twin.scenes import Batch, list_scenes, prepare, read_scene
from mixtrain.twin.settings import Settings, read_settings
from mixtrain.twin.training import train


def batches_of(scenes: list[Batch], settings: Settings) -> Iterator[Batch]:
    random, size = np.random.default_rng(settings["seed"]), settings["batch_size"]
    for _ in range(settings["train_epochs"]):
        order = random.permutation(len(scenes))
        for first in range(0, len(scenes) - size + 1, size):
            chosen = [scenes[i] for i in order[first : first + size]]
            if settings["use_data_augment"]:
                chosen = [
                    augment(s, settings, random.random(), random.random(6), random.normal()) for s in chosen
                ]
            yield pack_batch(prepare(chosen, settings), settings)


def ego_errors(model: DiffusionPlanner, scenes: list[Batch], settings: Settings) -> dict[str, float]:
    gaps = []
    for first in range(0, len(scenes), settings["batch_size"]):
        batch = prepare(scenes[first : first + settings["batch_size"]], settings)
        with torch.no_grad():
            paths, _ = model.eval().sample(pack_batch(batch, settings))
        gaps.append((paths[:, 0] - batch["ego_agent_future"])[..., :2].norm(dim=-1))
    return {"ade": torch.cat(gaps).mean().item(), "fde": torch.cat(gaps)[:, -1].mean().item()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--train_set_list", type=Path, required=True)
    parser.add_argument("--valid_set_list", type=Path, required=True)
    parser.add_argument("--seed", type=int)
    args = parser.parse_args()
    settings: Settings = (
        read_settings(args.config) | {"path": "packed"} | ({} if args.seed is None else {"seed": args.seed})
    )
    scenes, valid = (
        [read_scene(file, settings) for file in list_scenes(path)]
        for path in (args.train_set_list, args.valid_set_list)
    )
    torch.manual_seed(settings["seed"])
    model, started = build_model(settings), time.monotonic()
    averaged = torch.optim.swa_utils.AveragedModel(
        model, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(settings["ema_decay"])
    )
    averaged.update_parameters(model)
    steps_per_epoch = len(scenes) // settings["batch_size"]
    for step, row in enumerate(train(model, batches_of(scenes, settings), steps_per_epoch, settings), 1):
        averaged.update_parameters(model)
        if step % steps_per_epoch == 0:
            print(f"epoch {step // steps_per_epoch}: loss {row['loss']:.3f}", file=sys.stderr)
    figures = ego_errors(model, valid, settings)
    figures |= {f"ema_{name}": v for name, v in ego_errors(averaged.module, valid, settings).items()}
    print(json.dumps(figures | {"seconds": round(time.monotonic() - started)}))


if __name__ == "__main__":
    main()
