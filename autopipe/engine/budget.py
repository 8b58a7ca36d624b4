"""One clock for the whole of `fit`."""

import time
from collections.abc import Callable
from math import inf

UNTIMED_CORE_SECONDS = 120  # what a search without a budget is taken to have, where a choice needs a figure


class Budget:
    """`seconds=None` is no budget: then no decision may depend on the clock."""

    def __init__(self, seconds: float | None, started: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.seconds = inf if seconds is None else seconds
        self.is_timed = seconds is not None
        self._clock = clock
        self._started = started
        self._end = self.seconds
        # We promise to be at most 3 s late on a short budget and 5% on others, and plan for less.
        self.overtime = 2.6 if self.seconds < 10 else 0.04 * self.seconds - 0.3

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
