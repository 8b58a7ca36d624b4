"""Run calls in killable processes, here or on a Dask cluster."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from autopipe.execution.inline import InlinePool
from autopipe.execution.local import LocalPool, WarmWorkers
from autopipe.execution.pool import Finished, Pool, WorkersLost
from autopipe.execution.shared import shared_file

__all__ = ["Finished", "InlinePool", "Pool", "WarmWorkers", "WorkersLost", "open_pool"]


@contextmanager
def open_pool(
    shared: object,
    modules: Iterable[str],
    *,
    size: int,
    memory_limit: float | None,
    use_dask: bool = False,
    warm: WarmWorkers | None = None,
) -> Iterator[Pool]:
    """Start a pool whose calls get `shared` as their first argument, and close it after the block.

    `modules` are imported as each worker starts, so that no call is timed for it. A local pool takes its
    workers from `warm`, and leaves the idle ones there when it closes. A Dask pool ignores `warm`.
    """
    if not use_dask:
        with shared_file(shared) as path, LocalPool(size, path, modules, memory_limit, warm) as pool:
            yield pool
        return
    if find_spec("distributed") is None:
        raise ValueError("use_dask=True needs Dask: pip install distributed.")
    from autopipe.execution.cluster import DaskPool, client_or_local

    with client_or_local(size) as client, DaskPool(client, shared, modules, memory_limit) as cluster_pool:
        yield cluster_pool
