"""What runs on a Dask worker. Dask cannot stop a task, so each thread drives a child that can be killed."""

import threading
import time
from contextlib import ExitStack

import cloudpickle
from distributed import get_worker

from autopipe.execution.local import LocalPool
from autopipe.execution.memory import default_limit
from autopipe.execution.pool import Finished
from autopipe.execution.shared import shared_file

_LEASE_SECONDS = 0.05
_hosts: dict[str, "_Host"] = {}

ChildReply = tuple[Finished[object] | None, bool]  # how the call ended, and whether the child survived


class _Host:
    """The children of one search on one Dask worker: a pool of one for each thread."""

    def __init__(self, shared: bytes, slots: int, modules: list[str], memory_limit: float) -> None:
        self.resources = ExitStack()
        self.is_closed = False
        path = self.resources.enter_context(shared_file(shared))
        self.slots = [(LocalPool(1, path, modules, memory_limit), threading.Lock()) for _ in range(slots)]

    def close(self) -> None:
        self.is_closed = True
        with self.resources:
            for pool, lock in self.slots:
                with lock:
                    pool.__exit__()


def open_host(name: str, shared: bytes, slots: int, modules: list[str], memory_limit: float | None) -> float:
    """Prepare a child for each slot, and return their memory limit.

    The children last as long as Dask keeps this result: until the client lets go of it, or dies.
    """
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    memory_limit = memory_limit or default_limit(slots)
    _hosts[name] = _Host(shared, slots, modules, memory_limit)

    def close_when_released() -> None:
        while task.state in ("executing", "memory") and worker.status.name not in ("closed", "failed"):
            time.sleep(_LEASE_SECONDS)
        _hosts.pop(name).close()

    threading.Thread(target=close_when_released, daemon=True).start()
    return memory_limit


def run_in_child(name: str, slot: int, call: bytes | None, seconds: float | None) -> ChildReply:
    """Run a pickled call in a slot's child. With no call, only wait until the child is ready."""
    host = _hosts[name]
    pool, lock = host.slots[slot]
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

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


def _call_pickled(shared: object, call: bytes) -> bytes:
    """Unpickle and run a call, and pickle its result, so that the Dask worker never runs the user's code."""
    function, arguments = cloudpickle.loads(call)
    return cloudpickle.dumps(function(shared, *arguments))
