"""The encoder: a token for each valid element of a scene, then attention over the scene's tokens."""

# mypy: allow-subclassing-any, no-warn-return-any

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from twin.elements import LaneEncoder, MixerEncoder, NeighborEncoder, StaticEncoder, VectorEncoder
from twin.layers import Attention, Mlp, Packing, initialise, is_used, scatter
from twin.scenes import Batch
from twin.settings import PATHS, Settings


class FusionBlock(nn.Module):
    def __init__(self, h: int, heads: int, p: float) -> None:
        super().__init__()
        self.norm1, self.attn = nn.LayerNorm(h), Attention(h, heads, p)
        self.norm2, self.mlp, self.p = nn.LayerNorm(h), Mlp(h, 4 * h, h, p), p

    def forward(self, x: Tensor, keys: Tensor, packing: Packing | None) -> Tensor:
        def drop_path(y: Tensor) -> Tensor:
            if not self.training or not self.p:
                return y
            keep = F.dropout(y.new_ones(len(keys), 1), self.p)
            return y * (keep[packing.scene] if packing else keep[:, None])

        x = x + drop_path(self.attn(self.norm1(x), x, keys, packing))
        return x + drop_path(self.mlp(self.norm2(x)))


class Fusion(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        h, heads, p = s["hidden_dim"], s["num_heads"], s["encoder_drop_path_rate"]
        self.blocks = nn.ModuleList(FusionBlock(h, heads, p) for _ in range(s["encoder_fusion_depth"]))
        self.norm = nn.LayerNorm(h)

    def forward(self, x: Tensor, keys: Tensor, packing: Packing | None = None) -> Tensor:
        for block in self.blocks:
            x = block(x, keys, packing)
        return self.norm(x)


def with_steps(x: Tensor) -> Tensor:
    """Append dx and dy to the next point."""
    following = torch.cat([x[..., 1:, :2], x[..., -1:, :2]], -2)
    return torch.cat([x, following - x[..., :2]], -1)


def middle_pose(x: Tensor) -> Tensor:
    point = x[:, :, x.shape[2] // 2]
    # As the cosine and sine of an atan2, which ONNX lacks.
    length = point[..., 2:4].square().sum(-1, keepdim=True).sqrt()
    heading = torch.where(length > 0, point[..., 2:4] / length.clamp(min=1e-30), point.new_tensor([1, 0]))
    return torch.cat([point[..., :2], heading], -1)


class Encoder(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        if s["path"] not in PATHS:
            raise ValueError(f"path must be one of {PATHS}, not {s['path']!r}")
        self.path, self.ego_drop = s["path"], nn.Dropout(s["ego_history_dropout_rate"])
        self.ego_encoder = MixerEncoder(s, s["time_len"], 4)
        self.neighbor_encoder = NeighborEncoder(s)
        self.static_encoder = StaticEncoder(s)
        self.lane_encoder = LaneEncoder(s, s["lane_len"])
        self.route_encoder = LaneEncoder(s, s["route_len"])
        self.polygon_encoder = MixerEncoder(s, s["polygon_len"], 5)
        self.line_string_encoder = MixerEncoder(s, s["line_string_len"], 6)
        self.goal_pose_encoder = VectorEncoder(s, 4)
        self.ego_shape_encoder = VectorEncoder(s, 3)
        self.turn_indicator_encoder = VectorEncoder(s, s["time_len"] - 1)
        self.route_position_embedding = nn.Parameter(torch.randn(1, s["route_num"], s["hidden_dim"]))
        self.pos_emb, self.fusion = nn.Linear(14, s["hidden_dim"]), Fusion(s)
        self.apply(initialise)
        lane = self.lane_encoder
        for layer in (self.pos_emb, self.neighbor_encoder.type_emb, lane.speed_limit_emb, lane.attribute_emb):
            nn.init.normal_(layer.weight, std=0.02)

    def embed(self, module: Callable[..., Tensor], valid: Tensor, *inputs: Tensor) -> Tensor:
        """Run an element encoder on [scenes, slots, ...] inputs. Its unused slots are never read."""
        flat = [x.flatten(0, 1) for x in inputs]
        if self.path == "mask":
            tokens = module(*flat)
            return tokens.reshape(-1, valid.shape[1], tokens.shape[-1])
        rows = valid.flatten().nonzero()[:, 0]
        return scatter(module(*(x[rows] for x in flat)), rows, valid.shape)

    def tokens(self, b: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Return tokens [scenes, N, H], their poses with classes [scenes, N, 14] and validity [scenes, N]."""
        ego, goal, kinds = b["ego_agent_past"], b["goal_pose"], []
        origin = torch.zeros_like(goal[:, None]) + goal.new_tensor([0, 0, 1, 0])
        always = is_used(origin)

        def add(kind: int, token: Tensor, pose: Tensor, valid: Tensor = always) -> None:
            one_hot = torch.zeros_like(pose[..., :1]) + pose.new_tensor([i == kind for i in range(10)])
            kinds.append((token, torch.cat([pose, one_hot], -1), valid))

        def used(x: Tensor) -> Tensor:
            return is_used(x.flatten(2))

        add(0, self.ego_drop(self.ego_encoder(ego))[:, None], ego[:, -1:])
        valid = used((x := b["neighbor_agents_past"])[..., :8])
        add(1, self.embed(self.neighbor_encoder, valid, x), x[:, :, -1, :4], valid)
        valid = used(x := b["static_objects"])
        add(2, self.embed(self.static_encoder, valid, x), x[..., :4], valid)
        for kind, module, name in ((3, self.lane_encoder, "lanes"), (4, self.route_encoder, "route_lanes")):
            valid = used((x := b[name])[..., :8])
            token = self.embed(module, valid, x, b[f"{name}_speed_limit"], b[f"{name}_has_speed_limit"])
            add(kind, token + self.route_position_embedding if kind == 4 else token, middle_pose(x), valid)
        for kind, module, name in (
            (5, self.polygon_encoder, "polygons"),
            (6, self.line_string_encoder, "line_strings"),
        ):
            valid = used((x := with_steps(b[name]))[..., :4])
            add(kind, self.embed(module, valid, x), middle_pose(x), valid)
        add(7, self.goal_pose_encoder(goal)[:, None], goal[:, None])
        add(8, self.ego_shape_encoder(b["ego_shape"])[:, None], origin)
        add(8, self.turn_indicator_encoder(b["turn_indicators"][:, :-1])[:, None], origin)
        token, pose, valid = (torch.cat(part, 1) for part in zip(*kinds, strict=True))
        return token, pose, valid

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return `encoding` [scenes, N, H] and which slots are valid [scenes, N]."""
        token, pose, valid = self.tokens(batch)
        if self.path != "packed":
            encoding = self.fusion(token + self.pos_emb(pose), valid)
            return encoding * valid[..., None].to(encoding.dtype), valid
        rows, packing = valid.flatten().nonzero()[:, 0], Packing(valid)
        x = token.flatten(0, 1).index_select(0, rows) + self.pos_emb(pose.flatten(0, 1)[rows])
        return scatter(self.fusion(x, packing.keys, packing), rows, valid.shape), valid
