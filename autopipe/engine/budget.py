"""One clock for the whole of `fit`."""

import time
from collections.abc import Callable
from math import inf

UNTIMED_CORE_SECONDS = 120  # what a search without a budget is taken to have, where a choice needs a figure


class Budget:
    """The time that a search has, from `started` on the `clock`.

    `seconds=None` is no budget: then no decision may depend on the clock. The overtime is for when
    nothing can be had without it.
    """

    def __init__(
        self,
        seconds: float | None,
        started: float,
        clock: Callable[[], float] = time.monotonic,
        max_overtime: float = inf,
    ) -> None:
        self.seconds = inf if seconds is None else seconds
        self.is_timed = seconds is not None
        # We promise to be at most 3 s late on a short budget and 5% on others, and plan for less.
        self.overtime = min(max_overtime, 2.4 if self.seconds < 10 else 0.04 * self.seconds - 0.3)
        self._clock = clock
        self._started = started
        self._end = self.seconds

    @property
    def elapsed(self) -> float:
        return self._clock() - self._started

    @property
    def left(self) -> float:
        return self._end - self.elapsed

    @property
    def left_with_overtime(self) -> float:
        return self.left + self.overtime

    def end_within(self, seconds: float) -> None:
        self._end = min(self._end, self.elapsed + seconds)
        self.overtime = min(self.overtime, 2.0)
        self.is_timed = True

    def share(self, n_left: int, kept_seconds: float, *, starts_workers: bool = False) -> "Budget":
        """Give the next of `n_left` searches its part of what is left. Its overtime leaves `kept_seconds` for each."""
        if not self.is_timed:
            return Budget(None, self._clock(), self._clock)
        seconds = max(self.left / n_left, 0.01)
        spare = self.left_with_overtime - seconds - kept_seconds * (n_left - 1)
        part = Budget(seconds, self._clock(), self._clock, max_overtime=max(spare, 0.0))
        if starts_workers:  # or, if they start slowly, each search in turn would give up on them
            part.overtime = max(part.overtime, min(spare, self.left - seconds) / 2)
        return part
