"""Diffusion Planner's four ONNX graphs, traced from the twin on all slots. Inputs come normalised."""

# mypy: allow-subclassing-any

import io
import warnings
from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from mixtrain.convert.state import whole_file
from mixtrain.twin.denoiser import TURN_CLASSES
from mixtrain.twin.layers import is_used
from mixtrain.twin.layout import Slots
from mixtrain.twin.planner import DiffusionPlanner
from mixtrain.twin.scenes import Batch, hide_inputs
from mixtrain.twin.settings import Settings
from mixtrain.twin.slots import presence

OPSET = 20
STEM = "diffusion_planner"
Compute = Callable[[DiffusionPlanner, Batch], tuple[Tensor, ...]]


def scene_shapes(s: Settings) -> dict[str, list[int]]:
    shapes = {
        "ego_agent_past": [s["time_len"], 4],
        "ego_current_state": [10],
        "neighbor_agents_past": [s["agent_num"], s["time_len"], 11],
        "static_objects": [s["static_objects_num"], 10],
    }
    for name, kind in (("lanes", "lane"), ("route_lanes", "route")):
        shapes[name] = [s[f"{kind}_num"], s[f"{kind}_len"], 33]
        shapes[f"{name}_speed_limit"] = shapes[f"{name}_has_speed_limit"] = [s[f"{kind}_num"], 1]
    return shapes | {
        "polygons": [s["polygon_num"], s["polygon_len"], 3],
        "line_strings": [s["line_string_num"], s["line_string_len"], 4],
        "goal_pose": [4],
        "ego_shape": [3],
        "turn_indicators": [s["time_len"]],
    }


def all_shapes(s: Settings) -> dict[str, list[int]]:
    """Return those of every input and output, without the batch's axis."""
    agents, steps = 1 + s["predicted_neighbor_num"], 1 + s["future_len"]
    slots = 4 + sum(
        s[f"{kind}_num"] for kind in ("agent", "static_objects", "lane", "route", "polygon", "line_string")
    )
    return scene_shapes(s) | {
        **{name: [agents, steps, 4] for name in ("sampled_trajectories", "model_output", "final_x0")},
        "delay": [1],
        "encoding": [slots, s["hidden_dim"]],
        "diffusion_time": [agents, steps, 1],
        "prediction": [agents, steps - 1, 4],
        "turn_indicator_logit": [TURN_CLASSES],
    }


def whole(model: DiffusionPlanner, given: Batch) -> tuple[Tensor, ...]:
    """Upstream's `delay` changes nothing either, but the graph must read it to keep it as an input."""
    start = given["sampled_trajectories"] + 0 * given["delay"][..., None, None]
    return model.sample(hide_inputs(given, model.s), start)


def encoder(model: DiffusionPlanner, given: Batch) -> tuple[Tensor, ...]:
    return (model.encoder(hide_inputs(given, model.s))[0],)


def decoder(model: DiffusionPlanner, given: Batch) -> tuple[Tensor, ...]:
    present, encoding = presence(given["neighbor_agents_past"], model.agent_count), given["encoding"]
    return (
        model.decoder.dit(
            given["sampled_trajectories"],
            given["diffusion_time"][..., 0],
            Slots(present),
            encoding,
            Slots(is_used(encoding)),
        ),
    )


def turn_indicator(model: DiffusionPlanner, given: Batch) -> tuple[Tensor, ...]:
    return (model.decoder.turn_logits(given["final_x0"][:, 0], given["encoding"].mean(1)),)


class Graph(nn.Module):
    def __init__(self, model: DiffusionPlanner, compute: Compute, inputs: list[str]) -> None:
        super().__init__()
        self.model, self.compute, self.inputs = model, compute, inputs

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        return self.compute(self.model, dict(zip(self.inputs, values, strict=True)))


def export(graph: Graph, outputs: list[str], path: Path) -> None:
    shapes, traced = all_shapes(graph.model.s), io.BytesIO()
    examples = [
        torch.ones(2, *shapes[name], dtype=torch.bool if "_has_" in name else torch.float32)
        for name in graph.inputs
    ]
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of constants in a trace, and of this exporter's age
        torch.onnx.export(
            graph.eval(),
            tuple(examples),
            traced,
            input_names=graph.inputs,
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in (*graph.inputs, *outputs)},
            opset_version=OPSET,
            dynamo=False,
        )
    proto = onnx.load_from_string(traced.getvalue())
    for output in proto.graph.output:
        output.CopyFrom(
            onnx.helper.make_tensor_value_info(
                output.name, onnx.TensorProto.FLOAT, ["batch", *shapes[output.name]]
            )
        )
    with whole_file(path) as partial:
        partial.write_bytes(proto.SerializeToString())


def write_graphs(model: DiffusionPlanner, folder: Path) -> int:
    """Return how many were written. The three parts serve a solver that works on poses, so a model with
    path_coefficients has only the whole graph."""
    scene = list(scene_shapes(model.s))
    graphs: dict[str, tuple[Compute, list[str], list[str]]] = {
        "": (whole, ["sampled_trajectories", *scene, "delay"], ["prediction", "turn_indicator_logit"]),
        "_encoder": (encoder, [name for name in scene if name != "ego_current_state"], ["encoding"]),
        "_decoder": (
            decoder,
            ["encoding", "sampled_trajectories", "diffusion_time", "neighbor_agents_past"],
            ["model_output"],
        ),
        "_turn_indicator": (turn_indicator, ["encoding", "final_x0"], ["turn_indicator_logit"]),
    }
    if model.s["path_coefficients"]:
        graphs = {"": graphs[""]}
    for suffix, (compute, inputs, outputs) in graphs.items():
        export(Graph(model, compute, inputs), outputs, folder / f"{STEM}{suffix}.onnx")
    return len(graphs)
