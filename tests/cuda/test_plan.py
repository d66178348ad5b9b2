"""`trainer plan --device cuda`: its counts are the stand-in's, and the ready models keep their limits."""

import harness
from harness import DROPOUT, FUSED_SIZES, PLAIN

MODELS = harness.SOURCE / "models/scene_encoder"
DENSE_SCENE = harness.SOURCE / "tools/benchmark/scene.npz"
GIB = 2**30


class Counts(harness.OnStandIn, harness.Test):
    def assert_counts_as_planned(self, batch_size=1, **flags):
        """The second step of a run is what two steps take more than one."""
        scenes = self.write_json("scenes.json", [harness.SCENES[0]] * batch_size)
        flags |= {"train_set_list": scenes, "valid_set_list": "", "batch_size": batch_size}
        one, two = (self.trainer.report(max_steps=steps, **flags).counters for steps in (1, 2))
        counted = {
            "kernels_per_step": sum(
                two[name] - one[name] for name in ("kernels_run", "matmuls_run", "fills_run")
            ),
            "bytes_per_step": sum(two[name] - one[name] for name in ("bytes_read", "bytes_written")),
        }
        plan = self.trainer.figures("plan", **flags)
        self.assertEqual({name: plan[name] for name in counted}, counted)

    def test_fused(self):
        self.assert_counts_as_planned(use_amp=True, **FUSED_SIZES, **DROPOUT)

    def test_plain_with_unaligned_biases(self):
        self.assert_counts_as_planned(use_amp=True, **PLAIN, **DROPOUT)

    @harness.slow
    def test_the_planner(self):
        self.assert_counts_as_planned(
            config=harness.SOURCE / "tests/fixtures/planner/config.json", use_amp=True
        )

    def test_fp32_in_micro_batches(self):
        self.assert_counts_as_planned(batch_size=2, micro_batch_size=1)


class Limits(harness.Test):
    """On the benchmark's scene. No GPU is needed, nor a build with CUDA."""

    device = "cuda"

    def plan(self, model, batch_size):
        scenes = self.write_json("dense.json", [DENSE_SCENE] * batch_size)
        flags = {"train_set_list": scenes, "batch_size": batch_size, "use_amp": True}
        return self.trainer.figures("plan", config=MODELS / model, **flags)

    def assert_within(self, model, batch_size, arena_bytes, bytes_per_scene):
        plan = self.plan(model, batch_size)
        self.assertEqual(plan["micro_batch_size"], batch_size)
        self.assertLessEqual(plan["arena_bytes"], arena_bytes)
        self.assertLessEqual(plan["bytes_per_step"] / batch_size, bytes_per_scene)

    def test_memory_and_traffic_at_32_channels(self):
        self.assert_within("mixer-32.json", 64, 1.2 * GIB, 130e6)

    def test_memory_and_traffic_at_128_channels(self):
        self.assert_within("mixer-128.json", 32, 2.7 * GIB, 600e6)

    def test_a_batch_of_4096_fits_the_default_budget(self):
        for model in ("mixer-32.json", "mixer-128.json"):
            self.assertLessEqual(self.plan(model, 4096)["arena_bytes"], 12 * GIB)


class Ranks(harness.Test):
    """No MPI is needed either."""

    device = "cuda"
    flags = harness.SHALLOW | {"train_set_list": "synthetic:64", "batch_size": 64}

    def test_a_rank_is_sized_for_its_share_and_sends_nearly_twice_its_gradients(self):
        alone = self.trainer.figures("plan")
        self.assertEqual(self.trainer.figures("plan", ranks=1), alone)
        self.assertNotIn("bytes_sent_per_step", alone)
        for ranks, share in ((2, 32), (3, 22), (100, 1)):
            plan = self.trainer.figures("plan", ranks=ranks)
            self.assertEqual(
                [plan["ranks"], plan["samples_per_rank"], plan["micro_batch_size"]], [ranks, share, share]
            )
            self.assertLess(plan["arena_bytes"], alone["arena_bytes"])
            unpadded = 2 * (ranks - 1) / ranks * 4 * alone["parameters"]
            self.assertTrue(unpadded <= plan["bytes_sent_per_step"] < 1.5 * unpadded, plan)

    def test_frozen_parameters_are_not_sent(self):
        frozen, whole = (
            self.trainer.figures("plan", ranks=2, freeze=prefix) for prefix in ("encoder.", None)
        )
        spared = whole["bytes_sent_per_step"] - frozen["bytes_sent_per_step"]
        self.assertGreaterEqual(spared, 4 * frozen["frozen_parameters"])

    def test_bad_counts_are_refused(self):
        for count in (0, -1, 1025, 2**64 + 2, "2.5", "two", ""):
            self.assert_refused(["--ranks", "from 1 to 1024", f'"{count}"'], "plan", ranks=count)
        self.assert_refused(["--ranks or --predictor"], "plan", "--predictor", ranks=2)


if __name__ == "__main__":
    harness.main()
