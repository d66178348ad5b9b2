"""Files of Diffusion Planner's --pack_sequence give what a file for each frame gives."""

import dataclasses
import json
import math
import os
from unittest import mock

import harness
from harness import Tensors
from scene_file import Array, read_scene, write_scene

SCENE = read_scene(harness.SCENES[0])


def frame(number):
    """A scene that differs from its neighbours in a large array and in a small one."""
    moved = {name: SCENE[name] for name in ("neighbor_agents_past", "ego_agent_future")}
    return SCENE | {
        name: dataclasses.replace(a, values=[v * (1 + number / 64) for v in a.values])
        for name, a in moved.items()
    }


def stacked(numbers):
    frames = [frame(n) for n in numbers]
    arrays = {
        name: Array(a.descr, (len(frames), *a.shape), [v for f in frames for v in f[name].values])
        for name, a in SCENE.items()
    }
    return arrays | {
        "version": Array("<u4", (1,), [2]),
        "frame_indices": Array("<i8", (len(numbers),), numbers),
    }


class Sequences(harness.Test):
    def write(self, name, arrays, skipped=()):
        numbers = arrays["frame_indices"].values
        self.write_json(f"{name}.json", [{"is_skipped": n in skipped, "token": str(n)} for n in numbers])
        return write_scene(self.folder / f"{name}.npz", arrays, deflated=True, like_numpy=False)

    def evaluate(self, where, **flags):
        done = self.trainer.run("eval", "--json", valid_set_list=where, **flags)
        return json.loads(done.stdout), done.stderr

    def test_they_train_and_pack_as_their_frames_do(self):
        self.write("whole/bag_00", stacked([31, 32, 34]), skipped=[32])
        self.write("whole/bag_01", stacked([31]))
        self.write("whole/bag_02", stacked([40]), skipped=[40])
        (self.folder / "frames").mkdir()
        for sequence, number in ((0, 31), (0, 34), (1, 31)):
            write_scene(self.folder / f"frames/bag_{sequence:02}_{number:08}.npz", frame(number))
        flags = {"shuffle": True, "train_epochs": 2}
        got, want = (self.trainer.train(train_set_list=s, **flags) for s in ("whole", "frames"))
        self.assertTrue(Tensors(got / "latest.safetensors") == Tensors(want / "latest.safetensors"))

        listed = self.write_json("list.json", ["frames/bag_01_00000031.npz", "whole/bag_00.npz"])
        figures, said = self.evaluate(listed)
        self.assertIn("left out 1 marked is_skipped", said)
        self.assertEqual(figures["samples"], 3)

        for workers in (1, 3):
            self.trainer.run("pack", train_set_list="whole", out=f"{workers}.pack", num_workers=workers)
        packed = (self.folder / "1.pack").read_bytes()
        self.assertTrue(packed == (self.folder / "3.pack").read_bytes())
        self.assertIn(b"whole/bag_00_00000034.npz\0", packed)
        self.assertEqual(self.evaluate("1.pack")[0], self.evaluate("frames")[0])

    def test_a_bad_frame_is_one_bad_sample(self):
        arrays = stacked([5, 6])
        arrays["ego_shape"].values[4] = math.nan
        path = self.write("bag", arrays)
        self.assert_refused(["bag.npz[1]: ego_shape[1] is nan"], "eval", valid_set_list=path)
        self.assertEqual(self.evaluate(path, skip_bad_samples=True)[0]["samples"], 1)

    def test_a_file_that_disagrees_with_itself_or_its_sidecar_is_refused(self):
        good = stacked([5, 6])
        for changes, phrase in (
            ({"frame_indices": Array("<i8", (3,), [5, 6, 7])}, "has 3 frames, and the other arrays 2"),
            ({"frame_indices": Array("<i8", (1, 2), [5, 6])}, "frame_indices has shape [1, 2]"),
            ({"goal_pose": SCENE["goal_pose"]}, "goal_pose has shape"),
            ({"ego_shape": dataclasses.replace(good["ego_shape"], fortran_order=True)}, "in C order"),
        ):
            self.assert_refused(["bag.npz", phrase], "eval", valid_set_list=self.write("bag", good | changes))
        path = self.write("bag", good)
        self.assert_refused(["set agent_num to"], "eval", valid_set_list=path, agent_num=2)
        for notes, phrase in (
            ([{}], "has 1 items"),
            ({}, "holds an object"),
            ([{}, 1], "a number as item 2"),
        ):
            self.write_json("bag.json", notes)
            self.assert_refused(["has 2 frames", phrase], "eval", valid_set_list=path)

    def test_without_a_sidecar_it_is_taken_whole_or_else_explained(self):
        path = write_scene(self.folder / "bag.npz", stacked([5, 6]))
        figures, said = self.evaluate(".")
        self.assertEqual(figures["samples"], 2)
        self.assertIn("without a .json file beside them (1) are taken whole", said)
        among_scenes = self.write_json("list.json", [harness.SCENES[0], path])
        self.assert_refused(["bag.npz: is a sequence", "copy its .json"], "eval", valid_set_list=among_scenes)

    def test_they_are_unpacked_in_tmpdir_and_leave_nothing(self):
        path = self.write("bag", stacked([5]))
        with mock.patch.dict(os.environ, TMPDIR=str(self.folder / "scratch")):
            self.assertIn("set TMPDIR", self.trainer.run("eval", valid_set_list=path, status=1).stderr)
            (self.folder / "scratch").mkdir()
            self.evaluate(path)
            self.trainer.file_cap = 4096
            self.assertIn("in TMPDIR", self.trainer.run("eval", valid_set_list=path, status=1).stderr)
        self.assertEqual(list((self.folder / "scratch").iterdir()), [])


harness.main()
