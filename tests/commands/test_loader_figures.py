"""`trainer bench --data_only`, and how much of a batch is padding."""

import unittest

import harness
from harness import SCENES

DRIVING = harness.SOURCE.parent / "shared/data/driving/train"


class DataOnly(harness.Test):
    def test_it_takes_the_batches_asked_for_without_a_device(self):
        figures = self.trainer.figures("bench", "--data_only", max_steps=4, device="cuda", num_workers=3)
        self.assertEqual([figures[name] for name in ("steps", "samples", "workers")], [4, 3 + 2 + 3 + 2, 3])
        for rate in ("samples_per_s", "read_per_cpu_s", "staged_per_cpu_s"):
            self.assertGreater(figures[rate], 0)

    def test_it_is_refused_elsewhere(self):
        self.assert_refused(["--data_only belongs to bench"], "plan", "--data_only")
        self.assert_refused(["keep one"], "bench", "--data_only", "--profile")


class Padding(harness.Test):
    def test_like_scenes_get_none_and_unlike_ones_some(self):
        alike = self.write_json("alike.json", [SCENES[2]] * 3)
        for words in (["bench"], ["bench", "--data_only"]):
            self.assertEqual(
                self.trainer.figures(*words, train_set_list=alike, max_steps=2)["padding_share"], 0
            )
            self.assertTrue(0 < self.trainer.figures(*words, max_steps=2)["padding_share"] < 1)

    @unittest.skipUnless(DRIVING.exists(), "there is no ../shared/data/driving beside the source folder")
    def test_the_driving_set_gets_under_15_percent(self):
        figures = self.trainer.figures(
            "bench", "--data_only", config=None, train_set_list=DRIVING, batch_size=64, max_steps=2 * 17
        )
        self.assertEqual(figures["samples"], 2 * len(list(DRIVING.glob("*.npz"))))
        self.assertLess(figures["padding_share"], 0.15)
        self.assertLessEqual(figures["buckets"], 16)


harness.main()
