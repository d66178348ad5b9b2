"""Write tests/fixtures/planner/expected.json again. It needs PyTorch, and MT_DIFFUSION_PLANNER."""

import json
import tempfile
from pathlib import Path

import harness
import planner_case as case
import torch
import upstream_planner as upstream

from mixtrain.convert.arguments import upstream_arguments
from mixtrain.convert.state import State
from mixtrain.twin.model import build_model, probe
from mixtrain.twin.scenes import load_batch, normalization
from mixtrain.twin.settings import read_settings

SETTINGS = read_settings(case.CONFIG)


def tensor(shape, values):
    return torch.tensor(values.tolist(), dtype=torch.float64).reshape(shape)


def probed(model):
    batch = {name: v.double() for name, v in load_batch(harness.SCENES, SETTINGS).items()}
    given = {name: tensor(*entry) for name, entry in case.given_values().items()}
    return {name: case.summary(name, v.flatten().tolist()) for name, v in probe(model, batch, given).items()}


def validated(weights, scratch):
    table = {
        name: {"mean": m.tolist(), "std": s.tolist()} for name, (m, s) in normalization(SETTINGS).items()
    }
    args = upstream_arguments(State(weights, settings=SETTINGS, normalization=table), case.CONFIG, {})
    (scratch / "args.json").write_text(json.dumps(args, default=str))
    config = upstream.configuration(scratch / "args.json")
    model = upstream.build(config)
    model.load_state_dict(weights)
    metrics, results = upstream.validate(model, config, upstream.inputs_of(harness.SCENES, SETTINGS))
    scenes = [
        {name: v[i].mean().item() for name, v in results.items() if name.startswith("ego_")} for i in range(3)
    ]
    for scene, squares, turn in zip(scenes, results["loss_ego"], results["turn_indicators"], strict=True):
        scene |= {f"loss_ego_{n}sec": squares[10 * n - 1, :2].sum().sqrt().item() for n in (3, 5, 8)}
        scene |= {"loss_ego_total": squares.mean().item(), "turn_indicator": turn.item()}
    return {"metrics": metrics, "scenes": scenes}


def augmented(scratch, index, speed, size, values, draws):
    file = case.write_varied_scene(scratch / "scene.npz", index, speed, size)
    stored = case.read_scene(file)
    arrays, perturbed = upstream.augmented(file, SETTINGS, values, draws)
    slots = {
        name: len(v) if len(stored[name].shape) == 1 else stored[name].shape[0] for name, v in arrays.items()
    }
    moved = [name for name in arrays if "limit" not in name and name not in ("ego_shape", "turn_indicators")]
    return {"perturbed": perturbed} | {
        name: case.summary(name, arrays[name][: slots[name]].ravel().tolist()) for name in moved
    }


def main():
    model = build_model(SETTINGS).double()
    weights = {
        name: tensor(v.shape, case.weight_values(name, v.shape)) for name, v in model.state_dict().items()
    }
    model.load_state_dict(weights)
    with tempfile.TemporaryDirectory() as folder:
        expected = {"probe": probed(model), **validated(weights, Path(folder))}
        expected["augmentations"] = [augmented(Path(folder), *row) for row in case.AUGMENTATIONS]
    rounded = json.loads(json.dumps(expected), parse_float=lambda text: float(f"{float(text):.8g}"))
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in rounded.items())
    case.EXPECTED.write_text(f"{{\n{lines}\n}}\n")


main()
