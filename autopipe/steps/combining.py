"""Steps that join columns: from two branches, or from a model's predictions."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import checked_rows, fit_params, fit_rows, take, with_input_of
from autopipe.steps.names import Names, as_names, input_names
from autopipe.steps.splitting import inner_splits


def join_columns(blocks: list[Any]) -> Any:
    return sparse.hstack(blocks, format="csr") if any(map(sparse.issparse, blocks)) else np.hstack(blocks)


class CombineDFs(TransformerMixin, BaseEstimator):
    """Join the columns of two branches. Unlike `FeatureUnion`, it gives each the weights and groups it takes."""

    def __init__(self, left: Any, right: Any) -> None:
        self.left = left
        self.right = right

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        self.branches_ = [clone(self.left), clone(self.right)]
        return join_columns([b.fit_transform(X, y, **fit_params(b, sample_weight, groups)) for b in self.branches_])

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return join_columns([branch.transform(X) for branch in self.branches_])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        left, right = (branch.get_feature_names_out(input_features) for branch in self.branches_)
        return as_names([*(f"left__{name}" for name in left), *(f"right__{name}" for name in right)])

    @property
    def n_features_in_(self) -> int:
        return self.branches_[0].n_features_in_

    def __sklearn_tags__(self) -> Tags:
        tags, left, right = super().__sklearn_tags__(), get_tags(self.left).input_tags, get_tags(self.right).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = (
            left.allow_nan and right.allow_nan,
            left.sparse and right.sparse,
        )
        return tags


class Stacked(TransformerMixin, BaseEstimator):
    """Add a model's standardized predictions as columns. The training rows get out-of-fold ones."""

    def __init__(self, estimator: Any, ordered: bool = False) -> None:
        self.estimator = estimator
        self.ordered = ordered

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        self.estimator_ = fit_rows(clone(self.estimator), X, y, sample_weight, groups)
        outputs = np.full((len(y), self._outputs(self.estimator_, take(X, [0])).shape[1]), np.nan)
        for train, test in inner_splits(y, groups, 3, ordered=self.ordered, classify=is_classifier(self.estimator)):
            model = fit_rows(clone(self.estimator), X, y, sample_weight, groups, train)
            outputs[test] = self._outputs(model, take(X, test))
        self.centre_, spread = np.nanmean(outputs, axis=0), np.nanstd(outputs, axis=0)
        self.spread_ = spread + 1e-9 * (1 if is_classifier(self.estimator) else np.std(y) or 1)
        return self._joined(X, outputs)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._joined(X, self._outputs(self.estimator_, X))

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        names = input_names(self, input_features)
        # Numbered from the inputs' count, so that two stacked models' names differ.
        return as_names([*(f"prediction {len(names) + i}" for i in range(len(self.centre_))), *names])

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    def _joined(self, X: Any, outputs: np.ndarray) -> Any:
        return join_columns(
            [np.nan_to_num((outputs - self.centre_) / self.spread_), X if sparse.issparse(X) else np.asarray(X)]
        )

    def _outputs(self, model: Any, X: Any) -> np.ndarray:
        if hasattr(model, "predict_proba"):
            return model.predict_proba(X)[:, int(len(model.classes_) == 2) :]
        predictions = model.predict(X).reshape(-1, 1)
        return predictions == model.classes_ if is_classifier(model) else predictions

    def __sklearn_tags__(self) -> Tags:
        return with_input_of(super().__sklearn_tags__(), self.estimator)
