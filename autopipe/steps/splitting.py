"""The one way in which steps split their training rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from autopipe.steps.base import RowValues


def inner_splits(
    y: ArrayLike, groups: RowValues, n_splits: int, *, ordered: bool, classify: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield training and held-out rows that honour groups and time order. Every class stays in training."""
    y = np.asarray(y)
    target_codes = np.unique(y, return_inverse=True)[1]
    # A unit is a set of rows that stay together: a group, or else one row.
    units = np.arange(len(y)) if groups is None else pd.factorize(np.asarray(groups))[0]
    if not units.any():  # a lone group cannot be held out of itself
        units = np.arange(len(y))
    if ordered:
        splits = reversed(list(TimeSeriesSplit(min(n_splits, len(y) - 1, 50)).split(y)))
    else:
        splits = PredefinedSplit(_assign_folds(units, target_codes, n_splits)).split()
    first_rows = np.unique(target_codes, return_index=True)[1]
    for train, test in splits:
        if ordered and np.isin(units[test], units[train]).mean() > 0.5:
            units = np.arange(len(y))  # the groups last through time, so only time can part the rows
        is_training = np.bincount(train, minlength=len(y)) > 0
        if classify:
            absent = np.bincount(target_codes[train], minlength=len(first_rows)) == 0
            is_training |= np.isin(units, units[first_rows[absent]])
        test = test[np.bincount(units, is_training)[units[test]] == 0]
        if len(test):
            yield np.flatnonzero(is_training), test


def _assign_folds(units: np.ndarray, target_codes: np.ndarray, n_splits: int) -> np.ndarray:
    """Give each row a fold. Units are dealt out by size and target, and otherwise at random, so the folds are alike."""
    sizes = np.bincount(units)
    mean_targets = np.bincount(units, target_codes) / sizes
    order = np.lexsort([np.random.default_rng(0).random(len(sizes)), mean_targets, sizes])
    return ((np.argsort(order) + n_splits // 2) % n_splits)[units]


def stopping_parts(n_rows: int) -> int:
    """Give the number of parts to split the rows into, of which early stopping holds out one."""
    return max(8, n_rows // 6000)
