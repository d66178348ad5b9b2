"""The program's standard streams: hang-ups, closed pipes and descriptors, and what is shown on them."""

import os
import re
import signal
import subprocess

import harness
from harness import SCENES, Tensors, column, lines_in, read_json, read_log

ENDLESS = {"train_set_list": "synthetic:8", "train_epochs": 100000, "save_dir": "run"}


class Disconnecting(harness.Test):
    def start(self, hang_up=signal.SIG_DFL):
        command = self.trainer.command(**ENDLESS)
        return harness.Process(
            command, cwd=self.folder, preexec_fn=lambda: signal.signal(signal.SIGHUP, hang_up)
        )

    def wait_for_steps(self, process, steps):
        log = self.folder / "run/train_log.tsv"
        rows = lines_in(log)
        process.wait_for(lambda: lines_in(log) > rows + steps)

    def assert_saved(self, process, number):
        self.assertEqual(process.wait(harness.HANG_SECONDS), 128 + number)
        step = Tensors(self.folder / "run/latest.safetensors").metadata["step"]
        self.assertEqual(int(step), len(column(self.folder / "run", "step")))

    def test_a_hang_up_saves(self):
        with self.start() as process:
            self.wait_for_steps(process, 1)
            process.send_signal(signal.SIGHUP)
            self.assert_saved(process, signal.SIGHUP)

    def test_under_nohup_it_is_ignored(self):
        with self.start(signal.SIG_IGN) as process:
            self.wait_for_steps(process, 1)
            process.send_signal(signal.SIGHUP)
            self.wait_for_steps(process, 6)
            process.terminate()
            self.assert_saved(process, signal.SIGTERM)

    def test_a_closed_pipe_saves_in_start_up_and_later(self):
        with self.start() as process:
            process.stderr.close()
            self.assert_saved(process, signal.SIGPIPE)
        with self.start() as process:
            self.wait_for_steps(process, 1)
            process.stderr.close()
            self.assert_saved(process, signal.SIGPIPE)

    def test_closed_descriptors_change_no_file(self):
        want = self.trainer.train(max_steps=2)
        self.trainer.run("pack", out="want.pack")
        for closed in ((2,), (0, 2), (1,), (0, 1, 2)):
            got = self.folder / f"closed{closed}"
            for words in (("--save_dir", got, "--max_steps", 2), ("pack", "--out", got / "pack")):
                subprocess.run(
                    self.trainer.command(*words),
                    capture_output=True,
                    check=True,
                    preexec_fn=lambda closed=closed: [os.close(fd) for fd in closed],
                )
            self.assertEqual(harness.results_in(got), harness.results_in(want))
            self.assertEqual((got / ".lock").read_bytes(), b"")
            self.assertTrue((got / "pack").read_bytes() == (self.folder / "want.pack").read_bytes())


class Shown(harness.Test):
    def test_control_characters_are_escaped_and_other_text_is_kept(self):
        name, shown = "é日本\033[31m\r\n\x7f\x9b", r"é日本\x1b[31m\x0d\x0a\x7f\xc2\x9b"
        scenes = self.write_json("scenes.json", [SCENES[1], f"{name}.npz"])
        self.assert_refused([f"{shown}.npz"], train_set_list=scenes)
        self.assert_refused([shown, r"\xff"], name + os.fsdecode(b"\xff"))
        said = self.trainer.run(
            train_set_list=scenes, skip_bad_samples=True, save_dir=name, max_steps=1
        ).stderr
        self.assertIn(f"skipping {self.folder}/{shown}.npz", said)
        self.assertIn(f"saving to {self.folder}/{shown}\n", said)

    def test_json_keeps_the_name(self):
        scenes = self.write_json("a\033\n\x7f.json", [SCENES[1]])
        args = read_json(self.trainer.train(train_set_list=scenes, max_steps=1) / "args.json")
        self.assertEqual(args["train_set_list"], str(scenes))

    def test_the_loss_is_the_mean_over_the_epochs_samples(self):
        done = self.trainer.run(save_dir="run", max_steps=4)
        result = dict(line.split() for line in done.stdout.splitlines())
        rows = [row for row in read_log(self.folder / "run") if row["epoch"] == 2]
        mean = sum(row["samples"] * row["loss"] for row in rows) / sum(row["samples"] for row in rows)
        self.assert_close(float(result["train_loss"]), mean, 1e-5)
        self.assert_close(float(result["last_batch_loss"]), rows[-1]["loss"], 1e-5)
        self.assertAlmostEqual(float(re.search(r"step 4/4  loss (\S+)", done.stderr)[1]), mean, delta=1e-4)

    def test_replaying_args_json_on_other_instructions_is_noticed(self):
        first = self.trainer.train(max_steps=1, cpu_instructions="portable", device="cpu")
        args = self.write_json("args.json", read_json(first / "args.json") | {"cpu_instructions": "auto"})
        said = self.trainer.run(config=args, save_dir="other").stderr
        if "device: CPU (portable" in said:
            self.skipTest("this processor has only the portable instructions")
        self.assertRegex(said, r"args.json was by mixtrain \S+ on CPU \(portable.*rounding may change")
        advice = re.search("to repeat its bits, give (.*),", said)[1].split()
        again = self.trainer.run(*advice, config=args, save_dir="again", device=None, num_threads=2)
        self.assertNotIn("rounding", again.stderr)
        self.assertTrue(
            Tensors(self.folder / "again/latest.safetensors") == Tensors(first / "latest.safetensors")
        )


harness.main()
