"""The diffusion planner's futures: the metrics of its paths, and the futures that it samples from noise."""

import csv
import math
from statistics import mean

import harness
import planner_case as case
from charts import Chart
from harness import SCENES, column, read_json, relative_error
from scene_file import read_scene


def positions(values, cols):
    return [complex(*values[at : at + 2]) for at in range(0, len(values), cols)]


def true_future(scene, slot):
    """Return an agent's positions, with None for a missing one."""
    if slot == 0:
        return positions(scene["ego_agent_future"].values, scene["ego_agent_future"].shape[-1])
    future = scene["neighbor_agents_future"]
    places = positions(future.slots()[slot - 1], future.shape[-1])
    return [place or None for place in places]


def misses(path, truth):
    """Return the distances at all known steps, and at the last one if that is known."""
    known = [abs(got - want) for got, want in zip(path, truth, strict=True) if want is not None]
    return known, known[-1:] if truth[-1] is not None else []


def accelerations(path, truth):
    firsts = [t for t in range(len(truth) - 2) if None not in truth[t : t + 3]]
    return [abs(path[t] - 2 * path[t + 1] + path[t + 2]) / 0.01 for t in firsts]


def draw_of(predicted, draw):
    """Return the values of one sampled future of all agents. Draws count from 1."""
    array = predicted["sampled_poses"]
    futures = array.rows(math.prod(array.shape[2:]))
    return [value for future in futures[draw - 1 :: array.shape[1]] for value in future]


class Seeded(harness.Test):
    def setUp(self):
        self.flags = {"config": case.CONFIG, "init_model_path": case.seeded_weights()}
        super().setUp()

    def predicted(self, **flags):
        self.trainer.run("predict", out="out.npz", **flags)
        return read_scene(self.folder / "out.npz")


class Metrics(Seeded):
    def test_neighbours_and_accelerations_are_those_of_the_predicted_and_true_paths(self):
        got, scenes, values = self.predicted(), [read_scene(path) for path in SCENES], {}

        def add(name, numbers):
            values.setdefault(name, []).extend(numbers)

        for poses, sample, slot in zip(
            got["poses"].slots(), got["sample"].values, got["slot"].values, strict=True
        ):
            path, truth = positions(poses, 4), true_future(scenes[sample], slot)
            who = "neighbor" if slot else "ego"
            add(f"{who}_acceleration", accelerations(path, truth))
            add(f"{who}_true_acceleration", accelerations(truth, truth))
            if slot:
                before, now = positions(scenes[sample]["neighbor_agents_past"].slots()[slot - 1], 11)[-2:]
                straight = [now + t * (now - before if before else 0) for t in range(1, case.STEPS + 1)]
                for name, guess in (("neighbor", path), ("neighbor_constant_velocity", straight)):
                    add(f"{name}_ade", misses(guess, truth)[0])
                    add(f"{name}_fde", misses(guess, truth)[1])
        self.assertLess(len(values["neighbor_fde"]), len(got["slot"].values) - len(SCENES))
        want = {name: mean(numbers) for name, numbers in values.items()}
        for batch_size in (1, 3):
            self.assert_close(self.trainer.figures("eval", batch_size=batch_size), want, 1e-4)

    def test_a_metric_of_the_data_is_not_repeated_for_the_ema(self):
        row = harness.read_log(self.trainer.train(max_steps=1, validate_first=False))[-1]
        for name in ("neighbor_ade", "ego_acceleration", "ego_mean_abs_jerk", "ego_curvature_rate"):
            self.assertTrue(math.isfinite(row[f"valid_ema_{name}"]))
        for name in ("neighbor_constant_velocity_ade", "ego_true_acceleration"):
            self.assertIn(f"valid_{name}", row)
            self.assertNotIn(f"valid_ema_{name}", row)

    def test_without_neighbours_their_metrics_have_no_value(self):
        figures = self.trainer.figures("eval", predicted_neighbor_num=0)
        self.assertEqual([figures["neighbor_ade"], figures["neighbor_true_acceleration"]], [None, None])


class Sampler(Seeded):
    def test_it_goes_from_the_seeded_noise_to_the_paths_of_diffusion_planner(self):
        # Only the noise's effect is compared, which is a twentieth of the paths' size. A CPU is 2e-5 off.
        got = self.predicted(**case.SAMPLING)
        for draw, want in enumerate(read_json(case.EXPECTED)["sampled"], 1):
            moves = [a - b for a, b in zip(draw_of(got, draw), got["poses"].values, strict=True)]
            self.assertLess(math.dist(case.summary("sampled", moves), want), 2e-4 * want[0])


class SamplerOnStandIn(harness.OnStandIn, Sampler):
    pass


class Samples(Seeded):
    def test_they_leave_the_other_arrays_as_they_are(self):
        usual, got = self.predicted(), self.predicted(num_samples=2)
        self.assertEqual(got.pop("sampled_poses").shape, (len(got["slot"].values), 2, case.STEPS, 4))
        self.assertEqual(got, usual)
        usual, got = (self.trainer.figures("eval", num_samples=count) for count in (0, 1))
        self.assertEqual({name: got[name] for name in usual}, usual)
        self.assertNotIn("min_ade", usual)

    def test_they_depend_on_the_seed_and_on_nothing_that_is_incidental(self):
        want = draw_of(self.predicted(num_samples=2), 2)
        for flags in ({"batch_size": 1}, {"micro_batch_size": 2}, {"num_samples": 3}, {"num_threads": 2}):
            self.assertEqual(draw_of(self.predicted(**{"num_samples": 2} | flags), 2), want, flags)
        self.assertGreater(relative_error(draw_of(self.predicted(num_samples=2, seed=1), 2), want), 1e-2)

    def test_a_skipped_scene_does_not_change_the_draws_of_the_next(self):
        def last_scene(first, **flags):
            scenes = self.write_json("scenes.json", [first, SCENES[1]])
            got = self.predicted(num_samples=1, valid_set_list=scenes, skip_bad_samples=True, **flags)
            return got["sampled_poses"].slots()[got["sample"].values.index(1) :]

        want = last_scene(SCENES[0])
        for batch_size in (1, 2):
            self.assertEqual(last_scene("absent.npz", batch_size=batch_size), want)

    def test_at_temperature_0_they_are_the_zero_noise_path(self):
        offsets = self.trainer.train(path_coefficients=4, init_model_path="", max_steps=2, valid_set_list="")
        for flags in ({}, {"init_model_path": offsets / "latest.safetensors"}):
            cold, warm = (self.predicted(num_samples=1, temperature=t, **flags) for t in (0, 1))
            self.assertEqual(draw_of(cold, 1), cold["poses"].values)
            self.assertNotEqual(draw_of(warm, 1), cold["poses"].values)

    def test_their_metrics_are_those_of_the_predicted_samples(self):
        got, scenes, values = self.predicted(num_samples=3), [read_scene(path) for path in SCENES], {}
        for futures, sample, slot in zip(
            got["sampled_poses"].slots(), got["sample"].values, got["slot"].values, strict=True
        ):
            places, truth = positions(futures, 4), true_future(scenes[sample], slot)
            errors = [misses(places[i * case.STEPS :][: case.STEPS], truth) for i in range(3)]
            for kind, of_draws in zip(("ade", "fde"), zip(*errors, strict=True), strict=True):
                least = f"neighbor_min_{kind}" if slot else f"min_{kind}"
                values.setdefault(least, []).extend(min(of_draws, key=sum))
                if slot == 0:
                    values.setdefault(f"sample_{kind}", []).extend(map(mean, of_draws))
        want = {name: mean(numbers) for name, numbers in values.items()}
        self.assertLess(want["min_ade"], 0.999 * want["sample_ade"])
        self.assert_close(self.trainer.figures("eval", num_samples=3, batch_size=2), want, 1e-5)

    def test_a_table_and_the_visualisers_files_hold_them_too(self):
        flags = {"num_samples": 2, "valid_set_list": SCENES[1]}
        want = self.predicted(**flags)
        self.trainer.run("predict", out="out.csv", save_predictions_dir="out/scenes", **flags)
        with open(self.folder / "out.csv", newline="") as file:
            header, *rows = csv.reader(file)
        self.assertEqual(header[:6], ["sample", "name", "draw", "slot", "step", "x"])
        for draw, values in enumerate([want["poses"].values, draw_of(want, 1), draw_of(want, 2)]):
            cells = [float(cell) for row in rows if row[2] == str(draw) for cell in row[5:9]]
            self.assertLess(relative_error(cells, values), 1e-7)
        (path,) = self.folder.glob("out/scenes/**/*.npz")
        saved = read_scene(path)["sampled_prediction"]
        self.assertEqual(saved.shape, (case.AGENTS, 2, case.STEPS, 4))
        self.assertEqual(
            {slot: row for slot, row in enumerate(saved.slots()) if any(row)},
            dict(zip(want["slot"].values, want["sampled_poses"].slots(), strict=True)),
        )

    def test_a_temperature_without_samples_gets_a_notice(self):
        said = self.trainer.run("eval", temperature=0.5).stderr
        self.assertIn("temperature has no effect, as num_samples is 0", said)


class BestMetric(Seeded):
    def test_what_it_depends_on_cannot_change_within_a_run_and_it_is_charted(self):
        flags = {"best_metric": "min_ade", "num_samples": 2, "validate_first": False, "use_ema": False}
        run = self.trainer.train(max_steps=1, **flags)
        for key, value in (("num_samples", 3), ("temperature", 0.5)):
            phrase = f"{key}, on which best_metric depends, is {value}, but was"
            self.assert_refused([phrase], save_dir=run, max_steps=2, **flags | {key: value})
        self.trainer.run(save_dir=run, max_steps=2, neighbor_collision_margin_vehicle=1, **flags)
        self.trainer.run(
            "compare", run, out="again.svg", **dict.fromkeys([*self.flags, "device", "num_threads"])
        )
        for chart in (run / "chart.svg", self.folder / "again.svg"):
            self.assertEqual(
                len(Chart(chart)["min_ade"].lines["validation"]), len(column(run, "valid_min_ade"))
            )

    def test_a_wrong_one_is_refused_with_its_cause(self):
        for metric, phrase in (
            ("ema_min_ade", "only with num_samples"),
            ("valid_ade", "without the log's prefix valid_"),
            ("neighbor_constant_velocity_ade", "expected one of"),
        ):
            self.assert_refused([metric, phrase], save_dir="run", best_metric=metric)


harness.main()
