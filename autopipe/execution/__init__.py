"""Run calls in killable processes, here or on a Dask cluster."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from autopipe.execution.inline import InlinePool
from autopipe.execution.local import LocalPool
from autopipe.execution.pool import Finished, SlotPool, WorkersLost
from autopipe.execution.shared import shared_file

__all__ = ["Finished", "InlinePool", "Pool", "WorkersLost", "open_pool"]

Pool = SlotPool | InlinePool


@contextmanager
def open_pool(
    shared: Any, modules: Iterable[str], *, size: int, memory_limit: float | None, use_dask: bool = False
) -> Iterator[Pool]:
    """`modules` are imported as each worker starts, so that no call is timed for it."""
    if not use_dask:
        with shared_file(shared) as path, LocalPool(size, path, modules, memory_limit) as pool:
            yield pool
        return
    if find_spec("distributed") is None:
        raise ValueError("use_dask=True needs Dask: pip install distributed.")
    from autopipe.execution.cluster import DaskPool, client_or_local

    with client_or_local(size) as client, DaskPool(client, shared, modules, memory_limit) as cluster_pool:
        yield cluster_pool
