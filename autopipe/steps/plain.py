"""Short forms of the guards, for an export whose table needs no reader. Tests hold them to the library's own."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, is_classifier
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler

from autopipe.steps.guards import counted_targets, weights_in, widened_range
from autopipe.steps.vote import log_probabilities


class Clip(MinMaxScaler):
    """Keep numbers near their range in training, so that a typo cannot run away."""

    def transform(self, X: np.ndarray) -> np.ndarray:
        margin = 0.5 * self.data_range_
        return X.clip(self.data_min_ - margin, self.data_max_ + margin, order="C")


class LogVote(VotingClassifier):
    """Add the members' weighted log probabilities, ahead of a softmax."""

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        logs = [log_probabilities(m.predict_proba(X)) for m in self.estimators_]
        return softmax(np.tensordot(self.weights, logs, axes=1), axis=1)


def typed_columns(X: pd.DataFrame, numbers: Sequence[str], categories: Sequence[str]) -> pd.DataFrame:
    """Give the numbers as floats, and then the categories as such."""
    table = pd.DataFrame(X).reset_index(drop=True)
    levels = table[categories].astype(object).astype("category")
    return table[numbers].astype(float).join(levels)


class Guarded(Pipeline):
    """A pipeline whose predictions stay sane on unfamiliar rows.

    Parameters
    ----------
    steps, memory, verbose
        As in `Pipeline`.
    categories : list of column names, default=None
        The columns in which a new level gets the mean prediction over the known ones.
    margin : float, default=None
        How far a regression's predictions may leave the target's range, as a share of it.
    sharpness : float, default=None
        As in `GuardedPipeline`.
    threshold : float, default=None
        As in `Thresholded`.
    weighted : bool, default=False
        Whether `fit` may get weights, of which a zero keeps a target out of the range.
    """

    def __init__(
        self,
        steps: list[tuple[str, BaseEstimator]],
        categories: list[str] | None = None,
        margin: float | None = None,
        sharpness: float | None = None,
        threshold: float | None = None,
        weighted: bool = False,
        memory: str | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, memory=memory, verbose=verbose)
        self.categories = categories
        self.margin = margin
        self.sharpness = sharpness
        self.threshold = threshold
        self.weighted = weighted

    def fit(self, X: pd.DataFrame, y: ArrayLike, **params: object) -> Self:
        if self.margin:
            self.bounds_ = widened_range(counted_targets(y, weights_in(params)) if self.weighted else y, self.margin)
        if self.categories:
            levels = [X[name].astype(object).sort_values() for name in self.categories]
            self.known_ = {column.name: column.unique() for column in levels}
            self.typical_ = np.transpose(levels)[np.arange(1, 40, 2) * len(X) // 40]
        return super().fit(X, y, **params)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        if self.threshold is not None:
            return self.classes_[1 * (self.predict_proba(X)[:, 1] >= self.threshold)]
        if is_classifier(self):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        predictions = self._mean(super().predict, X) if self.categories else super().predict(X)
        return predictions.clip(*self.bounds_) if self.margin else predictions

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        if not self.sharpness:
            return self._mean(super().predict_proba, X) if self.categories else super().predict_proba(X)
        probabilities = self._mean(super().predict_proba, X) if self.categories else super().predict_proba(X)
        return softmax(self.sharpness * log_probabilities(probabilities), axis=1)

    def _mean(self, predict: Callable[[pd.DataFrame], np.ndarray], X: pd.DataFrame) -> np.ndarray:
        """Give a row with a new level its mean prediction over 20 typical ones."""
        levels = X[self.categories].where(pd.notna)  # which makes a None a NaN
        is_new = ~levels.isin(self.known_).to_numpy()
        row, draw = np.nonzero(is_new.any(axis=1)[:, None] | (np.arange(20) == 0))
        X = X.iloc[row].copy()
        X[self.categories] = np.where(is_new[row], self.typical_[draw], levels.iloc[row])
        sums = np.add.reduceat(predict(X), np.flatnonzero(draw == 0))
        return (sums.T / np.bincount(row)).T
