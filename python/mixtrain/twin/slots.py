"""What a batch with every slot in place says about its slots: which are in use, and what each agent has."""

# mypy: no-warn-return-any

import torch
from torch import Tensor

from mixtrain.twin.layers import is_used
from mixtrain.twin.scenes import Batch

# The kinds of element that have slots, and how many leading columns show that a slot is in use.
TELLING_COLUMNS = {
    "neighbor_agents_past": 8,
    "static_objects": 10,
    "lanes": 8,
    "route_lanes": 8,
    "polygons": 3,
    "line_strings": 4,
}
# A scene's tokens, in order. A kind without slots has one token.
TOKEN_KINDS = ("ego_agent_past", *TELLING_COLUMNS, "goal_pose", "ego_shape", "turn_indicators")


def valid_slots(batch: Batch) -> Batch:
    """Return [scenes, slots] for each of TOKEN_KINDS."""
    always = is_used(torch.ones_like(batch["goal_pose"][:, None]))
    return {
        kind: is_used(batch[kind][..., : TELLING_COLUMNS[kind]].flatten(2))
        if kind in TELLING_COLUMNS
        else always
        for kind in TOKEN_KINDS
    }


def presence(neighbors_past: Tensor, agents: int) -> Tensor:
    """Return which agents are there now [scenes, agents]. The ego, which comes first, always is."""
    now = neighbors_past[:, : agents - 1, -1, :4]
    return is_used(torch.cat([torch.ones_like(neighbors_past[:, :1, -1, :4]), now], 1))


def current_poses(batch: Batch, agents: int, cols: int = 4) -> Tensor:
    """Return [scenes, agents, 1, cols]. After the pose's four columns come the velocity's two."""
    neighbors = batch["neighbor_agents_past"][:, : agents - 1, -1:, :cols]
    return torch.cat([batch["ego_current_state"][:, None, None, :cols], neighbors], 1)


def histories(batch: Batch, agents: int) -> tuple[Tensor, Tensor]:
    """Return the present poses with their velocities, and the past poses [scenes, agents, steps, 4]."""
    neighbors = batch["neighbor_agents_past"][:, : agents - 1, :, :4]
    return current_poses(batch, agents, 6), torch.cat([batch["ego_agent_past"][:, None], neighbors], 1)


def futures(batch: Batch, agents: int) -> Tensor:
    """Return [scenes, agents, T, 4] in metres, with zeros for missing steps."""
    return torch.cat(
        [batch["ego_agent_future"][:, None], batch["neighbor_agents_future"][:, : agents - 1]], 1
    )


def is_moving(batch: Batch) -> Tensor:
    """Return for which agents the encoder sees the step before the present one [scenes, agents]."""
    before = [batch["ego_agent_past"][:, None, -2], batch["neighbor_agents_past"][:, :, -2, :4]]
    return is_used(torch.cat(before, 1))
