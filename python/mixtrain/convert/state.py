"""A run's state under plain names, and mixtrain's checkpoint of it. docs/checkpoints.md gives that format."""

import json
import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from mixtrain.convert import Refusal

Tensors = dict[str, Tensor]
PREFIXES = {
    "ema": "ema.",
    "first_moments": "optimizer.exp_avg.",
    "second_moments": "optimizer.exp_avg_sq.",
}
CHECKSUM = re.compile(rb'"mixtrain_crc32":"([0-9a-f]{8})"')
BLANK_CHECKSUM = "00000000"
WEIGHTS_FORMAT, CHECKPOINT_FORMAT = "1", "2"
FORMATS = (WEIGHTS_FORMAT, CHECKPOINT_FORMAT, "3")  # the last lacks the moments of frozen parameters


@dataclass
class State:
    weights: Tensors
    ema: Tensors = field(default_factory=dict)
    first_moments: Tensors = field(default_factory=dict)
    second_moments: Tensors = field(default_factory=dict)
    updates: int = 0
    epoch: int = 0  # finished
    position: int = 0  # samples taken of the next
    step: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    normalization: dict[str, Any] = field(default_factory=dict)


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except ValueError as error:
        raise Refusal(f"{path}: is not JSON: {error}") from error
    if not isinstance(value, dict):
        raise Refusal(f"{path}: expected one object of settings")
    return value


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a name to write to. The file appears under `path` whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def header_end(raw: bytes | bytearray) -> int:
    return 8 + int.from_bytes(raw[:8], "little")


def checksum_digits(raw: bytearray) -> slice | None:
    found = CHECKSUM.search(raw, 0, header_end(raw))
    return slice(*found.span(1)) if found else None


def seal(raw: bytearray, digits: slice) -> None:
    raw[digits] = BLANK_CHECKSUM.encode()
    raw[digits] = f"{zlib.crc32(raw):08x}".encode()


def read_checkpoint(path: Path) -> State:
    raw = bytearray(path.read_bytes())
    try:
        tensors = load(bytes(raw))
    except SafetensorError as error:
        raise Refusal(
            f"{path}: is not a checkpoint of mixtrain's ({error}); a .pth must be imported first"
        ) from error
    if digits := checksum_digits(raw):
        stated = raw[digits]
        seal(raw, digits)
        if raw[digits] != stated:
            raise Refusal(f"{path}: is corrupt, as its checksum is wrong; use another checkpoint")
    notes = json.loads(raw[8 : header_end(raw)]).get("__metadata__", {})
    if (version := notes.get("mixtrain_format", WEIGHTS_FORMAT)) not in FORMATS:
        raise Refusal(
            f"{path}: has format version {version}, and this tool reads up to {FORMATS[-1]}: use a newer one"
        )
    state = State({name: v for name, v in tensors.items() if not name.startswith(tuple(PREFIXES.values()))})
    for part, prefix in PREFIXES.items():
        setattr(
            state,
            part,
            {name.removeprefix(prefix): v for name, v in tensors.items() if name.startswith(prefix)},
        )
    for counter in ("updates", "epoch", "position", "step"):
        setattr(state, counter, int(notes.get(counter, 0)))
    recipe = json.loads(notes.get("recipe", "{}"))
    state.settings, state.normalization = recipe.get("settings", {}), recipe.get("normalization", {})
    return state


def write_checkpoint(state: State, path: Path) -> None:
    tensors = dict(state.weights)
    for part, prefix in PREFIXES.items():
        tensors |= {prefix + name: v for name, v in getattr(state, part).items()}
    notes = {
        "mixtrain_crc32": BLANK_CHECKSUM,
        "mixtrain_format": CHECKPOINT_FORMAT,
        "model": "diffusion_planner",
        "step": state.step,
        "epoch": state.epoch,
        "position": state.position,
        "updates": state.updates,
        "skips_in_a_row": 0,
        "owes_validation": 0,
        "best_metric": math.inf,
        "recipe": json.dumps({"settings": state.settings, "normalization": state.normalization}),
    }
    apart = {name: v.detach().float().contiguous().clone() for name, v in tensors.items()}
    raw = bytearray(save(apart, {key: str(value) for key, value in notes.items()}))
    if digits := checksum_digits(raw):
        seal(raw, digits)
    with whole_file(path) as partial:
        partial.write_bytes(raw)
