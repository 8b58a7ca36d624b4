"""What every pool does: give each call a slot, watch its time limit, and repeat it if its worker was taken away."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from math import inf
from typing import Any, Generic, Self, TypeVar

from autopipe.records import Status

KILL_GRACE_SECONDS = 0.25  # between the soft limit and the kill
WATCH_SECONDS = 0.05
_ATTEMPTS = 3


class WorkersLost(RuntimeError):
    """The cluster is gone for good."""


@dataclass(frozen=True, slots=True)
class Finished:
    ticket: Any
    status: Status
    seconds: float
    value: Any = None
    error: str | None = None


@dataclass(slots=True)
class Call:
    ticket: Any
    function: Callable[..., Any]
    arguments: tuple
    seconds: float | None  # for each attempt
    started: float = 0.0
    kill_at: float = inf  # if it was hurried
    attempts: int = 0

    def ended(self, status: Status, value: Any = None, error: str | None = None) -> Finished:
        return Finished(self.ticket, status, time.monotonic() - self.started, value, error)


@dataclass(eq=False, kw_only=True)
class Slot:
    """A place for one call at a time."""

    future: Future | None  # the call or the start-up; None when idle
    since: float
    is_ready: bool = False
    call: Call | None = None


AnySlot = TypeVar("AnySlot", bound=Slot)


class SlotPool(ABC, Generic[AnySlot]):
    """Calls `function(shared, *arguments)`. `shared` goes to each machine once."""

    size: int
    cores_per_machine: int
    memory_limit: float  # bytes, for one call

    def __init__(self) -> None:
        self.start_seconds = 0.0
        self._slots: list[AnySlot] = []
        self._waiting: deque[Call] = deque()
        self._patience = inf
        self._ended: list[Finished] = []

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *exception: object) -> None: ...

    @property
    def restart_seconds(self) -> float:
        return self.start_seconds + KILL_GRACE_SECONDS

    @property
    def idle(self) -> int:
        return max(0, sum(slot.future is None for slot in self._slots) - len(self._waiting))

    @property
    def ready(self) -> int:
        """The slots that have finished starting."""
        return sum(slot.is_ready for slot in self._slots)

    @property
    def running(self) -> list[Any]:
        """The tickets of the calls under way."""
        return [call.ticket for call in self._calls]

    def submit(self, ticket: Any, function: Callable[..., Any], arguments: tuple, seconds: float | None) -> None:
        """After `seconds` the call is interrupted, and soon after that killed."""
        self._waiting.append(Call(ticket, function, arguments, seconds, time.monotonic()))
        self._dispatch()

    def wait(self) -> list[Finished]:
        """The calls that have ended. Returns within 50 ms, and at once when a slot falls idle."""
        self._tend()
        self._dispatch()
        if futures := [slot.future for slot in self._slots if slot.future]:
            wait(futures, WATCH_SECONDS, FIRST_COMPLETED)
        else:
            time.sleep(WATCH_SECONDS)
        for slot in list(self._slots):
            if slot in self._slots and (finished := self._check(slot)):
                self._ended.append(finished)
        for call in [call for call in self._waiting if time.monotonic() > call.kill_at]:
            self._waiting.remove(call)
            self._ended.append(call.ended("timed_out", error="Its worker was lost, and no other was free in time."))
        ended, self._ended = self._ended, []
        return ended

    def expect_workers(self, seconds: float) -> None:
        """From now on, a cluster that has had none for so long counts as lost."""
        self._patience = seconds

    def hurry(self, tickets: list[Any], seconds: float = KILL_GRACE_SECONDS) -> None:
        """Kill these calls unless they end within `seconds`."""
        for call in self._calls:
            if any(call.ticket is ticket for ticket in tickets):
                call.kill_at = min(call.kill_at, time.monotonic() + seconds)

    @property
    def _calls(self) -> list[Call]:
        return [*(slot.call for slot in self._slots if slot.call), *self._waiting]

    def _dispatch(self) -> None:
        for slot in self._slots:
            if self._waiting and slot.future is None:
                slot.call = self._waiting.popleft()
                slot.call.attempts, slot.call.started = slot.call.attempts + 1, time.monotonic()
                slot.future = self._start(slot, slot.call)

    def _repeat(self, call: Call, cause: str) -> None:
        """A call whose worker was killed from outside is probably not to blame."""
        if call.attempts >= _ATTEMPTS:
            self._ended.append(call.ended("crashed", error=cause))
        else:
            self._waiting.append(call)

    @abstractmethod
    def _tend(self) -> None:
        """Replace the slots that were lost."""

    @abstractmethod
    def _start(self, slot: AnySlot, call: Call) -> Future: ...

    @abstractmethod
    def _check(self, slot: AnySlot) -> Finished | None: ...
