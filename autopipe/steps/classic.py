"""What the classes of `tpot.builtins` do, for configs that name them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted, validate_data

from autopipe.steps.base import Matrix
from autopipe.steps.names import Names, as_names, input_names
from autopipe.steps.reading import ColumnMask


class FeatureSetSelector(ColumnMask):
    """Keep the columns of one or several named subsets.

    Parameters
    ----------
    subsets : dict
        Maps each subset's name to its columns.
    sel_subset : str, int or list of them, default=0
        The subsets to keep, by name or by position.
    """

    def __init__(
        self, subsets: Mapping[str, Iterable[Hashable]] | None = None, sel_subset: str | int | Sequence[str | int] = 0
    ) -> None:
        self.subsets = subsets
        self.sel_subset = sel_subset

    def chosen(self, columns: Iterable[Hashable]) -> list[Hashable]:
        """List those of `columns` that are in the selected subsets."""
        subsets = self.subsets or {}
        picks = [self.sel_subset] if isinstance(self.sel_subset, str | int | np.integer) else self.sel_subset
        names = [pick if isinstance(pick, str) else list(subsets)[pick] for pick in picks]
        wanted = {column for name in names for column in subsets[name]}
        return [column for column in columns if column in wanted]

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        super().fit(X)
        self.feat_list_ = self.chosen(X.columns if isinstance(X, pd.DataFrame) else range(self.n_features_in_))
        if not self.feat_list_:
            raise ValueError(f"X has none of the features of the subset {self.sel_subset!r}.")
        return self

    def kept(self) -> list[Hashable]:
        return self.feat_list_


class ZeroCount(TransformerMixin, BaseEstimator):
    """Put each row's counts of zeros and of other values in front."""

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        validate_data(self, X)
        return self

    def transform(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        others = np.count_nonzero(X, axis=1)
        return np.column_stack([X.shape[1] - others, others, X])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        return as_names(["count of zeros", "count of other values", *input_names(self, input_features)])


class OneHotEncoder(TransformerMixin, BaseEstimator):
    """One-hot encode the columns that have few distinct values, and keep the others.

    Parameters
    ----------
    threshold : int, default=10
        The most distinct values that an encoded column may have.
    minimum_fraction : float, default=None
        Values in a smaller share of the rows have one indicator between them.
    """

    def __init__(self, threshold: int = 10, minimum_fraction: float | None = None) -> None:
        self.threshold = threshold
        self.minimum_fraction = minimum_fraction

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        X = validate_data(self, X)
        counted = {i: np.unique(column, return_counts=True) for i, column in enumerate(X.T)}
        least = (self.minimum_fraction or 0) * len(X)
        self.levels_ = {i: values[n >= least] for i, (values, n) in counted.items() if len(values) <= self.threshold}
        return self

    def transform(self, X: Matrix) -> np.ndarray:
        return np.hstack(self._blocks(X))

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        names = input_names(self, input_features)
        return as_names([*self._indicator_names(names), *np.delete(as_names(names), list(self.levels_))])

    def _indicator_names(self, names: list[str]) -> list[str]:
        rare = ["rare"] if self.minimum_fraction else []
        return [f"{names[i]}={level}" for i, levels in self.levels_.items() for level in [*levels, *rare]]

    def _blocks(self, X: Matrix) -> list[np.ndarray]:
        """Give a block of indicators for each encoded column, and then a block of the other columns."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        indicators = [X[:, [i]] == levels for i, levels in self.levels_.items()]
        if self.minimum_fraction:
            indicators = [np.column_stack([block, ~block.any(axis=1)]) for block in indicators]
        return [*indicators, np.delete(X, list(self.levels_), axis=1).astype(float)]


class CategoricalSelector(OneHotEncoder):
    """Encode columns as `OneHotEncoder` does, with the same parameters, and drop the others."""

    def transform(self, X: Matrix) -> np.ndarray:
        *indicators, others = self._blocks(X)
        return np.hstack([*indicators, others[:, :0]])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        return as_names(self._indicator_names(input_names(self, input_features)))


class ContinuousSelector(TransformerMixin, BaseEstimator):
    """Give the principal components of the columns that have many distinct values.

    Parameters
    ----------
    threshold : int, default=10
        Columns with at most this many distinct values are dropped.
    svd_solver, iterated_power, random_state
        As in `PCA`.
    """

    def __init__(
        self,
        threshold: int = 10,
        svd_solver: str = "randomized",
        iterated_power: int | str = "auto",
        random_state: int | None = 42,
    ) -> None:
        self.threshold = threshold
        self.svd_solver = svd_solver
        self.iterated_power = iterated_power
        self.random_state = random_state

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        X = validate_data(self, X)
        self.columns_ = [i for i, column in enumerate(X.T) if len(np.unique(column)) > self.threshold]
        pca = PCA(svd_solver=self.svd_solver, iterated_power=self.iterated_power, random_state=self.random_state)
        self.pca_ = pca.fit(X[:, self.columns_])
        return self

    def transform(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        return self.pca_.transform(validate_data(self, X, reset=False)[:, self.columns_])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        return self.pca_.get_feature_names_out(as_names(input_names(self, input_features))[self.columns_])
