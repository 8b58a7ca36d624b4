"""Warm workers, each alone in a loky executor so that it can be killed without the others."""

import multiprocessing
import os
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import Any, Self

import psutil
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from joblib.externals.loky.backend import get_context
from joblib.externals.loky.process_executor import TerminatedWorkerError

from autopipe.execution import child
from autopipe.execution.memory import default_limit, private_bytes
from autopipe.execution.pool import KILL_GRACE_SECONDS, WATCH_SECONDS, Call, Finished, Slot, SlotPool
from autopipe.messages import describe_error

_THREAD_VARIABLES = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"]
_ENVIRONMENT = dict.fromkeys(_THREAD_VARIABLES, "1") | {"PYTHONFAULTHANDLER": ""}
_GONE_WATCHES = 10  # loky's time to report a dead worker, which it fails to do if half a result was sent
_SPAWNING = threading.Lock()


@dataclass(eq=False, kw_only=True)
class _Worker(Slot):
    executor: ProcessPoolExecutor
    pid: int = 0  # known once it is ready
    watched_at: float = 0.0
    times_gone: int = 0


class LocalPool(SlotPool[_Worker]):
    """`path` is that of a `shared_file`."""

    def __init__(self, size: int, path: str, modules: Iterable[str], memory_limit: float | None) -> None:
        super().__init__()
        self.size = self.cores_per_machine = size
        self.memory_limit = memory_limit or default_limit(size)
        self._loading = path, sorted(modules)
        self._failed_starts = 0

    def __enter__(self) -> Self:
        try:
            self._tend()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in list(self._slots):
            self._kill(worker)

    def _tend(self) -> None:
        while len(self._slots) < self.size:
            executor = ProcessPoolExecutor(
                1, context=get_context("loky"), initializer=child.settle_in, initargs=(os.getpid(),), env=_ENVIRONMENT
            )
            # A daemon, such as a Dask worker, may have no children lest they outlive it. Ours watch their parent.
            with _SPAWNING:
                process = multiprocessing.current_process()
                was_daemon, process.daemon = process.daemon, False
                try:
                    loading = executor.submit(child.load, *self._loading)
                finally:
                    process.daemon = was_daemon
            self._slots.append(_Worker(executor=executor, future=loading, since=time.monotonic()))

    def _start(self, worker: _Worker, call: Call) -> Future:
        try:
            return worker.executor.submit(child.run, call.function, call.arguments, call.seconds)
        except BrokenProcessPool as error:  # it was killed from outside while idle
            future: Future = Future()
            future.set_exception(error)
            return future

    def _check(self, worker: _Worker) -> Finished | None:
        future, call, now = worker.future, worker.call, time.monotonic()
        if future is None or call is None:
            if future is not None and future.done():
                self._welcome(worker, future)
            return None
        if future.done():
            return self._read(worker, future, call)
        finished = None
        if now > min(call.kill_at, call.started + (call.seconds or inf) + KILL_GRACE_SECONDS):
            finished = call.ended("timed_out", error="Killed at the time limit.")
        elif now > worker.watched_at + WATCH_SECONDS:
            held, worker.watched_at = private_bytes(worker.pid), now
            worker.times_gone += not held
            if held > self.memory_limit:
                finished = call.ended("out_of_memory", error=f"Killed above {self.memory_limit / 2**20:.0f} MiB.")
            elif worker.times_gone > _GONE_WATCHES:
                self._kill(worker)
                self._repeat(call, "The worker died while it sent its result.")
        if finished:
            self._kill(worker)
        return finished

    def _read(self, worker: _Worker, future: Future, call: Call) -> Finished | None:
        error, worker.future, worker.call = future.exception(), None, None
        if isinstance(error, BrokenProcessPool):
            self._kill(worker)
        if isinstance(error, TerminatedWorkerError):
            exit_code = str(error).partition("exit codes of the workers are ")[2].partition("\n")[0].strip("{} ")
            cause = f"The worker died: {exit_code or 'no exit code'}."
            if exit_code and not exit_code.startswith(("SIGKILL", "SIGTERM")):
                return call.ended("crashed", error=cause)
            self._repeat(call, cause)
            return None
        if isinstance(error, BrokenProcessPool) and error.__cause__:  # the worker's traceback, as text
            return call.ended("failed", error=str(error.__cause__).strip('"\n').rpartition("\n")[2])
        if error is not None:
            return call.ended("failed", error=describe_error(error))
        in_time, value = future.result()
        return call.ended("ok", value) if in_time else call.ended("timed_out", error="Interrupted at the time limit.")

    def _welcome(self, worker: _Worker, loading: Future) -> None:
        if (error := loading.exception()) is None:
            worker.pid, worker.future, worker.is_ready = loading.result(), None, True
            self.start_seconds, self._failed_starts = time.monotonic() - worker.since, 0
            return
        self._kill(worker)
        self._failed_starts += 1
        if self._failed_starts > 2 * self.size + 4:
            raise RuntimeError(f"The worker processes cannot start: {describe_error(error)}") from error

    def _kill(self, worker: _Worker) -> None:
        self._slots.remove(worker)
        executor: Any = worker.executor
        if worker.call is not None:
            # Loky's thread may be stuck on half a result. Once no end can write, it reads an end of file.
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(worker.pid)
                for member in (*process.children(recursive=True), process):
                    member.kill()
            executor._result_queue._writer.close()
        executor.shutdown(wait=True, kill_workers=True)
