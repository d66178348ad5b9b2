"""Checkpoints, and going on from them: exactly in the same folder, or with changes in a new one."""

import json
import random
import shutil
import time
import zlib

import harness
from harness import CASE, DROPOUT, SCENES, WEIGHTS, Tensors, column, read_json, results_in, snapshot_of
from scene_file import read_scene, write_scene

CHECKPOINT = CASE / "checkpoint-format-2.safetensors"
# Four steps to an epoch, the last a short one.
RUN = {"train_set_list": "synthetic:7:1", "valid_set_list": "synthetic:2:2", "batch_size": 2, "shuffle": True}


def steps_kept(save_dir):
    return sorted(int(path.stem[5:]) for path in save_dir.glob("step-*.safetensors"))


class Exactly(harness.Test):
    flags = RUN | DROPOUT | {"train_epochs": 2, "use_amp": True, "micro_batch_size": 1}

    def test_stopping_within_and_between_epochs_changes_no_bit(self):
        want = self.trainer.train()
        for steps in (1, 4, 7):
            self.trainer.run(save_dir="run", max_steps=steps)
        figures = self.trainer.figures(save_dir="run")
        self.assertEqual([figures["steps"], figures["new_steps"]], [8, 1])
        self.assertTrue(
            Tensors(self.folder / "run/latest.safetensors") == Tensors(want / "latest.safetensors")
        )
        self.assertEqual(column(self.folder / "run", "loss"), column(want, "loss"))


class ExactlyOnStandIn(harness.OnStandIn, Exactly):
    flags = Exactly.flags | harness.SHALLOW

    @harness.slow
    def test_the_order_of_threads_changes_no_bit(self):
        files = []
        for seed in (1, 2):
            with harness.stand_in(seed=seed):
                save_dir = self.trainer.train(max_steps=2, **harness.FUSED_SIZES)
            files.append((save_dir / "latest.safetensors").read_bytes())
        self.assertTrue(files[0] == files[1])


class Killed(harness.Test):
    flags = RUN | DROPOUT | {"train_epochs": 250, "save_every_steps": 3}  # the kills take some 70 epochs
    KILLS = 30

    def kill_once(self, save_dir, rng, while_saving):
        """Return whether it left a checkpoint half written."""
        for stale in save_dir.glob("*.partial"):
            stale.unlink()
        rows = harness.lines_in(save_dir / "train_log.tsv") + rng.randrange(1, 8)
        with self.trainer.started(save_dir=save_dir, num_threads=rng.choice((1, 2))) as process:
            if rng.random() < 0.8:  # the rest die as they start
                process.wait_for(lambda: harness.lines_in(save_dir / "train_log.tsv") > rows)
            time.sleep(rng.random() * 0.03)
            if while_saving:
                process.wait_for(lambda: any(save_dir.glob("*.safetensors.partial")))
            process.kill()
            self.assertEqual(process.wait(), -9)
        return any(save_dir.glob("*.safetensors.partial"))

    def test_a_run_killed_at_random_moments_ends_as_an_unbroken_one(self):
        rng, save_dir = random.Random(5), self.folder / "killed"
        within_saves = sum(self.kill_once(save_dir, rng, kill % 3 == 0) for kill in range(self.KILLS))
        self.assertGreater(within_saves, 2)
        self.trainer.run(save_dir=save_dir)
        want = self.trainer.train()
        self.assertEqual(column(save_dir, "step"), list(range(1, 1001)))
        self.assertEqual(results_in(save_dir), results_in(want))
        self.assertEqual(steps_kept(save_dir), [993, 996, 999])
        for path in want.glob("*.safetensors"):
            self.assertTrue((save_dir / path.name).read_bytes() == path.read_bytes(), path.name)


class SameFolder(harness.Test):
    flags = RUN | {"train_epochs": 2, "save_dir": "run"}

    def setUp(self):
        super().setUp()
        self.run_folder = self.folder / "run"

    def assert_refused_untouched(self, phrases, **flags):
        before = snapshot_of(self.run_folder)
        self.assert_refused(phrases, **flags)
        self.assertTrue(snapshot_of(self.run_folder) == before)

    def test_a_finished_run_trains_and_writes_nothing(self):
        self.trainer.run()
        before = snapshot_of(self.run_folder)
        for flags in ({}, {"max_steps": 3}, {"config": "run/args.json"}):
            done = self.trainer.run("--json", **flags)
            self.assertIn("nothing to train", done.stderr)
            self.assertEqual([json.loads(done.stdout)[name] for name in ("steps", "new_steps")], [8, 0])
        self.assertTrue(snapshot_of(self.run_folder) == before)

    def test_a_longer_run_is_the_run_that_was_long_from_the_start(self):
        flags = {"lr_schedule": "constant"}
        self.trainer.run(**flags)
        self.trainer.run(train_epochs=3, **flags)
        want = self.trainer.train(train_epochs=3, **flags)
        self.assertTrue(
            (self.run_folder / "latest.safetensors").read_bytes()
            == (want / "latest.safetensors").read_bytes()
        )
        self.assertEqual(results_in(self.run_folder), results_in(want))
        self.assertEqual(read_json(self.run_folder / "args.json")["train_epochs"], 3)

    def test_what_would_change_the_result_is_refused_and_shown(self):
        self.trainer.run(max_steps=2)
        copy = Tensors(WEIGHTS).save(self.folder / "other.safetensors")
        for flags, phrase in (
            (
                {"learning_rate": 0.01, "seed": 1},
                "seed is 1, but was 3407; learning_rate is 0.01, but was 0.003",
            ),
            ({"hidden_dim": 24}, "hidden_dim is 24, but was 18"),
            ({"train_epochs": 1}, "train_epochs is 1, but was 2"),
            ({"micro_batch_size": 1}, "micro_batch_size is 1, but was 2"),
            ({"train_set_list": "synthetic:8:1"}, 'train_set_list is {"samples": 8'),
            ({"train_set_list": "synthetic:7:2"}, "fingerprint"),
            ({"valid_set_list": ""}, "valid_set_list is unset"),
            ({"normalization_file_path": CASE / "normalization.json"}, "the normalization of"),
            ({"init_model_path": copy}, f'init_model_path is "{copy}"'),
            ({"resume_model_path": "run/best.safetensors"}, "resume_model_path is"),
        ):
            with self.subTest(flags):
                self.assert_refused_untouched([phrase, "at step 2", "--resume_model_path"], **flags)

    def test_what_cannot_change_it_is_allowed(self):
        self.trainer.run(max_steps=2)
        flags = {"num_threads": 3, "num_workers": 2, "save_every_steps": 1, "memory_budget": "1GiB"}
        flags["init_model_path"] = shutil.copy(WEIGHTS, self.folder / "moved.safetensors")
        self.trainer.run(skip_bad_samples=True, resume_model_path="run/latest.safetensors", **flags)
        self.assertEqual(column(self.run_folder, "loss"), column(self.trainer.train(), "loss"))

    def test_data_may_be_moved_or_packed_but_not_changed(self):
        (self.folder / "a").mkdir()
        for scene in SCENES:
            shutil.copy(scene, self.folder / "a")
        self.trainer.run(train_set_list="a", max_steps=1)
        (self.folder / "a").rename(self.folder / "b")
        self.trainer.run(train_set_list="b", max_steps=2)
        self.trainer.run("pack", train_set_list="b", out="b.pack")
        self.trainer.run(train_set_list="b.pack", max_steps=3)
        scene = read_scene(SCENES[1])
        scene["ego_shape"].values[1] += 0.5
        write_scene(self.folder / "b/scene1.npz", scene)
        self.assert_refused_untouched(["train_set_list", "fingerprint"], train_set_list="b")

    def test_the_first_weights_and_the_sizes_they_gave_are_no_longer_needed(self):
        settings = {
            key: v for key, v in read_json(harness.CONFIG).items() if "_dim" not in key and "depth" not in key
        }
        flags = {"config": self.write_json("sizeless.json", settings), "init_model_path": "first.safetensors"}
        shutil.copy(WEIGHTS, self.folder / "first.safetensors")
        self.trainer.run(max_steps=2, **flags)
        (self.folder / "first.safetensors").unlink()
        self.trainer.run(**flags)
        self.assertEqual(column(self.run_folder, "loss"), column(self.trainer.train(), "loss"))

    def test_only_the_newest_periodic_checkpoints_are_kept(self):
        self.trainer.run(save_every_steps=2, keep_checkpoints=2, max_steps=7)
        self.assertEqual(steps_kept(self.run_folder), [4, 6])
        self.trainer.run(save_every_steps=2, keep_checkpoints=1)
        self.assertEqual(steps_kept(self.run_folder), [8])
        self.assertEqual(steps_kept(self.trainer.train(save_every_steps=2, keep_checkpoints=0)), [])

    def test_another_checkpoint_can_stand_in_for_the_latest(self):
        self.trainer.run(save_every_steps=3)
        latest, want = self.run_folder / "latest.safetensors", results_in(self.run_folder)
        whole = latest.read_bytes()
        latest.unlink()
        self.assert_refused_untouched(["has checkpoints but no latest.safetensors", "copy one"])
        shutil.copy(self.run_folder / "step-00000003.safetensors", latest)
        self.trainer.run()
        self.assertTrue(latest.read_bytes() == whole)
        self.assertEqual(results_in(self.run_folder), want)

    def test_going_back_loses_no_later_checkpoint_and_writes_through_no_link(self):
        self.trainer.run(save_every_steps=1, keep_checkpoints=9)
        archived = (self.run_folder / "step-00000001.safetensors").rename(self.folder / "archived")
        before = {path: path.read_bytes() for path in (archived, self.run_folder / "best.safetensors")}
        self.assertEqual(Tensors(self.run_folder / "best.safetensors").metadata["step"], "8")
        (self.run_folder / "latest.safetensors").unlink()
        (self.run_folder / "latest.safetensors").symlink_to(archived)
        self.trainer.run(save_every_steps=1, keep_checkpoints=2, max_steps=4)
        self.assertEqual(steps_kept(self.run_folder), [3, 4, 5, 6, 7, 8])
        self.assertTrue(all(path.read_bytes() == contents for path, contents in before.items()))

    def test_a_copied_folders_settings_speak_of_the_copy(self):
        self.trainer.run(max_steps=2)
        before, copy = snapshot_of(self.run_folder), shutil.copytree(self.run_folder, self.folder / "copy")
        flags = {"config": "copy/args.json", "save_dir": None}
        self.trainer.run(max_steps=8, **flags)
        self.assertTrue(snapshot_of(self.run_folder) == before)
        self.assertEqual(self.trainer.figures("eval", **flags)["ade"], min(column(copy, "valid_ade")))

    def test_a_damaged_checkpoint_is_refused_with_the_cause(self):
        self.trainer.run(max_steps=2)
        latest = self.run_folder / "latest.safetensors"
        whole = latest.read_bytes()
        self.trainer.memory_cap = 2**30
        for contents, phrase in (
            (whole[:-1], "truncated"),
            (whole[:500], "truncated"),
            (b"", "empty"),
            (whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], "its checksum is"),
            (whole.replace(b'"step":"2"', b'"step":"3"'), "its checksum is"),
            (whole[:3] + b"\x7f" + whole[4:], "header claims"),
            (bytes(len(whole)), "not a safetensors file"),
            (WEIGHTS.read_bytes(), "holds only weights"),
        ):
            with self.subTest(phrase):
                latest.write_bytes(contents)
                self.assert_refused_untouched([latest, phrase])

    def test_two_runs_cannot_share_a_folder(self):
        with self.trainer.started(train_epochs=100_000) as process:
            process.wait_for(lambda: harness.lines_in(self.run_folder / "train_log.tsv") > 1)
            self.assert_refused([self.run_folder, "in use by another run"], train_epochs=100_000)
            self.assertIsNone(process.poll())

    def test_a_log_that_only_lacks_columns_gains_them(self):
        self.trainer.run(max_steps=2)
        (self.run_folder / "train_log.tsv").write_text("step\tvalid_ade\tloss\n1\t\t5\n2\t7\t6\n3\t8")
        self.trainer.run(max_steps=3)
        *old, new = harness.read_log(self.run_folder)
        self.assertEqual(old, [{"step": 1, "loss": 5}, {"step": 2, "valid_ade": 7, "loss": 6}])
        self.assertEqual(new["step"], 3)
        self.assertFalse([*self.run_folder.glob("train_log.tsv.*")])

    def test_a_log_with_other_columns_is_set_aside(self):
        self.trainer.run(max_steps=2)
        (self.run_folder / "train_log.tsv").write_text("step\told\n1\t5\n")
        self.trainer.run(max_steps=3)
        self.assertEqual(column(self.run_folder, "step"), [3])
        self.assertEqual((self.run_folder / "train_log.tsv.up-to-2").read_text(), "step\told\n1\t5\n")


class NewFolder(harness.Test):
    flags = RUN | DROPOUT | {"train_epochs": 2, "lr_schedule": "constant", "warm_up_epoch": 0}

    def setUp(self):
        super().setUp()
        self.first = self.trainer.train(save_every_steps=3, keep_checkpoints=9)
        self.checkpoint = self.first / "step-00000006.safetensors"

    def test_with_the_same_settings_it_is_the_same_run_and_resumes_itself(self):
        for steps in (7, 8):
            self.trainer.run(resume_model_path=self.checkpoint, save_dir="run", max_steps=steps)
        self.assertEqual(column(self.folder / "run", "loss"), column(self.first, "loss")[6:])
        self.assertTrue(
            Tensors(self.folder / "run/latest.safetensors") == Tensors(self.first / "latest.safetensors")
        )

    def test_a_new_rate_is_taken_and_shown(self):
        done = self.trainer.run(resume_model_path=self.checkpoint, save_dir="run", learning_rate=0)
        self.assertIn("learning_rate is 0.0, but was 0.003", done.stderr)
        got, was = Tensors(self.folder / "run/best.safetensors"), Tensors(self.checkpoint)
        self.assertTrue(got.weights() == was.weights())
        self.assertEqual([got.metadata["updates"], was.metadata["updates"]], ["8", "6"])

    def test_new_data_starts_its_epoch_and_a_new_batch_keeps_the_place(self):
        for flags, samples in (
            ({"train_set_list": "synthetic:5"}, [2, 2, 1]),
            ({"batch_size": 1}, [1, 1, 1]),
        ):
            save_dir = self.trainer.train(resume_model_path=self.checkpoint, **flags)
            got = [column(save_dir, name) for name in ("step", "epoch", "samples")]
            self.assertEqual(got, [[7, 8, 9], [2, 2, 2], samples])

    def test_where_an_earlier_run_began_yields_to_the_user_and_to_results(self):
        branch = self.trainer.train(config=self.first / "args.json", resume_model_path=self.checkpoint)
        got = self.trainer.figures("eval", config=self.first / "args.json", save_dir=branch)
        self.assertEqual([got["ade"]], column(branch, "valid_ade"))
        anew = self.trainer.train(config=branch / "args.json", init_model_path=branch / "best.safetensors")
        self.assertEqual(column(anew, "step")[0], 1)

    def test_a_branch_with_no_steps_left_is_refused(self):
        self.assert_refused(
            ["at step 8", "raise train_epochs"], resume_model_path=self.first / "latest.safetensors"
        )

    def test_other_sizes_and_bare_weights_are_refused(self):
        self.assert_refused(["but the settings make it"], resume_model_path=self.checkpoint, hidden_dim=24)
        self.assert_refused([WEIGHTS, "holds only weights", "init_model_path"], resume_model_path=WEIGHTS)


class Format(harness.Test):
    def test_it_has_the_state_the_settings_and_a_plain_crc32(self):
        table = CASE / "normalization.json"
        path = self.trainer.train(max_steps=3, normalization_file_path=table) / "latest.safetensors"
        file = Tensors(path)
        names = {
            prefix + name
            for name in Tensors(WEIGHTS)
            for prefix in ("", "optimizer.exp_avg.", "optimizer.exp_avg_sq.")
        }
        self.assertEqual(set(file), names)
        want = {"mixtrain_format": "2", "step": "3", "epoch": "1", "position": "3", "updates": "3"}
        self.assertEqual({name: file.metadata[name] for name in want}, want)
        self.assert_close(float(file.metadata["best_metric"]), min(column(path.parent, "valid_ade")), 1e-8)
        recipe = json.loads(file.metadata["recipe"])
        self.assertEqual(recipe["settings"]["adam_beta1"], 0.85)
        self.assertEqual(set(recipe["normalization"]), set(read_json(table)) - {"ego", "neighbor"})
        digits = file.metadata["mixtrain_crc32"]
        self.assertEqual(zlib.crc32(path.read_bytes().replace(digits.encode(), b"0" * 8, 1)), int(digits, 16))

    def test_a_checkpoint_alone_gives_its_models_settings_and_normalization(self):
        save_dir = self.trainer.train(max_steps=1, normalization_file_path=CASE / "normalization.json")
        alone = {"init_model_path": save_dir / "best.safetensors", "valid_set_list": CASE / "valid.json"}
        got = self.trainer.figures("eval", config=None, use_amp=False, **alone)
        self.assert_close([got["loss"]], column(save_dir, "valid_loss"), 1e-6)

    def test_version_2_still_resumes(self):
        """tests/fixtures/case/README.md says how the file was made."""
        flags = {"config": CASE / "checkpoint-format-2-no-dropout.json", "max_steps": 6}
        resumed, whole = (
            self.trainer.train(
                resume_model_path=CASE / "checkpoint-format-2-no-dropout.safetensors", **flags
            ),
            self.trainer.train(**flags),
        )
        self.assert_close(column(resumed, "loss"), column(whole, "loss")[3:], 1e-5)
        got, want = (Tensors(folder / "latest.safetensors").joined("") for folder in (resumed, whole))
        self.assertLess(harness.relative_error(got, want), 1e-4)

    def test_a_folder_of_version_2_goes_on(self):
        """Its fingerprints and settings still compare equal."""
        flags = {"config": CASE / "checkpoint-format-2.json", "max_steps": 6}
        resumed = self.trainer.train(resume_model_path=CHECKPOINT, **flags)
        self.assertEqual(column(resumed, "step"), [4, 5, 6])
        unmoved = self.trainer.train(resume_model_path=CHECKPOINT, learning_rate=0, **flags)
        self.assertTrue(Tensors(unmoved / "latest.safetensors").weights() == Tensors(CHECKPOINT).weights())
        old = self.write_json("old/run.json", {"mixtrain": "0.1.0"}).parent
        shutil.copy(CHECKPOINT, old / "latest.safetensors")
        self.trainer.run(save_dir=old, **flags)
        self.assertEqual(column(old, "loss"), column(resumed, "loss"))


harness.main()
