"""Warm workers, each alone in a loky executor so that it can be killed without the others."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, Self

import joblib
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from joblib.externals.loky.backend import get_context, resource_tracker
from joblib.externals.loky.process_executor import TerminatedWorkerError

from autopipe.messages import describe_error
from autopipe.records import Status
from autopipe.workers import child
from autopipe.workers.memory import free_bytes, private_bytes

_THREAD_VARIABLES = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"]
_ENVIRONMENT = dict.fromkeys(_THREAD_VARIABLES, "1") | {"PYTHONFAULTHANDLER": ""}
_WATCH_SECONDS = 0.05
KILL_GRACE_SECONDS = 0.25  # between the soft limit and the kill


@dataclass(frozen=True, slots=True)
class Finished:
    ticket: Any
    status: Status
    seconds: float
    value: Any = None
    error: str | None = None


@dataclass(slots=True)
class _Worker:
    executor: ProcessPoolExecutor
    future: Future | None  # the call, or the loading of the shared object; None when idle
    started: float
    pid: int | None = None  # known once it has loaded
    ticket: Any = None
    kill_at: float = float("inf")


class LocalPool:
    """Calls `function(shared, *arguments)` in workers. `shared` is written once, and its arrays memory-mapped."""

    def __init__(self, size: int, shared: Any, modules: Iterable[str], memory_limit: int | None) -> None:
        self.size = size
        self.start_seconds = 0.0  # what it takes to replace a killed worker
        self._shared = shared
        self._modules = sorted(modules)
        self._memory_limit = memory_limit or max(2**29, int(0.8 * free_bytes() / size))
        self._workers: list[_Worker] = []
        self._failed_starts = 0
        self._watched_at = 0.0

    def __enter__(self) -> Self:
        self._folder = tempfile.mkdtemp(prefix="autopipe-")
        resource_tracker.register(self._folder, "folder")  # removed even if this process is killed
        try:
            joblib.dump(self._shared, os.path.join(self._folder, "shared"))
            self._replace_dead()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in list(self._workers):
            self._kill(worker)
        shutil.rmtree(self._folder, ignore_errors=True)
        resource_tracker.unregister(self._folder, "folder")

    @property
    def idle(self) -> int:
        return sum(worker.future is None for worker in self._workers)

    @property
    def ready(self) -> int:
        """The workers that have finished starting."""
        return sum(worker.pid is not None for worker in self._workers)

    @property
    def running(self) -> list[Any]:
        """The tickets of the calls under way."""
        return [worker.ticket for worker in self._workers if worker.ticket is not None]

    def submit(self, ticket: Any, function: Callable[..., Any], arguments: tuple, seconds: float | None) -> None:
        """Start a call on an idle worker. After `seconds` it is interrupted, and soon after that killed."""
        worker = next(worker for worker in self._workers if worker.future is None)
        worker.ticket, worker.started = ticket, time.monotonic()
        worker.kill_at = float("inf") if seconds is None else worker.started + seconds + KILL_GRACE_SECONDS
        try:
            worker.future = worker.executor.submit(child.run, function, arguments, seconds)
        except BrokenProcessPool as error:  # it was killed from outside while idle
            worker.future = Future()
            worker.future.set_exception(error)

    def wait(self) -> list[Finished]:
        """The calls that have ended. Returns within 50 ms, and at once when a worker falls idle."""
        self._replace_dead()
        wait([worker.future for worker in self._workers if worker.future], _WATCH_SECONDS, FIRST_COMPLETED)
        now = time.monotonic()
        if watch_memory := now > self._watched_at + _WATCH_SECONDS:
            self._watched_at = now
        ended = [self._check(worker, now, watch_memory) for worker in list(self._workers)]
        return [finished for finished in ended if finished]

    def hurry(self, tickets: list[Any], seconds: float = KILL_GRACE_SECONDS) -> None:
        """Kill these calls unless they end within `seconds`."""
        for worker in self._workers:
            if any(worker.ticket is ticket for ticket in tickets):
                worker.kill_at = min(worker.kill_at, time.monotonic() + seconds)

    def _check(self, worker: _Worker, now: float, watch_memory: bool) -> Finished | None:
        if worker.future is None:
            return None
        if worker.pid is None:
            if worker.future.done():
                self._welcome(worker, worker.future, now)
            return None
        if worker.future.done():
            status, value, error = _read(worker.future)
        elif now > worker.kill_at:
            status, value, error = "timed_out", None, "Killed at the time limit."
        elif watch_memory and private_bytes(worker.pid) > self._memory_limit:
            status, value, error = "out_of_memory", None, f"Killed above {self._memory_limit / 2**20:.0f} MiB."
        else:
            return None
        finished = Finished(worker.ticket, status, now - worker.started, value, error)
        if not worker.future.done() or isinstance(worker.future.exception(), BrokenProcessPool):
            self._kill(worker)
        worker.future = worker.ticket = None
        return finished

    def _welcome(self, worker: _Worker, loading: Future, now: float) -> None:
        if (error := loading.exception()) is None:
            worker.pid, worker.future = loading.result(), None
            self.start_seconds, self._failed_starts = now - worker.started, 0
            return
        self._kill(worker)
        self._failed_starts += 1
        if self._failed_starts > 2 * self.size + 2:
            raise RuntimeError(f"The worker processes cannot start: {describe_error(error)}") from error

    def _replace_dead(self) -> None:
        while len(self._workers) < self.size:
            executor = ProcessPoolExecutor(
                1, context=get_context("loky"), initializer=child.settle_in, initargs=(os.getpid(),), env=_ENVIRONMENT
            )
            loading = executor.submit(child.load, os.path.join(self._folder, "shared"), self._modules)
            self._workers.append(_Worker(executor, loading, time.monotonic()))

    def _kill(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        worker.executor.shutdown(wait=True, kill_workers=True)


def _read(future: Future) -> tuple[Status, Any, str | None]:
    error = future.exception()
    if isinstance(error, TerminatedWorkerError):
        exit_code = str(error).partition("exit codes of the workers are ")[2].partition("\n")[0].strip("{} ")
        return "crashed", None, f"The worker died: {exit_code or 'no exit code'}."
    if error is not None:
        return "failed", None, describe_error(error)
    in_time, value = future.result()
    return ("ok", value, None) if in_time else ("timed_out", None, "Interrupted at the time limit.")
