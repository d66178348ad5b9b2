"""The README's commands lead from each kind of data to a prediction. Each run stops after two steps."""

import csv
import math
import random
import re
import shlex
import shutil
import subprocess

import harness
from image_file import needs_png, png, write_files
from scene_file import Array, format_npy, read_scene, write_scene


def examples():
    """Return each example's commands, by the words that its comment begins with."""
    text = (harness.SOURCE / "README.md").read_text()
    found = re.findall(r"^    # ([^:\n]+):.*\n((?:    trainer .*\n)+)", text, re.MULTILINE)
    return {kind: [shlex.split(line)[1:] for line in lines.splitlines()] for kind, lines in found}


class Readme(harness.Test):
    def follow(self, kind):
        (self.folder / "models").symlink_to(harness.SOURCE / "models")
        train, predict = examples()[kind]
        for words in ([*train, "--max_steps", "2"], predict):
            command = [self.program, *words, "--device", self.device]
            done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
            self.assertEqual(done.returncode, 0, f"{shlex.join(words)}\n{done.stderr}")

    def rows_of(self, name):
        with open(self.folder / name, newline="") as file:
            return list(csv.DictReader(file))

    def test_each_example_has_a_test(self):
        self.assertEqual(list(examples()), ["a time series", "arrays", "photos", "tracks", "driving scenes"])

    def test_a_time_series(self):
        rows = [f"2031-03-{1 + i // 24:02} {i % 24:02}:00,{900 + math.sin(i / 4):.3f}" for i in range(720)]
        (self.folder / "load.csv").write_text("\n".join(["date,load", *rows]))
        self.follow("a time series")
        forecast = self.rows_of("forecast.csv")
        self.assertEqual([row["time"] for row in forecast], [f"2031-03-31 {h:02}:00:00" for h in range(24)])
        self.assert_close([float(row["load"]) for row in forecast], [900] * 24, 0.002)
        self.assertEqual(len(list(self.folder.glob("plots/*.svg"))), 1)

    def test_arrays(self):
        draws = random.Random(1)
        x = Array("<f4", (30, 6, 2), [draws.gauss(0, 1) for _ in range(360)])
        write_scene(self.folder / "data.npz", {"x": x, "y": Array("<i8", (30,), [0, 1, 2] * 10)})
        (self.folder / "new.npy").write_bytes(format_npy(Array("<f4", (4, 6, 2), x.values[:48]), 64))
        self.follow("arrays")
        self.assertEqual(
            [int(row["class"]) in range(3) for row in self.rows_of("predictions.csv")], [True] * 4
        )

    @needs_png
    def test_photos(self):
        files = {f"pets/{('cat', 'dog')[i % 2]}/{i}.png": png([[i] * (16 + i)] * 20) for i in range(20)}
        write_files(self.folder, files | {"new-photos/a.png": png([[9] * 40] * 30)})
        self.follow("photos")
        self.assertIn([row["class_name"] for row in self.rows_of("classes.csv")], (["cat"], ["dog"]))

    def test_tracks(self):
        for name, frames in (("walks.csv", 40), ("today.csv", 10)):
            rows = [
                f"{frame},{agent},{0.4 * frame:.1f},{agent}" for frame in range(frames) for agent in (1, 2)
            ]
            (self.folder / name).write_text("\n".join(["frame,id,x,y", *rows]))
        self.follow("tracks")
        self.assertEqual(len(self.rows_of("next.csv")), 2 * 12)

    def test_driving_scenes(self):
        (self.folder / "scenes").mkdir()
        for i in range(20):
            shutil.copy(harness.SOURCE / "tools/benchmark/scene.npz", self.folder / f"scenes/{i}.npz")
        self.follow("driving scenes")
        self.assertEqual(read_scene(self.folder / "paths.npz")["poses"].shape[-2:], (80, 4))
        self.assertEqual(len(list(self.folder.glob("pictures/*.svg"))), 2)


if __name__ == "__main__":
    harness.main()
