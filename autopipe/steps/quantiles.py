"""Predict a quantile with a model of the mean."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import Tags

from autopipe.steps.base import Matrix, RowValues, Wrapper, checked_rows, fit_rows, take
from autopipe.steps.splitting import inner_splits

_ENOUGH_RESIDUALS = 400


def weighted_quantile(values: np.ndarray, quantile: float, weights: np.ndarray | None) -> float:
    has_weight = weights is not None and weights.any()
    return float(np.quantile(values, quantile, weights=weights if has_weight else None, method="inverted_cdf"))


class QuantileShift(RegressorMixin, Wrapper):
    """Add to a regressor's predictions a quantile of its errors on held-out training rows.

    Parameters
    ----------
    estimator : regressor
        The model of the mean.
    quantile : float, default=0.5
        The share of targets that should lie below their prediction.
    ordered : bool, default=False
        Whether the rows are in time order, so that later ones are held out.
    """

    def __init__(self, estimator: BaseEstimator, quantile: float = 0.5, ordered: bool = False) -> None:
        self.estimator = estimator
        self.quantile = quantile
        self.ordered = ordered

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        y = y.astype(float)
        model = clone(self.estimator)
        if hasattr(model, "leave_one_out") and groups is None and not self.ordered:
            model.set_params(leave_one_out=True)
        self.estimator_ = fit_rows(model, X, y, sample_weight, groups)
        residuals = y - getattr(model, "leave_one_out_", np.nan)
        for train, test in inner_splits(y, groups, 5, ordered=self.ordered, classify=False):
            if np.isfinite(residuals).sum() >= min(len(y), _ENOUGH_RESIDUALS):
                break
            model = fit_rows(clone(self.estimator), X, y, sample_weight, groups, train)
            residuals[test] = y[test] - np.ravel(model.predict(take(X, test)))
        known = np.flatnonzero(np.isfinite(residuals))
        self.shift_ = weighted_quantile(residuals[known], self.quantile, take(sample_weight, known))
        return self

    def predict(self, X: Matrix) -> np.ndarray:
        return super().predict(X) + self.shift_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags
