"""The planner's small case: seeded weights and draws, and short summaries of large results."""

import array
import functools
import math
import random
import tempfile
from pathlib import Path

import harness
from scene_file import read_scene, write_scene

FOLDER = harness.SOURCE / "tests/fixtures/planner"
CONFIG = FOLDER / "config.json"
EXPECTED = FOLDER / "expected.json"
LATER = FOLDER / "later.json"
LATER_ARGS = FOLDER / "later-args.json"
AUGMENTER = harness.BUILD / "tests/models/augment_scene"
KEPT = tempfile.TemporaryDirectory()
AGENTS, STEPS = 12, 80
ENCODING_SHAPE = [3, 86, 18]
# Over CONFIG: the other target, with a smaller network.
OFFSETS = {
    "path_coefficients": 5,
    "use_social_pooling": True,
    "encoder_mixer_hidden_dim": 8,
    "encoder_mixer_token_dim": 6,
    "decoder_depth": 1,
}
# Per scene; the last is of the batch.
DRAWS = {"t": [0.9, 0.03, 0.4], "delay": [0, 5, 2], "mask_coeff": [0.02]}
SAMPLING = {"num_samples": 2, "temperature": 0.7, "seed": 11}
AUGMENT_KEYS = ("augment_prob", "num_refine", "ego_past_noise_std", "use_smoothing_future_trajectory")
# Scene; the ego's speed, length and width; the values of AUGMENT_KEYS; the draws: chance, place, stretch.
AUGMENTATIONS = [
    (scene, speed, size, settings, draws)
    for scene in range(3)
    for speed, size, settings, draws in (
        (8, (0.2, 0.1), (0.5, 20, 0.1, 1), (0.3, 0.9, 0.7)),
        (8, (0.2, 0.1), (0.5, 20, 0.1, 1), (0.6, 0.9, 0.7)),
        (1.9, (0.2, 0.1), (0.5, 20, 0.1, 1), (0.3, 0.9, 0.7)),
        (-3, (0.2, 0.1), (1, 7, 0.3, 0), (0.9, 0.1, -2.5)),
        (12, (4.5, 1.9), (0.5, 20, 0.1, 1), (0.1, 0.25, 0)),
        (12, (30, 30), (0.5, 20, 0.1, 1), (0.1, 0.25, 0)),
    )
]
# The same with use_augment_fixes, where the place has six parts. A last number replaces the goal's x and y.
FIXED_AUGMENTATIONS = [
    (0, 8, (0.2, 0.1), (0.5, 20, 0.1, 1), (0.3, (0.9, 0.1, 0.3, 0.8, 0.05, 0.6), 0.7)),
    (1, -3, (0.2, 0.1), (1, 7, 0.3, 0), (0.9, (0.1, 0.95, 0.7, 0.2, 0.9, 0.3), -2.5)),
    (2, 12, (0.2, 0.1), (0.5, 20, 0.1, 1), (0.1, (0.4, 0.7, 0.99, 0.0, 0.2, 0.8), 0)),
    (0, 8, (0.2, 0.1), (0.5, 20, 0.1, 1), (0.6, (0.9, 0.1, 0.3, 0.8, 0.05, 0.6), 0.7)),
    (0, 8, (0.2, 0.1), (0.5, 20, 0.1, 1), (0.3, (0.9, 0.1, 0.3, 0.8, 0.05, 0.6), 0.7), 0),
]
# The encoder's other forms. ../fixtures/planner/README.md names the code that computes each.
FORMS = {
    "oldest": {"ego_history": "oldest"},
    "prenorm": {"use_prenorm_kv_self_attention": True},
    "main": {"ego_history": "oldest", "use_padding_tokens": True},
    "outlines": {"ego_history": "oldest", "use_padding_tokens": True, "use_outline_centroids": True},
}


def uniform(name, count):
    draws = random.Random(name)
    return [2 * draws.random() - 1 for _ in range(count)]


def weight_values(name, shape):
    reach = math.sqrt(3 / shape[-1]) if len(shape) > 1 else 0.2
    middle = 1 if len(shape) == 1 and name.endswith(".weight") else 0
    return array.array("f", (middle + reach * v for v in uniform(name, math.prod(shape))))


@functools.cache
def seeded_weights():
    folder = Path(KEPT.name)
    gradients = harness.Program(harness.TRAINER, "cpu", folder, {"config": CONFIG}).probe()
    shapes = {name[5:]: shape for name, shape in gradients.shapes.items() if name.startswith("grad.")}
    return harness.Tensors.of({n: (s, weight_values(n, s)) for n, s in shapes.items()}).save(
        folder / "weights.safetensors"
    )


def given_values(rows=STEPS):
    """Return {name: (shape, values)}."""
    shape = [3, AGENTS, rows, 4]
    noise = {"noise": (shape, array.array("f", (1.7 * v for v in uniform("noise", math.prod(shape)))))}
    return noise | {name: ([len(values)], array.array("f", values)) for name, values in DRAWS.items()}


def summary(name, values):
    """Return the length, and the product with a seeded direction, which a change in any value would move."""
    direction = uniform(f"direction of {name}", len(values))
    return [math.hypot(*values), math.fsum(a * b for a, b in zip(values, direction, strict=True))]


def encoding_gradient():
    return array.array("f", uniform("encoding.grad", math.prod(ENCODING_SHAPE)))


def augmenter_line(values, draws, scene, out):
    """Return AUGMENTER's line. A place of six parts asks for use_augment_fixes."""
    chance, place, stretch = draws
    has_fixes = isinstance(place, tuple)
    numbers = (*values, has_fixes, chance, stretch, *(place if has_fixes else (place, 0, 0, 0, 0, 0)))
    return f"{' '.join(str(float(v)) for v in numbers)}\t{scene}\t{out}\n"


def write_varied_scene(path, index, speed, size, goal=None):
    scene = read_scene(harness.SCENES[index])
    scene["ego_current_state"].values[4] = speed
    scene["ego_shape"].values[1:] = size
    if goal is not None:
        scene["goal_pose"].values[:2] = (goal, goal)
    return write_scene(path, scene)
