"""Whole models at sizes that have fused kernels: those kernels run, and give what the plain ones do.

test_parity.py holds the CPU's plain fp32 path to PyTorch, at odd sizes. Here it is the reference.
"""

import harness
from harness import DROPOUT, FUSED_SIZES, PLAIN, WIDE_MLPS, Program, relative_error

CHAINS = {"activate", "activate_grad", "residual", "residual_grad"}
MIXER = {"mixer", "mixer_grad"}
FLASH = {"flash_attention", "flash_attention_grad"}
OFFERED = {"cpu": (CHAINS | MIXER, CHAINS | MIXER), "cuda": (CHAINS, CHAINS | MIXER | FLASH)}
# The kernel that each op launches once.
KERNELS = {op: f"{op}_kernel" for op in CHAINS | MIXER} | {
    "flash_attention": "flash_attention_kernel",
    "flash_attention_grad": "flash_grad_kernel",
}


class Fusion(harness.Test):
    flags = FUSED_SIZES | DROPOUT

    def fused_calls(self, **flags):
        return {row[0]: int(row[1]) for row in self.trainer.profile(**flags) if row[0] in KERNELS}

    def test_the_profile_shows_the_fused_ops(self):
        in_fp32, in_bf16 = OFFERED[self.device]
        one_scene = {"train_set_list": harness.SCENES[2], "batch_size": 1} | WIDE_MLPS
        self.assertEqual(set(self.fused_calls(**one_scene)), in_fp32)
        self.assertEqual(set(self.fused_calls(use_amp=True, **one_scene)), in_bf16)
        self.assertEqual(self.fused_calls(use_amp=True, **one_scene, **PLAIN), {})

    def test_fused_gradients_are_as_near_the_reference_as_plain_ones(self):
        reference = Program(harness.TRAINER, "cpu", self.folder, self.flags | PLAIN).probe("--dropout")

        def error(**flags):
            got = self.trainer.probe("--dropout", **flags)
            self.assert_close(got["loss"][0], reference["loss"][0], 1e-2 if flags else 1e-6)
            return relative_error(got.joined("grad."), reference.joined("grad."))

        self.assertLess(error(), 1e-5)
        fused, plain = error(use_amp=True), error(use_amp=True, **PLAIN)
        self.assertLess(plain, 5e-2)
        self.assertLess(fused, 1.25 * plain)
        self.assertNotEqual(fused, plain)


class FusionOnStandIn(harness.OnStandIn, Fusion):
    def test_each_step_runs_the_kernels_that_the_profile_lists(self):
        flags = {"train_set_list": harness.SCENES[2], "valid_set_list": "", "batch_size": 1, "use_amp": True}
        flags |= WIDE_MLPS
        one, two = (self.trainer.report(max_steps=steps, **flags) for steps in (1, 2))
        per_step = {op: two.runs_of(kernel) - one.runs_of(kernel) for op, kernel in KERNELS.items()}
        self.assertEqual(per_step, self.fused_calls(**flags))
        plain = self.trainer.report(max_steps=1, **flags, **PLAIN)
        self.assertEqual([kernel for kernel in KERNELS.values() if plain.runs_of(kernel)], [])


harness.main()
