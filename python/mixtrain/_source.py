"""A Python sequence, such as a PyTorch Dataset, as the library's mt_sample_source."""

import ctypes
import threading
from typing import Any

from mixtrain._arrays import fill, named_arrays
from mixtrain._errors import BadInputError, InternalError
from mixtrain._library import MESSAGE_BYTES, SampleSource

SAMPLE_TAKEN = 0  # MT_OK


class Source:
    """The library's reader threads call `function`. `failure` is the exception that ended their run."""

    def __init__(self, samples: Any, lock: threading.Lock) -> None:
        """`lock` lets one thread index at a time, since a sequence that keeps a file open is seldom safe."""
        self.samples, self.lock = samples, lock
        self.function = SampleSource(self.give)
        self.failure: BaseException | None = None
        self.kept: dict[int, list[object]] = {}  # by the address of the mt_arrays that points into them

    def give(self, _user: None, index: int, sample: int, error: Any) -> int:
        """No exception may leave this, since ctypes would print it and hand the library a random status."""
        try:
            with self.lock:  # the copies too: a sequence may fill the same buffers for each sample
                arrays = {name: array.copy() for name, array in named_arrays(self.samples[index]).items()}
            self.kept[sample] = fill(ctypes.c_void_p(sample), arrays)
        except BadInputError as problem:
            status, message = problem.status, str(problem)
        except BaseException as problem:
            status, message = InternalError.status, repr(problem)
            if self.failure is None:
                self.failure = problem
        else:
            return SAMPLE_TAKEN
        error.contents.status = status
        error.contents.message = message.encode(errors="backslashreplace")[: MESSAGE_BYTES - 1]
        return status

    def close(self) -> None:
        """Break the cycle through `function`, so that the samples are freed without a garbage collection."""
        del self.function
