"""Building blocks that know nothing of scenes."""

# mypy: allow-subclassing-any, no-warn-return-any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mixtrain.twin.layout import Layout


def is_used(rows: Tensor) -> Tensor:
    """Return whether each row has any value but zero."""
    return rows.abs().amax(-1) > 0


def swapped(x: Tensor) -> Tensor:
    """Swap the last two axes, in a way that ONNX's exporter knows."""
    return x.transpose(-1, -2)


class Mlp(nn.Module):
    def __init__(self, a: int, b: int, c: int, p: float = 0.0, gelu: str = "none") -> None:
        super().__init__()
        self.fc1, self.fc2, self.drop, self.gelu = nn.Linear(a, b), nn.Linear(b, c), nn.Dropout(p), gelu

    def forward(self, x: Tensor) -> Tensor:
        return self.drop(self.fc2(self.drop(F.gelu(self.fc1(x), approximate=self.gelu))))


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, p: float) -> None:
        super().__init__()
        self.in_proj_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(3 * width, width)))
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * width))
        self.out_proj, self.width, self.heads, self.p = nn.Linear(width, width), width, heads, p

    def forward(self, query: Tensor, source: Tensor, queries: Layout, sources: Layout) -> Tensor:
        """`source` gives keys and values. Each of the two tensors comes with its layout."""
        if query is source:
            q, k, v = queries.pad(F.linear(query, self.in_proj_weight, self.in_proj_bias)).chunk(3, -1)
        else:
            parts = [self.width, 2 * self.width]
            (wq, wkv), (bq, bkv) = self.in_proj_weight.split(parts), self.in_proj_bias.split(parts)
            q = queries.pad(F.linear(query, wq, bq))
            k, v = sources.pad(F.linear(source, wkv, bkv)).chunk(2, -1)
        q, k, v = (x.reshape(*x.shape[:2], self.heads, -1).transpose(1, 2) for x in (q, k, v))
        mask = None if sources.keys is None else sources.keys[:, None, None]
        y = F.scaled_dot_product_attention(q, k, v, mask, self.p if self.training else 0.0)
        return self.out_proj(queries.unpad(y.transpose(1, 2).flatten(2)))


def rope(x: Tensor, theta: float) -> Tensor:
    points, channels = x.shape[-2:]
    exact = torch.promote_types(x.dtype, torch.float32)
    rate = theta ** (-torch.arange(0, channels, 2, device=x.device, dtype=exact) / channels)
    angle = torch.arange(points, device=x.device)[:, None] * rate
    a, b, cos, sin = x[..., 0::2], x[..., 1::2], angle.cos(), angle.sin()
    return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2)


def initialise(module: nn.Module) -> None:
    if isinstance(module, nn.Linear):
        nn.init.xavier_uniform_(module.weight)
        nn.init.zeros_(module.bias)
    elif isinstance(module, nn.Embedding):
        nn.init.normal_(module.weight, std=0.02)


class MixerBlock(nn.Module):
    def __init__(self, k: int, c: int, p: float) -> None:
        super().__init__()
        self.norm1, self.tokens_mlp = nn.LayerNorm(c), Mlp(k, k, k, p)
        self.norm2, self.channels_mlp = nn.LayerNorm(c), Mlp(c, c, c, p)

    def forward(self, x: Tensor) -> Tensor:
        x = x + swapped(self.tokens_mlp(swapped(self.norm1(x))))
        return x + self.channels_mlp(self.norm2(x))
