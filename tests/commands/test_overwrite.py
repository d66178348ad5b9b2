"""No command replaces one of its inputs, or a file of another kind than it writes."""

import os
import shutil

import harness
from harness import CASE, SCENES, WEIGHTS, snapshot_of
from scene_file import Array, write_scene

# The words of each command that writes one file, up to that file's name.
WRITERS = (
    ("pack", "--out"),
    ("probe", "--out"),
    ("predict", "--out"),
    ("bench", "--profile", "--max_steps", 1, "--call_times"),
)
PLANNER = {
    "model": "diffusion_planner",
    "init_model_path": "",
    "decoder_depth": 1,
    "valid_set_list": "synthetic:2",
    "max_steps": 1,
}


class Test(harness.Test):
    def assert_kept(self, phrases, *words, **flags):
        before = snapshot_of(self.folder)
        self.assert_refused(phrases, *words, **flags)
        self.assertTrue(snapshot_of(self.folder) == before)


class OneFile(Test):
    def test_each_command_replaces_its_own_kind_and_no_other(self):
        files = {words: self.folder / words[0] for words in WRITERS}
        for words, path in files.items():
            path.touch()
            self.trainer.run(*words, path)
            first = path.stat().st_ino
            self.trainer.run(*words, path)
            self.assertNotEqual(path.stat().st_ino, first)
        others = [
            self.trainer.train(max_steps=1) / "best.safetensors",
            shutil.copy(WEIGHTS, self.folder),
            shutil.copy(SCENES[1], self.folder),
            self.write_json("list.json", ["a.npz"]),
        ]
        for words, own in files.items():
            for path in {*others, *files.values()} - {own}:
                with self.subTest(words=words, path=path):
                    self.assert_kept([path, "exists, and is no", words[-1]], *words, path)

    def test_no_name_or_link_hides_an_input(self):
        scene = shutil.copy(SCENES[1], self.folder / "scene.npz")
        (self.folder / "soft").symlink_to(scene)
        os.link(scene, self.folder / "hard")
        os.link(scene, self.folder / "new.partial")
        (self.folder / "to-new").symlink_to("new")
        scenes = self.write_json("scenes.json", ["scene.npz"])
        for words in WRITERS:
            key = "valid_set_list" if words[0] == "predict" else "train_set_list"
            for name in ("./scene.npz", "soft", "hard", "new", "to-new"):
                with self.subTest(words=words, name=name):
                    self.assert_kept(["is an input", scene], *words, name, **{key: scenes})

    def test_an_earlier_output_that_is_now_an_input_is_kept(self):
        self.trainer.run("pack", out="set")
        self.assert_kept(["is an input"], "pack", train_set_list="set", out="set")
        self.trainer.run("probe", out="probed")
        self.assert_kept(["is an input"], "probe", given="probed", out="probed")

    def test_labels_and_the_unopened_training_set_are_inputs(self):
        pixels = {"images": Array("|u1", (2, 4, 4), list(range(32)))}
        write_scene(self.folder / "a_images.npz", pixels)
        write_scene(self.folder / "a_labels.npz", {"labels": Array("<i8", (2,), [0, 1])})
        self.trainer.run(config=None, model="patch_mixer", train_set_list="a_images.npz", save_dir="run")
        flags = {"config": "run/args.json", "valid_set_list": "a_images.npz"}
        self.assert_kept(["is an input"], "predict", out="a_labels.npz", **flags)
        self.trainer.run("predict", out="out.npz", **flags)
        self.assert_kept(["is an input"], "predict", out="out.npz", train_set_list="out.npz", **flags)

    def test_a_bench_that_fails_leaves_the_earlier_times(self):
        self.trainer.run(*WRITERS[-1], "times")
        self.assert_kept(
            ["absent"], *WRITERS[-1], "times", train_set_list=self.write_json("l.json", ["absent"])
        )

    def test_a_missing_folder_is_found_before_the_work(self):
        said = self.trainer.run("bench", "--profile", call_times="absent/times", max_steps=1, status=1).stderr
        self.assertIn("absent/times: cannot create", said)
        self.assertNotIn("adamw", said)

    def test_a_device_is_written_to(self):
        self.assertIn('"op": "adamw"', self.trainer.run(*WRITERS[-1], "/dev/stdout").stdout)


class Folders(Test):
    def test_plots(self):
        for _ in range(2):
            self.trainer.run("predict", plot="plots")
        first, *_, last = sorted((self.folder / "plots").iterdir())
        first.unlink()
        last.write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
        self.assert_kept([last.name, "--plot"], "predict", plot="plots", out="new.npz")

    def test_a_models_own_files(self):
        self.trainer.run(save_dir="run", **PLANNER)
        flags = {"config": "run/args.json", "save_predictions_dir": "out/scenes"}
        for _ in range(2):
            self.trainer.run("predict", **flags)
        written = list(snapshot_of(self.folder / "out"))
        self.assertEqual(len(written), 5)
        for path in written:
            path.write_bytes(SCENES[1].read_bytes() if path.suffix == ".npz" else b'{"is_skipped": false}')
            self.assert_kept([path.name, "move that file away"], "predict", **flags)
            path.unlink()
        self.trainer.run("predict", **flags)

    def test_a_runs_folder(self):
        run = self.trainer.train(max_steps=1)
        for name in (
            "best.safetensors",
            "step-00000002.safetensors",
            "train_log.tsv",
            "skipped_samples.tsv",
            "chart.svg",
        ):
            shutil.copy(WEIGHTS, run / name)
            self.assert_kept([name, "save_dir"], save_dir=run, max_steps=2)
            (run / name).unlink()
        (run / "args.json").unlink()
        (run / "args.json").symlink_to(self.write_json("mine.json", {"seed": 1}))
        self.assert_kept(["args.json", "save_dir"], save_dir=run, max_steps=2)
        (run / "args.json").unlink()
        self.assertEqual(self.trainer.figures(save_dir=run, max_steps=2)["new_steps"], 1)

    def test_starting_weights_under_a_temporary_name(self):
        weights = shutil.copy(WEIGHTS, self.folder / "latest.safetensors.partial")
        self.assert_kept(["is an input"], save_dir=".", init_model_path=weights)


class Tokenize(Test):
    flags = dict.fromkeys(("config", "device", "num_threads")) | {"tokenizer_path": "fast"}

    def setUp(self):
        super().setUp()
        actions = Array("<f4", (4, 5, 2), [i / 40 for i in range(40)])
        self.encode = ("tokenize", "--in", write_scene(self.folder / "actions.npz", {"actions": actions}))

    def test_tokens_and_actions(self):
        decode = ("tokenize", "--decode", "--in", "tokens.npz")
        self.trainer.run(*self.encode, "--fit")
        for _ in range(2):
            self.trainer.run(*self.encode, out="tokens.npz")
            self.trainer.run(*decode, out="back.npz")
        self.assert_kept(["is no .npz file of tokens"], *self.encode, out="back.npz")
        self.assert_kept(["is no .npz file that --decode wrote"], *decode, out="actions.npz")
        self.assert_kept(["is an input"], *decode, out="tokens.npz")

    def test_fitting_into_another_models_folder(self):
        theirs = self.write_json("fast/processor_config.json", {"processor_class": "CLIPProcessor"})
        self.assert_kept([theirs, "another folder"], *self.encode, "--fit")


class Tune(harness.OnStandIn, Test):
    def test_the_cache_replaces_no_other_file(self):
        config = shutil.copy(CASE / "normalization.json", self.folder)
        self.assert_kept(["is no file of algorithms"], "tune", algorithm_cache=config)
        self.assert_kept(["is an input"], "tune", algorithm_cache=config, normalization_file_path=config)


harness.main()
