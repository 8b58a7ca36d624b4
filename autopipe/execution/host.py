"""What runs on a Dask worker. Dask cannot stop a task, so each thread drives a child that can be killed."""

import threading
import time
from contextlib import ExitStack
from math import inf
from typing import NamedTuple

from distributed import get_worker

from autopipe.execution.child import call_pickled
from autopipe.execution.local import LocalPool
from autopipe.execution.memory import FreeMemory, default_limit, workers_that_fit
from autopipe.execution.pool import Finished
from autopipe.execution.shared import shared_file

_LEASE_SECONDS = 0.05
_hosts: dict[str, "_Host"] = {}

ChildReply = tuple[Finished[object] | None, bool]  # how the call ended, and whether the child survived


class Threads(NamedTuple):
    """How many threads a Dask worker has, and how many all those on its machine have together."""

    of_worker: int
    of_machine: int


class Capacity(NamedTuple):
    """How many children a Dask worker has room for, and the memory limit of each."""

    children: int
    memory_limit: float


class _Host:
    """The children of one search on one Dask worker: a pool of one for each thread that has room for it."""

    def __init__(self, shared: bytes, modules: list[str], memory_limit: float | None, threads: Threads) -> None:
        self.resources = ExitStack()
        self.is_closed = False
        path = self.resources.enter_context(shared_file(shared))
        self._given_limit = memory_limit
        self._free = FreeMemory.now()
        self._dask_limit = get_worker().memory_manager.memory_limit or inf
        n_children = workers_that_fit(threads.of_worker, self._share(threads), memory_limit)
        self.slots = [(LocalPool(1, path, modules, inf), threading.Lock()) for _ in range(n_children)]

    def memory_limit(self, threads: Threads) -> float:
        """Give each child's limit, which falls as other Dask workers join the same machine."""
        return self._given_limit or default_limit(len(self.slots), self._share(threads))

    def _share(self, threads: Threads) -> float:
        return min(self._dask_limit, self._free.share(threads.of_worker, threads.of_machine))

    def close(self) -> None:
        self.is_closed = True
        with self.resources:
            for pool, lock in self.slots:
                with lock:
                    pool.__exit__()


def open_host(name: str, shared: bytes, modules: list[str], memory_limit: float | None, threads: Threads) -> Capacity:
    """Prepare a child for each thread, as far as the memory allows.

    The children last as long as Dask keeps this result: until the client lets go of it, or dies.
    """
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    host = _hosts[name] = _Host(shared, modules, memory_limit, threads)

    def close_when_released() -> None:
        while task.state in ("executing", "memory") and worker.status.name not in ("closed", "failed"):
            time.sleep(_LEASE_SECONDS)
        _hosts.pop(name).close()

    threading.Thread(target=close_when_released, daemon=True).start()
    return Capacity(len(host.slots), host.memory_limit(threads))


def run_in_child(name: str, slot: int, call: bytes | None, seconds: float | None, threads: Threads) -> ChildReply:
    """Run a pickled call in a slot's child. With no call, only wait until the child is ready."""
    host = _hosts[name]
    pool, lock = host.slots[slot]
    pool.memory_limit = host.memory_limit(threads)
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def is_unwanted() -> bool:
        return host.is_closed or task.state == "cancelled"

    with lock:
        while not pool.idle and not is_unwanted():
            pool.wait()
        if call is None or is_unwanted():
            return None, bool(pool.idle)
        pool.submit(None, call_pickled, (call,), seconds)
        while not (finished := pool.wait()):
            if is_unwanted():
                pool.hurry(pool.running, 0)
        return finished[0], bool(pool.idle)
