"""Run calls in this process: for our own short, bounded work, which would be over before a worker had started."""

import threading
from collections.abc import Callable
from functools import cache
from math import inf
from time import perf_counter
from typing import Any, ClassVar, Self

from threadpoolctl import ThreadpoolController

from autopipe.execution.pool import Finished
from autopipe.messages import describe_error, quietly

_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds


class InlinePool:
    """It acts as a pool of one that is always ready, and cannot stop a call."""

    size = cores_per_machine = ready = 1
    start_seconds = restart_seconds = 0.0
    memory_limit = inf
    # The cap on threads is process-wide, so the last of several pools to close lifts it.
    _lock = threading.Lock()
    _caps: ClassVar[list[Any]] = []

    def __init__(self, shared: Any, *, cap_threads: bool = True) -> None:
        self._cap_threads = cap_threads
        self._shared = shared
        self._finished: list[Finished] = []

    def __enter__(self) -> Self:
        with self._lock:
            if self._cap_threads:
                self._caps.append(_controller().limit(limits=1))
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            if self._cap_threads:
                self._caps.pop().restore_original_limits()

    @property
    def idle(self) -> int:
        return not self._finished

    @property
    def running(self) -> list[Any]:
        return [finished.ticket for finished in self._finished]

    def submit(self, ticket: Any, function: Callable[..., Any], arguments: tuple, seconds: float | None) -> None:
        started = perf_counter()
        try:
            with quietly():
                value = function(self._shared, *arguments)
        except Exception as error:
            self._finished.append(Finished(ticket, "failed", perf_counter() - started, error=describe_error(error)))
        else:
            self._finished.append(Finished(ticket, "ok", perf_counter() - started, value))

    def wait(self) -> list[Finished]:
        finished, self._finished = self._finished, []
        return finished

    def expect_workers(self, seconds: float) -> None:
        """It needs none."""

    def hurry(self, tickets: list[Any], seconds: float = 0) -> None:
        """Its calls have ended already."""
