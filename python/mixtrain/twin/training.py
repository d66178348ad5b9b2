"""The trainer's loop, with PyTorch's own optimiser and clipping."""

import math
from collections.abc import Iterable, Iterator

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


def train(
    model: torch.nn.Module, batches: Iterable[Batch], steps_per_epoch: int, settings: Settings
) -> Iterator[dict[str, float]]:
    """Take a step for each batch, and yield its row of the log."""
    optimizer = torch.optim.AdamW(
        model.train().parameters(),
        betas=(settings["adam_beta1"], settings["adam_beta2"]),
        eps=settings["adam_epsilon"],
        weight_decay=settings["weight_decay"],
    )
    for step, batch in enumerate(batches):
        rate = settings["learning_rate"] * rate_share(settings, step, steps_per_epoch)
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        figures = model(batch)
        figures["loss"].backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), settings["max_grad_norm"] or math.inf)
        optimizer.step()
        yield {"loss": figures["loss"].item(), "gradient_norm": norm.item(), "learning_rate": rate}
