"""An mt_predictor: arrays in, arrays out."""

import ctypes
import operator
import os
import re
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np

from mixtrain._arrays import Arrays, CArrays, Data, copy_out, is_sequence, named_arrays
from mixtrain._errors import BadInputError, Error
from mixtrain._job import Event, Job, event_of
from mixtrain._library import Listener, c_string, call, library
from mixtrain._progress import Display
from mixtrain._settings import PathLike, Settings

MOST_BATCH_SIZE = 1 << 20
MOST_FIRST_NUMBER = (1 << 31) - 1
SAMPLE_NUMBERS = ("sample", "token_sample")  # the outputs that count the inputs' samples
SAMPLE_NAME = re.compile(r"(?<=\bsample )\d+|(?<=\w\[)\d+(?=\])")  # "sample 7" or "images[7]"


def renumbered(text: str, first: int) -> str:
    """Return a name or a message about a batch, with its samples numbered from `first`."""
    return SAMPLE_NAME.sub(lambda number: str(first + int(number[0])), text, count=1)


def located(message: str, batch: range) -> str:
    """Return a message about a batch, so that it says which samples of the sequence it means."""
    if SAMPLE_NAME.search(message):
        return renumbered(message, batch[0])
    which = f"sample {batch[0]}" if len(batch) == 1 else f"samples {batch[0]} to {batch[-1]}"
    return f"{which}: {message}"


def stacked_batches(samples: Any, batch_size: int) -> Iterator[tuple[range, Arrays]]:
    """Yield a batch's indices and its arrays. Only samples of like names, shapes and types share one."""
    batch: list[Arrays] = []
    form: object = None
    first, count = 0, len(samples)
    if count == 0:
        raise BadInputError("there are no samples to predict for")
    for index in range(count):
        given = samples[index]
        try:  # copies, since a sequence may fill the same buffers for each sample
            sample = {name: array.copy() for name, array in named_arrays(given).items()}
        except (BadInputError, TypeError) as problem:
            raise type(problem)(f"sample {index}: {problem}") from None
        new_form = {name: (array.shape, array.dtype) for name, array in sample.items()}
        if batch and (new_form != form or len(batch) == batch_size):
            yield range(first, index), stacked(batch)
            first, batch = index, []
        form = new_form
        batch.append(sample)
    yield range(first, count), stacked(batch)


def stacked(samples: list[Arrays]) -> Arrays:
    return {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}


def close_in_process(pid: int, handle: ctypes.c_void_p, _listener: object) -> None:
    """A forked child has none of the predictor's threads, and would wait for them for ever."""
    if os.getpid() == pid:
        library().mt_predictor_close(handle)


class Predictor:
    """A model with its weights, from `load`. Threads may share one, and then take turns."""

    def __init__(self, path: PathLike, batch_size: int, settings: Settings, quiet: bool) -> None:
        self._batch_size, self._display = batch_size, Display(quiet)
        self._handle, self._pid = ctypes.c_void_p(), os.getpid()
        self._lock, self._is_busy = threading.RLock(), False
        notices: list[Event] = []
        self._notices = notices
        listener = Listener(lambda _user, event: notices.append(event_of(event)))
        self._close = weakref.finalize(self, close_in_process, self._pid, self._handle, listener)
        self._close.atexit = False  # a daemon thread may still be predicting then

        def open_it() -> None:
            try:
                name = c_string(os.path.expanduser(os.fsdecode(path)), "the path")
                call("mt_predictor_open", self._handle, name, batch_size, settings.handle, listener, None)
            finally:
                settings.close()

        try:
            Job(notices.append).run(open_it)
        finally:
            self._show_notices()

    def _show_notices(self) -> None:
        while self._notices:
            self._display.line(self._notices.pop(0).text)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if os.getpid() != self._pid:
            raise RuntimeError("this predictor was loaded before a fork: call mixtrain.load in this process")
        with self._lock:
            if self._is_busy:
                raise RuntimeError("a signal handler may not use a predictor that it has interrupted")
            try:
                self._is_busy = True
                yield
            finally:
                self._is_busy = False

    def _run(self, arrays: Arrays, first_number: int) -> list[Arrays]:
        """Return the outputs of each batch of `arrays`."""
        inputs, outputs, total = CArrays(arrays), ctypes.c_void_p(), ctypes.c_int64(1)
        parts: list[Arrays] = []
        with self._turn():
            if not self._close.alive:
                raise ValueError("this predictor is closed: call mixtrain.load again")
            try:
                call("mt_predictor_set_first_number", self._handle, first_number)
                while (first := len(parts) * self._batch_size) < total.value:
                    call("mt_predictor_run_from", self._handle, inputs.handle, first, outputs, total)
                    parts.append(copy_out(outputs))
            except Error as error:
                if not isinstance(error, BadInputError):  # after any other, the library allows only closing
                    self._close()
                raise
            finally:
                self._show_notices()
        return parts

    def _run_sequence(self, samples: Any, first_number: int) -> Iterator[Arrays]:
        for batch, arrays in stacked_batches(samples, self._batch_size):
            try:
                parts = self._run(arrays, first_number + batch[0])
            except BadInputError as problem:
                raise BadInputError(located(str(problem), batch)) from None
            for part in parts:
                for name in part.keys() & SAMPLE_NUMBERS:
                    part[name] += batch[0]
                yield part | {"name": np.array([renumbered(name, batch[0]) for name in part["name"]])}

    def predict(self, data: Data, *, first_number: int = 0) -> Arrays:
        """Return the arrays that `trainer predict --out` would write. They are the caller's own.

        `data` maps names to the arrays of one file, as np.load does, or of any number of samples stacked on a
        first axis. It may also be a sequence of samples. Labels and futures may be absent.

        What is drawn at random for a sample follows from its number, which counts from `first_number`. So
        give each part of a set its place in the whole, or else every call repeats the same noise.
        """
        first_number = operator.index(first_number)
        if not 0 <= first_number <= MOST_FIRST_NUMBER:
            raise BadInputError(f"first_number is {first_number}; expected 0 to {MOST_FIRST_NUMBER}")
        if is_sequence(data):
            parts = list(self._run_sequence(data, first_number))
        else:
            parts = self._run(named_arrays(data), first_number)
        if len(parts) == 1:
            return parts[0]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def close(self) -> None:
        """Free its memory and threads now, instead of when it is collected."""
        if os.getpid() == self._pid:
            with self._turn():
                self._close()

    def __enter__(self) -> "Predictor":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a predictor cannot be copied or pickled: call mixtrain.load for another")


def load(
    path: PathLike,
    *,
    batch_size: int = 16,
    config: PathLike | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Predictor:
    """Open a checkpoint, a file of weights, or the best weights in a run's folder, for predicting.

    Memory is reserved for `batch_size` samples; `predict` takes any number, that many at a time. `config` and
    the keywords give such keys as device, num_threads, use_ema_weights, with_tokens and num_samples.
    """
    batch_size = operator.index(batch_size)
    if not 1 <= batch_size <= MOST_BATCH_SIZE:
        raise BadInputError(f"batch_size is {batch_size}; expected 1 to {MOST_BATCH_SIZE}")
    return Predictor(path, batch_size, Settings(config, settings), quiet)
