"""What may not change a result: the back end, the bucket, the split of a batch, the threads."""

import harness
from harness import CASE, DROPOUT, Program, column, read_json, relative_error

EACH_SCENE = CASE / "valid.json"
GRADIENT_TOLERANCE = 1e-5


def gradient(trainer, **flags):
    """Return the fp32 gradient of the loss under dropout, as one list."""
    return trainer.probe("--dropout", **DROPOUT, **flags).joined("grad.")


class Batching(harness.Test):
    def bucket_of_the_batch(self, **flags):
        """The probe's batch is this whole set, so a run on the set records the probe's own ladder."""
        save_dir = self.trainer.train(train_set_list=EACH_SCENE, valid_set_list="", max_steps=1, **flags)
        spaces = read_json(save_dir / "run.json")["buckets"].values()
        counts = [round(3 * space["mean"]) for space in spaces]
        ladder = zip(*(space["capacities"] for space in spaces), strict=True)
        return next(rung for rung in ladder if all(n <= room for n, room in zip(counts, rung, strict=True)))

    def test_dropout_changes_the_gradient_and_follows_the_seed(self):
        dropped = gradient(self.trainer)
        self.assertGreater(relative_error(dropped, self.trainer.probe(**DROPOUT).joined("grad.")), 0.1)
        self.assertGreater(relative_error(dropped, gradient(self.trainer, seed=1)), 0.1)

    def test_the_bucket_does_not_change_the_gradient(self):
        tight, loose = (self.bucket_of_the_batch(bucket_growth=growth) for growth in (1.02, 4))
        self.assertGreater(sum(loose), 1.2 * sum(tight))
        got, want = (gradient(self.trainer, bucket_growth=growth) for growth in (1.02, 4))
        self.assertLessEqual(relative_error(got, want), GRADIENT_TOLERANCE)

    def test_three_micro_batches_give_the_gradient_of_one_batch(self):
        whole, split = (self.trainer.probe("--dropout", micro_batch_size=n, **DROPOUT) for n in (3, 1))
        self.assertEqual([whole.figures.pop("micro_batches"), split.figures.pop("micro_batches")], [1, 3])
        self.assertLessEqual(relative_error(split.joined("grad."), whole.joined("grad.")), GRADIENT_TOLERANCE)
        self.assert_close(split.figures, whole.figures, 1e-6)

    def test_eval_does_not_depend_on_the_batch_size_or_on_dropout(self):
        want = self.trainer.figures("eval")
        for flags in ({"batch_size": 1}, {"batch_size": 2}, {"batch_size": 64, **DROPOUT}):
            self.assert_close(self.trainer.figures("eval", **flags), want, 1e-6)


class BatchingOnStandIn(harness.OnStandIn, Batching):
    pass


class BackEnds(harness.OnStandIn, harness.Test):
    def setUp(self):
        super().setUp()
        self.cpu = Program(harness.TRAINER, "cpu", self.folder)

    def test_fp32_gradients_agree_under_dropout(self):
        self.assertLessEqual(relative_error(gradient(self.trainer), gradient(self.cpu)), GRADIENT_TOLERANCE)

    def test_bf16_training_agrees(self):
        flags = {"use_amp": True, "shuffle": True, "max_steps": 5, **DROPOUT}
        got, want = self.trainer.train(**flags), self.cpu.train(**flags)
        for name in ("loss", "valid_loss"):
            self.assert_close(column(got, name), column(want, name), 5e-3)


class Threads(harness.Test):
    def weights(self, **flags):
        # Large enough for every kernel to share its work among the threads.
        larger = {"train_set_list": "synthetic:80", "init_model_path": "", "hidden_dim": 48, "batch_size": 32}
        save_dir = self.trainer.train(
            valid_set_list="", shuffle=True, max_steps=4, **larger, **DROPOUT, **flags
        )
        return (save_dir / "latest.safetensors").read_bytes()

    def test_weights_are_equal_bit_for_bit(self):
        for use_amp in (False, True):
            want = self.weights(use_amp=use_amp, num_threads=1, num_workers=1)
            for threads, workers in ((2, 7), (5, 2)):
                got = self.weights(use_amp=use_amp, num_threads=threads, num_workers=workers)
                self.assertTrue(got == want, f"{threads} threads, {workers} workers, use_amp {use_amp}")
        self.assertTrue(self.weights(use_amp=True, seed=1) != want, "the seed has no effect")


harness.main()
