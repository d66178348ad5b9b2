"""The trainer's keys and defaults, as far as the twin needs them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

Settings = Mapping[str, Any]

# The twin's own key, `path`, says how much is computed on unused slots.
#   mask    everything on all slots
#   gather  Mixers on valid elements, fusion on all slots
#   packed  everything on valid tokens and agents, with attention padded to the batch's longest scene.
#           Its batches go through twin.packed.pack_batch first
PATHS = ("mask", "gather", "packed")

DEFAULTS: Settings = {
    "model": "scene_encoder",
    "path": "gather",
    "seed": 3407,
    "encoder_mixer_hidden_dim": 32,
    "encoder_mixer_token_dim": 32,
    "encoder_mixer_depth": 1,
    "hidden_dim": 256,
    "num_heads": 8,
    "encoder_fusion_depth": 6,
    "use_prenorm_kv_self_attention": False,
    "use_padding_tokens": False,
    "use_outline_centroids": False,
    "encoder_drop_path_rate": 0.1,
    "ego_history_dropout_rate": 0.4,
    "use_rope": False,
    "rope_theta": 10000.0,
    "alpha_neighbor_loss": 0.1,
    "history_steps": 6,
    "ego_history": "newest",
    "use_ego_history": True,
    "use_turn_indicators": True,
    "agent_num": 320,
    "static_objects_num": 5,
    "lane_num": 140,
    "route_num": 25,
    "polygon_num": 10,
    "line_string_num": 60,
    "time_len": 31,
    "future_len": 80,
    "lane_len": 20,
    "route_len": 20,
    "polygon_len": 40,
    "line_string_len": 20,
    "batch_size": 64,
    "train_epochs": 100,
    "learning_rate": 0.0001,
    "warm_up_epoch": 5,
    "lr_schedule": "constant",
    "weight_decay": 0.01,
    "adam_beta1": 0.9,
    "adam_beta2": 0.999,
    "adam_epsilon": 1e-08,
    "max_grad_norm": 5,
    "ema_decay": 0.999,
}

PLANNER_DEFAULTS: Settings = {
    "model": "diffusion_planner",
    "batch_size": 512,
    "lr_schedule": "staged",
    "decoder_depth": 3,
    "decoder_drop_path_rate": 0.1,
    "predicted_neighbor_num": 320,
    "path_coefficients": 0,
    "use_social_pooling": False,
    "alpha_planning_loss": 1.0,
    "ego_prediction_horizon": 80,
    "coeff_position_lat_loss": 1.0,
    "coeff_position_lon_loss": 1.0,
    "coeff_heading_l2_loss": 1.0,
    "coeff_velocity": 1.0,
    "coeff_timestep": [1.0, 1.0, 1.0, 1.0],
    "coeff_road_border_loss": 1.0,
    "road_border_margin": 0.25,
    "road_border_n_interp": 2,
    "use_data_augment": True,
    "augment_prob": 0.5,
    "num_refine": 20,
    "ego_past_noise_std": 0.1,
    "use_smoothing_future_trajectory": True,
    "use_augment_fixes": True,
}
# What a run's args.json or checkpoint means by leaving these out: it is older than they are.
FORMER_VALUES: Settings = {"use_augment_fixes": False}
# What an args.json of Diffusion Planner's means by leaving these out.
UPSTREAM_WIDTHS: Settings = {"encoder_mixer_hidden_dim": 128, "encoder_mixer_token_dim": 64}


def with_defaults(given: Settings) -> dict[str, Any]:
    if "mixtrain" in given:
        given = {**FORMER_VALUES, **given}
    if "major_version" in given:
        return {**DEFAULTS, **PLANNER_DEFAULTS, **UPSTREAM_WIDTHS, **given}
    return {**DEFAULTS, **(PLANNER_DEFAULTS if given.get("model") == "diffusion_planner" else {}), **given}


def agent_count(settings: Settings) -> int:
    """Return how many agents of a scene are forecast, the ego included."""
    neighbors: int = settings["agent_num"]
    if settings["model"] == "diffusion_planner":
        neighbors = min(neighbors, settings["predicted_neighbor_num"])
    return 1 + neighbors


def state_rows(settings: Settings) -> int:
    """Return the rows of what a planner denoises: the present pose, then future poses or coefficients."""
    rows: int = 1 + (settings["path_coefficients"] or settings["future_len"])
    return rows


def read_settings(file: Path) -> dict[str, Any]:
    """Read settings over the defaults, with their paths taken relative to the file."""
    settings = with_defaults(json.loads(file.read_text()))
    for key in ("train_set_list", "valid_set_list", "init_model_path", "normalization_file_path"):
        if settings.get(key):
            settings[key] = file.parent / settings[key]
    return settings
