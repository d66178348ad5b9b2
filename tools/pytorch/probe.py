#!/usr/bin/env python3
"""Do what `trainer probe` does, in PyTorch: one forward and backward pass on the first batch."""

import argparse
from pathlib import Path

import checkout  # noqa: F401  (finds the package mixtrain)
from safetensors.torch import load_file, save_file

from mixtrain.twin.model import build_model, probe
from mixtrain.twin.scenes import list_scenes, load_batch
from mixtrain.twin.settings import DEFAULTS, PATHS, read_settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs="?", choices=["probe"], help="so as to stand in for the trainer")
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument(
        "--given", type=Path, help="holds a planner's draws, or encoding.grad in place of the loss"
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--use_amp", choices=["true", "false"], default="false")
    parser.add_argument("--path", choices=PATHS, default=DEFAULTS["path"])
    args = parser.parse_args()
    settings = read_settings(args.config) | {"path": args.path}
    batch = load_batch(list_scenes(settings["train_set_list"])[: settings["batch_size"]], settings)
    given = load_file(args.given) if args.given else None
    save_file(probe(build_model(settings), batch, given, args.use_amp == "true"), args.out)


if __name__ == "__main__":
    main()
