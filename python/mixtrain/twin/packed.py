"""The loader's work for the path `packed`: drop the unused slots, and make every index that a step needs.

It runs on the host, as a DataLoader's collate function would. The step then has no shape that depends
on a value, so it compiles to one graph and never waits for the device. Batches that are packed to one
`capacity` have equal shapes, and so share that graph.
"""

import torch

from mixtrain.twin import slots
from mixtrain.twin.border import border_segments, most_borders
from mixtrain.twin.head import forecast_rows
from mixtrain.twin.layers import is_used
from mixtrain.twin.layout import chosen_rows, packing_indices, row_numbers
from mixtrain.twin.scenes import SLOTS, Batch
from mixtrain.twin.settings import Settings, agent_count

# Rows by kind of element, `tokens` and `agents`; and per scene, `longest_*` and `borders`.
Capacity = dict[str, int]

PER_SCENE = ("ego_agent_past", "ego_current_state", "goal_pose", "ego_shape", "turn_indicators")
# By kind of element, the arrays that its encoder reads.
ELEMENT_ARRAYS = {names[0]: [n for n in names if not n.endswith("_future")] for names in SLOTS.values()}


def is_planner(settings: Settings) -> bool:
    return bool(settings["model"] == "diffusion_planner")


def chosen_slots(batch: Batch, settings: Settings) -> Batch:
    """Return which slots get a row [scenes, slots]: by kind of element, then of `tokens` and `agents`."""
    valid, count = slots.valid_slots(batch), agent_count(settings)
    agents = slots.presence(batch["neighbor_agents_past"], count)
    if is_planner(settings):  # An absent agent is never a key, but its future counts in the loss.
        agents = agents | is_used(slots.futures(batch, count).flatten(2))
    return valid | {"tokens": torch.cat(list(valid.values()), 1), "agents": agents}


def needed_capacity(batch: Batch, settings: Settings) -> Capacity:
    """Return the least that holds the batch. An empty kind keeps one row, so its weights get gradients."""
    chosen = chosen_slots(batch, settings)
    rows = {name: max(int(chosen[name].sum()), 1) for name in (*ELEMENT_ARRAYS, "tokens", "agents")}
    longest = {f"longest_{name}": int(chosen[name].sum(1).max()) for name in ("tokens", "agents")}
    return rows | longest | {"borders": most_borders(batch["raw_line_strings"])}


def element_rows(batch: Batch, chosen: Batch, sizes: Capacity) -> Batch:
    """Return the elements in use, and the order that sorts their tokens from kinds into scenes."""
    rows = {
        name: chosen_rows(batch[name], chosen[kind], sizes[kind])
        for kind, names in ELEMENT_ARRAYS.items()
        for name in names
    }
    sources, offset = [], 0
    for kind in slots.TOKEN_KINDS:
        sources.append(offset + row_numbers(chosen[kind]))
        offset += sizes.get(kind, len(chosen[kind]))
    routes = chosen["route_lanes"]
    route_slots = torch.arange(routes.shape[1]).expand_as(routes)
    return rows | {
        "token_order": chosen_rows(torch.cat(sources, 1), chosen["tokens"], sizes["tokens"]),
        "route_slots": chosen_rows(route_slots, routes, sizes["route_lanes"]),
    }


def planner_rows(batch: Batch, agents: torch.Tensor, sizes: Capacity, static: bool) -> Batch:
    count, rows = agents.shape[1], sizes["agents"]
    present = slots.presence(batch["neighbor_agents_past"], count)
    return packing_indices("agents", agents, present, rows, sizes["longest_agents"], static) | {
        "agent_poses": chosen_rows(slots.current_poses(batch, count), agents, rows),
        "agent_futures": chosen_rows(slots.futures(batch, count), agents, rows),
        "borders": border_segments(batch["raw_line_strings"], sizes["borders"]),
        "raw_turn_indicators": batch["raw_turn_indicators"],
    }


def pack_batch(batch: Batch, settings: Settings, capacity: Capacity | None = None) -> Batch:
    """Return the batch as the settings' `path` takes it, which for all paths but `packed` is as it is."""
    if settings["path"] != "packed":
        return batch
    needed = needed_capacity(batch, settings)
    sizes, static = capacity or needed, bool(capacity)
    for name, count in needed.items():
        if count > sizes[name]:
            raise ValueError(
                f"the batch needs {count} for {name}, over its capacity of {sizes[name]}: raise it"
            )
    chosen = chosen_slots(batch, settings)
    tokens, agents = chosen["tokens"], chosen["agents"]
    packed = {name: batch[name] for name in PER_SCENE} | element_rows(batch, chosen, sizes)
    packed |= packing_indices("tokens", tokens, tokens, sizes["tokens"], sizes["longest_tokens"], static)
    if is_planner(settings):
        if settings["path_coefficients"]:
            now, past = (
                chosen_rows(v, agents, sizes["agents"]) for v in slots.histories(batch, agents.shape[1])
            )
            packed |= {"agent_now": now, "agent_past": past}
        return packed | planner_rows(batch, agents, sizes, static)
    return packed | forecast_rows(batch, packed["tokens.row"], sizes["agents"])
