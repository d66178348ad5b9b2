"""What a section of tools/gpu-report is given, and the verdicts that it returns."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from support.markdown import listing
from support.process import Finished
from support.timing import Bench
from support.trainer import Device, Trainer

# NOT_FINISHED is for a check that ran out of time before it had shown anything wrong.
VERDICTS = PASSED, FAILED, NOT_FINISHED, SKIPPED = "passed", "FAILED", "not finished", "skipped"


@dataclass(frozen=True)
class Check:
    name: str
    verdict: str
    note: str = ""
    details: str = ""  # Markdown
    required: bool = False  # whether skipping it leaves the report incomplete


@dataclass
class Machine:
    options: argparse.Namespace
    trainer: Trainer
    scratch: Path
    device: Device
    bench: Bench

    @property
    def is_rehearsal(self) -> bool:
        return self.trainer.device == "cpu" or self.device.is_stand_in


def judge(name: str, done: Finished, note: str = "", details: str = "") -> Check:
    if done.ok:
        return Check(name, PASSED, note, details)
    verdict = NOT_FINISHED if done.timed_out else FAILED
    return Check(name, verdict, done.problem, listing(done.output) if done.output else "")


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
