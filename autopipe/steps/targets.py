"""Wrappers that change the target for a model and change its predictions back."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import Matrix, RowValues, Wrapper, checked_rows, relative_weights


class CodedLabels(Wrapper):
    """Give a classifier the labels 0, 1, 2..., where it would refuse the real ones.

    Parameters
    ----------
    estimator : classifier
        The model to fit.
    """

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        self.labels_, codes = np.unique(np.asarray(y), return_inverse=True)
        return super().fit(X, codes, sample_weight, groups)

    @property
    def classes_(self) -> np.ndarray:
        return self.labels_

    def predict(self, X: Matrix) -> np.ndarray:
        codes = super().predict(X)
        return self.labels_[np.ravel(codes).astype(int)]


class ScaledTarget(RegressorMixin, Wrapper):
    """Fit a regressor to the standardized target, or to its standardized square root or logarithm.

    A model with a log link, such as a Tweedie booster, gets the target divided by its mean. Unlike
    `TransformedTargetRegressor`, it hands weights and groups to the steps of a pipeline without metadata routing.

    Parameters
    ----------
    estimator : regressor
        The model to fit.
    scale : {"linear", "sqrt", "log", "log1p"}, default="linear"
        All but the first keep predictions near the training range, since undoing them magnifies a wild one.
    relative : bool, default=False
        Whether to weigh each row by one over its target, as a percentage error does.
    """

    relative = False  # for one that was stored without it

    def __init__(self, estimator: BaseEstimator, scale: str = "linear", relative: bool = False) -> None:
        self.estimator = estimator
        self.scale = scale
        self.relative = relative

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        y = y.astype(float)
        if self.relative:
            sizes = np.maximum(np.abs(y), 1e-3 * np.abs(y).mean() or 1.0)  # or a zero would take all the weight
            sample_weight = relative_weights((1 if sample_weight is None else sample_weight) / sizes)
        if self.scale != "linear":
            lowest = -1 if self.scale == "log1p" else 0
            if y.min() <= lowest:
                raise ValueError(f"scale={self.scale!r} needs a target above {lowest}, but y holds {y.min()}.")
            y = {"sqrt": np.sqrt, "log": np.log, "log1p": np.log1p}[self.scale](y)
        if self.scale == "linear" and needs_positive_target(self.estimator):
            self.centre_, self.spread_ = 0.0, y.mean()
        else:
            scaler = StandardScaler().fit(y.reshape(-1, 1))
            self.centre_, self.spread_ = scaler.mean_[0], scaler.scale_[0]
        self.range_ = y.min() - self.spread_ / 4, y.max() + self.spread_ / 4
        return super().fit(X, (y - self.centre_) / self.spread_, sample_weight, groups)

    def predict(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        y = self.estimator_.predict(X).astype(float) * self.spread_ + self.centre_
        if self.scale == "linear":
            return y
        y = np.clip(y, *self.range_)
        if self.scale == "sqrt":
            return np.maximum(y, 0) ** 2
        return np.exp(y) if self.scale == "log" else np.expm1(y)


def needs_positive_target(estimator: BaseEstimator) -> bool:
    """Tell whether a model has a log link."""
    objectives = (value for name, value in estimator.get_params().items() if name.endswith("objective"))
    return any(objective in ("poisson", "gamma", "tweedie") for objective in objectives)


class Thresholded(Wrapper):
    """Predict the second of two classes when its probability is at least `threshold`.

    Unlike `FixedThresholdClassifier`, it takes weights and groups without metadata routing.

    Parameters
    ----------
    estimator : classifier
        A model with `predict_proba`.
    threshold : float, default=0.5
        The lowest probability at which `classes_[1]` is predicted.
    """

    def __init__(self, estimator: BaseEstimator, threshold: float = 0.5) -> None:
        self.estimator = estimator
        self.threshold = threshold

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        super().fit(X, y, sample_weight, groups)
        if len(self.classes_) != 2:
            raise ValueError(f"Only binary classification is supported, but y has {len(self.classes_)} class(es).")
        return self

    def predict(self, X: Matrix) -> np.ndarray:
        return self.decide(self.predict_proba(X))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Turn probabilities into labels."""
        is_second = probabilities[:, 1] >= self.threshold
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
