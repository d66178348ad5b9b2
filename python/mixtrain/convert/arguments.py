"""Diffusion Planner's args.json, from a run's settings and back."""

from pathlib import Path
from typing import Any

from mixtrain.convert import Refusal, keys
from mixtrain.convert.state import State
from mixtrain.twin.settings import (
    DEFAULTS,
    FORMER_VALUES,
    PLANNER_DEFAULTS,
    UPSTREAM_WIDTHS,
    Settings,
    with_defaults,
)

MAJOR_VERSION = 5
ROLES = ("ego", "neighbor")
# Upstream has no key for these: its model is as if they had these values.
NOT_UPSTREAM = {"path_coefficients": 0, "use_rope": False, "history_steps": 6}
ONLY_OURS = (
    *NOT_UPSTREAM,
    *("model", "path", "use_social_pooling", "rope_theta", "lr_schedule", "ema_decay", "max_grad_norm"),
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
# Its keys that a checkpoint does not need.
NOT_KEPT = (
    *("major_version", "state_normalizer", "observation_normalizer", "normalization_file_path"),
    *("save_dir", "resume_model_path", "use_amp", *OF_ITS_MACHINE),
)
# The keys of the encoder's forms, which have the same tensors; and the versions that compute each form.
FORM_KEYS = ("ego_history", "use_padding_tokens", "use_prenorm_kv_self_attention", "use_outline_centroids")
VERSIONS = {
    ("newest", False, False, False): "at 8314659a",
    ("oldest", True, False, False): "on its main branch after 8314659a",
    ("oldest", True, False, True): "at 0a963537",
}


def later_meanings(args: dict[str, Any], path: Path) -> dict[str, Any]:
    """Return the settings that a file from after 8314659a means, where they are not what it says."""
    if not (later := keys.later_key(args)):
        return {}
    if "ego_history" not in args:
        raise Refusal(
            f"{path}: has {later}, so it is from a Diffusion Planner later than 8314659a, and does not show "
            "which of the ego's past steps its encoder sees. Give --ego_history oldest if its "
            "model/module/encoder.py keeps ego[:, :6], as the main branch does, or --ego_history newest if "
            "it keeps the last six"
        )
    schedule = args.get("lr_schedule", "staged")
    return {
        "lr_schedule": keys.LATER_SCHEDULES.get(schedule, schedule),
        "use_padding_tokens": args.get("use_padding_tokens", args["ego_history"] == "oldest"),
        "use_augment_fixes": args.get("use_augment_fixes", True),
    }


def describe_form(settings: Settings) -> str:
    """Say which form the encoder has, and which version of Diffusion Planner computes that."""
    form = tuple(settings[key] for key in FORM_KEYS)
    values = ", ".join(f"{key} {str(value).lower()}" for key, value in zip(FORM_KEYS, form, strict=True))
    if form in VERSIONS:
        return f"the encoder has {values}, as Diffusion Planner does {VERSIONS[form]}"
    return f"the encoder has {values}, which no version of Diffusion Planner is known to have"


def export_warnings(settings: Settings) -> list[str]:
    """Return what Diffusion Planner cannot tell from the exported files, or will refuse in them."""
    warnings = [f"{describe_form(settings)}. A version with another form predicts wrongly, without an error"]
    if any(settings[key] != width for key, width in UPSTREAM_WIDTHS.items()):
        channels, tokens = (settings[key] for key in UPSTREAM_WIDTHS)
        warnings.append(
            f"the Mixer has {channels} channels and {tokens} tokens, and Diffusion Planner can load only 128 "
            "and 64. Use the ONNX graphs, or train with --encoder_mixer_hidden_dim 128 "
            "--encoder_mixer_token_dim 64"
        )
    return warnings


def take_upstream_arguments(
    state: State, args: dict[str, Any], path: Path, weights_only: bool = False
) -> None:
    """Give `state` the settings and the normalisation that they mean."""
    if (version := args.get("major_version")) != MAJOR_VERSION:
        raise Refusal(
            f"{path}: major_version is {version}; expected {MAJOR_VERSION}, since other versions "
            "have the same tensors but other maths"
        )
    keys.refuse_unsupported(args, path, weights_only)
    if "mixtrain" not in args:  # the trainer has checked a run's own file
        keys.refuse_unknown(args, path, (*DEFAULTS, *PLANNER_DEFAULTS, *OTHER_KEYS, *NOT_KEPT))
    if args.get("ego_history", "newest") not in ("newest", "oldest"):
        raise Refusal(f"{path}: ego_history is {args['ego_history']}; expected newest or oldest")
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
    # A run from before the fixes to the augmentation goes on without them; weights alone start a new run.
    full = with_defaults({**({} if weights_only else FORMER_VALUES), **args, **later_meanings(args, path)})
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
    s = with_defaults({**FORMER_VALUES, **state.settings})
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
                f"{path}: was trained with {key} {s[key]}, which Diffusion Planner cannot load or compute; "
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
