"""Judge stored out-of-fold predictions row by row, by the task's loss."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import ceil

import numpy as np

from autopipe.data.losses import Loss
from autopipe.steps.sampling import random_rows

_MAX_VALUES = 120_000  # rows times classes, over all folds; it bounds the search's own work

_sample = lru_cache(32)(random_rows)


@dataclass(frozen=True)
class Rows:
    """Some validation rows. Its methods take predictions as `Validation.values` gives them."""

    y_true: np.ndarray
    weights: np.ndarray  # they sum to one
    loss: Loss

    def mean_loss(self, values: np.ndarray) -> float:
        return float(self.weights @ self.loss.per_row(values, self.y_true))

    def gradient(self, values: np.ndarray) -> np.ndarray:
        return self.loss.gradient(values, self.y_true) * self.weights

    def smoothing(self, values: np.ndarray) -> float:
        return self.loss.smoothing(values, self.y_true, self.weights)

    def errors_behind(self, values: np.ndarray, rival: np.ndarray) -> float:
        """Tell how much worse `values` are than `rival`, in standard errors of the paired difference."""
        differences = self.loss.per_row(values, self.y_true) - self.loss.per_row(rival, self.y_true)
        mean = self.weights @ differences
        return float(mean / (np.linalg.norm(self.weights * (differences - mean)) + 1e-300))


class Validation:
    """The target and the weights of each split's validation rows. Of a large table it keeps a sample."""

    def __init__(self, splits: list[tuple[np.ndarray, np.ndarray]], n_outputs: int, loss: Loss) -> None:
        self.loss = loss
        self.n_splits = len(splits)
        self.thinning = 1 + sum(len(y_true) for y_true, _ in splits) * n_outputs // _MAX_VALUES  # one row in so many
        self._splits = [(self._thinned(y_true), self._thinned(weights)) for y_true, weights in splits]
        self._rows = lru_cache(32)(self._rows_of)

    def rows(self, n_splits: int | None = None) -> Rows:
        """Give the rows of the first few splits, or of all."""
        return self._rows(n_splits or self.n_splits)

    def joined(self, folds: Iterable[np.ndarray | None]) -> np.ndarray:
        """Join several folds' predictions for those rows."""
        return np.concatenate([self._thinned(fold) for fold in folds if fold is not None])

    def values(self, folds: Iterable[np.ndarray | None]) -> np.ndarray:
        """Join several folds' predictions in the form that the loss takes."""
        return np.ascontiguousarray(self.loss.link(self.joined(folds)).T)

    def _rows_of(self, n_splits: int) -> Rows:
        y_true, weights = map(np.concatenate, zip(*self._splits[:n_splits], strict=True))
        return Rows(y_true, weights / (weights.sum() or 1), self.loss)

    def _thinned(self, values: np.ndarray) -> np.ndarray:
        return values if self.thinning == 1 else values[_sample(len(values), ceil(len(values) / self.thinning))]
