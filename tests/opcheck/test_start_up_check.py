"""Before a run on a GPU, its fused kernels are compared with the plain ones.

tests/support/sim_guards.c plays the faulty kernel.
"""

import os
from unittest import mock

import harness
from harness import FUSION_REFUSED, PLAIN, read_json


def spoilt(result):
    return mock.patch.dict(os.environ, {"MT_SPOILT_RESULT": result})


class StartUpCheck(harness.OnStandIn, harness.Test):
    repeats_start_up_check = True
    flags = (
        harness.FUSED_SIZES
        | harness.DROPOUT
        | {
            "train_set_list": harness.SCENES[1],
            "valid_set_list": "",
            "batch_size": 1,
            "max_steps": 1,
            "use_amp": True,
        }
    )

    def record(self, **flags):
        return read_json(self.trainer.train(**flags) / "run.json")["fusion"]

    def test_a_sound_card_is_recorded_as_checked(self):
        record = self.record()
        self.assertEqual((record["on"], record["mismatch"]), (True, None))
        self.assertGreater(record["cases_checked"], 5)
        self.assertTrue(0 < record["largest_error"] < 2e-2, record)
        deeper = self.record(encoder_mixer_depth=3)
        self.assertEqual(deeper["cases_checked"], record["cases_checked"])

    def test_the_narrowest_mixers_raise_no_false_alarm(self):
        for channels, tokens in ((1, 1), (2, 2), (3, 5)):
            record = self.record(
                encoder_mixer_hidden_dim=channels, encoder_mixer_token_dim=tokens, use_rope=False
            )
            self.assertEqual(record["fused_mixer_layers"], record["mixer_layers"], record)

    def test_nothing_is_checked_without_fusion_or_on_the_cpu(self):
        unchecked = {"cases_checked": 0, "largest_error": None, "mismatch": None}
        for flags, is_on in ((PLAIN, False), ({"device": "cpu"}, True)):
            record = self.record(**flags)
            self.assertEqual(record, record | unchecked | {"on": is_on})

    def test_a_mismatch_is_said_and_recorded_and_the_run_is_the_plain_one(self):
        with spoilt("mixer_grad:3"):
            said = self.trainer.run(save_dir="run").stderr
        run, plain = self.folder / "run", self.trainer.train(**PLAIN)
        record = read_json(run / "run.json")
        self.assertFalse(record["fusion"]["on"])
        self.assertRegex(record["fusion"]["mismatch"], "^mixer on .*: the gradient of w2 is off")
        self.assertIn(f"{FUSION_REFUSED}: {record['fusion']['mismatch']}", said)
        self.assertRegex(said, r"\b0 of \d+ Mixer layers are fused\n.*failed the start-up check")
        self.assertIn("failed the start-up check", record["fusion"]["not_fused"][0]["reason"])
        self.assertEqual(record["arena_bytes"], read_json(plain / "run.json")["arena_bytes"])
        self.assertTrue(
            harness.Tensors(run / "latest.safetensors") == harness.Tensors(plain / "latest.safetensors")
        )

    @harness.slow
    def test_one_wrong_row_in_any_result_is_found(self):
        results = {
            "mixer": [0],
            "mixer_grad": range(7),
            "flash_attention": range(2),
            "flash_attention_grad": range(4),
            "activate": [0],
            "activate_grad": range(2),
            "residual": range(3),
            "residual_grad": range(5),
        }
        for op, indices in results.items():
            for index in indices:
                with self.subTest(op=op, index=index), spoilt(f"{op}:{index}"):
                    self.assertTrue(self.record(**harness.WIDE_MLPS)["mismatch"].startswith(op.split("_")[0]))

    def test_every_command_that_runs_is_checked_and_plan_is_not(self):
        with spoilt("mixer:0"):
            self.assertIn(FUSION_REFUSED, self.trainer.run("eval", valid_set_list=harness.SCENES[1]).stderr)
            self.assertIn(FUSION_REFUSED, self.trainer.run("probe", out="probe.safetensors").stderr)
            self.assertIn(FUSION_REFUSED, self.trainer.run("bench").stderr)
        for device in ("cuda", "auto"):
            self.assertEqual(self.trainer.report("plan", device=device).counters["kernels_run"], 0)


if __name__ == "__main__":
    harness.main()
