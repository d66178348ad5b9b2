"""The way out that a message gives for data or weights that do not fit works when it is followed."""

import math
import re
import shutil

import harness
from harness import SCENES, WEIGHTS, Tensors
from scene_file import Array, read_scene, write_scene

TABLE = "frame,id,x,y\n" + "".join(
    f"{t},{i},{0.4 * t},{i + 0.001 * t * t}\n" for t in range(120) for i in (1, 2)
)
SMALL = {"config": None, "hidden_dim": 8, "num_heads": 2, "batch_size": 2}
ORIGINAL_ARGS = {
    "name": "trial",
    "train_set": None,
    "time_len": 21,
    "agent_state_dim": 11,
    "lane_state_dim": 12,
    "encoder_depth": 2,
    "state_normalizer": {"mean": [[[5, 0, 0, 0]]], "std": [[[15, 15, 1, 1]]]},
}


def zeros(*shape):
    return Array("<f4", shape, [0] * math.prod(shape))


class Advised(harness.Test):
    def refusal(self, *words, **flags):
        return self.trainer.run(*words, status=2, **flags).stderr.splitlines()[-1]

    def follow(self, *words, **flags):
        """Run a command that fails, and then again with the flags that it advises. Return those."""
        advised = dict(re.findall(r"--(\w+) (\w+)", self.refusal(*words, **flags)))
        self.trainer.run(*words, **flags | advised)
        return advised

    def write_images(self, name="images.npz", side=8):
        (self.folder / name).parent.mkdir(exist_ok=True)
        pixels = Array("|u1", (4, side, side), [i * 37 % 251 for i in range(4 * side * side)])
        return write_scene(self.folder / name, {"images": pixels, "labels": Array("<i8", (4,), [0, 1, 2, 0])})


class Data(Advised):
    def test_a_forgotten_model_or_format_is_named(self):
        self.write_images("images/a.npz")
        (self.folder / "tables").mkdir()
        (self.folder / "tables/t.csv").write_text(TABLE)
        self.trainer.run("pack", out="set.pack")
        images = {"model": "patch_mixer"}
        tracks = {"model": "scene_encoder", "data_format": "tracks"}
        scenes = {"model": "scene_encoder", "data_format": "scenes"}
        for data, chosen, advised in (
            ("images/a.npz", {}, images),
            ("images", {"skip_bad_samples": True}, images),
            ("images", {"model": "token_planner"}, images),
            ("images", {"data_format": None, "model": "diffusion_planner"}, images),
            (self.write_json("images.json", ["images/a.npz"]), {}, images),
            ("tables", {}, tracks),
            ("tables/t.csv", {}, tracks),
            (self.write_json("tables.json", ["tables/t.csv"]), {}, tracks),
            ("tables/t.csv", {"model": "diffusion_planner"}, tracks),
            ("tables", images, tracks),
            (SCENES[0], images, scenes),
            (SCENES[0], tracks, scenes),
            ("set.pack", images, scenes),
        ):
            with self.subTest(data=data, chosen=chosen):
                self.assertEqual(self.follow("plan", train_set_list=data, **SMALL | chosen), advised)
        self.assertEqual(self.follow("eval", valid_set_list="images", **SMALL), images)

    def test_a_table_that_may_be_one_track_or_a_series_gets_both_models(self):
        (self.folder / "one.csv").write_text("\n".join(TABLE.splitlines()[::2]))
        said = self.refusal("plan", train_set_list="one.csv", **SMALL)
        self.assertEqual(re.findall(r"--model (\w+)", said), ["scene_encoder", "sequence_mixer"])

    def test_only_the_models_that_read_a_file_are_named_if_any_does(self):
        rows = "".join(f"2031-03-{1 + i // 24:02} {i % 24:02}:00,{i % 7}\n" for i in range(99))
        (self.folder / "load.csv").write_text("date,load\n" + rows)
        advised = self.follow("plan", train_set_list="load.csv", config=None)
        self.assertEqual(advised, {"model": "sequence_mixer", "task": "forecast"})
        self.assertNotIn("scene_encoder", self.refusal("plan", train_set_list="load.csv", config=None))
        (self.folder / "bare.csv").write_text("load,price\n1,2\n3,4\n")
        said = self.refusal("plan", train_set_list="bare.csv", config=None)
        self.assertEqual(re.findall(r"--model (\w+)", said), ["scene_encoder", "sequence_mixer"])

    def test_skipping_is_advised_only_if_it_leaves_samples(self):
        (self.folder / "bad.npz").write_text("junk")
        mixed = self.write_json("mixed.json", ["bad.npz"] * 9 + [SCENES[0]])
        for key in ("train_set_list", "valid_set_list"):
            advised = self.follow(save_dir=key, max_steps=1, batch_size=10, **{key: mixed})
            self.assertEqual(advised, {"skip_bad_samples": "true"})
            self.assertNotIn("--", self.refusal(**{key: "bad.npz"}))
        said = self.refusal(train_set_list=self.write_json("bad.json", ["bad.npz"] * 3))
        self.assertIn("all 3 samples tried are bad", said)

    def refusal_of_scene(self, *without, **arrays):
        scene = {name: a for name, a in (read_scene(SCENES[0]) | arrays).items() if name not in without}
        said = self.refusal("plan", train_set_list=write_scene(self.folder / "scene.npz", scene))
        self.assertNotRegex(said, r"--|\bset \w+ to")
        return said

    def test_an_older_scene_is_called_so(self):
        for arrays in ({"polygons": zeros(2, 40, 2)}, {"line_strings": zeros(2, 20, 2)}):
            self.assertIn("older layout", self.refusal_of_scene(**arrays))
        self.assertIn("older layout", self.refusal_of_scene("polygons", "line_strings"))

    def test_no_setting_is_advised_that_cannot_help(self):
        self.assertIn("no setting changes", self.refusal_of_scene(static_objects=zeros(5, 9)))
        self.assertIn("disagrees", self.refusal_of_scene(neighbor_agents_past=zeros(2, 21, 11)))
        self.assertIn("disagrees", self.refusal_of_scene(turn_indicators=zeros(30)))

    def test_the_sizes_that_are_advised_fit(self):
        for key in ("time_len", "future_len", "lane_len", "polygon_len", "agent_num", "lane_num"):
            flags = {"init_model_path": "", key: 2}
            said = self.refusal("plan", **flags)
            self.assertNotIn("skip_bad_samples", said)
            self.trainer.run("plan", **flags | dict(re.findall(r"set (\w+) to (\d+)", said)))

    def test_the_original_planner_s_files_are_called_so(self):
        self.assertIn("original (nuPlan)", self.refusal_of_scene("ego_agent_past", lanes=zeros(2, 20, 12)))
        for left_out, flags in ((None, {}), ("state_normalizer", {}), (None, {"major_version": 5})):
            config = self.write_json("args.json", {k: v for k, v in ORIGINAL_ARGS.items() if k != left_out})
            self.assert_refused([config, "original (nuPlan)"], "plan", config=config, **flags)


class Weights(Advised):
    def save(self, tensors, rename=lambda name: name, keep=lambda name: True):
        """Save without metadata, as PyTorch would."""
        entries = {rename(n): (tensors.shapes[n], v) for n, v in tensors.weights().items() if keep(n)}
        return Tensors.of(entries).save(self.folder / "w.safetensors")

    def trained(self, **flags):
        return Tensors(self.trainer.train(config=None, max_steps=1, **flags) / "latest.safetensors")

    def test_wrappers_are_stripped_for_every_model(self):
        scenes = {"hidden_dim": 8, "encoder_fusion_depth": 1, "encoder_mixer_hidden_dim": 4, "batch_size": 1}
        for model, sizes in (
            ("scene_encoder", scenes),
            ("diffusion_planner", scenes | {"decoder_depth": 1}),
            ("patch_mixer", {"hidden_dim": 8, "mixer_depth": 1}),
        ):
            data = self.write_images() if model == "patch_mixer" else SCENES[1]
            tensors = self.trained(model=model, train_set_list=data, **sizes)
            flags = {"config": None, "model": model, "valid_set_list": data}
            want = self.trainer.run("eval", init_model_path=self.save(tensors), **flags)
            self.assertNotIn("wrapper", want.stderr)
            for rename, words in (
                (lambda name: "module." + name, ["module."]),
                (lambda name: "_orig_mod.module.module." + name, ["module.", "_orig_mod."]),
                (lambda name: name.replace(".", "._orig_mod.", 2), ["_orig_mod."]),
            ):
                got = self.trainer.run("eval", init_model_path=self.save(tensors, rename), **flags)
                self.assertEqual(got.stdout, want.stdout)
                self.assertEqual(re.findall(r'read without "(.*?)"', got.stderr), words)

    def test_a_wrapped_checkpoint_keeps_its_tokenizer_and_its_moments(self):
        flags = {"model": "token_planner", "init_model_path": "", "max_action_tokens": 6}
        plain = self.trainer.train(max_steps=1, **flags) / "latest.safetensors"
        tensors = Tensors(plain)
        wrapped = Tensors.of(
            {n.replace("encoder.", "module.encoder.", 1): (tensors.shapes[n], v) for n, v in tensors.items()}
        )
        wrapped.metadata = {key: v for key, v in tensors.metadata.items() if key != "mixtrain_crc32"}
        runs = [
            self.trainer.train(resume_model_path=path, max_steps=2, **flags) / "latest.safetensors"
            for path in (plain, wrapped.save(self.folder / "wrapped"))
        ]
        self.assertTrue(Tensors(runs[0]) == Tensors(runs[1]))

    def test_only_whole_parts_are_stripped_and_a_collision_is_refused(self):
        tensors = Tensors(WEIGHTS)
        for name in ("submodule.a", "other.module"):
            tensors[name], tensors.shapes[name] = tensors["head.fc2.bias"], tensors.shapes["head.fc2.bias"]
        self.assertNotIn("wrapper", self.trainer.run("eval", init_model_path=self.save(tensors)).stderr)
        path = self.save(tensors, lambda name: name.replace("submodule.a", "module.head.fc2.bias"))
        self.assert_refused([path, "module.head.fc2.bias", "same tensor"], "eval", init_model_path=path)

    def test_the_sizes_that_are_advised_fit(self):
        for sizes in ({"hidden_dim": 24}, {"encoder_fusion_depth": 3}, {"encoder_fusion_depth": 1}):
            self.assertEqual(self.follow("eval", **sizes).keys(), sizes.keys())
        for key in ("time_len", "lane_len", "route_len", "polygon_len", "line_string_len", "route_num"):
            self.assertEqual(self.follow("eval", valid_set_list="synthetic:1", **{key: 9}).keys(), {key})

    def test_sizes_that_the_file_does_not_record_are_not_left_to_it(self):
        self.assertIn("cannot read them", self.refusal("eval", valid_set_list="synthetic:1", future_len=5))

    def test_other_names_are_explained(self):
        prefixed = self.save(Tensors(WEIGHTS), lambda name: "model." + name)
        self.assertIn('start with "model."', self.refusal("eval", init_model_path=prefixed))
        foreign = self.save(Tensors(WEIGHTS), str.upper)
        self.assertIn("none of the names", self.refusal("eval", init_model_path=foreign))
        partial = self.save(Tensors(WEIGHTS), keep=lambda name: name != "encoder.fusion.norm.bias")
        self.assertIn("a file that has them all", self.refusal("eval", init_model_path=partial))

    def test_another_model_s_weights_name_it(self):
        path = self.save(self.trained(model="patch_mixer", train_set_list="synthetic:2", hidden_dim=8))
        advised = self.follow("eval", config=None, init_model_path=path, valid_set_list="synthetic:1")
        self.assertEqual(advised, {"model": "patch_mixer"})

    def test_a_head_for_other_classes_can_be_left_out(self):
        flags = {"model": "patch_mixer", "train_set_list": self.write_images()}
        tensors = self.trained(hidden_dim=8, num_classes=50, **flags)
        flags |= {"config": None, "num_classes": 4, "max_steps": 1}
        partial = self.save(tensors, keep=lambda name: name != "head.weight")
        self.assertIn("leave head.* out", self.refusal(init_model_path=partial, **flags))
        headless = self.save(tensors, keep=lambda name: not name.startswith("head."))
        self.assertIn("start untrained", self.trainer.run(init_model_path=headless, **flags).stderr)


class Tokenizers(Advised):
    def test_the_vocabulary_may_be_in_a_subfolder(self):
        write_scene(
            self.folder / "a.npz", {"actions": Array("<f4", (4, 3, 2), [i % 7 / 7 for i in range(24)])}
        )
        flags = {"config": None, "device": None, "num_threads": None, "in": "a.npz", "tokenizer_path": "fast"}
        self.trainer.run("tokenize", "--fit", **flags)
        want = self.trainer.figures("tokenize", **flags)
        (self.folder / "fast/bpe_tokenizer").mkdir()
        shutil.move(self.folder / "fast/tokenizer.json", self.folder / "fast/bpe_tokenizer")
        for path in ("fast", "fast/bpe_tokenizer"):
            self.assertEqual(self.trainer.figures("tokenize", **flags | {"tokenizer_path": path}), want)
        self.assert_refused(["bpe_tokenizer/tokenizer.json: is there already"], "tokenize", "--fit", **flags)


harness.main()
