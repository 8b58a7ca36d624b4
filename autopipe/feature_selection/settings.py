"""Check the selector's own parameters."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from autopipe.engine.checks import Checks
from autopipe.engine.settings import MAX_POPULATION, Settings
from autopipe.feature_selection.evolution import MaskBreeding
from autopipe.feature_selection.selection import SELECTIONS
from autopipe.feature_selection.species import MaskSpecies
from autopipe.messages import did_you_mean
from autopipe.space.masks import CROSSOVERS, Bounds, mask_of

_QUICK_POPULATION, _POPULATION = 12, 50
_QUICK_PATIENCE, _PATIENCE = 2, 5


def check_breeding(params: dict[str, Any], settings: Settings) -> MaskBreeding:
    if isinstance(params["elitism"], bool):
        params = params | {"elitism": int(params["elitism"])}
    checks = Checks(params)
    guided, early_stop = checks.flag("guided"), checks.whole("early_stop", 1)
    converges = early_stop is None and settings.generations is None and settings.seconds is None
    is_quick = guided and converges
    size = checks.whole("population_size", 2, MAX_POPULATION) or (_QUICK_POPULATION if is_quick else _POPULATION)
    tol = checks.real("tol", 0)
    return MaskBreeding(
        generations=settings.generations,
        population_size=size,
        selection=checks.one_of("selection", SELECTIONS),
        tournament_size=checks.whole("tournament_size", 2, MAX_POPULATION, optional=False),
        crossover_rate=checks.real("crossover_rate", 0, 1, optional=False),
        mutation_rate=checks.real("mutation_rate", 0, 1, optional=False),
        elitism=checks.whole("elitism", 0, size - 1, optional=False),
        early_stop=(_QUICK_PATIENCE if guided else _PATIENCE) if converges else early_stop,
        tol=tol if tol is not None or is_quick else 0.0,
        guided=guided,
    )


def kept_columns(given: Any, columns: Sequence[Hashable]) -> list[Hashable]:
    """By name, or by position in a table with no such name."""
    if given is None:
        return []
    listed: Any = [given] if isinstance(given, str) or not isinstance(given, Collection) else given
    known, kept = set(columns), []
    for name in listed:
        is_position = isinstance(name, Integral) and 0 <= int(name) < len(columns)
        if isinstance(name, bool | np.bool_ | list | np.ndarray) or not (name in known or is_position):
            raise ValueError(f"always_keep names {name!r}, which is not a column of X.{did_you_mean(name, columns)}")
        kept.append(name if name in known else columns[name])
    return list(dict.fromkeys(kept))


def mask_species(params: dict[str, Any], genes: Sequence[Hashable], kept: list[Hashable]) -> MaskSpecies:
    """A kept column that no model gets, such as an identifier, is no gene but counts towards the bounds."""
    checks = Checks(params)
    low, high = checks.whole("min_features", 1, optional=False), checks.whole("max_features", 1)
    required = mask_of(i for i, name in enumerate(genes) if name in kept) if kept else 0
    extra = len(kept) - required.bit_count()
    if high is not None and low > high:
        raise ValueError(f"min_features={low} is above max_features={high}.")
    if low > len(genes) + extra:
        raise ValueError(
            f"min_features={low}, but X has only {len(genes) + extra} usable columns (n_features={len(genes)})."
        )
    if high is not None and (len(kept) > high or extra == high):
        raise ValueError(f"always_keep has {len(kept)} columns, which leaves no room under max_features={high}.")
    low = max(1, low - extra, required.bit_count())
    bounds = Bounds(len(genes), low, len(genes) if high is None else min(high - extra, len(genes)), required)
    first = _first_bounds(params["initial_size"], bounds, extra)
    return MaskSpecies(genes, bounds, first, checks.one_of("crossover", CROSSOVERS), checks.real("bit_flip_rate", 0, 1))


def _first_bounds(sizes: Any, bounds: Bounds, extra: int) -> Bounds:
    if sizes is None:
        return bounds
    if not isinstance(sizes, tuple | list) or len(sizes) != 2 or not all(isinstance(n, Integral) for n in sizes):
        raise TypeError(f"initial_size must be two whole numbers, (low, high), or None; got {sizes!r}.")
    first = replace(bounds, low=max(int(sizes[0]) - extra, bounds.low), high=min(int(sizes[1]) - extra, bounds.high))
    if first.low > first.high:
        raise ValueError(f"initial_size={sizes!r} holds no size from {bounds.low + extra} to {bounds.high + extra}.")
    return first
