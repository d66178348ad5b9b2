"""Forecasting time series with sequence_mixer: windows, splits, scaling, masks and metrics."""

import csv
import datetime
import math
import random
import statistics
import subprocess
import sys
import unittest

import harness
from harness import Tensors

ETT = harness.SHARED / "data/ett"
NAMES = ["load", "heat", "price"]
PAST, FUTURE, PATCH = 10, 4, 4
SMALL = {"time_len": PAST, "future_len": FUTURE, "patch_len": PATCH, "train_epochs": 2, "warm_up_epoch": 0}


def waves(count, seed=0, missing=0.0):
    """Rows of three columns on very different scales, with None for a missing value."""
    draw = random.Random(seed)
    rows = [[1e6 + 50 * math.sin(t / 2), 0.01 * (t % 5) + t / 1000, draw.gauss(-3, 2)] for t in range(count)]
    return [[None if draw.random() < missing else value for value in row] for row in rows]


def day(row):
    return str(datetime.date(2030, 1, 1) + datetime.timedelta(row))


def known(values):
    return [value for value in values if value is not None]


def filled(values):
    """Interpolate between known neighbours, and hold the nearest at either end."""
    places = [t for t, value in enumerate(values) if value is not None]

    def at(t):
        a = max((p for p in places if p <= t), default=places[0])
        b = min((p for p in places if p >= t), default=places[-1])
        return values[a] + (values[b] - values[a]) * (t - a) / (b - a or 1)

    return [at(t) for t in range(len(values))]


class Reference:
    """The manual's definition of a model without Mixer blocks, in float64 and standardised units."""

    def __init__(self, rows, training_rows, weights, norm, mixes, targets):
        columns = list(zip(*rows, strict=True))
        training = [known(column[:training_rows]) for column in columns]
        self.scaling = [(statistics.fmean(values), statistics.pstdev(values)) for values in training]
        self.columns = [
            [None if value is None else (value - mean) / deviation for value in column]
            for column, (mean, deviation) in zip(columns, self.scaling, strict=True)
        ]
        self.weights, self.norm, self.mixes, self.targets = weights, norm, mixes, targets

    def linear(self, name, x):
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        assert len(weight) == len(x) * len(bias)
        return [b + sum(weight[i * len(x) + j] * v for j, v in enumerate(x)) for i, b in enumerate(bias)]

    def window(self, column, row):
        past = self.columns[column][row - PAST : row]
        seen = known(past)
        centre = {"none": 0, "last": seen[-1]}.get(self.norm, statistics.fmean(seen))
        scale = math.sqrt(statistics.pvariance(seen) + 1e-5) if self.norm == "standard" else 1
        return [(v - centre) / scale for v in filled(past)], [float(v is None) for v in past], centre, scale

    def head(self, columns, row):
        blank = [0] * (-PAST % PATCH)
        parts = [blank + part for column in columns for part in self.window(column, row)[:2]]
        starts = range(0, PAST + len(blank), PATCH)
        patches = [[value for part in parts for value in part[p : p + PATCH]] for p in starts]
        return self.linear("head", [value for patch in patches for value in self.linear("stem", patch)])

    def forecast(self, target, row):
        column = self.targets[target]
        past, _, centre, scale = self.window(column, row)
        head = self.head(range(3), row)[target * FUTURE :] if self.mixes else self.head([column], row)
        return [
            (a + b) * scale + centre
            for a, b in zip(head, self.linear("head.linear_path", past), strict=False)
        ]

    def metrics(self, first, end):
        errors, baseline, count = [], [], 0
        for row in range(first, end - FUTURE + 1):
            for target, column in enumerate(self.targets):
                last = known(self.columns[column][row - PAST : row])[-1]
                for guess, true in zip(self.forecast(target, row), self.columns[column][row:], strict=False):
                    count += 1
                    if true is not None:
                        errors.append(guess - true)
                        baseline.append(last - true)
        figures = {"masked_share": 1 - len(errors) / count}
        for prefix, values in (("", errors), ("last_value_", baseline)):
            figures[f"{prefix}mse"] = statistics.fmean(v * v for v in values)
            figures[f"{prefix}mae"] = statistics.fmean(map(abs, values))
        return figures


class Series(harness.Test):
    flags = {"config": None, "model": "sequence_mixer"}  # noqa: RUF012

    def write(self, name, rows, names=NAMES, step=1):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        with open(path, "w", newline="") as file:
            csv.writer(file).writerows([["date", *names], *([day(step * t), *r] for t, r in enumerate(rows))])
        return path

    def train(self, rows, **flags):
        """Return the run's args.json."""
        return (
            self.trainer.train(**{"train_set_list": self.write("f.csv", rows)} | SMALL | flags) / "args.json"
        )

    def predict(self, run, **flags):
        self.trainer.run("predict", config=run, out="out.csv", **flags)
        with open(self.folder / "out.csv", newline="") as file:
            return list(csv.DictReader(file))

    def windows(self, run, **flags):
        return self.trainer.figures("eval", config=run, **flags)["samples"]


def weights_of(run):
    return Tensors(run.parent / "latest.safetensors").weights()


class Maths(Series):
    def test_metrics_and_forecasts_follow_the_definition(self):
        rows = waves(70, missing=0.15)
        for norm, mixes, loss, targets in (
            ("standard", False, "mse", [0, 1, 2]),
            ("standard", True, "mae", [2, 0]),
            ("mean", False, "mae", [2, 1]),
            ("last", True, "mse", [1]),
            ("none", False, "mse", [0]),
        ):
            with self.subTest(norm=norm, mixes=mixes):
                flags = {"window_norm": norm, "mix_columns": mixes, "loss": loss, "split_sizes": "40,12,15"}
                named = ",".join(NAMES[t] for t in targets)
                run = self.train(rows, mixer_depth=0, learning_rate=0.03, target_columns=named, **flags)
                best = Tensors(run.parent / "best.safetensors")
                want = Reference(rows, 40, best, norm, mixes, targets)
                got = self.trainer.figures("eval", config=run, split="test")
                self.assert_close(got, want.metrics(52, 67) | {"samples": 12, "loss": got[loss]}, 1e-4)
                forecast = self.predict(run)
                self.assertEqual([line["time"] for line in forecast], [day(70 + t) for t in range(FUTURE)])
                for target, column in enumerate(targets):
                    mean, deviation = want.scaling[column]
                    for line, value in zip(forecast, want.forecast(target, 70), strict=True):
                        self.assertAlmostEqual((float(line[NAMES[column]]) - mean) / deviation, value, 3)


class MathsOnStandIn(
    harness.OnStandIn, Maths, slow_tests=["test_metrics_and_forecasts_follow_the_definition"]
):
    pass


class Training(Series):
    def test_one_short_file_and_no_settings_beat_the_last_value(self):
        rows = [[100 + t + 20 * math.sin(t * math.pi / 6)] for t in range(144)]
        run = self.trainer.train(train_set_list=self.write("short.csv", rows, ["sales"])) / "args.json"
        chosen = harness.read_json(run)
        self.assertEqual([chosen[key] for key in ("task", "time_len", "future_len")], ["forecast", 31, 7])
        figures = self.trainer.figures("eval", config=run, split="test")
        self.assertLess(figures["mse"], 0.05 * figures["last_value_mse"])

    def test_later_rows_reach_neither_the_weights_nor_the_scaling(self):
        rows = waves(60)
        runs = [
            self.train(rows[:40] + later, split_sizes="40,10,10")
            for later in (rows[40:], [[3 * value for value in row] for row in waves(20, seed=1)])
        ]
        self.assertEqual(*map(weights_of, runs))

    def test_a_run_resumes_exactly_on_any_threads_and_only_on_the_same_rows(self):
        rows = waves(90, missing=0.1)
        flags = {"train_set_list": self.write("f.csv", rows), "train_epochs": 3, "batch_size": 8}
        whole = self.trainer.train(**flags) / "args.json"
        self.trainer.run(save_dir="cut", max_steps=7, **flags)
        other = self.write("other.csv", [[1, 2, 3], *rows[1:]])
        self.assert_refused(["cut"], save_dir="cut", **flags | {"train_set_list": other})
        self.trainer.run(save_dir="cut", num_threads=2, **flags)
        self.assertEqual(weights_of(self.folder / "cut/args.json"), weights_of(whole))

    def test_the_checkpoint_alone_forecasts_a_newer_file_whose_columns_moved(self):
        rows = waves(60)
        run = self.train(rows, hidden_dim=6)
        moved = self.write("new.csv", [[r[2], 7, r[0], r[1]] for r in rows], ["price", "new", "load", "heat"])
        got = self.predict(
            None, init_model_path=run.parent / "best.safetensors", valid_set_list=moved, model=None
        )
        for name in NAMES:
            self.assertEqual([line[name] for line in got], [line[name] for line in self.predict(run)])
        weekly = self.trainer.run("eval", config=run, valid_set_list=self.write("weekly.csv", rows, step=7))
        self.assertIn("but the model's is 1 day", weekly.stderr)

    def test_fine_tuning_takes_other_columns_unless_they_are_mixed(self):
        other = self.write("other.csv", [row[:1] for row in waves(60)], ["flow"])
        flags = {"train_set_list": other, "train_epochs": 1}
        alone, mixed = (
            self.train(waves(60), mix_columns=m).parent / "best.safetensors" for m in (False, True)
        )
        self.assertIn(
            "flow", self.predict(self.trainer.train(init_model_path=alone, **flags) / "args.json")[0]
        )
        self.assert_refused(["other.csv", "load"], init_model_path=mixed, **flags)

    def test_a_constant_column_is_forecast_as_that_constant(self):
        run = self.train([[0.1, *row[1:]] for row in waves(60)])
        self.assert_close([float(line["load"]) for line in self.predict(run)], [0.1] * FUTURE, 1e-3)

    def test_synthetic_series_need_no_file(self):
        sets = {"train_set_list": "synthetic:512", "valid_set_list": "synthetic:64:1"}
        run = self.trainer.train(future_len=12, time_len=48, train_epochs=4, learning_rate=0.01, **sets)
        figures = self.trainer.figures("eval", config=run / "args.json")
        self.assertLess(figures["mse"], 0.2 * figures["last_value_mse"])

    def test_the_first_format_of_checkpoint_gives_its_forecast(self):
        kept = harness.SOURCE / "tests/fixtures/series-format-1.safetensors"
        got = self.predict(None, init_model_path=kept, valid_set_list=self.write("f.csv", waves(60)))
        want = Reference(waves(60), 42, Tensors(kept), "standard", False, [0, 1, 2])
        mean, deviation = want.scaling[2]
        values = [value * deviation + mean for value in want.forecast(2, 60)]
        self.assert_close([float(line["price"]) for line in got], values, 1e-4)


class Splits(Series):
    def test_each_split_has_the_windows_whose_future_it_holds(self):
        for sizes, rows in ((None, (70, 10, 20)), ("0.5,0.3,0.2", (50, 30, 20)), ("40,4,30", (40, 4, 30))):
            with self.subTest(sizes=sizes):
                run = self.train(waves(100), split_sizes=sizes, max_steps=1)
                got = [self.windows(run, split=split) for split in ("train", "auto", "valid", "test")]
                spans = (rows[0] - PAST, rows[1], rows[1], rows[2])
                self.assertEqual(got, [span - FUTURE + 1 for span in spans])
                tested = self.predict(run, split="test")
                self.assertEqual(
                    (tested[0]["time"], tested[-1]["time"]), (day(sum(rows[:2])), day(sum(rows) - 1))
                )

    def test_a_second_file_is_taken_whole_unless_a_split_is_named(self):
        second = self.write("second.csv", waves(50, seed=1))
        apart, cut = self.train(waves(100), valid_set_list=second), self.train(waves(100))
        self.assertEqual([self.windows(apart, split=s) for s in ("train", "auto", "valid")], [87, 37, 37])
        got = [self.windows(cut, valid_set_list=second, split=s) for s in ("auto", "valid", "test")]
        self.assertEqual(got, [37, 2, 7])

    def test_another_training_file_brings_its_own_splits(self):
        run, longer = self.train(waves(60)), self.write("longer.csv", waves(100))
        self.assertEqual(self.windows(run, train_set_list=longer), 7)
        done = self.trainer.run("predict", config=run, train_set_list=longer, out="out.csv")
        self.assertNotIn("no effect", done.stderr)
        self.assertIn(day(100), (self.folder / "out.csv").read_text())

    def test_a_run_s_settings_split_a_newer_file_and_leave_the_older_one_alone(self):
        run, newer = self.train(waves(100)), self.write("newer.csv", waves(200))
        again = self.trainer.train(config=run, train_set_list=newer) / "args.json"
        self.assertEqual([self.windows(again, split=s) for s in ("train", "auto", "test")], [127, 17, 37])
        self.assertEqual(self.predict(run, train_set_list=newer)[0]["time"], day(200))
        newer.unlink()
        self.assert_refused(["newer.csv", "No such file"], "eval", config=again)

    def test_blank_rows_at_the_end_get_a_warning(self):
        run = self.train(waves(60), target_columns="load,heat")
        for last, warns in (([None, 1, None], False), ([None, None, 1], True)):
            data = self.write("newer.csv", waves(20) + [last] * 3)
            said = self.trainer.run("predict", config=run, valid_set_list=data, out="o.csv").stderr
            self.assertEqual("ends with 3 rows without a value" in said, warns)

    def test_all_rows_may_train(self):
        run = self.train(waves(60), split_sizes=1)
        self.assertEqual((self.windows(run, split="train"), len(self.predict(run))), (47, FUTURE))
        self.assert_refused(["validation split has 0", "split_sizes"], "eval", config=run)

    def test_a_folder_splits_each_series_and_forecasts_each(self):
        for name, count in (("a", 100), ("b", 50), ("c", 16)):
            self.write(f"shops/{name}.csv", waves(count))
        done = self.trainer.run(train_set_list="shops", save_dir="run", **SMALL)
        self.assertIn("1 of the 3 series are too short", done.stderr)
        run = self.folder / "run/args.json"
        self.assertEqual(self.windows(run, split="train"), 57 + 22)
        listed = self.trainer.train(train_set_list=self.write_json("list.json", ["shops/b.csv"]), **SMALL)
        self.assertEqual(self.windows(listed / "args.json", split="train"), 22)
        firsts = [(line["name"].split()[0], line["time"]) for line in self.predict(run)[::FUTURE]]
        self.assertEqual(firsts, [("a.csv", day(100)), ("b.csv", day(50)), ("c.csv", day(16))])

    def test_windows_within_a_gap_are_left_out_and_counted(self):
        rows = waves(100)
        rows[30:45] = [[None] * 3] * 15
        done = self.trainer.run(train_set_list=self.write("f.csv", rows), save_dir="run", **SMALL)
        # Futures that start at rows 30 to 41 are empty, and so are the pasts of those at 40 to 45.
        self.assertIn("masked as missing: 45 of those rows' 210 values", done.stderr)
        self.assertIn("left out for lack of a known past or future: 16", done.stderr)
        self.assertEqual(self.windows(self.folder / "run/args.json", split="train"), 57 - 16)

    def test_refusals_give_the_numbers_and_a_way_out(self):
        data = {"train_set_list": self.write("f.csv", waves(60))} | SMALL
        for flags, phrases in (
            ({"time_len": 50}, ["f.csv has 60 rows", "training split has 42", "needs 54"]),
            ({"split_sizes": "50,3,7"}, ["validation split has 3", "needs 4", "split_sizes"]),
            ({"split_sizes": "50,20"}, ["has 60 rows", "ends at row 70"]),
            ({"split_sizes": "0.7,0.2"}, ["add up to 0.9"]),
            ({"split_sizes": "40,0.5"}, ["whole numbers of rows"]),
            ({"valid_set_list": self.write("g.csv", waves(13))}, ["g.csv has 13 rows", "needs 14"]),
            ({"valid_share": 0.1}, ["valid_share", "split_sizes"]),
            ({"target_columns": "lode"}, ["target_columns", "lode", "load"]),
            ({"train_set_list": harness.SCENES[0]}, ["holds arrays", "leave out task, future_len"]),
            ({"patch_len": 11}, ["patch_len is 11", "10"]),
            ({"loss": "cross_entropy"}, ["mse or mae"]),
        ):
            with self.subTest(flags=flags):
                self.assert_refused(phrases, **data | flags)
        run = self.train(waves(60))
        short = self.write("short.csv", waves(9))
        self.assert_refused(
            ["has 9 rows", "last 10"], "predict", config=run, valid_set_list=short, out="o.csv"
        )


@unittest.skipUnless(ETT.exists(), "there is no ../shared/data beside the source folder")
class Ett(harness.Test):
    def test_the_tool_gives_the_published_windows_and_baseline(self):
        command = [sys.executable, "-B", harness.SOURCE / "tools/ett", ETT, "--trainer", self.program]
        subset = ["--files", "ETTh2", "--horizons", "96", "--seeds", "1", "--no-ridge"]
        flags = ["--device", "cpu", "--max_steps", "1"]
        done = subprocess.run([*command, *subset, *flags], capture_output=True, text=True, check=True)
        windows, baseline = (line.split("|")[2].strip() for line in done.stdout.splitlines()[2:4])
        self.assertEqual((windows, baseline), ("2785", "0.432/0.422"))

    @harness.slow
    def test_the_ready_settings_give_the_manual_s_errors(self):
        command = [sys.executable, "-B", harness.SOURCE / "tools/ett", ETT, "--trainer", self.program]
        flags = ["--seeds", "1", "--no-ridge", "--device", "cpu"]
        done = subprocess.run([*command, *flags], capture_output=True, text=True, check=True)
        rows = [line.split("|") for line in done.stdout.splitlines() if "seed 1" in line]
        self.assert_close([float(row[-2].split("/")[0]) for row in rows], [0.406, 0.347], 0.005)


harness.main()
