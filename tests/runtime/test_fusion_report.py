"""`plan`, the start of a run and run.json say how many Mixer layers are fused, and why any is not."""

import harness
from harness import PLAIN, read_json

# Two Mixer blocks on 16 patches.
CLIPS = {
    "config": None,
    "model": "patch_mixer",
    "train_set_list": "synthetic:4",
    "num_frames": 1,
    "image_height": 16,
    "image_width": 16,
    "hidden_dim": 16,
    "mixer_depth": 2,
    "batch_size": 4,
    "max_steps": 1,
    "use_amp": True,
}


class Report(harness.Test):
    flags = CLIPS

    def assert_says(self, fused, layers, *phrases, **flags):
        """Expect those counts from `plan`, and one further line for each phrase."""
        figures = self.trainer.figures("plan", **flags)
        self.assertEqual((figures["fused_mixer_layers"], figures["mixer_layers"]), (fused, layers))
        said = self.trainer.run("plan", **flags).stderr
        self.assertIn(f"{fused} of {layers} Mixer layers are fused", said)
        reasons = [line for line in said.splitlines() if "not fused" in line]
        self.assertEqual(len(reasons), len(phrases), said)
        for line, phrase in zip(reasons, phrases, strict=True):
            self.assertRegex(line, phrase)

    def test_plan_gives_each_reason_for_a_gpu(self):
        self.assert_says(4, 4, device="cuda")
        self.assert_says(0, 4, "4 not fused, .*needs bf16 \\(use_amp\\)", device="cuda", use_amp=False)
        self.assert_says(0, 4, "4 not fused, because use_fusion is false", device="cuda", **PLAIN)
        self.assert_says(2, 4, "64 tokens.*blocks.0.mlp_tokens: 256 tokens", device="cuda", patch_size=1)
        both = ("at most 128 channels. .*mlp_tokens", "512 hidden units.*mlp_channels")
        self.assert_says(0, 4, *both, device="cuda", hidden_dim=129)

    def test_the_scene_encoders_projections_count_and_its_attention_blocks_do_not(self):
        config = harness.SOURCE / "models/scene_encoder/mixer-128.json"
        self.trainer.flags = {"config": config, "device": "cuda", "use_amp": True}
        self.assert_says(6 * 14, 6 * 14)

    def test_a_model_without_mixer_layers_raises_no_alarm(self):
        flags = {"mixer_depth": 0, "attention_depth": 1, "use_rope": False, "channel_mlp_dim": 600}
        self.assertNotIn("Mixer", self.trainer.run(save_dir="run", **flags).stderr)
        record = read_json(self.folder / "run/run.json")["fusion"]
        self.assertEqual((record["on"], record["mixer_layers"], record["not_fused"]), (True, 0, []))

    def test_a_run_says_and_records_what_is_fused(self):
        wide = {"channel_mlp_dim": 600}
        for flags, fused in (({}, 4), (wide, 2), (wide | {"token_mlp_dim": 600}, 0), (PLAIN, 0)):
            with self.subTest(flags):
                save_dir = self.folder / "-".join(["run", *flags])
                said = self.trainer.run(save_dir=save_dir, **flags).stderr
                record = read_json(save_dir / "run.json")["fusion"]
                self.assertEqual(said.count(f"{fused} of 4 Mixer layers are fused"), 1)
                self.assertEqual((record["fused_mixer_layers"], record["mixer_layers"]), (fused, 4))
                self.assertEqual(record["on"], fused > 0)
                self.assertEqual(record["fused_ops"] > 0, flags != PLAIN)
                self.assertEqual(sum(entry["layers"] for entry in record["not_fused"]), 4 - fused)
                for entry in record["not_fused"]:
                    self.assertIn(f"{entry['reason']}. The first is {entry['first']}:", said)


harness.main()
