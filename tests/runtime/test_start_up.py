"""Start-up grows about linearly with a model's depth. Its cost is counted in instructions, not timed."""

import re
import shutil
import subprocess
import unittest

import harness

SCENES = {
    "config": None,
    "hidden_dim": 16,
    "num_heads": 2,
    "encoder_mixer_depth": 1,
    "encoder_fusion_depth": 1,
}
IMAGES = {"config": None, "model": "patch_mixer", "hidden_dim": 32, "num_heads": 1, "mixer_depth": 0}


@unittest.skipUnless(shutil.which("valgrind"), "valgrind, which counts instructions, is not installed")
@unittest.skipIf(harness.is_sanitized(), "valgrind cannot run a sanitized program")
class Growth(harness.Test):
    device = "cpu"

    def instructions(self, flags):
        counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts"]
        command = [*counter, *self.trainer.command("plan", **flags)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return int(re.search(r"^summary: (\d+)", (self.folder / "counts").read_text(), re.MULTILINE)[1])

    def check(self, key, deepest, flags):
        """A block may cost half as much again near the deepest model as near a tenth of that depth."""
        depths = (deepest // 16, deepest // 8, deepest // 2, deepest)
        counts = [self.instructions(flags | {key: depth, "batch_size": 2}) for depth in depths]
        shallow, deep = ((counts[i + 1] - counts[i]) / (depths[i + 1] - depths[i]) for i in (0, 2))
        print(f"{shallow:.0f} and {deep:.0f} instructions a block ... ", end="", flush=True)
        self.assertLess(deep, 1.5 * shallow)

    def test_the_mixers_of_a_scene(self):
        self.check("encoder_mixer_depth", 128, SCENES)

    @harness.slow
    def test_the_plain_mixers_of_a_scene(self):
        self.check("encoder_mixer_depth", 128, SCENES | {"use_fusion": False})

    def test_the_search_for_a_micro_batch_size_costs_little_more_than_one_plan(self):
        flags = SCENES | {"encoder_mixer_depth": 16, "batch_size": 4096}
        size = self.trainer.figures("plan", **flags)["micro_batch_size"]
        self.assertLess(size, 512)
        self.assertLess(self.instructions(flags), 3 * self.instructions(flags | {"micro_batch_size": size}))

    def test_the_fusion_blocks(self):
        self.check("encoder_fusion_depth", 128, SCENES | {"device": "cuda"})

    def test_the_passes_of_greedy_decoding(self):
        flags = {"model": "token_planner", "valid_set_list": "synthetic:1", "decoder_depth": 4}
        self.check("max_action_tokens", 256, SCENES | flags | {"device": "cuda"})

    @harness.slow
    def test_the_decoders(self):
        validated = SCENES | {"valid_set_list": "synthetic:1"}
        self.check("decoder_depth", 64, validated | {"model": "diffusion_planner"})
        self.check("decoder_depth", 32, validated | {"model": "token_planner", "max_action_tokens": 8})

    @harness.slow
    def test_the_blocks_of_the_patch_mixer(self):
        self.check("mixer_depth", 128, IMAGES)
        self.check("attention_depth", 128, IMAGES)


harness.main()
