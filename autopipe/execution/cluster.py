"""A pool on a Dask cluster, with a slot for each thread of each worker.

Everything that talks to the cluster is a coroutine on the client's own loop, so a slow or
lost machine never holds up the search's clock.
"""

import asyncio
import io
import time
import uuid
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Self

import cloudpickle
import joblib
from distributed import Client, LocalCluster, default_client
from distributed import Future as DaskFuture
from distributed.comm import get_address_host
from tornado.platform.asyncio import BaseAsyncIOLoop

from autopipe.execution import host
from autopipe.execution.pool import Call, Finished, Slot, SlotPool, WorkersLost
from autopipe.messages import describe_error, warn

_POLL_SECONDS = 0.2
_MAX_START_SECONDS = 3.0  # any more was spent on the data or in a queue, which a restart does not repeat
_ATTEMPTS_PER_WORKER = 3
_NO_WORKERS_WARNING_SECONDS = 20


@contextmanager
def client_or_local(n_jobs: int) -> Iterator[Client]:
    """Yield the user's Dask client, or else that of a cluster inside this process."""
    try:
        client = default_client()
    except ValueError:
        client = None
    if client is not None:
        if client.asynchronous:
            raise ValueError("use_dask=True needs a blocking Client. Call fit in a thread, outside the client's loop.")
        yield client
        return
    # Its threads only wait for child processes, so one worker inside this process is enough.
    private = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    settings = {"processes": False, "memory_limit": 0, "scheduler_kwargs": {"dashboard": False}, **private}
    with (
        LocalCluster(n_workers=1, threads_per_worker=n_jobs, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@dataclass(eq=False)
class _Machine:
    """A Dask worker on which a host of children is open, or opening."""

    address: str
    name: str
    n_threads: int
    opening: Future  # gives the lease's Dask future, and its `Capacity`


class _Thread(Slot):
    """A slot that is one thread of a Dask worker."""

    def __init__(self, machine: _Machine, index: int, starting: Future) -> None:
        super().__init__(starting)
        self.machine = machine
        self.index = index


class DaskPool(SlotPool[_Thread]):
    """Runs calls on the client's workers, as they come and go. `shared` goes to each machine once."""

    def __init__(self, client: Client, shared: object, modules: Iterable[str], memory_limit: float | None) -> None:
        super().__init__()
        self.client = client
        buffer = io.BytesIO()
        joblib.dump(shared, buffer)
        self._shared = buffer.getvalue()
        self._modules = sorted(modules)
        self._given_limit = memory_limit
        self._scattered: DaskFuture | None = None
        self._scattering = asyncio.Lock()
        self._threads: dict[str, int] = {}  # of each worker that is running, and not paused
        self._machines: dict[str, _Machine] = {}
        self._failures: Counter[str] = Counter()
        self._cause = ""
        self._has_warned = False
        self._had_workers_at = time.monotonic()

    def __enter__(self) -> Self:
        self._polling = self._on_loop(self._poll_workers())
        return self

    def __exit__(self, *exception: object) -> None:
        self._polling.cancel()
        for machine in list(self._machines.values()):
            self._drop(machine)
        if self._scattered is not None:
            self._scattered.release()

    def _tend(self) -> None:
        if self._polling.done():
            raise WorkersLost("The Dask scheduler was lost.")
        threads = {address: n for address, n in self._threads.items() if self._failures[address] < _ATTEMPTS_PER_WORKER}
        if self._threads and not threads:
            raise RuntimeError(f"No Dask worker can run autopipe. Is the same version installed on each? {self._cause}")
        for address in self._machines.keys() - threads.keys():
            self._drop(self._machines[address])
        for address in threads.keys() - self._machines.keys():
            name = f"autopipe-{uuid.uuid4()}"
            machine = _Machine(
                address, name, threads[address], self._on_loop(self._open(address, name, threads[address]))
            )
            self._machines[address] = machine
            self._slots += [_Thread(machine, i, self._warm(machine, i)) for i in range(threads[address])]
        self.size = max(1, self.ready)
        self.cores_per_machine = min(threads.values(), default=1)
        now = time.monotonic()
        if threads and self.client.status == "running":
            self._had_workers_at = now
            self._has_warned = False
        elif now > self._had_workers_at + self._patience:
            raise WorkersLost("The Dask cluster has no workers.")
        elif now > self._had_workers_at + _NO_WORKERS_WARNING_SECONDS and not self._has_warned:
            self._has_warned = True
            warn("The Dask cluster has no workers. The search waits for one to join.")

    def _start(self, slot: _Thread, call: Call) -> Future:
        """Send a call to its slot. The worker keeps the time limit, since other users' tasks may come first."""
        try:
            pickled = cloudpickle.dumps((call.function, call.arguments))
        except Exception as error:
            future: Future = Future()
            future.set_result((call.ended("failed", error=describe_error(error)), True))
            return future
        return self._on_loop(self._in_child(slot.machine, slot.index, pickled, call.seconds))

    def _check(self, slot: _Thread) -> Finished[object] | None:
        future, call = slot.future, slot.call
        if future is None:
            return None
        if not future.done():
            if call is None or time.monotonic() <= call.kill_at:
                return None
            future.cancel()
            self._rewarm(slot)
            return call.ended("timed_out", error="Killed at the time limit.")
        if future.cancelled() or future.exception():
            error = None if future.cancelled() else future.exception()
            self._cause = describe_error(error) if error else "Its task was cancelled."
            self._failures[slot.machine.address] += 1
            self._drop(slot.machine)
            return None
        finished, has_child = future.result()
        if not slot.is_ready:
            _, capacity = slot.machine.opening.result()
            if slot.index >= capacity.children:
                self._slots.remove(slot)
                return None
            self.start_seconds = min(time.monotonic() - slot.since, _MAX_START_SECONDS)
            self.memory_limit = min(self.memory_limit, capacity.memory_limit)
        if has_child:
            slot.free()
        else:
            self._rewarm(slot)
        if call is not None and finished is None:
            self._repeat(call, "Its Dask worker closed.")
        if call is None or finished is None:
            return None
        self._failures[slot.machine.address] = 0
        try:
            value = None if finished.value is None else cloudpickle.loads(finished.value)
        except Exception as error:
            return call.ended("failed", error=describe_error(error))
        return replace(finished, ticket=call.ticket, value=value)

    def _rewarm(self, slot: _Thread) -> None:
        slot.warm_up(self._warm(slot.machine, slot.index))

    def _drop(self, machine: _Machine) -> None:
        del self._machines[machine.address]
        for slot in [slot for slot in self._slots if slot.machine is machine]:
            self._slots.remove(slot)
            if slot.future:
                slot.future.cancel()
            if slot.call:
                self._repeat(slot.call, "Each Dask worker that ran it was lost.")
        if not machine.opening.cancel() and not machine.opening.exception():
            machine.opening.result()[0].release()

    def _warm(self, machine: _Machine, index: int) -> Future:
        return self._on_loop(self._in_child(machine, index, None, None))

    def _count_threads(self, address: str, n_threads: int) -> host.Threads:
        """Count a worker's threads together with those of the others on its machine."""
        threads = self._threads | {address: n_threads}
        here = get_address_host(address)
        return host.Threads(n_threads, sum(n for other, n in threads.items() if get_address_host(other) == here))

    def _on_loop(self, coroutine: Coroutine) -> Future:
        assert isinstance(self.client.loop, BaseAsyncIOLoop)
        return asyncio.run_coroutine_threadsafe(coroutine, self.client.loop.asyncio_loop)

    async def _poll_workers(self) -> None:
        while self.client.status in ("running", "connecting"):
            with suppress(OSError, AttributeError, TimeoutError):  # while the client reconnects
                self._threads = await asyncio.wait_for(self.client.scheduler.ncores_running(), 10)
            await asyncio.sleep(_POLL_SECONDS)

    async def _open(self, address: str, name: str, n_threads: int) -> tuple[DaskFuture, object]:
        async with self._scattering:
            if self._scattered is None or self._scattered.status != "finished":
                [self._scattered] = await self.client.scatter([self._shared], workers=[address], hash=False)
        threads = self._count_threads(address, n_threads)
        lease = self._task(address, host.open_host, name, self._scattered, self._modules, self._given_limit, threads)
        try:
            return lease, await _result_of(lease)
        except BaseException:
            lease.release()
            raise

    async def _in_child(self, machine: _Machine, index: int, call: bytes | None, seconds: float | None) -> object:
        _, capacity = await asyncio.shield(asyncio.wrap_future(machine.opening))
        if index >= capacity.children:
            return None, False
        threads = self._count_threads(machine.address, machine.n_threads)
        task = self._task(machine.address, host.run_in_child, machine.name, index, call, seconds, threads)
        try:
            return await _result_of(task)
        finally:
            task.release()

    def _task(self, address: str, function: Callable[..., object], *arguments: object) -> DaskFuture:
        return self.client.submit(function, *arguments, workers=[address], allow_other_workers=False, pure=False)


async def _result_of(task: DaskFuture) -> object:
    """Await a task, shielded: a client's waiters share one gather, so cancelling one would break all later ones."""
    waiting = asyncio.ensure_future(task)
    waiting.add_done_callback(lambda done: done.cancelled() or done.exception())  # or asyncio logs it as unread
    return await asyncio.shield(waiting)
