"""What the tests of the machine code share: the programs, and the architectures that they were built for."""

import re
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools"))

from scripts import harness

TRAINER = harness.BUILD / "tests/trainer-sass"
COUNTER = harness.BUILD / "tests/sass/count-step"
SHARED = harness.SOURCE.parent / "shared"


def build_variable(name):
    found = re.search(rf"^{name} = (.*)", (harness.BUILD / "Makefile").read_text(), re.MULTILINE)
    return found[1] if found else ""


def needs(program, *architectures):
    """Skip unless the program is built, with code for each architecture."""
    built = program.exists() and set(map(str, architectures)) <= set(build_variable("SASS_ARCHS").split())
    wanted = ",".join(map(str, architectures))
    return unittest.skipUnless(built, f"{program.name} needs cuobjdump and --with-cuda-arch={wanted}")
