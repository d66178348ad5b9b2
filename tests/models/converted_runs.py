"""What the converter's tests share: a small trained planner, and the converter as a user runs it."""

import subprocess
import sys

import harness
import numpy as np
import planner_case as case
import torch

sys.path.insert(0, str(harness.SOURCE / "python"))
CONVERT = harness.SOURCE / "tools/pytorch/convert.py"


class Trained(harness.Test):
    def setUp(self):
        self.flags = {"config": case.CONFIG, "hidden_dim": 48, "encoder_mixer_depth": 2, "num_threads": 0}
        super().setUp()

    def train(self, **flags):
        usual = {"train_epochs": 16, "max_steps": 6, "learning_rate": 3e-3, "save_utd": 4, "ema_decay": 0.9}
        return self.trainer.train(**usual | flags)

    def convert(self, *words, status=0):
        done = subprocess.run(
            [sys.executable, "-B", CONVERT, *words], cwd=self.folder, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        return done.stderr

    def prediction(self, run, checkpoint, **flags):
        """Return [scenes, agents, T, 4], and which agents are present."""
        own = dict.fromkeys(self.flags) | {"config": run / "args.json", "init_model_path": run / checkpoint}
        self.trainer.run("predict", out="poses.npz", **own | flags)
        arrays = np.load(self.folder / "poses.npz")
        return arrays["poses"], (arrays["sample"], arrays["slot"])

    def assert_equal_tensors(self, got, want):
        self.assertEqual(set(got), set(want))
        for name, values in want.items():
            self.assertTrue(torch.equal(got[name], values), name)
