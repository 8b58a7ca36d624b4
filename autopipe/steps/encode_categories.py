"""Turn categories into numbers.

scikit-learn's encoders look up every row's string, where these look up each level once. Its `TargetEncoder`
would also split rows without regard to groups, copies and time order.
"""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin

from autopipe.steps.base import FitByTransforming, RowValues, main_target_columns
from autopipe.steps.names import Names, as_names, input_names
from autopipe.steps.splitting import inner_splits

MOST_INDICATORS = 32  # for one column
_PRIOR_ROWS = 10  # a level's mean is shrunk as if it had so many more rows of the overall mean


class LevelEncoder(TransformerMixin, BaseEstimator):
    """Code each column's levels from 1, the commonest first. 0 is a missing value, and -1 a new level."""

    def _fit_levels(self, X: pd.DataFrame) -> None:
        self.n_features_in_ = X.shape[1]
        self.levels_: list[dict[object, int]] = []
        self.n_repeated_: list[int] = []  # how many of each column's levels have more than one row
        for column in _categoricals(X):
            counts = np.bincount(column.codes + np.int64(1), minlength=len(column.categories) + 1)[1:]
            order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            self.levels_.append({level: code for code, level in enumerate(column.categories[order].tolist(), 1)})
            self.n_repeated_.append(int((counts > 1).sum()))

    def _codes(self, X: pd.DataFrame) -> list[np.ndarray]:
        columns = []
        for column, levels in zip(_categoricals(X), self.levels_, strict=True):
            codes = [levels.get(level, -1) for level in column.categories.tolist()]
            columns.append(np.array([*codes, 0])[column.codes])  # pandas codes a missing value as -1
        return columns


class LevelCodes(LevelEncoder):
    """Give each category as its code, for trees. New levels share one with the levels that had a single row."""

    def fit(self, X: pd.DataFrame, y: ArrayLike | None = None) -> Self:
        self._fit_levels(X)
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        columns = []
        for codes, levels, n_repeated in zip(self._codes(X), self.levels_, self.n_repeated_, strict=True):
            # With no such levels to learn from, the commonest is the best guess.
            new_code = n_repeated + 1 if len(levels) > n_repeated else 1
            columns.append(np.where(codes < 0, new_code, np.minimum(codes, n_repeated + 1)))
        return np.column_stack(columns).astype(float)

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        return as_names(f"{name} code" for name in input_names(self, input_features))


class LevelIndicators(LevelEncoder):
    """One-hot encode the commonest levels of each category."""

    def fit(self, X: pd.DataFrame, y: ArrayLike | None = None) -> Self:
        self._fit_levels(X)
        self.levels_ = [dict(list(levels.items())[:MOST_INDICATORS]) for levels in self.levels_]
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        pairs = zip(self._codes(X), self.levels_, strict=True)
        return np.hstack([codes[:, None] == np.arange(1, len(levels) + 1) for codes, levels in pairs])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        pairs = zip(input_names(self, input_features), self.levels_, strict=True)
        return as_names(f"{name}={level}" for name, levels in pairs for level in levels)


class TargetMeans(FitByTransforming, LevelEncoder):
    """Give each level the mean of its rows' standardized target, shrunk to zero. Training rows get it out of fold.

    A new level gets the mean of the levels that had a single row, since each of those is new out of fold.

    Parameters
    ----------
    classify : bool, default=False
        Whether the target holds class labels.
    ordered : bool, default=False
        Whether the rows are in time order, so that the latest are held out.
    """

    def __init__(self, classify: bool = False, ordered: bool = False) -> None:
        self.classify = classify
        self.ordered = ordered

    def fit_transform(
        self, X: pd.DataFrame, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None
    ) -> np.ndarray:
        self._fit_levels(X)
        Y = main_target_columns(y, self.classify)
        weights = np.ones(len(Y)) if sample_weight is None else np.asarray(sample_weight)
        weights = weights / weights.mean()
        columns = [(codes, len(levels)) for codes, levels in zip(self._codes(X), self.levels_, strict=True)]
        self.means_ = [_level_means(codes, n_levels, Y, weights) for codes, n_levels in columns]

        out_of_fold = np.zeros((len(Y), len(columns) * Y.shape[1]))
        for train, test in inner_splits(y, groups, 5, ordered=self.ordered, classify=False):
            out_of_fold[test] = np.hstack(
                [_level_means(codes[train], n, Y[train], weights[train])[codes[test]] for codes, n in columns]
            )
        return out_of_fold

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return np.hstack([means[codes] for means, codes in zip(self.means_, self._codes(X), strict=True)])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        width = self.means_[0].shape[1]
        endings = [""] if width == 1 else [f" {i}" for i in range(width)]
        return as_names(f"{name} target mean{end}" for name in input_names(self, input_features) for end in endings)


def _categoricals(X: pd.DataFrame) -> list[pd.Categorical]:
    columns = (column.array for _, column in X.items())
    return [column if isinstance(column, pd.Categorical) else pd.Categorical(column) for column in columns]


def _level_means(codes: np.ndarray, n_levels: int, Y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give a row of shrunk means for each code, and a last one for new levels."""
    size = n_levels + 2
    centred = Y - weights @ Y / (weights.sum() or 1)
    sums = np.column_stack([np.bincount(codes, weights * column, size) for column in centred.T])
    totals, counts = np.bincount(codes, weights, size), np.bincount(codes, minlength=size)
    means = sums / (totals[:, None] + _PRIOR_ROWS)
    means[counts == 0] = sums[counts == 1].sum(axis=0) / (totals[counts == 1].sum() + _PRIOR_ROWS)
    return means
