"""Scenes as real files differ give the clean file's result; bad ones are refused with what to mend."""

import ctypes
import math
import pickle
from dataclasses import replace

import harness
from harness import SCENES, relative_error
from scene_file import Array, read_scene, write_scene

CLEAN = SCENES[2]
NEIGHBORS = ("neighbor_agents_past", "neighbor_agents_future")
LANES = ("lanes", "lanes_speed_limit", "lanes_has_speed_limit")
ROUTE = tuple(f"route_{name}" for name in LANES)
SLOTTED = (*NEIGHBORS, *LANES, *ROUTE, "static_objects", "polygons", "line_strings")


def in_float32(function, angle):
    """The C library's own rounding, so that a widened pose equals the program's to the bit."""
    call = getattr(ctypes.CDLL("libm.so.6"), function)
    call.restype = ctypes.c_float
    return call(ctypes.c_float(angle))


def with_four_column_poses(scene):
    for name in ("ego_agent_past", "ego_agent_future", "neighbor_agents_future", "goal_pose"):
        values = []
        for x, y, heading in scene[name].rows(3):
            missing = name == "neighbor_agents_future" and not any((x, y, heading))
            values += [0] * 4 if missing else [x, y, in_float32("cosf", heading), in_float32("sinf", heading)]
        scene[name] = Array("<f4", (*scene[name].shape[:-1], 4), values)
    return scene


def with_fewer_slots(scene):
    """Drop the unused slots at the end of each kind; some kinds are left with none."""
    for names in (NEIGHBORS, LANES, ROUTE, ["static_objects"], ["polygons"], ["line_strings"]):
        used = [i + 1 for i, slot in enumerate(scene[names[0]].slots()) if any(slot)]
        scene |= {name: scene[name].with_slots(scene[name].slots()[: max(used, default=0)]) for name in names}
    assert scene["polygons"].shape[0] == 0 and 0 < scene["neighbor_agents_past"].shape[0] < 11
    return scene


def retyped(old, new):
    return lambda scene: {name: replace(a, descr=new) if a.descr == old else a for name, a in scene.items()}


def with_negative_zeros(scene):
    for name in SLOTTED:
        scene[name].values = [value or -0.0 for value in scene[name].values]
    return scene


EXTRAS = {
    "version": Array("<i8", (), [2]),
    "map_name": Array("<U4", (), "town".encode("utf-32-le")),
    "notes": Array("|O", (), pickle.dumps({"a": 1})),
    "unrelated": Array("<f4", (2,), [math.nan, math.inf]),
}

VARIANTS = {
    "four-column poses": with_four_column_poses,
    "fewer slots": with_fewer_slots,
    "float64": retyped("<f4", "<f8"),
    "big-endian": retyped("<f4", ">f4"),
    "int64": retyped("<i4", "<i8"),
    "int8": retyped("<i4", "|i1"),
    "indicators as floats": retyped("<i4", "<f4"),
    "flags as bytes": retyped("|b1", "|u1"),
    "flags as floats": retyped("|b1", "<f4"),
    "negative zeros": with_negative_zeros,
    "extra arrays": lambda scene: scene | EXTRAS,
    "no version": lambda scene: {name: a for name, a in scene.items() if name != "version"},
    "another order": lambda scene: dict(reversed(scene.items())),
    "limits without a column": lambda scene: scene | {n: replace(scene[n], shape=(41,)) for n in LANES[1:]},
}

# An array, the shape that it is given, and what the message must expect.
BAD_SHAPES = [
    ("neighbor_agents_past", (12, 31, 11), "[up to agent_num = 11, time_len = 31, 11]"),
    ("neighbor_agents_past", (320, 31, 11), "up to agent_num = 11"),
    ("neighbor_agents_past", (11, 21, 11), "time_len = 31"),
    ("neighbor_agents_future", (11, 80, 2), "future_len = 80, 3 or 4]"),
    ("lanes", (41, 20, 12), "[up to lane_num = 41, lane_len = 20, 33]"),
    ("lanes", (1, 41, 20, 33), "[up to lane_num = 41, lane_len = 20, 33]"),
    ("polygons", (3, 40), "polygon_len = 40, 3]"),
    ("goal_pose", (), "[3 or 4]"),
    ("ego_shape", (0,), "[3]"),
    ("turn_indicators", (30,), "[time_len = 31]"),
]


class Variants(harness.Test):
    def gradient(self, path, **flags):
        return self.trainer.probe(train_set_list=path, **flags).joined("grad.")

    def test_contents(self):
        want = self.gradient(CLEAN)
        for name, change in VARIANTS.items():
            with self.subTest(name):
                self.assertTrue(
                    self.gradient(write_scene(self.folder / "a.npz", change(read_scene(CLEAN)))) == want
                )

    def test_contents_through_a_packed_set(self):
        paths = [
            write_scene(self.folder / f"{n}.npz", change(read_scene(CLEAN))) for n, change in VARIANTS.items()
        ]
        files = self.write_json("files.json", paths)
        self.trainer.run("pack", train_set_list=files, out="set.pack")
        got, want = (self.gradient(path, batch_size=len(paths)) for path in ("set.pack", files))
        self.assertTrue(got == want)

    def test_containers(self):
        want = self.gradient(CLEAN)
        for deflated, like_numpy in ((False, False), (False, True), (True, False), (True, True)):
            path = write_scene(self.folder / "a.npz", read_scene(CLEAN), deflated, like_numpy)
            self.assertTrue(self.gradient(path) == want, f"deflated {deflated}, like NumPy {like_numpy}")

    def test_more_slots_in_the_settings_change_nothing(self):
        self.assertTrue(self.gradient(CLEAN, agent_num=320, lane_num=140) == self.gradient(CLEAN))

    def test_unused_slots_may_sit_anywhere(self):
        scene = read_scene(CLEAN)
        for name in set(SLOTTED) - set(ROUTE):  # the route's slots have embeddings of their own
            scene[name] = scene[name].with_slots(scene[name].slots()[::-1])
        got = self.gradient(write_scene(self.folder / "a.npz", scene))
        self.assertLessEqual(relative_error(got, self.gradient(CLEAN)), 1e-5)

    def test_a_small_scene_keeps_nothing_of_a_larger_one_before_it(self):
        small = write_scene(self.folder / "a.npz", with_fewer_slots(read_scene(CLEAN)))
        got = self.gradient(self.write_json("got.json", [SCENES[0], small]), num_workers=1)
        self.assertTrue(got == self.gradient(self.write_json("want.json", [SCENES[0], CLEAN])))


class BadScenes(harness.Test):
    def setUp(self):
        super().setUp()
        self.trainer.memory_cap = 2**30

    def assert_scene_refused(self, scene, *phrases):
        path = write_scene(self.folder / "bad.npz", scene)
        self.assert_refused([path, *phrases], train_set_list=self.write_json("list.json", [CLEAN, path]))

    def test_missing_array(self):
        for name in ("ego_agent_past", "route_lanes_has_speed_limit", "turn_indicators"):
            scene = read_scene(CLEAN)
            del scene[name]
            self.assert_scene_refused(scene, f"has no array {name}")

    def test_wrong_shape(self):
        for name, shape, expected in BAD_SHAPES:
            with self.subTest(name=name, shape=shape):
                scene = read_scene(CLEAN) | {name: Array("<f4", shape, [0] * math.prod(shape))}
                self.assert_scene_refused(scene, f"{name} has shape {list(shape)}; expected", expected)

    def test_limits_for_other_lanes(self):
        scene = read_scene(CLEAN) | {"lanes_speed_limit": Array("<f4", (40, 1), [0] * 40)}
        self.assert_scene_refused(scene, "lanes_speed_limit has 40 slots; expected 41")

    def test_numbers_that_are_not_finite(self):
        for descr, value, shown in (
            ("<f4", math.nan, "nan"),
            ("<f4", -math.inf, "-inf"),
            ("<f8", 1e300, "inf"),
        ):
            scene = read_scene(CLEAN)
            scene["lanes"].descr = descr
            scene["lanes"].values[(5 * 20 + 7) * 33 + 2] = value
            self.assert_scene_refused(scene, f"lanes[5, 7, 2] is {shown}; expected a finite number")

    def test_pickled_array_that_is_needed(self):
        self.assert_scene_refused(read_scene(CLEAN) | {"goal_pose": EXTRAS["notes"]}, "goal_pose", "pickle")

    def test_damaged_files(self):
        whole, path = CLEAN.read_bytes(), self.folder / "bad.npz"
        flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
        for contents, phrase in ((whole[:9000], "truncated"), (b"", "empty"), (flipped, "corrupt")):
            path.write_bytes(contents)
            self.assert_refused([path, phrase], "eval", valid_set_list=path)


class BadNormalization(harness.Test):
    def test_each_mistake_is_named(self):
        for table, phrase in (
            (
                {"goal_pose": {"mean": [0, 0, 0], "std": 1}},
                "goal_pose.mean has 3 numbers; expected a list of 4",
            ),
            ({"goal_pose": {"mean": 0}}, "goal_pose.std has 0 numbers"),
            ({"goal_pose": {"mean": 0, "std": [1, 0, 1, 1]}}, "goal_pose.std[1] is unusable"),
            ({"goal_pose": {"mean": [0, 0, None, 0], "std": 1}}, "goal_pose.mean[2] is unusable"),
            ({"batch_size": 3}, "names no array of a scene"),
            ([], "names no array of a scene"),
        ):
            path = self.write_json("normalization.json", table)
            self.assert_refused(
                ["normalization_file_path", path, phrase], "eval", normalization_file_path=path
            )


harness.main()
