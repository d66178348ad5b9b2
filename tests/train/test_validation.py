"""When a run validates, which metric chooses its best weights, and early stopping."""

import shutil

import harness
from harness import CASE, Tensors, column, read_log, results_in, snapshot_of

# A tiny classifier with four steps to an epoch. At this rate its validation's loss goes up and down.
RUN = {
    "config": CASE / "checkpoint-format-2-no-dropout.json",
    "train_set_list": "synthetic:8:1",
    "batch_size": 2,
    "train_epochs": 10,
    "learning_rate": 0.1,
}
STOPPING = RUN | {"best_metric": "loss", "validate_every_steps": 2, "early_stopping_patience": 3}


def validations(save_dir, metric="loss"):
    """Return {step: value}."""
    return {int(row["step"]): row[f"valid_{metric}"] for row in read_log(save_dir) if "valid_loss" in row}


def step_of(save_dir, name):
    return int(Tensors(save_dir / f"{name}.safetensors").metadata["step"])


def expected_stop(losses, patience, min_delta=0):
    best, misses = float("inf"), 0
    for step, loss in losses.items():
        best, misses = (loss, 0) if loss < best - min_delta else (best, misses + 1)
        if misses == patience:
            return step
    raise AssertionError(f"these losses never stop the run: {losses}")


class Schedule(harness.Test):
    flags = RUN

    def test_steps_take_the_place_of_epochs_and_change_no_weight(self):
        flags = {"train_epochs": 3, "save_utd": 1}
        done = self.trainer.run(validate_every_steps=5, save_dir="run", **flags)
        run, usual = self.folder / "run", self.trainer.train(**flags)
        self.assertEqual((list(validations(run)), list(validations(usual))), ([5, 10, 12], [4, 8, 12]))
        self.assertIn("epoch 2  step 5  validation:", done.stderr)
        self.assertEqual(column(run, "step"), list(range(1, 13)))
        for name in ("epoch-0001.safetensors", "latest.safetensors"):
            self.assertTrue(Tensors(run / name) == Tensors(usual / name))


class ScheduleOnStandIn(harness.OnStandIn, Schedule):
    pass


class Best(harness.Test):
    flags = RUN | {"use_ema": True, "ema_decay": 0.7, "validate_every_steps": 1}

    def test_the_chosen_metric_and_direction_decide_for_the_run_and_for_compare(self):
        steps = set()
        for metric, direction, choose in (
            (None, None, max),
            ("loss", None, min),
            ("loss", "max", max),
            ("ema_loss", None, min),
            ("ema_accuracy", None, max),
            ("accuracy", "min", min),
        ):
            with self.subTest(metric=metric, direction=direction):
                run = self.trainer.train(best_metric=metric, best_direction=direction)
                values = validations(run, metric or "accuracy")
                self.assertEqual(step_of(run, "best"), choose(values, key=values.get))
                own = dict.fromkeys([*self.flags, "device", "num_threads"])
                (summary,) = self.trainer.figures("compare", run, **own)["runs"]
                self.assertEqual(summary["best_step"], step_of(run, "best"))
                self.assertEqual(summary["best_metric"], metric or "accuracy")
                steps.add(step_of(run, "best"))
        self.assertGreater(len(steps), 3)

    def test_it_is_shown_and_cannot_change_within_a_run(self):
        said = self.trainer.run(save_dir="run", best_metric="cross_entropy", max_steps=1).stderr
        self.assertIn("the least cross_entropy", said)
        self.assertRegex(said, "validation:.* cross_entropy ")
        self.assert_refused(
            ['best_metric is "loss", but was "cross_entropy"'], save_dir="run", best_metric="loss"
        )

    def test_a_metric_that_cannot_judge_the_weights_is_refused(self):
        self.assert_refused(
            ['"ade"', "one of: loss, cross_entropy, accuracy"], save_dir="run", best_metric="ade"
        )
        self.assert_refused(["use_ema is false"], save_dir="run", best_metric="ema_loss", use_ema=False)
        baseline = {"config": harness.CONFIG, "best_metric": "constant_velocity_ade"}
        self.assert_refused(["constant_velocity_ade", "one of:"], save_dir="run", **baseline)
        self.assertFalse((self.folder / "run").exists())


class EarlyStopping(harness.Test):
    flags = STOPPING

    def assert_same_end(self, got, want):
        ours, theirs = (Tensors(run / "latest.safetensors") for run in (got, want))
        self.assertTrue(ours == theirs)
        for key in ("step", "plateau_step", "plateau_metric", "plateau_validations"):
            self.assertEqual(ours.metadata[key], theirs.metadata[key])
        self.assertEqual(column(got, "loss"), column(want, "loss"))

    def test_it_ends_at_the_validation_that_uses_up_the_patience(self):
        losses, stops = validations(self.trainer.train(early_stopping_patience=0)), set()
        for patience, min_delta in ((1, 0), (3, 0), (3, 9)):
            run = self.trainer.train(early_stopping_patience=patience, early_stopping_min_delta=min_delta)
            stop = expected_stop(losses, patience, min_delta)
            self.assertEqual((column(run, "step")[-1], step_of(run, "latest")), (stop, stop))
            self.assertEqual(step_of(run, "best"), min(validations(run), key=losses.get))
            stops.add(stop)
        self.assertEqual(len(stops), 3)

    def test_a_stopped_run_stays_so_until_it_gets_more_patience(self):
        run = self.folder / "run"
        self.assertIn(
            "stopped early after step", self.trainer.run(save_dir=run, early_stopping_patience=1).stderr
        )
        before = snapshot_of(run)
        self.assertIn("stopped early", self.trainer.run(save_dir=run, early_stopping_patience=1).stderr)
        self.assertTrue(snapshot_of(run) == before)
        self.trainer.run(save_dir=run)
        self.assert_same_end(run, self.trainer.train())


class EarlyStoppingOnStandIn(harness.OnStandIn, EarlyStopping):
    pass


class Resuming(harness.Test):
    flags = STOPPING
    assert_same_end = EarlyStopping.assert_same_end

    def test_a_run_that_is_cut_after_every_step_ends_as_an_unbroken_one(self):
        """Each cut validates once more, which must not count."""
        want, run = self.trainer.train(), self.folder / "run"
        for steps in range(1, step_of(want, "latest") + 3):
            self.trainer.run(save_dir=run, max_steps=steps)
        self.assert_same_end(run, want)

    def test_a_run_goes_on_from_any_checkpoint_even_one_that_owes_the_last_validation(self):
        want = self.trainer.train(save_every_steps=1, keep_checkpoints=99)
        *earlier, before_last, last = sorted(want.glob("step-*.safetensors"))
        owing = Tensors(last)
        owing.metadata |= {"owes_validation": "1", "plateau_validations": "2"}
        del owing.metadata["mixtrain_crc32"]
        for file in (*earlier[::3], before_last, owing.save(self.folder / "owing.safetensors")):
            run = shutil.copytree(want, self.folder / file.stem)
            shutil.copy(file, run / "latest.safetensors")
            self.assertIn("stopped early", self.trainer.run(save_dir=run).stderr)
            self.assert_same_end(run, want)
            self.assertEqual(results_in(run), results_in(want))

    def test_a_branch_starts_with_all_its_patience(self):
        stopped = self.trainer.train()
        branch = self.trainer.train(resume_model_path=stopped / "latest.safetensors", learning_rate=0)
        self.assertEqual(step_of(branch, "latest"), step_of(stopped, "latest") + 2 * (1 + 3))


harness.main()
