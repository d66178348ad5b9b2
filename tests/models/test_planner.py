"""The model diffusion_planner: its numbers on each back end, its augmentation, and its files."""

import math
import subprocess

import harness
import planner_case as case
from harness import SCENES, Tensors, read_json, relative_error
from scene_file import read_scene, write_scene

EXPECTED = read_json(case.EXPECTED)
TERMS = ("loss", "ego_planning_loss", "neighbor_prediction_loss", "turn_indicator_loss", "road_border_loss")


class Seeded(harness.Test):
    def setUp(self):
        self.flags = {"config": case.CONFIG, "init_model_path": case.seeded_weights()}
        super().setUp()

    def probe(self, **flags):
        return self.trainer.probe(
            given=Tensors.of(case.given_values()).save(self.folder / "given.safetensors"), **flags
        )


class Parity(Seeded):
    def assert_matches(self, got):
        self.assertEqual(set(got), set(EXPECTED["probe"]))
        whole = math.hypot(*(want[0] for name, want in EXPECTED["probe"].items() if name.startswith("grad.")))
        for name, want in EXPECTED["probe"].items():
            # Some gradients are zero but for rounding. Other orders of summation, as a GPU has, gave up to
            # 4e-5 for a gradient and 2e-6 for an output; test_parity.py says which were tried.
            limit = 4e-4 * max(want[0], 0.01 * whole) if name.startswith("grad.") else 2e-5 * want[0]
            self.assertLessEqual(math.dist(case.summary(name, got[name]), want), limit, name)

    def test_loss_gradients_and_sampler_in_fp32(self):
        self.assertTrue(all(EXPECTED["probe"][term][0] > 0.01 for term in TERMS))
        self.assert_matches(self.probe())

    def test_the_same_in_micro_batches(self):
        got = self.probe(micro_batch_size=2)
        self.assertEqual(got.figures["micro_batches"], 2)
        self.assert_matches(got)

    def test_bf16_is_near_fp32(self):
        """Without the border's term, whose gradient jumps when rounding picks another point.

        The gradient is also without the L1 terms, whose gradient jumps when rounding changes an error's sign.
        With them, sound bf16 paths are anywhere from 0.04 to 0.17 off; without them, all are near 0.02.
        """
        got, want = (self.probe(use_amp=amp, coeff_road_border_loss=0) for amp in (True, False))
        for name in ("loss", "prediction", "turn_indicator_logit"):
            self.assertLess(relative_error(got[name], want[name]), 3e-2, name)
        smooth = {"coeff_road_border_loss": 0, "coeff_position_lat_loss": 0, "coeff_position_lon_loss": 0}
        got, want = (self.probe(use_amp=amp, **smooth) for amp in (True, False))
        self.assertTrue(1e-3 < relative_error(got.joined("grad."), want.joined("grad.")) < 0.04)

    def test_validation_gives_the_metrics_of_diffusion_planner(self):
        self.assert_close(self.trainer.figures("eval", batch_size=2), EXPECTED["metrics"], 1e-4)


class ParityOnStandIn(harness.OnStandIn, Parity):
    def test_the_noise_is_that_of_the_cpu(self):
        on_cpu = self.trainer.probe("--dropout", device="cpu", decoder_drop_path_rate=0.3)
        got = self.trainer.probe("--dropout", decoder_drop_path_rate=0.3)
        self.assertLess(relative_error(got.joined("grad."), on_cpu.joined("grad.")), 1e-4)


class EncoderForms(Seeded):
    def encoder_alone(self):
        """Return the flags with which the scene encoder probes the planner's encoder."""
        weights, config = Tensors(case.seeded_weights()), read_json(case.CONFIG)
        kept = {n: (weights.shapes[n], weights[n]) for n in weights if n.startswith("encoder.")}
        sizes = {key: v for key, v in config.items() if key.endswith("_num") and "predicted" not in key}
        gradient = {"encoding.grad": (case.ENCODING_SHAPE, case.encoding_gradient())}
        return {
            "config": self.write_json("encoder.json", sizes | {"num_heads": 3, "use_amp": False}),
            "train_set_list": harness.CASE / "valid.json",
            "init_model_path": Tensors.of(kept).save(self.folder / "encoder.safetensors"),
            "given": Tensors.of(gradient).save(self.folder / "gradient.safetensors"),
        }

    def test_each_gives_the_numbers_of_the_code_that_has_it(self):
        expected, alone = read_json(case.LATER), self.encoder_alone()
        for name, form in case.FORMS.items():
            encoder, planner = self.trainer.probe(**alone, **form), self.probe(**form)
            for part, got, limit in (
                ("encoding", encoder["encoding"], 2e-5),
                ("gradient", encoder.joined("grad."), 4e-4),
                ("prediction", planner["prediction"], 2e-5),
                ("turn_indicator_logit", planner["turn_indicator_logit"], 2e-5),
            ):
                want = expected[name][part]
                self.assertLessEqual(math.dist(case.summary(part, got), want), limit * want[0], (name, part))


class EncoderFormsOnStandIn(
    harness.OnStandIn, EncoderForms, slow_tests=["test_each_gives_the_numbers_of_the_code_that_has_it"]
):
    pass


class Noise(Seeded):
    def test_it_depends_on_the_seed_and_not_on_the_split(self):
        whole, split, other = (
            self.trainer.probe(**flags) for flags in ({}, {"micro_batch_size": 1}, {"seed": 1})
        )
        self.assertLess(relative_error(split.joined("grad."), whole.joined("grad.")), 1e-5)
        self.assertGreater(relative_error(other.joined("grad."), whole.joined("grad.")), 1e-2)

    def test_the_loss_of_a_validation_does_not_depend_on_the_batch_size(self):
        self.assert_close(self.trainer.figures("eval", batch_size=1), self.trainer.figures("eval"), 1e-5)

    def test_a_border_without_a_coefficient_is_only_validated(self):
        figures = self.trainer.figures("eval", coeff_road_border_loss=0)
        self.assertEqual(figures["road_border_loss"], 0)
        self.assert_close(figures["ego_road_border_loss"], EXPECTED["metrics"]["ego_road_border_loss"], 1e-4)


class Augmentation(harness.Test):
    def test_fixed_draws_give_the_scenes_of_diffusion_planner(self):
        self.assertTrue(4 <= sum(want["perturbed"] for want in EXPECTED["augmentations"]) <= 10)
        self.assert_augments(case.AUGMENTATIONS, EXPECTED["augmentations"])

    def test_with_the_fixes_they_give_those_of_its_later_code(self):
        expected = read_json(case.LATER)["augmentation"]
        self.assertEqual([want["perturbed"] for want in expected], [True, True, True, False, True])
        self.assert_augments(case.FIXED_AUGMENTATIONS, expected)

    def assert_augments(self, rows, expected):
        lines = []
        for i, (index, speed, size, values, draws, *goal) in enumerate(rows):
            scene = case.write_varied_scene(self.folder / f"{i}.npz", index, speed, size, *goal)
            lines.append(case.augmenter_line(values, draws, scene, self.folder / str(i)))
        subprocess.run([case.AUGMENTER], input="".join(lines), text=True, check=True)
        for i, want in enumerate(expected):
            got = Tensors(self.folder / str(i))
            self.assertEqual(got.metadata["perturbed"] == "1", want["perturbed"], i)
            for name in want.keys() - {"perturbed"}:
                self.assertLessEqual(
                    math.dist(case.summary(name, got[name]), want[name]), 2e-6 * want[name][0], f"{i}: {name}"
                )


class Predictions(Seeded):
    def placed(self, *names):
        for name, scene in zip(names, SCENES, strict=False):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(scene.read_bytes())
        return self.write_json("list.json", names)

    def test_each_scene_gets_the_files_of_the_visualiser(self):
        scenes = self.placed(
            "data/tokyo/valid/day/1.5.npz", "data/x/../tokyo/train/valid/2.npz", "a/b/c/d/e/3.npz"
        )
        self.trainer.run(
            "predict", valid_set_list=scenes, save_predictions_dir="out/predictions", out="all.npz"
        )
        stems = ("tokyo/valid/day/1.5", "tokyo/train/valid/2", "b/c/d/e/3")
        poses, probed = read_scene(self.folder / "all.npz"), self.probe()["prediction"]
        size = case.AGENTS * case.STEPS * 4
        for i, (stem, want) in enumerate(zip(stems, EXPECTED["scenes"], strict=True)):
            arrays = read_scene(self.folder / f"out/predictions/{stem}.npz")
            self.assertEqual(
                (arrays["prediction"].shape, arrays["turn_indicator"].shape),
                ((case.AGENTS, case.STEPS, 4), ()),
            )
            self.assertLess(
                relative_error(arrays["prediction"].values, probed[i * size : (i + 1) * size]), 1e-6
            )
            figures = read_json(self.folder / f"out/predictions/{stem}.json")
            self.assert_close(figures | {"turn_indicator": arrays["turn_indicator"].values[0]}, want, 2e-4)
        present = [row for row in range(3 * case.AGENTS) if any(probed[row * size // case.AGENTS :][:4])]
        self.assertEqual(
            [
                case.AGENTS * i + slot
                for i, slot in zip(poses["sample"].values, poses["slot"].values, strict=True)
            ],
            present,
        )
        self.assert_close(read_json(self.folder / "out/valid_dict.json"), EXPECTED["metrics"], 1e-4)

    def test_no_scene_is_replaced_by_its_prediction(self):
        scenes = self.placed("data/tokyo/valid/1.npz")
        self.assert_refused(
            ["1.npz", "would replace"], "predict", valid_set_list=scenes, save_predictions_dir="data"
        )
        self.assertEqual((self.folder / "data/tokyo/valid/1.npz").read_bytes(), SCENES[0].read_bytes())

    def test_no_two_scenes_share_their_files(self):
        scenes = self.placed("a/tokyo/valid/1.npz", "b/tokyo/valid/1.npz")
        self.assert_refused(
            ["a/tokyo", "b/tokyo", "share"], "predict", valid_set_list=scenes, save_predictions_dir="out"
        )

    def test_another_model_has_no_such_files(self):
        flags = {"config": harness.CONFIG, "init_model_path": None, "save_predictions_dir": "out"}
        self.assert_refused(["scene_encoder", "--out"], "predict", **flags)

    def test_turn_accuracy_counts_all_scenes_and_those_that_change(self):
        last = [read_scene(scene)["turn_indicators"].values[-2:] for scene in SCENES]
        (changed,) = (now for before, now in last if before != now)
        for turn, want in ((4, (2 / 3, 0)), (changed, (1 / 3, 1))):
            weights = Tensors(case.seeded_weights())
            weights["decoder.turn_indicator_predictor.bias"][turn] = 1000
            figures = self.trainer.figures(
                "eval", init_model_path=weights.save(self.folder / "sure.safetensors")
            )
            self.assert_close(
                [figures["turn_indicator_accuracy"], figures["turn_indicator_change_accuracy"]],
                list(want),
                1e-7,
            )

    def test_a_turn_indicator_that_is_no_class_is_named(self):
        scene = read_scene(SCENES[0])
        scene["turn_indicators"].values[-1] = 7
        path = write_scene(self.folder / "turn.npz", scene)
        self.assert_refused([path, "turn_indicators[30] is 7", "0 to 3"], "eval", valid_set_list=path)


class Sizes(harness.Test):
    device = "cuda"
    models = harness.SOURCE / "models/diffusion_planner"

    def test_ready_settings_have_the_parameters_of_diffusion_planner(self):
        for name, count in (("mixer-32.json", 12_788_889), ("mixer-128.json", 14_545_305)):
            self.assertEqual(self.trainer.figures("plan", config=self.models / name)["parameters"], count)

    def test_a_batch_of_512_dense_scenes_needs_no_split(self):
        scenes = self.write_json("dense.json", [harness.SOURCE / "tools/benchmark/scene.npz"] * 512)
        plan = self.trainer.figures(
            "plan", config=self.models / "mixer-32.json", train_set_list=scenes, valid_set_list=scenes
        )
        self.assertEqual(plan["micro_batch_size"], 512)
        self.assertLessEqual(plan["arena_bytes"], 12 * 2**30)


harness.main()
