"""`trainer normalize`, against statistics that are worked out here from the scenes' files."""

import math
import statistics

import harness
from harness import SCENES, read_json
from scene_file import read_scene, write_scene

POSITIONED = ("ego", "neighbor", "ego_agent_past", "ego_current_state", "neighbor_agents_past", "goal_pose")
POSITIONED += ("static_objects", "lanes", "route_lanes", "polygons", "line_strings")
# The first column of each other pair that is measured.
PAIRS = {"ego_current_state": (4, 6), "neighbor_agents_past": (4, 6), "static_objects": (4,)}
PAIRS |= {"lanes": (2, 4, 6), "route_lanes": (2, 4, 6)}


def expected(paths):
    scenes = [read_scene(path) for path in paths]

    def rows(name):
        return [row for s in scenes for row in s[name].rows(s[name].shape[-1]) if any(row)]

    def root_mean_square(values):
        return math.sqrt(statistics.fmean(v * v for v in values)) if any(values) else 20

    x, y = zip(*(row[:2] for row in rows("ego_agent_future")), strict=True)
    deviation = math.sqrt((statistics.pvariance(x) + statistics.pvariance(y)) / 2)
    table = {}
    for name in POSITIONED:
        cols = 4 if name in ("ego", "neighbor", "ego_agent_past", "goal_pose") else scenes[0][name].shape[-1]
        std = [deviation] * 2 + [1] * (cols - 2)
        for col in PAIRS.get(name, ()):
            std[col : col + 2] = [root_mean_square([v for row in rows(name) for v in row[col : col + 2]])] * 2
        table[name] = {"mean": [statistics.fmean(x), statistics.fmean(y)] + [0] * (cols - 2), "std": std}
    for name in ("lanes_speed_limit", "route_lanes_speed_limit"):
        table[name] = {
            "mean": [0],
            "std": [root_mean_square([v for s in scenes for v in s[name].values if v])],
        }
    return table


class Normalize(harness.Test):
    def normalize(self, source, **flags):
        self.said = self.trainer.run("normalize", train_set_list=source, out="n.json", **flags).stderr
        return read_json(self.folder / "n.json")

    def assert_measures(self, got, paths):
        want = expected(paths)
        self.assertEqual(got.keys(), want.keys())
        for name, entry in want.items():
            for field, values in entry.items():
                for a, b in zip(got[name][field], values, strict=True):
                    self.assertAlmostEqual(a, b, delta=6e-5, msg=f"{name}.{field}")

    def test_it_measures_the_scenes_and_a_run_takes_the_file(self):
        flags = {"normalization_file_path": "n.json", "train_set_list": self.write_json("all.json", SCENES)}
        config = self.write_json("settings.json", flags | {"hidden_dim": 8, "num_heads": 1})
        self.assert_measures(self.normalize(None, config=config), SCENES)
        done = self.trainer.run(config=config, save_dir="run", max_steps=1)
        self.assertNotIn("n.json", done.stderr)
        self.assert_refused(["is an input"], "normalize", config=config, out="n.json")

    def test_it_follows_weights_and_thinning(self):
        mix = [
            {"path": SCENES[0], "weight": 1},
            {"path": self.write_json("b.json", [SCENES[1]] * 3), "weight": 1},
        ]
        self.assert_measures(self.normalize(self.write_json("mix.json", mix)), SCENES[:2])
        self.assert_measures(
            self.normalize(self.write_json("all.json", SCENES), train_subsample_step=2), SCENES[::2]
        )

    def test_the_threads_do_not_matter(self):
        self.assertEqual(*(self.normalize("synthetic:600", num_workers=n) for n in (1, 3)))

    def test_what_the_scenes_lack_keeps_its_usual_deviation(self):
        scene = read_scene(SCENES[0])
        for name in ("static_objects", "ego_agent_future"):
            scene[name].values = [0] * len(scene[name].values)
        got = self.normalize(write_scene(self.folder / "still.npz", scene))["static_objects"]
        self.assertEqual((got["mean"][:2], got["std"][:6]), ([10, 0], [20, 20, 1, 1, 20, 20]))
        self.assertIn("static_objects has nothing to measure in column 4", self.said)
        self.assertIn("the ego never moves", self.said)

    def test_bad_scenes_are_refused_or_counted(self):
        files = self.write_json("files.json", ["gone.npz", SCENES[1]])
        self.assert_refused(["gone.npz", "skip_bad_samples"], "normalize", train_set_list=files, out="n.json")
        self.assert_measures(self.normalize(files, skip_bad_samples=True), SCENES[1:2])
        self.assertIn("left out 1 bad samples", self.said)
        flags = {"train_set_list": self.write_json("none.json", ["gone.npz"]), "skip_bad_samples": True}
        self.assert_refused(["all 1 samples are bad"], "normalize", out="n.json", **flags)

    def test_what_it_needs_is_named(self):
        self.assert_refused(["needs --out"], "normalize")
        self.assert_refused(
            ["is no normalisation file"], "normalize", out=self.write_json("notes.json", {"a": 1})
        )
        flags = {"config": None, "model": "patch_mixer", "train_set_list": "synthetic:2"}
        self.assert_refused(["measures this data itself"], "normalize", out="n.json", **flags)


harness.main()
