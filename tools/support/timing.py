"""Time whole training steps of the trainer and of its PyTorch twin, each form in a process of its own."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support import SOURCE
from support.forms import Form
from support.process import Deadline, Finished, RunError, run
from support.trainer import Trainer, has_module
from support.workload import Workload

USUAL_STEPS = {"cpu": 5, "cuda": 30}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# These hold OpenBLAS to slower kernels, which would flatter every share of its rate.
WITHOUT_OPENBLAS_LIMITS = dict.fromkeys(["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"])

Figures = dict[str, Any]


@dataclass(frozen=True)
class Result:
    workload: Workload
    form: Form
    step_ms: float | None = None
    peak_bytes: int = 0
    data_wait_ms: float | None = None
    problem: str = ""  # why there is no time, in one line
    timed_out: bool = False
    output: str = ""  # of a process that gave no time


def problem_of(done: Finished) -> str:
    if any(words in done.stderr for words in ("out of memory", "can't allocate memory", "MemoryError")):
        return "out of memory"
    return done.problem[:120]


def figures_of(done: Finished) -> Figures:
    return dict(json.loads(done.stdout.strip().rpartition("\n")[2]))


def rate_of(done: Finished) -> Figures:
    return figures_of(done) if done.ok else {"problem": problem_of(done), "timed_out": done.timed_out}


@dataclass
class Bench:
    """It keeps what it has measured, in `gemm`, `bf16_gemm` and `results`."""

    trainer: Trainer
    python: str
    scratch: Path
    steps: int
    threads: int
    gemm: Figures = field(default_factory=lambda: {"problem": "not measured"})
    bf16_gemm: Figures | None = None  # only on the CPU, where `gemm` is in fp32
    results: list[Result] = field(default_factory=list)

    def run(
        self, command: list[object], deadline: Deadline, unset: Mapping[str, None] | None = None
    ) -> Finished:
        threads = dict.fromkeys(THREAD_VARIABLES, self.threads)
        return run(command, deadline.left(), {**threads, **(unset or {})})

    def script(self, name: str, *words: object) -> list[object]:
        return [self.python, "-B", SOURCE / "tools/pytorch" / name, "--device", self.trainer.device, *words]

    def time_gemm(self, deadline: Deadline) -> None:
        runs = [self.run(self.script("time_gemm.py", "torch"), deadline)]
        if self.trainer.device == "cpu":
            runs.append(self.run(self.script("time_gemm.py", "numpy"), deadline, WITHOUT_OPENBLAS_LIMITS))
            self.bf16_gemm = rate_of(self.run(self.script("time_gemm.py", "torch", "--bf16"), deadline))
        self.gemm = max(map(rate_of, runs), key=lambda figures: figures.get("gflop_per_s", 0))

    def time_trainer(self, workload: Workload, form: Form, deadline: Deadline) -> Result:
        config = workload.write_packed_config(self.scratch, self.trainer, deadline)
        flags = {"use_amp": form.precision == "bf16", "max_steps": self.steps, "num_threads": self.threads}
        done = self.run(self.trainer.command("bench", "--json", config=config, **flags), deadline)
        figures = figures_of(done.checked())
        peak = figures["arena_bytes" if self.trainer.device == "cuda" else "peak_resident_bytes"]
        return Result(workload, form, figures["step_ms"], peak, figures["data_wait_ms"])

    def time_pytorch(self, workload: Workload, form: Form, deadline: Deadline) -> Result:
        if not has_module(self.python, "torch", deadline):
            return Result(workload, form, problem="skipped: PyTorch is not installed")
        words = ["--path", form.path, "--mode", form.mode, "--precision", form.precision]
        flags = ["--config", workload.write_config(self.scratch), "--steps", self.steps]
        figures = figures_of(self.run(self.script("time_steps.py", *words, *flags), deadline).checked())
        return Result(workload, form, figures["step_ms"], figures["peak_bytes"])

    def time(self, workload: Workload, name: str, deadline: Deadline) -> Result:
        form = Form.named(name, self.trainer.device)
        try:
            result = (self.time_trainer if form.is_own else self.time_pytorch)(workload, form, deadline)
        except RunError as failure:
            done = failure.done
            result = Result(
                workload, form, problem=problem_of(done), timed_out=done.timed_out, output=done.output
            )
        self.results.append(result)
        return result
