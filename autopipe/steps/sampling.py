"""Train on a sample of the rows."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier

from autopipe.steps.base import Matrix, RowValues, Wrapper, checked_rows, fit_rows


def random_rows(n_rows: int, at_most: int) -> np.ndarray:
    """Give the sorted positions of a random sample, the same on each call.

    Never take every k-th row instead: in a table whose rows repeat an order, that misses whole kinds of row.
    """
    if n_rows <= at_most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, at_most, replace=False))


def sample_rows(y: ArrayLike, n_rows: int, *, ordered: bool, classify: bool) -> np.ndarray:
    """Give about `n_rows` positions, the same on each call: random or the latest, with every class present."""
    y = np.asarray(y)
    order = np.arange(len(y))[::-1] if ordered else np.random.default_rng(0).permutation(len(y))
    is_chosen = np.zeros(len(y), dtype=bool)
    is_chosen[order[: max(1, n_rows)]] = True
    if classify:
        is_chosen[order[~pd.Index(y[order]).duplicated()]] = True
    return np.flatnonzero(is_chosen)


class RowSample(Wrapper):
    """Fit a model that is too slow for the whole table on a sample of its rows.

    Parameters
    ----------
    estimator : estimator
        The model to fit.
    n_rows : int, default=10_000
        The size of the sample. A row is added for each class that it lacks.
    ordered : bool, default=False
        Whether to take the last rows instead of random ones.
    """

    def __init__(self, estimator: BaseEstimator, n_rows: int = 10_000, ordered: bool = False) -> None:
        self.estimator = estimator
        self.n_rows = n_rows
        self.ordered = ordered

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        rows = sample_rows(y, self.n_rows, ordered=self.ordered, classify=is_classifier(self.estimator))
        self.estimator_ = fit_rows(clone(self.estimator), X, y, sample_weight, groups, rows)
        return self
