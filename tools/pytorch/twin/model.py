"""The encoder under its head, the choice of a model, and one pass through it as `trainer probe` makes."""

# mypy: allow-subclassing-any, no-warn-return-any

import torch
from safetensors.torch import load_file
from torch import nn

from twin.encoder import Encoder
from twin.head import Head
from twin.planner import DiffusionPlanner
from twin.scenes import Batch
from twin.settings import Settings


class SceneEncoder(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.encoder, self.head = Encoder(settings), Head(settings)

    def forward(self, batch: Batch) -> Batch:
        return self.head.measure(self.encoder(batch)[0], batch)


def build_model(settings: Settings) -> nn.Module:
    """Draw initial values, then load `init_model_path`, which may lack `head.*`."""
    model = (DiffusionPlanner if settings["model"] == "diffusion_planner" else SceneEncoder)(settings)
    if settings.get("init_model_path"):
        head = {name: v for name, v in model.state_dict().items() if name.startswith("head.")}
        stored = load_file(settings["init_model_path"])
        model.load_state_dict(
            head | {n: v for n, v in stored.items() if not n.startswith(("optimizer.", "ema."))}
        )
    return model


def probe(model: nn.Module, batch: Batch, given: Batch | None, use_amp: bool = False) -> Batch:
    """Return outputs and `grad.NAME` without dropout. `given` is a planner's draws, or `encoding.grad`."""
    model.eval().zero_grad()
    with torch.autocast(batch["recent"].device.type, torch.bfloat16, enabled=use_amp):
        if given and isinstance(model, DiffusionPlanner):
            paths, logits = model.sample(batch)
            paths = paths * model.presence(batch["neighbor_agents_past"])[..., None, None]
            out = model(batch, given) | {"prediction": paths, "turn_indicator_logit": logits}
        else:
            out = {"encoding": model.encoder(batch)[0]} if given else model(batch)
        objective = (
            (out["encoding"] * given["encoding.grad"]).sum() if given and "encoding" in out else out["loss"]
        )
    objective.backward()
    out |= {f"grad.{name}": p.grad for name, p in model.named_parameters() if p.grad is not None}
    return {name: torch.atleast_1d(v.detach().float()).contiguous() for name, v in out.items()}
