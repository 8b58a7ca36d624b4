"""Row-by-row losses of stored outputs: log loss or squared error.

Any metric gives one number a fold, which says nothing about noise. These give a number a
row, so the race can tell a real gap from luck and the vote has a smooth thing to minimize.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import ceil

import numpy as np

from autopipe.steps.sampling import random_rows
from autopipe.steps.vote import log_probabilities

_MAX_VALUES = 120_000  # rows times classes, over all folds; it bounds the search's own work
_IMAGINED_ROWS = 0.1  # enough to bound certainty; a whole one blurs a model that seldom errs

_sample = lru_cache(32)(random_rows)


@dataclass(frozen=True)
class Rows:
    """Some validation rows. Values are additive: log probabilities, or predictions."""

    targets: np.ndarray
    weights: np.ndarray  # they sum to one
    classify: bool

    def losses(self, values: np.ndarray) -> np.ndarray:
        if not self.classify:
            return (values[0] - self.targets) ** 2
        return np.log(np.exp(values).sum(axis=0)) - values[self.targets, np.arange(len(self.targets))]

    def loss(self, values: np.ndarray) -> float:
        return float(self.weights @ self.losses(values))

    def gradient(self, values: np.ndarray) -> np.ndarray:
        if not self.classify:
            return 2 * self.weights * (values - self.targets)
        errors = np.exp(values)
        errors /= errors.sum(axis=0)
        errors[self.targets, np.arange(len(self.targets))] -= 1
        return errors * self.weights

    def imagined_mistake(self, values: np.ndarray) -> float:
        """What a small part of one more row, of a random class, would add to the log loss. It is linear."""
        if not self.classify:
            return 0.0
        margins = values[self.targets, np.arange(len(self.targets))] - values.mean(axis=0)
        return _IMAGINED_ROWS * float(self.weights @ margins) / len(self.targets)

    def gap(self, values: np.ndarray, rival: np.ndarray) -> float:
        """How much worse `values` are than `rival`, in standard errors."""
        differences = self.losses(values) - self.losses(rival)
        mean = self.weights @ differences
        return float(mean / (np.linalg.norm(self.weights * (differences - mean)) + 1e-300))


class Truth:
    """The targets and weights of each split's validation rows."""

    def __init__(self, splits: list[tuple[np.ndarray, np.ndarray]], outputs: int, classify: bool) -> None:
        self.classify = classify
        self.n_splits = len(splits)
        # On a large table, losses are those of one in so many rows.
        self.thinning = 1 + sum(len(targets) for targets, _ in splits) * outputs // _MAX_VALUES
        self._splits = [(self._thinned(targets), self._thinned(weights)) for targets, weights in splits]
        self._rows = lru_cache(32)(self._rows_of)

    def rows(self, splits: Iterable[int]) -> Rows:
        return self._rows(tuple(splits))

    def _rows_of(self, splits: tuple[int, ...]) -> Rows:
        targets, weights = (np.concatenate(parts) for parts in zip(*(self._splits[i] for i in splits), strict=True))
        return Rows(targets, weights / (weights.sum() or 1), self.classify)

    def _thinned(self, values: np.ndarray) -> np.ndarray:
        return values if self.thinning == 1 else values[_sample(len(values), ceil(len(values) / self.thinning))]

    def joined(self, outputs: Iterable[np.ndarray | None]) -> np.ndarray:
        return np.concatenate([self._thinned(fold) for fold in outputs if fold is not None])

    def values(self, outputs: Iterable[np.ndarray | None]) -> np.ndarray:
        """Several folds' outputs as one array of classes by rows, the faster way round for numpy."""
        joined = self.joined(outputs)
        return np.ascontiguousarray((log_probabilities(np.maximum(joined, 0)) if self.classify else joined).T)
