"""Diffusion Planner's recipe and settings files, on the smallest planner."""

import unittest

import harness
from harness import Tensors, column, read_json, read_log, relative_error, results_in

SMALLEST = {
    "model": "diffusion_planner",
    "encoder_mixer_hidden_dim": 8,
    "encoder_mixer_token_dim": 4,
    "encoder_mixer_depth": 0,
    "hidden_dim": 8,
    "num_heads": 2,
    "encoder_fusion_depth": 0,
    "decoder_depth": 1,
    "future_len": 12,
    "num_refine": 4,
    "agent_num": 4,
    "train_set_list": "synthetic:7:1",
    "valid_set_list": "synthetic:2:2",
    "batch_size": 3,
    "train_epochs": 2,
    "learning_rate": 0.1,
}
POSE = {"mean": [10, 0, 0, 0], "std": [20, 20, 1, 1]}
# As its trainer saves them, with fewer of the keys that need no care.
UPSTREAM = {key: value for key, value in SMALLEST.items() if key != "model" and "mixer_" not in key} | {
    "encoder_mixer_depth": 0,
    "exp_name": "a run",
    "notes": "",
    "use_wandb": True,
    "wandb_run_id": None,
    "ddp": True,
    "port": "22323",
    "pin_mem": True,
    "closed_loop_fps": 10,
    "hybrid_loss_omega": 0.1,
    "guidance_scale": 0.5,
    "agent_state_dim": 11,
    "augment_type": "quintic",
    "diffusion_model_type": "x_start",
    "use_velocity_representation": False,
    "coeff_neighbor_collision_loss": 0.0,
    "resume_model_path": None,
    "normalization_file_path": "long gone.json",
    "state_normalizer": {
        key: [[[3, 0, 0, 0] if key == "mean" else v]] + [[v]] * 4 for key, v in POSE.items()
    },
    "observation_normalizer": {"goal_pose": {"mean": [1.0, 2.0, 0.0, 0.0], "std": [5.0, 5.0, 1.0, 1.0]}},
    "major_version": 5,
}
THEIR_FILE = harness.SOURCE.parent / "shared/data/tier4/args.json"


class Smallest(harness.Test):
    def setUp(self):
        super().setUp()
        self.trainer.flags = {"config": self.write_json("smallest.json", SMALLEST)} | (self.flags or {})


class Recipe(Smallest):
    def test_the_rate_changes_by_epoch_and_its_ending_overrides_the_warm_up(self):
        for epochs, shares in ((16, [0.1, 0.325, 0.55, 0.775, 1, 1]), (12, [0.1, 0.325]), (10, [])):
            rates = column(self.trainer.train(train_epochs=epochs, valid_set_list=""), "learning_rate")
            self.assert_close(
                rates, [0.1 * share for share in shares + [0.1] * 5 + [0.01] * 5 for _ in range(2)], 1e-7
            )

    def test_a_run_too_short_for_the_whole_rate_says_so(self):
        for epochs, short in ((10, True), (11, False)):
            said = self.trainer.run(train_epochs=epochs, max_steps=1, save_dir=f"run{epochs}").stderr
            self.assertEqual("never reaches learning_rate" in said, short)

    def test_a_checkpoint_names_its_model(self):
        save_dir = self.trainer.train()
        want = self.trainer.figures("eval", save_dir=save_dir)
        self.trainer.flags = {"config": None, "valid_set_list": SMALLEST["valid_set_list"], "batch_size": 3}
        for start in ({"save_dir": save_dir}, {"init_model_path": save_dir / "best.safetensors"}):
            self.assertEqual(self.trainer.figures("eval", **start), want)

    def test_an_epoch_drops_its_last_partial_batch_and_may_be_thinned(self):
        self.assertEqual(column(self.trainer.train(), "samples"), [3] * 4)
        self.assertEqual(column(self.trainer.train(drop_last=False), "samples"), [3, 3, 1] * 2)
        self.assert_refused(["gives 2 samples", "batch of 3", "drop_last"], train_subsample_step=4)

    def test_thinning_keeps_every_nth_scene(self):
        flags = {"config": harness.CONFIG, "valid_set_list": "", "max_steps": 1}
        kept = self.trainer.train(train_set_list=self.write_json("kept.json", harness.SCENES[::2]), **flags)
        packed = self.folder / "all.pack"
        self.trainer.run(
            "pack",
            config=harness.CONFIG,
            train_set_list=harness.CASE / "valid.json",
            train_subsample_step=2,
            out=packed,
        )
        for every in (harness.CASE / "valid.json", packed):
            self.assertEqual(
                results_in(self.trainer.train(train_set_list=every, train_subsample_step=2, **flags)),
                results_in(kept),
            )

    def test_validation_comes_first_and_the_least_lateral_error_is_best(self):
        save_dir = self.trainer.train(train_epochs=12, save_utd=5, lr_schedule="constant")
        rows = [row for row in read_log(save_dir) if "valid_ade" in row]
        self.assertEqual([row["step"] for row in rows], list(range(0, 25, 2)))
        self.assertEqual(rows[0]["valid_ade"], rows[0]["valid_ema_ade"])
        best = min(rows[1:], key=lambda row: row["valid_ego_position_lat_loss"])
        self.assertEqual(int(Tensors(save_dir / "best.safetensors").metadata["step"]), best["step"])
        kept = {path.name: Tensors(path).metadata["step"] for path in save_dir.glob("epoch-*")}
        self.assertEqual(kept, {"epoch-0005.safetensors": "10", "epoch-0010.safetensors": "20"})

    def test_augmentation_changes_with_the_epoch_and_not_with_the_workers(self):
        flags = {
            "shuffle": False,
            "learning_rate": 0,
            "augment_prob": 1,
            "batch_size": 7,
            "valid_set_list": "",
        }
        one, three, plain = (
            column(self.trainer.train(**flags, **more), "ego_planning_loss")
            for more in ({"num_workers": 1}, {"num_workers": 3}, {"use_data_augment": False})
        )
        self.assertEqual(one, three)
        # The untrained model gives zeros, so the loss shows the targets alone.
        self.assertEqual(plain[0], plain[1])
        self.assertEqual(len({*one, plain[0]}), 3)

    def test_an_encoder_alone_is_a_start(self):
        shared = {
            key: v for key, v in SMALLEST.items() if key not in ("model", "decoder_depth", "num_refine")
        }
        encoder = self.trainer.train(config=self.write_json("encoder.json", shared)) / "best.safetensors"
        self.assertIn(
            "no decoder.* tensors", self.trainer.run(init_model_path=encoder, save_dir="planner").stderr
        )


class Averages(Smallest):
    def test_they_follow_the_weights_and_are_validated_as_weights(self):
        save_dir = self.trainer.train(ema_decay=0.75, max_steps=2, save_every_steps=1)
        first, second = (Tensors(save_dir / f"step-0000000{step}.safetensors") for step in (1, 2))
        weights = [v for name in sorted(second.weights()) for v in second[name]]
        want = [0.75 * old + 0.25 * new for old, new in zip(first.joined("ema."), weights, strict=True)]
        self.assertLess(relative_error(second.joined("ema."), want), 1e-6)
        self.assertGreater(relative_error(second.joined("ema."), weights), 1e-3)

        both, averaged = (
            self.trainer.figures("eval", save_dir=save_dir, use_ema_weights=use) for use in (False, True)
        )
        logged = read_log(save_dir)[-1]
        undefined = "turn_indicator_change_accuracy"  # no scene's indicator changes
        self.assertEqual(
            [both.pop(undefined), both.pop(f"ema_{undefined}"), averaged.pop(undefined)], [None] * 3
        )
        self.assertNotIn(f"valid_{undefined}", logged)
        self.assert_close({name: logged[f"valid_{name}"] for name in both}, both, 1e-7)
        self.assertNotEqual(both["ade"], both["ema_ade"])
        self.assert_close(
            averaged, {name[4:]: v for name, v in both.items() if name.startswith("ema_")}, 1e-7
        )
        self.assertNotIn("ema_ade", averaged)

    def test_a_run_that_began_with_them_is_judged_by_its_own_weights(self):
        start = self.trainer.train() / "best.safetensors"
        save_dir = self.trainer.train(init_model_path=start, use_ema_weights=True, use_ema=False)
        self.assertEqual(
            self.trainer.figures("eval", config=save_dir / "args.json"),
            self.trainer.figures("eval", save_dir=save_dir),
        )

    def test_a_run_that_is_cut_goes_on_to_the_same_bytes(self):
        whole, cut = self.trainer.train(), self.trainer.train(max_steps=2)
        self.trainer.run(config=cut / "args.json", max_steps=0)
        self.assertTrue(
            (cut / "latest.safetensors").read_bytes() == (whole / "latest.safetensors").read_bytes()
        )
        self.assertEqual(results_in(cut), results_in(whole))


class AveragesOnStandIn(harness.OnStandIn, Averages):
    flags = harness.PLAIN  # the stand-in is slow at the fused MLPs, which are 128 wide in any planner


class Settings(Smallest):
    def theirs(self, *without, **changes):
        return self.write_json(
            "args.json", {key: v for key, v in (UPSTREAM | changes).items() if key not in without}
        )

    def test_their_file_trains_with_its_own_normalisers_and_widths(self):
        said = self.trainer.run(config=self.theirs(), save_dir="run").stderr
        self.assertIn("uses bf16", said)
        (ignored,) = (line for line in said.splitlines() if "wandb" in line)
        for key in ("use_wandb", "wandb_run_id", "ddp", "port", "closed_loop_fps"):
            self.assertIn(key, ignored)
        saved = read_json(self.folder / "run/args.json")
        for key in ("state_normalizer", "observation_normalizer", "major_version"):
            self.assertEqual(saved[key], UPSTREAM[key])
        self.assertEqual((saved["encoder_mixer_hidden_dim"], saved["encoder_mixer_token_dim"]), (128, 64))
        self.assertNotIn("normal", self.trainer.run("eval", config=self.folder / "run/args.json").stderr)
        self.assertNotIn("uses bf16", self.trainer.run("plan", config=self.theirs(use_amp=False)).stderr)

    def test_what_would_change_the_result_is_refused_by_name(self):
        for key, value in (
            ("major_version", 4),
            ("diffusion_model_type", "flow_matching"),
            ("use_velocity_representation", True),
            ("coeff_neighbor_collision_loss", 0.5),
            ("augment_type", "bridge"),
            ("agent_state_dim", 12),
            ("coeff_timestep", []),
            ("num_refine", 12),
            ("a_later_key", 1),
        ):
            with self.subTest(key):
                self.assert_refused(["args.json", key], "plan", config=self.theirs(**{key: value}))
        self.assert_refused(["command line", "flow matching"], "plan", diffusion_model_type="flow_matching")
        self.assert_refused(["no major_version"], "plan", config=self.theirs("major_version"))
        self.trainer.run("plan", config=self.theirs(augment_type="bridge", use_data_augment=False))

    def test_normalisers_that_do_not_fit_are_refused(self):
        uneven = {"mean": [[POSE["mean"]]] * 3, "std": [[POSE["std"]]] * 2 + [[[1, 1, 1, 1]]]}
        self.assert_refused(
            ["row 2 of state_normalizer"], "plan", config=self.theirs(state_normalizer=uneven)
        )
        self.assert_refused(["only one of"], "plan", config=self.theirs("observation_normalizer"))
        table = self.write_json("table.json", {"goal_pose": POSE, "ego": POSE})
        self.assert_refused([table, '"neighbor"'], "plan", normalization_file_path=table)

    def test_a_run_of_the_ego_alone_goes_on_from_its_own_file(self):
        table = self.write_json("table.json", {"ego": POSE | {"mean": [3, 0, 0, 0]}, "neighbor": POSE})
        cut = self.trainer.train(normalization_file_path=table, predicted_neighbor_num=0, max_steps=2)
        self.assertIn("resuming", self.trainer.run(config=cut / "args.json", max_steps=0).stderr)

    def test_a_list_may_be_a_flag(self):
        losses = [
            self.trainer.figures("eval", coeff_timestep=text)["ego_planning_loss"]
            for text in ("1", "[2, 2]", "3,3 3")
        ]
        self.assert_close(losses, [n * losses[0] for n in (1, 2, 3)], 1e-6)
        self.assert_refused(["coeff_timestep", "a list of"], "eval", coeff_timestep="1,two")

    def test_averages_that_are_not_there_are_refused(self):
        save_dir = self.trainer.train(use_ema=False)
        self.assertNotIn("valid_ema_ade", read_log(save_dir)[0])
        self.assert_refused(["best.safetensors", "use_ema"], "eval", save_dir=save_dir, use_ema_weights=True)

    @unittest.skipUnless(THEIR_FILE.exists(), "there is no ../shared/data beside the source folder")
    def test_the_file_of_their_defaults(self):
        plan = self.trainer.figures(
            "plan", config=THEIR_FILE, device=None, train_set_list="", valid_set_list=""
        )
        self.assertEqual(plan["parameters"], 14_545_305)


class ProgramsOnStandIn(harness.OnStandIn, Smallest):
    flags = harness.PLAIN

    def test_predict_compiles_no_program_for_the_averages(self):
        save_dir = self.trainer.train(device="cpu", max_steps=1)
        with_averages, without, predicting = (
            self.trainer.report(*words, save_dir=save_dir).calls.count("cudaStreamBeginCapture")
            for words in (["eval"], ["eval", "--use_ema_weights", "true"], ["predict", "--out", "paths.npz"])
        )
        self.assertLess(without, with_averages)
        self.assertEqual(predicting, without)


harness.main()
