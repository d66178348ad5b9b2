#!/usr/bin/env python3
"""Train patch_mixer and timm's MlpMixer under one recipe, and print their accuracies and times as JSON.

FOLDER holds train/CLASS/* and test/CLASS/*, with images of one size. The trainer runs first, and timm then
follows its args.json: the sizes, AdamW and its decay, the schedule, clipping, flip, crop, mixup and label
smoothing, and a validation after each epoch. timm starts from the trainer's initial weights, and has random
numbers of its own. Both accuracies are those of the last weights.

The trainer's time is its whole command, with decoding and checkpoints. timm's leaves out starting Python and
decoding, which is done once and reported apart, and it saves nothing. It augments whole batches as tensors.
"""

import argparse
import csv
import json
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from beside_timm import build_model, read_weights
from PIL import Image

SETTINGS = Path(__file__).resolve().parents[2] / "models/patch_mixer/cifar-10.json"
# Keys that timm's side does not follow, with the value at which they have no effect.
NOT_FOLLOWED = {
    "attention_depth": 0,
    "proj_drop_rate": 0,
    "drop_path_rate": 0,
    "lr_schedule": "cosine",
    "shuffle": True,
    "drop_last": False,
    "use_ema": False,
    "train_subsample_step": 1,
    "early_stopping_patience": 0,
    "freeze": None,
    "lr_multipliers": None,
    "init_model_path": None,
}

Args = dict[str, Any]
Samples = tuple[torch.Tensor, torch.Tensor]


def read_folder(folder: Path, classes: list[str], args: Args) -> Samples:
    """Return bytes of shape [n, height, width, channels], and labels."""
    files = [
        (path, label) for label, name in enumerate(classes) for path in sorted((folder / name).iterdir())
    ]
    mode = "RGB" if args["in_channels"] == 3 else "L"
    pixels = np.stack([np.atleast_3d(np.asarray(Image.open(path).convert(mode))) for path, _ in files])
    return torch.from_numpy(pixels), torch.tensor([label for _, label in files])


def normalise(pixels: torch.Tensor, args: Args) -> torch.Tensor:
    """Return floats of shape [n, channels, height, width], stored with the channels last."""
    mean, deviation = torch.tensor(args["pixel_mean"]), torch.tensor(args["pixel_std"])
    return pixels.float().mul_(1 / (255 * deviation)).sub_(mean / deviation).permute(0, 3, 1, 2)


def crops_of(pixels: torch.Tensor, padding: int) -> torch.Tensor:
    """Return a view of all crops, of shape [mirrored, n, down, right, height, width, channels]."""
    _, height, width, _ = pixels.shape
    padded = torch.nn.functional.pad(pixels, (0, 0, padding, padding, padding, padding))
    both = torch.stack([padded, padded.flip(2)])
    return both.unfold(2, height, 1).unfold(3, width, 1).permute(0, 1, 2, 3, 5, 6, 4)


def augment(crops: torch.Tensor, labels: torch.Tensor, chosen: torch.Tensor, args: Args) -> Samples:
    """Return a batch and its soft targets. Mixup is that of timm's Mixup(mode="elem"), without its loop.

    As in the trainer, the partner gets the lesser share. Else an epoch would miss many samples."""
    count = len(chosen)
    is_mirrored = (torch.rand(count) < args["flip_prob"]).long()
    down, right = torch.randint(2 * args["crop_padding"] + 1, (2, count))
    images = normalise(crops[is_mirrored, chosen, down, right], args)
    targets = torch.nn.functional.one_hot(labels[chosen], args["num_classes"]).float()
    if args["mixup_alpha"] > 0:
        share = torch.from_numpy(np.random.beta(args["mixup_alpha"], args["mixup_alpha"], count)).float()
        share = torch.minimum(share, 1 - share)
        images.lerp_(images.flip(0), share.view(-1, 1, 1, 1))
        targets.lerp_(targets.flip(0), share.view(-1, 1))
    return images, targets


def learning_rate(args: Args, step: int, steps_per_epoch: int) -> float:
    warm = math.floor(args["warm_up_epoch"] * steps_per_epoch + 0.5)
    if step < warm:
        return float(args["learning_rate"] * (step + 1) / warm)
    progress = (step - warm) / (args["train_epochs"] * steps_per_epoch - warm)
    return float(args["learning_rate"] * (1 + math.cos(math.pi * progress)) / 2)


def make_optimizer(model: torch.nn.Module, args: Args) -> torch.optim.Optimizer:
    decay = args["weight_decay"]
    groups = [
        {"params": [p for p in model.parameters() if p.dim() > 1], "weight_decay": decay},
        {
            "params": [p for p in model.parameters() if p.dim() == 1],
            "weight_decay": decay if args["decay_norms_and_biases"] else 0.0,
        },
    ]
    betas = (args["adam_beta1"], args["adam_beta2"])
    return torch.optim.AdamW(groups, args["learning_rate"], betas, args["adam_epsilon"], fused=True)


def accuracy_of(model: torch.nn.Module, test: Samples, args: Args) -> float:
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=args["use_amp"]):
        classes = [model(normalise(part, args)).argmax(1) for part in test[0].split(args["batch_size"])]
    return float((torch.cat(classes) == test[1]).double().mean())


def train_timm(
    args: Args, initial: dict[str, torch.Tensor], train: Samples, test: Samples, compiles: bool
) -> dict[str, float]:
    start = time.perf_counter()
    torch.manual_seed(args["seed"])
    np.random.seed(args["seed"] % 2**32)
    model = build_model(args)
    model.load_state_dict(initial)
    optimizer = make_optimizer(model, args)
    compiled = torch.compile(model, dynamic=False) if compiles else model
    crops, labels = crops_of(train[0], args["crop_padding"]), train[1]
    steps_per_epoch = math.ceil(len(labels) / args["batch_size"])
    steps = min(args["max_steps"] or math.inf, args["train_epochs"] * steps_per_epoch)
    figures = {}
    for step in range(int(steps)):
        if step % steps_per_epoch == 0:
            batches = iter(torch.randperm(len(labels)).split(args["batch_size"]))
        images, targets = augment(crops, labels, next(batches), args)
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(args, step, steps_per_epoch)
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=args["use_amp"]):
            # An epoch's short last batch is not worth a second compilation.
            logits = (compiled if len(images) == args["batch_size"] else model)(images)
            loss = torch.nn.functional.cross_entropy(logits, targets, label_smoothing=args["label_smoothing"])
        torch.autograd.backward(loss)
        if args["max_grad_norm"] > 0:
            torch.nn.utils.clip_grad_norm_(model.parameters(), args["max_grad_norm"])
        optimizer.step()
        if step == 0:
            figures["timm_first_step_s"] = time.perf_counter() - start
        if (step + 1) % steps_per_epoch == 0 or step + 1 == steps:
            figures["timm_accuracy"] = accuracy_of(model, test, args)
            print(f"timm, step {step + 1}: accuracy {figures['timm_accuracy']:.4f}", file=sys.stderr)
    return figures | {"timm_s": time.perf_counter() - start}


def train_ours(options: argparse.Namespace, flags: list[str], run: Path) -> dict[str, float]:
    given = {
        "config": options.config,
        "train_set_list": options.folder / "train",
        "valid_set_list": options.folder / "test",
        "save_dir": run,
        "device": "cpu",
        "num_threads": options.threads,
        "use_amp": json.dumps(options.precision == "bf16"),
    }
    words = [word for key, value in given.items() for word in (f"--{key}", str(value))]
    start = time.perf_counter()
    subprocess.run([options.trainer, *words, *flags], stdout=sys.stderr, check=True)
    seconds = time.perf_counter() - start
    with open(run / "train_log.tsv", newline="") as log:
        *_, last = csv.DictReader(log, delimiter="\t")
    return {"accuracy": float(last["valid_accuracy"]), "s": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags go to the trainer.", allow_abbrev=False
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--config", type=Path, default=SETTINGS)
    parser.add_argument("--trainer", default="trainer")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="fp32", help="of both")
    parser.add_argument(
        "--compile", action="store_true", help="use torch.compile; timm_first_step_s has its cost"
    )
    options, flags = parser.parse_known_args()
    torch.set_num_threads(options.threads)
    with tempfile.TemporaryDirectory() as run:
        ours = train_ours(options, flags, Path(run, "whole"))
        args = json.loads(Path(run, "whole/args.json").read_text())
        train_ours(options, [*flags, "--learning_rate", "0", "--max_steps", "1"], Path(run, "start"))
        initial = read_weights(Path(run, "start/latest.safetensors"))
    if other := [key for key, value in NOT_FOLLOWED.items() if args[key] != value]:
        sys.exit(f"timm's side does not follow {', '.join(other)}: leave that out of the settings")
    start = time.perf_counter()
    classes = sorted(path.name for path in (options.folder / "train").iterdir() if path.is_dir())
    train, test = (read_folder(options.folder / split, classes, args) for split in ("train", "test"))
    decoding = {"timm_decoding_s": time.perf_counter() - start}
    figures = {f"mixtrain_{name}": value for name, value in ours.items()}
    figures |= train_timm(args, initial, train, test, options.compile) | decoding
    print(json.dumps({name: round(value, 4) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
