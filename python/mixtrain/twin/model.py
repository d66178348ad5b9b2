"""The encoder under its head, the choice of a model, and one pass through it as `trainer probe` makes."""

# mypy: allow-subclassing-any, no-warn-return-any

import torch
from safetensors.torch import load_file
from torch import nn

from mixtrain.twin.encoder import Encoder
from mixtrain.twin.head import Head, forecast_rows
from mixtrain.twin.packed import pack_batch
from mixtrain.twin.planner import DiffusionPlanner
from mixtrain.twin.scenes import Batch
from mixtrain.twin.settings import Settings, agent_count
from mixtrain.twin.slots import presence


class SceneEncoder(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.s, self.encoder, self.head = settings, Encoder(settings), Head(settings)

    def forward(self, batch: Batch) -> Batch:
        encoding, _ = self.encoder(batch)
        if self.s["path"] == "packed":
            return self.head.measure(encoding, batch)
        token_rows = torch.arange(encoding.shape[:2].numel(), device=encoding.device)
        agents = forecast_rows(batch, token_rows.reshape(encoding.shape[:2]))
        return self.head.measure(encoding.flatten(0, 1), agents)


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
    """Return outputs and `grad.NAME` without dropout. `given` is a planner's draws, or `encoding.grad`.

    `batch` has every slot in place, whatever the model's path."""
    model.eval().zero_grad()
    inputs = pack_batch(batch, model.s)
    with torch.autocast(batch["recent"].device.type, torch.bfloat16, enabled=use_amp):
        if given and isinstance(model, DiffusionPlanner):
            paths, logits = model.sample(inputs)
            paths = paths * presence(batch["neighbor_agents_past"], agent_count(model.s))[..., None, None]
            out = model(inputs, given) | {"prediction": paths, "turn_indicator_logit": logits}
        elif given:
            encoding, layout = model.encoder(inputs)
            out = {"encoding": layout.to_slots(encoding)}
        else:
            out = model(inputs)
        objective = (
            (out["encoding"] * given["encoding.grad"]).sum() if given and "encoding" in out else out["loss"]
        )
    objective.backward()
    out |= {f"grad.{name}": p.grad for name, p in model.named_parameters() if p.grad is not None}
    return {name: torch.atleast_1d(v.detach().float()).contiguous() for name, v in out.items()}
