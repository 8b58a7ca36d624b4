"""What a pool offers, and the part that the local and the Dask pool share."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from math import inf
from typing import Generic, Protocol, TypeVar

from autopipe.records import Status

KILL_GRACE_SECONDS = 0.25  # between the soft limit and the kill
WATCH_SECONDS = 0.05
_ATTEMPTS = 3

T_co = TypeVar("T_co", covariant=True)


class WorkersLost(RuntimeError):
    """The cluster is gone for good."""


@dataclass(frozen=True)
class Finished(Generic[T_co]):
    """How a call ended. `value` is what it returned, if the status is "ok"."""

    ticket: object
    status: Status
    seconds: float
    value: T_co | None = None
    error: str | None = None


class Pool(Protocol):
    """Runs calls of `function(shared, *arguments)`, where `shared` was given when the pool was opened."""

    size: int  # how many calls it can run at once; on a cluster that changes as workers come and go
    cores_per_machine: int
    memory_limit: float  # bytes, for one call
    start_seconds: float  # how long a new worker takes to become ready; 0 until one has

    @property
    def restart_seconds(self) -> float:
        """From a time limit until the killed worker's successor is ready."""

    @property
    def idle(self) -> int:
        """How many more calls could start now."""

    @property
    def ready(self) -> int:
        """How many workers have finished starting."""

    @property
    def running(self) -> list[object]:
        """The tickets of the calls that `wait` has yet to return."""

    def submit(self, ticket: object, function: Callable[..., object], arguments: tuple, seconds: float | None) -> None:
        """Start a call, which `ticket` identifies. After `seconds` it is interrupted, and soon after that killed."""

    def wait(self) -> list[Finished[object]]:
        """Return the calls that have ended: within 50 ms, and at once when a worker falls idle."""

    def hurry(self, tickets: Sequence[object], seconds: float = KILL_GRACE_SECONDS) -> None:
        """Kill these calls unless they end within `seconds`."""

    def expect_workers(self, seconds: float) -> None:
        """Make `wait` raise `WorkersLost` once a cluster has had no workers for so long."""


@dataclass(slots=True)
class Call:
    """A submitted call, and how far it has come."""

    ticket: object
    function: Callable[..., object]
    arguments: tuple
    seconds: float | None  # for each attempt
    started: float
    kill_at: float = inf
    attempts: int = 0

    def begin_attempt(self) -> None:
        self.attempts += 1
        self.started = time.monotonic()

    def hurry(self, seconds: float) -> None:
        self.kill_at = min(self.kill_at, time.monotonic() + seconds)

    def ended(self, status: Status, value: object = None, error: str | None = None) -> Finished[object]:
        return Finished(self.ticket, status, time.monotonic() - self.started, value, error)


@dataclass(eq=False)
class Slot:
    """A place for one call at a time. It is warming up, idle, or running a call."""

    future: Future | None  # the start-up, and later each call; None when idle
    since: float = field(default_factory=time.monotonic)  # when it began to warm up
    is_ready: bool = False
    call: Call | None = None

    @property
    def is_idle(self) -> bool:
        return self.future is None

    def warm_up(self, starting: Future) -> None:
        self.future = starting
        self.call = None
        self.is_ready = False
        self.since = time.monotonic()

    def run(self, call: Call, future: Future) -> None:
        self.call = call
        self.future = future

    def free(self) -> None:
        self.future = self.call = None
        self.is_ready = True


SlotT = TypeVar("SlotT", bound=Slot)


class SlotPool(ABC, Generic[SlotT]):
    """A `Pool` that gives each call a slot, and repeats the call if its worker is taken away."""

    def __init__(self, size: int = 1, memory_limit: float = inf) -> None:
        self.size = self.cores_per_machine = size
        self.memory_limit = memory_limit
        self.start_seconds = 0.0
        self._slots: list[SlotT] = []
        self._waiting: deque[Call] = deque()
        self._patience = inf
        self._ended: list[Finished[object]] = []

    @property
    def restart_seconds(self) -> float:
        return self.start_seconds + KILL_GRACE_SECONDS

    @property
    def idle(self) -> int:
        return max(0, sum(slot.is_idle for slot in self._slots) - len(self._waiting))

    @property
    def ready(self) -> int:
        return sum(slot.is_ready for slot in self._slots)

    @property
    def running(self) -> list[object]:
        return [call.ticket for call in self._calls]

    def submit(self, ticket: object, function: Callable[..., object], arguments: tuple, seconds: float | None) -> None:
        self._waiting.append(Call(ticket, function, arguments, seconds, time.monotonic()))
        self._dispatch()

    def wait(self) -> list[Finished[object]]:
        self._tend()
        self._dispatch()
        if futures := [slot.future for slot in self._slots if slot.future]:
            wait(futures, WATCH_SECONDS, FIRST_COMPLETED)
        else:
            time.sleep(WATCH_SECONDS)
        for slot in list(self._slots):
            # Checking one slot may drop the others of its machine.
            if slot in self._slots and (finished := self._check(slot)):
                self._ended.append(finished)
        for call in [call for call in self._waiting if time.monotonic() > call.kill_at]:
            self._waiting.remove(call)
            self._ended.append(call.ended("timed_out", error="Its worker was lost, and no other was free in time."))
        ended, self._ended = self._ended, []
        return ended

    def expect_workers(self, seconds: float) -> None:
        self._patience = seconds

    def hurry(self, tickets: Sequence[object], seconds: float = KILL_GRACE_SECONDS) -> None:
        for call in self._calls:
            if any(call.ticket is ticket for ticket in tickets):
                call.hurry(seconds)

    @property
    def _calls(self) -> list[Call]:
        return [*(slot.call for slot in self._slots if slot.call), *self._waiting]

    def _dispatch(self) -> None:
        for slot in self._slots:
            if self._waiting and slot.is_idle:
                call = self._waiting.popleft()
                call.begin_attempt()
                slot.run(call, self._start(slot, call))

    def _repeat(self, call: Call, cause: str) -> None:
        """Queue a call again, a few times at most: if its worker was killed from outside, it is seldom to blame."""
        if call.attempts >= _ATTEMPTS:
            self._ended.append(call.ended("crashed", error=cause))
        else:
            self._waiting.append(call)

    @abstractmethod
    def _tend(self) -> None:
        """Replace the slots that were lost."""

    @abstractmethod
    def _start(self, slot: SlotT, call: Call) -> Future: ...

    @abstractmethod
    def _check(self, slot: SlotT) -> Finished[object] | None:
        """Look at a slot's start-up or call, and return the call's end if it has come."""
