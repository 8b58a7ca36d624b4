"""Train on a sample of the rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier

from autopipe.steps.base import Wrapper, checked_rows, fit_rows


def random_rows(n_rows: int, at_most: int) -> np.ndarray:
    """Sorted positions of a random sample, the same on each call.

    Never take every k-th row instead: in a table whose rows repeat an order, that misses whole kinds of row.
    """
    if n_rows <= at_most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, at_most, replace=False))


def sample_rows(y: Any, n_rows: int, *, ordered: bool, classify: bool) -> np.ndarray:
    """About `n_rows` positions, the same on each call: random or the latest, with every class present."""
    order = np.arange(len(y))[::-1] if ordered else np.random.default_rng(0).permutation(len(y))
    one_of_each = np.unique(np.asarray(y)[order], return_index=True)[1] if classify else [0]
    return np.union1d(order[:n_rows], order[one_of_each])


class RowSample(Wrapper):
    """Fit a model that is too slow for the whole table on `n_rows` of its rows."""

    def __init__(self, estimator: Any, n_rows: int = 10_000, ordered: bool = False) -> None:
        self.estimator = estimator
        self.n_rows = n_rows
        self.ordered = ordered

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        rows = sample_rows(y, self.n_rows, ordered=self.ordered, classify=is_classifier(self.estimator))
        self.estimator_ = fit_rows(clone(self.estimator), X, y, sample_weight, groups, rows)
        return self
