"""Wrappers that change the target for a model and change its answers back."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import Wrapper, checked_rows, fit_rows


class CodedLabels(Wrapper):
    """Give a classifier the labels 0, 1, 2..., where it would refuse the real ones."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.labels_, codes = np.unique(np.asarray(y), return_inverse=True)
        self.estimator_ = fit_rows(clone(self.estimator), X, codes, sample_weight, groups)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.labels_

    def predict(self, X: Any) -> np.ndarray:
        codes = super().predict(X)
        return self.labels_[np.ravel(codes).astype(int)]


class ScaledTarget(RegressorMixin, Wrapper):
    """Fit a regressor to the standardized target: as it is ("linear"), or its "sqrt" or "log".

    Those two stay near the range seen in training, since undoing them magnifies a wild prediction.
    A model with a log link, such as a Tweedie booster, gets the target divided by its mean.
    """

    def __init__(self, estimator: Any, scale: str = "linear") -> None:
        self.estimator = estimator
        self.scale = scale

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        y = y.astype(float)
        if self.scale != "linear":
            if y.min() <= 0:
                raise ValueError(f"scale={self.scale!r} needs a positive target, but y holds {y.min()}.")
            y = np.log(y) if self.scale == "log" else np.sqrt(y)
        self.centre_, self.spread_ = y.mean(), y.std() or 1.0
        if self.scale == "linear" and _needs_positive_target(self.estimator):
            self.centre_, self.spread_ = 0.0, self.centre_
        self.range_ = y.min() - self.spread_ / 4, y.max() + self.spread_ / 4
        self.estimator_ = fit_rows(clone(self.estimator), X, (y - self.centre_) / self.spread_, sample_weight, groups)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        y = self.estimator_.predict(X).astype(float) * self.spread_ + self.centre_
        if self.scale == "linear":
            return y
        y = np.clip(y, *self.range_)
        return np.exp(y) if self.scale == "log" else np.maximum(y, 0) ** 2


def _needs_positive_target(estimator: BaseEstimator) -> bool:
    objectives = (value for name, value in estimator.get_params().items() if name.endswith("objective"))
    return any(objective in ("poisson", "gamma", "tweedie") for objective in objectives)


class Thresholded(Wrapper):
    """Predict the last of two classes when its probability is at least `threshold`."""

    def __init__(self, estimator: Any, threshold: float = 0.5) -> None:
        self.estimator = estimator
        self.threshold = threshold

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.estimator_ = fit_rows(clone(self.estimator), X, y, sample_weight, groups)
        if len(self.classes_) != 2:
            raise ValueError(f"Only binary classification is supported, but y has {len(self.classes_)} class(es).")
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.decide(self.predict_proba(X))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        is_last = probabilities[:, 1] >= self.threshold
        return self.classes_[is_last.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
