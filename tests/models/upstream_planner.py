"""Drive Diffusion Planner's own code, from the checkout that MT_DIFFUSION_PLANNER names."""

import os
import sys
import warnings
from pathlib import Path
from unittest import mock

import harness
import numpy as np
import torch

sys.path.insert(0, str(harness.SOURCE / "python"))
from mixtrain.twin.scenes import read_scene

CHECKOUT = os.environ.get("MT_DIFFUSION_PLANNER")
if CHECKOUT:
    sys.path[:0] = [str(Path(CHECKOUT) / "diffusion_planner"), CHECKOUT]
    warnings.simplefilter("ignore", FutureWarning)


def configuration(args_file):
    from diffusion_planner.utils.config import Config

    config = Config(args_file)
    config.device, config.ddp = "cpu", False
    return config


def build(config):
    from diffusion_planner.model.diffusion_planner import Diffusion_Planner

    return Diffusion_Planner(config)


def inputs_of(files, settings, dtype=torch.float32):
    """Return a batch as its data loader gives it, with every slot, and with headings in the futures."""
    scenes = [read_scene(file, settings) for file in files]
    batch = {name: torch.stack([scene[name] for scene in scenes]).to(dtype) for name in scenes[0]}
    for name in ("ego_agent_future", "neighbor_agents_future"):
        v = batch[name]
        batch[name] = torch.cat([v[..., :2], torch.atan2(v[..., 3:], v[..., 2:3])], -1)
    return {name: v.bool() if "_has_" in name else v for name, v in batch.items()}


def validate(model, config, batch):
    """Return its metrics, and its results for each scene."""
    from diffusion_planner import validate_model

    with (
        mock.patch.object(validate_model, "MAX_NUM_AGENTS", 1 + config.predicted_neighbor_num),
        mock.patch.object(validate_model, "tqdm"),
    ):
        results = validate_model.validate_model(model, [batch], config, return_pred=True)
    metrics = validate_model.aggregate_valid_metrics(results, "cpu")
    of_ego = metrics.pop("ego_means")
    return metrics | of_ego, results


def sample(model, config, batch, start):
    """Return the paths that its sampler reaches from `start`, which is [scenes, agents, 1 + steps, 4]."""
    from diffusion_planner.validate_model import heading_to_cos_sin

    inputs = batch | {name: heading_to_cos_sin(batch[name]) for name in ("ego_agent_past", "goal_pose")}
    inputs |= {"sampled_trajectories": start, "delay": torch.zeros(len(start))}
    previous = torch.get_default_dtype()
    torch.set_default_dtype(start.dtype)
    with (
        torch.no_grad(),
        mock.patch("torch.float32", start.dtype),
        mock.patch("torch.Tensor.float", lambda tensor: tensor.to(start.dtype)),
    ):
        outputs = model.to(start.dtype).eval()(config.observation_normalizer(inputs))[1]
    torch.set_default_dtype(previous)
    return outputs["prediction"]


def augmented(file, settings, values, draws, dtype=torch.float64):
    """Return the scene's arrays with poses in four columns, and whether its state was perturbed."""
    from diffusion_planner.utils import data_augmentation

    chance, place, stretch = draws
    batch = inputs_of([file], settings, dtype)
    places = [0.5, *place, 0.5, 0.5] if isinstance(place, tuple) else [place]  # three parts have no reach
    uniform = [torch.tensor([chance], dtype=dtype), torch.tensor([places], dtype=dtype)]
    normal = torch.full((1, 1, 1), 1 + values[2] * stretch, dtype=dtype)
    previous = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    with (
        mock.patch("torch.rand", side_effect=uniform),
        mock.patch("torch.normal", return_value=normal) as stretched,
        mock.patch("torch.float32", dtype),
    ):
        perturbation = data_augmentation.StatePerturbation(
            values[0], values[1], "cpu", values[2], bool(values[3])
        )
        batch, ego, neighbors = perturbation(
            batch, batch["ego_agent_future"], batch["neighbor_agents_future"]
        )
    torch.set_default_dtype(previous)
    for name, v in (("ego_agent_future", ego), ("neighbor_agents_future", neighbors)):
        known = v.ne(0).any(-1, keepdim=True) | (v is ego)
        batch[name] = torch.cat([v[..., :2], v[..., 2:].cos(), v[..., 2:].sin()], -1) * known
    return {name: np.asarray(v[0], float) for name, v in batch.items()}, stretched.called
