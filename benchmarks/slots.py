"""Could the scheduling feed a cluster? A real search hands its work to stand-in slots that only sleep.

Each pipeline's fits take their own time, from 0.2 to 5 s, and get their own made-up error.
"""

import argparse
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from math import inf
from unittest.mock import patch

import cloudpickle
import numpy as np
from sklearn.datasets import make_friedman1

from autopipe import AutoPipe
from autopipe.engine.context import FitContext
from autopipe.execution.pool import Slot, SlotPool
from autopipe.records import Outcome, Stage


class SleepingPool(SlotPool):
    def __init__(self, size: int, problem) -> None:
        super().__init__(size)
        self.cores_per_machine, self.problem, self.naps = 1, problem, []
        self._slots = [Slot(future=None, since=0, is_ready=True) for _ in range(size)]
        self._threads = ThreadPoolExecutor(size)

    def __enter__(self):
        return self

    def __exit__(self, *exception) -> None:
        self._threads.shutdown(wait=False)

    def _tend(self) -> None:
        pass

    def _start(self, slot, call):
        return self._threads.submit(self._sleep, *call.arguments[:2], call.seconds or inf)

    def _check(self, slot):
        if slot.future is None or not slot.future.done():
            return None
        call, value, slot.future, slot.call = slot.call, slot.future.result(), None, None
        return call.ended("timed_out") if value is None else call.ended("ok", value)

    def _sleep(self, pipeline, stage, limit: float):
        rng = np.random.default_rng(zlib.crc32(cloudpickle.dumps(pipeline)))
        seconds, error = rng.uniform(0.2, 5), rng.uniform(1, 1.5)
        self.naps.append((time.monotonic(), time.monotonic() + min(seconds, limit)))
        time.sleep(min(seconds, limit))
        if seconds > limit:
            return None
        if not isinstance(stage, Stage):
            return Outcome("ok", seconds, predictions=self.problem.y[self.problem.checked_rows[1], None]), pipeline
        y = self.problem.y[self.problem.folds[stage.split][1]]
        errors = error * (np.random.default_rng(stage.split).normal(size=len(y)) + rng.normal(0, 0.3, len(y)))
        return Outcome("ok", seconds, -np.mean(errors**2), (y + errors)[:, None])


def measure(slots: int, seconds: float) -> None:
    pools = []

    def open_pool(context, evaluators, modules):
        pools.append(SleepingPool(slots, evaluators[0].problem))
        return pools[-1]

    with patch.object(FitContext, "open_pool", open_pool):
        started = time.monotonic()
        model = AutoPipe(max_time_mins=seconds / 60, cv=5, random_state=0).fit(*make_friedman1(1000, random_state=0))
        took = time.monotonic() - started
    busy = sum(min(end, started + took) - start for start, end in pools[0].naps) / (slots * max(took, seconds))
    print(
        f"{slots} slots, {seconds:.0f} s: {busy:.1%} busy; {len(model.leaderboard_)} pipelines; ended at {took:.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=64)
    parser.add_argument("--seconds", nargs="+", type=float, default=[60, 300])
    options = parser.parse_args()
    for budget in options.seconds:
        measure(options.slots, budget)
