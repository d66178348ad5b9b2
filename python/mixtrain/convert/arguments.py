"""Diffusion Planner's args.json, from a run's settings and back."""

from pathlib import Path
from typing import Any

from mixtrain.convert import Refusal
from mixtrain.convert.state import State
from mixtrain.twin.settings import DEFAULTS, PLANNER_DEFAULTS, with_defaults

MAJOR_VERSION = 5
ROLES = ("ego", "neighbor")
# Upstream has no key for these: its model is as if they had these values.
NOT_UPSTREAM = {"use_rope": False, "history_steps": 6}
ONLY_OURS = (
    *NOT_UPSTREAM,
    *("model", "path", "rope_theta", "lr_schedule", "ema_decay", "max_grad_norm"),
    *("weight_decay", "adam_beta1", "adam_beta2", "adam_epsilon"),
)
# What upstream's code reads, and the twin has no use for.
OTHER_KEYS = {
    "exp_name": "mixtrain",
    "train_set_list": None,
    "valid_set_list": None,
    "train_subsample_step": 1,
    "agent_state_dim": 11,
    "static_objects_state_dim": 10,
    "augment_type": "quintic",
    "save_utd": 10,
    "coeff_neighbor_collision_loss": 0.0,
    "neighbor_collision_margin_vehicle": 0.25,
    "neighbor_collision_margin_pedestrian": 1.0,
    "neighbor_collision_margin_bicycle": 0.5,
    "use_velocity_representation": False,
    "hybrid_loss_omega": 0.1,
    "hybrid_loss_window": 10,
    "guidance_scale": 0.5,
    "use_ema": True,
    "diffusion_model_type": "x_start",
}
OF_ITS_MACHINE = {"device": "cuda", "ddp": True, "num_workers": 8, "pin_mem": True}


def take_upstream_arguments(state: State, args: dict[str, Any], path: Path) -> None:
    """Give `state` the settings and the normalisation that they mean."""
    if (version := args.get("major_version")) != MAJOR_VERSION:
        raise Refusal(
            f"{path}: major_version is {version}; expected {MAJOR_VERSION}, since other versions "
            "have the same tensors but other maths"
        )
    for key in ("diffusion_model_type", "use_velocity_representation"):
        if args.get(key, OTHER_KEYS[key]) != OTHER_KEYS[key]:
            raise Refusal(
                f"{path}: {key} is {args[key]}; expected {OTHER_KEYS[key]}, as no other is supported"
            )
    try:
        rows = args["state_normalizer"]
        futures = {role: {key: rows[key][-i][0] for key in ("mean", "std")} for i, role in enumerate(ROLES)}
        table = args["observation_normalizer"] | futures
        state.normalization = {
            name: {key: [float(x) for x in v] for key, v in entry.items()} for name, entry in table.items()
        }
    except (KeyError, IndexError, TypeError) as error:
        raise Refusal(
            f"{path}: lacks a whole state_normalizer or observation_normalizer ({error!r}): use the "
            "args.json that its trainer saved"
        ) from error
    full = with_defaults(args)
    state.settings = {
        key: v for key, v in full.items() if key in {**DEFAULTS, **PLANNER_DEFAULTS, **OTHER_KEYS}
    }
    # Its recipe, where JSON's whole numbers would otherwise look like changes.
    reals = {key: float(state.settings[key]) for key in ("warm_up_epoch", "max_grad_norm")}
    state.settings |= reals | {"drop_last": True}


def model_settings(state: State, path: Path) -> dict[str, Any]:
    """Return the twin's settings for a checkpoint, with both normalisers."""
    if state.settings.get("model") != "diffusion_planner":
        what = (
            f"is of the model {state.settings['model']}"
            if "model" in state.settings
            else "holds only weights"
        )
        raise Refusal(
            f"{path}: {what}; expected a checkpoint of diffusion_planner, such as a run's best.safetensors"
        )
    s = with_defaults(state.settings)
    s["predicted_neighbor_num"] = min(s["predicted_neighbor_num"], s["agent_num"])
    s["ego_prediction_horizon"] = min(s["ego_prediction_horizon"], s["future_len"])
    roles = [ROLES[0]] + [ROLES[1]] * s["predicted_neighbor_num"]
    s["state_normalizer"] = {
        key: [[state.normalization[role][key]] for role in roles] for key in ("mean", "std")
    }
    s["observation_normalizer"] = {name: v for name, v in state.normalization.items() if name not in ROLES}
    return s


def upstream_arguments(state: State, path: Path, run_arguments: dict[str, Any]) -> dict[str, Any]:
    """`run_arguments` gives what a checkpoint leaves out, such as the data's paths."""
    s = model_settings(state, path)
    for key, value in NOT_UPSTREAM.items():
        if s[key] != value:
            raise Refusal(
                f"{path}: was trained with {key} {s[key]}, which Diffusion Planner cannot compute; "
                "the command `onnx` can export it"
            )
    given = run_arguments | s
    args = {
        key: given.get(key, value)
        for key, value in {**DEFAULTS, **PLANNER_DEFAULTS, **OTHER_KEYS}.items()
        if key not in ONLY_OURS
    }
    normalisers = {key: s[key] for key in ("state_normalizer", "observation_normalizer")}
    return (
        args
        | OF_ITS_MACHINE
        | {"warm_up_epoch": round(s["warm_up_epoch"]), **normalisers, "major_version": MAJOR_VERSION}
    )
