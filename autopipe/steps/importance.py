"""Weigh columns by how much a small booster gains from them."""

from typing import Self

import numpy as np
from lightgbm import LGBMRegressor
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from autopipe.steps.base import Matrix, RowValues, checked_rows, main_target_columns, take
from autopipe.steps.names import Names, as_names, input_names
from autopipe.steps.sampling import sample_rows


def booster_gains(X: np.ndarray, Y: np.ndarray, sample_weight: RowValues) -> np.ndarray:
    """Give each column's share of the gain of small boosters, one for each column of the target."""
    booster = LGBMRegressor(
        n_estimators=max(15, 80 // Y.shape[1]),
        num_leaves=8,
        min_child_samples=int(np.clip(len(Y) // 30, 2, 20)),
        colsample_bytree=0.5,
        max_bin=31,
        importance_type="gain",
        force_col_wise=True,
        n_jobs=1,
        verbose=-1,
    )
    gains = np.sum([booster.fit(X, y, sample_weight=sample_weight).feature_importances_ for y in Y.T], axis=0)
    return gains / gains.sum() if gains.any() else np.full(len(gains), 1 / len(gains))


class ImportanceWeights(TransformerMixin, BaseEstimator):
    """Keep the most important columns, and scale each by its feature importance.

    Parameters
    ----------
    power : float, default=0.25
        A column is multiplied by its importance to this power.
    keep : float, default=1.0
        The share of the total importance that the kept columns hold.
    classify : bool, default=False
        Whether the target holds class labels.
    """

    def __init__(self, power: float = 0.25, keep: float = 1.0, classify: bool = False) -> None:
        self.power = power
        self.keep = keep
        self.classify = classify

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        rows = sample_rows(y, 10_000, ordered=False, classify=self.classify)
        Y = main_target_columns(take(y, rows), self.classify)
        gains = booster_gains(validate_data(self, X)[rows], Y, take(sample_weight, rows))
        order = np.argsort(-gains, kind="stable")
        n_kept = np.searchsorted(np.cumsum(gains[order]), self.keep - 1e-9) + 1
        self.columns_ = np.sort(order[:n_kept])
        weights = gains[self.columns_] ** self.power
        self.weights_ = weights / np.sqrt(np.mean(weights**2))
        return self

    def transform(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False)[:, self.columns_] * self.weights_

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        return as_names(input_names(self, input_features))[self.columns_]
