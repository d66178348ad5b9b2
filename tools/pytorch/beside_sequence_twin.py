#!/usr/bin/env python3
"""Time the training step of sequence_mixer beside its PyTorch twin, and print a Markdown table.

Both take whole steps in the same precision and on the same threads: forward, backward, clipping and AdamW.
The trainer also makes and loads its batches; the twin's is made beforehand. They take turns for some rounds,
and each figure is the median of its rounds' medians. The ratio is to the twin's best mode.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import checkout  # noqa: F401  (finds the package mixtrain)
import torch
from time_steps import time_steps

from mixtrain.twin.sequence import SequenceMixer, Settings, loss_of, make_batch, output_shape
from mixtrain.twin.step import MODES, make_step

READY = Path(__file__).resolve().parents[2] / "models/sequence_mixer/waves.json"
# Settings over the ready ones.
SIZES: dict[str, Settings] = {
    "waves": {},
    "large": {"task": "classes", "num_classes": 10, "num_tokens": 64, "in_channels": 16, "use_rope": True}
    | {"hidden_dim": 128, "token_mlp_dim": 64, "channel_mlp_dim": 256, "mixer_depth": 4, "batch_size": 128},
}
STEPS = {"waves": 200, "large": 15}


def run_trainer(program: str, command: str, settings: Settings) -> dict[str, float]:
    flags = [str(word) for key, value in settings.items() for word in (f"--{key}", value)]
    done = subprocess.run(
        [program, command, "--config", READY, "--json", *flags], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return dict(json.loads(done.stdout))


def resolve(program: str, settings: Settings) -> Settings:
    """Return all the settings as the trainer completes them."""
    with tempfile.TemporaryDirectory() as folder:
        run_trainer(program, "train", settings | {"save_dir": folder, "max_steps": 1, "valid_set_list": ""})
        return dict(json.loads(Path(folder, "args.json").read_text()))


def random_batch(s: Settings, device: str) -> dict[str, torch.Tensor]:
    steps, width = output_shape(s)
    x = torch.randn(s["batch_size"], s["num_tokens"], s["in_channels"])
    is_classes = loss_of(s) == "cross_entropy"
    y = torch.randint(width, (len(x), steps)) if is_classes else torch.rand(len(x), steps, width)
    return {name: values.to(device) for name, values in make_batch(x, y, s).items()}


def measure(options: argparse.Namespace, size: str, bf16: bool) -> dict[str, float]:
    """Return the milliseconds of a step, for the trainer and for each of the twin's modes."""
    settings = SIZES[size] | {"device": options.device, "use_amp": bf16}
    settings |= {"num_threads": torch.get_num_threads()}
    s = resolve(options.trainer, settings)
    torch.compiler.reset()
    batch = random_batch(s, options.device)
    steps = {
        mode: make_step(SequenceMixer(s).to(options.device), batch, mode, bf16) for mode in options.modes
    }
    rounds = [
        {"trainer": run_trainer(options.trainer, "bench", settings | {"max_steps": STEPS[size]})["step_ms"]}
        | {m: statistics.median(time_steps(step, STEPS[size], options.device)) for m, step in steps.items()}
        for _ in range(options.rounds)
    ]
    return {name: statistics.median(times[name] for times in rounds) for name in rounds[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trainer", default="trainer")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--precisions", nargs="+", choices=["fp32", "bf16"], default=["fp32", "bf16"])
    parser.add_argument("--modes", nargs="+", choices=MODES, help="all that the device has, if unset")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    options.modes = options.modes or [m for m in MODES if m != "graphs" or options.device == "cuda"]
    if "graphs" in options.modes and options.device != "cuda":
        parser.error("CUDA graphs need --device cuda")
    print(f"| size | precision | trainer, ms | {' | '.join(f'{m}, ms' for m in options.modes)} | ratio |")
    print("|---" * (len(options.modes) + 4) + "|")
    for size in options.sizes:
        for precision in options.precisions:
            times = measure(options, size, precision == "bf16")
            ratio = min(times[mode] for mode in options.modes) / times["trainer"]
            cells = " | ".join(f"{ms:.2f}" for ms in times.values())
            print(f"| {size} | {precision} | {cells} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
