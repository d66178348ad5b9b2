#!/usr/bin/env python3
"""Time whole training steps of the PyTorch twin, and print `step_ms` (median) and `peak_bytes` as JSON.

A step is forward, backward, clipping and fused AdamW, under bf16 autocast on a GPU and in fp32 on the
CPU. The batch is loaded once, beforehand. The peak is of tensors on a GPU, and of the process on the CPU.
"""

import argparse
import json
import math
import resource
import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor
from twin.model import build_model
from twin.scenes import list_scenes, load_batch
from twin.settings import PATHS, Settings, read_settings

COMPILE_MODES = {"compile": "default", "graphs": "reduce-overhead"}
# A GPU needs one more, since CUDA graphs are recorded only once the compiled code has run.
WARM_STEPS = {"cpu": 2, "cuda": 3}


def make_step(settings: Settings, mode: str, device: str) -> Callable[[], Tensor]:
    model = build_model(settings).to(device).train()
    batch = load_batch(list_scenes(settings["train_set_list"])[: settings["batch_size"]], settings, device)
    optimizer = torch.optim.AdamW(model.parameters(), settings["learning_rate"], fused=True)
    forward = torch.compile(model, mode=COMPILE_MODES[mode]) if mode in COMPILE_MODES else model

    def step() -> Tensor:
        if mode == "graphs":
            torch.compiler.cudagraph_mark_step_begin()
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            loss = forward(batch)["loss"]
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), settings["max_grad_norm"] or math.inf)
        optimizer.step()
        return norm

    return step


def time_steps(step: Callable[[], Tensor], count: int, device: str) -> list[float]:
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
    parser.add_argument("--mode", choices=["eager", *COMPILE_MODES], default="eager")
    parser.add_argument("--steps", type=int, default=5)
    args = parser.parse_args()
    step = make_step(read_settings(args.config) | {"path": args.path}, args.mode, args.device)
    step_ms = statistics.median(time_steps(step, args.steps, args.device))
    resident = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = torch.cuda.max_memory_allocated() if args.device == "cuda" else resident
    print(json.dumps({"step_ms": step_ms, "peak_bytes": peak}))


if __name__ == "__main__":
    main()
