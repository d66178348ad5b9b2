"""Whole runs on the bf16 instructions, and the choice of instructions for a run that goes on."""

import harness
from harness import DROPOUT, FUSED_SIZES, SOURCE, Tensors, read_json, results_in

RUN = FUSED_SIZES | DROPOUT | {"use_amp": True, "max_steps": 4}


def checkpoint_of(save_dir):
    return (save_dir / "latest.safetensors").read_bytes()


class Instructions(harness.OnEmulatedBf16, harness.Test):
    flags = RUN

    def test_bits_are_the_same_on_any_threads_and_after_a_stop(self):
        whole = self.trainer.train()
        self.assertIn("CPU (avx512_bf16,", (whole / "args.json").read_text())
        broken = self.trainer.train(max_steps=2, num_threads=3)
        self.trainer.run(save_dir=broken, num_threads=2)
        self.assertTrue(checkpoint_of(broken) == checkpoint_of(whole))
        self.assertEqual(results_in(broken), results_in(whole))

    def test_only_bf16_uses_them(self):
        for use_amp in (False, True):
            one, other = (
                self.trainer.train(use_amp=use_amp, cpu_instructions=name, max_steps=2)
                for name in ("avx512_bf16", "portable")
            )
            weights = [Tensors(run / "latest.safetensors") for run in (one, other)]
            self.assertEqual(weights[0] == weights[1], not use_amp)

    def test_a_run_goes_on_with_the_instructions_that_it_began_with(self):
        run = self.trainer.train(max_steps=1)
        args = run / "args.json"
        args.write_text(args.read_text().replace("CPU (avx512_bf16,", "CPU (portable,"))
        branch = {"resume_model_path": self.folder / "first.safetensors"}
        branch["resume_model_path"].write_bytes(checkpoint_of(run))
        for steps in (2, 4):
            said = self.trainer.run(save_dir=run, max_steps=steps).stderr
            self.assertIn("goes on with the portable instructions", said)
            self.assertNotIn("rounding may change", said)
        self.assertEqual(read_json(args)["cpu_instructions"], "auto")
        weights = Tensors(run / "latest.safetensors")
        on_portable = self.trainer.train(cpu_instructions="portable", **branch)
        self.assertTrue(weights == Tensors(on_portable / "latest.safetensors"))
        self.assertFalse(weights == Tensors(self.trainer.train(**branch) / "latest.safetensors"))

    def test_a_run_that_named_its_instructions_must_name_them_again(self):
        run = self.trainer.train(max_steps=1, cpu_instructions="portable")
        said = self.trainer.run(save_dir=run, status=2).stderr
        self.assertIn('cpu_instructions is "auto", but was "portable"', said)
        self.assertNotIn("goes on with", said)

    def test_a_run_goes_on_where_its_instructions_are_lacking(self):
        args = self.trainer.train(max_steps=1) / "args.json"
        args.write_text(args.read_text().replace("CPU (avx512_bf16,", "CPU (avx2,"))
        said = self.trainer.run(save_dir=args.parent).stderr
        self.assertIn("device: CPU (avx512_bf16,", said)
        self.assertIn("on CPU (avx2, 1 thread), so its rounding may change", said)
        self.assert_refused(['"avx2", which this processor lacks'], save_dir="new", cpu_instructions="avx2")


class Learning(harness.OnEmulatedBf16, harness.Test):
    @harness.slow
    def test_they_learn_as_the_portable_ones_do(self):
        flags = {"config": SOURCE / "models/scene_encoder/demo.json", "max_steps": 12, "batch_size": 4}
        one, other = (
            harness.column(self.trainer.train(cpu_instructions=name, valid_set_list="", **flags), "loss")
            for name in ("avx512_bf16", "portable")
        )
        self.assert_close(one, other, 0.02)


harness.main()
