"""Several ranks of MPI compute what one process does, and keep one run's folder."""

import json
import os
import subprocess
import unittest

import harness
from harness import DROPOUT, SCENES, Tensors, column, relative_error, results_in
from mpirun import OnCards, Ranks, needs_mpi
from scene_file import read_scene, write_scene

# Batches of 5, 5 and 1, so that shares differ and some are empty.
RUN = {
    "train_set_list": "synthetic:11:1",
    "valid_set_list": "synthetic:7:2",
    "batch_size": 5,
    "shuffle": True,
}
SCENE = DROPOUT | harness.SHALLOW | {"hidden_dim": 32, "num_heads": 2}
PLANNER = SCENE | {"decoder_depth": 1, "decoder_drop_path_rate": 0.1}
MODELS = {
    "scene_encoder": SCENE,
    "diffusion_planner": PLANNER | {"predicted_neighbor_num": 11, "use_data_augment": True, "num_samples": 2},
    "token_planner": PLANNER | {"tokenizer_scale": 2, "max_action_tokens": 12},
    "sequence_mixer": {
        **{"config": None, "use_amp": False, "task": "sequence", "num_tokens": 6, "out_tokens": 3},
        **{"hidden_dim": 16, "mixer_depth": 1, "proj_drop_rate": 0.1, "head_drop_rate": 0.1},
    },
    "patch_mixer": {
        **{"config": None, "use_amp": False, "image_height": 9, "image_width": 6, "patch_size": 3},
        **{"hidden_dim": 32, "mixer_depth": 1, "proj_drop_rate": 0.1, "drop_path_rate": 0.1},
        **{"flip_prob": 0.5, "crop_padding": 1, "mixup_alpha": 1, "label_smoothing": 0.1},
    },
}
# The weights stay, so the first moments are a mix of all steps' gradients, each of the same weights.
ONLY_GRADIENTS = {"learning_rate": 0, "adam_beta1": 0.5, "max_grad_norm": 0, "train_epochs": 1}


def latest(save_dir):
    return (save_dir / "latest.safetensors").read_bytes()


class RanksTest(harness.Test):
    flags = RUN | SCENE | {"train_epochs": 2}

    def on(self, ranks):
        return Ranks(self.trainer, ranks)

    def assert_same_log(self, got, want, tolerance=1e-4):
        got, want = results_in(got), results_in(want)
        self.assertEqual([list(row) for row in got], [list(row) for row in want])
        for row, wanted in zip(got, want, strict=True):
            self.assert_close(row, {name: v for name, v in wanted.items() if v == v}, tolerance)

    def assert_same_gradients(self, ranks, **flags):
        """Start from a few steps of training, since some layers begin as zeros."""
        trained = self.trainer.train(**flags | {"learning_rate": 0.01, "warm_up_epoch": 0, "max_steps": 2})
        flags |= ONLY_GRADIENTS | {"init_model_path": trained / "latest.safetensors"}
        want = self.trainer.train(**flags)
        for count in ranks:
            got = self.on(count).train(**flags)
            moments = [
                Tensors(run / "latest.safetensors").joined("optimizer.exp_avg.") for run in (got, want)
            ]
            print(f"{flags.get('model', '')} on {count} ranks: {relative_error(*moments):.1e}")
            self.assertLess(relative_error(*moments), 1e-5)
            self.assert_close(column(got, "gradient_norm"), column(want, "gradient_norm"), 1e-5)
            self.assert_same_log(got, want)


@needs_mpi
class Gradients(RanksTest):
    flags = RUN
    rank_counts = (2, 3, 4)

    def test_every_model_gets_the_gradients_and_metrics_of_one_process(self):
        for model, flags in MODELS.items():
            with self.subTest(model):
                self.assert_same_gradients(self.rank_counts, model=model, **flags)

    def test_ranks_may_have_different_numbers_of_micro_batches(self):
        self.assert_same_gradients(self.rank_counts[:1], **SCENE, micro_batch_size=1, use_ema=True)

    def test_frozen_parameters_and_groups(self):
        flags = {"freeze": "encoder.lane_encoder.,encoder.fusion.norm.", "lr_multipliers": "head.=2"}
        self.assert_same_gradients(self.rank_counts[-1:], **SCENE, **flags)

    def test_a_weighted_list(self):
        members = [{"path": "synthetic:8:1", "weight": 1}, {"path": "synthetic:3:5", "weight": 4}]
        self.assert_same_gradients(
            self.rank_counts[-1:], **SCENE, train_set_list=self.write_json("mix.json", members)
        )

    def test_two_runs_give_the_same_bits_whatever_their_threads(self):
        flags = SCENE | {"train_epochs": 2, "use_amp": True, "use_ema": True}
        for count in self.rank_counts:
            first, second = (self.on(count).train(**flags, num_workers=n) for n in (1, 3))
            self.assertTrue(latest(first) == latest(second))
            self.assertEqual(results_in(first), results_in(second))


@needs_mpi
class OneRun(RanksTest):
    def broken_list(self, name, places, count=11):
        """A list of scenes, with a file that is none at each of `places`."""
        for place in places:
            (self.folder / f"{name}{place}.npz").write_text("no scene")
        files = [self.folder / f"{name}{i}.npz" if i in places else SCENES[i % 3] for i in range(count)]
        return self.write_json(f"{name}.json", files)

    def test_one_rank_speaks_and_the_folder_has_the_same_files(self):
        flags = {"use_ema": True, "validate_first": True, "validate_every_steps": 2, "save_every_steps": 2}
        want = self.trainer.train(**flags)
        done = self.on(3).run("--json", save_dir="run", **flags)
        self.assertEqual(json.loads(done.stdout)["steps"], 6)
        self.assertEqual(done.stderr.count("3 ranks share each batch"), 1)
        self.assertEqual(done.stderr.count("validation:"), 4)
        self.assertEqual(*(sorted(p.name for p in run.iterdir()) for run in (self.folder / "run", want)))
        self.assert_same_log(self.folder / "run", want)

    def test_a_batch_may_be_smaller_than_the_number_of_ranks(self):
        flags = {"batch_size": 2, "valid_set_list": "synthetic:1:2", "max_steps": 3}
        self.assert_same_log(self.on(4).train(**flags), self.trainer.train(**flags))

    def test_skipped_samples_of_all_ranks_are_listed_as_by_one_process(self):
        flags = {"skip_bad_samples": True, "shuffle": False, "train_epochs": 1}
        flags["train_set_list"] = self.broken_list("train", (0, 3, 8, 10))
        flags["valid_set_list"] = self.broken_list("valid", (1, 6), 7)
        got, want = self.on(3).train(**flags), self.trainer.train(**flags)
        self.assertEqual(column(got, "skipped_samples"), [2, 1, 1])
        self.assertEqual(column(got, "valid_samples"), [5])
        self.assertEqual(*((run / "skipped_samples.tsv").read_text() for run in (got, want)))
        self.assert_same_log(got, want)

    def test_all_skip_an_update_that_is_not_finite_on_one(self):
        scene = read_scene(SCENES[1])
        scene["ego_agent_future"].values[0] = scene["ego_agent_past"].values[-3] = -3e38
        exploding = write_scene(self.folder / "exploding.npz", scene)
        flags = {"batch_size": 2, "shuffle": False, "valid_set_list": "", "train_epochs": 1}
        flags["train_set_list"] = self.write_json("list.json", [*SCENES, exploding, *SCENES[:2]])
        got, want = self.on(2).train(**flags), self.trainer.train(**flags)
        self.assertEqual(harness.lines_in(got / "skipped_samples.tsv"), 1 + 2)
        self.assertEqual(*((run / "skipped_samples.tsv").read_text() for run in (got, want)))
        self.assert_close(column(got, "loss")[::2], column(want, "loss")[::2], 1e-4)
        flags |= {"train_set_list": self.write_json("two.json", [SCENES[0], exploding]), "train_epochs": 20}
        done = self.on(2).run(status=1, save_dir="diverged", **flags)
        self.assertEqual(done.stderr.count("not finite in 10 steps in a row"), 1)
        self.assertIn(str(exploding), done.stderr)

    def test_all_stop_early_together_and_keep_the_best(self):
        flags = {"train_epochs": 9, "early_stopping_patience": 2, "early_stopping_min_delta": 1e6}
        got, want = self.on(2).train(**flags), self.trainer.train(**flags)
        self.assertEqual(column(got, "step")[-1], 9)
        best = [Tensors(run / "best.safetensors").metadata["step"] for run in (got, want)]
        self.assertEqual(*best)

    def test_eval_counts_every_sample_once(self):
        run = self.trainer.train(use_ema=True)
        want = self.trainer.figures("eval", config=run / "args.json", init_model_path=None)
        got = self.on(3).figures("eval", config=run / "args.json", init_model_path=None)
        self.assertEqual(got["samples"], 7)
        self.assert_close(got, want, 1e-5)

    def test_bench_counts_the_whole_batch(self):
        figures = self.on(2).figures("bench", max_steps=1, micro_batch_size=0)
        self.assertEqual([figures["steps"], figures["micro_batch_size"]], [1, 3])
        self.assert_close(figures["samples_per_s"] * figures["step_ms"], 5000, 1e-6)

    def test_a_run_saved_on_four_ranks_goes_on_with_one_and_with_two(self):
        want = self.on(4).train()
        for trainer, count in ((self.trainer, 1), (self.on(2), 2)):
            save_dir = self.on(4).train(max_steps=3)
            done = trainer.run(save_dir=save_dir)
            self.assertIn(
                f"was on 4 ranks, and goes on with {count}, so its rounding may change", done.stderr
            )
            self.assert_same_log(save_dir, want)

    def test_a_run_of_one_process_goes_on_with_three(self):
        save_dir = self.trainer.train(max_steps=3)
        self.assertIn("was on 1 rank, and goes on with 3", self.on(3).run(save_dir=save_dir).stderr)
        self.assert_same_log(save_dir, self.trainer.train())
        self.assertEqual(self.on(3).run(save_dir=save_dir).stderr.count("nothing to train"), 1)

    def test_args_json_records_the_ranks_and_a_replay_on_other_ranks_says_so(self):
        run = self.on(2).train(max_steps=1)
        replay = {"config": run / "args.json", "max_steps": 1}
        self.assertEqual(json.loads(replay["config"].read_text())["mixtrain"]["ranks"], 2)
        self.assertNotIn("rounding", self.on(2).run(save_dir="same", **replay).stderr)
        self.assertTrue(latest(self.folder / "same") == latest(run))
        self.assertIn(
            "was on 2 ranks, and this one is on 1", self.trainer.run(save_dir="one", **replay).stderr
        )


class GradientsOnStandIn(OnCards, Gradients):
    rank_counts = (2,)


class OneRunOnStandIn(OnCards, OneRun):
    flags = OneRun.flags | {"micro_batch_size": 1}


@needs_mpi
class WithoutLauncher(RanksTest):
    plain = os.environ.get("MT_TRAINER_WITHOUT_MPI")

    def needed_by(self, path):
        return subprocess.run(["readelf", "-d", path], capture_output=True, text=True, check=True).stdout

    @harness.needs_shared_library
    def test_only_the_program_needs_mpi(self):
        self.assertIn("libmpi", self.needed_by(harness.TRAINER))
        self.assertNotIn("libmpi", self.needed_by(harness.BUILD / "libmixtrain.so"))

    @unittest.skipUnless(plain, "MT_TRAINER_WITHOUT_MPI is not set")
    def test_a_build_without_mpi_has_the_same_counts_and_bits(self):
        plain = harness.Program(self.plain, self.device, self.folder, self.flags)
        self.assertNotIn("libmpi", self.needed_by(self.plain))
        want = latest(plain.train())
        for trainer in (self.trainer, self.on(1)):
            self.assertEqual(trainer.figures("plan"), plain.figures("plan"))
            self.assertTrue(latest(trainer.train()) == want)


if __name__ == "__main__":
    harness.main()
