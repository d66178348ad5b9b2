"""The token planner: what it learns, how it decodes, and what its checkpoints keep."""

import json
import math
import statistics
import unittest

import harness
from harness import SCENES, Tensors, column, read_log, relative_error
from scene_file import Array, format_npy, read_scene, write_scene

SMALL = harness.SOURCE / "models/token_planner/small.json"
SHARED = harness.SOURCE.parent / "shared"
DRIVING = sorted(SHARED.glob("data/driving/train/*.npz"))
# Over the small case.
TINY = {
    "model": "token_planner",
    "init_model_path": "",
    "hidden_dim": 32,
    "num_heads": 2,
    "encoder_mixer_depth": 0,
    "encoder_fusion_depth": 0,
    "decoder_depth": 1,
    "decoder_drop_path_rate": 0,
    "tokenizer_scale": 2,
    "max_action_tokens": 12,
    "train_epochs": 2,
}


def kept_in(checkpoint):
    return json.loads(Tensors(checkpoint).metadata["recipe"])["normalization"]


class Runs(harness.Test):
    flags = TINY

    def test_a_run_that_is_cut_goes_on_to_the_same_bytes(self):
        flags = {"decoder_drop_path_rate": 0.1, "use_amp": True, "train_epochs": 3, "batch_size": 2}
        whole, cut = self.trainer.train(**flags), self.trainer.train(max_steps=3, num_workers=3, **flags)
        self.trainer.run(save_dir=cut, **flags)
        self.assertTrue(
            (cut / "latest.safetensors").read_bytes() == (whole / "latest.safetensors").read_bytes()
        )

    def test_how_a_batch_is_split_or_fused_changes_no_gradient(self):
        want = self.trainer.probe(use_fusion=False).joined("grad.")
        self.assertLess(relative_error(self.trainer.probe(micro_batch_size=1).joined("grad."), want), 1e-5)
        self.assertLess(relative_error(self.trainer.probe(use_amp=True).joined("grad."), want), 0.03)

    def test_logits_that_are_not_finite_give_no_path(self):
        tensors = Tensors(self.trainer.train(max_steps=1) / "latest.safetensors")
        del tensors.metadata["mixtrain_crc32"]
        tensors["token_decoder.norm.bias"][0] = tensors["token_decoder.head.weight"][32 * 100] = 3e38
        figures = self.trainer.figures("eval", init_model_path=tensors.save(self.folder / "huge.safetensors"))
        self.assertEqual([figures["ade"], figures["malformed_share"]], [None, 1])


class RunsOnStandIn(harness.OnStandIn, Runs, slow_tests=["test_a_run_that_is_cut_goes_on_to_the_same_bytes"]):
    def test_the_weights_of_the_cpu_decode_to_the_same_paths(self):
        on_cpu = harness.Program(harness.TRAINER, "cpu", self.folder, TINY)
        weights = on_cpu.train(train_epochs=60, learning_rate=0.01) / "latest.safetensors"
        for name, program in (("cpu.npz", on_cpu), ("cuda.npz", self.trainer)):
            program.run("predict", init_model_path=weights, out=name)
        got, want = (read_scene(self.folder / name)["poses"] for name in ("cuda.npz", "cpu.npz"))
        self.assertEqual(got, want)


class Decoding(harness.Test):
    flags = TINY | {"tokenizer_scale": 10, "max_action_tokens": 32}

    def setUp(self):
        super().setUp()
        self.save_dir = self.trainer.train(train_epochs=150, learning_rate=0.005, valid_set_list="")
        self.weights = self.save_dir / "latest.safetensors"

    def predicted(self, **flags):
        self.trainer.run("predict", init_model_path=self.weights, out="out.npz", **flags)
        return read_scene(self.folder / "out.npz")["poses"]

    def test_what_is_learnt_by_heart_decodes_to_the_quantised_truth(self):
        figures = self.trainer.figures("eval", init_model_path=self.weights)
        self.assertEqual([figures[name] for name in ("token_accuracy", "malformed_share")], [1, 0])
        self.assert_close(figures["ade"], figures["quantization_ade"], 1e-5)
        self.assertLess(figures["ade"], figures["constant_velocity_ade"] / 5)
        poses = self.predicted().rows(4)
        truth = [pose for scene in SCENES for pose in read_scene(scene)["ego_agent_future"].slots()]
        distances = [math.dist(got[:2], want[:2]) for got, want in zip(poses, truth, strict=True)]
        self.assert_close(statistics.mean(distances), figures["ade"], 1e-3)
        self.assert_close([math.hypot(*pose[2:]) for pose in poses], [1] * len(poses), 1e-5)

    def test_a_prediction_sees_neither_the_future_nor_the_other_scenes(self):
        scene = read_scene(SCENES[1])
        scene["ego_agent_future"].values = [0] * len(scene["ego_agent_future"].values)
        blind = self.predicted(valid_set_list=write_scene(self.folder / "blind.npz", scene))
        self.assertEqual(blind.slots(), self.predicted().slots()[1:2])


class Vocabulary(harness.Test):
    flags = TINY

    def test_the_checkpoint_keeps_it_whatever_the_data_and_the_keys_say(self):
        weights = self.trainer.train() / "latest.safetensors"
        kept = kept_in(weights)
        self.assertEqual(kept["action_tokenizer"]["scale"], 2)
        other = {"train_set_list": "synthetic:5", "tokenizer_scale": 7, "max_steps": 1}
        tuned = kept_in(self.trainer.train(init_model_path=weights, **other) / "latest.safetensors")
        fresh = kept_in(self.trainer.train(**other) / "latest.safetensors")
        for key in ("action_tokenizer", "action_range"):
            self.assertEqual(tuned[key], kept[key])
            self.assertNotEqual(fresh[key], kept[key])
        self.assert_refused(["constant velocity"], "eval", init_model_path=weights, use_ego_history=False)

    def test_weights_without_one_are_refused(self):
        tensors = Tensors(self.trainer.train() / "latest.safetensors")
        bare = Tensors.of(
            {name: (tensors.shapes[name], values) for name, values in tensors.weights().items()}
        )
        bare.save(self.folder / "bare.safetensors")
        for words in (["eval"], []):
            flags = {"init_model_path": "bare.safetensors", "save_dir": "new"}
            self.assert_refused(["bare.safetensors", "no tokenizer"], *words, **flags)
        self.trainer.train(
            init_model_path=harness.WEIGHTS,
            hidden_dim=18,
            num_heads=3,
            encoder_mixer_depth=2,
            encoder_fusion_depth=2,
        )

    def test_a_probe_fits_as_a_run_does_and_packing_does_not(self):
        flags = {"train_set_list": "synthetic:40", "tokenizer_scale": 10, "max_steps": 1}
        name = "token_decoder.head.weight"
        trained = Tensors(self.trainer.train(**flags) / "latest.safetensors")
        self.assertEqual(self.trainer.probe(**flags).shapes[f"grad.{name}"], trained.shapes[name])
        self.assertNotIn("fitted", self.trainer.run("pack", out="set.pack").stderr)
        self.assertEqual(self.trainer.probe(train_set_list="set.pack").figures, self.trainer.probe().figures)

    def test_a_cut_inside_a_symbol_keeps_the_coefficients_before_it(self):
        flags = {"tokenizer_vocab_size": 256, "tokenizer_scale": 100}  # so most symbols are two tokens
        errors = [
            self.trainer.figures("eval", max_action_tokens=n, **flags)["quantization_ade"]
            for n in range(20, 25)
        ]
        self.assertLess(max(errors), 1.5 * min(errors))

    def test_a_given_one_is_not_needed_again(self):
        ramps = [math.sin(n * t / 99) for n in range(8) for t in range(160)]
        (self.folder / "ramps.npy").write_bytes(format_npy(Array("<f4", (8, 80, 2), ramps), 64))
        alone = harness.Program(harness.TRAINER, None, self.folder, {"config": None, "num_threads": None})
        alone.run("tokenize", "--fit", "--in", "ramps.npy", tokenizer_path="given", scale=3, vocab_size=270)
        save_dir = self.trainer.train(tokenizer_path="given")
        given = harness.read_json(self.folder / "given/tokenizer.json")["model"]
        self.assertEqual(
            kept_in(save_dir / "best.safetensors")["action_tokenizer"]["merges"], given["merges"]
        )
        (self.folder / "given").rename(self.folder / "gone")
        alone.flags = {"config": save_dir / "args.json", "num_threads": 1}
        self.assert_close(alone.figures("eval")["loss"], min(column(save_dir, "valid_cross_entropy")), 1e-6)
        self.assert_refused(["tokenizer_path", "given"], tokenizer_path="given", save_dir="other")

    def test_a_future_that_is_too_long_is_counted_or_refused(self):
        flags = {"max_action_tokens": 3, "tokenizer_vocab_size": 256}
        said = self.trainer.run(save_dir="run", **flags).stderr
        self.assertEqual(said.count("3 truncated_futures among 3 samples"), 1)
        rows = read_log(self.folder / "run")
        self.assertEqual([rows[0]["truncated_futures"], rows[-1]["valid_truncated_futures"]], [3, 3])
        phrases = [".npz: ego_agent_future", "max_action_tokens is 3"]
        self.assert_refused(phrases, "eval", allow_truncation=False, **flags)


@unittest.skipUnless(DRIVING, "there is no ../shared/data beside the source folder")
class Driving(harness.Test):
    def test_64_scenes_are_memorised(self):
        if harness.is_sanitized():
            self.skipTest("it would take minutes")
        scenes = self.write_json("scenes.json", DRIVING[::16][:64])
        self.trainer.flags = {"config": SMALL, "num_threads": 0, "train_set_list": scenes}
        quick = {"encoder_mixer_depth": 0, "encoder_fusion_depth": 0, "batch_size": 8, "learning_rate": 0.004}
        self.trainer.flags |= quick
        weights = self.trainer.train(train_epochs=60) / "latest.safetensors"
        figures = self.trainer.figures("eval", init_model_path=weights, valid_set_list=scenes)
        self.assertGreater(figures["token_accuracy"], 0.95)
        self.assertLess(figures["ade"], 1.25 * figures["quantization_ade"])


harness.main()
