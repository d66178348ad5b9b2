"""The trainer's loop, with PyTorch's own optimiser and clipping."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from mixtrain.twin.scenes import Batch
from mixtrain.twin.settings import Settings


def rate_share(settings: Settings, step: int, steps_per_epoch: int) -> float:
    """Return the share of the peak rate for a step, counted from 0."""
    if settings["lr_schedule"] in ("staged", "epoch_cosine"):
        epoch, rising = step // steps_per_epoch, float(settings["warm_up_epoch"] - 1)
        left, since = settings["train_epochs"] - epoch, epoch - settings["warm_up_epoch"]
        if settings["lr_schedule"] == "epoch_cosine" and since >= 0:
            return (1 + math.cos(math.pi * since / max(since + left, 1))) / 2
        if settings["lr_schedule"] == "staged" and left <= 10:
            return 0.01 if left <= 5 else 0.1
        return 0.1 + 0.9 * epoch / rising if epoch < rising else 1
    warm_steps: int = math.floor(settings["warm_up_epoch"] * steps_per_epoch + 0.5)
    if step < warm_steps:
        return (step + 1) / warm_steps
    progress: float = (step - warm_steps) / (settings["train_epochs"] * steps_per_epoch - warm_steps)
    shares = {"constant": 1.0, "linear": 1 - progress, "cosine": (1 + math.cos(math.pi * progress)) / 2}
    return shares[settings["lr_schedule"]]


def parameter_groups(model: torch.nn.Module, settings: Settings) -> list[dict[str, Any]]:
    """Freeze what `freeze` names, and return a group for each other parameter, with its `lr_multiplier`."""

    def items(key: str) -> list[str]:
        value = settings.get(key) or []
        return [item.strip() for item in (value.split(",") if isinstance(value, str) else value)]

    pairs = (item.split("=") for item in items("lr_multipliers"))
    multipliers = {"": 1.0} | dict.fromkeys(items("freeze"), 0.0) | {p.strip(): float(m) for p, m in pairs}
    groups = []
    for name, parameter in model.named_parameters():
        multiplier = multipliers[max(filter(name.startswith, multipliers), key=len)]
        decays = parameter.ndim > 1 or settings.get("decay_norms_and_biases", True)
        decay = settings["weight_decay"] if decays else 0
        if parameter.requires_grad_(multiplier > 0).requires_grad:
            groups.append({"params": [parameter], "lr_multiplier": multiplier, "weight_decay": decay})
    return groups


def train(
    model: torch.nn.Module, batches: Iterable[Batch], steps_per_epoch: int, settings: Settings
) -> Iterator[dict[str, float]]:
    """Take a step for each batch, and yield its row of the log."""
    optimizer = torch.optim.AdamW(
        parameter_groups(model.train(), settings),
        betas=(settings["adam_beta1"], settings["adam_beta2"]),
        eps=settings["adam_epsilon"],
    )
    for step, batch in enumerate(batches):
        rate = settings["learning_rate"] * rate_share(settings, step, steps_per_epoch)
        for group in optimizer.param_groups:
            group["lr"] = rate * group["lr_multiplier"]
        optimizer.zero_grad()
        figures = model(batch)
        figures["loss"].backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), settings["max_grad_norm"] or math.inf)
        optimizer.step()
        yield {"loss": figures["loss"].item(), "gradient_norm": norm.item(), "learning_rate": rate}
