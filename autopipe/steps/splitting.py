"""The one way in which steps split their training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit


def inner_splits(
    y: Any, groups: Any, n_splits: int, *, ordered: bool, classify: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Training and held-out rows that honour groups and time order. Every class stays in training."""
    y = np.asarray(y)
    values = np.unique(y, return_inverse=True)[1]
    units = np.arange(len(y)) if groups is None else pd.factorize(np.asarray(groups))[0]
    if not units.any():  # a lone group cannot be held out of itself
        groups, units = None, np.arange(len(y))
    if ordered:
        splits = reversed(list(TimeSeriesSplit(min(n_splits, len(y) - 1, 50)).split(y)))
    else:
        splits = PredefinedSplit(_dealt(units, values, n_splits)).split()
    first_rows = np.unique(values, return_index=True)[1]
    for train, test in splits:
        if ordered and np.isin(units[test], units[train]).mean() > 0.5:
            units = np.arange(len(y))  # the groups last through time, so only time can part the rows
        if classify:
            absent = np.bincount(values[train], minlength=len(first_rows)) == 0
            train = np.union1d(train, np.flatnonzero(np.isin(units, units[first_rows[absent]])))
        test = test[~np.isin(units[test], units[train])]
        if len(test):
            yield train, test


def _dealt(units: np.ndarray, values: np.ndarray, n_splits: int) -> np.ndarray:
    """Give each row a fold. Units are dealt out by size and target, and otherwise at random, so the folds are alike."""
    sizes = np.bincount(units)
    order = np.lexsort([np.random.default_rng(0).random(len(sizes)), np.bincount(units, values) / sizes, sizes])
    return ((np.argsort(order) + n_splits // 2) % n_splits)[units]


def stopping_parts(n_rows: int) -> int:
    """Early stopping holds out one of so many parts of the rows."""
    return max(8, n_rows // 6000)
