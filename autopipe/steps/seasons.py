"""Estimate what the calendar adds to a target."""

from collections.abc import Hashable
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge

from autopipe.steps.keys import RowLevels, calendar_keys, indicators, row_keys

_MOST_LEVELS = 60  # of a column such as the month or the week
_LEAST_REPEATS = 2  # moments at each level, on average


class SeasonalEffects(BaseEstimator):
    """Fit an effect to each calendar key of the time, and to each level of a column that cycles with it.

    Parameters
    ----------
    time_column : column name
        The dates or numbers that order the rows.
    """

    def __init__(self, time_column: Hashable) -> None:
        self.time_column = time_column

    def fit(self, X: pd.DataFrame, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        """Fit to a target from which its level has been taken."""
        self.has_dates_ = X[self.time_column].dtype.kind == "M"
        self.cycles_ = [RowLevels(X, [name]) for name in X.columns if self._is_cycle(X, name)]
        self.levels_ = [pd.Index(np.unique(key)) for key in self._keys(X)]
        if self.levels_:
            self.ridge_ = Ridge(2.0, solver="lsqr").fit(self._matrix(X), y, sample_weight / sample_weight.max())
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._matrix(X) @ self.ridge_.coef_ if self.levels_ else np.zeros(len(X))

    def _is_cycle(self, X: pd.DataFrame, name: Hashable) -> bool:
        """Tell whether a column follows from the time, and comes back to its earlier values."""
        if name == self.time_column or X[name].nunique() > _MOST_LEVELS:
            return False
        by_moment = pd.Series(row_keys(X, [name])).groupby(X[self.time_column].to_numpy())
        if by_moment.nunique().max() > 1:
            return False
        in_turn = by_moment.first().to_numpy()
        return bool((in_turn[1:] != in_turn[:-1]).sum() >= _LEAST_REPEATS * len(np.unique(in_turn)))

    def _keys(self, X: pd.DataFrame) -> list[np.ndarray]:
        of_dates = calendar_keys(X[self.time_column]) if self.has_dates_ else []
        return [*of_dates, *(cycle.codes(X) for cycle in self.cycles_)]

    def _matrix(self, X: pd.DataFrame) -> sparse.csr_matrix:
        return sparse.hstack(list(map(indicators, self._keys(X), self.levels_)), format="csr")
