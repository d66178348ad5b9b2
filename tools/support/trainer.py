"""Find the `trainer` program, and make sure that it can open its device."""

import argparse
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from support import SOURCE
from support.process import Deadline, Finished, run

# In a bundle or a build in the source folder, then where tools/quickstart and tools/check build.
USUAL_PLACES = ("trainer", "build/quickstart/trainer", "build/check/trainer")
LEAST_WORK = {"valid_set_list": "synthetic:1", "batch_size": 1, "hidden_dim": 8, "encoder_fusion_depth": 0}


@dataclass(frozen=True)
class Trainer:
    path: Path
    device: str

    def command(self, *words: object, **settings: object) -> list[object]:
        flags = [part for key, value in settings.items() for part in (f"--{key}", value)]
        return [self.path, *words, "--device", self.device, *flags]


@dataclass(frozen=True)
class Device:
    description: str = ""  # in the trainer's words
    problem: str = ""  # why it did not open, or could not compute
    added_folder: Path | None = None  # to LD_LIBRARY_PATH
    timed_out: bool = False

    @property
    def is_stand_in(self) -> bool:
        return "stand-in" in self.description


def add_trainer_option(parser: argparse.ArgumentParser) -> None:
    found = [SOURCE / place for place in USUAL_PLACES if (SOURCE / place).is_file()]
    default = found[0] if found else shutil.which("trainer")
    parser.add_argument(
        "--trainer", type=Path, default=default, required=not default, help="the program (%(default)s)"
    )


def add_options(parser: argparse.ArgumentParser) -> None:
    add_trainer_option(parser)
    parser.add_argument("--python", default=sys.executable, help="a Python with PyTorch (this one)")


def has_module(python: str, name: str, deadline: Deadline) -> bool:
    """Look without importing, which for PyTorch takes seconds. Only a clear no counts as one."""
    code = f"import importlib.util; print(importlib.util.find_spec({name!r}))"
    return run([python, "-c", code], deadline.left()).stdout.strip() != "None"


def find_among_wheels(library: str, python: str, deadline: Deadline) -> Path | None:
    folders = run(
        [python, "-c", "import sys; print(*sys.path, sep='\\n')"], deadline.left()
    ).stdout.splitlines()
    patterns = (f"nvidia/*/lib/{library}", f"torch/lib/{library}")
    found = [
        path for folder in folders if folder for pattern in patterns for path in Path(folder).glob(pattern)
    ]
    return found[0].parent if found else None


def open_device(trainer: Trainer, python: str, deadline: Deadline) -> Device:
    """If cuBLASLt is missing, PyTorch's copy is put within the loader's reach, for all later programs too."""

    def attempt() -> Finished:
        return run(trainer.command("eval", save_dir="", **LEAST_WORK), deadline.left())

    done, folder = attempt(), None
    missing = re.search(r"cuBLASLt could not be loaded .* needs (libcublasLt\.so\.\d+)", done.stderr)
    if missing and (folder := find_among_wheels(missing[1], python, deadline)):
        os.environ["LD_LIBRARY_PATH"] = ":".join(
            filter(None, [os.environ.get("LD_LIBRARY_PATH"), str(folder)])
        )
        done = attempt()
    named = re.search(r"^device: (.*)", done.stderr, re.MULTILINE)
    return Device(named[1] if named else "", "" if done.ok else done.problem, folder, done.timed_out)
