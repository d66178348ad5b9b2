"""The diffusion planner's futures: the metrics of its paths, against those worked out from the files."""

import math
from statistics import mean

import harness
import planner_case as case
from harness import SCENES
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


harness.main()
