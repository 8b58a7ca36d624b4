"""Turn categories into numbers.

scikit-learn's encoders look up every row's string, where these look up each level once. Its `TargetEncoder`
would also split rows without regard to groups, copies and time order.
"""

from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin

from autopipe.steps.base import FitByTransforming, RowValues, main_target_columns
from autopipe.steps.names import Names, as_names, input_names
from autopipe.steps.sampling import random_rows
from autopipe.steps.splitting import inner_splits

MOST_INDICATORS = 32  # for one column
_PRIOR_ROWS = 10  # a level's mean is shrunk as if it had so many more rows of the overall mean


class LevelEncoder(TransformerMixin, BaseEstimator):
    """Look up each level's row in the subclass's table: from 1 in sorted order, 0 if missing, and -1 if new."""

    def _fit_levels(self, X: pd.DataFrame) -> None:
        self.n_features_in_ = X.shape[1]
        self.levels_: list[dict[object, int]] = []
        self.counts_: list[np.ndarray] = []  # of each column's rows, by their code
        for column in _categoricals(X):
            counts = np.bincount(column.codes + np.int64(1), minlength=len(column.categories) + 1)
            self.levels_.append({level: i for i, level in enumerate(column.categories[counts[1:] > 0].tolist(), 1)})
            self.counts_.append(np.append(counts[0], counts[1:][counts[1:] > 0]))

    def _codes(self, X: pd.DataFrame) -> list[np.ndarray]:
        columns = []
        for column, levels in zip(_categoricals(X), self.levels_, strict=True):
            codes = [levels.get(level, -1) for level in column.categories.tolist()]
            columns.append(np.array([*codes, 0])[column.codes])  # pandas codes a missing value as -1
        return columns


class LevelLookup(LevelEncoder):
    """Replace each level by its row of a table. A table has a row for each code, and a last for new levels."""

    def fit(self, X: pd.DataFrame, y: ArrayLike | None = None) -> Self:
        self._fit_levels(X)
        self.tables_ = [self._table(counts) for counts in self.counts_]
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return np.column_stack([table[codes] for table, codes in zip(self.tables_, self._codes(X), strict=True)])

    def _table(self, counts: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class LevelCodes(LevelLookup):
    """Number the levels from 0 for trees, with -1 for a missing value, as `OrdinalEncoder` does.

    The levels of a single row share the last number, which new levels get too.
    """

    def _table(self, counts: np.ndarray) -> np.ndarray:
        is_repeated = counts[1:] > 1
        numbers = np.where(is_repeated, np.cumsum(is_repeated) - 1, is_repeated.sum())
        # With no such levels to learn from, the commonest is the best guess.
        new = numbers[counts[1:].argmax()] if len(numbers) and is_repeated.all() else is_repeated.sum()
        return np.array([-1, *numbers, new], dtype=float)

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        return as_names(f"{name} code" for name in input_names(self, input_features))


class LevelCounts(LevelLookup):
    """Give each level the logarithm of its number of training rows. A new level counts as one row."""

    def _table(self, counts: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(np.append(counts, 1), 1))

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        return as_names(f"{name} count" for name in input_names(self, input_features))


class LevelIndicators(LevelLookup):
    """One-hot encode each category's commonest levels, and then its missing values if it has any."""

    def _table(self, counts: np.ndarray) -> np.ndarray:
        codes = np.sort(np.argsort(-counts[1:], kind="stable")[:MOST_INDICATORS]) + 1
        return np.arange(len(counts) + 1)[:, None] == (np.append(codes, 0) if counts[0] else codes)

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        names = []
        for name, levels, table in zip(input_names(self, input_features), self.levels_, self.tables_, strict=True):
            labels = [f"{name} is missing", *(f"{name}={level}" for level in levels)]
            names += [labels[code] for code in table.argmax(axis=0)]
        return as_names(names)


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
        columns = self._fit_cells(X, Y)
        self.means_ = [_level_means(codes, n_levels, Y, weights) for codes, n_levels in columns]

        out_of_fold = np.zeros((len(Y), len(columns) * Y.shape[1]))
        for train, test in inner_splits(y, groups, 5, ordered=self.ordered, classify=False):
            out_of_fold[test] = np.hstack(
                [_level_means(codes[train], n, Y[train], weights[train])[codes[test]] for codes, n in columns]
            )
        return out_of_fold

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return np.hstack([means[codes] for means, codes in zip(self.means_, self._cells(X), strict=True)])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        width = self.means_[0].shape[1]
        endings = [""] if width == 1 else [f" {i}" for i in range(width)]
        names = self._cell_names(input_names(self, input_features))
        return as_names(f"{name} target mean{end}" for name in names for end in endings)

    def _fit_cells(self, X: pd.DataFrame, Y: np.ndarray) -> list[tuple[np.ndarray, int]]:
        """List each way of grouping the rows: their codes, and the highest code."""
        return [(codes, len(levels)) for codes, levels in zip(self._codes(X), self.levels_, strict=True)]

    def _cells(self, X: pd.DataFrame) -> list[np.ndarray]:
        return self._codes(X)

    def _cell_names(self, names: list[str]) -> list[str]:
        return names


class PairMeans(TargetMeans):
    """Give target means to the pairs of columns whose combined levels tell most beyond each one's own.

    Parameters
    ----------
    n_pairs : int, default=3
        The most pairs to encode.
    classify, ordered
        As for `TargetMeans`.
    """

    def __init__(self, n_pairs: int = 3, classify: bool = False, ordered: bool = False) -> None:
        self.n_pairs = n_pairs
        self.classify = classify
        self.ordered = ordered

    def _fit_cells(self, X: pd.DataFrame, Y: np.ndarray) -> list[tuple[np.ndarray, int]]:
        codes = self._codes(X)
        rows = random_rows(len(Y), 30_000)
        pairs = list(combinations(range(len(codes)), 2))
        gains = [_pair_gain(codes[i][rows], codes[j][rows], Y[rows]) for i, j in pairs]
        self.pairs_ = [pairs[k] for k in np.argsort(gains, kind="stable")[::-1][: self.n_pairs]]
        self.keys_ = [pd.Index(np.unique(_pair_keys(codes[i], codes[j]))) for i, j in self.pairs_]
        return [(cells, len(keys)) for cells, keys in zip(self._cells(X), self.keys_, strict=True)]

    def _cells(self, X: pd.DataFrame) -> list[np.ndarray]:
        codes = self._codes(X)
        pairs = zip(self.pairs_, self.keys_, strict=True)
        return [keys.get_indexer(_pair_keys(codes[i], codes[j])) for (i, j), keys in pairs]

    def _cell_names(self, names: list[str]) -> list[str]:
        return [f"{names[i]} with {names[j]}" for i, j in self.pairs_]


def _pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.astype(np.int64) * 2**31 + second


def _pair_gain(first: np.ndarray, second: np.ndarray, Y: np.ndarray) -> float:
    """Measure how well the other rows of a row's pair of levels predict what each level's mean leaves over."""
    residuals = Y - Y.mean(axis=0)
    for codes in (first, second):
        residuals -= _level_means(codes, codes.max(), residuals, np.ones(len(Y)))[codes]
    cells = pd.factorize(_pair_keys(first, second))[0]
    sums = np.column_stack([np.bincount(cells, column) for column in residuals.T])
    of_others = (sums[cells] - residuals) / (np.bincount(cells)[cells, None] + 2)
    return float((residuals**2 - (residuals - of_others) ** 2).sum())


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
