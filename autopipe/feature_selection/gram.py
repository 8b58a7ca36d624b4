"""Least squares and ridge on any subset of a fold's columns, from its Gram matrix."""

import time
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
from scipy.linalg.lapack import dposv
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

_MAX_WHOLE_GRAM = 1500  # columns; a wider table gets only the part that a mask needs
_MIN_PIVOT = 1e-4  # beside the largest column; below it, rounding or scikit-learn's own cut-off would show


@dataclass(frozen=True)
class LeastSquares:
    alpha: float
    intercept: bool
    standardize: bool

    @classmethod
    def behind(cls, model: BaseEstimator) -> Self | None:
        """Find what the model solves, if it is one of these three, alone or behind a StandardScaler."""
        *first, model = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
        if type(model) not in (LinearRegression, Ridge, RidgeClassifier) or model.positive:
            return None
        alpha, solver = getattr(model, "alpha", 0.0), getattr(model, "solver", "auto")
        is_exact = solver in ("auto", "cholesky", "svd") and getattr(model, "class_weight", None) is None
        scales = len(first) == 1 and type(first[0]) is StandardScaler and first[0].with_mean and first[0].with_std
        if is_exact and isinstance(alpha, Real) and float(alpha) >= 0 and (scales or not first):
            return cls(float(alpha), model.fit_intercept, scales)
        return None


class GramFold:
    """One fold, ready to solve. `train` and `test` hold a row for each column, so a mask's part is cheap to take."""

    def __init__(
        self,
        model: LeastSquares,
        train: np.ndarray,
        test: np.ndarray,
        Y: np.ndarray,
        weights: np.ndarray | None,
        started: float,
    ) -> None:
        self.alpha = model.alpha
        self.n_rows = len(train)
        weights = np.ones(len(train)) if weights is None else weights
        shares, roots = weights / weights.sum(), np.sqrt(weights)
        centre = shares @ train if model.intercept or model.standardize else 0
        self.train, self.test = np.ascontiguousarray((train - centre).T), np.ascontiguousarray((test - centre).T)
        if model.standardize:
            spread = np.sqrt(self.train**2 @ shares)
            spread[spread <= 1e-13 * np.abs(centre)] = 1
            self.train /= spread[:, None]
            self.test /= spread[:, None]
        self.train *= roots
        self.offset = shares @ Y if model.intercept else 0
        self.targets = (Y - self.offset) * roots[:, None]
        self.moments = self.train @ self.targets
        self.is_gram = _keeps_whole_gram(self.n_rows, len(self.train))
        if self.is_gram:
            self.train = self.train @ self.train.T
        self.n_bytes = self.train.nbytes + self.test.nbytes + self.targets.nbytes
        self.seconds = time.perf_counter() - started  # to make it

    @staticmethod
    def size(train_rows: int, test_rows: int, width: int) -> int:
        return 8 * (width * (test_rows + (width if _keeps_whole_gram(train_rows, width) else train_rows)) + train_rows)

    def predict(self, columns: np.ndarray | None) -> np.ndarray | None:
        """Predict the validation rows. None if the system is too near singular to be solved this way."""
        columns = np.arange(len(self.test)) if columns is None else columns
        part = self.train[columns]
        is_wide = len(columns) > self.n_rows
        gram = part[:, columns] if self.is_gram else part.T @ part if is_wide else part @ part.T
        gram.flat[:: len(gram) + 1] += self.alpha
        factor, solution, failed = dposv(gram, self.targets if is_wide else self.moments[columns])
        least = _MIN_PIVOT * (0.01 if self.alpha else 1)
        if failed or factor.diagonal().min() ** 2 <= least**2 * gram.diagonal().max():
            return None
        return self.test[columns].T @ (part @ solution if is_wide else solution) + self.offset


def _keeps_whole_gram(rows: int, width: int) -> bool:
    return width <= min(rows, _MAX_WHOLE_GRAM)
