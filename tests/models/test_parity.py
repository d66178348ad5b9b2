"""Each back end against PyTorch's numbers for the small case: outputs, gradients, metrics and 20 steps."""

import math

import harness
from harness import CASE, CONFIG, WEIGHTS, Tensors, column, read_json, read_log, relative_error

EXPECTED = CASE / "expected"
METRICS = read_json(EXPECTED / "metrics.json")
TRAINING = read_json(EXPECTED / "training.json")
GROUPS = read_json(EXPECTED / "groups.json")

# The fp32 limits also judge a real GPU, where cuBLASLt's split-K and contracted multiply-adds round
# differently. So each is about 10 times the worst error of other sound orders of summation: the CPU's
# three instruction sets, plain kernels, micro-batches, the stand-in, and the PyTorch twin with every
# GEMM's k shuffled and split. Faults planted in the twin gave the whole gradient an error of 2e-3 or
# more: TF32 products, GELU by tanh, a LayerNorm epsilon of 1e-6, and a product that drops its last k.
#
# For an output, for the whole gradient, and for one tensor's gradient. Worst: 5e-7, 2.3e-6, 1.6e-4.
FP32 = (5e-6, 2e-5, 2e-3)
# Over 20 steps: a loss, a gradient's norm, the distance that a tensor moves. Worst: 1.8e-6, 2.4e-5, 3e-5.
FP32_TRAINING = (2e-5, 2e-4, 3e-4)
BF16 = (2.5e-2, 8e-2, 5e-1)  # about twice what the rounding gives


class Parity(harness.Test):
    def assert_matches(self, got, name, tolerances):
        want = Tensors(EXPECTED / name)
        of_output, of_whole, of_one = tolerances
        self.assertEqual({key: got.shapes.get(key) for key in want}, want.shapes)
        whole = want.joined("grad.")
        error = relative_error(got.joined("grad."), whole)
        self.assertLessEqual(error, of_whole)
        if tolerances is BF16:
            self.assertGreater(error, 1e-3, "use_amp had no effect")
        # Some gradients are zero but for rounding, such as a bias's that LayerNorm removes.
        floor = (0.1 if tolerances is FP32 else 1) * math.hypot(*whole) / math.sqrt(len(whole))
        for key, values in want.items():
            if key.startswith("grad."):
                size = max(math.hypot(*values), floor * math.sqrt(len(values)))
                self.assertLessEqual(math.dist(got[key], values) / size, of_one, key)
            else:
                self.assertLessEqual(relative_error(got[key], values), of_output, key)

    def test_encoder_in_fp32(self):
        got = self.trainer.probe(given=EXPECTED / "given.safetensors")
        self.assert_matches(got, "encoder.safetensors", FP32)

    def test_encoder_in_bf16(self):
        got = self.trainer.probe(given=EXPECTED / "given.safetensors", use_amp=True)
        self.assert_matches(got, "encoder.safetensors", BF16)

    def test_encoder_in_micro_batches(self):
        got = self.trainer.probe(given=EXPECTED / "given.safetensors", micro_batch_size=2)
        self.assertEqual(got.figures["micro_batches"], 2)
        self.assert_matches(got, "encoder.safetensors", FP32)

    def test_loss_in_fp32(self):
        self.assert_matches(self.trainer.probe(), "loss.safetensors", FP32)

    def test_loss_in_bf16(self):
        self.assert_matches(self.trainer.probe(use_amp=True), "loss.safetensors", BF16)

    def test_weights_of_format_1_give_their_known_metrics(self):
        self.assertEqual(Tensors(WEIGHTS).metadata["mixtrain_format"], "1")
        self.assert_close(self.trainer.figures("eval"), METRICS[0]["metrics"] | {"samples": 3}, 2e-6)

    def assert_trains_like_pytorch(self, expected=TRAINING, **flags):
        save_dir = self.trainer.train(valid_set_list="", **flags)
        self.assertEqual(column(save_dir, "samples"), [3, 2] * 10)
        of_loss, of_norm, of_distance = FP32_TRAINING
        for got, want in zip(read_log(save_dir), expected["steps"], strict=True):
            self.assert_close(got["loss"], want["loss"], of_loss)
            self.assert_close(got["gradient_norm"], want["gradient_norm"], of_norm)
            self.assert_close(got["learning_rate"], want["learning_rate"], 1e-8)
        start, end = Tensors(WEIGHTS), Tensors(save_dir / "latest.safetensors")
        for name, want in expected["distance_moved"].items():
            # Adam turns the rounding in a gradient of zero into small steps.
            self.assertAlmostEqual(math.dist(end[name], start[name]), want, delta=of_distance, msg=name)
        return start, end

    def test_twenty_steps(self):
        clipped = [step["gradient_norm"] > read_json(CONFIG)["max_grad_norm"] for step in TRAINING["steps"]]
        self.assertTrue(5 <= sum(clipped) <= 15, "the case should clip some steps and not others")
        self.assert_trains_like_pytorch()

    def test_twenty_steps_in_micro_batches(self):
        self.assert_trains_like_pytorch(micro_batch_size=2)


class ParityOnStandIn(harness.OnStandIn, Parity, slow_tests=["test_twenty_steps_in_micro_batches"]):
    pass


class PlainParity(Parity):
    flags = harness.PLAIN


class PlainParityOnStandIn(harness.OnStandIn, PlainParity, slow_tests=["test_twenty_steps"]):
    pass


class ParityOnBf16Instructions(harness.OnEmulatedBf16, Parity):
    pass


class PlainParityOnBf16Instructions(harness.OnEmulatedBf16, PlainParity):
    pass


class Groups(harness.Test):
    assert_trains_like_pytorch = Parity.assert_trains_like_pytorch

    def test_twenty_steps_with_frozen_parts_and_groups(self):
        flags = {key: ",".join(v) if isinstance(v, list) else v for key, v in GROUPS["settings"].items()}
        start, end = self.assert_trains_like_pytorch(GROUPS, **flags)
        still = [name for name, distance in GROUPS["distance_moved"].items() if distance == 0]
        self.assertIn("encoder.fusion.blocks.1.mlp.fc1.weight", still)
        self.assertEqual([name for name in still if end[name] != start[name]], [])


class GroupsOnStandIn(
    harness.OnStandIn, Groups, slow_tests=["test_twenty_steps_with_frozen_parts_and_groups"]
):
    pass


class Settings(harness.Test):
    def test_each_variation_gives_the_metrics_of_pytorch(self):
        for row in METRICS[1:]:
            with self.subTest(row["settings"]):
                flags = {key: CASE / v if key.endswith("_path") else v for key, v in row["settings"].items()}
                self.assert_close(self.trainer.figures("eval", **flags), row["metrics"], 2e-6)

    def test_portable_instructions_give_them_too(self):
        got = self.trainer.figures("eval", cpu_instructions="portable")
        self.assert_close(got, METRICS[0]["metrics"], 2e-6)

    def test_ready_settings_have_the_parameters_of_diffusion_planner(self):
        for name, count in (("mixer-32.json", 5_663_232), ("mixer-128.json", 7_419_648)):
            plan = self.trainer.figures("plan", config=harness.SOURCE / "models/scene_encoder" / name)
            self.assertEqual(plan["encoder_parameters"], count)


harness.main()
