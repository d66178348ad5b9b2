"""The small cases of the sequence mixer: their settings, and the data and weights that are drawn for them."""

import math
import random

from harness import SOURCE, Tensors
from scene_file import Array

FIXTURES = SOURCE / "tests/fixtures/sequences"
SAMPLES = 6
COMMON = {
    **{"model": "sequence_mixer", "num_tokens": 7, "in_channels": 3, "hidden_dim": 10, "mixer_depth": 1},
    **{"token_mlp_dim": 6, "channel_mlp_dim": 12, "rope_theta": 30, "batch_size": SAMPLES},
}
# Each loss with and without RoPE, and between them every task and pooling: the task, the loss, the pooling,
# use_rope, the shape of a sample's y, and the head's outputs.
CASES = {
    "classes": ("classes", "cross_entropy", "mean", False, (), 4),
    "classes_per_step": ("sequence", "cross_entropy", "none", True, (7,), 4),
    "labels": ("labels", "binary_cross_entropy", "mean", False, (3,), 3),
    "labels_per_step": ("sequence", "binary_cross_entropy", "flatten", True, (2, 3), 6),
    "numbers": ("numbers", "mse", "mean", False, (2,), 2),
    "steps": ("sequence", "mse", "none", True, (7, 2), 2),
    "one_number": ("numbers", "mae", "flatten", False, (), 1),
    "other_steps": ("sequence", "mae", "mean", True, (3, 2), 6),
}


def settings_of(case):
    task, loss, pooling, use_rope, _, outputs = CASES[case]
    own = {"task": task, "loss": loss, "pooling": pooling, "use_rope": use_rope}
    return COMMON | own | ({"num_classes": outputs} if loss == "cross_entropy" else {})


def arrays_of(case):
    """Return x and y. Their channels have different units, and some of their values are missing."""
    draws = random.Random(f"data of {case}")
    loss, shape, outputs = CASES[case][1], *CASES[case][4:]
    x = [10 ** (i % 3) * (i % 3 + draws.random()) for i in range(SAMPLES * 7 * 3)]
    target = {
        "cross_entropy": lambda i: int(draws.random() ** 2 * outputs),
        "binary_cross_entropy": lambda i: draws.random() < 0.3 + 0.2 * (i % 3),
    }.get(loss, lambda i: 300 + 50 ** (i % 2) * draws.random())
    y = [float(target(i)) for i in range(SAMPLES * math.prod(shape))]
    x[4] = x[50] = math.nan
    y[1::11] = [math.nan] * len(y[1::11])
    return {"x": Array("<f8", (SAMPLES, 7, 3), x), "y": Array("<f8", (SAMPLES, *shape), y)}


def weights_of(case):
    draws = random.Random(f"weights of {case}")
    _, loss, pooling, _, _, outputs = CASES[case]
    layers = {"stem": [10, 3], "head": [outputs, 70 if pooling == "flatten" else 10]}
    layers |= {"blocks.0.mlp_tokens.fc1": [6, 7], "blocks.0.mlp_tokens.fc2": [7, 6]}
    layers |= {"blocks.0.mlp_channels.fc1": [12, 10], "blocks.0.mlp_channels.fc2": [10, 12]}
    layers |= {"blocks.0.norm1": [10], "blocks.0.norm2": [10]} | (
        {"head.norm": [10]} if "entropy" in loss else {}
    )
    entries = {}
    for name, shape in layers.items():
        middle, reach = (1, 0.3) if "norm" in name else (0, math.sqrt(3 / shape[1]))
        values = [middle + draws.uniform(-reach, reach) for _ in range(math.prod(shape))]
        entries[f"{name}.weight"] = (shape, values)
        entries[f"{name}.bias"] = (shape[:1], [draws.uniform(-0.3, 0.3) for _ in range(shape[0])])
    return Tensors.of(entries)
