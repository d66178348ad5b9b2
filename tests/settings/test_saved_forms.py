"""Settings, normalisation files and lists as people and Windows save them, and the mistakes in them."""

import json
import shutil

import harness
from harness import CASE, CONFIG, SCENES, Tensors, read_json

NORMALIZATION = read_json(CASE / "normalization.json")
POSE = {"mean": [10, 0, 0, 0], "std": [20, 20, 1, 1]}
PLANNER = harness.SOURCE / "tests/fixtures/planner/config.json"


def renamed(table, old, new):
    return {new if name == old else name: value for name, value in table.items()}


class UnknownKeys(harness.Test):
    def refusal(self, settings, **flags):
        config = self.write_json("settings.json", settings)
        return self.trainer.run("plan", status=2, config=config, **flags).stderr

    def test_all_are_named_at_once_with_their_origins(self):
        said = self.refusal({"hiden_dim": 8, "momentum": 0.9, "optimizer": "sgd"}, epochs=3)
        self.assertIn('settings.json: unknown key "hiden_dim"; the nearest is "hidden_dim". ', said)
        self.assertIn('Unknown keys "momentum", "optimizer". ', said)
        self.assertIn('command line: unknown key "epochs"; the nearest is "train_epochs"', said)

    def test_only_a_close_key_is_suggested(self):
        for key, meant in (
            ("batchSize", "batch_size"),
            ("weight-decay", "weight_decay"),
            ("sede", "seed"),
            ("beta1", "adam_beta1"),
            ("wd", "weight_decay"),
        ):
            self.assertIn(f'the nearest is "{meant}"', self.refusal({key: 1}))
        for key in ("momentum", "gpus", "size", "num_layers", "test_set_list", "s", "_comment", "name", ""):
            self.assertNotIn("nearest", self.refusal({key: 1}))

    def test_another_model_s_key_is_called_so_and_the_advice_works(self):
        said = self.refusal({"patch_size": 2, "num_frames": 1, "hidden_dim": 8})
        self.assertIn('"patch_size", "num_frames", which only another model has: patch_mixer', said)
        self.assertIn("give --model patch_mixer", said)
        self.trainer.run("plan", config="settings.json", model="patch_mixer")
        self.assertIn("diffusion_planner or token_planner", self.refusal({"decoder_depth": 1}))
        self.assertIn('"patch_size", which only another model has', self.refusal({"patchsize": 1}))

    def test_no_model_is_advised_that_lacks_other_keys(self):
        said = self.refusal({"patch_size": 2, "lane_num": 1})
        self.assertIn("another model has: patch_mixer", said)
        self.assertNotIn("--model", said)

    def test_those_that_do_not_fit_in_the_message_are_counted(self):
        said = self.refusal({f"unheard_of_{i}": 1 for i in range(500)})
        self.assertIn(f"{500 - said.count('unheard_of_')} more keys are unknown", said)
        self.assertIn("--help", said)


class Normalization(harness.Test):
    def loss(self, table, **flags):
        path = self.write_json("normalization.json", table)
        done = self.trainer.run("eval", "--json", normalization_file_path=path, **flags)
        return json.loads(done.stdout)["loss"], done.stderr

    def test_a_misspelt_array_is_refused(self):
        for name, typo in (
            ("neighbor_agents_past", "neighbour_agents_past"),
            ("lanes", "lane"),
            ("goal_pose", "Goal_Pose"),
            ("line_strings", "linestrings"),
        ):
            path = self.write_json("typo.json", renamed(NORMALIZATION, name, typo))
            self.assert_refused([path, f'"{typo}"', f'"{name}"'], normalization_file_path=path)

    def test_a_misspelt_field_is_refused(self):
        path = self.write_json("typo.json", {"goal_pose": renamed(POSE, "std", "stdev")})
        said = self.trainer.run(status=2, normalization_file_path=path).stderr
        self.assertIn("goal_pose.stdev has no effect", said)
        self.assertIn("goal_pose.std has 0 numbers, as there is no such field", said)

    def test_a_number_in_quotes_is_called_text(self):
        path = self.write_json("n.json", {"goal_pose": {"mean": ["1"], "std": 1}})
        self.assert_refused(["goal_pose.mean[0]", "it is text"], normalization_file_path=path)

    def test_other_entries_and_fields_are_reported(self):
        clean, said = self.loss(NORMALIZATION)
        self.assertNotIn("no effect", said)
        goal = NORMALIZATION["goal_pose"] | {"count": 9}
        loss, said = self.loss(NORMALIZATION | {"note": "ours", "neighbour": POSE, "goal_pose": goal})
        self.assertEqual(loss, clean)
        for name in ('"note"', '"neighbour"', "goal_pose.count"):
            self.assertIn(f"{name} has no effect", said)

    def test_a_run_that_was_trained_without_the_array_goes_on(self):
        without = {name: entry for name, entry in NORMALIZATION.items() if name != "lanes"}
        run = self.trainer.train(normalization_file_path=self.write_json("n.json", without), max_steps=1)
        self.write_json("n.json", renamed(NORMALIZATION, "lanes", "lane"))
        for command, flags in (("train", {"max_steps": 2}), ("eval", {})):
            said = self.trainer.run(command, config=run / "args.json", **flags).stderr
            self.assertIn('"lane" has no effect', said)

    def test_a_flag_wins_over_embedded_normalisers(self):
        first = self.write_json("first.json", {"ego": POSE, "neighbor": POSE})
        args = self.trainer.train(config=PLANNER, max_steps=1, drop_last=False, normalization_file_path=first)
        second = NORMALIZATION | {"neighbor": POSE}
        embedded = self.trainer.figures("eval", config=args / "args.json")["loss"]
        loss, said = self.loss(second, config=args / "args.json")
        self.assertNotEqual(loss, embedded)
        self.assertEqual(loss, self.loss(second, config=PLANNER, save_dir=args)[0])
        self.assertIn("replaces the normalisers", said)

        self.write_json("first.json", second)
        done = self.trainer.run("eval", "--json", config=args / "args.json")
        self.assertEqual(json.loads(done.stdout)["loss"], embedded)
        self.assertIn("normalization_file_path is not read", done.stderr)

    def test_a_run_that_began_with_embedded_normalisers_keeps_them(self):
        source = self.trainer.train(config=PLANNER, max_steps=1, drop_last=False)
        flags = {"config": source / "args.json", "max_steps": 2}
        other = self.write_json("other.json", {"ego": POSE, "neighbor": POSE})
        self.trainer.run(save_dir="whole", **flags)
        self.trainer.run(save_dir="parts", **flags | {"max_steps": 1})
        said = self.trainer.run(save_dir="parts", normalization_file_path=other, **flags).stderr
        self.assertIn("normalization_file_path is not read; for a run that reads it, choose a new", said)
        self.trainer.run(save_dir="new", normalization_file_path=other, **flags | {"max_steps": 1})
        said = self.trainer.run(save_dir="new", normalization_file_path=other, **flags).stderr
        self.assertIn("replaces the normalisers", said)
        whole, parts, new = (
            dict(Tensors(self.folder / run / "latest.safetensors")) for run in ("whole", "parts", "new")
        )
        self.assertTrue(parts == whole)
        self.assertTrue(new != whole)

    def test_a_misspelt_embedded_array_is_refused(self):
        state = {field: [[values]] for field, values in POSE.items()}
        settings = {"state_normalizer": state, "observation_normalizer": {"goal_poses": POSE}}
        config = self.write_json("args.json", settings)
        self.assert_refused([config, '"goal_poses"', '"goal_pose"'], "plan", config=config)


class Windows(harness.Test):
    def setUp(self):
        super().setUp()
        (self.folder / "data/test").mkdir(parents=True)
        for name, scene in zip(("a.npz", "b.npz"), SCENES, strict=False):
            shutil.copy(scene, self.folder / "data/test" / name)
        self.settings = read_json(CONFIG) | {"init_model_path": str(harness.WEIGHTS)}

    def save_all(self, slash="/", encoding="utf-8", newline="\n"):
        paths = {"valid_set_list": "data/list.json", "normalization_file_path": "./data/n.json"}
        for name, value in (
            ("s.json", self.settings | {key: path.replace("/", slash) for key, path in paths.items()}),
            ("data/list.json", [f"test{slash}a.npz", f"..{slash}data{slash}test{slash}b.npz"]),
            ("data/n.json", NORMALIZATION),
        ):
            (self.folder / name).write_text(json.dumps(value, indent=1), encoding, newline=newline)
        return self.trainer.figures("eval", config="s.json")

    def test_each_form_gives_the_clean_result(self):
        clean = self.save_all()
        self.assertEqual(clean["samples"], 2)
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
            self.assertEqual(self.save_all("\\", encoding, "\r\n"), clean, encoding)

    def test_backslashes_that_json_takes_for_escapes(self):
        (self.folder / "list.json").write_text(r'["data\test\b.npz"]')
        (self.folder / "s.json").write_text(r'{"valid_set_list": "data\test", "save_dir": "runs\new"}')
        self.assertEqual(self.trainer.figures("eval", valid_set_list="list.json")["samples"], 1)
        self.trainer.run(
            config="s.json",
            init_model_path=harness.WEIGHTS,
            num_heads=3,
            train_set_list="list.json",
            max_steps=1,
        )
        self.assertTrue((self.folder / "runs/new/best.safetensors").exists())

    def test_a_name_with_a_backslash_is_still_found(self):
        shutil.copy(SCENES[0], self.folder / "data\\test")
        self.write_json("l\\ist.json", ["data\\test"])
        config = self.write_json("s.json", self.settings | {"valid_set_list": "l\\ist.json"})
        self.assertEqual(self.trainer.figures("eval", config=config)["samples"], 1)

    def test_what_pasting_adds_is_named(self):
        for text, cause in (
            ('```json\n{"seed": 1}\n```', "Markdown fence"),
            ("{\u201cseed\u201d: 1}", "straight double quotes"),
            ('{"seed":\u00a01}', "no-break space"),
        ):
            (self.folder / "s.json").write_text(text, "utf-8")
            self.assert_refused(["s.json: line 1", cause], config="s.json")

    def test_a_drive_is_named_as_the_cause(self):
        for path in ("C:\\data\\a.npz", "d:/data/a.npz", "\\\\server\\share\\a.npz"):
            listed = self.write_json("list.json", [SCENES[0], path])
            self.assert_refused([listed, "item 2", "of Windows"], "eval", valid_set_list=listed)
            config = self.write_json("s.json", self.settings | {"valid_set_list": path})
            said = self.trainer.run("eval", status=2, config=config).stderr
            self.assertIn("valid_set_list names a drive or a share of Windows", said)


harness.main()
