"""The sequence mixer against its PyTorch twin on each back end: gradients, predictions and metrics."""

import math

import harness
from harness import Tensors, read_json, relative_error
from scene_file import read_scene, write_scene
from sequence_case import CASES, FIXTURES, arrays_of, settings_of, weights_of

EXPECTED = Tensors(FIXTURES / "expected.safetensors")
METRICS = read_json(FIXTURES / "expected.json")
# The limits of test_parity.py: for an output, for the whole gradient, and for one tensor's gradient.
FP32, BF16 = (5e-6, 2e-5, 2e-3), (2.5e-2, 8e-2, 5e-1)


def centred(values, on):
    """Take each channel's mean away, so that an offset of 300 hides no error."""
    width = len(on)
    return [value - on[i % width] for i, value in enumerate(values)]


class Parity(harness.Test):
    def flags_for(self, case):
        data = write_scene(self.folder / "data.npz", arrays_of(case))
        files = {"train_set_list": data, "init_model_path": weights_of(case).save(self.folder / "weights")}
        return {"config": None} | settings_of(case) | files

    def assert_gradients(self, case, limits, **flags):
        got = self.trainer.probe(use_amp=limits is BF16, **self.flags_for(case), **flags)
        whole = EXPECTED.joined(f"{case}/grad.")
        error = relative_error(got.joined("grad."), whole)
        self.assertLessEqual(error, limits[1])
        if limits is BF16:
            self.assertGreater(error, 1e-4, "use_amp had no effect")
        floor = (0.1 if limits is FP32 else 1) * math.hypot(*whole) / math.sqrt(len(whole))
        for name in (name for name in got if name.startswith("grad.")):
            want = EXPECTED[f"{case}/{name}"]
            size = max(math.hypot(*want), floor * math.sqrt(len(want)))
            self.assertLessEqual(math.dist(got[name], want) / size, limits[2], name)

    def assert_predictions(self, case, limits, **flags):
        write_scene(self.folder / "data.npz", arrays_of(case))
        flags |= {"valid_set_list": "data.npz", "use_amp": limits is BF16}
        figures = self.trainer.figures("eval", **flags)
        self.trainer.run("predict", out="out.npz", **flags)
        got, want = next(iter(read_scene(self.folder / "out.npz").values())), EXPECTED[f"{case}/predictions"]
        width = got.shape[-1]
        if "mse" in METRICS[case]:
            means = [sum(want[j::width]) * width / len(want) for j in range(width)]
            # The stored numbers are float32, which holds 300 to 2e-5.
            spread = math.hypot(*centred(want, means))
            self.assertLessEqual(
                math.dist(got.values, want), limits[0] * spread + 2e-5 * math.sqrt(len(want))
            )
        else:
            self.assertLessEqual(relative_error(got.values, want), limits[0])
        self.assert_close(
            figures, METRICS[case] if limits is FP32 else {"loss": METRICS[case]["loss"]}, limits[0]
        )
        self.assertEqual(figures["missing_inputs"], 2)
        self.assertEqual(figures["missing_targets"], sum(map(math.isnan, arrays_of(case)["y"].values)))

    def check_all(self, limits):
        for case in CASES:
            with self.subTest(case):
                self.assert_gradients(case, limits)
                run = self.trainer.train(learning_rate=0, max_steps=1, use_amp=False, **self.flags_for(case))
                self.assert_predictions(case, limits, config=run / "args.json")

    def test_every_loss_in_fp32(self):
        self.check_all(FP32)

    def test_every_loss_in_bf16(self):
        self.check_all(BF16)

    def test_missing_targets_weigh_the_same_in_micro_batches(self):
        self.assert_gradients("steps", FP32, micro_batch_size=4)

    def test_a_checkpoint_with_statistics_of_version_1_gives_its_known_predictions(self):
        weights = FIXTURES / "checkpoint-arrays-1.safetensors"
        self.assert_predictions("steps", FP32, config=None, init_model_path=weights)


class ParityOnStandIn(harness.OnStandIn, Parity):
    pass


class PlainParity(Parity):
    flags = harness.PLAIN


class PlainParityOnStandIn(harness.OnStandIn, PlainParity, slow_tests=["test_every_loss_in_fp32"]):
    pass


harness.main()
