"""Check the parameters that both optimizers have."""

import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import joblib
import numpy as np

from autopipe.engine.checks import Checks
from autopipe.records import Record

MAX_POPULATION = 1_000_000
_MAX_WORKERS = 1024
_SEEDS = 2**31 - 100  # LightGBM takes 32-bit seeds, and repeated folds count up from ours


@dataclass(frozen=True)
class Settings:
    seconds: float | None
    generations: int | None
    pipeline_seconds: float | None
    holdout: float | None
    workers: int
    use_dask: bool
    memory_limit: int | None
    seed: int
    is_seeded: bool  # by a number, so that another fit would have this seed too
    verbosity: int | None
    callbacks: tuple[Callable[[Record], Any], ...]
    folder: str | os.PathLike[str] | None
    warm_start: bool


def check_settings(params: dict[str, Any], default_minutes: float | None) -> Settings:
    """`default_minutes` applies when neither minutes nor generations are given."""
    checks = Checks(params)
    generations, minutes = checks.whole("generations", 0), checks.positive("max_time_mins")
    minutes = minutes or (default_minutes if generations is None else None)
    pipeline_minutes, gigabytes = checks.positive("max_eval_time_mins"), checks.positive("memory_limit")
    folder = params["periodic_checkpoint_folder"]
    if not isinstance(folder, str | os.PathLike | None):
        raise TypeError(f"periodic_checkpoint_folder must be a path, or None; got {folder!r}.")
    return Settings(
        seconds=minutes and 60 * minutes,
        generations=generations,
        pipeline_seconds=pipeline_minutes and 60 * pipeline_minutes,
        holdout=checks.real("holdout", 0, 0.9),
        workers=_workers(params["n_jobs"]),
        use_dask=checks.flag("use_dask"),
        memory_limit=gigabytes and int(gigabytes * 2**30),
        seed=_seed(params["random_state"]),
        is_seeded=isinstance(params["random_state"], Integral),
        verbosity=checks.whole("verbosity", 0, 3),
        callbacks=_callbacks(params["callbacks"]),
        folder=folder,
        warm_start=checks.flag("warm_start"),
    )


def _workers(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0 or int(n_jobs) > _MAX_WORKERS:
        raise ValueError(f"n_jobs must be a number of cores up to {_MAX_WORKERS:,}, or -1 for all; got {n_jobs!r}.")
    return int(n_jobs) if int(n_jobs) > 0 else max(1, joblib.cpu_count() + 1 + int(n_jobs))


def _seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbelow(_SEEDS)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_SEEDS))
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise ValueError(f"random_state must be a whole number of at least 0, or None; got {random_state!r}.")
    return int(random_state) % _SEEDS


def _callbacks(given: Any) -> tuple[Callable[[Record], Any], ...]:
    callbacks = () if given is None else tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(map(callable, callbacks)):
        raise TypeError(f"callbacks must be a list of functions that take a record; got {given!r}.")
    return callbacks
