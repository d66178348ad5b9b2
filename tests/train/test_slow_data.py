"""A run whose data comes too slowly says so, once. test_data_wait.c has the rule and the remedies."""

import math
import re
import time

import harness
from harness import SCENES, column, lines_in
from scene_file import Array, read_scene, write_scene

SLOTS = 2000
NOTICE = re.compile(r"training has waited for data for ([\d.]+) of ([\d.]+) s \((\d+)%\)\. (.*)")


class SlowData(harness.Test):
    def slow_scenes(self):
        """Scenes with nothing to compute on, and megabytes of unused slots to inflate."""
        scene = read_scene(SCENES[1])
        for name in ("neighbor_agents_past", "neighbor_agents_future"):
            shape = (SLOTS, *scene[name].shape[1:])
            scene[name] = Array("<f8", shape, bytes(8 * math.prod(shape)))
        path = write_scene(self.folder / "slow.npz", scene, deflated=True)
        return self.write_json("slow.json", [path] * 20)

    def test_it_is_said_once_with_the_figures_and_a_remedy(self):
        run = self.folder / "run"
        flags = {"train_set_list": self.slow_scenes(), "valid_set_list": "", "agent_num": SLOTS}
        flags |= {"init_model_path": "", "encoder_mixer_depth": 0, "encoder_fusion_depth": 0}
        flags |= {"batch_size": 2, "train_epochs": 100000, "num_workers": 1, "num_threads": 1}
        with self.trainer.started(save_dir=run, **flags) as process:
            process.wait_for(lambda: lines_in(run / "train_log.tsv") > 20 and seconds_trained(run) > 6)
            process.terminate()
            _, said = process.communicate()
        ((waited, seconds, percent, remedy),) = NOTICE.findall(said)
        self.assertGreaterEqual(float(seconds), 5)
        self.assertAlmostEqual(100 * float(waited) / float(seconds), int(percent), delta=3)
        self.assertLessEqual(float(waited), sum(column(run, "data_wait_ms")) / 1e3 + 0.1)
        self.assertIn("`trainer pack`", remedy)


def seconds_trained(run):
    """Without the start-up's steps, and the last row, which may be half written."""
    time.sleep(0.1)  # polling must leave the run its cores
    header, *rows = (line.split("\t") for line in (run / "train_log.tsv").read_text().splitlines())
    samples, rate = header.index("samples"), header.index("samples_per_s")
    return sum(float(row[samples]) / max(float(row[rate]), 0.1) for row in rows[3:-1])


harness.main()
