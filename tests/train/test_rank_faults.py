"""Ranks that are signalled, killed, fail or disagree: all of them end, with one message, and none hangs."""

import os
import random
import shutil
import signal
import time

import harness
from harness import SCENES, WEIGHTS, Tensors, column, lines_in, results_in
from mpirun import OnCards, Ranks, end_of, needs_mpi, processes_of
from scene_file import read_scene, write_scene

RUN = {
    "train_set_list": "synthetic:11:1",
    "valid_set_list": "synthetic:4:2",
    "batch_size": 5,
    "shuffle": True,
}


@needs_mpi
class Interrupted(harness.Test):
    flags = RUN | harness.DROPOUT | harness.SHALLOW | {"train_epochs": 100, "save_every_steps": 2}

    def interrupt(self, ranks, rank, number, rows, seconds=0, **flags):
        """Signal one rank once the log has `rows` more. Return mpirun's status and messages."""
        log = self.folder / "run/train_log.tsv"
        rows += lines_in(log)
        with ranks.started(save_dir="run", **flags) as launcher:
            launcher.wait_for(lambda: lines_in(log) > rows)
            processes = processes_of(launcher)
            time.sleep(seconds)
            os.kill(processes[rank], number)
            errors = end_of(launcher, processes)
        return launcher.returncode, errors

    def assert_ends_as_unbroken(self, ranks):
        ranks.run(save_dir="run")
        want = ranks.train()
        self.assertEqual(results_in(self.folder / "run"), results_in(want))
        for path in want.glob("*.safetensors"):
            self.assertTrue((self.folder / "run" / path.name).read_bytes() == path.read_bytes(), path.name)

    def test_a_run_whose_ranks_are_killed_at_random_moments_ends_as_an_unbroken_one(self):
        rng, ranks = random.Random(20), Ranks(self.trainer, 3)
        for kill in range(10):
            status, _ = self.interrupt(
                ranks, kill % 3, signal.SIGKILL, rng.randrange(1, 8), rng.random() / 30
            )
            self.assertEqual(status, 128 + signal.SIGKILL)
        self.assert_ends_as_unbroken(ranks)

    def test_a_signal_to_any_rank_saves_once_and_stops_all(self):
        ranks = Ranks(self.trainer, 3)
        for rank, number in enumerate((signal.SIGTERM, signal.SIGINT, signal.SIGTERM)):
            status, errors = self.interrupt(ranks, rank, number, 2)
            step = int(column(self.folder / "run", "step")[-1])
            self.assertEqual(status, 128 + number)
            self.assertEqual(errors.count("stopped and saved"), 1)
            self.assertIn(f"stopped and saved after step {step};", errors)
            self.assertEqual(Tensors(self.folder / "run/latest.safetensors").metadata["step"], str(step))
        self.assert_ends_as_unbroken(ranks)

    def test_a_signal_cuts_a_long_validation_short(self):
        flags = {"valid_set_list": "synthetic:10000000:2"}
        status, errors = self.interrupt(Ranks(self.trainer, 2), 1, signal.SIGTERM, 2, 0.5, **flags)
        self.assertEqual(status, 128 + signal.SIGTERM)
        self.assertIn("stopped and saved after step 3;", errors)


@needs_mpi
class Failing(harness.Test):
    flags = RUN | {"train_epochs": 2, "save_dir": "run"}

    def assert_all_end(self, ranks, phrases, *words, status=2, **flags):
        done = Ranks(self.trainer, ranks).run(*words, status=status, **flags)
        messages = [line for line in done.stderr.splitlines() if line.startswith("trainer: ")]
        self.assertEqual((len(messages), done.stdout), (1, ""), done.stderr)
        for phrase in phrases:
            self.assertIn(str(phrase), messages[0])

    def test_an_error_of_all_is_told_once(self):
        self.assert_all_end(3, ["trainer: command line: batch_size"], batch_size=0)

    def test_an_error_of_one_at_the_start_names_the_rank(self):
        self.assert_all_end([{}, {}, {"train_set_list": "missing"}], ["trainer: rank 2: ", "missing"])
        self.assertFalse((self.folder / "run").exists())

    def test_a_rank_that_fails_does_not_wait_for_one_that_is_stuck(self):
        """Rank 0 writes its first notice to a pipe that is full."""
        os.mkfifo(self.folder / "pipe")
        pipe = os.open(self.folder / "pipe", os.O_RDWR | os.O_NONBLOCK)
        self.addCleanup(os.close, pipe)
        os.write(pipe, bytes(1 << 24))
        command = Ranks(self.trainer, [{}, {"batch_size": 0}]).command()
        first = command.index(str(self.program))
        command[first:first] = ["sh", "-c", 'exec "$@" 2>pipe', "sh"]
        with harness.Process(command, cwd=self.folder) as launcher:
            launcher.wait_for(lambda: len(processes_of(launcher)) == 2)
            errors = end_of(launcher, processes_of(launcher))
        self.assertEqual(launcher.returncode, 2)
        self.assertIn("trainer: rank 1: command line: batch_size", errors)

    def test_a_sample_that_turns_bad_on_one_rank_saves_the_last_step(self):
        files = [shutil.copy(SCENES[0], self.folder / f"{i}.npz") for i in range(40)]
        flags = {"train_set_list": self.write_json("list.json", files), "batch_size": 2, "shuffle": False}
        with Ranks(self.trainer, 2).started(**flags, train_epochs=1000) as launcher:
            launcher.wait_for(lambda: lines_in(self.folder / "run/train_log.tsv") > 1)
            processes = processes_of(launcher)
            files[27].write_text("no scene")
            errors = end_of(launcher, processes)
        self.assertEqual(launcher.returncode, 2)
        self.assertEqual(errors.count("trainer: rank 1: a bad sample"), 1, errors)
        self.assertIn(str(files[27]), errors)
        self.assertEqual(int(Tensors(self.folder / "run/latest.safetensors").metadata["step"]) % 20, 13)

    def test_a_save_that_fails_ends_all(self):
        with Ranks(self.trainer, 2).started(train_epochs=10000) as launcher:
            launcher.wait_for(lambda: lines_in(self.folder / "run/train_log.tsv") > 1)
            processes = processes_of(launcher)
            (self.folder / "run/.lock").unlink()
            (self.folder / "run/.lock").touch()
            errors = end_of(launcher, processes)
        self.assertEqual(launcher.returncode, 1)
        self.assertEqual(errors.count("trainer: rank 0: "), 1, errors)
        self.assertIn("taken by another run", errors)

    def test_ranks_that_disagree_are_refused(self):
        weights = Tensors(WEIGHTS)
        weights.metadata.pop("mixtrain_crc32", None)
        next(iter(weights.values()))[0] += 1
        scene = read_scene(SCENES[2])
        scene["ego_agent_future"].values[0] += 1
        changed = [*SCENES[:2], write_scene(self.folder / SCENES[2].name, scene)]
        lists = [self.write_json(f"{i}.json", files) for i, files in enumerate((SCENES, changed))]
        cases = [
            ({}, {"seed": 5}, "seed: rank 0 has 3407, and rank 1 has 5"),
            ({}, {"max_steps": 1}, "max_steps"),
            ({}, {"encoder_drop_path_rate": 0.5}, "encoder_drop_path_rate"),
            ({}, {"train_set_list": "synthetic:12:1"}, 'train_set_list: rank 0 has "11 samples'),
            ({}, {"valid_set_list": "synthetic:4:3"}, "valid_set_list"),
            (*({"train_set_list": path} for path in lists), "the hash of the data's samples"),
            (*({"valid_set_list": path} for path in lists), "valid_set_list"),
            (
                {},
                {"init_model_path": weights.save(self.folder / "w.safetensors")},
                "the checksum of the weights",
            ),
            ({"save_dir": self.trainer.train(max_steps=1)}, {}, "the step to start from"),
        ]
        for first, second, phrase in cases:
            with self.subTest(phrase):
                self.assert_all_end([first, second], [f"the ranks disagree on {phrase}"])
                self.assertFalse((self.folder / "run").exists())

    def test_ranks_may_differ_in_threads_and_in_where_their_data_is(self):
        copies = [shutil.copy(scene, self.folder) for scene in SCENES]
        own = {"train_set_list": self.write_json("copies.json", copies), "num_threads": 2, "num_workers": 2}
        Ranks(self.trainer, [{"train_set_list": self.write_json("list.json", SCENES)}, own]).run()

    def test_the_commands_of_one_process_are_refused(self):
        for command in ("predict", "probe", "pack", "normalize", "plan", "tune", "selftest"):
            with self.subTest(command):
                self.assert_all_end(2, [f"{command} is the work of one process, not of 2 ranks"], command)
        self.assert_all_end(2, ["time one process"], "bench", "--data_only")


class InterruptedOnStandIn(OnCards, Interrupted):
    flags = Interrupted.flags | {"train_epochs": 30, "micro_batch_size": 1}


class FailingOnStandIn(OnCards, Failing):
    flags = Failing.flags | {"micro_batch_size": 1}

    def test_a_rank_whose_card_is_full_tells_the_others_before_it_leaves_nccl(self):
        command = Ranks(self.trainer, 2).command(**harness.PLAIN)  # or the start-up check would fail first
        last = command.index(str(self.program), command.index(":"))
        command[last:last] = ["env", "GPUSIM_MEMORY=64M"]
        with harness.Process(command, cwd=self.folder) as launcher:
            errors = end_of(launcher, {}, 60)
        self.assertEqual(launcher.returncode, 1)
        self.assertRegex(errors, "trainer: rank 1: .*free the GPU")
        self.assertNotIn("ncclCommAbort", errors)


if __name__ == "__main__":
    harness.main()
