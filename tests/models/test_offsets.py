"""The planner with path_coefficients: what its state means, and that it learns. See also with_twin.py."""

import cmath
import itertools
import math
import unittest

import harness
import planner_case as case
from harness import SCENES, Tensors, relative_error
from scene_file import Array, read_scene, write_scene

DRIVING = harness.SHARED / "data/driving"
READY = harness.SOURCE / "models/diffusion_planner/small-offsets.json"
COUNT = case.OFFSETS["path_coefficients"]
TIMES = [0.1 * step for step in range(1, case.STEPS + 1)]
UNITS = (0.5, 0.2, 0.2, 0.2)
LAST_BIAS = "decoder.dit.final_layer.proj.4.bias"


def path_of(now, coefficients):
    """Return (position, heading) at each step, by the manual's formula. `now` has x, y, cos, sin, vx, vy."""
    place, heading, velocity = (complex(*now[i : i + 2]) for i in (0, 2, 4))
    poses = []
    for t in TIMES:
        rates = [math.pi * k / TIMES[-1] for k in range(1, COUNT - 1)]
        moves = [t, t * t / 2, *((1 - math.cos(w * t)) / w**2 for w in rates)]
        turns = [v / 10 for v in (1, t, *(math.sin(w * t) / w for w in rates))]
        x, y, cos, sin = (
            unit * math.fsum(curve * row[col] for curve, row in zip(curves, coefficients, strict=True))
            for col, (unit, curves) in enumerate(zip(UNITS, (moves, moves, turns, turns), strict=True))
        )
        ahead = cmath.exp(1j * cmath.phase(heading))
        poses.append((place + velocity * t + ahead * complex(x, y), heading + ahead * complex(cos, sin)))
    return [v for pose in poses for z in pose for v in (z.real, z.imag)]


def present_states(scene):
    """Return each slot's x, y, cos, sin, vx, vy, the ego's first."""
    return [
        scene["ego_current_state"].values[:6],
        *(s[-11:-5] for s in scene["neighbor_agents_past"].slots()),
    ]


def pooled_around(own, others):
    """Return the pooled features by the manual. An agent is (place, heading, velocity, acceleration)."""
    features = []
    for (centre, along), across in itertools.product(((-30, 50), (20, 40), (70, 90)), (4, 25)):
        sums = [0] * 4
        for place, heading, velocity, acceleration in others:
            at, relative = (place - own[0]) / own[1], (velocity - own[2]) / own[1]
            weight = max((heading / own[1]).real, 0)
            for u in ((at.real - centre) / along, at.imag / across):
                weight *= max(1 - u * u, 0) ** 2
            # Of the past's 30 velocities, the encoder sees the last 5.
            gain = sum(math.tanh(acceleration * 0.1 * (step + 0.5) / 2) for step in range(5)) / 15
            terms = (1, 2.5 * math.tanh(relative.real / 5), 2.5 * math.tanh(relative.imag / 5), gain)
            sums = [total + weight * term for total, term in zip(sums, terms, strict=True)]
        features += [total / (sums[0] + 0.05) for total in sums]
    return features


class Offsets(harness.Test):
    flags = case.OFFSETS | {"config": case.CONFIG}
    coefficients = Array("", (), case.uniform("coefficients", 4 * COUNT)).rows(4)

    def weights(self, values):
        """Return a file in which each tensor is values(name, shape)."""
        shapes = {
            name[5:]: v
            for name, v in self.trainer.probe(device="cpu").shapes.items()
            if name.startswith("grad.")
        }
        tensors = Tensors.of({name: (shape, values(name, shape)) for name, shape in shapes.items()})
        return tensors.save(self.folder / "weights.safetensors")

    def constant_weights(self, coefficients):
        """Return weights with which the network gives these coefficients, whatever it is shown."""
        bias = [0] * 4 + [v for row in coefficients for v in row]
        return self.weights(lambda name, shape: bias if name == LAST_BIAS else [0] * math.prod(shape))

    def predicted(self, scene, **flags):
        """Return each present slot's path."""
        path = write_scene(self.folder / "scene.npz", scene)
        self.trainer.run("predict", valid_set_list=path, out="out.npz", **flags)
        arrays = read_scene(self.folder / "out.npz")
        (self.folder / "out.npz").unlink()
        return dict(zip(arrays["slot"].values, arrays["poses"].slots(), strict=True))


class Meaning(Offsets):
    def test_coefficients_of_zero_are_constant_velocity_and_others_follow_the_formula(self):
        scene, zeros = read_scene(SCENES[0]), [[0] * 4] * COUNT
        states = present_states(scene)
        straight = self.predicted(scene, init_model_path=self.constant_weights(zeros))
        bent = self.predicted(scene, init_model_path=self.constant_weights(self.coefficients), use_amp=True)
        self.assertEqual(len(straight), 8)
        for slot, got in straight.items():
            base, want = path_of(states[slot], zeros), path_of(states[slot], self.coefficients)
            self.assertLess(math.dist(got, base), 1e-3)
            # The solver starts at a time at which 0.7% of the signal is left, and takes only ten steps.
            for col in range(4):
                error, size = (math.dist(v[col::4], want[col::4]) for v in (bent[slot], base))
                self.assertLess(error, 0.03 * size, (slot, col))

    def test_the_true_state_is_the_fit_to_the_known_steps(self):
        """With almost no noise the skip connection returns the true state, and with only noise nothing."""
        scene = read_scene(SCENES[0])
        ego, *neighbors = (path_of(now, self.coefficients) for now in present_states(scene))
        for slot, (path, now) in enumerate(zip(neighbors, present_states(scene)[1:], strict=True)):
            known = 4 * (case.STEPS - 5 * slot) if any(now) else 0
            path[known:] = [0] * (len(path) - known)
        scene["ego_agent_future"] = Array("<f4", (case.STEPS, 4), ego)
        scene["neighbor_agents_future"] = Array("<f4", (0, case.STEPS, 4), []).with_slots(neighbors)
        flags = {
            "train_set_list": write_scene(self.folder / "scene.npz", scene),
            "batch_size": 1,
            "init_model_path": self.constant_weights([[0] * 4] * COUNT),
        }

        def losses(t):
            shape = [1, case.AGENTS, COUNT, 4]
            draws = {"t": ([1], [t]), "delay": ([1], [3]), "mask_coeff": ([1], [1])}
            given = Tensors.of(draws | {"noise": (shape, [0] * math.prod(shape))})
            got = self.trainer.probe(given=given.save(self.folder / "given.safetensors"), **flags)
            return got["ego_planning_loss"][0], got["neighbor_prediction_loss"][0]

        for clean, noisy in zip(losses(0.001), losses(1), strict=True):
            self.assertLess(clean, 0.005 * noisy)


class MeaningOnStandIn(
    harness.OnStandIn, Meaning, slow_tests=[name for name in vars(Meaning) if "test_" in name]
):
    def assert_near_the_cpu_in_fp32(self, limit, use_amp):
        """The border's term is left out, since its gradient jumps when rounding picks another point."""
        given = Tensors.of(case.given_values(COUNT)).save(self.folder / "given.safetensors")
        flags = {
            "init_model_path": self.weights(case.weight_values),
            "given": given,
            "coeff_road_border_loss": 0,
        }
        got, want = self.trainer.probe(use_amp=use_amp, **flags), self.trainer.probe(device="cpu", **flags)
        embedders = [f"grad.decoder.dit.{name}_embedder." for name in ("velocity", "traffic")]
        for prefix in ("loss", "prediction", "grad.encoder.", *embedders):
            self.assertLess(relative_error(got.joined(prefix), want.joined(prefix)), limit, prefix)

    def test_outputs_and_gradients_are_those_of_the_cpu(self):
        self.assert_near_the_cpu_in_fp32(1e-4, use_amp=False)

    @harness.slow
    def test_bf16_is_near_fp32(self):
        self.assert_near_the_cpu_in_fp32(0.06, use_amp=True)


class Inputs(Offsets):
    def test_a_prediction_reads_the_past_that_the_settings_show_and_no_future(self):
        def without_encoder(name, shape):
            """The past can then act only through the agents' own velocities."""
            return [0] * math.prod(shape) if name.startswith("encoder.") else case.weight_values(name, shape)

        flags = {"init_model_path": self.weights(without_encoder)}

        def with_moved(name, index):
            scene = read_scene(SCENES[0])
            scene[name].values[index] += 0.1
            return self.predicted(scene, **flags)

        usual = self.predicted(read_scene(SCENES[0]), **flags)
        for name, cols in (("ego_agent_past", 3), ("neighbor_agents_past", 11)):
            self.assertNotEqual(with_moved(name, 25 * cols), usual, name)
            self.assertEqual(with_moved(name, 24 * cols), usual, name)
        self.assertEqual(with_moved("ego_agent_future", 0), usual)
        scene = {name: v for name, v in read_scene(SCENES[0]).items() if not name.endswith("_future")}
        self.assertEqual(self.predicted(scene, **flags), usual)

    def test_weights_say_how_many_coefficients_they_have(self):
        weights = self.weights(case.weight_values)
        said = self.trainer.run("eval", init_model_path=weights, path_coefficients=None).stderr
        self.assertIn(f"path_coefficients is {COUNT}", said)
        self.assert_refused([weights, "decoder.dit."], "eval", init_model_path=weights, path_coefficients=0)

    def test_a_frozen_encoder_changes_no_other_gradient(self):
        flags = {"init_model_path": self.weights(case.weight_values)}
        got, want = self.trainer.probe(freeze="encoder.", **flags), self.trainer.probe(**flags)
        self.assertLess(relative_error(got.joined("grad.decoder."), want.joined("grad.decoder.")), 1e-6)

    def test_more_coefficients_than_steps_are_refused(self):
        flags = {"future_len": 4, "use_data_augment": False}
        self.assert_refused([f"path_coefficients is {COUNT}", "future_len, which is 4"], "plan", **flags)


class Pooling(Offsets):
    ego = (0j, 1, 10, 0)
    turned = cmath.exp(0.4j)
    neighbors = (
        (18 + 1j, 1, 6 + 0.5j, -2),  # a leader that brakes
        (-25 - 3.5j, 1, 14, 1),
        (35 - 12j, turned, 9 * turned, 0.5),
        (120 + 2j, 1, 25, 0),
        (30 + 3j, -1, -12, 1),  # oncoming
        (170, 1, 3, 0),  # beyond the ego's regions
    )

    def scene_of(self, neighbors):
        scene = read_scene(SCENES[0])

        def past(place, heading, velocity, acceleration):
            for t in (0.1 * step for step in range(-30, 1)):
                then = place + velocity * t + heading * acceleration * t * t / 2
                yield [v for z in (then, heading, velocity) for v in (z.real, z.imag)] + [2, 4, 1, 0, 0]

        pasts = [[v for row in past(*agent) for v in row] for agent in neighbors]
        scene["neighbor_agents_past"] = scene["neighbor_agents_past"].with_slots(pasts)
        scene["ego_agent_past"].values = [v for row in past(*self.ego) for v in (row[0], 0, 0)]
        scene["ego_current_state"].values[:6] = [0, 0, 1, 0, 10, 0]
        return scene

    def features_of(self, slot, neighbors):
        """With one agent in the loss and no attention, a weight's gradient is the bias's times the input."""
        scene = self.scene_of(neighbors)
        futures = [[50, 5, 0.1] * case.STEPS for _ in neighbors]
        futures = [future if i + 1 == slot else [0] * len(future) for i, future in enumerate(futures)]
        scene["neighbor_agents_future"] = Array("<f4", (0, case.STEPS, 3), []).with_slots(futures)
        self.trainer.flags = self.flags | {"decoder_depth": 0}
        got = self.trainer.probe(
            train_set_list=write_scene(self.folder / "scene.npz", scene),
            batch_size=1,
            init_model_path=self.weights(case.weight_values),
            alpha_planning_loss=int(slot == 0),
            coeff_road_border_loss=0,
        )
        weight, bias = (got[f"grad.decoder.dit.traffic_embedder.fc1.{name}"] for name in ("weight", "bias"))
        row = max(range(len(bias)), key=lambda i: abs(bias[i]))
        return [v / bias[row] for v in weight[24 * row : 24 * (row + 1)]]

    def test_the_features_are_those_of_the_manual_in_each_agents_own_frame(self):
        agents = [self.ego, *self.neighbors]
        for slot in (0, 1, 3):
            want = pooled_around(agents[slot], agents[:slot] + agents[slot + 1 :])
            self.assertGreater(sum(abs(v) > 0.01 for v in want), 10)
            self.assertLess(math.dist(self.features_of(slot, self.neighbors), want), 1e-3, slot)

    def test_oncoming_and_distant_traffic_is_an_empty_road(self):
        self.assertEqual(self.features_of(0, self.neighbors[-2:]), [0] * 24)

    def test_weights_say_that_they_pool(self):
        weights = self.weights(case.weight_values)
        said = self.trainer.run("eval", init_model_path=weights, use_social_pooling=None).stderr
        self.assertIn("use_social_pooling is true", said)
        self.assert_refused(
            [weights, "traffic_embedder"], "eval", init_model_path=weights, use_social_pooling=False
        )

    def test_weights_of_the_other_kind_are_refused_with_the_flag_that_fits(self):
        for pools in (False, True):
            run = self.trainer.train(use_social_pooling=pools, max_steps=1, valid_set_list="")
            flags = {"init_model_path": run / "latest.safetensors", "use_social_pooling": not pools}
            self.assert_refused([f"--use_social_pooling {str(pools).lower()}"], "eval", **flags)
            self.trainer.run("eval", **flags | {"use_social_pooling": pools})

    def test_it_is_said_to_do_nothing_without_offsets_or_neighbours(self):
        for key in ("path_coefficients", "predicted_neighbor_num"):
            self.assertRegex(self.trainer.run("plan", **{key: 0}).stderr, f"use_social_pooling.*{key}")


class Learning(Offsets):
    def test_augmented_scenes_are_learned_in_bf16(self):
        flags = {"use_amp": True, "lr_schedule": "cosine", "learning_rate": 0.005, "warm_up_epoch": 0}
        flags |= {"coeff_road_border_loss": 0, "alpha_neighbor_loss": 2, "coeff_timestep": 1}
        flags |= {"ego_past_noise_std": 0, "use_smoothing_future_trajectory": False, "valid_set_list": ""}
        before = self.trainer.figures("eval")
        weights = self.trainer.train(train_epochs=200, **flags) / "latest.safetensors"
        after = self.trainer.figures("eval", init_model_path=weights)
        for metric in ("ade", "neighbor_ade"):
            self.assertLess(after[metric], 0.75 * before[metric], metric)


@harness.slow
@unittest.skipUnless(DRIVING.exists(), "there is no ../shared/data beside the source folder")
class ReadySettings(harness.Test):
    def setUp(self):
        self.flags = {"config": READY, "num_threads": 0}
        super().setUp()

    def test_three_seeds_beat_constant_velocity_with_smooth_paths(self):
        """Training does not see `valid`, so it is the last weights that are judged, and not the best."""
        if harness.is_sanitized():
            self.skipTest("it would take an hour")
        self.trainer.run("pack", train_set_list=DRIVING / "train", out="train.pack")
        for seed in (1, 2, 3):
            with self.subTest(seed=seed):
                weights = self.trainer.train(train_set_list="train.pack", seed=seed) / "latest.safetensors"
                got = self.trainer.figures("eval", init_model_path=weights, valid_set_list=DRIVING / "valid")
                for prefix, agents in (("", "ego"), ("neighbor_", "neighbor")):
                    ade, baseline = got[f"{prefix}ade"], got[f"{prefix}constant_velocity_ade"]
                    acceleration = got[f"{agents}_acceleration"]
                    print(f"seed {seed}, {agents}: ADE {ade:.2f} of {baseline:.2f}, {acceleration:.2f} m/s2")
                    self.assertLess(ade, 0.85 * baseline, agents)
                    self.assertLess(acceleration, 5, agents)


harness.main()
