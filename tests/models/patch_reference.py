"""The patch mixer in plain Python, written from its definition, and small files of clips for it."""

import math
import random

from harness import Tensors
from scene_file import Array, write_scene

PATCH, WIDTH, CLASSES = 2, 32, 3
TINY = {
    "config": None,
    "model": "patch_mixer",
    "patch_size": PATCH,
    "hidden_dim": WIDTH,
    "token_mlp_dim": 5,
    "channel_mlp_dim": 12,
    "num_heads": 1,
    "num_classes": CLASSES,
    "use_amp": False,
}
ATTENTION_ONLY = {"mixer_depth": 0, "attention_depth": 1}


class Clips:
    """Random bytes of shape [n, frames, height, width, channels], and a label for each sample."""

    def __init__(self, *shape, seed=1):
        self.shape, self.pixels = shape, random.Random(seed).randbytes(math.prod(shape))
        self.labels = [(i + seed) % CLASSES for i in range(shape[0])]
        self.grid = (shape[1], shape[2] // PATCH, shape[3] // PATCH)

    def pixel(self, *place):
        index = 0
        for at, size in zip(place, self.shape, strict=True):
            index = index * size + at
        return self.pixels[index]

    def place_of(self, number):
        return (
            number // (self.grid[1] * self.grid[2]),
            *divmod(number % (self.grid[1] * self.grid[2]), self.grid[2]),
        )

    def patch(self, sample, number):
        t, row, col = self.place_of(number)
        return [
            self.pixel(sample, t, row * PATCH + y, col * PATCH + x, channel) / 255
            for channel in range(self.shape[4])
            for y in range(PATCH)
            for x in range(PATCH)
        ]

    def tokens(self, sample, numbers=None, places=None):
        numbers = range(math.prod(self.grid)) if numbers is None else numbers
        places = places or [self.place_of(number) for number in numbers]
        return [(self.patch(sample, number), place) for number, place in zip(numbers, places, strict=True)]

    def arrays(self):
        return {"clips": Array("|u1", self.shape, self.pixels), "labels": integers(self.labels)}

    def save(self, path, **more):
        return write_scene(path, self.arrays() | {name: integers(rows) for name, rows in more.items()})


def integers(nested, descr="<i8"):
    shape, values = (len(nested),), list(nested)
    while isinstance(values[0], list | tuple):
        shape, values = (*shape, len(values[0])), [value for row in values for value in row]
    return Array(descr, shape, values)


def random_weights(channels, tokens=0, mixer_depth=0, attention_depth=0):
    shapes = {}

    def layer(name, *shape):
        shapes.update({f"{name}weight": shape, f"{name}bias": shape[:1]})

    def mlp(norm, name, size, hidden):
        layer(f"{norm}.", WIDTH)
        layer(f"{name}.fc1.", hidden, size)
        layer(f"{name}.fc2.", size, hidden)

    layer("stem.proj.", WIDTH, channels, PATCH, PATCH)
    for block in (f"blocks.{i}" for i in range(mixer_depth)):
        mlp(f"{block}.norm1", f"{block}.mlp_tokens", tokens, TINY["token_mlp_dim"])
        mlp(f"{block}.norm2", f"{block}.mlp_channels", WIDTH, TINY["channel_mlp_dim"])
    for block in (f"attention_blocks.{i}" for i in range(attention_depth)):
        layer(f"{block}.norm1.", WIDTH)
        layer(f"{block}.attn.in_proj_", 3 * WIDTH, WIDTH)
        layer(f"{block}.attn.out_proj.", WIDTH, WIDTH)
        mlp(f"{block}.norm2", f"{block}.mlp", WIDTH, TINY["channel_mlp_dim"])
    layer("norm.", WIDTH)
    layer("head.", CLASSES, WIDTH)
    draws = random.Random(5)

    def values(name, shape):
        # A faint stem makes LayerNorm's epsilon show.
        deviation = (0.003 if "stem" in name else 1) / math.sqrt(math.prod(shape[1:]))
        return [draws.gauss(0, deviation) for _ in range(math.prod(shape))]

    return Tensors.of({name: (list(shape), values(name, shape)) for name, shape in shapes.items()})


def dot(a, b):
    return sum(u * v for u, v in zip(a, b, strict=True))


def added(xs, ys):
    return [[u + v for u, v in zip(x, y, strict=True)] for x, y in zip(xs, ys, strict=True)]


def transposed(rows):
    return list(zip(*rows, strict=True))


def turned(x, place, form):
    shares = (4, 6, 6)
    angles = [at * 10000 ** (-i / n) for at, n in zip(place, shares, strict=True) for i in range(n)]
    of_channel = [angles[j // 2] if form == "paired" else angles[j % 16] for j in range(WIDTH)]
    return [
        x[j] * math.cos(a) + (1 if j % 2 else -1) * x[j ^ 1] * math.sin(a) for j, a in enumerate(of_channel)
    ]


class Reference:
    def __init__(self, weights, form="paired"):
        self.weights, self.form = weights, form

    def linear(self, name, x):
        weight, size = self.weights[f"{name}weight"], len(x)
        return [
            b + dot(weight[i * size : (i + 1) * size], x) for i, b in enumerate(self.weights[f"{name}bias"])
        ]

    def norm(self, name, x):
        centred = [v - sum(x) / len(x) for v in x]
        deviation = math.sqrt(dot(centred, centred) / len(x) + 1e-6)
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return [v / deviation * w + b for v, w, b in zip(centred, weight, bias, strict=True)]

    def mlp(self, name, x):
        hidden = [v * (1 + math.erf(v / math.sqrt(2))) / 2 for v in self.linear(f"{name}.fc1.", x)]
        return self.linear(f"{name}.fc2.", hidden)

    def attention(self, name, xs, places):
        stacked = [self.linear(f"{name}.in_proj_", x) for x in xs]
        qs, ks, vs = ([row[i * WIDTH : (i + 1) * WIDTH] for row in stacked] for i in range(3))
        if self.form:
            qs, ks = (
                [turned(x, at, self.form) for x, at in zip(rows, places, strict=True)] for rows in (qs, ks)
            )
        shares = [[math.exp(dot(q, k) / math.sqrt(WIDTH)) for k in ks] for q in qs]
        mixed = [[dot(row, values) / sum(row) for values in transposed(vs)] for row in shares]
        return [self.linear(f"{name}.out_proj.", x) for x in mixed]

    def blocks(self, kind):
        return [
            name.removesuffix(".norm1.weight")
            for name in self.weights
            if name.startswith(kind) and "norm1.w" in name
        ]

    def logits(self, tokens):
        xs = [self.linear("stem.proj.", patch) for patch, _ in tokens]
        for block in self.blocks("blocks"):
            channels = transposed([self.norm(f"{block}.norm1", x) for x in xs])
            xs = added(xs, transposed([self.mlp(f"{block}.mlp_tokens", x) for x in channels]))
            xs = added(xs, [self.mlp(f"{block}.mlp_channels", self.norm(f"{block}.norm2", x)) for x in xs])
        for block in self.blocks("attention_blocks"):
            normed = [self.norm(f"{block}.norm1", x) for x in xs]
            xs = added(xs, self.attention(f"{block}.attn", normed, [place for _, place in tokens]))
            xs = added(xs, [self.mlp(f"{block}.mlp", self.norm(f"{block}.norm2", x)) for x in xs])
        return self.linear(
            "head.", [sum(x) / len(xs) for x in transposed([self.norm("norm", x) for x in xs])]
        )

    def loss(self, tokens, label):
        logits = self.logits(tokens)
        return math.log(sum(map(math.exp, logits))) - logits[label]
