"""What the steps share: passing on weights and groups, and wrapping a model."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter


def fit_params(estimator: Any, sample_weight: Any = None, groups: Any = None) -> dict[str, Any]:
    """The arguments that hand weights and groups to every step that takes them."""
    if isinstance(estimator, Pipeline):
        return {
            f"{name}__{key}": value
            for name, step in estimator.steps
            for key, value in fit_params(step, sample_weight, groups).items()
        }
    given = {"sample_weight": sample_weight, "groups": groups}
    return {key: np.asarray(v) for key, v in given.items() if v is not None and has_fit_parameter(estimator, key)}


def fit_rows(estimator: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, rows: Any = None) -> Any:
    """Fit `estimator` on some of the rows, or on all."""
    X, y, sample_weight, groups = (take(values, rows) for values in (X, y, sample_weight, groups))
    estimator.fit(X, y, **fit_params(estimator, sample_weight, groups))
    return estimator


def take(values: Any, rows: Any) -> Any:
    return values if values is None or rows is None else _safe_indexing(values, rows)


def target_columns(y: Any, classify: bool) -> np.ndarray:
    """The target as a matrix: itself, or an indicator for each class."""
    y = np.asarray(y).reshape(-1, 1)
    return (y == np.unique(y) if classify else y).astype(float)


def main_target_columns(y: Any, classify: bool) -> np.ndarray:
    """The same, for only one of two classes, and for the ten commonest of more."""
    if not classify:
        return target_columns(y, classify)
    _, codes, counts = np.unique(np.asarray(y), return_inverse=True, return_counts=True)
    return (codes[:, None] == np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else 10]).astype(float)


class Wrapper(BaseEstimator):
    """A model that answers with its fitted `estimator_`."""

    estimator: Any

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function") and is_classifier(self.estimator))
    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)
