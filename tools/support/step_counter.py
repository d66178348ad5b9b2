"""Build and run tests/sass/count-step, the program that counts a step's machine code."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from support import SOURCE
from support.cost_model import CARDS, StepCost, model_step
from support.process import job_count, run
from support.workload import SCENE

COUNTER = "tests/sass/count-step"
CHECK_BUILD = SOURCE / "build/check"
DENSE_SCENES = 1 << 16  # in the list for settings that name no data: more than any batch


class BuildError(Exception):
    """count-step could not be made."""


def can_count(build: Path, card: str) -> bool:
    """Whether configure has set this folder up to disassemble the card's code."""
    makefile = build / "Makefile"
    text = makefile.read_text() if makefile.is_file() else ""
    has_code = re.search(rf"^SASS_ARCHS = .*{CARDS[card].architecture}", text, re.MULTILINE)
    return bool(has_code and re.search("^CUOBJDUMP = /", text, re.MULTILINE))


def prepare(command: Sequence[object]) -> None:
    """Run a step of the build, with its progress on standard error."""
    if subprocess.run([str(word) for word in command], stdout=sys.stderr).returncode:
        raise BuildError(f"{' '.join(map(str, command))} failed")


def build_counter(card: str, build: Path | None = None) -> Path:
    """Return the program, made from the sources as they are now."""
    if build and not can_count(build, card):
        raise BuildError(
            f"{build} is not configured with cuobjdump and with code for sm_{CARDS[card].architecture}: "
            "configure it with --with-cuda-arch=89,90, or leave --build out"
        )
    build = build or (SOURCE if can_count(SOURCE, card) else CHECK_BUILD)
    # Beside a source folder that is configured, build/check builds from a copy, which this also renews.
    if build == CHECK_BUILD and (not can_count(build, card) or (SOURCE / "config.status").exists()):
        prepare([SOURCE / "tools/check", "configure"])
    prepare(["make", "--silent", "--no-print-directory", f"-j{job_count()}", "-C", build, COUNTER])
    return build / COUNTER


def cost_step(
    counter: Path, card: str, settings: Sequence[object], seconds: float = float("inf")
) -> StepCost:
    """`settings` are words of the trainer's command line. Raises RunError."""
    with tempfile.TemporaryDirectory() as scratch:
        scenes = Path(scratch) / "dense-scenes.json"
        scenes.write_text(json.dumps([str(SCENE)] * DENSE_SCENES))
        done = run([counter, card, scenes, *settings], seconds)
    if not done.ok and str(SCENE) in done.problem:
        advice = "the settings name no data, and the dense benchmark scene does not suit them"
        done = replace(done, stderr=f"{advice}: give --train_set_list ({done.problem})")
    done.checked()
    print(done.stderr, end="", file=sys.stderr)
    return model_step(CARDS[card], json.loads(done.stdout))
