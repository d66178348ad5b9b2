"""Data that goes away during a run, validations on fewer samples, and means over nothing."""

import json
import shutil

import harness
from harness import SCENES, Tensors, column, lines_in, read_log, results_in

SKIPPING = {"skip_bad_samples": True, "warm_up_epoch": 0, "lr_schedule": "constant", "train_epochs": 100000}
FINGERPRINTED = 64  # of a validation set's samples


class Outages(harness.Test):
    flags = SKIPPING | {"batch_size": 2, "shuffle": True}

    def check_outage(self, key, **flags):
        data, run = self.folder / "data", self.folder / "run"
        data.mkdir()
        for i in range(5):
            shutil.copy(SCENES[1 + i % 2], data / f"{i}.npz")
        flags[key] = data
        with self.trainer.started(save_dir=run, **flags) as process:
            process.wait_for(lambda: lines_in(run / "train_log.tsv") > 2)
            data.rename(self.folder / "gone")
            out, said = process.communicate()
        self.assertEqual((process.returncode, out), (2, ""))
        self.assertRegex(said.splitlines()[-1], f"{key}: all 5 samples cannot be read.* same command.*data/")
        steps = int(Tensors(run / "latest.safetensors").metadata["step"])
        self.assertEqual(steps, column(run, "step")[-1])
        self.assertFalse((run / "skipped_samples.tsv").exists())

        (self.folder / "gone").rename(data)
        self.trainer.run(save_dir=run, max_steps=steps + 2, **flags)
        want = self.trainer.train(max_steps=steps + 2, **flags)
        self.assertEqual(results_in(run), results_in(want))
        for name in ("latest.safetensors", "best.safetensors"):
            self.assertTrue((run / name).read_bytes() == (want / name).read_bytes(), name)

    def test_a_run_whose_training_set_vanishes_ends_as_an_unbroken_one(self):
        self.check_outage("train_set_list", num_workers=2, valid_set_list="")

    def test_a_run_whose_validation_set_vanishes_ends_as_an_unbroken_one(self):
        self.check_outage("valid_set_list", use_ema=True)


@harness.slow
class OutagesOnStandIn(harness.OnStandIn, Outages):
    pass


class InARow(harness.Test):
    flags = SKIPPING | {"train_epochs": 1, "batch_size": 100, "num_workers": 2}

    def scenes(self, *runs):
        """A list of good and absent scenes in turn, as many as `runs` say."""
        names = [name for i, count in enumerate(runs) for name in [(SCENES[1], "late.npz")[i % 2]] * count]
        return self.write_json("scenes.json", names)

    def test_999_are_skipped(self):
        figures = self.trainer.figures(train_set_list=self.scenes(1, 999, 1, 999, 1), valid_set_list="")
        self.assertEqual(figures["skipped_samples"], 1998)

    def test_1000_stop_the_run_before_the_first_of_them(self):
        flags = {"train_set_list": self.scenes(150, 1000, 1), "valid_set_list": "", "save_dir": "run"}
        self.assert_refused(["train_set_list: 1000 samples in a row", "late.npz"], **flags)
        self.assertEqual(Tensors(self.folder / "run/latest.safetensors").metadata["step"], "1")
        shutil.copy(SCENES[1], self.folder / "late.npz")
        self.assertIn("repaired", self.trainer.run(max_steps=3, **flags).stderr)
        self.assertEqual(column(self.folder / "run", "samples"), [100] * 3)

    def test_they_stop_eval_and_predict_too(self):
        for words in (["eval"], ["predict", "--out", "out.npz"]):
            self.assert_refused(["valid_set_list: 1000"], *words, valid_set_list=self.scenes(1, 1000, 1))
        self.assertFalse((self.folder / "out.npz").exists())

    def test_a_validations_end_and_start_are_not_in_a_row(self):
        self.assertEqual(
            self.trainer.figures("eval", valid_set_list=self.scenes(0, 600, 1, 600))["samples"], 1
        )


class Best(harness.Test):
    """Each step is an epoch, and improves the metric."""

    flags = SKIPPING | {"train_set_list": SCENES[1], "save_dir": "run", "valid_set_list": "valid.json"}

    def setUp(self):
        super().setUp()
        self.run_folder = self.folder / "run"
        self.write_json(
            "valid.json", [SCENES[1]] * FINGERPRINTED + ["one.npz", "two.npz"] + ["many.npz"] * 10
        )

    def train_to(self, step, *present):
        """Return what the run said."""
        for name in ("one", "two", "many"):
            (self.folder / f"{name}.npz").unlink(missing_ok=True)
        for name in present:
            shutil.copy(SCENES[1], self.folder / f"{name}.npz")
        return self.trainer.run(max_steps=step).stderr

    def best_step(self):
        return int(Tensors(self.run_folder / "best.safetensors").metadata["step"])

    def edit_checkpoints(self, **metadata):
        for path in self.run_folder.glob("*.safetensors"):
            raw = path.read_bytes()
            end = 8 + int.from_bytes(raw[:8], "little")
            header = json.loads(raw[8:end])
            edited = header["__metadata__"] | metadata | {"mixtrain_crc32": None}
            header["__metadata__"] = {key: value for key, value in edited.items() if value is not None}
            text = json.dumps(header, separators=(",", ":")).encode()
            path.write_bytes(len(text).to_bytes(8, "little") + text + raw[end:])

    def test_a_better_metric_on_fewer_samples_does_not_replace_it(self):
        self.train_to(1, "one", "two", "many")
        self.assertIn(
            "better, but on 75 samples of the best validation's 76", self.train_to(2, "one", "many")
        )
        self.assertEqual(self.best_step(), 1)
        self.train_to(3, "one", "two", "many")
        self.assertEqual(self.best_step(), 3)

    def test_its_samples_are_known_without_the_log(self):
        self.train_to(1, "one", "many")
        (self.run_folder / "train_log.tsv").unlink()
        self.train_to(2, "one", "many")
        self.train_to(3, "many")
        self.assertEqual(self.best_step(), 2)

    def test_the_log_gives_them_for_a_checkpoint_that_does_not(self):
        self.train_to(1, "one", "many")
        self.edit_checkpoints(best_skipped_samples=None)
        self.train_to(2, "many")
        self.assertEqual(self.best_step(), 1)
        self.edit_checkpoints(best_skipped_samples=None)
        self.train_to(3, "one", "many")
        self.assertEqual(self.best_step(), 3)

    def test_a_lucky_metric_on_far_fewer_samples_does_not_stay(self):
        self.train_to(1, "one", "two")
        self.edit_checkpoints(best_metric="0")
        self.train_to(2, "one", "two")
        self.assertEqual(self.best_step(), 1)
        self.train_to(3, "one", "two", "many")
        self.assertEqual(self.best_step(), 3)


class MeansOverNothing(harness.Test):
    def test_a_step_without_samples_has_no_loss(self):
        scenes = self.write_json("scenes.json", [SCENES[1], "absent.npz"])
        flags = SKIPPING | {"batch_size": 1, "train_epochs": 1, "valid_set_list": ""}
        figures = self.trainer.figures(train_set_list=scenes, save_dir="run", **flags)
        full, empty = read_log(self.folder / "run")
        self.assertEqual((figures["train_loss"], figures["last_batch_loss"]), (full["loss"], None))
        self.assertEqual(set(empty) & {"samples", "loss", "ade", "gradient_norm"}, {"samples"})
        (events,) = (self.folder / "run/tensorboard").iterdir()
        self.assertEqual([events.read_bytes().count(tag) for tag in (b"train/loss", b"train/step")], [1, 2])

    def test_a_scene_without_neighbours_has_a_loss_but_none_of_theirs(self):
        figures = self.trainer.figures("eval", valid_set_list=SCENES[1])
        self.assertEqual((figures["neighbor_loss"], figures["loss"]), (None, figures["ego_loss"]))


harness.main()
