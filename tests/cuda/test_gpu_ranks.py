"""Ranks of MPI on the stand-in's cards compute what one card does, and a step adds nothing that waits."""

import os
import signal
import sys
import unittest
from unittest import mock

import harness
import mpirun
from harness import stand_in

sys.path.insert(0, str(harness.SOURCE / "tests/train"))
import test_ranks

HAS_NCCL = "MT_HAVE_NCCL 1" in (harness.BUILD / "config.h").read_text()
# Few elements, since the stand-in is slow.
FEW = dict.fromkeys(["lane_num", "route_num", "polygon_num", "line_string_num", "static_objects_num"], 2)
TINY = test_ranks.SCENE | FEW | {"valid_set_list": "synthetic:3:2"}


class WithEnvironment(mpirun.Ranks):
    """Ranks that each get some variables of their own."""

    def __init__(self, program, variables):
        super().__init__(program, len(variables))
        self.variables = variables

    def command(self, *words, **flags):
        command, variables = [], iter(self.variables)
        for word in super().command(*words, **flags):
            if word == str(self.path):
                command += ["env", *(f"{name}={value}" for name, value in next(variables).items())]
            command.append(word)
        return command


@mpirun.needs_mpi
@unittest.skipUnless(HAS_NCCL, "this build has no nccl.h")
class GpuRanks(harness.OnStandIn, test_ranks.RanksTest):
    flags = test_ranks.RUN

    def setUp(self):
        super().setUp()
        machine = mock.patch.dict(
            os.environ, GPUSIM_CARDS="3", CUDA_VISIBLE_DEVICES="0,1,2", TMPDIR=str(self.folder)
        )
        machine.start()
        self.addCleanup(machine.stop)

    def reports(self, variables, **flags):
        """Return the save_dir of a run, and each rank's Report."""
        paths = [self.folder / f"report{rank}" for rank in range(len(variables))]
        variables = [own | {"GPUSIM_REPORT": path} for own, path in zip(variables, paths, strict=True)]
        save_dir = WithEnvironment(self.trainer, variables).train(**TINY | flags)
        return save_dir, [harness.Report(path) for path in paths]

    def test_every_model_gets_the_gradients_and_metrics_of_one_card(self):
        for model, flags in test_ranks.MODELS.items():
            with self.subTest(model):
                self.assert_same_gradients([2], model=model, **flags | ({} if "config" in flags else FEW))

    def test_three_ranks_may_have_different_numbers_of_micro_batches(self):
        self.assert_same_gradients([3], **TINY, micro_batch_size=1, use_ema=True)

    def test_bits_repeat_whichever_cards_the_ranks_get_and_whatever_joins_them(self):
        slurm = [
            {"CUDA_VISIBLE_DEVICES": card, "GPUSIM_LINK": "network", "GPUSIM_SEED": card} for card in (2, 0)
        ]
        for precision in ({}, {"use_amp": True} | harness.FUSED_SIZES):
            with self.subTest(precision):
                first, by_local_rank = self.reports([{}, {}], train_epochs=1, **precision)
                second, one_each = self.reports(slurm, train_epochs=1, **precision)
                self.assertTrue(test_ranks.latest(first) == test_ranks.latest(second))
                self.assertEqual([r.counters["cards_used"] for r in by_local_rank + one_each], [1, 2, 4, 1])

    def test_a_step_sends_what_plan_says_and_neither_allocates_nor_synchronises(self):
        self.reports([{}, {}], max_steps=1)  # so that both runs below leave out the start-up check
        short, long = (self.reports([{}, {}], max_steps=steps, valid_set_list="")[1] for steps in (1, 3))
        sent = self.trainer.figures("plan", ranks=2, **TINY)["bytes_sent_per_step"]
        for before, after in zip(short, long, strict=True):
            gained = {name: count - before.counters[name] for name, count in after.counters.items()}
            self.assertEqual(gained["bytes_sent"], 2 * sent)
            self.assertEqual(gained["graph_launches"], 2 * 2)
            for name in (
                "device_allocations",
                "pinned_allocations",
                "stream_syncs",
                "device_syncs",
                "blocking_copies",
            ):
                self.assertEqual(gained[name], 0, name)
            self.assertEqual(after.counters["live_objects"], 0)

    def test_ranks_on_one_card_are_refused(self):
        for ranks, flags in ((4, {}), (2, {"device_index": 1})):
            said = self.on(ranks).run(status=2, **TINY, **flags).stderr
            self.assertEqual(said.count("are on the same GPU"), 1, said)

    def test_what_one_rank_lacks_ends_all_with_its_message(self):
        for machine, words in (("no_nccl", "NCCL could not be loaded"), ("no_driver", "no NVIDIA driver")):
            said = (
                WithEnvironment(self.trainer, [{}, {"GPUSIM_MACHINE": machine}]).run(status=1, **TINY).stderr
            )
            self.assertRegex(said, f"trainer: rank 1: .*{words}")

    def test_a_rank_that_would_fall_back_to_the_cpu_is_refused(self):
        ranks = WithEnvironment(self.trainer, [{}, {"GPUSIM_MACHINE": "no_device"}])
        self.assertIn("the ranks disagree on the device", ranks.run(status=2, device="auto", **TINY).stderr)

    def test_a_rank_that_fails_to_join_nccl_ends_the_one_that_waits_for_it(self):
        self.reports([{}, {}], max_steps=1)
        number = self.reports([{}, {}], max_steps=1)[1][1].calls.index("ncclCommInitRank") + 1
        with WithEnvironment(self.trainer, [{}, {"GPUSIM_FAIL_CALL": number}]).started(**TINY) as job:
            self.assertIn("NCCL failed while joining the GPUs", mpirun.end_of(job, {}))
            self.assertEqual(job.returncode, 1)

    def test_a_signal_saves_and_a_death_ends_all_and_the_run_goes_on_to_the_same_bits(self):
        flags = TINY | {"train_epochs": 4, "save_every_steps": 1}
        want = self.on(2).train(**flags)
        log = self.folder / "run/train_log.tsv"
        for number, link in (
            (signal.SIGTERM, "nvlink"),
            (signal.SIGKILL, "nvlink"),
            (signal.SIGKILL, "network"),
        ):
            rows = max(harness.lines_in(log), 1)
            with stand_in(link=link), self.on(2).started(save_dir="run", **flags) as job:
                job.wait_for(lambda rows=rows: harness.lines_in(log) > rows)
                processes = mpirun.processes_of(job)
                os.kill(processes[1], number)
                mpirun.end_of(job, processes)
                self.assertNotEqual(job.returncode, 0)
        self.on(2).run(save_dir="run", **flags)
        self.assertTrue(test_ranks.latest(self.folder / "run") == test_ranks.latest(want))


harness.main()
