"""The whole program on nvcc's own machine code, against the CPU back end and against upstream's numbers."""

import unittest

import cards
from cards import harness
from harness import SHARED, UPSTREAM_CASES, needs_upstream

MODELS = harness.SOURCE / "models/scene_encoder"
DRIVING = SHARED / "data/driving"
FUSED_KERNELS = (
    "mixer_kernel",
    "mixer_grad_kernel",
    "flash_attention_kernel",
    "flash_grad_kernel",
)
# The bf16 limits of the parity cases: on the loss, on all gradients together, and on any one of them.
LOSS_LIMIT, GRADIENTS_LIMIT, ONE_GRADIENT_LIMIT = 3e-2, 8e-2, 5e-1


class MachineCode:
    """The tests for one `architecture`."""

    program, device = cards.TRAINER, "cuda"

    def setUp(self):
        super().setUp()
        self.cpu = harness.Program(harness.TRAINER, "cpu", self.folder)
        self.report_path = self.folder / "report"
        options = harness.stand_in(card=f"sm_{self.architecture}", report=self.report_path)
        options.start()
        self.addCleanup(options.stop)

    def assert_fused_kernels_ran(self):
        report = harness.Report(self.report_path)
        self.assertEqual([kernel for kernel in FUSED_KERNELS if not report.runs_of(kernel)], [])

    def check_gradients(self, **flags):
        """One step with dropout in bf16, against the CPU's in fp32 and without fusion."""
        want = self.cpu.probe("--dropout", use_amp=False, **harness.PLAIN, **flags)
        got = self.trainer.probe("--dropout", use_amp=True, **flags)
        self.assert_fused_kernels_ran()
        self.assert_close(got["loss"][0], want["loss"][0], LOSS_LIMIT)
        gradients = [name for name in want if name.startswith("grad.")]
        of_mixers = [name for name in gradients if "_encoder.blocks." in name]
        for names in (gradients, of_mixers):
            both = [[value for name in names for value in tensors[name]] for tensors in (got, want)]
            self.assertLess(harness.relative_error(*both), GRADIENTS_LIMIT)
        # A gradient that is zero but for rounding, such as a bias that LayerNorm removes, is left out.
        for name in (name for name in of_mixers if max(map(abs, want[name])) > 1e-7):
            self.assertLess(harness.relative_error(got[name], want[name]), ONE_GRADIENT_LIMIT, name)

    def test_fused_gradients_at_the_small_size(self):
        self.check_gradients(**harness.FUSED_SIZES, **harness.DROPOUT)

    @harness.slow
    def test_gradients_of_the_ready_settings_on_a_dense_scene(self):
        scene = harness.SOURCE / "tools/benchmark/scene.npz"
        for size in (32, 128):
            with self.subTest(size):
                self.check_gradients(config=MODELS / f"mixer-{size}.json", train_set_list=scene, batch_size=1)

    @harness.slow
    @unittest.skipUnless(DRIVING.is_dir(), "there is no ../shared/data/driving beside the source folder")
    def test_five_steps_on_recorded_scenes_give_the_cpus_losses(self):
        flags = {"config": MODELS / "small.json", "train_set_list": DRIVING / "train", "max_steps": 5}
        want = harness.column(self.cpu.train(**flags), "loss")
        got = harness.column(self.trainer.train(**flags), "loss")
        self.assert_fused_kernels_ran()
        self.assertEqual(len(want), 5)
        self.assert_close(got, want, 0.02)

    @needs_upstream
    def test_two_of_upstreams_cases_in_bf16(self):
        self.check_upstream_cases(
            [SHARED / "vectors/encoder-odd", SHARED / "vectors/planner-small"], "--bf16"
        )

    @harness.slow
    @needs_upstream
    def test_all_of_upstreams_cases(self):
        self.check_upstream_cases(UPSTREAM_CASES, "--bf16")
        self.check_upstream_cases(UPSTREAM_CASES)

    def test_the_selftest_passes(self):
        result = self.trainer.figures("selftest", config=None)
        self.assertIn(f"sm_{self.architecture}", result["device"])
        self.assertGreater(result["passed"], 300)
        self.assertEqual(result["failed"], 0)


@cards.needs(cards.TRAINER, 89)
class OnSm89(MachineCode, harness.Test):
    architecture = 89

    @harness.slow
    def test_the_selftest_passes(self):
        super().test_the_selftest_passes()


@cards.needs(cards.TRAINER, 90)
class OnSm90(MachineCode, harness.Test):
    architecture = 90

    def test_a_card_whose_code_cannot_be_interpreted_is_refused_with_a_way_out(self):
        with harness.stand_in(card="sm_80"):
            done = self.trainer.run("selftest", config=None, status=98)
        self.assertIn("choose one with GPUSIM_CARD", done.stderr)


harness.main()
