"""Charts of awkward logs, drawn by `trainer compare` and read back by their axes."""

import math

import harness
from charts import Chart, make_run

BARE = {"config": None, "device": None, "num_threads": None}


class Drawing(harness.Test):
    flags = BARE

    def chart(self, losses, **options):
        self.trainer.run("compare", make_run(self.folder / "run", losses, **options))
        return Chart(self.folder / "comparison.svg")

    def test_a_first_loss_that_dwarfs_the_rest_goes_off_the_scale_with_a_note(self):
        rest = [(step, 3 - step / 100) for step in range(2, 101)]
        panel = self.chart([1e6, *(loss for _, loss in rest)])["loss"]
        self.assertEqual(panel.note, "peak of 1e+06 not shown")
        self.assertLess(panel.values[-1][1], 4)
        self.assertTrue(panel.shows(panel.noise["training"][1:], rest))
        self.assertTrue(panel.shows(panel.lines["training"][2:-5], rest[1:-5]))

    def test_a_metric_that_leaps_at_the_end_is_shown(self):
        accuracy = {1: 0.1, 2: 0.11, 3: 0.9}
        panel = self.chart([3, 2, 1], columns={"valid_accuracy": accuracy}, model="patch_mixer")["accuracy"]
        self.assertEqual(panel.note, "")
        self.assertTrue(panel.shows(panel.lines["validation"], accuracy.items()))

    def test_a_fall_over_decades_gets_a_log_scale(self):
        losses = [10 ** (-step / 10) for step in range(1, 51)]
        panel = self.chart(losses)["loss"]
        self.assertEqual(panel.note, "log scale")
        self.assert_close([value for _, value in panel.noise["training"]], losses, 0.02)

    def test_values_that_are_not_finite_are_crosses(self):
        panel = self.chart([3, 2, "nan", 2, "inf", "", 1])["loss"]
        self.assertIn("not finite", panel.note)
        self.assertEqual([round(step) for step in panel.crosses], [3, 5])
        self.assertTrue(panel.shows(panel.lines["training"], [(1, 3), (2, 2), (4, 2), (7, 1)]))

    def test_only_such_values(self):
        panel = self.chart(["nan"] * 3)["loss"]
        self.assertEqual((len(panel.crosses), panel.lines["training"]), (3, []))

    def test_one_point_is_a_dot_and_no_validation_has_no_entry(self):
        chart = self.chart([0])
        self.assertEqual((list(chart), list(chart.legend.values())), (["loss"], ["training"]))
        self.assertEqual(chart["loss"].dots, 1)
        self.assertTrue(chart["loss"].shows(chart["loss"].lines["training"], [(1, 0)]))

    def test_no_point(self):
        chart = self.chart([])
        self.assertEqual((chart, chart.subtitle), ({}, "no steps yet"))

    def test_a_branch_starts_at_its_own_first_step(self):
        panel = self.chart([-1, -2, -3, -4], first_step=50001)["loss"]
        self.assertEqual([step for _, step in panel.steps], [50001, 50002, 50003, 50004])

    def test_a_million_steps_make_a_small_file(self):
        panel = self.chart(2 - step // 500000 for step in range(1000000))["loss"]
        self.assertLess((self.folder / "comparison.svg").stat().st_size, 20000)
        for step, value in panel.noise["training"]:
            self.assertTrue(abs(step - 5e5) < 5000 or math.isclose(value, 2 - (step > 5e5), abs_tol=0.01))
        self.assertGreater(panel.noise["training"][-1][0], 0.99e6)


harness.main()
