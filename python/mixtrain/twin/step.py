"""One training step as a function without arguments: forward, backward, clipping and fused AdamW."""

# mypy: no-warn-return-any

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from mixtrain.twin.scenes import Batch

# It returns the gradient's norm, still on the device.
Step = Callable[[], Tensor]

MODES = ("eager", "compile", "graphs")
STEPS_BEFORE_CAPTURE = 3


def captured(step: Step) -> Step:
    """Record a whole step as one CUDA graph. A wait for the device within it is an error here."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(STEPS_BEFORE_CAPTURE):  # to compile, tune, and make the optimiser's state
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        norm = step()

    # The graph knows the weights, the batch and the moments only by address. `step` keeps them alive.
    def replay(owner: Step = step) -> Tensor:
        graph.replay()
        return norm

    return replay


def make_step(model: nn.Module, batch: Batch, mode: str, bf16: bool) -> Step:
    """Return a step on `batch`, which is on the model's device. Copy a later batch into its tensors.

    The path `packed` compiles to one graph, as does a model without paths, and its mode `graphs` captures
    the optimiser too. The other paths have shapes that depend on values, so torch.compile splits them
    and captures the pieces.
    """
    s, device = model.s, next(iter(batch.values())).device.type
    is_static, parameters = s.get("path", "packed") == "packed", list(model.train().parameters())
    captures = is_static and mode == "graphs"
    optimizer = torch.optim.AdamW(parameters, s["learning_rate"], fused=True, capturable=captures)

    def loss_of(inputs: Batch) -> Tensor:
        return model(inputs)["loss"]

    forward = loss_of
    if mode != "eager" and is_static:
        forward = torch.compile(loss_of, fullgraph=True, dynamic=False)
    elif mode != "eager":
        forward = torch.compile(loss_of, mode="reduce-overhead" if mode == "graphs" else "default")

    def step() -> Tensor:
        if mode == "graphs" and not is_static:
            torch.compiler.cudagraph_mark_step_begin()
        optimizer.zero_grad()
        # Autocast's cache of weights must not outlive a capture. No weight is cast twice in a step anyway.
        with torch.autocast(device, torch.bfloat16, enabled=bf16, cache_enabled=False):
            loss = forward(batch)
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(parameters, s["max_grad_norm"] or math.inf, foreach=True)
        optimizer.step()
        return norm

    return captured(step) if captures else step
