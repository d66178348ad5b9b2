"""The input under `use_social_pooling`: a summary of the traffic around each agent, in its own frame.

models/diffusion_planner/pooling.h defines the regions and their features.
"""

# mypy: allow-subclassing-any, no-warn-return-any

import torch
from torch import Tensor, nn

from mixtrain.twin.layout import Layout
from mixtrain.twin.offsets import Frames, rotate

# In metres: each region's centre ahead of the agent, and its reach along the heading and across it.
REGIONS = ((-30, 50, 4), (-30, 50, 25), (20, 40, 4), (20, 40, 25), (70, 90, 4), (70, 90, 25))
POOLED_FEATURES = 4 * len(REGIONS)
LARGEST_DIFFERENCE, USUAL_DIFFERENCE, WEIGHT_OF_NONE = 5, 2, 0.05


def biweight(u: Tensor) -> Tensor:
    return (1 - u.square()).clamp(min=0).square()


class SocialPooling(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("regions", torch.tensor(REGIONS, dtype=torch.float32), persistent=False)

    def forward(self, frames: Frames, agents: Layout) -> Tensor:
        """Return [..., POOLED_FEATURES]. It has no matrix product, which autocast would round."""
        changes = frames.velocities[..., 2::2]
        gain = -2 * changes.sum(-1, keepdim=True) / max(changes.shape[-1], 1)
        cells = agents.pad(torch.cat([frames.motion, frames.ahead[..., 0, :], gain], -1))
        # From here on the axes are scene, agent, other agent and column.
        own, other = cells[:, :, None], cells[:, None]
        relative = rotate(other[..., :4] - own[..., :4], own[..., 4:6], -1)
        alignment = (other[..., 4:6] * own[..., 4:6]).sum(-1, keepdim=True).clamp(min=0)
        centre, along, across = self.regions.unbind(-1)
        weights = biweight((relative[..., :1] - centre) / along) * biweight(relative[..., 1:2] / across)
        index = torch.arange(cells.shape[1], device=cells.device)
        weights = weights * alignment * (index[:, None] != index)[..., None]
        if agents.keys is not None:
            weights = weights * agents.keys[:, None, :, None]
        velocity = LARGEST_DIFFERENCE / USUAL_DIFFERENCE * (relative[..., 2:] / LARGEST_DIFFERENCE).tanh()
        features = (1, velocity[..., :1], velocity[..., 1:], other[..., 6:])
        sums = torch.stack([(weights * feature).sum(2) for feature in features], -1)
        return agents.unpad((sums / (sums[..., :1] + WEIGHT_OF_NONE)).flatten(-2))
