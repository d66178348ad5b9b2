"""What the tests of the machine code share: the programs, and the architectures that they were built for."""

import unittest

from scripts import harness

TRAINER = harness.BUILD / "tests/trainer-sass"
COUNTER = harness.BUILD / "tests/sass/count-step"


def needs(program, *architectures):
    """Skip unless the program is built, with code for each architecture."""
    listed = harness.build_variable("SASS_ARCHS").split()
    built = program.exists() and set(map(str, architectures)) <= set(listed)
    wanted = ",".join(map(str, architectures))
    return unittest.skipUnless(built, f"{program.name} needs cuobjdump and --with-cuda-arch={wanted}")
