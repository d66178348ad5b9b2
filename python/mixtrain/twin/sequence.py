"""The model sequence_mixer on arrays.

`Settings` are those of a run's args.json, in which the trainer has filled in the task and the sizes.
"""

# mypy: allow-subclassing-any, no-warn-return-any

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mixtrain.twin.layers import Mlp, swapped

Settings = dict[str, Any]

LOSSES = {
    "binary_cross_entropy": F.binary_cross_entropy_with_logits,
    "mse": F.mse_loss,
    "mae": F.l1_loss,
}


def loss_of(s: Settings) -> str:
    usual = {"classes": "cross_entropy", "labels": "binary_cross_entropy"}.get(s["task"], "mse")
    return usual if s["loss"] == "auto" else s["loss"]


def pooling_of(s: Settings) -> str:
    if s["pooling"] != "auto":
        return s["pooling"]
    if s["task"] != "sequence":
        return "mean"
    return "none" if s["out_tokens"] == s["num_tokens"] else "flatten"


def output_shape(s: Settings) -> tuple[int, int]:
    steps = s["out_tokens"] if s["task"] == "sequence" else 1
    return steps, s["num_classes"] if loss_of(s) == "cross_entropy" else s["out_channels"]


def statistics_of(values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and the deviation of each channel of [samples, steps, channels], apart from NaN."""
    mean = values.nanmean((0, 1))
    deviation = (values - mean).square().nanmean((0, 1)).sqrt()
    return mean, torch.where(deviation > 0, deviation, 1)


def make_batch(x: Tensor, y: Tensor, s: Settings) -> dict[str, Tensor]:
    """Return a whole training set as one batch, scaled by its own statistics. NaN marks a missing value."""
    x = x.reshape(len(x), s["num_tokens"], s["in_channels"])
    y = y.reshape(len(y), output_shape(s)[0], -1).to(x.dtype)
    mean, deviation = statistics_of(x)
    x = torch.where(x.isnan(), mean, x)
    if s["scale_inputs"]:
        x = (x - mean) / deviation
    if s["scale_targets"] and loss_of(s) in ("mse", "mae"):
        mean, deviation = statistics_of(y)
        y = (y - mean) / deviation
    known, y = (~y.isnan()).to(x.dtype), y.nan_to_num()
    return {"x": x, "y": y.long() if loss_of(s) == "cross_entropy" else y, "weights": known / known.sum()}


class Block(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        tokens, width, p = s["num_tokens"], s["hidden_dim"], s["proj_drop_rate"]
        self.norm1, self.norm2, self.path_rate = nn.LayerNorm(width), nn.LayerNorm(width), s["drop_path_rate"]
        self.mlp_tokens = Mlp(tokens, s["token_mlp_dim"] or max(width // 2, 1), tokens, p)
        self.mlp_channels = Mlp(width, s["channel_mlp_dim"] or 2 * width, width, p)

    def drop_path(self, branch: Tensor) -> Tensor:
        if self.path_rate == 0:
            return branch
        return branch * F.dropout(branch.new_ones(len(branch), 1, 1), self.path_rate, self.training)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.drop_path(swapped(self.mlp_tokens(swapped(self.norm1(x)))))
        return x + self.drop_path(self.mlp_channels(self.norm2(x)))


class SequenceMixer(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        self.s, self.loss, self.pooling, self.shape = s, loss_of(s), pooling_of(s), output_shape(s)
        tokens, width = s["num_tokens"], s["hidden_dim"]
        self.stem = nn.Linear(s["in_channels"], width)
        self.blocks = nn.Sequential(*(Block(s) for _ in range(s["mixer_depth"])))
        self.head = nn.Linear(
            width * (tokens if self.pooling == "flatten" else 1),
            self.shape[1] * (1 if self.pooling == "none" else self.shape[0]),
        )
        self.head.norm = nn.Identity() if self.loss in ("mse", "mae") else nn.LayerNorm(width)
        rate = s["rope_theta"] ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
        angle = torch.arange(tokens)[:, None] * rate
        for name, table in (("cos", angle.cos()), ("sin", angle.sin())):
            self.register_buffer(name, table.to(torch.get_default_dtype()), persistent=False)

    def outputs(self, x: Tensor) -> Tensor:
        """Return logits or scaled numbers, as [samples, steps, channels]."""
        x = self.stem(x)
        if self.s["use_rope"]:
            a, b = x[..., 0::2], x[..., 1::2]
            turned = torch.stack([a * self.cos - b * self.sin, a * self.sin + b * self.cos], -1)
            x = turned.flatten(-2).to(x.dtype)
        x = self.head.norm(self.blocks(x))
        if self.pooling != "none":
            x = x.flatten(1) if self.pooling == "flatten" else x.mean(1)
        return self.head(F.dropout(x, self.s["head_drop_rate"], self.training)).reshape(-1, *self.shape)

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        outputs = self.outputs(batch["x"]).to(batch["weights"].dtype)
        if self.loss == "cross_entropy":
            losses = F.cross_entropy(outputs.flatten(0, 1), batch["y"].flatten(), reduction="none")
        else:
            losses = LOSSES[self.loss](outputs, batch["y"], reduction="none")
        return {"outputs": outputs, "loss": (losses.flatten() * batch["weights"].flatten()).sum()}
