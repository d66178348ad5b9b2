"""A build without MPI refuses to be one of several ranks, and nothing else."""

import os
import re
import unittest
from unittest import mock

import harness

HAS_MPI = re.search(r"MT_HAVE_MPI 1", (harness.BUILD / "config.h").read_text())
BATCH_SCRIPT = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "8", "SLURM_NPROCS": "8", "SLURM_PROCID": "0"}


class Launcher(harness.Test):
    @unittest.skipIf(HAS_MPI, "this build has MPI")
    def test_one_of_several_ranks_says_so_and_writes_nothing(self):
        for variable in ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"):
            with self.subTest(variable), mock.patch.dict(os.environ, BATCH_SCRIPT | {variable: "4"}):
                phrases = ["one of 4 ranks", "without MPI", "./configure --with-mpi", f"set {variable}=1"]
                self.assert_refused(phrases, save_dir="run")
                self.assertEqual(list(self.folder.iterdir()), [])
                self.trainer.run("--version")
                self.trainer.run("--help")

    def test_a_lone_process_runs(self):
        for variables in (
            BATCH_SCRIPT,
            BATCH_SCRIPT | {"SLURM_STEP_NUM_TASKS": "1"},
            BATCH_SCRIPT | {"SLURM_STEP_NUM_TASKS": "2", "OMPI_COMM_WORLD_SIZE": "1"},
            {"PMI_SIZE": ""},
            {"PMI_SIZE": "many"},
        ):
            with self.subTest(variables), mock.patch.dict(os.environ, variables):
                self.trainer.run("plan")


harness.main()
