"""The noise that the planner's sampled futures start from, worked out apart from the program.

It follows src/base/random.h and src/graph/noise.h. Users' samples stay the same only while this does.
"""

import math

MASK32, MASK64 = 2**32 - 1, 2**64 - 1


def mix64(x):
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x &= MASK64
        x = (x ^ x >> shift) * factor & MASK64
    return x ^ x >> 31


def mix32(x):
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        x &= MASK32
        x = (x ^ x >> shift) * factor & MASK32
    return x ^ x >> 16


def hash_of(text):
    value = 1
    for byte in text.encode():
        value = mix64(value + byte)
    return value


def number_of(key, index):
    return mix32(key + (index + 1) * 0x9E3779B9)


def noise(seed, scene, slot, draw, count):
    """Return `count` standard normal values, for the agent in `slot` of scene number `scene`."""
    validation_key = mix64(mix64(mix64(mix64(seed) ^ hash_of("step")) - 1) + 0x9E3779B97F4A7C15)
    key = mix32(validation_key ^ hash_of(f"decoder.dit.sampler.noise.{draw}"))
    key = number_of(number_of(key, scene), slot)
    units = [(number_of(key, i) >> 8) / 2**24 for i in range(2 * count)]
    return [
        math.sqrt(-2 * math.log(1 - first)) * math.sin(math.pi * (second - 0.5 + 2**-25))
        for first, second in zip(units[::2], units[1::2], strict=True)
    ]
