"""Write tests/fixtures/planner/expected.json again. It needs PyTorch, and MT_DIFFUSION_PLANNER.

Given the name of an entry of later.json, it writes that entry instead, from a checkout of the later code.
"""

import json
import sys
import tempfile
from pathlib import Path

import harness
import planner_case as case
import torch
import upstream_planner as upstream
from sampler_noise import noise

from mixtrain.convert.arguments import upstream_arguments
from mixtrain.convert.state import State
from mixtrain.twin.model import build_model, probe
from mixtrain.twin.scenes import load_batch, normalise, normalization, read_scene
from mixtrain.twin.settings import read_settings
from mixtrain.twin.slots import presence

SETTINGS = read_settings(case.CONFIG)


def tensor(shape, values):
    return torch.tensor(values.tolist(), dtype=torch.float64).reshape(shape)


def probed(model):
    batch = {name: v.double() for name, v in load_batch(harness.SCENES, SETTINGS).items()}
    given = {name: tensor(*entry) for name, entry in case.given_values().items()}
    return {name: case.summary(name, v.flatten().tolist()) for name, v in probe(model, batch, given).items()}


def effect_of_noise(model, config, draw):
    """Summarise how far a draw's noise moves the present agents' paths. This leaves the model in float64."""
    batch = upstream.inputs_of(harness.SCENES, SETTINGS, torch.float64)
    present = torch.cat([torch.ones(3, 1), batch["neighbor_agents_past"][:, :, -1, :4].abs().sum(-1)], 1) > 0
    values = [
        noise(case.SAMPLING["seed"], scene, slot, draw, 4 * (1 + case.STEPS))
        for scene in range(3)
        for slot in range(case.AGENTS)
    ]
    start = torch.tensor(values, dtype=torch.float64).reshape(3, case.AGENTS, -1, 4)
    noisy, plain = (
        upstream.sample(model, config, batch, start * temperature)
        for temperature in (case.SAMPLING["temperature"], 0)
    )
    return case.summary("sampled", (noisy - plain)[present].flatten().tolist())


def their_model(weights, scratch):
    table = {
        name: {"mean": m.tolist(), "std": s.tolist()} for name, (m, s) in normalization(SETTINGS).items()
    }
    args = upstream_arguments(State(weights, settings=SETTINGS, normalization=table), case.CONFIG, {})
    (scratch / "args.json").write_text(json.dumps(args, default=str))
    config = upstream.configuration(scratch / "args.json")
    model = upstream.build(config)
    model.load_state_dict(weights)
    return model, config


def encoded_and_sampled(weights, scratch):
    """Return what the checkout's encoder and sampler give, in float32."""
    model, _ = their_model(weights, scratch)
    batch = normalise([read_scene(file, SETTINGS) for file in harness.SCENES], SETTINGS)
    batch = {name: v.bool() if "_has_" in name else v for name, v in batch.items()}
    start = {
        "sampled_trajectories": torch.zeros(3, case.AGENTS, case.STEPS + 1, 4),
        "delay": torch.zeros(3, 1),
    }
    encoding = model.eval().encoder(batch)
    (encoding * tensor(case.ENCODING_SHAPE, case.encoding_gradient())).sum().backward()
    gradients = {name: p.grad for name, p in model.encoder.named_parameters()}
    with torch.no_grad():
        sampled = model(batch | start)[1]
    results = {
        "encoding": encoding,
        "gradient": torch.cat([gradients[name].flatten() for name in sorted(gradients)]),
        "prediction": sampled["prediction"]
        * presence(batch["neighbor_agents_past"], case.AGENTS)[..., None, None],
        "turn_indicator_logit": sampled["turn_indicator_logit"],
    }
    return {name: case.summary(name, v.flatten().tolist()) for name, v in results.items()}


def validated(weights, scratch):
    model, config = their_model(weights, scratch)
    metrics, results = upstream.validate(model, config, upstream.inputs_of(harness.SCENES, SETTINGS))
    scenes = [
        {name: v[i].mean().item() for name, v in results.items() if name.startswith("ego_")} for i in range(3)
    ]
    for scene, squares, turn in zip(scenes, results["loss_ego"], results["turn_indicators"], strict=True):
        scene |= {f"loss_ego_{n}sec": squares[10 * n - 1, :2].sum().sqrt().item() for n in (3, 5, 8)}
        scene |= {"loss_ego_total": squares.mean().item(), "turn_indicator": turn.item()}
    draws = [effect_of_noise(model, config, 1 + i) for i in range(case.SAMPLING["num_samples"])]
    return {"metrics": metrics, "scenes": scenes, "sampled": draws}


def augmented(scratch, index, speed, size, values, draws, goal=None):
    file = case.write_varied_scene(scratch / "scene.npz", index, speed, size, goal)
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
    entry = sys.argv[1] if len(sys.argv) > 1 else None
    with tempfile.TemporaryDirectory() as folder:
        if not entry:
            expected = {"probe": probed(model), **validated(weights, Path(folder))}
            expected["augmentations"] = [augmented(Path(folder), *row) for row in case.AUGMENTATIONS]
        elif entry == "augmentation":
            expected = harness.read_json(case.LATER) | {
                entry: [augmented(Path(folder), *row) for row in case.FIXED_AUGMENTATIONS]
            }
        else:
            expected = harness.read_json(case.LATER) | {entry: encoded_and_sampled(weights, Path(folder))}
    rounded = json.loads(json.dumps(expected), parse_float=lambda text: float(f"{float(text):.8g}"))
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in rounded.items())
    (case.LATER if entry else case.EXPECTED).write_text(f"{{\n{lines}\n}}\n")


main()
