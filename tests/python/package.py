"""Importing this makes NumPy and the package `mixtrain` importable, or ends the test file as skipped.

The package is that of the sources on the build's library, or with MT_INSTALLED the one that pip installed.
"""

import functools
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import harness


def skip(reason):
    print(reason)
    sys.exit(harness.EXIT_SKIPPED)


if harness.is_sanitized():
    skip("Python cannot load a library that is built with sanitizers")
if not harness.build_variable("SHARED_LIBRARY"):
    skip("this build has no libmixtrain.so")
if not importlib.util.find_spec("numpy"):
    python = os.environ.pop("MT_PYTHON_WITH_NUMPY", "")
    if not os.access(python, os.X_OK):
        skip("this needs NumPy, which tools/check installs")
    os.execv(python, [python, *sys.argv])
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin
if not os.environ.get("MT_INSTALLED"):
    sys.path.insert(0, str(harness.SOURCE / "python"))
    os.environ["PYTHONPATH"] = os.pathsep.join([sys.path[0], os.environ.get("PYTHONPATH", "")])
    os.environ["MIXTRAIN_LIBRARY"] = str(harness.BUILD / "libmixtrain.so")

import numpy as np  # noqa: E402

import mixtrain  # noqa: E402, F401

ON_DEVICE = {"device": harness.Test.device, "num_threads": 1}
SCENES = [dict(np.load(path)) for path in harness.SCENES]
STACKED = {name: np.stack([scene[name] for scene in SCENES]) for name in SCENES[0]}
SCRATCH = tempfile.TemporaryDirectory()

main = harness.main


@functools.cache
def by_the_command_line(config=harness.CONFIG):
    """Return the folder of a short run of `trainer` on the small case, and what it predicts for SCENES."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    trainer = harness.Program(harness.TRAINER, harness.Test.device, folder)
    run = trainer.train(config=config, max_steps=3)
    trainer.run("predict", config=run / "args.json", out="predicted.npz")
    return run, dict(np.load(folder / "predicted.npz"))


class Test(harness.Test):
    def assert_same_arrays(self, got, want):
        """Compare types, shapes and bits, apart from `name`, which for a file is its path."""
        self.assertEqual(set(got), set(want))
        self.assertEqual(got["name"].shape, want["name"].shape)
        for name in set(want) - {"name"}:
            self.assertEqual((got[name].dtype, got[name].shape), (want[name].dtype, want[name].shape), name)
            self.assertTrue(got[name].tobytes() == want[name].tobytes(), name)

    def assert_same_checkpoint(self, got, want):
        got, want = ((Path(run) / "latest.safetensors").read_bytes() for run in (got, want))
        self.assertTrue(got == want, "the checkpoints differ")

    def python(self, code, *words, **variables):
        """Run `code` in a process of its own."""
        return subprocess.run(
            [sys.executable, "-c", code, *words],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=harness.HANG_SECONDS,
        )
