"""Give each row its entity's recent level and trend, from earlier rows only."""

from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from autopipe.steps.base import RowValues
from autopipe.steps.keys import RowLevels

_HALF_LIVES = (0.03, 0.25, 1.0)  # in horizons
_MOST_COVARIATES = 20


def as_numbers(times: pd.Series) -> np.ndarray:
    """Give a column of numbers as it is, and one of dates as days since 1970."""
    if times.dtype.kind != "M":
        return times.to_numpy(dtype=float)
    return (times.to_numpy(dtype="datetime64[us]") - np.datetime64(0, "D")) / np.timedelta64(1, "D")


class EntityHistory(BaseEstimator):
    """Look up what was known of a row's entity at some earlier time: its level, its trend and its other numbers.

    The history is that of the training rows, as one mean for each entity and moment. So a row's features
    never depend on the other rows of its batch.

    Parameters
    ----------
    time_column : column name
        The dates or numbers that order the rows.
    entities : sequence of column names
        The columns that together tell whose row it is.
    horizon : float
        How far ahead predictions are made, in the time's units or in days.
    """

    def __init__(self, time_column: Hashable, entities: Sequence[Hashable], horizon: float) -> None:
        self.time_column = time_column
        self.entities = entities
        self.horizon = horizon

    def fit(self, X: pd.DataFrame, y: ArrayLike, sample_weight: RowValues = None) -> Self:
        numbers = [name for name, dtype in X.dtypes.items() if dtype.kind == "f"]
        self.covariates_ = [n for n in numbers if n != self.time_column and n not in self.entities][:_MOST_COVARIATES]
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight)
        X, y, weights = X[weights > 0], np.asarray(y)[weights > 0], weights[weights > 0]
        self.moments_, moment = np.unique(as_numbers(X[self.time_column]), return_inverse=True)
        self.entities_ = RowLevels(X, self.entities)
        entity = self.entities_.codes(X)
        self.cells_, cell = np.unique(entity * len(self.moments_) + moment, return_inverse=True)

        values = self._compressed(X)
        self.spreads_ = np.nan_to_num(pd.DataFrame(values).std().to_numpy()) + 1e-12
        last_values = pd.DataFrame(values).groupby(cell).mean().groupby(self.cells_ // len(self.moments_)).ffill()
        self.last_covariates_ = last_values.to_numpy()
        self.states_ = self._states(self.cells_, np.bincount(cell, weights), np.bincount(cell, weights * y))
        all_rows = np.bincount(moment, weights), np.bincount(moment, weights * y)
        self.overall_states_ = self._states(np.arange(len(self.moments_)), *all_rows)
        return self

    def features(self, X: pd.DataFrame, lags: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Give each row's level, and its features relative to that, as known `lags` before its time or just before.

        A row with no earlier moment gets the history of the first.
        """
        times = np.nan_to_num(as_numbers(X[self.time_column]), nan=self.moments_[-1] + self.horizon / 2)
        moment = np.maximum(np.searchsorted(self.moments_, times if lags is None else times - lags) - 1, 0)
        entity = self.entities_.codes(X)
        cell = np.searchsorted(self.cells_, entity * len(self.moments_) + moment, side="right") - 1
        is_known = (cell >= 0) & (self.cells_[cell] // len(self.moments_) == entity)

        overall = self.overall_states_[moment]
        own = np.where(is_known[:, None], self.states_[cell], overall)
        seen_at, evidence, last, short, level, long, *slopes = own.T
        # A trend is followed for two horizons at most.
        lag = np.clip((times - seen_at) / self.horizon, 0, 2)
        # Rounded, or a booster would split on the last digit of the logarithm, which differs between runtimes.
        changes = np.round(self._compressed(X) - self.last_covariates_[cell], 12)
        changes = np.where(is_known[:, None], changes, 0) / self.spreads_
        columns = [lag, last - level, short - level, long - level, *(lag * slope for slope in slopes)]
        columns += [lag * overall[:, -1], lag * (level - overall[:, 4]), (level - overall[:, 4]) / evidence]
        return level, np.nan_to_num(np.column_stack([*columns, ~is_known, np.clip(changes, -3, 3)]))

    def _compressed(self, X: pd.DataFrame) -> np.ndarray:
        """Give the covariates on a scale like the logarithm's, where a change is a ratio."""
        return np.arcsinh(X[self.covariates_].to_numpy(dtype=float))

    def _states(self, cells: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """Sum up each entity's past at each of its moments, by exponentially weighted means and slopes."""
        entity, moment = np.divmod(cells, len(self.moments_))
        t = (self.moments_[moment] - self.moments_[-1]) / self.horizon
        means = sums / weights
        levels, slopes = [], []
        for half_life in _HALF_LIVES:
            decay = weights * 0.5 ** (-t / max(half_life, -t.min() / 900))  # or the earliest would underflow
            terms = decay[:, None] * np.column_stack([np.ones(len(t)), t, t**2, means, t * means])
            totals = pd.DataFrame(terms).groupby(entity).cumsum().to_numpy()
            mean_t, mean_tt, level, mean_ty = (totals[:, 1:] / totals[:, :1]).T
            levels.append(level)
            slopes.append((mean_ty - mean_t * level) / (np.maximum(mean_tt - mean_t**2, 0) + 0.02))
        evidence = pd.Series(weights).groupby(entity).cumsum().to_numpy() + 1
        return np.column_stack([self.moments_[moment], evidence, means, *levels, *slopes[1:]])
