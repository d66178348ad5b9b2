"""device_index, on a stand-in with several cards."""

import os
from unittest import mock

import harness
from harness import stand_in

FLAGS = harness.SHALLOW | {"train_set_list": harness.SCENES[0], "valid_set_list": "", "batch_size": 1}


def visible(cards):
    return mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=cards)


class Cards(harness.OnStandIn, harness.Test):
    flags = FLAGS | {"max_steps": 1}

    def test_a_run_touches_only_its_card_and_gives_the_same_bits_on_each(self):
        for name, cards, index, used in (("a", "0,1,2", -1, 0), ("b", "2,1", 1, 1)):
            with self.subTest(cards), visible(cards), stand_in(cards=3):
                report = self.trainer.report(save_dir=name, device_index=index)
                self.assertEqual(report.counters["cards_used"], 1 << used)
                record = harness.read_json(self.folder / name / "run.json")
                self.assertEqual(record["cuda"]["device_index"], max(index, 0))
        self.assertEqual(*((self.folder / name / "latest.safetensors").read_bytes() for name in "ab"))

    def test_tuning_and_profiles_stay_on_the_card_too(self):
        flags = {"device_index": 1, "algorithm_cache": "cache.json", "encoder_mixer_depth": 0} | harness.PLAIN
        with visible("0,1"), stand_in(cards=2):
            for words in (["tune", "--tune_seconds", 0.05], ["bench", "--profile"]):
                self.assertEqual(self.trainer.report(*words, **flags).counters["cards_used"], 2)

    def test_an_index_out_of_range_is_refused_and_never_means_the_cpu(self):
        phrases = ["device_index is 2", "sees 2 GPUs", "CUDA_VISIBLE_DEVICES is 3,0", "at most 1"]
        with visible("3,0"), stand_in(cards=4):
            for device in ("cuda", "auto"):
                self.assert_refused(phrases, device=device, device_index=2)
        self.assert_refused(["device_index", "from -1"], device_index=-2)


harness.main()
