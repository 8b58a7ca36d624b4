"""Keep rows away from the search, and put an interval on the final model's score there."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from autopipe.data.folds import Split, split_in_time
from autopipe.data.metric import Metric
from autopipe.messages import quietly

_TIME_BLOCKS = 20


def hold_out(
    share: float, y: np.ndarray, groups: np.ndarray | None, times: np.ndarray | None, stratify: bool, seed: int
) -> Split:
    """Part the search's rows from the others: the latest, or whole groups, or a like share of each class."""
    rows, rng = np.arange(len(y)), np.random.default_rng(seed)
    if times is not None:
        kept, held = split_in_time(times, groups, 1 - share, 1)
    else:
        if groups is not None:
            order = rng.permutation(groups.max() + 1)
            enough = np.abs(np.cumsum(np.bincount(groups)[order]) - share * len(y)).argmin() + 1
            is_held = np.isin(groups, order[:enough])
        else:
            _, strata, counts = np.unique(y if stratify else np.zeros(len(y)), return_inverse=True, return_counts=True)
            place = np.argsort(np.lexsort([rng.random(len(y)), strata]))
            is_held = (np.floor((place + 1) * share) > np.floor(place * share)) & (counts[strata] > 2)
        kept, held = rows[~is_held], rows[is_held]
        if groups is not None and len(pd.unique(groups[kept])) < 2:
            raise ValueError(f"holdout={share} leaves fewer than two of the {groups.max() + 1} groups to search on.")
    if len(held) < 2 or len(kept) < 4 or (stratify and len(pd.unique(y[kept])) < 2):
        raise ValueError(
            f"holdout={share} leaves {len(held)} rows to judge by and {len(kept)} to search on. "
            "It needs at least 2 and 4, the latter with two classes."
        )
    return kept, held


def interval(
    score: float, score_some: Callable[[np.ndarray], float], units: np.ndarray, metric: Metric, seconds: float
) -> tuple[float, float]:
    """Bootstrap a 95% interval, by drawing whole units of rows. `units` has each row's."""
    rng, n_units = np.random.default_rng(0), units.max() + 1
    scores, deadline = [], time.monotonic() + seconds
    for _ in range(np.clip((1_000_000 if metric.formula else 100_000) // len(units), 20, 200)):
        if time.monotonic() > deadline:
            break
        draws = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
        scores.append(score_some(np.repeat(np.arange(len(units)), draws[units])))
    with quietly():
        reach = 1.96 * np.nanstd(scores, ddof=1) if n_units > 1 and len(scores) >= 10 else np.nan
    return float(score - reach), float(min(score + reach, metric.best_score))


def independent_units(rows: np.ndarray, groups: np.ndarray | None, ordered: bool) -> np.ndarray:
    """Give each row a unit for the bootstrap. Rows of a group, or near in time, err together."""
    if ordered:
        return np.arange(len(rows)) * min(_TIME_BLOCKS, len(rows)) // len(rows)
    return np.arange(len(rows)) if groups is None else pd.factorize(groups[rows])[0]
