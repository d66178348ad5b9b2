"""How far the ego's box reaches into the margin of a road border."""

# mypy: no-warn-return-any

import torch
import torch.nn.functional as F
from torch import Tensor

from mixtrain.twin.layers import is_used

FAR_AWAY = 1e6  # metres: where a padding segment lies


def is_border(lines: Tensor) -> Tensor:
    """Return which segments of line strings [scenes, lines, points, 4] are borders [scenes, segments]."""
    used = is_used(lines[..., :2])
    return (used[..., :-1] & used[..., 1:] & lines[..., 3].gt(0.5).any(-1, keepdim=True)).flatten(1)


def most_borders(lines: Tensor) -> int:
    return max(int(is_border(lines).sum(1).max()), 1)


def border_segments(lines: Tensor, count: int) -> Tensor:
    """Return x, y, dx and dy of each scene's border segments, padded to [4, scenes, count]."""
    segments = torch.cat([lines[..., :-1, :2], lines[..., :2].diff(dim=2)], -1).flatten(1, 2)
    real = is_border(lines)
    order = real.argsort(dim=1, descending=True, stable=True)[:, :count]
    segments = segments.masked_fill(~real[..., None], FAR_AWAY).take_along_dim(order[..., None], 1)
    return F.pad(segments, (0, 0, 0, count - order.shape[1]), value=FAR_AWAY).permute(2, 0, 1).contiguous()


def box_outline(n_interp: int) -> Tensor:
    """Return the corners of a unit square about 0, with n_interp more points on each side [points, 2]."""
    corners = torch.tensor([[1, 1], [1, -1], [-1, -1], [-1, 1]]) / 2
    share = (torch.arange(n_interp + 1) / (n_interp + 1))[:, None, None]
    return torch.lerp(corners, corners.roll(-1, 0), share).flatten(0, 1)


def squared_distance(x: Tensor, y: Tensor, segments: Tensor) -> Tensor:
    start_x, start_y, dx, dy = segments.unbind(0)
    x, y = x - start_x, y - start_y
    foot = ((x * dx + y * dy) * (dx * dx + dy * dy).clamp(min=1e-8).reciprocal()).clamp(0, 1)
    return (x - foot * dx).square() + (y - foot * dy).square()


def intrusion(pose: Tensor, ego_shape: Tensor, segments: Tensor, outline: Tensor, margin: float) -> Tensor:
    """Return metres [scenes, T] by which the ego's box at pose [scenes, T, 4] is in a border's margin."""
    cos, sin = F.normalize(pose[..., None, 2:], dim=-1, eps=1e-6).unbind(-1)
    wheelbase, length, width = ego_shape.T[..., None, None].unbind(0)
    ahead, left = wheelbase / 2 + length * outline[:, 0], width * outline[:, 1]
    x, y = pose[..., :1] + cos * ahead - sin * left, pose[..., 1:2] + sin * ahead + cos * left
    # The search keeps nothing for the backward pass, and torch.compile makes it one reduction.
    with torch.no_grad():
        nearest = squared_distance(x[..., None], y[..., None], segments[:, :, None, None]).argmin(-1)
        chosen = segments.gather(2, nearest.flatten(1).expand(4, -1, -1)).unflatten(2, nearest.shape[1:])
    return F.relu(margin - squared_distance(x, y, chosen).min(-1).values.clamp(min=1e-8).sqrt())
