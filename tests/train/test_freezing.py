"""freeze, lr_multipliers and decay_norms_and_biases: what is trained, at what cost, and its checkpoints."""

import random

import harness
from harness import CASE, DROPOUT, FUSED_SIZES, PLAIN, WEIGHTS, Tensors, column, relative_error, results_in

DENSE_SCENE = harness.SOURCE / "tools/benchmark/scene.npz"
CLASSIFIER = CASE / "checkpoint-format-2-no-dropout.json"
FIRST_MOMENT = "optimizer.exp_avg."
STEADY = {"lr_schedule": "constant", "warm_up_epoch": 0}
SCENES = FUSED_SIZES | DROPOUT | {"encoder_fusion_depth": 2}
SYNTHETIC = {"config": None, "train_set_list": "synthetic:2:1", "batch_size": 2}
FEW_SLOTS = {"agent_num": 3, "lane_num": 4, "route_num": 2, "polygon_num": 1, "line_string_num": 2}
DECODING = SYNTHETIC | SCENES | FEW_SLOTS | {"encoder_fusion_depth": 1, "decoder_depth": 1}
MODELS = {
    "scenes": SYNTHETIC | SCENES | FEW_SLOTS,
    # These MLPs are too wide for a GPU's fused Mixer, so their GELU and dropout are a chain.
    "wide scenes": SYNTHETIC | SCENES | FEW_SLOTS | harness.WIDE_MLPS | {"encoder_fusion_depth": 1},
    "planner": DECODING | {"model": "diffusion_planner"},
    "tokens": DECODING | {"model": "token_planner", "max_action_tokens": 8},
    "images": SYNTHETIC
    | {"model": "patch_mixer", "hidden_dim": 32, "num_heads": 1, "mixer_depth": 1, "attention_depth": 1}
    | {"patch_size": 2, "image_height": 4, "image_width": 4, "drop_path_rate": 0.1},
}


def latest(save_dir):
    return Tensors(save_dir / "latest.safetensors")


def with_moments(tensors):
    return {name.removeprefix(FIRST_MOMENT) for name in tensors if name.startswith(FIRST_MOMENT)}


class AnySubset(harness.Test):
    """Without clipping, freezing must change no other tensor's gradient, which its first moment shows."""

    flags = STEADY | {"valid_set_list": "", "max_grad_norm": 0, "learning_rate": 0.01}
    tolerance = 0

    def subsets(self, names, rng):
        """Yield sets of names to freeze. The names come in the order of the forward pass."""
        yield {name for name in names if rng.random() < 0.5}
        yield set(names[: rng.randrange(1, len(names))])
        yield set(names) - {rng.choice(names[: len(names) // 2])}
        yield {name for name in names if not name.endswith("bias")}
        yield {name for name in names if name.endswith("bias")}

    def check(self, model, most_subsets=None, **flags):
        flags = MODELS[model] | {"use_amp": True} | flags
        # After one step no layer is zero any more, so gradients reach those before it.
        flags["init_model_path"] = self.trainer.train(max_steps=1, **flags) / "latest.safetensors"
        start = Tensors(flags["init_model_path"]).weights()
        want = latest(self.trainer.train(max_steps=1, **flags))
        subsets = list(self.subsets(list(start), random.Random(model)))
        for number, frozen in enumerate(subsets[:most_subsets]):
            with self.subTest(model=model, subset=number):
                got = latest(self.trainer.train(max_steps=1, freeze=",".join(sorted(frozen)), **flags))
                self.assertEqual(with_moments(got), start.keys() - frozen)
                self.assertEqual([name for name in frozen if got[name] != start[name]], [])
                for name in start.keys() - frozen:
                    ours, theirs = got[FIRST_MOMENT + name], want[FIRST_MOMENT + name]
                    if ours != theirs:
                        self.assertLess(relative_error(ours, theirs), self.tolerance, name)

    def test_every_model(self):
        for model in MODELS.keys() - {"wide scenes"}:
            self.check(model, 2)

    @harness.slow
    def test_more_subsets_and_plain_kernels(self):
        for model in MODELS:
            self.check(model)
        self.check("planner", use_amp=False, **PLAIN)


class AnySubsetOnStandIn(harness.OnStandIn, AnySubset, slow_tests=["test_every_model"]):
    # A layer that no longer shares a launch has another kernel, which rounds to bf16 differently.
    tolerance = 2e-2

    def test_one_model(self):
        self.check("images", 1)


class Cost(harness.Test):
    def plans(self, freeze, **flags):
        return (self.trainer.figures("plan", freeze=prefixes, **flags) for prefixes in ("", freeze))

    def test_a_frozen_encoder_leaves_under_60_percent_of_the_planner_s_arithmetic(self):
        flags = {"train_set_list": self.write_json("dense.json", [DENSE_SCENE] * 2), "batch_size": 2}
        for size in (32, 128):
            config = harness.SOURCE / f"models/diffusion_planner/mixer-{size}.json"
            whole, frozen = self.plans("encoder.", config=config, **flags)
            self.assertLess(frozen["flops_per_step"], 0.6 * whole["flops_per_step"])
            self.assertEqual(frozen["frozen_parameters"], whole["encoder_parameters"])
            self.assertEqual(frozen["fused_mixer_layers"], whole["mixer_layers"])
            gradients_and_moments = 12 * whole["encoder_parameters"]
            self.assertLess(frozen["arena_bytes"], whole["arena_bytes"] - gradients_and_moments)

    def ops(self, **flags):
        """Return the ops that a step runs."""
        return {row[0] for row in self.trainer.profile(**SCENES, use_amp=True, batch_size=1, **flags)}

    def test_a_frozen_start_has_no_backward_pass(self):
        gradients = {op for op in self.ops(freeze="encoder.") if op.endswith("_grad")}
        self.assertIn("distance_grad", gradients)
        self.assertFalse([op for op in gradients if "attention" in op or "norm" in op or "residual" in op])

    def test_frozen_layers_behind_trained_ones_lose_no_fusion(self):
        flags = MODELS["wide scenes"] | {"use_amp": True}
        for freeze in (
            "encoder.fusion.",
            "encoder.fusion.blocks.0.mlp.fc1.bias,encoder.fusion.blocks.0.norm2.",
        ):
            whole, frozen = self.plans(freeze, **flags)
            self.assertLessEqual(frozen["kernels_per_step"], whole["kernels_per_step"])
            self.assertLess(frozen["bytes_per_step"], whole["bytes_per_step"])
        self.assertLessEqual(self.ops(freeze="encoder.fusion."), self.ops())


class CostOnStandIn(
    harness.OnStandIn,
    Cost,
    slow_tests=[
        "test_a_frozen_start_has_no_backward_pass",
        "test_frozen_layers_behind_trained_ones_lose_no_fusion",
    ],
):
    pass


class Checkpoints(harness.Test):
    frozen = "blocks."
    flags = (
        {"config": CLASSIFIER, "init_model_path": CASE / "checkpoint-format-2-no-dropout.safetensors"}
        | {"freeze": frozen, "lr_multipliers": "head.=2", "decay_norms_and_biases": False}
        | {"use_ema": True, "ema_decay": 0.5, "use_amp": True, "micro_batch_size": 2, "max_steps": 4}
    )

    def test_a_frozen_run_resumes_exactly_and_its_average_evaluates_as_logged(self):
        want = self.trainer.train()
        self.trainer.run(save_dir="run", max_steps=1)
        self.trainer.run(save_dir="run")
        got = latest(self.folder / "run")
        self.assertTrue(got == latest(want))
        self.assertEqual(got.metadata["mixtrain_format"], "3")
        for prefix in (self.frozen, "ema." + self.frozen):
            self.assertEqual(got.joined(prefix), Tensors(self.flags["init_model_path"]).joined(self.frozen))
        figures = self.trainer.figures("eval", init_model_path=want / "latest.safetensors")
        self.assertEqual(figures["ema_loss"], column(want, "valid_ema_loss")[-1])


class CheckpointsOnStandIn(harness.OnStandIn, Checkpoints):
    pass


class GoingOn(harness.Test):
    flags = STEADY | {"use_ema": True, "ema_decay": 0.5}

    def test_thawing_starts_adamw_afresh(self):
        frozen = self.trainer.train(freeze="encoder.", max_steps=2)
        self.assert_refused(['freeze is unset, but was "encoder."'], save_dir=frozen)
        file = frozen / "latest.safetensors"
        done = self.trainer.run(resume_model_path=file, save_dir="branch", max_steps=4)
        self.assertIn("AdamW starts afresh", done.stderr)
        branch, anew = (
            latest(self.folder / "branch"),
            latest(self.trainer.train(init_model_path=file, max_steps=2)),
        )
        self.assertTrue(branch.weights() == anew.weights())
        self.assertEqual([branch.metadata[key] for key in ("step", "updates", "mixtrain_format")], [*"422"])
        self.assertNotEqual(branch.joined("encoder."), Tensors(file).joined("encoder."))

    def test_freezing_keeps_the_others_moments_and_the_frozen_weights_are_their_own_average(self):
        file = self.trainer.train(max_steps=2) / "latest.safetensors"
        flags = {"resume_model_path": file, "max_steps": 3, "max_grad_norm": 0}
        frozen, whole = (latest(self.trainer.train(freeze=freeze, **flags)) for freeze in ("encoder.", ""))
        for prefix in ("head.", "ema.head.", FIRST_MOMENT + "head."):
            self.assertEqual(frozen.joined(prefix), whole.joined(prefix))
        self.assertEqual(frozen.joined("ema.encoder."), Tensors(file).joined("encoder."))

    def test_a_stored_checkpoint_of_format_3_goes_on(self):
        flags = {"config": CLASSIFIER, "max_steps": 6, "ema_decay": None}
        flags |= {"freeze": "stem.,blocks.0.mlp_tokens.", "early_stopping_patience": 9}
        file = CASE / "checkpoint-format-3.safetensors"
        self.assertEqual(Tensors(file).metadata["plateau_step"], "2")
        resumed = self.trainer.train(resume_model_path=file, **flags)
        self.assert_close(column(resumed, "loss"), column(self.trainer.train(**flags), "loss")[3:], 1e-4)


class Prefixes(harness.Test):
    flags = STEADY | {"max_steps": 2}

    def test_what_each_covers_is_said(self):
        done = self.trainer.run(
            "plan", freeze="head., encoder.fusion.norm.b", lr_multipliers="head.fc2 = 0.5"
        )
        self.assertIn("encoder.fusion.norm.b*: frozen, 18 parameters in 1 tensors\n", done.stderr)
        self.assertRegex(
            done.stderr, r"head.fc2\*: at 0.5 times the learning rate, \d+ parameters in 2 tensors"
        )

    def test_frozen_weights_from_the_seed_get_a_warning(self):
        self.assertIn("UNTRAINED", self.trainer.run(save_dir="a", freeze="head.", init_model_path="").stderr)
        self.assertNotIn("UNTRAINED", self.trainer.run(save_dir="b", freeze="head.").stderr)

    def test_a_multiplier_for_all_is_another_learning_rate(self):
        halved = self.trainer.train(learning_rate=0.004, lr_multipliers="encoder.=0.5,head.=0.5")
        self.assertTrue(latest(halved) == latest(self.trainer.train(learning_rate=0.002)))

    def test_each_of_many_groups_gets_its_own_rate(self):
        """Without decay, AdamW's first step moves a weight by the rate, or less if its gradient is tiny."""
        start = Tensors(WEIGHTS)
        names = [name for name in start if ".fusion." in name or ".ego_encoder." in name]
        multipliers = {name: 1 + i for i, name in enumerate(names)}
        flags = {"learning_rate": 1e-3, "weight_decay": 0, "adam_epsilon": 1e-20}
        text = ",".join(f"{name}={value}" for name, value in multipliers.items())
        got = latest(self.trainer.train(lr_multipliers=text, max_steps=1, **flags))
        moved = {
            name: 1e3 * max(abs(a - b) for a, b in zip(got[name], start[name], strict=True)) for name in names
        }
        self.assert_close(moved, multipliers, 1e-3)

    def test_a_settings_file_takes_lists(self):
        lists = {"freeze": ["head.fc1.", "encoder.pos_emb."], "lr_multipliers": ["head.=2"]}
        flags = {key: ",".join(items) for key, items in lists.items()}
        want = self.trainer.train(**flags)
        config = self.write_json("lists.json", harness.read_json(want / "args.json") | lists)
        self.assertEqual(results_in(self.trainer.train(config=config)), results_in(want))

    def test_bad_ones_are_refused(self):
        too_many = ",".join(f"{name}={1 + i}" for i, name in enumerate(Tensors(WEIGHTS)))
        as_object = self.write_json("object.json", {"lr_multipliers": {"head.": 0.1}})
        for flags, *phrases in (
            ({"freeze": "decoder."}, 'starts with "decoder."', "are encoder. head."),
            ({"freeze": "encoder.fusion.block.0."}, "are encoder.fusion.blocks. encoder.fusion.norm."),
            ({"freeze": "encoder.,head."}, "every parameter"),
            ({"freeze": "head.,"}, "empty prefix"),
            ({"freeze": "head.", "lr_multipliers": "head.=1"}, "already in freeze"),
            ({"freeze": "head.", "lr_multipliers": "head.fc=1"}, '"head." has no effect'),
            ({"lr_multipliers": "head."}, "no multiplier", "head.=0.1"),
            ({"lr_multipliers": "head.:2"}, "no multiplier", "such as head.=0.1"),
            ({"lr_multipliers": None, "config": as_object}, "lr_multipliers is {", "PREFIX=NUMBER"),
            ({"freeze": "head.*"}, '"head.*" has a *'),
            ({"lr_multipliers": "head.=0"}, "use freeze"),
            ({"lr_multipliers": "head.=nan"}, '"nan"'),
            ({"lr_multipliers": "head.=1x"}, '"1x"'),
            ({"lr_multipliers": too_many}, "over 128 groups"),
        ):
            with self.subTest(phrases[0]):
                self.assert_refused([next(iter(flags)), *phrases], save_dir="run", **flags)
                self.assertFalse((self.folder / "run").exists())


harness.main()
