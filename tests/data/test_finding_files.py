"""Which files a set has: lists in an object, runs inside the data's folder, and the set that `pack` takes."""

import shutil

import harness
from harness import SCENES

TABLE = "frame,id,x,y\n" + "".join(
    f"{t},{i},{0.4 * t},{i + 0.01 * t * t}\n" for t in range(9) for i in range(3)
)
TRACKS = {
    "data_format": "tracks",
    "time_len": 3,
    "future_len": 2,
    "init_model_path": "",
    "valid_set_list": "",
}


class Lists(harness.Test):
    def test_a_list_may_be_under_files(self):
        bare = self.write_json("bare.json", SCENES[:2])
        wrapped = self.write_json("wrapped.json", {"seed": 5, "files": SCENES[:2]})
        self.assertEqual(*(self.trainer.figures("eval", valid_set_list=path) for path in (bare, wrapped)))

    def test_any_other_object_is_refused_with_that_key(self):
        for value in ({"paths": SCENES}, {"files": "a.npz"}, {"files": []}):
            path = self.write_json("list.json", value)
            self.assert_refused([path, 'under the key "files"'], "eval", valid_set_list=path)

    def test_a_list_of_lines_is_told_the_form(self):
        (self.folder / "list.txt").write_text("\r\n".join(map(str, SCENES)))
        said = self.trainer.run("eval", status=2, valid_set_list="list.txt").stderr
        self.assertIn("a path on each line: write them as a JSON list", said)
        self.assertNotIn("tracks", said)
        (self.folder / "notes").write_text("no list")
        self.assert_refused(["read as a JSON list of paths"], "eval", valid_set_list="notes")


class RunsInData(harness.Test):
    def setUp(self):
        super().setUp()
        (self.folder / "data").mkdir()

    def test_the_same_command_resumes_among_tables(self):
        (self.folder / "data/t.csv").write_text(TABLE)
        flags = TRACKS | {"train_set_list": "data"}
        whole = self.trainer.train(max_steps=2, **flags) / "latest.safetensors"
        for save_dir in ("data/runs/a", "data/runs/b", "data"):
            self.trainer.run(save_dir=save_dir, max_steps=1, **flags)
            said = self.trainer.run(save_dir=save_dir, max_steps=2, **flags).stderr
            self.assertIn("resuming", said)
            self.assertIn("passed over the folders of runs", said)
            self.assertTrue(
                (self.folder / save_dir / "latest.safetensors").read_bytes() == whole.read_bytes()
            )

    def test_predictions_in_a_run_are_no_scenes(self):
        shutil.copy(SCENES[0], self.folder / "data")
        self.trainer.run(train_set_list="data", valid_set_list="data", save_dir="data/run", max_steps=1)
        self.trainer.run("predict", config="data/run/args.json", out="data/run/predictions.npz")
        self.assertIn("resuming", self.trainer.run(config="data/run/args.json", max_steps=2).stderr)

    def test_another_program_s_run_json_hides_nothing(self):
        self.write_json("data/day/run.json", {"driver": "A"})
        shutil.copy(SCENES[0], self.folder / "data/day")
        self.assertEqual(self.trainer.figures("eval", valid_set_list="data")["samples"], 1)

    def test_data_that_is_only_in_save_dir_is_refused_with_the_cause(self):
        (self.folder / "data/day").mkdir()
        shutil.copy(SCENES[0], self.folder / "data/day")
        self.assert_refused(["outside save_dir"], train_set_list="data", save_dir="data/day")


class Pack(harness.Test):
    def pack(self, **flags):
        said = self.trainer.run("pack", out="set.pack", **flags).stderr
        return self.trainer.figures("eval", valid_set_list="set.pack")["samples"], said

    def test_a_flag_chooses_the_validation_set(self):
        count, said = self.pack(valid_set_list=self.write_json("five.json", [SCENES[0]] * 5))
        self.assertEqual(count, 5)
        self.assertIn("packing valid_set_list", said)

    def test_so_does_a_file_without_a_training_set(self):
        config = self.write_json("settings.json", {"valid_set_list": SCENES[0]})
        self.assertEqual(self.pack(config=config)[0], 1)

    def test_beside_a_training_set_it_is_reported(self):
        count, said = self.pack(train_set_list=SCENES[0], valid_set_list="synthetic:5")
        self.assertEqual(count, 1)
        self.assertIn("valid_set_list has no effect, as train_set_list is set", said)

    def test_thinning_is_left_to_training_and_reported(self):
        count, said = self.pack(train_set_list=self.write_json("all.json", SCENES), train_subsample_step=2)
        self.assertEqual(count, 3)
        self.assertIn("train_subsample_step has no effect on pack", said)


harness.main()
