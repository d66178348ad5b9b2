"""Lists of packs, folders and lists as a user meets them: weights, marks, resuming and packing."""

import json
import os
import shutil
import time

import harness
from harness import SCENES, Tensors

TINY = harness.SHALLOW | {"valid_set_list": "", "shuffle": True}


class Test(harness.Test):
    def pack(self, source, name, **flags):
        return self.trainer.figures("pack", train_set_list=source, out=name, **flags)

    def mix(self, weights, name="mix.json"):
        return self.write_json(name, [{"path": path, "weight": w} for path, w in weights.items()])

    def copy(self, scene, name, notes=None):
        (self.folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(SCENES[scene], self.folder / name)
        if notes is not None:
            self.write_json(name.replace(".npz", ".json"), notes)


class Joining(Test):
    def test_members_train_as_the_plain_list_of_their_scenes(self):
        self.pack(self.write_json("first.json", SCENES[:2]), "a.pack")
        self.copy(2, "day/scene2.npz")
        self.write_json("lists/inner.json", {"files": ["../a.pack", {"path": "../day"}]})
        joined = self.write_json("joined.json", [SCENES[1], "lists/inner.json", SCENES[0]])
        plain = self.write_json("plain.json", [SCENES[1], *SCENES, SCENES[0]])
        got, want = (self.trainer.train(train_set_list=s, train_epochs=2, **TINY) for s in (joined, plain))
        self.assertTrue(Tensors(got / "latest.safetensors") == Tensors(want / "latest.safetensors"))
        again = {"train_set_list": plain, "save_dir": got, "train_epochs": 3}
        self.assertIn("resuming", self.trainer.run(**again, **TINY).stderr)

    def test_validation_takes_each_sample_once(self):
        mix = self.mix({SCENES[0]: 1, SCENES[1]: 7, "absent.pack": 0})
        done = self.trainer.run("eval", "--json", valid_set_list=mix)
        plain = self.trainer.figures("eval", valid_set_list=self.write_json("plain.json", SCENES[:2]))
        self.assertEqual(json.loads(done.stdout), plain)
        self.assertIn("each sample is taken once", done.stderr)
        self.assertIn("left out the items with the weight 0 (1)", done.stderr)

    def test_no_member_is_overwritten(self):
        self.pack("synthetic:1", "a.pack")
        self.write_json("inner.json", ["a.pack"])
        outer = self.write_json("outer.json", ["inner.json"])
        for out in ("a.pack", "inner.json"):
            self.assert_refused(["is an input"], "pack", train_set_list=outer, out=out)

    def test_weights_on_tables_are_refused_and_other_keys_reported(self):
        flags = {"data_format": "tracks", "init_model_path": "", "valid_set_list": ""}
        self.assert_refused(["remove the weights"], "plan", train_set_list=self.mix({"t.csv": 2}), **flags)
        noted = self.write_json("noted.json", [{"scene_path": SCENES[0], "driver": "A"}])
        self.assertIn('key "driver" has no effect', self.trainer.run("eval", valid_set_list=noted).stderr)


class Weights(Test):
    def setUp(self):
        super().setUp()
        for name, count in (("a", 9), ("b", 4), ("c", 3)):
            self.pack(f"synthetic:{count}:{ord(name)}", f"{name}.pack")
        self.flags = TINY | {"train_set_list": self.mix({"a.pack": 1, "b.pack": 2, "c.pack": 5})}

    def test_training_draws_in_the_ratio(self):
        """Each pack's scenes in turn are damaged, so that the run counts their draws as skipped."""
        for name, draws in (("a", 2), ("b", 4), ("c", 10)):
            path = self.folder / f"{name}.pack"
            raw = path.read_bytes()
            index = int.from_bytes(raw[56:64], "little")
            path.write_bytes(raw[:80] + bytes(index - 80) + raw[index:])
            run = self.trainer.train(**self.flags, train_epochs=2, batch_size=16, skip_bad_samples=True)
            self.assertEqual(harness.column(run, "samples"), [16 - draws] * 2, name)
            path.write_bytes(raw)

    def test_a_killed_run_ends_with_an_unbroken_one_s_bits(self):
        flags = self.flags | harness.DROPOUT | {"train_epochs": 3, "batch_size": 3, "save_every_steps": 4}
        whole = self.trainer.train(**flags, num_workers=1)
        killed = self.folder / "killed"
        with self.trainer.started(**flags, save_dir=killed) as process:
            process.wait_for(lambda: harness.lines_in(killed / "train_log.tsv") > 10)
        said = self.trainer.run(**flags, save_dir=killed, num_workers=3).stderr
        self.assertIn("62.5% of the draws are from", said)
        self.assertTrue(
            (killed / "latest.safetensors").read_bytes() == (whole / "latest.safetensors").read_bytes()
        )
        self.assertEqual(harness.results_in(killed), harness.results_in(whole))

    def test_a_changed_member_is_named_and_a_moved_one_is_no_change(self):
        flags = self.flags | {"save_dir": "run", "max_steps": 2}
        self.trainer.run(**flags | {"max_steps": 1})
        self.mix({"a.pack": 1, "b.pack": 3, "c.pack": 4})
        self.assert_refused(["member 2 (b.pack)", "37.5% of", "25% of", "resume_model_path"], **flags)
        self.mix({"a.pack": 1, f"{harness.CASE}/": 2, "c.pack": 5})
        self.assert_refused(["member 2 (case/)"], **flags)
        self.mix({"a.pack": 10, "moved.pack": 20, "c.pack": 50})
        self.assert_refused(["mix.json: item 2", "moved.pack: No such file"], **flags)
        self.pack("synthetic:4:1", "moved.pack")
        self.assert_refused(["member 2 (moved.pack)"], **flags)
        os.replace(self.folder / "b.pack", self.folder / "moved.pack")
        self.assertIn("resuming", self.trainer.run(**flags).stderr)


class Marks(Test):
    def setUp(self):
        super().setUp()
        for i, notes in enumerate(({"is_skipped": False}, {"is_skipped": True}, None)):
            self.copy(i, f"{i}.npz", notes)
        self.listed = self.write_json("list.json", ["0.npz", "1.npz", "2.npz"])

    def test_marked_files_and_items_are_left_out_and_counted(self):
        many = self.write_json(
            "many.json", ["list.json", {"path": "0.npz", "is_skipped": True}, *["1.npz"] * 600]
        )
        done = self.trainer.run("eval", "--json", valid_set_list=many, num_workers=3)
        kept = self.write_json("kept.json", [SCENES[0], SCENES[2]])
        self.assertEqual(json.loads(done.stdout), self.trainer.figures("eval", valid_set_list=kept))
        self.assertIn("valid_set_list: left out 602 marked is_skipped", done.stderr)

    def test_a_trusted_list_and_a_single_file_are_taken_as_they_are(self):
        (self.folder / "0.json").write_text("{")
        self.assert_refused(["list.json: item 1", "0.json: line 1"], "eval", valid_set_list=self.listed)
        self.assertEqual(
            self.trainer.figures("eval", valid_set_list=self.listed, filter_lists=False)["samples"], 3
        )
        self.assertEqual(self.trainer.figures("eval", valid_set_list="1.npz")["samples"], 1)

    def test_a_run_that_began_with_marked_files_keeps_them(self):
        flags = TINY | {"train_set_list": self.listed, "valid_set_list": self.listed, "train_epochs": 2}
        whole = self.trainer.train(**flags, filter_lists=False)
        broken = self.trainer.train(**flags, filter_lists=False, max_steps=1)
        self.assertIn("began with the marked samples", self.trainer.run(**flags, save_dir=broken).stderr)
        self.assertTrue(Tensors(broken / "latest.safetensors") == Tensors(whole / "latest.safetensors"))


class Repeats(Test):
    def test_a_path_is_stored_once_however_it_is_written(self):
        self.copy(0, "day/a.npz")
        self.copy(1, "other/a.npz")
        (self.folder / "link.npz").symlink_to("day/a.npz")
        once = self.pack(self.write_json("once.json", ["day/a.npz", "other/a.npz"]), "once.pack")
        often = self.write_json("often.json", ["day", "other/a.npz", "other/../day/a.npz", "link.npz"] * 10)
        figures = self.pack(often, "often.pack")
        self.assertEqual((figures["samples"], figures["repeats"]), (40, 38))
        self.assertLess(figures["bytes"] - once["bytes"], 38 * (64 + len(str(self.folder))))
        self.assertEqual(*(self.trainer.figures("eval", valid_set_list=s) for s in (often, "often.pack")))

    def test_equal_names_in_two_packs_are_two_scenes(self):
        for i in range(2):
            self.copy(i, "a.npz")
            self.pack("a.npz", f"{i}.pack")
        both = self.write_json("both.json", ["0.pack", "1.pack", "0.pack"])
        self.assertEqual(self.pack(both, "both.pack")["repeats"], 1)
        files = self.write_json("files.json", [SCENES[0], SCENES[1], SCENES[0]])
        self.assertEqual(*(self.trainer.figures("eval", valid_set_list=s) for s in (files, "both.pack")))

    def test_only_a_flag_keeps_packing_off_some_cores(self):
        cores = self.pack("synthetic:1", "a.pack", config=None)["threads"]
        config = self.write_json("settings.json", {"num_workers": cores + 1})
        self.assertEqual(self.pack("synthetic:1", "a.pack", config=config)["threads"], cores)
        self.assertEqual(self.pack("synthetic:1", "a.pack", num_workers=cores + 1)["threads"], cores + 1)


class Scale(Test):
    @harness.slow
    def test_100_packs_with_a_million_scenes_open_in_under_5_seconds(self):
        """The scenes have few slots, to spare the disk. Opening reads the index, whose size is the same."""
        sizes = dict.fromkeys(("agent_num", "static_objects_num", "lane_num", "route_num"), 1)
        sizes |= {"polygon_num": 1, "line_string_num": 1, "time_len": 2, "future_len": 2, "history_steps": 2}
        sizes |= dict.fromkeys(("lane_len", "route_len", "polygon_len", "line_string_len"), 2)
        flags = TINY | sizes
        for i in range(100):
            self.pack(f"synthetic:10000:{i}", f"{i}.pack", **flags)
        mix = self.mix({f"{i}.pack": 1 + i % 5 for i in range(100)})
        started = time.monotonic()
        said = self.trainer.run(train_set_list=mix, save_dir="run", max_steps=1, **flags).stderr
        self.assertLess(time.monotonic() - started, 5)
        self.assertIn("1000000 samples", said)


harness.main()
