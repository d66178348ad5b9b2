"""Run long calls of the library on a thread of their own, and hand their events to the caller's thread.

Python raises KeyboardInterrupt only between its own instructions, and ctypes drops whatever a callback
raises. So a main thread inside the library would see Ctrl-C late or never. Here it only waits on a queue,
where Ctrl-C and a notebook's stop button reach it at once, with no signal handler.
"""

import os
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from mixtrain._library import Listener, decoded

# The longest wait on the queue. An interrupt that comes without a signal does not end a wait.
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Event:
    """A copy of an mt_event."""

    kind: int
    text: str = ""
    figures: dict[str, float] = field(default_factory=dict)


def event_of(pointer: Any) -> Event:
    event = pointer.contents
    return Event(event.kind, decoded(event.text or b""), event.figures.as_dict())


class Job:
    """`listener` is for the library. The worker waits until each event is handled, unless it is stopping."""

    def __init__(self, handle: Callable[[Event], None]) -> None:
        self.handle, self.pid = handle, os.getpid()
        self.events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self.handled = threading.Semaphore(0)
        self.is_stopping = self.has_ended = False
        self.failure: BaseException | None = None

    def send(self, event: Event) -> None:
        """For the worker."""
        self.events.put(event)
        if not self.is_stopping:
            self.handled.acquire()

    def listener(self) -> Any:
        return Listener(lambda _user, event: self.send(event_of(event)))

    def work_to_end(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as problem:
            self.failure = problem
        finally:
            self.has_ended = True
            self.events.put(None)

    def is_over(self) -> bool:
        return self.has_ended and self.events.empty()

    def handle_events(self) -> None:
        while not self.is_over():
            if os.getpid() != self.pid:
                raise RuntimeError("a run cannot go on in a child that its callback has forked")
            try:
                event = self.events.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if event:
                self.handle(event)
                self.handled.release()

    def run(self, work: Callable[[], None], stop: Callable[[], None] = lambda: None) -> None:
        """Do `work`, and raise what it raises.

        An exception on this thread, such as KeyboardInterrupt, calls `stop` and is raised once the work has
        ended. A second interrupt is raised at once: the worker ends by itself, and Python's exit waits.
        So `work` must own, and free, all that the library uses.
        """
        worker = threading.Thread(target=self.work_to_end, args=(work,), name="mixtrain", daemon=False)
        try:
            worker.start()
            self.handle_events()
        except BaseException:
            if os.getpid() != self.pid:  # a forked child has no worker to wait for
                raise
            self.is_stopping = True
            try:
                stop()
            finally:
                self.handled.release()
            while worker.ident is not None and not self.is_over():
                with suppress(Exception):  # such as from a logging service that the same Ctrl-C has ended
                    self.handle_events()
            if self.failure is None:
                raise
        if self.failure is not None:  # it outranks an interrupt, which would imply that the run was saved
            raise self.failure
