"""How much memory is free, how many workers fit into it, and how much a worker holds."""

import sys
from math import inf
from typing import NamedTuple

import joblib
import psutil

from autopipe.execution.quota import bytes_left_in_quota

_WORKER_BYTES = 2**29  # for the libraries, a full cache of folds, and a fit on a small table
_TABLE_COPIES = 3  # a fold's rows, their encoding, and the model's own copy
_WORKERS_SHARE = 0.8  # the rest is for the process that drives them


class FreeMemory(NamedTuple):
    """The bytes that are free on the machine, and in this process's quota."""

    machine: float
    quota: float

    @classmethod
    def now(cls) -> "FreeMemory":
        return cls(psutil.virtual_memory().available, bytes_left_in_quota())

    def share(self, threads: int, threads_on_machine: int) -> float:
        """Give the part that is due to a Dask worker with so many threads, of all those on its machine."""
        # Others on the machine may have quotas of their own. Those under ours are on the cores that we may use.
        threads_in_quota = max(threads, min(threads_on_machine, joblib.cpu_count()))
        return threads * min(self.machine / threads_on_machine, self.quota / threads_in_quota)


def free_bytes() -> float:
    """Return the machine's available memory, or less under a quota."""
    return min(FreeMemory.now())


def workers_that_fit(wanted: int, free: float, memory_limit: float | None, table_bytes: int = 0) -> int:
    """Count how many of the wanted workers `free` bytes have room for. There is always one."""
    each = min(_WORKER_BYTES + _TABLE_COPIES * table_bytes, memory_limit or inf)
    return max(1, min(wanted, int(_WORKERS_SHARE * free / each)))


def default_limit(n_workers: int, free: float) -> int:
    """Divide most of the free memory among the workers."""
    return max(_WORKER_BYTES, int(_WORKERS_SHARE * free / n_workers))


def private_bytes(pid: int, mapped_bytes: int = 0) -> int:
    """Return the memory that a process shares with no other, or 0 if it is gone.

    `mapped_bytes` is the size of the table that all workers map, which is in the resident size of each.
    """
    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.Error:
        return 0
    if sys.platform == "linux":
        return memory.rss - memory.shared
    if sys.platform == "win32":  # where `vms` is private memory, including what was never touched
        return min(memory.rss, memory.vms)
    return max(1, memory.rss - mapped_bytes)  # macOS tells shared from private memory only to root
