"""What ends or disturbs a run: signals, a full disk, and bad scenes."""

import csv
import math
import shutil
import signal

import harness
from harness import DROPOUT, SCENES, Tensors, column, lines_in, results_in
from scene_file import read_scene, write_scene

STEADY_RATE = {"warm_up_epoch": 0, "lr_schedule": "constant"}
SURVEYED = 1000  # samples that are read at start-up


def skipped_in(save_dir):
    with open(save_dir / "skipped_samples.tsv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


class Signals(harness.Test):
    flags = DROPOUT | {"train_set_list": "synthetic:900", "valid_set_list": "", "micro_batch_size": 1}

    def test_each_saves_the_last_whole_step(self):
        save_dir = self.folder / "run"
        for number in (signal.SIGTERM, signal.SIGINT):
            rows = max(lines_in(save_dir / "train_log.tsv"), 1)
            with self.trainer.started(save_dir=save_dir) as process:
                process.wait_for(lambda rows=rows: lines_in(save_dir / "train_log.tsv") > rows)
                process.send_signal(number)
                self.assertIn("stopped and saved", process.communicate()[1])
                self.assertEqual(process.returncode, 128 + number)
        steps = len(column(save_dir, "step"))
        got, want = (
            save_dir / "latest.safetensors",
            self.trainer.train(max_steps=steps) / "latest.safetensors",
        )
        self.assertEqual(Tensors(got).metadata["step"], str(steps))
        self.assertTrue(Tensors(got) == Tensors(want))


class SignalsOnStandIn(harness.OnStandIn, Signals):
    pass


class SignalsElsewhere(harness.Test):
    def test_a_validation_that_is_cut_short_is_made_up(self):
        scenes = self.write_json("valid.json", ["absent.npz", *[SCENES[2]] * 1000])
        flags = {
            "train_set_list": SCENES[1],
            "valid_set_list": scenes,
            "train_epochs": 1,
            "skip_bad_samples": True,
        }
        with self.trainer.started(save_dir="run", **flags) as process:
            next(line for line in process.stderr if "skipping" in line)
            process.stdout.close()  # as a `tee` does that gets the signal too
            process.stderr.close()
            process.terminate()
            self.assertEqual(process.wait(), 128 + signal.SIGTERM)
        save_dir = self.folder / "run"
        self.assertEqual([column(save_dir, "step"), column(save_dir, "valid_loss")], [[1], []])
        self.trainer.run(save_dir="run", **flags)
        want = self.trainer.train(**flags)
        self.assertEqual(results_in(save_dir), results_in(want))
        for name in ("latest.safetensors", "best.safetensors", "skipped_samples.tsv"):
            self.assertTrue((save_dir / name).read_bytes() == (want / name).read_bytes())

    def test_other_commands_just_end(self):
        with self.trainer.started("eval", valid_set_list="synthetic:1000000") as process:
            process.stderr.readline()
            process.terminate()
            self.assertEqual(process.wait(), 128 + signal.SIGTERM)


class FullDisk(harness.Test):
    def test_the_last_checkpoint_is_kept_and_the_run_goes_on_later(self):
        """A limit on file sizes fails the same writes. test_container.py fills a real file system."""
        save_dir = self.trainer.train(max_steps=2)
        before = (save_dir / "latest.safetensors").read_bytes()
        self.trainer.file_cap = len(before) // 2
        message = self.trainer.run(save_dir=save_dir, status=1).stderr
        self.assertRegex(message, r"step 4 was not saved, .*is kept: .*safetensors: cannot write")
        self.assertTrue((save_dir / "latest.safetensors").read_bytes() == before)
        self.assertEqual(list(save_dir.glob("*.partial")), [])
        self.trainer.file_cap = None
        self.trainer.run(save_dir=save_dir)
        self.assertEqual(results_in(save_dir), results_in(self.trainer.train()))


class Skipping(harness.Test):
    flags = STEADY_RATE | {"train_epochs": 1, "skip_bad_samples": True}

    def test_bad_scenes_are_counted_listed_and_leave_no_trace(self):
        scene = read_scene(SCENES[2])
        scene["lanes"].values[0] = math.nan
        bad = [write_scene(self.folder / "nan.npz", scene), self.folder / "absent.npz"]
        good = SCENES[1:]
        train = self.write_json("train.json", [good[0], bad[0], bad[1], bad[1], bad[0], good[1]])
        valid = self.write_json("valid.json", [bad[1], *good])
        figures = self.trainer.figures(
            train_set_list=train, valid_set_list=valid, batch_size=2, save_dir="run"
        )
        save_dir = self.folder / "run"
        self.assertEqual(figures["skipped_samples"], 5)
        self.assertEqual(
            [column(save_dir, name) for name in ("samples", "skipped_samples", "valid_skipped_samples")],
            [[1, 0, 1], [1, 2, 1], [1]],
        )
        rows = skipped_in(save_dir)
        want = [("1", "train", 0), ("2", "train", 1), ("2", "train", 1), ("3", "train", 0), ("3", "valid", 1)]
        self.assertEqual(
            [(r["step"], r["set"], r["sample"]) for r in rows], [(*w[:2], str(bad[w[2]])) for w in want]
        )
        self.assertIn("lanes[0, 0, 0] is nan", rows[0]["reason"])

        clean = self.write_json("clean.json", good)
        want = self.trainer.train(train_set_list=clean, valid_set_list=clean, batch_size=1)
        got, want = (Tensors(folder / "latest.safetensors") for folder in (save_dir, want))
        self.assertEqual(got.metadata["updates"], "2")
        self.assertLess(harness.relative_error(got.joined(""), want.joined("")), 1e-5)


class SkippingOnStandIn(harness.OnStandIn, Skipping):
    pass


class BadScenes(harness.Test):
    def test_one_stops_the_run_after_saving_and_may_then_be_skipped_or_mended(self):
        late = self.folder / "late.npz"
        flags = {"batch_size": 500, "train_epochs": 1, "valid_set_list": ""}
        # Start-up reads a seeded choice, so some seed leaves the bad scene to be met in training.
        scenes = self.write_json("scenes.json", [SCENES[1]] * SURVEYED + [late] + [SCENES[1]] * SURVEYED)
        for seed in range(20):
            flags |= {"train_set_list": scenes, "seed": seed}
            done = self.trainer.run(status=2, save_dir="run", **flags)
            self.assertIn(str(late), done.stderr.splitlines()[-1])
            if "stopped and saved" in done.stderr:
                break
        self.assertIn("--skip_bad_samples true", done.stderr)
        self.assertEqual(Tensors(self.folder / "run/latest.safetensors").metadata["step"], "2")
        shutil.copytree(self.folder / "run", self.folder / "mended")
        self.trainer.run(save_dir="run", skip_bad_samples=True, max_steps=3, **flags)
        self.assertEqual(column(self.folder / "run", "samples"), [500, 500, 499])
        shutil.copy(SCENES[1], late)
        self.trainer.run(save_dir="mended", max_steps=3, **flags)
        self.assertEqual(column(self.folder / "mended", "samples"), [500, 500, 500])

    def test_a_set_of_nothing_else_is_refused(self):
        self.assert_refused(
            ["all 5 samples tried are bad", "time_len = 21"],
            skip_bad_samples=True,
            time_len=21,
            init_model_path="",
        )

    def test_any_name_stays_one_cell_of_text(self):
        names = ["a\tb\nc.npz", 'é "x" \\.npz']
        scenes = self.write_json("scenes.json", [SCENES[1], *names])
        save_dir = self.trainer.train(train_set_list=scenes, skip_bad_samples=True, max_steps=1)
        got = [row["sample"].removeprefix(f"{self.folder}/") for row in skipped_in(save_dir)]
        self.assertEqual(got, [r"a\x09b\x0ac.npz", r'é "x" \x5c.npz'])


harness.main()
