"""The trainer's keys and defaults, as far as the twin needs them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

Settings = Mapping[str, Any]

# The twin's own key, `path`, says how much is computed on unused slots.
#   mask    everything on all slots
#   gather  Mixers on valid elements, fusion on all slots
#   packed  the fusion too on valid tokens, its attention padded to the batch's longest scene
PATHS = ("mask", "gather", "packed")

DEFAULTS: Settings = {
    "path": "gather",
    "encoder_mixer_hidden_dim": 32,
    "encoder_mixer_token_dim": 32,
    "encoder_mixer_depth": 1,
    "hidden_dim": 256,
    "num_heads": 8,
    "encoder_fusion_depth": 6,
    "encoder_drop_path_rate": 0.1,
    "ego_history_dropout_rate": 0.4,
    "use_rope": False,
    "rope_theta": 10000.0,
    "alpha_neighbor_loss": 0.1,
    "history_steps": 6,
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
}


def read_settings(file: Path) -> dict[str, Any]:
    """Read settings over the defaults, with their paths taken relative to the file."""
    settings = {**DEFAULTS, **json.loads(file.read_text())}
    for key in ("train_set_list", "valid_set_list", "init_model_path", "normalization_file_path"):
        if settings.get(key):
            settings[key] = file.parent / settings[key]
    return settings
