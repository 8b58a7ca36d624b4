"""A pool of processes on this machine, each alone in a loky executor so that it can be killed without the others."""

import io
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from math import inf
from typing import Self

import psutil
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from joblib.externals.loky.backend import get_context
from joblib.externals.loky.process_executor import TerminatedWorkerError

from autopipe import private_apis
from autopipe.execution import child
from autopipe.execution.exit_codes import describe_exit, was_killed_from_outside
from autopipe.execution.imports import ImportPaths
from autopipe.execution.memory import private_bytes
from autopipe.execution.pool import KILL_GRACE_SECONDS, WATCH_SECONDS, Call, Finished, Slot, SlotPool
from autopipe.messages import describe_error

_THREAD_VARIABLES = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"]
_ENVIRONMENT = dict.fromkeys(_THREAD_VARIABLES, "1") | {"PYTHONFAULTHANDLER": ""}
_GONE_WATCHES = 10  # loky's time to report a dead worker, which it fails to do if half a result was sent
_UNLOAD_SECONDS = 2.0
_SPAWNING = threading.Lock()


@contextmanager
def _able_to_spawn() -> Iterator[None]:
    """Lift, for the block, what would keep this process from starting another."""
    with _SPAWNING, ExitStack() as restore:
        # A daemon, such as a Dask worker, may have no children lest they outlive it. Ours watch their parent.
        parent = multiprocessing.current_process()
        restore.callback(setattr, parent, "daemon", parent.daemon)
        parent.daemon = False
        # Loky flushes both streams first, which fails once the reader of a pipe has left.
        for stream, redirect in (sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr):
            try:
                stream.flush()
            except (OSError, ValueError, AttributeError):
                restore.enter_context(redirect(io.StringIO()))
        yield


class _Worker(Slot):
    """A slot that is one process. It starts by loading the shared file at `path`."""

    def __init__(self, path: str, modules: list[str]) -> None:
        parent = os.getpid(), ImportPaths.of_this_process()
        self.executor = ProcessPoolExecutor(
            1, context=get_context("loky"), initializer=child.set_up, initargs=parent, env=_ENVIRONMENT
        )
        self.pid = 0  # known once it is ready
        self.start_seconds = 0.0
        self.watched_at = 0.0
        self.times_gone = 0
        with _able_to_spawn():
            super().__init__(self.submit(child.load, path, modules))
        self.process = private_apis.worker_process(self.executor)

    def submit(self, function: Callable[..., object], *arguments: object) -> Future:
        try:
            return self.executor.submit(function, *arguments)
        except BrokenProcessPool as error:  # it was killed from outside while idle
            future: Future = Future()
            future.set_exception(error)
            return future

    def loaded(self, pid: int) -> None:
        """Become ready. Only the first load is timed, since a later one says nothing of what a restart takes."""
        self.pid = pid
        self.start_seconds = self.start_seconds or time.monotonic() - self.since
        self.free()

    def watch_memory(self, mapped_bytes: int) -> int:
        """Return the bytes that it holds, or 0 if it was measured a moment ago."""
        if time.monotonic() <= self.watched_at + WATCH_SECONDS:
            return 0
        self.watched_at = time.monotonic()
        held = private_bytes(self.pid, mapped_bytes)
        self.times_gone = 0 if held else self.times_gone + 1
        return held

    def kill(self) -> None:
        if self.call is not None:
            # Loky's thread may be stuck on half a result. Once no end can write, it reads an end of file.
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(self.pid)
                for member in (*process.children(recursive=True), process):
                    member.kill()
            private_apis.close_result_pipe(self.executor)
        self.executor.shutdown(wait=True, kill_workers=True)


class WarmWorkers:
    """Keeps idle workers alive from one local pool to the next, so that only the first pays for starting them.

    Use it as a context manager, and pass it to each `open_pool`. Leaving the block kills what is left.
    """

    def __init__(self) -> None:
        self._workers: list[_Worker] = []
        self._is_open = False

    def __enter__(self) -> Self:
        self._is_open = True
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_open = False
        while self._workers:
            self._workers.pop().kill()

    def held_bytes(self) -> int:
        """Measure the memory of the workers that are kept, which is there for the next pool too."""
        return sum(private_bytes(worker.pid) for worker in self._workers)

    def take(self, path: str, modules: list[str]) -> _Worker:
        """Hand out a worker that is loading this shared file: one that was kept, or else a new one."""
        if not self._workers:
            return _Worker(path, modules)
        worker = self._workers.pop()
        worker.warm_up(worker.submit(child.load, path, modules))
        return worker

    def keep(self, workers: list[_Worker]) -> None:
        """Keep workers for the next pool, without their data. One is killed if it is busy, or outside the block."""
        unloading = []
        for worker in workers:
            if self._is_open and worker.is_idle:
                self._workers.append(worker)
                unloading.append(worker.submit(child.unload))
            else:
                worker.kill()
        wait(unloading, _UNLOAD_SECONDS)


class LocalPool(SlotPool[_Worker]):
    """Runs calls in `size` processes, which load the `shared_file` at `path`."""

    def __init__(
        self, size: int, path: str, modules: Iterable[str], memory_limit: float, warm: WarmWorkers | None = None
    ) -> None:
        super().__init__(size, memory_limit)
        self._path = path
        self._mapped_bytes = os.path.getsize(path)
        self._modules = sorted(modules)
        self._warm = warm or WarmWorkers()  # one that is never entered keeps nothing
        self._failed_starts = 0

    def __enter__(self) -> Self:
        try:
            self._tend()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        workers, self._slots = self._slots, []
        self._warm.keep(workers)

    def _tend(self) -> None:
        while len(self._slots) < self.size:
            self._slots.append(self._warm.take(self._path, self._modules))

    def _start(self, worker: _Worker, call: Call) -> Future:
        return worker.submit(child.run, call.function, call.arguments, call.seconds)

    def _check(self, worker: _Worker) -> Finished[object] | None:
        if worker.future is None or not worker.future.done():
            return self._enforce_limits(worker, worker.call) if worker.call else None
        if worker.call:
            return self._read_result(worker, worker.future, worker.call)
        self._finish_loading(worker, worker.future)
        return None

    def _enforce_limits(self, worker: _Worker, call: Call) -> Finished[object] | None:
        hard_limit = call.started + (call.seconds or inf) + KILL_GRACE_SECONDS
        if time.monotonic() > min(call.kill_at, hard_limit):
            finished = call.ended("timed_out", error="Killed at the time limit.")
        elif worker.watch_memory(self._mapped_bytes) > self.memory_limit:
            finished = call.ended("out_of_memory", error=f"Killed above {self.memory_limit / 2**20:.0f} MiB.")
        elif worker.times_gone > _GONE_WATCHES:
            finished = None
            self._repeat(call, "The worker died while it sent its result.")
        else:
            return None
        self._kill(worker)
        return finished

    def _read_result(self, worker: _Worker, future: Future, call: Call) -> Finished[object] | None:
        worker.free()
        error = future.exception()
        if isinstance(error, BrokenProcessPool):
            self._kill(worker)
        if isinstance(error, TerminatedWorkerError):
            exit_code = worker.process.exitcode if worker.process else None
            cause = f"The worker died: {describe_exit(exit_code)}."
            if not was_killed_from_outside(exit_code):
                return call.ended("crashed", error=cause)
            self._repeat(call, cause)
            return None
        if isinstance(error, BrokenProcessPool) and error.__cause__:
            traceback = str(error.__cause__).strip('"\n')
            return call.ended("failed", error=traceback.rpartition("\n")[2])
        if error is not None:
            return call.ended("failed", error=describe_error(error))
        in_time, value = future.result()
        return call.ended("ok", value) if in_time else call.ended("timed_out", error="Interrupted at the time limit.")

    def _finish_loading(self, worker: _Worker, loading: Future) -> None:
        error = loading.exception()
        if error is None:
            worker.loaded(loading.result())
            self.start_seconds = worker.start_seconds
            self._failed_starts = 0
            return
        self._kill(worker)
        self._failed_starts += 1
        if self._failed_starts > 2 * self.size + 4:
            raise RuntimeError(f"The worker processes cannot start: {describe_error(error)}") from error

    def _kill(self, worker: _Worker) -> None:
        self._slots.remove(worker)
        worker.kill()
