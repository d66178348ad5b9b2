"""Run the program as several ranks of Open MPI, which talk over shared memory on this machine."""

import os
import shutil
import time
import unittest
from pathlib import Path
from unittest import mock

import harness

LAUNCHER = [
    *("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"),
    *("--mca", "btl_vader_single_copy_mechanism", "none", "--mca", "mpi_yield_when_idle", "1"),
]

needs_mpi = unittest.skipUnless(
    harness.build_variable("MPI_LIBS") and shutil.which("mpirun"),
    "this build has no MPI: `tools/check ranks` runs it",
)


class Ranks(harness.Program):
    """`program` under mpirun. `ranks` is their number, or for each the flags that only it gets."""

    def __init__(self, program, ranks):
        super().__init__(program.path, program.device, program.folder, program.flags)
        self.each = [{}] * ranks if isinstance(ranks, int) else ranks

    def command(self, *words, **flags):
        parts = [[":", "-n", "1", *harness.Program.command(self, *words, **flags | own)] for own in self.each]
        return LAUNCHER + [word for part in parts for word in part][1:]


class OnCards(harness.OnStandIn):
    """A card of the stand-in for each rank. Steps then complete late, at differing points of the loop."""

    def setUp(self):
        cards = mock.patch.dict(os.environ, GPUSIM_CARDS="4", GPUSIM_ABORT_WAITS="1")
        cards.start()
        self.addCleanup(cards.stop)
        super().setUp()


def processes_of(launcher):
    """Return the ids of a running mpirun's processes, by rank."""
    ranks = {}
    for task in Path(f"/proc/{launcher.pid}/task").iterdir():
        for child in (task / "children").read_text().split():
            for entry in Path(f"/proc/{child}/environ").read_bytes().split(b"\0"):
                if entry.startswith(b"OMPI_COMM_WORLD_RANK="):
                    ranks[int(entry.partition(b"=")[2])] = int(child)
    return ranks


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def end_of(launcher, processes, seconds=30):
    """Expect mpirun and all of `processes` to end in time. Return its standard error."""
    deadline = time.monotonic() + seconds
    try:
        errors = launcher.communicate(timeout=seconds)[1]
        while any(map(is_running, processes.values())):
            assert time.monotonic() < deadline, "a rank has outlived mpirun"
            time.sleep(0.01)
        return errors
    finally:
        for process_id in filter(is_running, processes.values()):
            os.kill(process_id, 9)
