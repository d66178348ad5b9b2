"""What docs/examples/predict_from_memory.c must print, worked out by `trainer predict` from files."""

import os

from harness import SOURCE
from scene_file import Array, read_scene, write_scene

EXAMPLE = SOURCE / "docs/examples/predict_from_memory.c"
SCENES, STEPS, POINTS = 1000, 31, 20
ON_THE_CPU = os.environ | {"CUDA_VISIBLE_DEVICES": ""}  # the example would take a GPU, which rounds otherwise
TINY_PLANNER = {
    "config": None,
    "model": "diffusion_planner",
    "train_set_list": "synthetic:2",
    "batch_size": 2,
    "train_epochs": 2,
    "learning_rate": 0.01,
    "hidden_dim": 16,
    "num_heads": 1,
    "decoder_depth": 1,
    "encoder_mixer_depth": 0,
    "encoder_mixer_hidden_dim": 8,
    "encoder_fusion_depth": 1,
}


def scene_of(number):
    """Return the example's scene of that number. It has no futures."""
    speed = number / 64
    lane = [value for i in range(POINTS) for value in (2 * i, 0, 2, *[0] * 30)]
    past = [value for t in range(STEPS) for value in (speed * (t + 1 - STEPS) / 10, 0, 0)]
    arrays = {
        "ego_agent_past": ((STEPS, 3), past),
        "ego_current_state": ((10,), [0, 0, 1, 0, speed, *[0] * 5]),
        "goal_pose": ((3,), [100, 0, 0]),
        "ego_shape": ((3,), [2.8, 4.5, 1.9]),
        "turn_indicators": ((STEPS,), [0] * STEPS),
        "neighbor_agents_past": ((0, STEPS, 11), []),
        "static_objects": ((0, 10), []),
        "polygons": ((0, 40, 3), []),
        "line_strings": ((0, POINTS, 4), []),
    }
    for name in ("lanes", "route_lanes"):
        arrays[name] = ((1, POINTS, 33), lane)
        arrays[f"{name}_speed_limit"] = arrays[f"{name}_has_speed_limit"] = ((1,), [0])
    return {name: Array("<f4", *array) for name, array in arrays.items()}


def train_and_predict(trainer, numbers):
    """Return a run's folder, and the example's lines for the scenes of those numbers."""
    run, scenes = trainer.train(**TINY_PLANNER), trainer.folder / "scenes"
    scenes.mkdir()
    for number in numbers:
        write_scene(scenes / f"{number:04}.npz", scene_of(number))
    trainer.run(
        "predict", config=run / "args.json", valid_set_list=scenes, device="cpu", batch_size=64, out="out.npz"
    )
    egos = read_scene(trainer.folder / "out.npz")["poses"].slots()
    return run, [
        f"scene {n} ends at {ego[-4]:.9g} {ego[-3]:.9g}" for n, ego in zip(numbers, egos, strict=True)
    ]
