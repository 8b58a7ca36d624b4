"""Run calls in killable processes, here or on a Dask cluster."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from autopipe.execution.inline import InlinePool
from autopipe.execution.local import LocalPool, WarmWorkers
from autopipe.execution.memory import default_limit, free_bytes, workers_that_fit
from autopipe.execution.pool import Finished, Pool, WorkersLost
from autopipe.execution.shared import shared_file
from autopipe.messages import warn

__all__ = ["Finished", "InlinePool", "Pool", "WarmWorkers", "WorkersLost", "open_pool"]


@contextmanager
def open_pool(
    shared: object,
    modules: Iterable[str],
    *,
    size: int,
    memory_limit: float | None,
    size_is_default: bool = False,
    use_dask: bool = False,
    warm: WarmWorkers | None = None,
) -> Iterator[Pool]:
    """Start a pool whose calls get `shared` as their first argument, and close it after the block.

    `modules` are imported as each worker starts, so that no call is timed for it. A local pool takes its
    workers from `warm`, and leaves the idle ones there when it closes. A Dask pool ignores `warm`.

    There are fewer than `size` workers if the memory has no room for them. A size that the user chose is
    cut with a warning, and only if they would not fit even with a small table.
    """
    if not use_dask:
        warm = warm or WarmWorkers()  # one that is never entered keeps nothing
        with shared_file(shared) as path:
            free = free_bytes() + warm.held_bytes()
            n_workers = workers_that_fit(size, free, memory_limit, os.path.getsize(path) if size_is_default else 0)
            if n_workers < size and not size_is_default:
                warn(f"n_jobs is {size}, but the {free / 2**30:.1f} GiB of free memory has room for only {n_workers}.")
            with LocalPool(n_workers, path, modules, memory_limit or default_limit(n_workers, free), warm) as pool:
                yield pool
        return
    if find_spec("distributed") is None:
        raise ValueError("use_dask=True needs Dask: pip install distributed.")
    from autopipe.execution.cluster import DaskPool, client_or_local

    with client_or_local(size) as client, DaskPool(client, shared, modules, memory_limit) as cluster_pool:
        yield cluster_pool
