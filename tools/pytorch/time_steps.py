#!/usr/bin/env python3
"""Time whole training steps of the PyTorch twin, and print `step_ms` (median) and `peak_bytes` as JSON.

A step is forward, backward, clipping and fused AdamW. The batch is loaded once, beforehand, and for the
path `packed` so are its indices. The peak is of tensors on a GPU, and of the process on the CPU.
"""

import argparse
import json
import math
import resource
import statistics
import time
from itertools import pairwise
from pathlib import Path

import checkout  # noqa: F401  (finds the package mixtrain)
import torch

from mixtrain.twin.model import build_model
from mixtrain.twin.packed import pack_batch
from mixtrain.twin.scenes import list_scenes, load_batch
from mixtrain.twin.settings import PATHS, read_settings
from mixtrain.twin.step import MODES, Step, make_step

# A GPU needs one more, since torch.compile records CUDA graphs only once the compiled code has run.
WARM_STEPS = {"cpu": 2, "cuda": 3}
USUAL_PRECISION = {"cpu": "fp32", "cuda": "bf16"}


def time_steps(step: Step, count: int, device: str) -> list[float]:
    """Return milliseconds per step. A GPU is timed by events, so the host may run ahead as in training."""

    def mark() -> float | torch.cuda.Event:
        if device == "cpu":
            return 1e3 * time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    marks = [mark()]
    for _ in range(WARM_STEPS[device] + count):
        norm = step()
        marks.append(mark())
    if not math.isfinite(norm.item()):  # which also waits for the GPU
        raise SystemExit("the gradient is not finite, so these were not real steps")
    gaps = [
        end - start if isinstance(start, float) else start.elapsed_time(end) for start, end in pairwise(marks)
    ]
    return gaps[WARM_STEPS[device] :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--device", choices=WARM_STEPS, default="cpu")
    parser.add_argument("--path", choices=PATHS, default="packed")
    parser.add_argument("--mode", choices=MODES, default="eager")
    parser.add_argument(
        "--precision", choices=["fp32", "bf16"], help="bf16 is autocast (fp32 on the CPU, bf16 on a GPU)"
    )
    parser.add_argument("--steps", type=int, default=5)
    args = parser.parse_args()
    if args.mode == "graphs" and args.device != "cuda":
        parser.error("CUDA graphs need --device cuda")
    settings = read_settings(args.config) | {"path": args.path}
    files = list_scenes(settings["train_set_list"])[: settings["batch_size"]]
    batch = {name: v.to(args.device) for name, v in pack_batch(load_batch(files, settings), settings).items()}
    bf16 = (args.precision or USUAL_PRECISION[args.device]) == "bf16"
    step = make_step(build_model(settings).to(args.device), batch, args.mode, bf16)
    step_ms = statistics.median(time_steps(step, args.steps, args.device))
    resident = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = torch.cuda.max_memory_allocated() if args.device == "cuda" else resident
    print(json.dumps({"step_ms": step_ms, "peak_bytes": peak}))


if __name__ == "__main__":
    main()
