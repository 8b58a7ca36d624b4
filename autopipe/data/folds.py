"""Fix the folds on which every candidate is scored."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, check_cv

from autopipe.messages import quietly, warn
from autopipe.parameters import Folds
from autopipe.steps.frames import Table
from autopipe.steps.history import as_numbers
from autopipe.steps.sampling import random_rows

Split = tuple[np.ndarray, np.ndarray]

MAX_FOLDS = 10_000
_MAX_POSITIONS = 100_000_000  # rows times splits
_EARLIEST_CUT = 0.6  # with time, the earliest fold trains on this share of the latest one's rows
_LEAST_TRAINING = 0.25  # of the rows, for the latest fold
_HOLDOUT_ROWS = 10_000  # more would cost prediction time and sharpen few decisions


def make_folds(
    n_folds: int | None,
    y: np.ndarray,
    groups: np.ndarray | None,
    times: np.ndarray | None,
    horizon: float,
    *,
    stratify: bool,
    effort: float,
    repeat: bool,
    seed: int,
) -> list[Split]:
    """Split the rows. `effort` is the rough work of one fit as a share of the budget; more means fewer folds."""
    groups = None if groups is None else pd.factorize(groups)[0]
    n_splits, repeats, only_first = _plan(len(y), effort) if n_folds is None else (int(n_folds), 1, False)
    units, name = (len(y), "rows") if groups is None or times is not None else (groups.max() + 1, "groups")
    if n_folds is not None and not 2 <= n_folds <= min(units, _most_splits(len(y))):
        raise ValueError(
            f"cv={n_folds} must be between 2 and the number of {name}, {units}, and at most {_most_splits(len(y)):,}."
        )
    if times is not None:
        if only_first and effort < 0.1:  # one stretch of time is a noisy guide, however many rows it has
            n_splits, only_first = 3, False
        folds_in_time = _forward_folds(
            _windows(times, horizon, 1 if only_first else n_splits), y, groups, times, stratify
        )
        return [(train, test[random_rows(len(test), 2 * _HOLDOUT_ROWS)]) for train, test in folds_in_time]
    folds = (fold for i in range(repeats if repeat else 1) for fold in _k_fold(n_splits, y, groups, stratify, seed + i))
    return [next(folds)] if only_first else list(folds)


def split_in_time(times: np.ndarray, groups: np.ndarray | None, start: float, end: float) -> Split:
    """Validate between two shares of the sorted rows, and train on those before. Rows of one moment stay together."""
    moments = np.append(np.flatnonzero(times[1:] != times[:-1]) + 1, len(times))
    first = moments[np.abs(moments[: max(1, len(moments) - 1)] - start * len(times)).argmin()]
    train, test = np.arange(first), np.arange(first, moments[np.abs(moments - end * len(times)).argmin()])
    # Groups that last through time can be parted only by time.
    if groups is not None and len(test) and (is_known := np.isin(groups[test], groups[train])).mean() <= 0.5:
        test = test[~is_known]
    return train, test


def only_rows(folds: list[Split], rows: np.ndarray) -> list[Split]:
    kept = [(train[np.isin(train, rows)], test[np.isin(test, rows)]) for train, test in folds]
    if not (kept := [(train, test) for train, test in kept if len(train) and len(test)]):
        raise ValueError("The holdout takes all of cv's validation rows. Make it smaller, or give cv more splits.")
    return kept


def are_ordered(folds: list[Split]) -> bool:
    return all(train.max() < test.min() for train, test in folds)


def _most_splits(rows: int) -> int:
    return min(MAX_FOLDS, max(100, _MAX_POSITIONS // rows))


def _plan(rows: int, effort: float) -> tuple[int, int, bool]:
    """Choose the number of folds, of repeats, and whether only the first fold is used."""
    if rows > 20_000 or (rows > 4000 and effort > 0.02):
        return max(6, rows // _HOLDOUT_ROWS), 1, True
    # A second round of folds, which only the leaders reach, keeps a small table's from being overfitted.
    return (3 if effort > 0.02 else 5), (2 if rows < 1000 and effort < 0.002 else 1), False


def _windows(times: np.ndarray, horizon: float, n_windows: int) -> list[tuple[float, float]]:
    """Give stretches of the sorted rows that each last one horizon, as shares. The last ends with the rows."""
    numbers = as_numbers(pd.Series(times))
    horizon *= 1 + 1e-9  # against rounding, for one that ends on a moment
    latest = max(np.searchsorted(numbers, numbers[-1] - horizon * (1 - 2e-9), "right"), _LEAST_TRAINING * len(times))
    windows = []
    for start in np.linspace(latest, _EARLIEST_CUT * latest, n_windows)[::-1]:
        first = len(split_in_time(times, None, start / len(times), 1)[0])
        last_moment = max(numbers[first - 1] + horizon, numbers[min(first, len(times) - 1)])
        windows.append((first / len(times), np.searchsorted(numbers, last_moment, "right") / len(times)))
    return windows


def _forward_folds(
    windows: list[tuple[float, float]], y: np.ndarray, groups: np.ndarray | None, times: np.ndarray, stratify: bool
) -> list[Split]:
    """Validate on each window, and train on the rows before. The latest comes first, since candidates race on it."""
    splits = (split_in_time(times, groups, *window) for window in windows)
    folds = {len(train): (train, test) for train, test in splits if len(test)}
    usable = [
        (train, test)
        for train, test in reversed(folds.values())
        if len(train) > 1 and (not stratify or len(pd.unique(y[train])) > 1)
    ]
    if not usable:
        raise ValueError(
            "time_column leaves no earlier rows to learn from: it needs several moments, and early classes."
        )
    return usable


def _k_fold(n_splits: int, y: np.ndarray, groups: np.ndarray | None, stratify: bool, seed: int) -> Iterator[Split]:
    rows = np.arange(len(y))
    if stratify:
        _, y, counts = np.unique(y, return_inverse=True, return_counts=True)
        # A class's only row always trains, and each fold needs two classes to be scored.
        rows = rows[counts[y] > 1] if groups is None else rows
        n_splits = min(n_splits, max(2, np.sort(counts)[-2]))
    if groups is None:
        splitter = (StratifiedKFold if stratify else KFold)(min(n_splits, len(rows)), shuffle=True, random_state=seed)
    elif (n_groups := groups.max() + 1) < 2:
        raise ValueError("groups has a single value, so no group can be held out. It needs at least two.")
    else:
        # StratifiedGroupKFold loops over the groups in Python, and many groups balance by themselves.
        kind = StratifiedGroupKFold if stratify and n_groups < 1000 else GroupKFold
        splitter = kind(min(n_splits, n_groups), shuffle=True, random_state=seed)
    splits = splitter.split(rows, y[rows], groups)
    for _ in range(splitter.n_splits):
        with quietly():  # rare classes get a warning of our own
            test = rows[next(splits)[1]]
        if 0 < len(test) < len(y):
            yield np.delete(np.arange(len(y)), test), test


def read_folds(cv: Folds, X: Table, y: np.ndarray, groups: np.ndarray | None, order: np.ndarray | None) -> list[Split]:
    """Check the user's own splits. If the rows were sorted by time, `order` has the positions that they had."""
    rows = np.arange(len(y)) if order is None or hasattr(cv, "split") else np.argsort(order)
    most = _most_splits(len(y))
    try:
        splits = islice(check_cv(cv).split(X, y, groups), most + 1)
        folds = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in splits]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cv cannot split these {len(y)} rows: {error}") from error
    if len(folds) > most:
        raise ValueError(f"cv gives more than {most:,} splits, the limit for {len(y):,} rows.")
    if not folds:
        raise ValueError("cv gave no splits. If it is a generator, it has been used up: pass a list.")
    for number, (train, test) in enumerate(folds):
        if not len(train) or not len(test):
            raise ValueError(f"Split {number} of cv has no training rows or no validation rows.")
        if shared := np.isin(test, train).sum():
            raise ValueError(f"Split {number} of cv validates on {shared} of its own training rows.")
    if groups is not None and any(pd.Series(groups[test]).isin(groups[train]).any() for train, test in folds):
        warn("cv puts rows of one group on both sides of a split. A number of folds would not.")
    if order is None:
        return folds
    if not are_ordered(folds):
        raise ValueError("With time_column, each split of cv must validate on later rows than it trains on. Try cv=5.")
    return [(np.sort(train), np.sort(test)) for train, test in folds]
