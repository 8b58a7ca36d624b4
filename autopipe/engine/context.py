"""What one call of `fit` gives its search: the clock, the seed, any earlier search, and a way to start workers."""

import secrets
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

import joblib
import numpy as np

from autopipe.engine.budget import UNTIMED_CORE_SECONDS, Budget
from autopipe.engine.history import History
from autopipe.engine.saving import Saver
from autopipe.engine.tuning import Tuning
from autopipe.execution import Pool, WarmWorkers, open_pool
from autopipe.execution.memory import free_bytes, workers_that_fit
from autopipe.parameters import SearchParameters

_SEEDS = 2**31 - 100  # LightGBM takes 32-bit seeds, and repeated folds count up from ours


@dataclass(frozen=True)
class FitContext:
    params: SearchParameters
    budget: Budget
    history: History
    saver: Saver
    tuning: Tuning
    warm_workers: WarmWorkers | None = None

    @cached_property
    def seed(self) -> int:
        """The user's number, or else the earlier search's seed, or else a new one."""
        given = self.params.random_state
        if given is not None and not isinstance(given, np.random.RandomState):
            return int(given) % _SEEDS
        if self.history.earlier is not None:
            return self.history.earlier.run["seed"]
        return secrets.randbelow(_SEEDS) if given is None else int(given.randint(_SEEDS))

    @property
    def n_cores(self) -> int:
        """The number of workers that `n_jobs` asks for."""
        n_jobs = int(self.params.n_jobs or 1)
        return n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)

    @property
    def memory_limit(self) -> int | None:
        """The user's limit for each worker, in bytes."""
        gigabytes = self.params.memory_limit
        return None if gigabytes is None else int(gigabytes * 2**30)

    @cached_property
    def core_seconds(self) -> float:
        """The work that the search may do. The folds follow from it, so a resumed search keeps its first figure."""
        if self.history.earlier is not None:
            return self.history.earlier.run["core_seconds"]
        if not self.budget.is_timed:
            return UNTIMED_CORE_SECONDS
        return self.budget.seconds * workers_that_fit(self.n_cores, free_bytes(), self.memory_limit)

    def open_pool(self, shared: object, modules: Iterable[str], *, local: bool = False) -> AbstractContextManager[Pool]:
        """Start the workers: on Dask if the user asked for it, unless `local`."""
        return open_pool(
            shared,
            modules,
            size=self.n_cores,
            memory_limit=self.memory_limit,
            size_is_default=(self.params.n_jobs or 1) < 0,
            use_dask=self.params.use_dask and not local,
            warm=self.warm_workers,
        )
