"""What the steps share: passing on weights and groups, and wrapping a model."""

from inspect import Parameter, signature
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import config_context, ensemble
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, column_or_1d, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

Matrix: TypeAlias = np.ndarray | pd.DataFrame | sparse.csr_matrix
RowValues: TypeAlias = ArrayLike | None  # a weight, a group or a target for each row, if there are any

# Nothing declares which of scikit-learn's meta-estimators take weights without metadata routing, so they are listed.
_DRAW_ROWS_BY_WEIGHT = ensemble.AdaBoostRegressor, ensemble.BaggingClassifier, ensemble.BaggingRegressor
_PASS_ON_WEIGHTS = (
    ensemble.StackingClassifier,
    ensemble.StackingRegressor,
    ensemble.VotingClassifier,
    ensemble.VotingRegressor,
)
_PASS_ON_KEYWORDS = GridSearchCV, RandomizedSearchCV, RFE, SelectFromModel, TransformedTargetRegressor


def relative_weights(sample_weight: RowValues) -> np.ndarray | None:
    """Scale weights so that those above zero average one. Their sum would otherwise change every penalty."""
    if sample_weight is None:
        return None
    weights = np.ravel(sample_weight).astype(float)
    # Rounded, so that the same ratios give the very same numbers.
    return (weights / weights[weights > 0].mean()).astype(np.float32).astype(float)


def takes_weights(estimator: BaseEstimator) -> bool:
    """Tell whether sample weights reach the model in `estimator`, without metadata routing."""
    return _weight_argument(estimator) is not None


def _weight_argument(estimator: BaseEstimator) -> str | None:
    """Name the argument of `fit` that takes weights to the model, such as "ridge__sample_weight", if there is one."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        argument = _weight_argument(last)
        return None if argument is None else f"{name}__{argument}"
    is_named = has_fit_parameter(estimator, "sample_weight")
    if not is_named and not _takes_keywords(estimator):
        return None
    if isinstance(estimator, _DRAW_ROWS_BY_WEIGHT):
        return "sample_weight"
    inner = {_weight_argument(model) for model in _inner_models(estimator)}
    if inner <= {"sample_weight"} or (isinstance(estimator, Model) and None not in inner):
        return "sample_weight"
    if is_named or isinstance(estimator, _PASS_ON_WEIGHTS) or len(inner) > 1:
        return None
    return inner.pop()  # it passes on any keyword, and so also the one that a pipeline needs


def _takes_keywords(estimator: BaseEstimator) -> bool:
    """Tell whether `fit` has `**params` that work without metadata routing."""
    methods = [getattr(estimator, name) for name in ("fit", "fit_transform") if hasattr(estimator, name)]
    kinds = [{parameter.kind for parameter in signature(method).parameters.values()} for method in methods]
    if not methods or not all(Parameter.VAR_KEYWORD in some for some in kinds):
        return False
    if isinstance(estimator, _PASS_ON_WEIGHTS + _PASS_ON_KEYWORDS):
        return not isinstance(estimator, RFECV)  # a subclass of RFE that does need routing
    return not (isinstance(estimator, BaseEstimator) and isinstance(estimator.get_metadata_routing(), MetadataRouter))


def _inner_models(estimator: BaseEstimator) -> list[BaseEstimator]:
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    own = [value for name, value in params.items() if "__" not in name]
    return [value for value in own if hasattr(value, "predict") and not isinstance(value, type)]


def fit_params(
    estimator: BaseEstimator, sample_weight: RowValues = None, groups: RowValues = None
) -> dict[str, np.ndarray]:
    """Give the arguments of `fit` that hand weights and groups to every step that takes them."""
    if isinstance(estimator, Pipeline):
        return {
            f"{name}__{key}": value
            for name, step in estimator.steps
            for key, value in fit_params(step, sample_weight, groups).items()
        }
    params = {}
    if sample_weight is not None:
        # A step that names the argument may have a use for it, even if its model has none.
        argument = "sample_weight" if has_fit_parameter(estimator, "sample_weight") else _weight_argument(estimator)
        if argument is not None:
            params[argument] = np.asarray(sample_weight)
    if groups is not None and has_fit_parameter(estimator, "groups"):
        params["groups"] = np.asarray(groups)
    return params


def fit_rows(
    estimator: BaseEstimator,
    X: Matrix,
    y: ArrayLike,
    sample_weight: RowValues = None,
    groups: RowValues = None,
    rows: np.ndarray | None = None,
) -> BaseEstimator:
    """Fit `estimator` on some of the rows, or on all."""
    params = fit_params(estimator, take(sample_weight, rows), take(groups, rows))
    with config_context(enable_metadata_routing=False):  # with it, a pipeline refuses "step__argument"
        estimator.fit(take(X, rows), take(y, rows), **params)
    return estimator


def checked_rows(
    step: BaseEstimator, X: Matrix, y: ArrayLike | None, sample_weight: RowValues
) -> tuple[Matrix, np.ndarray, np.ndarray | None]:
    """Check the training rows, and give them in forms that can be indexed."""
    if y is None:
        raise ValueError(f"{type(step).__name__} requires y to be passed, but the target y is None.")
    X, target = indexable(X, np.asarray(y))
    if len(target) < 2:
        raise ValueError(f"{type(step).__name__} needs two rows or more, but n_samples={len(target)}.")
    weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights is not None and (weights.shape != (len(target),) or not weights.any()):
        raise ValueError("sample_weight needs one number for each row, and not all zero.")
    if target.ndim != 1 and not get_tags(step).target_tags.multi_output:
        target = column_or_1d(target, warn=True)
    return X, target, weights


def take(values: Matrix | ArrayLike | None, rows: np.ndarray | list[int] | slice | None) -> Matrix:
    """Select rows of any container by position. With None for either argument, give `values` back."""
    if values is None or rows is None:
        return values
    return values[rows] if isinstance(values, np.ndarray) else _safe_indexing(values, rows)


def target_columns(y: ArrayLike, classify: bool) -> np.ndarray:
    """Give the target as a matrix: itself, or an indicator for each class."""
    column = np.asarray(y).reshape(-1, 1)
    return (column == np.unique(column) if classify else column).astype(float)


def main_target_columns(y: ArrayLike, classify: bool, most: int = 10) -> np.ndarray:
    """Give indicators for one of two classes or the commonest of more, or the standardized target."""
    if not classify:
        Y = target_columns(y, classify)
        return (Y - Y.mean()) / (Y.std() or 1)
    _, codes, counts = np.unique(np.asarray(y), return_inverse=True, return_counts=True)
    n_columns = 1 if len(counts) == 2 else most
    commonest = np.argsort(-counts, kind="stable")[:n_columns]
    return (codes[:, None] == commonest).astype(float)


def with_input_of(tags: Tags, inner: BaseEstimator) -> Tags:
    """Make `tags` accept the input that `inner` accepts."""
    tags.input_tags = get_tags(inner).input_tags
    return tags


class FitByTransforming(TransformerMixin, BaseEstimator):
    """Fits through `fit_transform`, which a subclass defines."""

    def fit(self, X: Matrix, y: RowValues = None, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        self.fit_transform(X, y, sample_weight, groups)
        return self


class Model(BaseEstimator):
    """Scores as a classifier or as a regressor, whichever its tags say that it is."""

    def score(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None) -> float:
        metric = accuracy_score if is_classifier(self) else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)


class Wrapper(Model):
    """Fits a copy of its `estimator` as `estimator_`, and predicts with that."""

    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    @classmethod
    def around(cls, inner: BaseEstimator, *args: object, **params: object) -> Self:
        """Wrap a model, which may be fitted already."""
        wrapper = cls(clone(inner), *args, **params)
        wrapper.estimator_ = inner
        return wrapper

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        self.estimator_ = fit_rows(clone(self.estimator), X, y, sample_weight, groups)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.estimator_.feature_importances_

    def predict(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function") and is_classifier(self.estimator))
    def decision_function(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)
