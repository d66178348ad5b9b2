"""The planner's decoder: a DiT over the agents, and the turn indicator's predictor."""

# mypy: allow-subclassing-any, no-warn-return-any

import torch
from torch import Tensor, nn

from mixtrain.twin.layers import Attention, Mlp, initialise
from mixtrain.twin.layout import Layout, by_role
from mixtrain.twin.offsets import Frames
from mixtrain.twin.pooling import POOLED_FEATURES
from mixtrain.twin.settings import Settings, state_rows

EMBEDDER_WIDTH = 512
STEPS_PER_MARK = 10
TURN_CLASSES = 5


def modulate(v: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return v * (1 + scale) + shift


class DitBlock(nn.Module):
    def __init__(self, h: int, heads: int, p: float) -> None:
        super().__init__()
        self.adaLN_modulation = nn.Sequential(nn.SiLU(), nn.Linear(h, 6 * h))
        self.norm1, self.norm2, self.norm3, self.norm4 = (nn.LayerNorm(h) for _ in range(4))
        self.attn, self.cross_attn = Attention(h, heads, p), Attention(h, heads, p)
        self.mlp1, self.mlp2 = Mlp(h, 4 * h, h, gelu="tanh"), Mlp(h, 4 * h, h, gelu="tanh")

    def forward(self, h: Tensor, c: Tensor, agents: Layout, encoding: Tensor, tokens: Layout) -> Tensor:
        shift1, scale1, gate1, shift2, scale2, gate2 = self.adaLN_modulation(c).chunk(6, -1)
        m = modulate(self.norm1(h), shift1, scale1)
        h = h + gate1 * self.attn(m, m, agents, agents)
        h = h + gate2 * self.mlp1(modulate(self.norm2(h), shift2, scale2))
        h = h + self.cross_attn(self.norm3(h), encoding, agents, tokens)
        return h + self.mlp2(self.norm4(h))


class FinalLayer(nn.Module):
    def __init__(self, h: int, outputs: int) -> None:
        super().__init__()
        self.norm_final, self.adaLN_modulation = (
            nn.LayerNorm(h),
            nn.Sequential(nn.SiLU(), nn.Linear(h, 2 * h)),
        )
        self.proj = nn.Sequential(
            nn.LayerNorm(h),
            nn.Linear(h, 4 * h),
            nn.GELU("tanh"),
            nn.LayerNorm(4 * h),
            nn.Linear(4 * h, outputs),
        )

    def forward(self, h: Tensor, c: Tensor) -> Tensor:
        return self.proj(modulate(self.norm_final(h), *self.adaLN_modulation(c).chunk(2, -1)))


class Dit(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        h, p, self.steps = s["hidden_dim"], s["decoder_drop_path_rate"], state_rows(s)
        self.preproj, self.t_embedder = (
            Mlp(4 * self.steps, EMBEDDER_WIDTH, h),
            Mlp(self.steps, EMBEDDER_WIDTH, h),
        )
        self.agent_embedding, self.final_layer = nn.Embedding(2, h), FinalLayer(h, 4 * self.steps)
        self.blocks = nn.ModuleList(DitBlock(h, s["num_heads"], p) for _ in range(s["decoder_depth"]))
        if s["path_coefficients"]:
            self.velocity_embedder = Mlp(2 * s["time_len"], 4 * h, h)
            if s["use_social_pooling"]:
                self.traffic_embedder = Mlp(POOLED_FEATURES, 4 * h, h)

    def forward(
        self,
        x: Tensor,
        t: Tensor,
        agents: Layout,
        encoding: Tensor,
        tokens: Layout,
        frames: Frames | None = None,
    ) -> Tensor:
        """Denoise each agent's state x [..., steps, 4] at the times t [..., steps]."""
        h, c = self.preproj(x.flatten(-2)), self.t_embedder(t)
        h = h + by_role(self.agent_embedding.weight, agents.is_first).to(h.dtype)
        if frames is not None:
            h = h + self.velocity_embedder(frames.velocities)
            if frames.traffic is not None:
                h = h + self.traffic_embedder(frames.traffic)
        for block in self.blocks:
            h = block(h, c, agents, encoding, tokens)
        return self.final_layer(h, c).to(x.dtype).reshape(x.shape)


class Decoder(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        self.dit, self.marks = Dit(s), s["future_len"] // STEPS_PER_MARK
        self.turn_indicator_predictor = nn.Linear(2 * self.marks + s["hidden_dim"], TURN_CLASSES)
        self.apply(initialise)
        nn.init.zeros_(self.dit.final_layer.proj[4].weight)

    def turn_logits(self, ego_path: Tensor, mean_token: Tensor) -> Tensor:
        """`ego_path` is [scenes, steps, 4], and `mean_token` the encoding's mean over all slots."""
        marks = ego_path[:, 1 : 1 + STEPS_PER_MARK * self.marks : STEPS_PER_MARK, :2].flatten(1)
        return self.turn_indicator_predictor(torch.cat([marks, mean_token], -1)).to(ego_path.dtype)
