"""What the steps share: passing on weights and groups, and wrapping a model."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, column_or_1d, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

Matrix: TypeAlias = np.ndarray | pd.DataFrame | sparse.csr_matrix


def relative_weights(sample_weight: ArrayLike | None) -> np.ndarray | None:
    """Scale weights so that those above zero average one. Their sum would otherwise change every penalty."""
    if sample_weight is None:
        return None
    weights = np.ravel(sample_weight).astype(float)
    # Rounded, so that the same ratios give the very same numbers.
    return (weights / weights[weights > 0].mean()).astype(np.float32).astype(float)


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
    with config_context(enable_metadata_routing=False):  # with it, a pipeline refuses "step__argument"
        estimator.fit(X, y, **fit_params(estimator, sample_weight, groups))
    return estimator


def checked_rows(step: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """The training rows, in forms that can be indexed."""
    if y is None:
        raise ValueError(f"{type(step).__name__} requires y to be passed, but the target y is None.")
    X, y = indexable(X, np.asarray(y))
    if len(y) < 2:
        raise ValueError(f"{type(step).__name__} needs two rows or more, but n_samples={len(y)}.")
    weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights is not None and (weights.shape != (len(y),) or not weights.any()):
        raise ValueError("sample_weight needs one number for each row, and not all zero.")
    return X, y if y.ndim == 1 or get_tags(step).target_tags.multi_output else column_or_1d(y, warn=True), weights


def take(values: Any, rows: Any) -> Any:
    if values is None or rows is None:
        return values
    return values[rows] if isinstance(values, np.ndarray) else _safe_indexing(values, rows)


def target_columns(y: Any, classify: bool) -> np.ndarray:
    """The target as a matrix: itself, or an indicator for each class."""
    y = np.asarray(y).reshape(-1, 1)
    return (y == np.unique(y) if classify else y).astype(float)


def main_target_columns(y: Any, classify: bool, most: int = 10) -> np.ndarray:
    """Give indicators for one of two classes or the commonest of more, or the standardized target."""
    if not classify:
        Y = target_columns(y, classify)
        return (Y - Y.mean()) / (Y.std() or 1)
    _, codes, counts = np.unique(np.asarray(y), return_inverse=True, return_counts=True)
    return (codes[:, None] == np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else most]).astype(float)


def with_input_of(tags: Tags, inner: Any) -> Tags:
    tags.input_tags = get_tags(inner).input_tags
    return tags


class Model(BaseEstimator):
    """A classifier or a regressor, as its tags say."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return (accuracy_score if is_classifier(self) else r2_score)(y, self.predict(X), sample_weight=sample_weight)


class Wrapper(Model):
    """A model that answers with its fitted `estimator_`."""

    estimator: Any

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.estimator_.feature_importances_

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
