#!/usr/bin/env python3
"""Time the planner's prediction for one dense scene, beside ONNX Runtime on the graph that we export.

The weights come from two training steps. mixtrain is timed through its Python package, from the scene's raw
arrays to its results. ONNX Runtime has all its optimisations, and inputs that were normalised beforehand. Its
graph is fp32, so mixtrain is timed in fp32 as well as in bf16. They take turns, and their paths must agree.

It needs torch, safetensors, onnx and onnxruntime, and MIXTRAIN_LIBRARY set to a build's libmixtrain.so.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import checkout  # noqa: F401  (finds the package mixtrain)
import numpy as np
import onnxruntime

import mixtrain
from mixtrain.twin.scenes import normalise, read_scene
from mixtrain.twin.settings import read_settings

HERE = Path(__file__).resolve().parent
SCENE = HERE.parent / "benchmark/scene.npz"
PEER = "ONNX Runtime, fp32"
CALLS_PER_TURN = 10
PAUSE_SECONDS = 0.3  # after a turn, so that one library's spinning threads do not take the next one's cores
MOST_DIFFERENCE = {"fp32": 1e-4, "bf16": 2e-2}  # between two predictions, relative to their spread

Predict = Callable[[], Any]


def load_scene(slots: int) -> dict[str, Any]:
    """Return the dense scene, with that many slots for neighbours."""
    return {name: v[:slots] if name.startswith("neighbor_") else v for name, v in np.load(SCENE).items()}


def export(size: str, scene: dict[str, Any], folder: Path) -> Path:
    """Train a little, so that the last layer is not zero. Return the checkpoint; its graphs go beside it."""
    steps: dict[str, Any] = {
        "agent_num": len(scene["neighbor_agents_past"]),
        "batch_size": 1,
        "max_steps": 2,
        "lr_schedule": "constant",
        "learning_rate": 1e-3,
        "warm_up_epoch": 0,
    }
    mixtrain.train(
        f"diffusion_planner/mixer-{size}",
        train_set_list=[scene] * 2,
        save_dir=folder / "run",
        quiet=True,
        **steps,
    )
    checkpoint = folder / "run/latest.safetensors"
    convert = [sys.executable, "-B", HERE / "convert.py", "onnx", checkpoint, folder / "onnx"]
    subprocess.run([str(word) for word in convert], check=True, stdout=subprocess.DEVNULL)
    return checkpoint


def with_onnx_runtime(folder: Path, scene: dict[str, Any], threads: int) -> Predict:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(
        folder / "diffusion_planner.onnx", options, ["CPUExecutionProvider"]
    )
    settings = read_settings(folder / "args.json")
    np.savez(folder / "scene.npz", **scene)
    batch = normalise([read_scene(folder / "scene.npz", settings)], settings)
    inputs = {}
    for port in session.get_inputs():
        values = batch[port.name].numpy() if port.name in batch else np.zeros([1, *port.shape[1:]])
        inputs[port.name] = values.astype(bool if port.type == "tensor(bool)" else np.float32)
    return lambda: session.run(None, inputs)[0][0]


def with_mixtrain(
    checkpoint: Path, scene: dict[str, Any], threads: int, precision: str, peers_paths: Any
) -> Predict:
    planner = mixtrain.load(
        checkpoint, batch_size=1, device="cpu", num_threads=threads, use_amp=precision == "bf16", quiet=True
    )
    predicted = planner.predict(scene)
    wanted = peers_paths[predicted["slot"]]
    difference = np.linalg.norm(predicted["poses"] - wanted) / np.linalg.norm(wanted - wanted.mean((0, 1)))
    if not difference <= MOST_DIFFERENCE[precision]:
        sys.exit(f"in {precision}, the paths differ from ONNX Runtime's by {difference:.1e} of their spread")
    return lambda: planner.predict(scene)


def time_in_turns(forms: dict[str, Predict], calls: int) -> dict[str, list[float]]:
    """Return each form's milliseconds per call. A turn's first call wakes its threads, and is not counted."""
    times: dict[str, list[float]] = {name: [] for name in forms}
    while len(times[PEER]) < calls:
        for name, predict in forms.items():
            predict()
            for _ in range(CALLS_PER_TURN):
                started = time.perf_counter()
                predict()
                times[name].append(1e3 * (time.perf_counter() - started))
            time.sleep(PAUSE_SECONDS)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--size", choices=["32", "128"], default="32", help="of the Mixer (%(default)s)")
    parser.add_argument(
        "--agent_num", type=int, default=320, help="slots for neighbours, of which 20 are used (320)"
    )
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="%(default)s")
    parser.add_argument("--calls", type=int, default=300, help="timed calls of each (%(default)s)")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON object")
    options = parser.parse_args()
    scene = load_scene(options.agent_num)
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint = export(options.size, scene, Path(scratch))
        forms = {PEER: with_onnx_runtime(Path(scratch, "onnx"), scene, options.threads)}
        for precision in MOST_DIFFERENCE:
            forms[f"mixtrain, {precision}"] = with_mixtrain(
                checkpoint, scene, options.threads, precision, forms[PEER]()
            )
    times = time_in_turns(forms, max(options.calls, 1))
    figures = {
        name: {
            "median_ms": np.median(ms),
            "p99_ms": np.percentile(ms, 99),
            "times_faster": np.median(times[PEER]) / np.median(ms),
        }
        for name, ms in times.items()
    }
    if options.json:
        print(json.dumps(figures))
        return
    print(
        f"ONNX Runtime {onnxruntime.__version__}, {options.threads} threads, {len(times[PEER])} calls each\n"
    )
    print("| | median ms | 99th percentile | times faster |\n|---|---|---|---|")
    for name, row in figures.items():
        print(f"| {name} | {row['median_ms']:.1f} | {row['p99_ms']:.1f} | {row['times_faster']:.2f} |")


if __name__ == "__main__":
    main()
