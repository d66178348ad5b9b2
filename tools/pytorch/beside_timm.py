#!/usr/bin/env python3
"""Hold a finished patch_mixer run on IDX images against timm's MlpMixer, and print the figures as JSON.

timm loads the run's last weights strictly, and its logits on the validation set are compared with the
trainer's in fp32. Then whole training steps of both are timed in turn, on the same threads: timm's with
clipping and fused AdamW, on a batch loaded beforehand, in fp32 and under bf16 autocast.
"""

import argparse
import gzip
import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import timm.models
import torch
from safetensors.torch import load_file
from time_steps import time_steps

ROUNDS, STEPS = 3, 50


def read_images(path: Path, args: dict[str, Any]) -> torch.Tensor:
    raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    pixels = np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 1, args["image_height"], args["image_width"])
    return (torch.tensor(pixels) / 255 - args["pixel_mean"][0]) / args["pixel_std"][0]


def build_model(args: dict[str, Any]) -> torch.nn.Module:
    return timm.models.MlpMixer(
        num_classes=args["num_classes"],
        img_size=(args["image_height"], args["image_width"]),
        in_chans=args["in_channels"],
        patch_size=args["patch_size"],
        num_blocks=args["mixer_depth"],
        embed_dim=args["hidden_dim"],
        mlp_ratio=[(args[key] + 0.5) / args["hidden_dim"] for key in ("token_mlp_dim", "channel_mlp_dim")],
    )


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    return {name: v for name, v in load_file(path).items() if not name.startswith(("optimizer.", "ema."))}


def timm_step_ms(args: dict[str, Any], images: torch.Tensor, in_bf16: bool) -> float:
    model = build_model(args).train()
    labels = torch.randint(args["num_classes"], (len(images),))
    optimizer = torch.optim.AdamW(model.parameters(), args["learning_rate"], fused=True)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=in_bf16):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), args["max_grad_norm"])
        optimizer.step()
        return norm

    return statistics.median(time_steps(step, STEPS, "cpu"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="its save_dir")
    parser.add_argument("--trainer", default="trainer")
    options = parser.parse_args()
    args = json.loads((options.run / "args.json").read_text())
    last = options.run / "latest.safetensors"

    def trainer(*words: object) -> dict[str, float]:
        common = [
            "--config",
            options.run / "args.json",
            "--init_model_path",
            last,
            "--device",
            "cpu",
            "--json",
        ]
        command = [options.trainer, *words, *common, "--num_threads", torch.get_num_threads()]
        return dict(
            json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)
        )

    images, model = read_images(Path(args["valid_set_list"]), args), build_model(args).eval()
    model.load_state_dict(read_weights(last))
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        trainer("predict", "--use_amp", "false", "--out", f"{scratch}/out.npz")
        theirs = torch.cat([model(part) for part in images.split(500)]).numpy()
        difference = float(np.abs(np.load(f"{scratch}/out.npz")["logits"] - theirs).max())
    batch = images[: args["batch_size"]]
    rounds = [
        (
            trainer("bench", "--max_steps", STEPS)["step_ms"],
            *(timm_step_ms(args, batch, bf16) for bf16 in (False, True)),
        )
        for _ in range(ROUNDS)
    ]
    names = ("step_ms", "timm_fp32_step_ms", "timm_bf16_step_ms")
    times = {name: statistics.median(times[i] for times in rounds) for i, name in enumerate(names)}
    print(json.dumps({"largest_logit_difference": difference} | times))


if __name__ == "__main__":
    main()
