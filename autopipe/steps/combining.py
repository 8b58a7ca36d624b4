"""Steps that join columns: from two branches, or from a model's predictions."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import (
    FitByTransforming,
    Matrix,
    RowValues,
    checked_rows,
    fit_params,
    fit_rows,
    take,
    with_input_of,
)
from autopipe.steps.names import Names, as_names, input_names
from autopipe.steps.splitting import inner_splits


def join_columns(blocks: list[Matrix]) -> Matrix:
    """Put matrices side by side. The result is sparse if any of them is."""
    return sparse.hstack(blocks, format="csr") if any(map(sparse.issparse, blocks)) else np.hstack(blocks)


class CombineDFs(FitByTransforming):
    """Join the columns of two branches.

    Unlike `FeatureUnion`, it gives each branch the weights and groups that it takes without metadata routing.

    Parameters
    ----------
    left, right : transformer
        The branches, which both get the same input.
    """

    def __init__(self, left: BaseEstimator, right: BaseEstimator) -> None:
        self.left = left
        self.right = right

    def fit_transform(
        self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None
    ) -> Matrix:
        self.branches_ = [clone(self.left), clone(self.right)]
        return join_columns([b.fit_transform(X, y, **fit_params(b, sample_weight, groups)) for b in self.branches_])

    def transform(self, X: Matrix) -> Matrix:
        check_is_fitted(self)
        return join_columns([branch.transform(X) for branch in self.branches_])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        left, right = (branch.get_feature_names_out(input_features) for branch in self.branches_)
        return as_names([*(f"left__{name}" for name in left), *(f"right__{name}" for name in right)])

    @property
    def n_features_in_(self) -> int:
        return self.branches_[0].n_features_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        branches = [get_tags(branch).input_tags for branch in (self.left, self.right)]
        tags.input_tags.allow_nan = all(branch.allow_nan for branch in branches)
        tags.input_tags.sparse = all(branch.sparse for branch in branches)
        return tags


class Stacked(FitByTransforming):
    """Add a model's standardized predictions as columns. The training rows get out-of-fold ones.

    Parameters
    ----------
    estimator : estimator
        The model whose probabilities or predictions become columns.
    ordered : bool, default=False
        Whether the rows are in time order, so that the latest are held out.
    """

    def __init__(self, estimator: BaseEstimator, ordered: bool = False) -> None:
        self.estimator = estimator
        self.ordered = ordered

    def fit_transform(
        self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None
    ) -> Matrix:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        self.estimator_ = fit_rows(clone(self.estimator), X, y, sample_weight, groups)
        width = self._predictions(self.estimator_, take(X, [0])).shape[1]
        predictions = np.full((np.size(y), width), np.nan)
        for train, test in inner_splits(y, groups, 3, ordered=self.ordered, classify=is_classifier(self.estimator)):
            model = fit_rows(clone(self.estimator), X, y, sample_weight, groups, train)
            predictions[test] = self._predictions(model, take(X, test))
        unit = 1 if is_classifier(self.estimator) else np.std(np.asarray(y)) or 1
        self.centre_ = np.nanmean(predictions, axis=0)
        self.spread_ = np.nanstd(predictions, axis=0) + 1e-9 * unit
        return self._joined(X, predictions)

    def transform(self, X: Matrix) -> Matrix:
        check_is_fitted(self)
        return self._joined(X, self._predictions(self.estimator_, X))

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        names = input_names(self, input_features)
        # Numbered from the inputs' count, so that two stacked models' names differ.
        return as_names([*(f"prediction {len(names) + i}" for i in range(len(self.centre_))), *names])

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    def _joined(self, X: Matrix, predictions: np.ndarray) -> Matrix:
        standardized = np.nan_to_num((predictions - self.centre_) / self.spread_)
        return join_columns([standardized, X if sparse.issparse(X) else np.asarray(X)])

    def _predictions(self, model: BaseEstimator, X: Matrix) -> np.ndarray:
        if hasattr(model, "predict_proba"):
            probabilities = model.predict_proba(X)
            return probabilities[:, 1:] if len(model.classes_) == 2 else probabilities
        predictions = model.predict(X).reshape(-1, 1)
        return predictions == model.classes_ if is_classifier(model) else predictions

    def __sklearn_tags__(self) -> Tags:
        return with_input_of(super().__sklearn_tags__(), self.estimator)
