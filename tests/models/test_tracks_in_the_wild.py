"""Tracks as recorders write them: clocks, recordings, dates, degrees, quotes and unknown futures."""

import csv
import datetime
import io
import math
import os
import random
import statistics
import subprocess

import harness
from scene_file import read_scene

PAST, FUTURE = 4, 3
FLAGS = {"config": harness.SOURCE / "models/scene_encoder/pedestrians.json", "time_len": PAST}
FLAGS |= {"future_len": FUTURE, "agent_num": 2, "hidden_dim": 16, "use_amp": False, "batch_size": 8}
FLAGS |= {"encoder_fusion_depth": 1, "train_epochs": 2}
HEADER = ("frame", "id", "x", "y")
RADIUS = 6371008.8


def walk(agents=3, steps=10, seed=1):
    """Return rows of frame, id, x, y on gentle curves, with frames 0, 1, 2 and so on."""
    draws, rows = random.Random(seed), []
    for agent in range(1, agents + 1):
        x, y, angle = draws.uniform(0, 30), draws.uniform(0, 30), draws.uniform(0, 6)
        for t in range(steps):
            rows.append((t, agent, round(x, 3), round(y, 3)))
            angle += draws.uniform(-0.2, 0.2)
            x, y = x + 0.5 * math.cos(angle), y + 0.5 * math.sin(angle)
    return sorted(rows)


ROWS = walk()


def baseline_ade(rows, distance=math.dist):
    """Return the constant-velocity ADE, taking each of an agent's rows as a step."""
    errors = []
    for agent in {row[1] for row in rows}:
        path = [row[2:] for row in sorted(rows) if row[1] == agent]
        for now in range(PAST - 1, len(path) - FUTURE):
            for t in range(1, FUTURE + 1):
                straight = [a + t * (a - b) for a, b in zip(path[now], path[now - 1], strict=True)]
                errors.append(distance(straight, path[now + t]))
    return statistics.mean(errors)


class Tables(harness.Test):
    flags = FLAGS

    def setUp(self):
        super().setUp()
        self.clean = self.table(ROWS, name="clean.csv")
        self.run_dir = self.trainer.train(train_set_list=self.clean, learning_rate=0.02)

    def table(self, rows, header=HEADER, name="table.csv", **dialect):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        out = io.StringIO()
        csv.writer(out, **dialect).writerows([header, *rows] if header else rows)
        path.write_bytes(out.getvalue().encode())
        return path

    def predicted(self, data, **flags):
        done = self.trainer.run("predict", save_dir=self.run_dir, valid_set_list=data, out="out.npz", **flags)
        self.said = done.stderr
        return read_scene(self.folder / "out.npz")

    def forecasts(self, data, **flags):
        """Return the predicted positions by id and frame."""
        got = self.predicted(data, **flags)
        keys = zip(got["id"].values, got["frame"].values, strict=True)
        return dict(zip(keys, map(list, got["positions"].slots()), strict=True))

    def evaluated(self, data, **flags):
        return self.trainer.figures("eval", save_dir=self.run_dir, valid_set_list=data, **flags)

    def assert_like_clean(self, data, **flags):
        want = self.predicted(self.clean)["positions"]
        self.assertEqual(self.predicted(data, **flags)["positions"], want)

    def assert_near(self, got, want, distance=1e-4):
        self.assertTrue(want)
        for key, path in want.items():
            self.assertLess(math.dist(got[key], path), distance, key)

    def assert_said(self, *phrases):
        for phrase in phrases:
            self.assertIn(phrase, self.said)


class Clocks(Tables):
    def timed(self, ticks, rows=ROWS):
        times = [round(7000 + sum(ticks[:t]), 3) for t in range(len(ticks) + 1)]
        return self.table([(times[t], *rest) for t, *rest in rows])

    def test_each_tick_of_an_uneven_clock_is_a_step(self):
        self.assert_like_clean(self.timed([0.1] * 4 + [0.16] + [0.1] * 4))
        self.assert_said("3 uneven steps")
        for seed in range(8):
            draws = random.Random(seed)
            self.assert_like_clean(self.timed([draws.uniform(0.06, 0.17) for _ in range(9)]))

    def test_a_missed_tick_and_a_pause_are_gaps_on_an_uneven_clock(self):
        ticks = [0.1] * 4 + [0.05, 0.05] + [0.1] * 3
        got = self.forecasts(self.timed(ticks, [row for row in ROWS if row[:2] != (5, 2)]))
        self.assertEqual([agent for agent, _ in got], [1] * 4 + [3] * 4)
        self.assertEqual(len(self.forecasts(self.timed([0.1, 0.16] + [0.1] * 5 + [5, 0.1]))), 6)

    def test_a_dropped_frame_is_a_gap_and_the_named_setting_bridges_it(self):
        data = self.timed([0.1] * 7 + [0.2, 0.1])
        self.assertEqual(len(self.forecasts(data)), 6)
        self.assert_said("6 of 30 rows and 0 of 3 agents", "cost 6 windows", "is 0.2 frames; track_max_gap")
        self.assert_like_clean(data, track_max_gap=0.2)
        self.assert_refused(["one of them"], train_set_list=data, track_max_gap=1, track_frame_step=1)

    def test_neighbours_on_their_own_clocks_are_where_they_would_be_on_the_ego_s(self):
        def straight(frames):
            return [
                (t, agent, 3 * agent + 0.03 * t, 9 - 0.01 * agent * t)
                for agent in (2, 3)
                for t in frames(agent)
            ]

        ego = [(10 * t, *rest) for t, *rest in ROWS if rest[0] == 1]
        want = self.forecasts(self.table(ego + straight(lambda _: range(-40, 140, 10))))
        want = {key: path for key, path in want.items() if key[0] == 1}
        alone = self.forecasts(self.table(ego))
        self.assertGreater(math.dist(alone[1, 30], want[1, 30]), 1e-3)
        self.assert_near(
            self.forecasts(self.table(ego + straight(lambda a: range(3 * a - 53, 140, 10)))), want
        )
        slow = self.table(ego + straight(lambda a: range(-40, 140, 10 if a == 2 else 20)))
        self.assert_near(self.forecasts(slow), want)
        self.assert_said("9 rows, 1 agents: they come at a slower rate, every 20 frames", "id 3")

    def test_no_later_row_of_a_neighbour_reaches_a_forecast(self):
        late = [(10 * t + 3 * agent, agent, x, y) for t, agent, x, y in ROWS]
        moved = [(t, agent, x + 5 * (t > 43), y) for t, agent, x, y in late]
        self.assert_near(
            self.forecasts(self.table(moved)), {(1, 43): self.forecasts(self.table(late))[1, 43]}
        )
        self.assertGreater(self.evaluated(self.table(late))["neighbor_loss"], 0)

    def test_every_row_that_gives_no_window_is_counted_with_its_cause(self):
        extra = [ROWS[0], (0, 7, "", ""), (1, 8, 1, 1), (2, 8, 1, 2)]
        extra += [(t, 9, t, 0) for t in range(10) if t != 5]
        self.said = self.trainer.run("plan", train_set_list=self.table(ROWS + extra)).stderr
        self.assert_said(
            "13 of 43 rows and 3 of 6 agents gave no window",
            "1 rows, 1 agents: x or y is missing",
            "1 rows, 0 agents: they repeat",
            "2 rows, 1 agents: their tracks are too short",
            "9 rows, 1 agents: gaps cut",
        )


class Columns(Tables):
    def test_the_id_first_is_refused_and_the_advice_works(self):
        for agents, steps in ((3, 10), (12, 10), (30, 8)):
            for scale in (1, 0.4):
                rows = [(agent, round(scale * t, 1), x, y) for t, agent, x, y in walk(agents, steps)]
                data = self.table(rows, None, delimiter=" ")
                self.assert_refused(["track_columns", "id,frame,x,y"], train_set_list=data)
                got = self.evaluated(data, track_columns="id,frame,x,y")["constant_velocity_ade"]
                self.assert_close(got, baseline_ade(walk(agents, steps)), 1e-4)
        named = self.table([(f"p{agent}", t, x, y) for t, agent, x, y in ROWS], None)
        self.assert_refused(['frame is "p1"', "track_columns"], train_set_list=named)

    def test_a_formation_is_only_warned_of(self):
        data = self.table([(t, agent, 9 * t, agent) for t in range(9) for agent in range(9)], None)
        self.assertEqual(len(self.forecasts(data)), 27)
        self.assert_said("id, frame, x, y")
        self.forecasts(data, track_columns="frame id x y")
        self.assertNotIn("id, frame, x, y", self.said)

    def test_track_columns_names_a_wider_table_s_columns(self):
        rows = [(agent, "car", t, x, 0, y, 1.5) for t, agent, x, y in ROWS]
        data = self.table(rows, None)
        self.assert_refused(["7 fields", "track_columns"], train_set_list=data)
        for columns in ("id,-,frame,x,-,y,-", "ID, class, Frame, x, z, y", "id _ frame x _ y"):
            self.assert_like_clean(data, track_columns=columns)
        self.assert_said("3 of its columns are passed over")
        self.assert_like_clean(self.table(rows, tuple("abcdefg")), track_columns="id,,frame,x,,y,z")
        numbered = self.table([(n, *row) for n, row in enumerate(ROWS)], ("id", "time", "taxi_id", "x", "y"))
        self.assert_like_clean(numbered, track_columns="-,frame,id,x,y")
        self.assert_said("skipped for track_columns")
        self.assert_refused(["track_columns", "lacks y"], train_set_list=data, track_columns="id,frame,x")
        self.assert_refused(["repeats x"], train_set_list=data, track_columns="id,frame,x,x,y")
        self.assert_refused(
            ["expected 5"], train_set_list=self.table(ROWS, None), track_columns="frame,id,x,y,-"
        )

    def test_units_are_honoured_or_refused(self):
        self.assert_like_clean(self.table(ROWS, ("frame", "id", "lon [m]", "lat [m]")))
        for names in (("x (deg)", "y (deg)"), ("lon (m/s2)", "lat (m/s2)")):
            data = self.table(ROWS, ("frame", "id", *names))
            self.assert_refused([*names, "track_columns"], train_set_list=data)
            self.assert_like_clean(data, track_columns="frame,id,x,y")

    def test_times_across_midnight_need_dates(self):
        rows = [(f"23:59:5{t + 5}" if t < 5 else f"00:00:0{t - 5}", *rest) for t, *rest in ROWS]
        self.assert_refused(["midnight", "named date"], train_set_list=self.table(rows))
        dated = [(*row, "2031-03-04" if row[0] > "1" else "2031-03-05") for row in rows]
        self.assert_like_clean(self.table(dated, ("time", "id", "x", "y", "date")))

    def test_a_side_table_without_times_is_left_out(self):
        data = self.table(ROWS, name="set/a.csv")
        self.table([(1, 3, 2), (2, 4, 4)], ("id", "x", "y"), name="set/landmarks.csv")
        self.assert_like_clean(data.parent)
        self.assert_said("landmarks.csv: has no column named frame or time")

    def test_the_column_of_recordings_in_use_is_named(self):
        data = self.table([(0, 1, n, n, n, 0) for n in range(2)], (*HEADER, "scene", "case"))
        self.assert_refused(['"case" is used', "track_columns"], train_set_list=data)

    def test_track_columns_may_be_a_list_and_stays_with_the_run(self):
        data = self.table([(y, x, agent, t) for t, agent, x, y in ROWS], None)
        settings = harness.read_json(FLAGS["config"]) | {"track_columns": ["y", "x", "id", "frame"]}
        run = self.trainer.train(config=self.write_json("s.json", settings), train_set_list=data)
        got = self.trainer.figures("eval", config=run / "args.json", valid_set_list=data)
        self.assert_close(got["constant_velocity_ade"], baseline_ade(ROWS), 1e-4)

    def test_a_wide_row_is_counted_and_commas_are_not_blamed(self):
        for steps in (100, 2000):
            data = self.table(list(zip(*walk(3, steps), strict=True)), None)
            said = self.trainer.run(train_set_list=data, status=2).stderr
            self.assertIn(f"has {3 * steps} fields", said)
            self.assertIn("transpose", said)
            self.assertNotIn("decimal", said)
        header = (*(f"c{i}" for i in range(300)), *HEADER)
        self.assert_like_clean(self.table([(*[0] * 300, *row) for row in ROWS], header))

    def test_recordings_in_one_table_are_like_files_of_their_own(self):
        parts = [[(t * (1 + n), *rest) for t, *rest in walk(seed=n)] for n in range(3)]
        for n, part in enumerate(parts):
            self.table(part, name=f"apart/{n}.csv")
        want = self.predicted(self.folder / "apart")["positions"]
        for heading, label in (("Scene", "take {}"), ("recordingId", "{}"), ("case_id", "{}.0")):
            rows = [(*row, label.format(n)) for n, part in enumerate(parts) for row in part]
            got = self.predicted(self.table(random.Random(1).sample(rows, len(rows)), (*HEADER, heading)))
            self.assertEqual(got["positions"], want)
        self.assertEqual(list(got["recording"].values), [0] * 12 + [1] * 12 + [2] * 12)
        self.assertIn("recording 2, id 3, frame 18", got["name"].values[-1])
        got = self.predicted(self.table(rows, None), track_columns="frame,id,x,y,recording")
        self.assertEqual(got["positions"], want)
        self.assert_refused(["column named recording"], train_set_list=self.table(rows, (*HEADER, "part")))

    def test_a_folder_s_other_tables_are_left_out_with_a_notice(self):
        self.table(ROWS, name="set/07_tracks.csv")
        others = [
            self.table(
                [(1, 0, 9, "Car"), (2, 0, 9, "Car")], ("id", "first", "last", "class"), "set/07_meta.csv"
            ),
            self.table([(7, 25, 1, 2, 3)], ("id", "frameRate", "a", "b", "c"), "set/00.csv"),
            self.table([(1, "Car")], ("id", "class"), "set/classes.csv"),
            self.table([(0.1, 0.2, 3)] * 3, None, "set/H.txt", delimiter=" "),
            self.table([("Filmed on 12 May 2009 at 25 fps",), ("by two of us",)], None, "set/notes.txt"),
        ]
        self.assert_like_clean(self.folder / "set")
        self.assert_said(*(f"{path}: has no columns of positions" for path in others))
        self.assert_refused(["no column"], train_set_list=others[0])
        for rows, header in (
            ([(0, 9, "1.2.3", 2), *ROWS], None),
            (ROWS, ("Zeit", "id", "x", "y")),
            ([], HEADER),
        ):
            damaged = self.table(rows, header, "set/08_tracks.csv")
            self.assert_refused([damaged], train_set_list=self.folder / "set")


class Quotes(Tables):
    def test_whatever_a_csv_writer_quotes_is_read_back(self):
        pieces = ['"', '""', ",", ";", "\t", "\n", "\r\n", "#", "'", " ", "é", "1,2,3,4", "x"]
        for seed in range(16):
            draws = random.Random(seed)
            ids = {agent: f"#{agent}" + "".join(draws.choices('",; é', k=3)) + "." for agent in (1, 2, 3)}
            rows = [(t, "".join(draws.choices(pieces, k=4)), ids[agent], x, y) for t, agent, x, y in ROWS]
            data = self.table(
                rows,
                ("frame", 'a "note",\nor two', "id", "x\n(m)", "y"),
                delimiter=",;\t|"[seed % 4],
                quoting=draws.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
            )
            with self.subTest(seed):
                self.assert_like_clean(data)
                self.assertIn(f"id {ids[3]}, frame 6", self.predicted(data)["name"].values[-1])

    def test_lines_are_counted_through_a_quoted_break(self):
        rows = [(*ROWS[0], "two\nlines"), (0, 2, "left", 1, "")]
        self.assert_refused(["line 4", '"left"'], train_set_list=self.table(rows, (*HEADER, "note")))

    def test_a_stray_quote_swallows_no_row(self):
        notes = {2: '"open', 5: '5" pipe', 9: '"ok"', 20: '"open again'}
        lines = [",".join(map(str, (*row, notes.get(n, "")))) for n, row in enumerate(ROWS)]
        (self.folder / "t.csv").write_text('"A title\nframe,id,x,y,note\n# a,"comment\n' + "\n".join(lines))
        self.assert_like_clean(self.folder / "t.csv")


class DatesAndDegrees(Tables):
    def test_iso_times_are_seconds(self):
        start = datetime.datetime(2031, 12, 31, 23, 59, 50, tzinfo=datetime.timezone.utc)
        zones = [datetime.timezone(datetime.timedelta(hours=hours)) for hours in (-3.5, 0, 1, 9)]
        forms = [
            lambda time, _: time.strftime("%Y-%m-%d %H:%M:%S.%f"),
            lambda time, _: time.strftime("%Y/%m/%d %H:%M:%S,%f UTC"),
            lambda time, _: time.strftime("%Y%m%dT%H%M%S.%fZ"),
            lambda time, agent: time.astimezone(zones[agent]).isoformat(),
        ]
        times = [start + datetime.timedelta(seconds=2.5 * t) for t in range(10)]
        for form in forms:
            data = self.table([(form(times[t], agent), agent, x, y) for t, agent, x, y in ROWS])
            self.assert_like_clean(data)
            got = self.predicted(data)
            self.assertEqual(got["frame"].values[0], times[3].timestamp())
        self.assertIn("id 1, frame 2031-12-31T23:59:57.5Z", got["name"].values[0])
        rows = [(times[t].date(), times[t].time(), *rest) for t, *rest in ROWS]
        self.assert_like_clean(self.table(rows, ("Date", "Time", "id", "x", "y")))
        self.assert_like_clean(self.table([(f"2032-02-{20 + t}", *rest) for t, *rest in ROWS], None))

    def test_a_time_that_is_ambiguous_or_impossible_is_refused(self):
        for time in (
            "01/02/2031 10:00:00",
            "2031-02-29 10:00",
            "2031-03-04 25:00",
            "2031-03-04T10:00Z",
            "17",
        ):
            data = self.table([("2031-03-04 10:00", 1, 0, 0), (time, 1, 0, 0)])
            self.assert_refused(["line 3", time], train_set_list=data)

    def test_degrees_are_measured_in_metres_and_come_back_as_degrees_anywhere(self):
        def degrees(lon, lat, x, y):
            """Go x metres east and y north of a place, along a great circle."""
            angle, bearing, lat = math.hypot(x, y) / RADIUS, math.atan2(x, y), math.radians(lat)
            up = math.cos(angle) * math.sin(lat) + math.sin(angle) * math.cos(bearing) * math.cos(lat)
            out = math.cos(angle) * math.cos(lat) - math.sin(angle) * math.cos(bearing) * math.sin(lat)
            east = math.sin(angle) * math.sin(bearing)
            return lon + math.degrees(math.atan2(east, out)), math.degrees(
                math.atan2(up, math.hypot(east, out))
            )

        want = self.forecasts(self.clean)
        for lon, lat, west in ((5, 60, -180), (179.9999, -17, -180), (359.9999, 0, 0), (40, 89.9999, -180)):

            def written(x, y, lon=lon, lat=lat, west=west):
                east, north = degrees(lon, lat, x, y)
                return (east - west) % 360 + west, north

            data = self.table(
                [(t, a, *written(x, y)[::-1]) for t, a, x, y in ROWS], ("t", "id", "Lat", "Lon")
            )
            self.assert_close(self.evaluated(data)["constant_velocity_ade"], baseline_ade(ROWS), 1e-4)
            for key, path in self.forecasts(data, plot="plots").items():
                east, north = written(*want[key][-2:])
                miss = math.hypot((path[-2] - east) * math.cos(math.radians(north)), path[-1] - north)
                self.assertLess(math.radians(miss) * RADIUS, 1e-3, (lon, lat, key))

    def test_x_and_y_come_before_degrees_and_degrees_have_a_range(self):
        self.assert_like_clean(self.table([(*row, "?", "N") for row in ROWS], (*HEADER, "lon", "lat")))
        data = self.table([(0, 1, 35, 139)], ("frame", "id", "lon", "lat"))
        self.assert_refused(["line 2", "-90 to 90"], train_set_list=data)
        self.assert_refused(["no column latitude"], train_set_list=self.table(ROWS, ("t", "id", "lon", "z")))


class Futures(Tables):
    def test_an_unknown_future_gives_the_forecast_that_any_numbers_would(self):
        whole = self.forecasts(self.clean)
        for mark in ("?", "", "NaN"):
            data = self.table([row if row[0] < 7 else (*row[:2], mark, mark) for row in ROWS])
            self.assertEqual(list(self.forecasts(data)), list(whole))
            self.assert_near(self.forecasts(data), whole)
        self.assertEqual(list(self.predicted(data)["known_steps"].values), [3, 2, 1, 0] * 3)
        self.assert_said("9 of the 12 windows are forecasts")
        known = self.table([row for row in ROWS if row[0] < 7], name="known.csv")
        self.assertEqual(self.evaluated(data), self.evaluated(known))
        self.said = self.trainer.run("plan", train_set_list=data).stderr
        self.assert_said("9 rows, 0 agents: x or y is missing")

    def test_a_table_that_simply_ends_is_forecast_and_drawn(self):
        data = self.table([row for row in ROWS if row[0] < 5])
        got = self.forecasts(data, plot="plots")
        self.assertEqual(list(got), [(1, 4), (2, 4), (3, 4)])
        self.assert_near(self.forecasts(self.clean), got)
        pictures = [path.read_text() for path in self.folder.glob("plots/*.svg")]
        self.assertEqual(["prediction" in svg and "nan" not in svg for svg in pictures], [True] * 3)
        self.assert_refused(["trainer predict"], "eval", save_dir=self.run_dir, valid_set_list=data)

    def test_a_long_table_is_forecast_on_request(self):
        data = self.table([row for row in ROWS if row[0] < 7] + [(9, 3, 0, 0)])
        self.assertEqual(list(self.forecasts(data)), [(1, 3), (2, 3), (3, 3)])
        self.assert_said("last rows of 2 tracks, set track_predict to latest or all")
        latest = self.forecasts(data, track_predict="latest")
        self.assertEqual(list(latest), [(1, 6), (2, 6)])
        self.assert_near(self.forecasts(self.clean), latest)
        self.assertEqual(
            list(self.forecasts(data, track_predict="all")), [(1, 3), (1, 6), (2, 3), (2, 6), (3, 3)]
        )


class Size(Tables):
    def test_a_large_crowd_gives_the_nearest_neighbours_with_ties_to_the_lower_id(self):
        draws = random.Random(3)
        starts = {agent: (draws.randrange(14), draws.randrange(14)) for agent in range(300)}

        def rows(agents):
            return [
                (t, a, starts[a][0] + (t - 3) * (a + 1) / 256, starts[a][1])
                for a in agents
                for t in range(PAST)
            ]

        got = self.forecasts(self.table(rows(starts)))
        apart = []
        for ego, (x, y) in starts.items():
            others = sorted(
                set(starts) - {ego}, key=lambda a: ((starts[a][0] - x) ** 2 + (starts[a][1] - y) ** 2, a)
            )
            apart += [(*row, ego) for row in rows([ego, *others[:2]])]
        want = self.predicted(self.table(apart, (*HEADER, "recording")))
        triples = zip(want["recording"].values, want["id"].values, want["positions"].slots(), strict=True)
        self.assert_near(got, {(agent, 3): list(path) for ego, agent, path in triples if ego == agent})

    def usage(self, *words, **flags):
        command = self.trainer.command(*words, **flags)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        self.assertEqual(status, 0)
        return usage

    def crowd(self, agents, steps, places):
        path = self.folder / "crowd.csv"
        with path.open("w") as out:
            out.write("frame,id,x,y\n")
            for t in range(steps):
                out.writelines(
                    f"{t},{a},{a * 7919 % places % 499 + t / 2},{a % places // 499}\n" for a in range(agents)
                )
        return path

    @harness.slow
    def test_start_up_grows_about_linearly_with_the_crowd(self):
        for places in (10**9, 1):
            small, large = (
                self.usage("plan", train_set_list=self.crowd(agents, PAST + FUTURE, places)).ru_utime
                for agents in (20_000, 200_000)
            )
            self.assertLess(large, 25 * small)
            self.assertLess(large, 15 * (1 + 9 * harness.is_sanitized()))

    @harness.slow
    def test_host_bytes_covers_two_million_rows(self):
        if harness.is_sanitized():
            self.skipTest("a sanitizer takes memory of its own")
        data = self.crowd(2000, 1000, 10**9)
        planned = self.trainer.figures("plan", train_set_list=data)["host_bytes"]
        peak = 1024 * self.usage(train_set_list=data, max_steps=2, save_dir=self.folder / "big").ru_maxrss
        self.assertGreaterEqual(planned, peak)
        self.assertLessEqual(planned, 1.5 * peak + (64 << 20))


harness.main()
