"""Tables of tracks: every form that people save gives the clean file's result, in the file's coordinates."""

import json
import math
import random
import statistics
import subprocess
import sys
import unittest

import harness
from harness import Tensors
from scene_file import read_scene

CONFIG = harness.SOURCE / "models/scene_encoder/pedestrians.json"
ETH_UCY = harness.SOURCE.parent / "shared/data/eth-ucy"
PAST, FUTURE = 4, 3
FLAGS = {"config": CONFIG, "time_len": PAST, "future_len": FUTURE, "agent_num": 2, "hidden_dim": 16}
FLAGS |= {"use_amp": False, "batch_size": 8, "train_epochs": 2}
HEADER = ("frame", "id", "x", "y")


def walkers():
    """Four on curves, of whom the second is out of sight for a step, and the last stands still at first."""
    rows = []
    for agent, steps in enumerate((range(12), [*range(8), *range(9, 17)], range(3, 9), range(2, 11)), 1):
        for t in steps:
            gone = max(t - 5, 0) if agent == 4 else t
            x, y = 3 * math.cos(agent + gone / 9), agent + 4 * math.sin(agent * gone / 20)
            rows.append((10 * t, agent, round(x, 2), round(y, 2)))
    return sorted(rows)


ROWS = walkers()
POINTS = {(agent, frame): (x, y) for frame, agent, x, y in ROWS}
WINDOWS = sorted(
    (agent, frame)
    for agent, frame in POINTS
    if all((agent, frame + 10 * t) in POINTS for t in range(1 - PAST, FUTURE + 1))
)


def text(rows=ROWS, delimiter="\t", end="\n", cell=str):
    return "".join(delimiter.join(map(cell, row)) + end for row in rows)


def with_commas(value):
    return str(value).replace(".", ",")


def picked(order, header):
    return [header, *([row[i] for i in order] for row in ROWS)]


FORMS = {
    "commas": text(delimiter=","),
    "commas and blanks": text(delimiter=", "),
    "blanks in columns": text(delimiter=" ", cell=lambda v: f"{v:>8}"),
    "several tabs": text(delimiter="\t\t"),
    "bars": text(delimiter=" | "),
    "semicolons with decimal commas": text([HEADER, *ROWS], ";", "\r\n", with_commas),
    "tabs with decimal commas": text(cell=with_commas),
    "three decimals after commas": text(delimiter=";", cell=lambda v: with_commas(f"{v:.3f}")),
    "quoted decimal commas": text([HEADER, *ROWS], ",", cell=lambda v: f'"{with_commas(v)}"'),
    "all as decimals": text(cell=lambda v: f"{v:.2f}"),
    "numpy's savetxt": "# frame id x y\n" + text(delimiter=",", cell=lambda v: f"{v:.18e}"),
    "another case and order": text(picked((3, 1, 2, 0), ("Y", "ID", "X", "Frame")), ","),
    "other words and units": text(
        picked((1, 0, 2, 3), ("Track ID", "frame_id", "pos_x (m)", "pos_y [m]")), ";"
    ),
    "units between blanks": "frame id x (m) y (m)\n" + text(delimiter=" "),
    "other columns": text(
        [("", "time", *HEADER, "note"), *((n, 7, *row, '"a, b"') for n, row in enumerate(ROWS))], ","
    ),
    "a title": "Walkers of 12 May 2009\n\n" + text(),
    "a title with numbers": "2024 run 3\n" + text([HEADER, *ROWS], " "),
    "a title and a header": "sep=;\nWalkers; by day;;\n" + text([HEADER, ("", "", "m", "m"), *ROWS], ";"),
    "blank rows and comments": "\n"
    + text(ROWS[:9], ",")
    + ",,,\n \n# after lunch\n"
    + text(ROWS[9:], ",")
    + "\n\n",
    "delimiters at the ends": text([HEADER, *ROWS], ",", ",\n"),
    "unsorted rows": text(random.Random(1).sample(ROWS, len(ROWS))),
    "repeated rows and header": text([HEADER, *ROWS[:20], HEADER, *ROWS[15:]]),
    "a gap as a row": text([*ROWS, (80, 2, "NaN", ""), (200, 1, "", "")], ","),
    "old Mac lines, without a last": text(end="\r")[:-1],
    "a byte-order mark": "\ufeff" + text([HEADER, *ROWS], ","),
    "UTF-16": text([HEADER, *ROWS], end="\r\n").encode("utf-16"),
    "a title in Latin-1": ("Zürich\n" + text()).encode("latin-1"),
    "minus signs": text().replace("-", "\u2212"),
}
REFUSED = {
    "bare decimal commas": (text(delimiter=",", cell=with_commas), ["line 1", "6 fields", "semicolons"]),
    "a fifth column": (text([(*row, 0) for row in ROWS]), ["line 1", "5 fields", "header"]),
    "a short row": (text([HEADER, *ROWS[:3], (10, 9, 1.5), *ROWS[3:]], ","), ["line 5", "3 fields"]),
    "a word": (text([*ROWS[:6], (10, 9, "left", 2), *ROWS[6:]]), ["line 7", 'x is "left"']),
    "a damaged first row": (text([(0, 9, "1.2.3", 2), *ROWS]), ["line 1", 'x is "1.2.3"']),
    "no frame": (text([HEADER, *ROWS, ("", 9, 1, 2)], ","), [f"line {len(ROWS) + 2}", 'frame is ""']),
    "infinity": (text([*ROWS[:2], (10, 9, 1, "inf")]), ["line 3", 'y is "inf"']),
    "thousands": (text([*ROWS[:4], ("1,200", 9, 1, 2), *ROWS[4:]]), ["line 5", '"1,200"', "thousands"]),
    "thousands' points": (text(delimiter=";", cell=with_commas) + "1.200;9;1;2", ['"1.200"', "thousands"]),
    "a header without y": (text([("frame", "id", "x", "z"), *ROWS]), ["line 1", "no column y"]),
    "an unknown header": (text([tuple("abcd"), *ROWS], ","), ["line 1", "no column frame"]),
    "a header between blanks": (text([("Person", "Zeit", "X1", "Y1"), *ROWS], " "), ["line 1", "no column"]),
    "x twice": (text([(*HEADER, "X"), *((*row, 0) for row in ROWS)]), ["line 1", "x twice"]),
    "two places at once": (text([*ROWS, (0, 1, 5, 5)]), [f"lines 1 and {len(ROWS) + 1}", "id 1", "frame 0"]),
    "short tracks": (text(ROWS[:8]), ["4 consecutive steps", "4 + 3"]),
    "no y at all": (text([HEADER, *((*row[:3], "") for row in ROWS)], ","), ["missing in all", "line 2"]),
    "only a header": (text([HEADER]), ["none of its 1 lines"]),
    "a workbook": (b"PK\3\4" + bytes(80), ["ZIP"]),
}  # fmt: skip


class Tracks(harness.Test):
    flags = FLAGS

    def setUp(self):
        super().setUp()
        self.clean = self.write("clean.txt", text())
        self.run_dir = self.trainer.train(train_set_list=self.clean, learning_rate=0.02)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def predicted(self, data, *words, **flags):
        self.trainer.run(
            "predict", *words, save_dir=self.run_dir, valid_set_list=data, out="out.npz", **flags
        )
        return read_scene(self.folder / "out.npz")


class Forms(Tracks):
    def test_messy_forms_give_the_clean_file_s_predictions_and_weights(self):
        want, weights = self.predicted(self.clean), (self.run_dir / "latest.safetensors").read_bytes()
        for name, content in FORMS.items():
            with self.subTest(name):
                data = self.write("messy.csv", content)
                self.assertEqual(self.predicted(data) | {"name": None}, want | {"name": None})
                trained = self.trainer.train(train_set_list=data, learning_rate=0.02)
                self.assertTrue((trained / "latest.safetensors").read_bytes() == weights)

    def test_ids_may_be_words_and_frames_seconds(self):
        rows = [(frame / 10 * 0.4, f"walker {agent}", x, y) for frame, agent, x, y in ROWS]
        got = self.predicted(self.write("timed.csv", text([("Time (s)", "person", "x", "y"), *rows], ",")))
        self.assertEqual(got["positions"], self.predicted(self.clean)["positions"])
        self.assertIn("id walker 1, frame 1.2", got["name"].values[0])

    def test_times_may_be_rounded_and_ids_only_look_like_numbers(self):
        want = self.predicted(self.clean)["positions"]
        for rate, ids in ((30, ["1.1", "1.10", "1.2", "1.3"]), (15, [10**18 + n for n in range(4)])):
            rows = [(f"{frame / 10 / rate:.2f}", ids[agent - 1], x, y) for frame, agent, x, y in ROWS]
            self.assertEqual(self.predicted(self.write("timed.txt", text(rows)))["positions"], want)

    def test_what_is_passed_over_though_it_could_count_is_told(self):
        data = self.write("noted.txt", text([("Bild", "Spur", "Ost", "Nord"), *ROWS, ("#0", 9, 1, 2)], " "))
        said = self.trainer.run("plan", train_set_list=data).stderr
        self.assertIn("line 1 names no column", said)
        self.assertIn("1 rows start with #", said)

    def test_a_longer_step_passes_over_frames(self):
        between = [(frame + 5, agent, 0, 0) for frame, agent, _, _ in ROWS]
        got = self.predicted(self.write("dense.txt", text(ROWS + between)), track_frame_step=10)
        kept = [
            row
            for row, frame in zip(got["positions"].slots(), got["frame"].values, strict=True)
            if frame % 10 == 0
        ]
        self.assert_close(
            [v for row in kept for v in row], self.predicted(self.clean)["positions"].values, 1e-5
        )

    def test_what_is_ambiguous_or_wrong_is_refused_with_its_line(self):
        for name, (content, phrases) in REFUSED.items():
            with self.subTest(name):
                data = self.write("bad.csv", content)
                self.assert_refused([data, *phrases], train_set_list=data)
        self.assert_refused(["data_format", "tracks"], train_set_list=self.clean, data_format="scenes")
        self.assert_refused(["synthetic", "tables"], train_set_list="synthetic:3")
        self.assert_refused(["no packed form"], "pack", train_set_list=self.clean, out="set.pack")

    def test_a_set_is_a_file_a_folder_or_a_list_and_ids_count_within_a_file(self):
        files = [self.write("set/a.TXT", text()), self.write("set/b.csv", FORMS["commas"])]
        self.write("set/README.txt", "Two recordings.")
        want = self.predicted(self.clean)["positions"].values * 2
        for where in (self.folder / "set", self.write_json("list.json", files)):
            self.assert_close(self.predicted(where)["positions"].values, want, 1e-5)


class Results(Tracks):
    def test_windows_and_errors_are_those_of_the_file_s_own_coordinates(self):
        got = self.predicted(self.clean, plot="plots")
        self.assertEqual(list(zip(got["id"].values, got["frame"].values, strict=True)), WINDOWS)
        self.assertEqual(got["positions"].shape, (len(WINDOWS), FUTURE, 2))
        self.assertEqual(len(list(self.folder.glob("plots/*.svg"))), len(WINDOWS))
        errors = {"": [], "constant_velocity_": []}
        for (agent, frame), path in zip(WINDOWS, got["positions"].slots(), strict=True):
            now, before = POINTS[agent, frame], POINTS[agent, frame - 10]
            for t in range(1, FUTURE + 1):
                straight = [a + t * (a - b) for a, b in zip(now, before, strict=True)]
                errors[""].append(math.dist(path[2 * t - 2 : 2 * t], POINTS[agent, frame + 10 * t]))
                errors["constant_velocity_"].append(math.dist(straight, POINTS[agent, frame + 10 * t]))
        want = {f"{kind}ade": statistics.mean(e) for kind, e in errors.items()}
        want |= {f"{kind}fde": statistics.mean(e[FUTURE - 1 :: FUTURE]) for kind, e in errors.items()}
        self.assert_close(
            self.trainer.figures("eval", save_dir=self.run_dir, valid_set_list=self.clean), want, 1e-4
        )
        self.assertGreater(abs(want["ade"] - want["constant_velocity_ade"]), 1e-3)

    def test_predictions_turn_and_move_with_the_file_even_far_from_its_origin(self):
        def moved(x, y):
            return 4e5 + 0.6 * x - 0.8 * y, 5e6 + 0.8 * x + 0.6 * y

        near, far = (
            self.predicted(self.clean),
            self.predicted(self.write("far.txt", text([(*row[:2], *moved(*row[2:])) for row in ROWS]))),
        )
        for window, want, got in zip(
            WINDOWS, near["positions"].slots(), far["positions"].slots(), strict=True
        ):
            if window != (4, 50):  # who has not moved has the file's axes
                self.assertLess(math.dist(moved(*want[-2:]), got[-2:]), 1e-4, window)

    def test_only_the_window_s_past_and_the_nearest_neighbours_count(self):
        def forecast(change):
            rows = [(f, a, x + change(f, a), y) for f, a, x, y in ROWS]
            return self.predicted(self.write("changed.txt", text(rows)))["positions"].slots()[
                WINDOWS.index((1, 60))
            ]

        *near, far = sorted((2, 3, 4), key=lambda a: math.dist(POINTS[a, 60], POINTS[1, 60]))
        want = forecast(lambda f, a: 0)
        self.assert_close(forecast(lambda f, a: not 30 <= f <= 60 or (a == far and f < 60)), want, 1e-5)
        for agent in (1, *near):
            self.assertGreater(math.dist(forecast(lambda f, a, b=agent: (f, a) == (30, b)), want), 1e-5)


class ResultsOnStandIn(harness.OnStandIn, Results):
    flags = FLAGS | {"max_steps": 1, "warm_up_epoch": 0}


class Training(Tracks):
    def test_the_normalisation_follows_the_data_and_stays_with_the_weights(self):
        def stored(save_dir):
            return json.loads(Tensors(save_dir / "latest.safetensors").metadata["recipe"])["normalization"]

        in_cm = self.write("cm.txt", text([(f, a, 100 * x, 100 * y) for f, a, x, y in ROWS]))
        metres = stored(self.run_dir)
        for name, entry in stored(self.trainer.train(train_set_list=in_cm)).items():
            self.assert_close(entry["std"][:4], [100 * v for v in metres[name]["std"][:4]], 1e-5)
        start = self.run_dir / "latest.safetensors"
        self.assertEqual(stored(self.trainer.train(train_set_list=in_cm, init_model_path=start)), metres)
        own = {"ego_agent_past": {"mean": [0] * 4, "std": [2] * 4}}
        table = self.write_json("table.json", own)
        self.assertEqual(stored(self.trainer.train(train_set_list=in_cm, normalization_file_path=table)), own)

    def test_mirroring_is_training_on_the_mirrored_file(self):
        rows = [row for row in ROWS if row[1] != 4]
        files = (
            self.write("a.txt", text(rows)),
            self.write("b.txt", text([(f, a, x, -y) for f, a, x, y in rows])),
        )
        mirrored, of_mirror, plain = (
            harness.column(
                self.trainer.train(train_set_list=data, track_mirror_prob=chance, track_noise=0), "loss"
            )
            for data, chance in ((files[0], 1), (files[1], 0), (files[0], 0))
        )
        self.assertEqual(mirrored, of_mirror)
        self.assertNotEqual(mirrored, plain)

    def test_a_run_goes_on_with_the_same_tracks_in_any_form_and_with_no_others(self):
        flags = {"learning_rate": 0.02, "save_dir": "cut"}
        self.trainer.run(train_set_list=self.clean, max_steps=1, **flags)
        other = self.write("other.txt", text([(0, 1, 9, 9), *ROWS[1:]]))
        self.assert_refused(["cut"], train_set_list=other, **flags)
        self.trainer.run(train_set_list=self.write("messy.csv", FORMS["unsorted rows"]), **flags)
        self.assertEqual(
            *(Tensors(d / "latest.safetensors").weights() for d in (self.folder / "cut", self.run_dir))
        )


@unittest.skipUnless(ETH_UCY.exists(), "there is no ../shared/data beside the source folder")
class EthUcy(harness.Test):
    def test_the_tool_gives_the_published_windows_and_baseline(self):
        if harness.is_sanitized():
            self.skipTest("it would take minutes")
        command = [sys.executable, "-B", harness.SOURCE / "tools/eth-ucy", ETH_UCY, "--trainer", self.program]
        flags = ["--device", "cpu", "--max_steps", "1", "--encoder_fusion_depth", "0"]
        lines = subprocess.run(
            [*command, *flags], capture_output=True, text=True, check=True
        ).stdout.splitlines()
        windows, baseline = (line.replace("|", " ").split()[-6:] for line in lines[2:4])
        self.assertEqual(windows[1:], ["364", "1197", "24334", "2356", "5910"])
        self.assertEqual(
            baseline,
            ["1.075/2.282", "0.319/0.614", "0.524/1.165", "0.427/0.952", "0.324/0.724", "0.534/1.148"],
        )


harness.main()
