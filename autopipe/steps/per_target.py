"""Predict several targets, each with a model of its own."""

from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import fit_rows
from autopipe.steps.frames import Table, as_frame, has_names


def split_targets(Y: Table, names: Sequence[Hashable]) -> list[pd.Series]:
    """Give the column of `Y` for each of `names`: by name if both sides have names, or else by position."""
    if not has_names(Y) and len(shape := np.asarray(Y).shape) != 2:
        raise ValueError(f"Y needs a column for each of the targets {list(names)}, but its shape is {shape}.")
    table = as_frame(Y)
    missing = [name for name in names if name not in table.columns]
    if has_names(Y) and not missing:
        return [table[name] for name in names]
    is_numbered = list(names) == list(range(len(names))) or list(table.columns) == list(range(table.shape[1]))
    if not is_numbered:
        raise ValueError(f"Y lacks the targets {missing}. Its columns are {list(table.columns)}.")
    if table.shape[1] != len(names):
        raise ValueError(f"Y needs a column for each of the targets {list(names)}, but it has {table.shape[1]}.")
    return [table.iloc[:, position] for position in range(len(names))]


class PerTarget(BaseEstimator):
    """Fit one model to each column of `Y`. `models` is a list of (target's name, estimator).

    Unlike scikit-learn's MultiOutputRegressor, it lets the models differ, and mixes classifiers with regressors.
    """

    def __init__(self, models: list[tuple[Hashable, BaseEstimator]]) -> None:
        self.models = models

    @classmethod
    def from_fitted(cls, models: list[tuple[Hashable, BaseEstimator]]) -> Self:
        """Join models that are already fitted."""
        joined = cls(models)
        joined.models_ = [model for _, model in models]
        return joined

    def fit(self, X: Table, Y: Table, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        targets = split_targets(Y, [name for name, _ in self.models])
        self.models_: list[BaseEstimator] = [
            fit_rows(clone(model), X, y.to_numpy(), sample_weight, groups)
            for (_, model), y in zip(self.models, targets, strict=True)
        ]
        return self

    @property
    def classes_(self) -> list[np.ndarray]:
        """List each target's classes, if all targets are classes."""
        return [model.classes_ for model in self.models_]

    def predict(self, X: Table) -> np.ndarray:
        """Give an array of rows by targets. It holds objects if the targets' types differ, so none is converted."""
        check_is_fitted(self)
        columns = [np.ravel(model.predict(X)) for model in self.models_]
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [pd.Series(column).to_numpy(dtype=object) for column in columns]
        return np.column_stack(columns)

    def _has_probabilities(self) -> bool:
        return all(is_classifier(model) and hasattr(model, "predict_proba") for _, model in self.models)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Table) -> list[np.ndarray]:
        """Give an array of rows by classes for each target."""
        check_is_fitted(self)
        return [model.predict_proba(X) for model in self.models_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags
