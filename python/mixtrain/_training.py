"""Training and evaluation: an mt_run on a Job's thread, reported on the caller's."""

import ctypes
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from mixtrain._errors import BadInputError, Error
from mixtrain._job import Event, Job
from mixtrain._library import (
    EVENT_NOTICE,
    EVENT_STEP,
    EVENT_VALIDATION,
    TO_EVALUATE,
    TO_TRAIN,
    CFigures,
    call,
    library,
)
from mixtrain._progress import Display
from mixtrain._run import Run
from mixtrain._settings import PathLike, Settings

Callback: TypeAlias = Callable[[dict[str, float], int], object]

EVENT_OPENED = -1  # the package's own: the run is open, and its figures are steps_done and steps_left


class StopTraining(Exception):
    """Raise this in a callback to save the run and have `train` return."""


class Reporter:
    """Shows events, and passes their figures to the user's callback."""

    def __init__(self, quiet: bool, callback: Callback | None = None) -> None:
        self.display, self.callback = Display(quiet), callback
        self.step: int | None = None  # unknown until the run is open
        self.early_validations: list[dict[str, float]] = []

    def handle(self, event: Event) -> None:
        figures = event.figures
        if event.kind == EVENT_NOTICE:
            self.display.line(event.text)
        elif event.kind == EVENT_OPENED:
            self.step = int(figures["steps_done"])
            self.display.begin(self.step, self.step + int(figures["steps_left"]))
            for early in self.early_validations:
                self.report("valid", early)
        elif event.kind == EVENT_STEP:
            self.step = int(figures["step"])
            self.display.step(figures)
            self.report("train", figures)
        elif event.kind == EVENT_VALIDATION:
            self.display.validation(figures, event.text.split())
            self.report("valid", figures)

    def report(self, group: str, figures: dict[str, float]) -> None:
        if self.step is None:
            self.early_validations.append(figures)
        elif callback := self.callback:
            metrics = {f"{group}/{name}": value for name, value in figures.items() if name != "step"}
            self.callback = None  # for good, if it raises
            callback(metrics, self.step)
            self.callback = callback


class RunJob:
    """One mt_run, from opening to closing. It takes over `settings`."""

    def __init__(self, settings: Settings, reporter: Reporter) -> None:
        self.settings, self.display, self.job = settings, reporter.display, Job(reporter.handle)
        self.handle = ctypes.c_void_p()
        self.is_open = False
        self.lock = threading.Lock()  # keeps the caller's mt_run_stop apart from the worker's mt_run_close
        self.metrics: dict[str, float] = {}

    def stop(self) -> None:
        with self.lock:
            if self.is_open:
                library().mt_run_stop(self.handle)

    def take_steps(self) -> None:
        done, left = library().mt_run_steps_done(self.handle), library().mt_run_steps_left(self.handle)
        self.job.send(Event(EVENT_OPENED, figures={"steps_done": done, "steps_left": left}))
        if self.job.is_stopping:  # perhaps since before there was a run to stop
            self.stop()
        while library().mt_run_steps_left(self.handle) > 0:
            call("mt_run_step", self.handle)

    def take_metrics(self) -> None:
        if not self.job.is_stopping:
            figures = CFigures()
            call("mt_run_evaluate", self.handle, figures)
            self.metrics = figures.as_dict()

    def work(self, purpose: int) -> None:
        listener = self.job.listener()
        try:
            call("mt_run_open", self.handle, self.settings.handle, purpose, listener, None)
            self.is_open = True
            if purpose == TO_TRAIN:
                self.take_steps()
            else:
                self.take_metrics()
        except Error as error:
            failure = self.settings.source_failure()
            if failure is None or isinstance(error, BadInputError):
                raise
            raise failure from failure.__cause__
        finally:
            with self.lock:
                self.is_open = False
            library().mt_run_close(self.handle)
            self.settings.close()

    def run(self, purpose: int) -> None:
        def ask_to_wait() -> None:
            self.display.line("an evaluation cannot be cut short; interrupt again to stop waiting for it")

        try:
            self.job.run(lambda: self.work(purpose), self.stop if purpose == TO_TRAIN else ask_to_wait)
        finally:
            self.display.end_line()


def train(
    config: PathLike | None = None, *, callback: Callback | None = None, quiet: bool = False, **settings: Any
) -> Run:
    """Train into save_dir, or go on with the run that is there, as `trainer` does.

    `config` is a settings file, a run's folder, or a name from ready_settings(), and keywords override it.
    train_set_list and valid_set_list may be paths, mappings of stacked arrays, or sequences of samples.

    `callback(metrics, step)` is called on this thread after each step, with names such as "train/loss", and
    after each validation, with names such as "valid/loss". `quiet` keeps standard error silent.

    Ctrl-C, or an exception from the callback or from a sequence, saves the run and is then raised.
    """
    if callback is not None and not callable(callback):
        raise TypeError(f"callback is a {type(callback).__name__}; expected a function of (metrics, step)")
    given = Settings(config, settings)
    folder = given.save_dir()
    with suppress(StopTraining):
        RunJob(given, Reporter(quiet, callback)).run(TO_TRAIN)
    return Run(folder)


def evaluate(config: PathLike | None = None, *, quiet: bool = False, **settings: Any) -> dict[str, float]:
    """Return the metrics on valid_set_list of init_model_path, or else of the best weights in save_dir.

    The arguments are as for `train`. `config` is usually a Run or its folder.
    """
    job = RunJob(Settings(config, settings), Reporter(quiet))
    job.run(TO_EVALUATE)
    return job.metrics
