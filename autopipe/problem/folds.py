"""Fix the folds on which every candidate is scored."""

import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, check_cv

Split = tuple[np.ndarray, np.ndarray]

_HOLDOUT_ROWS = 10_000  # more would cost prediction time and sharpen few decisions


def make_folds(
    cv: Any, X: Any, y: np.ndarray, groups: np.ndarray | None, *, classify: bool, effort: float, seed: int
) -> list[Split]:
    """`effort` is the rough work of one fit as a share of the budget; more of it means fewer folds."""
    if cv is not None and not isinstance(cv, Integral):
        return _read_folds(cv, X, y, groups)
    groups = None if groups is None else pd.factorize(groups)[0]
    if cv is None:
        n_splits, repeats, holdout = _plan(len(y), effort)
        folds = (fold for i in range(repeats) for fold in _k_fold(n_splits, y, groups, classify, seed + i))
        return [next(folds)] if holdout else list(folds)
    units, name = (len(y), "rows") if groups is None else (groups.max() + 1, "groups")
    if not 2 <= int(cv) <= units:
        raise ValueError(f"cv={cv} must be between 2 and the number of {name}, {units}.")
    return list(_k_fold(int(cv), y, groups, classify, seed))


def are_ordered(folds: list[Split]) -> bool:
    return all(train.max() < test.min() for train, test in folds)


def _plan(rows: int, effort: float) -> tuple[int, int, bool]:
    """The number of folds, of repeats, and whether only the first fold is used."""
    if rows > 20_000 or (rows > 4000 and effort > 0.02):
        return max(6, rows // _HOLDOUT_ROWS), 1, True
    # A second round of folds, which only the leaders reach, keeps a small table's from being overfitted.
    return (3 if effort > 0.02 else 5), (2 if rows < 1000 and effort < 0.002 else 1), False


def _k_fold(n_splits: int, y: np.ndarray, groups: np.ndarray | None, classify: bool, seed: int) -> Iterator[Split]:
    rows = np.arange(len(y))
    if classify:
        _, y, counts = np.unique(y, return_inverse=True, return_counts=True)
        # A class's only row always trains, and each fold needs two classes to be scored.
        rows = rows[counts[y] > 1] if groups is None else rows
        n_splits = min(n_splits, max(2, np.sort(counts)[-2]))
    if groups is None:
        splitter = (StratifiedKFold if classify else KFold)(min(n_splits, len(rows)), shuffle=True, random_state=seed)
    elif (n_groups := groups.max() + 1) < 2:
        raise ValueError("groups has a single value, so no group can be held out. It needs at least two.")
    else:
        # StratifiedGroupKFold loops over the groups in Python, and many groups balance by themselves.
        kind = StratifiedGroupKFold if classify and n_groups < 1000 else GroupKFold
        splitter = kind(min(n_splits, n_groups), shuffle=True, random_state=seed)
    splits = splitter.split(rows, y[rows], groups)
    for _ in range(splitter.n_splits):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # rare classes get a warning of our own
            test = rows[next(splits)[1]]
        if 0 < len(test) < len(y):
            yield np.delete(np.arange(len(y)), test), test


def _read_folds(cv: Any, X: Any, y: np.ndarray, groups: np.ndarray | None) -> list[Split]:
    rows = np.arange(len(y))
    try:
        folds = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in check_cv(cv).split(X, y, groups)]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cv cannot split these {len(y)} rows: {error}") from error
    if not folds:
        raise ValueError("cv gave no splits. If it is a generator, it has been used up: pass a list.")
    for number, (train, test) in enumerate(folds):
        if not len(train) or not len(test):
            raise ValueError(f"Split {number} of cv has no training rows or no validation rows.")
        if shared := np.isin(test, train).sum():
            raise ValueError(f"Split {number} of cv validates on {shared} of its own training rows.")
    if groups is not None and any(pd.Series(groups[test]).isin(groups[train]).any() for train, test in folds):
        warnings.warn("cv puts rows of one group on both sides of a split. A number of folds would not.", stacklevel=5)
    return folds
