"""Run calls in this process: for our own short, bounded work, which would be over before a worker had started."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from math import inf
from time import perf_counter
from typing import ClassVar, Self

from threadpoolctl import ThreadpoolController

from autopipe.execution.pool import Finished
from autopipe.messages import describe_error, quietly

_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds


class InlinePool:
    """A `Pool` of one that runs each call as it is submitted. It is always ready, and cannot stop a call."""

    size = cores_per_machine = ready = 1
    start_seconds = restart_seconds = 0.0
    memory_limit = inf
    # The cap on threads is process-wide, so the last of several pools to close lifts it.
    _lock = threading.Lock()
    _restorers: ClassVar[list[Callable[[], None]]] = []

    def __init__(self, shared: object, *, cap_threads: bool = True) -> None:
        self._cap_threads = cap_threads
        self._shared = shared
        self._finished: list[Finished[object]] = []

    def __enter__(self) -> Self:
        with self._lock:
            if self._cap_threads:
                self._restorers.append(_controller().limit(limits=1).restore_original_limits)
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            if self._cap_threads:
                restore_limits = self._restorers.pop()
                restore_limits()

    @property
    def idle(self) -> int:
        return 0 if self._finished else 1

    @property
    def running(self) -> list[object]:
        return [finished.ticket for finished in self._finished]

    def submit(self, ticket: object, function: Callable[..., object], arguments: tuple, seconds: float | None) -> None:
        started = perf_counter()
        try:
            with quietly():
                value = function(self._shared, *arguments)
        except Exception as error:
            self._finished.append(Finished(ticket, "failed", perf_counter() - started, error=describe_error(error)))
        else:
            self._finished.append(Finished(ticket, "ok", perf_counter() - started, value))

    def wait(self) -> list[Finished[object]]:
        finished, self._finished = self._finished, []
        return finished

    def expect_workers(self, seconds: float) -> None:
        """Do nothing, since it needs no workers."""

    def hurry(self, tickets: Sequence[object], seconds: float = 0) -> None:
        """Do nothing, since its calls have ended already."""
