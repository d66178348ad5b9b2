"""The training loop: schedules, validation, the memory budget, and gradients that are not finite."""

import math

import harness
from harness import SCENES, WEIGHTS, Tensors, column, read_json, read_log
from scene_file import read_scene, write_scene


class Loop(harness.Test):
    def exploding_scene(self):
        """Every number in it is finite, but the loss is not."""
        scene = read_scene(SCENES[1])
        scene["ego_agent_future"].values[0] = scene["ego_agent_past"].values[-3] = -3e38
        return write_scene(self.folder / "exploding.npz", scene)

    def test_best_and_latest_weights_give_the_logged_validation(self):
        # Fitting one scene soon harms another, so the last epoch is not the best.
        flags = {"train_set_list": SCENES[1], "valid_set_list": SCENES[2], "train_epochs": 5}
        save_dir = self.trainer.train(**flags, learning_rate=0.01, warm_up_epoch=0)
        log = read_log(save_dir)
        best = min(log, key=lambda row: row["valid_ade"])
        self.assertLess(best["step"], log[-1]["step"])
        for row, weights in ((best, ""), (log[-1], save_dir / "latest.safetensors")):
            got = self.trainer.figures("eval", **flags, save_dir=save_dir, init_model_path=weights)
            self.assertEqual(got, {name[6:]: v for name, v in row.items() if name.startswith("valid_")})
            self.assertEqual(
                int(Tensors(weights or save_dir / "best.safetensors").metadata["step"]), row["step"]
            )

    def test_a_gradient_that_is_not_finite_is_skipped(self):
        flags = {"batch_size": 1, "train_epochs": 1, "warm_up_epoch": 0, "lr_schedule": "constant"}
        scenes = self.write_json("with.json", [SCENES[1], self.exploding_scene(), SCENES[2]])
        done = self.trainer.run(train_set_list=scenes, valid_set_list="", save_dir="skipped", **flags)
        self.assertIn("step 2: the gradient is not finite", done.stderr)
        want = self.trainer.train(
            train_set_list=self.write_json("without.json", SCENES[1:]), valid_set_list="", **flags
        )
        got = Tensors(self.folder / "skipped/latest.safetensors")
        self.assertTrue(got == Tensors(want / "latest.safetensors"), "the skipped step left a trace")

    def test_ten_in_a_row_stop_the_run(self):
        flags = {"train_set_list": self.exploding_scene(), "valid_set_list": "", "train_epochs": 30}
        done = self.trainer.run(status=1, save_dir="run", **flags)
        self.assertIn("not finite in 10 steps in a row, up to step 10", done.stderr)
        self.assertEqual(column(self.folder / "run", "step"), list(range(1, 11)))
        self.assertIn(f"which had {flags['train_set_list']};", done.stderr)
        self.assertEqual(harness.lines_in(self.folder / "run/skipped_samples.tsv"), 1 + 10)
        self.assertTrue(Tensors(self.folder / "run/latest.safetensors").weights() == Tensors(WEIGHTS))


class LoopOnStandIn(harness.OnStandIn, Loop):
    pass


class LateFaults(harness.Test):
    def test_a_bad_validation_scene_does_not_lose_the_epoch(self):
        scenes = self.write_json("valid.json", [SCENES[1]] * 64 + ["absent.npz"])
        self.assert_refused([self.folder / "absent.npz"], valid_set_list=scenes, save_dir="run")
        self.assertEqual(column(self.folder / "run", "step"), [1, 2])
        self.assertFalse((self.folder / "run/best.safetensors").exists())
        want = self.trainer.train(valid_set_list="", max_steps=2) / "latest.safetensors"
        self.assertTrue(Tensors(self.folder / "run/latest.safetensors") == Tensors(want))


class Schedules(harness.Test):
    def rates(self, **flags):
        flags = {"learning_rate": 1e-3, "train_epochs": 3, "warm_up_epoch": 1, "valid_set_list": ""} | flags
        return [1e3 * rate for rate in column(self.trainer.train(**flags), "learning_rate")]

    def test_each_schedule(self):
        root = math.sqrt(0.5)
        self.assert_close(self.rates(lr_schedule="constant"), [0.5, 1, 1, 1, 1, 1], 1e-8)
        self.assert_close(self.rates(lr_schedule="linear"), [0.5, 1, 1, 0.75, 0.5, 0.25], 1e-8)
        self.assert_close(
            self.rates(lr_schedule="cosine"), [0.5, 1, 1, (1 + root) / 2, 0.5, (1 - root) / 2], 1e-8
        )

    def test_warm_up_may_be_absent_a_fraction_or_longer_than_the_run(self):
        self.assert_close(self.rates(warm_up_epoch=0, train_epochs=1), [1, 0.5], 1e-8)
        self.assert_close(self.rates(warm_up_epoch=1.5, train_epochs=2), [1 / 3, 2 / 3, 1, 1], 1e-8)
        self.assert_close(self.rates(warm_up_epoch=5, train_epochs=1), [0.1, 0.2], 1e-8)

    def test_max_steps_cuts_the_schedule_short_and_still_validates(self):
        whole, cut = self.trainer.train(train_epochs=3), self.trainer.train(train_epochs=3, max_steps=5)
        for name in ("learning_rate", "loss"):
            self.assertEqual(column(cut, name), column(whole, name)[:5])
        self.assertEqual([row["step"] for row in read_log(cut) if "valid_loss" in row], [2, 4, 5])

    def test_each_step_draws_its_own_dropout(self):
        flags = {"train_set_list": SCENES[2], "valid_set_list": "", "learning_rate": 0, "train_epochs": 4}
        self.assertEqual(len(set(column(self.trainer.train(**flags), "loss"))), 1)
        self.assertEqual(len(set(column(self.trainer.train(**flags, **harness.DROPOUT), "loss"))), 4)


class MemoryBudget(harness.Test):
    def plan(self, **flags):
        return self.trainer.figures("plan", train_set_list="synthetic:64", batch_size=64, **flags)

    def test_it_chooses_the_fewest_equal_micro_batches_that_fit(self):
        self.assertEqual(self.plan()["micro_batch_size"], 64)
        budget = self.plan(micro_batch_size=26)["arena_bytes"]
        plan = self.plan(memory_budget=budget)
        self.assertEqual(plan["micro_batch_size"], 22)
        self.assertLessEqual(plan["arena_bytes"], budget)

    def test_the_run_follows_the_plan_and_learns_the_same(self):
        budget = self.plan(micro_batch_size=26)["arena_bytes"]
        flags = {"train_set_list": "synthetic:64", "batch_size": 64, "max_steps": 2}
        split, whole = self.trainer.train(memory_budget=budget, **flags), self.trainer.train(**flags)
        record, plan = read_json(split / "run.json"), self.plan(memory_budget=budget)
        for name in ("arena_bytes", "micro_batch_size"):
            self.assertEqual(record[name], plan[name])
        self.assert_close(column(split, "loss"), column(whole, "loss"), 2e-6)

    def test_what_cannot_fit_is_refused(self):
        self.assert_refused(["memory_budget is 1.0 MiB", "even one sample"], "plan", memory_budget="1MiB")
        flags = {"train_set_list": "synthetic:64", "batch_size": 64, "micro_batch_size": 64}
        self.assert_refused(
            ["micro_batch_size 64 needs", "lower it to"], "plan", memory_budget="12MiB", **flags
        )


class Learning(harness.Test):
    def test_a_short_demo_beats_constant_velocity(self):
        result = self.trainer.figures(
            config=harness.SOURCE / "models/scene_encoder/demo.json",
            train_set_list="synthetic:1024:1",
            valid_set_list="synthetic:64:2",
            train_epochs=2,
            batch_size=16,
        )
        self.assertLess(result["ade"], 0.5 * result["constant_velocity_ade"])

    def test_the_smallest_sizes_train(self):
        points = ("future_len", "lane_len", "route_len", "polygon_len", "line_string_len")
        slots = ("agent_num", "static_objects_num", "lane_num", "route_num", "polygon_num", "line_string_num")
        widths = ("hidden_dim", "num_heads", "encoder_mixer_hidden_dim", "encoder_mixer_token_dim")
        for flags in (
            dict.fromkeys(widths, 1) | {"use_rope": False},
            {"encoder_mixer_depth": 0, "encoder_fusion_depth": 0},
            dict.fromkeys(points + slots, 1) | {"time_len": 2},
        ):
            with self.subTest(flags):
                data = {"train_set_list": "synthetic:3", "valid_set_list": "", "init_model_path": ""}
                losses = column(self.trainer.train(learning_rate=1e-4, use_amp=True, **data, **flags), "loss")
                self.assertLess(losses[-1], losses[0])


harness.main()
