"""Check the estimator's parameters."""

import secrets
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np

from autopipe.search.evolution import Breeding

_DEFAULT_VOTE_SIZE = 5
_SEEDS = 2**31 - 100  # LightGBM takes 32-bit seeds, and repeated folds count up from ours


@dataclass(frozen=True)
class Settings:
    seconds: float | None
    pipeline_seconds: float | None
    breeding: Breeding
    vote_size: int
    workers: int
    memory_limit: int | None
    seed: int
    verbosity: int | None


def check_settings(params: dict[str, Any]) -> Settings:
    def number(name: str, kind: type, low: float, high: float = inf, *, optional: bool = True) -> Any:
        """Whole numbers may equal `low`; so may fractions, if `high` is finite."""
        value = params[name]
        if value is None and optional:
            return None
        closed = kind is Integral or high < inf
        bounds = f"from {low} to {high}" if high < inf else f"of at least {low}" if closed else f"above {low}"
        wanted = f"{name} must be a {'whole ' * (kind is Integral)}number {bounds}{', or None' * optional}"
        if not isinstance(value, kind) or isinstance(value, bool):
            raise TypeError(f"{wanted}; got {value!r}.")
        if not (low <= value <= high and value < inf and (closed or value > low)):  # type: ignore[operator]
            raise ValueError(f"{wanted}; got {value!r}.")
        return value

    breeding = Breeding(
        generations=number("generations", Integral, 0),
        population_size=number("population_size", Integral, 1),
        offspring_size=number("offspring_size", Integral, 1),
        mutation_rate=number("mutation_rate", Real, 0, 1, optional=False),
        crossover_rate=number("crossover_rate", Real, 0, 1, optional=False),
        early_stop=number("early_stop", Integral, 1),
    )
    if breeding.mutation_rate + breeding.crossover_rate > 1 + 1e-9:
        rates = f"mutation_rate={breeding.mutation_rate} and crossover_rate={breeding.crossover_rate}"
        raise ValueError(f"{rates} must sum to at most 1.")
    minutes = number("max_time_mins", Real, 0) or (1 if breeding.generations is None else None)
    pipeline_minutes, gigabytes = number("max_eval_time_mins", Real, 0), number("memory_limit", Real, 0)
    return Settings(
        seconds=minutes and 60 * minutes,
        pipeline_seconds=pipeline_minutes and 60 * pipeline_minutes,
        breeding=breeding,
        vote_size=number("ensemble_size", Integral, 1) or (_DEFAULT_VOTE_SIZE if params["template"] is None else 1),
        workers=_workers(params["n_jobs"]),
        memory_limit=gigabytes and int(gigabytes * 2**30),
        seed=_seed(params["random_state"]),
        verbosity=number("verbosity", Integral, 0, 3),
    )


def _workers(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of cores, or -1 for all; got {n_jobs!r}.")
    return int(n_jobs) if int(n_jobs) > 0 else max(1, joblib.cpu_count() + 1 + int(n_jobs))


def _seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbelow(_SEEDS)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_SEEDS))
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise ValueError(f"random_state must be a whole number of at least 0, or None; got {random_state!r}.")
    return int(random_state) % _SEEDS
