"""Run a program under a time limit, and leave none of its processes behind.

Each program gets a process group of its own. Its output goes to files, not pipes, so even a process
that is stuck in a driver and cannot be killed holds nobody up.
"""

import contextlib
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

GRACE_SECONDS = 2


@dataclass(frozen=True)
class Finished:
    status: int | None  # None: out of time; below 0: the signal that ended it
    stdout: str
    stderr: str
    seconds: float

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def timed_out(self) -> bool:
        return self.status is None

    @property
    def output(self) -> str:
        return self.stderr + self.stdout

    @property
    def problem(self) -> str:
        """Why it failed, in one line."""
        if self.status is None:
            return f"out of time after {self.seconds:.0f} s" if self.seconds else "not run: no time was left"
        if self.status < 0:
            return f"ended by signal {-self.status} ({signal.strsignal(-self.status)})"
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()
        return lines[-1] if lines else f"exit status {self.status}"

    def checked(self) -> "Finished":
        if not self.ok:
            raise RunError(self)
        return self


class RunError(Exception):
    """A program failed or ran out of time."""

    def __init__(self, done: Finished) -> None:
        super().__init__(done.problem)
        self.done = done


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.end = time.monotonic() + seconds

    def left(self) -> float:
        return max(self.end - time.monotonic(), 0)


def wait(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        return process.wait(None if math.isinf(seconds) else seconds)
    return None


def end_group(process: subprocess.Popen[bytes]) -> None:
    """Ask first, so that a script can end the groups that it has started itself."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        wait(process, GRACE_SECONDS)


def run(
    command: Sequence[object],
    seconds: float = math.inf,
    variables: Mapping[str, object] | None = None,
    folder: Path | None = None,
) -> Finished:
    """`variables` are laid over the environment, and None unsets one."""
    if seconds <= 0:
        return Finished(None, "", "", 0)
    merged = {**os.environ, **(variables or {})}
    environment = {name: str(value) for name, value in merged.items() if value is not None}
    started = time.monotonic()
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=folder,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            return Finished(127, "", f"cannot run {command[0]}: {error.strerror}", 0)
        try:
            status = wait(process, seconds)
            elapsed = time.monotonic() - started
        finally:
            end_group(process)
        out.seek(0)
        err.seek(0)
        return Finished(
            status, out.read().decode(errors="replace"), err.read().decode(errors="replace"), elapsed
        )


def clean_up_on_signals() -> None:
    """Make the signals that end a script unwind it, so that its programs and scratch folders go too."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))


def usable_cores() -> int:
    """The processors that this process may use, within its container's quota."""
    count = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(count, math.ceil(quota / period))
    return count


def job_count() -> int:
    return int(os.environ.get("JOBS") or usable_cores())
