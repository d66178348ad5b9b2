"""Diffusion Planner's .pth: weights, their moving average, and AdamW's state by position."""

import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.optim import lr_scheduler

from mixtrain.convert import Refusal
from mixtrain.convert.state import State, Tensors, whole_file
from mixtrain.twin.settings import Settings
from mixtrain.twin.training import rate_share

DDP_PREFIX = "module."
WRAPPERS = (DDP_PREFIX, "_orig_mod.")  # the second is torch.compile's
# The order in which upstream's modules register their parts, among any siblings.
PART_ORDER = (
    *("encoder", "decoder", "dit", "turn_indicator_predictor", "route_position_embedding"),
    *(
        "ego_encoder",
        "neighbor_encoder",
        "static_encoder",
        "lane_encoder",
        "route_encoder",
        "polygon_encoder",
    ),
    *(
        "line_string_encoder",
        "goal_pose_encoder",
        "ego_shape_encoder",
        "turn_indicator_encoder",
        "fusion",
        "pos_emb",
    ),
    *(
        "projection",
        "type_emb",
        "speed_limit_emb",
        "unknown_speed_emb",
        "attribute_emb",
        "channel_pre_project",
        "token_pre_project",
    ),
    *("agent_embedding", "preproj", "t_embedder", "blocks", "norm", "emb_project", "final_layer"),
    *(
        "norm1",
        "channels_mlp",
        "attn",
        "norm2",
        "tokens_mlp",
        "mlp",
        "mlp1",
        "norm_final",
        "proj",
        "adaLN_modulation",
    ),
    *(
        "norm3",
        "cross_attn",
        "norm4",
        "mlp2",
        "in_proj_weight",
        "in_proj_bias",
        "out_proj",
        "fc1",
        "fc2",
        "weight",
        "bias",
    ),
)
MOMENTS = {"exp_avg": "first_moments", "exp_avg_sq": "second_moments"}


def in_upstream_order(tensors: Tensors) -> Tensors:
    def place(name: str) -> list[int]:
        return [int(part) if part.isdigit() else PART_ORDER.index(part) for part in name.split(".")]

    return {name: tensors[name] for name in sorted(tensors, key=place)}


def unwrapped(tensors: Tensors) -> Tensors:
    def bare(name: str) -> str:
        return bare(name.partition(".")[2]) if name.startswith(WRAPPERS) else name

    return {bare(name): v for name, v in tensors.items()}


def load_safely(path: Path) -> Any:
    """No code in the file is run. NumPy's scalars are let through, since a loss may be one."""
    scalar = np.float64(0).__reduce__()[0]
    types = [np.dtype, *(type(np.dtype(kind)) for kind in ("f4", "f8", "i8"))]
    allowed = [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    with path.open("rb") as file, torch.serialization.safe_globals([*allowed, *types]):
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError, OSError) as error:
            raise Refusal(
                f"{path}: is not a .pth of tensors and numbers alone, or is cut short "
                f"({type(error).__name__})"
            ) from error


def take_optimizer(state: State, optimizer: dict[str, Any], path: Path) -> None:
    """A state dict lists the parameters in the optimiser's order. One with no gradient has no entry."""
    positions = [position for group in optimizer["param_groups"] for position in group["params"]]
    if len(positions) != len(state.weights):
        raise Refusal(
            f"{path}: its optimiser has {len(positions)} parameters, and its model "
            f"{len(state.weights)}; use --weights_only"
        )
    for position, (name, weight) in zip(positions, state.weights.items(), strict=True):
        entry = optimizer["state"].get(position, {})
        state.updates = max(state.updates, int(entry.get("step", 0)))
        for key, part in MOMENTS.items():
            moment = getattr(state, part)[name] = entry.get(key, torch.zeros_like(weight))
            if moment.shape != weight.shape:
                raise Refusal(
                    f"{path}: {key} of {name} is {list(moment.shape)}; expected "
                    f"{list(weight.shape)}. Use --weights_only"
                )
    absent = [name for at, name in zip(positions, state.weights, strict=True) if at not in optimizer["state"]]
    if state.updates and absent:
        print(
            f"warning: {path}: its optimiser has no state for {len(absent)} of {len(positions)} tensors, "
            f"such as {absent[0]}. If they were frozen, resume with --freeze, or give the result as "
            "init_model_path: from moments of zero, their first steps would be several times too large",
            file=sys.stderr,
        )


def read_pth(path: Path, weights_only: bool) -> State:
    """Without an optimiser, the state is that of a run about to begin."""
    saved = load_safely(path)
    model = saved.get("model", saved) if isinstance(saved, dict) else None
    if (
        not isinstance(model, dict)
        or not model
        or not all(isinstance(v, torch.Tensor) for v in model.values())
    ):
        raise Refusal(f'{path}: holds no state dict, neither bare nor under "model"')
    state = State(unwrapped(model), unwrapped(saved.get("ema_state_dict") or {}))
    if saved.get("optimizer") and not weights_only:
        take_optimizer(state, saved["optimizer"], path)
        state.epoch, state.step = int(saved.get("epoch", 0)), state.updates
    else:
        state.first_moments = state.second_moments = {
            name: torch.zeros_like(v) for name, v in state.weights.items()
        }
    return state


def optimizer_and_schedule(state: State, weights: Tensors, s: Settings) -> dict[str, Any]:
    """PyTorch's own classes write them, as upstream's are just before it steps the schedule."""
    betas = (s["adam_beta1"], s["adam_beta2"])
    optimizer = torch.optim.AdamW(
        weights.values(), s["learning_rate"], betas, s["adam_epsilon"], s["weight_decay"]
    )
    warm_epochs = max(round(s["warm_up_epoch"]), 1)
    rising = lr_scheduler.LinearLR(optimizer, 0.1, total_iters=warm_epochs - 1)
    schedule = lr_scheduler.SequentialLR(
        optimizer, [rising, lr_scheduler.MultiplicativeLR(optimizer, lambda _: 1.0)], [warm_epochs]
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of steps without an optimiser's
        for _ in range(state.epoch - 1):
            schedule.step()
    optimizer.param_groups[0]["lr"] = s["learning_rate"] * rate_share(
        {**s, "lr_schedule": "staged"}, max(state.epoch - 1, 0), 1
    )
    for name, weight in weights.items():
        if name not in state.first_moments:
            continue  # it is frozen. If PyTorch trains it, AdamW starts its state anew
        moments = {key: getattr(state, part)[name] for key, part in MOMENTS.items()}
        optimizer.state[weight] = {"step": torch.tensor(float(state.updates)), **moments}
    return {"optimizer": optimizer.state_dict(), "schedule": schedule.state_dict()}


def write_pth(state: State, settings: Settings, loss: float | None, prefix: str, path: Path) -> None:
    weights = in_upstream_order(state.weights)
    saved = {
        "epoch": state.epoch,
        "model": {prefix + name: v for name, v in weights.items()},
        "ema_state_dict": {prefix + name: state.ema.get(name, v) for name, v in weights.items()},
        **optimizer_and_schedule(state, weights, settings),
        "loss": loss,
        "wandb_id": None,
    }
    with whole_file(path) as partial:
        torch.save(saved, partial)
