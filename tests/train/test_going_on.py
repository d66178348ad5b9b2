"""A run goes on though the release or the plan has changed under it, and says what that changes."""

import shutil

import harness
from harness import CASE, DROPOUT, Tensors, read_json

OLD_MASKS = CASE / "checkpoint-format-2.safetensors"
OLD_RUN = {"config": CASE / "checkpoint-format-2.json"}
NOTICE = "the dropout masks have changed"


class Masks(harness.Test):
    flags = OLD_RUN

    def notices(self, **flags):
        return self.trainer.run(**flags).stderr.count(NOTICE)

    def test_a_run_from_older_masks_says_so_once(self):
        old = self.write_json("old/run.json", {"mixtrain": "0.1.0"}).parent
        shutil.copy(OLD_MASKS, old / "latest.safetensors")
        self.assertEqual([self.notices(save_dir=old, max_steps=steps) for steps in (5, 6)], [1, 0])

    def test_a_branch_says_so_for_any_kind_of_dropout_and_not_without(self):
        branch = {"resume_model_path": OLD_MASKS, "max_steps": 4} | dict.fromkeys(DROPOUT, 0)
        self.assertEqual(self.notices(save_dir="none", **branch), 0)
        for key in DROPOUT:
            self.assertEqual(self.notices(save_dir=key, **branch | {key: 0.1}), 1)

    def test_weights_alone_bring_no_masks(self):
        self.assertEqual(self.notices(save_dir="run", init_model_path=OLD_MASKS, max_steps=1), 0)


class Split(harness.Test):
    def test_a_run_keeps_its_micro_batches_when_larger_ones_come_to_fit(self):
        flags = {"train_set_list": "synthetic:64", "valid_set_list": "", "batch_size": 64}
        budget = self.trainer.figures("plan", micro_batch_size=26, **flags)["arena_bytes"]
        whole = self.trainer.train(max_steps=2, memory_budget=budget, **flags)
        self.trainer.run(save_dir="run", max_steps=1, memory_budget=budget, **flags)
        self.trainer.run(save_dir="run", max_steps=2, **flags)
        self.assertLess(read_json(self.folder / "run/run.json")["micro_batch_size"], 64)
        self.assertTrue(
            Tensors(self.folder / "run/latest.safetensors") == Tensors(whole / "latest.safetensors")
        )


harness.main()
