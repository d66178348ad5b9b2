"""The GPU's Mixer at any size: a smaller one never costs more, and its grids fill the card."""

import itertools

import harness
from harness import read_json, stand_in

DENSE_SCENE = harness.SOURCE / "tools/benchmark/scene.npz"
CHANNELS = (7, 24, 32, 33, 48, 64, 97, 120, 127, 128)
TOKENS = (5, 24, 32, 33, 63, 64)
# One step with more tiles than any of the cards has room for.
MANY_TILES = {
    "config": None,
    "model": "patch_mixer",
    "train_set_list": "synthetic:2200",
    "batch_size": 2200,
    "num_frames": 1,
    "image_height": 16,
    "image_width": 16,
    "patch_size": 8,
    "hidden_dim": 8,
    "mixer_depth": 1,
    "drop_path_rate": 0.1,
    "max_steps": 1,
    "use_amp": True,
}


class Plans(harness.Test):
    """No GPU is needed, nor a build with CUDA."""

    device = "cuda"

    def assert_no_size_costs_more_than_a_larger_one(self, depth, batch_size):
        flags = {
            "config": harness.SOURCE / "models/scene_encoder/mixer-128.json",
            "train_set_list": self.write_json("dense.json", [DENSE_SCENE] * batch_size),
            "batch_size": batch_size,
            "use_amp": True,
            "encoder_mixer_depth": depth,
        }
        plans = {
            (channels, tokens): self.trainer.figures(
                "plan", encoder_mixer_hidden_dim=channels, encoder_mixer_token_dim=tokens, **flags
            )
            for channels, tokens in itertools.product(CHANNELS, TOKENS)
        }
        self.assertEqual(
            [size for size, p in plans.items() if p["fused_mixer_layers"] < p["mixer_layers"]], []
        )
        dearer = [
            (name, small, large, plans[small][name] / plans[large][name])
            for small, large in itertools.permutations(plans, 2)
            for name in ("kernels_per_step", "bytes_per_step", "arena_bytes")
            if small[0] <= large[0]
            and small[1] <= large[1]
            and plans[small][name] > 1.05 * plans[large][name]
        ]
        self.assertEqual(dearer, [])

    def test_no_size_costs_more_than_a_larger_one(self):
        self.assert_no_size_costs_more_than_a_larger_one(depth=1, batch_size=4)

    @harness.slow
    def test_nor_does_one_at_other_depths(self):
        for depth in (0, 2, 6):
            self.assert_no_size_costs_more_than_a_larger_one(depth, batch_size=32)

    def test_the_mixers_for_fashion_mnist_are_all_fused(self):
        flags = {
            "config": harness.SOURCE / "models/patch_mixer/fashion-mnist.json",
            "train_set_list": "synthetic:128",
            "valid_set_list": "",
            "num_frames": 1,
            "image_height": 28,
            "image_width": 28,
        }
        bare, dropping = (
            self.trainer.figures("plan", drop_path_rate=rate, proj_drop_rate=rate, **flags)
            for rate in (0, 0.1)
        )
        for plan in (bare, dropping):
            self.assertEqual((plan["fused_mixer_layers"], plan["mixer_layers"]), (8, 8))
        self.assertEqual(dropping["kernels_per_step"], bare["kernels_per_step"])


class Cards(harness.OnStandIn, harness.Test):
    flags = MANY_TILES

    def test_grids_follow_the_card_and_bits_repeat_on_one(self):
        weights = {}
        for card, multiprocessors, seed in (("sm_90", 132, 0), ("sm_89", 76, 1), ("sm_89", 76, 2)):
            save_dir = self.folder / f"run{seed}"
            with stand_in(card=card, seed=seed):
                report = self.trainer.report(save_dir=save_dir)
                planned = self.trainer.figures("plan", device="auto")
            self.assertEqual(report.largest_grid_of("mixer_kernel"), 2 * multiprocessors)
            self.assertEqual(report.largest_grid_of("mixer_grad_kernel"), multiprocessors)
            self.assertEqual(read_json(save_dir / "run.json")["arena_bytes"], planned["arena_bytes"])
            weights[seed] = harness.Tensors(save_dir / "latest.safetensors").joined("optimizer.exp_avg.")
        self.assertTrue(weights[1] == weights[2])
        self.assertLess(harness.relative_error(weights[0], weights[1]), 1e-5)


harness.main()
