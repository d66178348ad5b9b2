"""`trainer bench`."""

import harness


class Bench(harness.Test):
    def test_it_times_the_steps_asked_for_and_writes_nothing(self):
        figures = self.trainer.figures("bench", max_steps=3, batch_size=2)
        self.assertEqual(figures["steps"], 3)
        # The median of three steps is at most half their sum.
        self.assertGreater(figures["step_ms"], 0)
        self.assertLessEqual(figures["step_ms"], 1.001e3 * 3 * 2 / figures["samples_per_s"] / 2)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_the_profile_lists_each_op_once(self):
        rows = self.trainer.profile()
        calls = {row[0]: int(row[1]) for row in rows}
        self.assertEqual(len(calls), len(rows))
        self.assertEqual(calls["adamw"], 1)
        self.assertEqual(calls["attention"], harness.read_json(harness.CONFIG)["encoder_fusion_depth"])
        self.assertAlmostEqual(sum(float(row[3][:-1]) for row in rows), 100, delta=2)

    def test_the_calls_times_add_up_to_the_profile(self):
        rows = self.trainer.profile(call_times="calls.json")
        calls = harness.read_json(self.folder / "calls.json")
        self.assertEqual(len(calls), sum(int(row[1]) for row in rows))
        for op, _, milliseconds, _ in rows:
            total = sum(call["ms"] for call in calls if call["op"] == op)
            self.assertAlmostEqual(total, float(milliseconds), delta=1e-3)

    def test_profile_is_refused_elsewhere(self):
        self.assert_refused(["--call_times belongs to bench --profile"], "bench", call_times="calls.json")
        self.assert_refused(["--profile belongs to bench"], "plan", "--profile")


class BenchOnStandIn(harness.OnStandIn, Bench):
    pass


harness.main()
