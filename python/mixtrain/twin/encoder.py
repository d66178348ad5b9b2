"""The encoder: a token for each valid element of a scene, then attention over the scene's tokens."""

# mypy: allow-subclassing-any, no-warn-return-any

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mixtrain.twin.elements import LaneEncoder, MixerEncoder, NeighborEncoder, StaticEncoder, VectorEncoder
from mixtrain.twin.layers import Attention, Mlp, initialise, is_used
from mixtrain.twin.layout import Layout, Packing, Slots, scatter
from mixtrain.twin.scenes import Batch
from mixtrain.twin.settings import PATHS, Settings
from mixtrain.twin.slots import TELLING_COLUMNS, TOKEN_KINDS, valid_slots

CLASSES = 10
# The class of each of TOKEN_KINDS. The last two share one, as in Diffusion Planner.
CLASS_OF_KIND = dict(zip(TOKEN_KINDS, (0, 1, 2, 3, 4, 5, 6, 7, 8, 8), strict=True))


class FusionBlock(nn.Module):
    def __init__(self, h: int, heads: int, p: float, normalises_keys: bool = False) -> None:
        super().__init__()
        self.normalises_keys = normalises_keys
        self.norm1, self.attn = nn.LayerNorm(h), Attention(h, heads, p)
        self.norm2, self.mlp, self.p = nn.LayerNorm(h), Mlp(h, 4 * h, h, p), p

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        def drop_path(y: Tensor) -> Tensor:
            if not self.training or not self.p:
                return y
            return y * layout.from_scenes(F.dropout(y.new_ones(layout.scenes, 1), self.p))

        query = self.norm1(x)
        x = x + drop_path(self.attn(query, query if self.normalises_keys else x, layout, layout))
        return x + drop_path(self.mlp(self.norm2(x)))


class Fusion(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        h, heads, p = s["hidden_dim"], s["num_heads"], s["encoder_drop_path_rate"]
        self.blocks = nn.ModuleList(
            FusionBlock(h, heads, p, s["use_prenorm_kv_self_attention"])
            for _ in range(s["encoder_fusion_depth"])
        )
        self.norm = nn.LayerNorm(h)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        for block in self.blocks:
            x = block(x, layout)
        return self.norm(x)


def with_steps(x: Tensor) -> Tensor:
    """Append dx and dy to the next point."""
    following = torch.cat([x[..., 1:, :2], x[..., -1:, :2]], -2)
    return torch.cat([x, following - x[..., :2]], -1)


def middle_pose(x: Tensor) -> Tensor:
    point = x[..., x.shape[-2] // 2, :]
    # As the cosine and sine of an atan2, which ONNX lacks.
    length = point[..., 2:4].square().sum(-1, keepdim=True).sqrt()
    heading = point[..., 2:4] / length.clamp(min=1e-30)
    return torch.cat([point[..., :2], torch.where(length > 0, heading[..., :1], 1.0), heading[..., 1:]], -1)


def centred_outline(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return an outline's features and its pose under use_outline_centroids. Trailing zeros are padding."""
    used = is_used(x).to(x.dtype)[..., None]
    is_point = (used.sum(-2, keepdim=True) - used.cumsum(-2) + used > 0).to(x.dtype)
    steps = (x[..., 1:, :2] - x[..., :-1, :2]) * is_point[..., 1:, :]
    features = torch.cat([x[..., :2], F.pad(steps, (0, 0, 0, 1)), x[..., 2:]], -1)
    centroid, span = x[..., :2].sum(-2) / is_point.sum(-2).clamp(min=1), steps.sum(-2)
    length = span.square().sum(-1, keepdim=True).sqrt()
    heading = span / length.clamp(min=1e-6) * (length > 1e-6)
    cosine = torch.where(length > 1e-6, heading[..., :1], 1.0)
    return features, torch.cat([centroid, cosine, heading[..., 1:]], -1)


def plain_outline(x: Tensor) -> tuple[Tensor, Tensor]:
    features = with_steps(x)
    return features, middle_pose(features)


class Encoder(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        if s["path"] not in PATHS:
            raise ValueError(f"path must be one of {PATHS}, not {s['path']!r}")
        if s["path"] == "packed" and s["use_padding_tokens"]:
            raise ValueError("use_padding_tokens needs every slot, so path must be mask or gather")
        self.has_padding_tokens = s["use_padding_tokens"]
        self.outline = centred_outline if s["use_outline_centroids"] else plain_outline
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
        # Constants are buffers, since making one within a step copies it to the device and waits.
        self.register_buffer("origin", torch.tensor([0.0, 0, 1, 0]), persistent=False)
        self.register_buffer("one_hot", torch.eye(CLASSES), persistent=False)
        self.apply(initialise)
        lane = self.lane_encoder
        for layer in (self.pos_emb, self.neighbor_encoder.type_emb, lane.speed_limit_emb, lane.attribute_emb):
            nn.init.normal_(layer.weight, std=0.02)

    def embed(self, module: Callable[..., Tensor], valid: Tensor | None, *inputs: Tensor) -> Tensor:
        """Run an element encoder on packed rows, or with `valid` on [scenes, slots, ...] inputs."""
        if valid is None:
            return module(*inputs)
        flat = [x.flatten(0, 1) for x in inputs]
        if self.path == "mask":
            tokens = module(*flat)
            return tokens.reshape(-1, valid.shape[1], tokens.shape[-1])
        rows = valid.flatten().nonzero()[:, 0]
        return scatter(module(*(x[rows] for x in flat)), rows, valid.shape)

    def tokens(self, b: Batch, valid: Batch) -> tuple[Tensor, Tensor]:
        """Return tokens [..., H] and their poses with classes [..., 14], one kind after another.

        `valid` is empty for a packed batch."""
        packed, tokens, poses = not valid, [], []

        def add(kind: str, token: Tensor, pose: Tensor) -> None:
            if not packed and kind not in TELLING_COLUMNS:
                token, pose = token[:, None], pose[:, None]
            one_hot = torch.zeros_like(pose[..., :1]) + self.one_hot[CLASS_OF_KIND[kind]]
            tokens.append(token)
            poses.append(torch.cat([pose, one_hot], -1))

        ego, goal = b["ego_agent_past"], b["goal_pose"]
        add("ego_agent_past", self.ego_drop(self.ego_encoder(ego)), ego[:, -1])
        x = b[kind := "neighbor_agents_past"]
        add(kind, self.embed(self.neighbor_encoder, valid.get(kind), x), x[..., -1, :4])
        x = b[kind := "static_objects"]
        add(kind, self.embed(self.static_encoder, valid.get(kind), x), x[..., :4])
        for kind, module in (("lanes", self.lane_encoder), ("route_lanes", self.route_encoder)):
            limits = b[f"{kind}_speed_limit"], b[f"{kind}_has_speed_limit"]
            token = self.embed(module, valid.get(kind), b[kind], *limits)
            if kind == "route_lanes":
                table = self.route_position_embedding
                token = token + (table[0].index_select(0, b["route_slots"]) if packed else table).to(
                    token.dtype
                )
            add(kind, token, middle_pose(b[kind]))
        for kind, module in (("polygons", self.polygon_encoder), ("line_strings", self.line_string_encoder)):
            x, pose = self.outline(b[kind])
            add(kind, self.embed(module, valid.get(kind), x), pose)
        origin = torch.zeros_like(goal) + self.origin
        add("goal_pose", self.goal_pose_encoder(goal), goal)
        add("ego_shape", self.ego_shape_encoder(b["ego_shape"]), origin)
        add("turn_indicators", self.turn_indicator_encoder(b["turn_indicators"][:, :-1]), origin)
        return torch.cat(tokens, 0 if packed else 1), torch.cat(poses, 0 if packed else 1)

    def forward(self, batch: Batch) -> tuple[Tensor, Layout]:
        """Return `encoding` and its layout: packed rows, or [scenes, N, H] with zeros in unused slots.

        With use_padding_tokens those slots have tokens too, and the layout lets attention read them."""
        if self.path == "packed":
            token, pose = self.tokens(batch, {})
            x, packing = token + self.pos_emb(pose), Packing(batch, "tokens")
            return self.fusion(x.index_select(0, batch["token_order"]), packing), packing
        valid = valid_slots(batch)
        token, pose = self.tokens(batch, valid)
        layout = Slots(torch.cat(list(valid.values()), 1))
        x = token + self.pos_emb(pose)
        if self.has_padding_tokens:
            return self.fusion(x * layout.keys[..., None].to(x.dtype), layout), Slots(
                layout.keys | ~layout.keys
            )
        encoding = self.fusion(x, layout)
        return encoding * layout.keys[..., None].to(encoding.dtype), layout
