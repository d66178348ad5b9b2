"""A live run never writes into a new run's folder that has taken the name of its own."""

import os
import shutil
import signal

import harness
from harness import Tensors, lines_in, snapshot_of

LONG = {"train_set_list": "synthetic:8", "train_epochs": 100000, "save_every_steps": 1, "keep_checkpoints": 1}


class HeldFolder(harness.Test):
    def displace(self, clear_away, stop=False):
        """Put a new run in the place of a paused one. Return how that one ends: status and last line."""
        run = self.folder / "run"
        with self.trainer.started(save_dir=run, **LONG) as old:
            old.wait_for(lambda: lines_in(run / "train_log.tsv") > 2)
            old.send_signal(signal.SIGSTOP)
            os.waitpid(old.pid, os.WUNTRACED)
            clear_away(run)
            self.trainer.run(save_dir=run, max_steps=6, save_every_steps=1, keep_checkpoints=6)
            before = snapshot_of(run)
            if stop:
                old.terminate()
            old.send_signal(signal.SIGCONT)
            said = old.communicate(timeout=harness.HANG_SECONDS)[1]
        self.assertTrue(snapshot_of(run) == before)
        return old.returncode, said.splitlines()[-1]

    def test_a_run_whose_folder_was_removed_fails(self):
        status, message = self.displace(shutil.rmtree)
        self.assertEqual(status, 1)
        self.assertRegex(message, r"step \d+ was not saved: save_dir: .*/run was removed")

    def test_a_run_whose_folder_was_emptied_fails(self):
        def empty(run):
            shutil.rmtree(run / "tensorboard")
            for path in run.iterdir():
                path.unlink()

        status, message = self.displace(empty)
        self.assertEqual(status, 1)
        self.assertIn("taken by another run", message)

    def test_a_run_whose_folder_was_moved_goes_on_there(self):
        moved = self.folder / "moved"
        status, _ = self.displace(lambda run: run.rename(moved), stop=True)
        self.assertEqual(status, 128 + signal.SIGTERM)
        step = Tensors(moved / "latest.safetensors").metadata["step"]
        self.assertEqual(int(step), harness.column(moved, "step")[-1])


harness.main()
