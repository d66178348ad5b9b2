"""The encoders of single elements. Each maps a flat list of elements to tokens [elements, H]."""

# mypy: allow-subclassing-any, no-warn-return-any

import torch
from torch import Tensor, nn

from mixtrain.twin.layers import MixerBlock, Mlp, is_used, rope, swapped
from mixtrain.twin.settings import Settings


class ElementEncoder(nn.Module):
    def __init__(self, s: Settings, features: int, width: int) -> None:
        super().__init__()
        self.channel_pre_project, self.norm = Mlp(features, width, width), nn.LayerNorm(width)
        self.emb_project = Mlp(width, s["hidden_dim"], s["hidden_dim"], s["encoder_drop_path_rate"])

    def project(self, z: Tensor) -> Tensor:
        return self.emb_project(self.norm(z))


class VectorEncoder(ElementEncoder):
    def __init__(self, s: Settings, features: int) -> None:
        super().__init__(s, features, 128)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(self.channel_pre_project(x))


class Mixer(ElementEncoder):
    def __init__(self, s: Settings, points: int, features: int) -> None:
        c, k, p = s["encoder_mixer_hidden_dim"], s["encoder_mixer_token_dim"], s["encoder_drop_path_rate"]
        super().__init__(s, features, c)
        self.token_pre_project = Mlp(points, k, k)
        self.blocks = nn.Sequential(*(MixerBlock(k, c, p) for _ in range(s["encoder_mixer_depth"])))
        self.theta = s["rope_theta"] if s["use_rope"] else None

    def mix(self, x: Tensor) -> Tensor:
        x = self.channel_pre_project(x)
        if self.theta:
            x = rope(x, self.theta)
        return self.blocks(swapped(self.token_pre_project(swapped(x)))).mean(1)


class MixerEncoder(Mixer):
    def forward(self, x: Tensor) -> Tensor:
        return self.project(self.mix(x))


class NeighborEncoder(Mixer):
    def __init__(self, s: Settings) -> None:
        super().__init__(s, s["time_len"], 9)
        self.type_emb = nn.Linear(3, s["encoder_mixer_hidden_dim"])

    def forward(self, x: Tensor) -> Tensor:
        flag = is_used(x[..., :8])[..., None]
        f = torch.cat([x[..., :4], torch.zeros_like(x[..., 4:6]), x[..., 6:8], flag.to(x.dtype)], -1)
        return self.project(self.mix(f) + self.type_emb(x[:, -1, 8:]))


class LaneEncoder(Mixer):
    def __init__(self, s: Settings, points: int) -> None:
        super().__init__(s, points, 8)
        c = s["encoder_mixer_hidden_dim"]
        self.speed_limit_emb, self.unknown_speed_emb = nn.Linear(1, c), nn.Embedding(1, c)
        self.attribute_emb = nn.Linear(25, c)

    def forward(self, x: Tensor, limit: Tensor, has_limit: Tensor) -> Tensor:
        speed = torch.where(has_limit.bool(), self.speed_limit_emb(limit), self.unknown_speed_emb.weight)
        return self.project(self.mix(x[..., :8]) + speed + self.attribute_emb(x[:, 0, 8:]))


class StaticEncoder(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        self.projection = Mlp(10, s["hidden_dim"], s["hidden_dim"], s["encoder_drop_path_rate"])

    def forward(self, x: Tensor) -> Tensor:
        return self.projection(x)
