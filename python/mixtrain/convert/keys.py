"""Which keys of Diffusion Planner's args.json are ignored, and which are refused.

models/diffusion_planner/upstream.c has the same tables for the trainer."""

import json
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from mixtrain.convert import Refusal

# Patterns for keys that change nothing in training: those of 8314659a, and those that it gained since.
IGNORED = (
    "exp_name",
    "notes",
    "*wandb*",
    "ddp",
    "port",
    "pin_mem",
    "closed_loop_*",
    "hybrid_loss_*",
    "guidance_scale",
)
LATER_IGNORED = (
    *(
        "output_root",
        "train_overrides_json",
        "deterministic",
        "compile_model",
        "render_media",
        "_closed_loop_*",
    ),
    *("enable_*_eval", "epdms_*", "replan_consistency_*", "scenario_*", "frenet_*", "dataset_version"),
    *("*_key_set", "*_shard_filter", "shard_*", "shards_in_flight", "shuffle_buffer*", "sample_meta_columns"),
)
# Keys of which only one value is supported, likewise.
FIXED: dict[str, Any] = {
    "diffusion_model_type": "x_start",
    "use_velocity_representation": False,
    "agent_state_dim": 11,
    "static_objects_state_dim": 10,
    "coeff_neighbor_collision_loss": 0,
    "augment_type": "quintic",
}
LATER_FIXED: dict[str, Any] = {
    "output_mode": "trajectory",
    "use_encoder_padding_mask": False,
    "use_turn_indicator_class_type": False,
    "disable_real_time_chunking": False,
    "dataset_root": "",
    "scenario_based_open_loop_only": False,
}
# Those of them that say how the weights were trained, and not what the weights compute.
OF_TRAINING = (
    "coeff_neighbor_collision_loss",
    "augment_type",
    "dataset_root",
    "scenario_based_open_loop_only",
)
# A later file's lr_schedule has two of our names, with other meanings.
LATER_SCHEDULES = {"constant": "staged", "cosine": "epoch_cosine"}


def matches(key: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns)


def later_key(args: dict[str, Any]) -> str | None:
    """Return a key that shows an args.json to be from after 8314659a."""
    return next((key for key in args if matches(key, (*LATER_IGNORED, *LATER_FIXED))), None)


def ignored_keys(args: dict[str, Any]) -> list[str]:
    return [key for key in args if matches(key, IGNORED + LATER_IGNORED) and key not in LATER_FIXED]


def refuse_unsupported(args: dict[str, Any], path: Path, weights_only: bool) -> None:
    for key, supported in (FIXED | LATER_FIXED).items():
        is_off = key == "augment_type" and not args.get("use_data_augment", True)
        if args.get(key) in (None, supported) or is_off or (weights_only and key in OF_TRAINING):
            continue
        way_out = "; --weights_only takes the weights without their training" * (key in OF_TRAINING)
        raise Refusal(
            f"{path}: {key} is {json.dumps(args[key])}; expected {json.dumps(supported)}, as no other is "
            f"supported{way_out}"
        )


def refuse_unknown(args: dict[str, Any], path: Path, known: Iterable[str]) -> None:
    patterns = (*known, *IGNORED, *LATER_IGNORED, *FIXED, *LATER_FIXED)
    if unknown := [key for key in args if not matches(key, patterns)]:
        raise Refusal(
            f"{path}: has unknown keys, which may change what the weights compute: {', '.join(unknown)}. "
            "If they do not, remove them from a copy, and give that as --args"
        )
