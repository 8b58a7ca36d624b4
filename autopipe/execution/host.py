"""What runs on a Dask worker. Dask cannot stop a task, so each thread drives a child that can be killed."""

import threading
import time
from contextlib import ExitStack
from typing import Any

import cloudpickle
from distributed import get_worker

from autopipe.execution.local import LocalPool
from autopipe.execution.memory import default_limit
from autopipe.execution.pool import Finished
from autopipe.execution.shared import shared_file

_LEASE_SECONDS = 0.05
_hosts: dict[str, "_Host"] = {}


class _Host:
    def __init__(self, shared: bytes, slots: int, modules: list[str], memory_limit: float) -> None:
        self.resources, self.is_closed = ExitStack(), False
        path = self.resources.enter_context(shared_file(shared))
        self.slots = [(LocalPool(1, path, modules, memory_limit), threading.Lock()) for _ in range(slots)]

    def close(self) -> None:
        self.is_closed = True
        with self.resources:
            for pool, lock in self.slots:
                with lock:
                    pool.__exit__()


def open_host(name: str, shared: bytes, slots: int, modules: list[str], memory_limit: float | None) -> float:
    """It gives the memory limit. The children last as long as Dask keeps that: until the client lets go, or dies."""
    worker, memory_limit = get_worker(), memory_limit or default_limit(slots)
    task, _hosts[name] = worker.state.tasks[worker.get_current_task()], _Host(shared, slots, modules, memory_limit)

    def close_when_released() -> None:
        while task.state in ("executing", "memory") and worker.status.name not in ("closed", "failed"):
            time.sleep(_LEASE_SECONDS)
        _hosts.pop(name).close()

    threading.Thread(target=close_when_released, daemon=True).start()
    return memory_limit


def run_in_child(name: str, slot: int, call: bytes | None, seconds: float | None) -> tuple[Finished | None, bool]:
    """The call's end, and whether the child survived. With no call, it only waits until the child is ready."""
    host, worker = _hosts[name], get_worker()
    task, (pool, lock) = worker.state.tasks[worker.get_current_task()], host.slots[slot]

    def is_unwanted() -> bool:
        return host.is_closed or task.state == "cancelled"

    with lock:
        while not pool.idle and not is_unwanted():
            pool.wait()
        if call is None or is_unwanted():
            return None, bool(pool.idle)
        pool.submit(None, _call_pickled, (call,), seconds)
        while not (finished := pool.wait()):
            if is_unwanted():
                pool.hurry(pool.running, 0)
        return finished[0], bool(pool.idle)


def _call_pickled(shared: Any, call: bytes) -> bytes:
    """Only the child opens the call and the result, so the Dask worker never runs the user's code."""
    function, arguments = cloudpickle.loads(call)
    return cloudpickle.dumps(function(shared, *arguments))
