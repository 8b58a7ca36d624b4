"""Turn the table that `ReadTable` gives into a matrix."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import has_fit_parameter, validate_data

from autopipe.steps.base import checked_rows, main_target_columns
from autopipe.steps.sampling import random_rows
from autopipe.steps.splitting import inner_splits


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode numbers, dates, categories and text.

    numbers: "raw", "standard", "normal" (by rank) or "unit" (0 to 1). `knots` adds linear splines.
    categories: "one_hot", "codes" or "target" (out-of-fold means of the target). A column with
        more than 32 levels always gets target means.
    A gap becomes the training median and is flagged, or stays a gap with `keep_gaps`. In a column
    that had no gaps in training it always becomes the median. A new category matches no level.
    """

    def __init__(
        self,
        numbers: str = "standard",
        categories: str = "one_hot",
        knots: int = 0,
        keep_gaps: bool = False,
        text_encoder: Any = None,
        classify: bool = False,
        ordered: bool = False,
        flag_gaps: bool = True,
    ) -> None:
        self.numbers = numbers
        self.categories = categories
        self.knots = knots
        self.keep_gaps = keep_gaps
        self.text_encoder = text_encoder
        self.classify = classify
        self.ordered = ordered
        self.flag_gaps = flag_gaps

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> np.ndarray:
        X, y, sample_weight = checked_rows(self, self._table(X, reset=True), y, sample_weight)
        self.n_features_in_ = X.shape[1]
        kinds = np.array(["c" if isinstance(dtype, pd.CategoricalDtype) else dtype.kind for dtype in X.dtypes])
        kinds[np.isin(kinds, list("biu"))] = "f"
        self.number_at_, self.date_at_, category_at, text_at = (np.where(kinds == k)[0].tolist() for k in "fMcO")
        self.text_encoders_ = {i: clone(self.text_encoder) for i in text_at}
        texts = [self._fit_text(X, i, y, sample_weight, groups) for i in text_at]
        counts = {i: X.iloc[:, i].value_counts(sort=False) for i in category_at}
        self.levels_ = {i: n[n > 0].sort_values(ascending=False, kind="stable").index for i, n in counts.items()}
        self.levels_ = {i: pd.Index(levels, dtype=object) for i, levels in self.levels_.items()}
        codes = self._codes(X)
        values = self._values(X, self._fit_means(codes, y, sample_weight, groups), texts)
        self._fit_scales(values)
        return self._assemble(values, codes)

    def transform(self, X: Any) -> np.ndarray:
        X = self._table(X, reset=False)
        codes = self._codes(X)
        means = [means[codes[i]] for i, means in self.means_.items()]
        texts = [encoder.transform(X.iloc[:, i]) for i, encoder in self.text_encoders_.items()]
        return self._assemble(self._values(X, means, texts), codes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            return X
        return pd.DataFrame(validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan"))

    def _fit_text(self, X: pd.DataFrame, i: int, y: Any, sample_weight: Any, groups: Any) -> np.ndarray:
        """An encoder that takes groups learns from the target. For any other, some rows are enough."""
        if has_fit_parameter(encoder := self.text_encoders_[i], "groups"):
            return encoder.fit_transform(X.iloc[:, i], y, sample_weight, groups)
        return encoder.fit(X.iloc[:5000, i]).transform(X.iloc[:, i])

    def _codes(self, X: pd.DataFrame) -> dict[int, np.ndarray]:
        """0 for a gap, levels from 1 by frequency, -1 for a new level."""
        codes = {}
        for i, levels in self.levels_.items():
            column = X.iloc[:, i].array
            found = levels.get_indexer(column.categories)
            codes[i] = np.append(np.where(found < 0, -1, found + 1), 0)[column.codes]
        return codes

    def _fit_means(self, codes: dict[int, np.ndarray], y: Any, sample_weight: Any, groups: Any) -> list[np.ndarray]:
        wide = [i for i, levels in self.levels_.items() if len(levels) > (2 if self.categories == "target" else 32)]
        self.means_: dict[int, np.ndarray] = {}
        if not wide:
            return []
        Y = main_target_columns(y, self.classify)
        weights = np.ones(len(Y)) if sample_weight is None else sample_weight / np.mean(sample_weight)

        def level_means(i: int, rows: Any) -> np.ndarray:
            centred, size = Y[rows] - np.average(Y[rows], 0, weights[rows]), len(self.levels_[i]) + 2
            sums = [np.bincount(codes[i][rows], weights[rows] * column, size) for column in centred.T]
            return np.transpose(sums / (np.bincount(codes[i][rows], weights[rows], size) + 10))

        self.means_ = {i: level_means(i, slice(None)) for i in wide}
        out_of_fold = np.zeros((len(wide), *Y.shape))
        for train, test in inner_splits(y, groups, 5, ordered=self.ordered, classify=False):
            out_of_fold[:, test] = [level_means(i, train)[codes[i][test]] for i in wide]
        return list(out_of_fold)

    def _values(self, X: pd.DataFrame, means: list[np.ndarray], texts: list[np.ndarray]) -> np.ndarray:
        blocks = [X.iloc[:, self.number_at_].to_numpy(dtype=float), *means]
        for i in self.date_at_:
            date = X.iloc[:, i]
            days = (date - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)
            blocks.append(np.transpose([days, date.dt.day_of_week, date.dt.day_of_year, date.dt.day, days % 1 * 24]))
        blocks += texts
        return np.concatenate(blocks, axis=1, out=np.empty((len(X), sum(block.shape[1] for block in blocks))))

    def _fit_scales(self, values: np.ndarray) -> None:
        self.gappy_ = np.isnan(values).any(axis=0)
        size = int(np.clip(2_000_000 // (values.shape[1] + 1), 200, 20_000))
        sample = np.sort(values[random_rows(len(values), size)], axis=0)
        last = np.maximum((~np.isnan(sample)).sum(axis=0) - 1, 0)
        ranks = np.rint(np.linspace(0, last, 101)).astype(int)
        self.percentiles_ = np.nan_to_num(np.take_along_axis(sample, ranks, axis=0))
        sample = np.where(np.isnan(sample), self.percentiles_[50], sample)
        low, high = self.percentiles_[[0, -1]]
        self.centre_ = low if self.numbers == "unit" else sample.mean(axis=0)
        self.spread_ = np.where(high > low, high - low if self.numbers == "unit" else sample.std(axis=0), 1)

    def _assemble(self, values: np.ndarray, codes: dict[int, np.ndarray]) -> np.ndarray:
        gaps = np.isnan(values)
        np.copyto(values, self.percentiles_[50], where=gaps & ~(self.gappy_ & self.keep_gaps))
        blocks = [values] if self.keep_gaps or not self.flag_gaps else [values, gaps[:, self.gappy_]]
        for column, percentiles in zip(values.T, self.percentiles_.T, strict=True) if self.knots else ():
            knots = np.unique(percentiles[np.linspace(1, 99, self.knots + 2).astype(int)])
            if len(knots) > 2:
                blocks.append(np.clip((column[:, None] - knots[:-1]) / np.diff(knots), 0, 1))
        if self.numbers == "normal":
            for column, percentiles in zip(values.T, self.percentiles_.T, strict=True):
                points, first, ties = np.unique(percentiles, return_index=True, return_counts=True)
                column[:] = np.interp(column, points, ndtri((first + ties / 2) / 101))
        elif self.numbers != "raw":
            values -= self.centre_
            values /= self.spread_
            np.clip(values, *((0, 1) if self.numbers == "unit" else (-1e6, 1e6)), out=values)
        for i, levels in self.levels_.items():
            if self.categories == "codes":
                blocks.append(np.where(codes[i] < 0, len(levels) + 1, codes[i])[:, None])
            elif self.categories == "one_hot" or len(levels) <= 2:
                blocks.append(codes[i][:, None] == np.arange(1, min(len(levels), 32) + 1))
        blocks = [values, *(block for block in blocks[1:] if block.size)]
        return np.hstack(blocks) if len(blocks) > 1 else values


def encoded_sources(encoder: TableEncoder) -> np.ndarray:
    """For each column that a fitted one-hot encoder with no knots gives, the position of the one that it came from."""
    values = [*encoder.number_at_, *(i for i, means in encoder.means_.items() for _ in means.T)]
    values += np.repeat(encoder.date_at_, 5).tolist()
    values += [i for i, words in encoder.text_encoders_.items() for _ in range(words.transform([""]).shape[1])]
    flags = [] if encoder.keep_gaps else np.array(values, dtype=int)[encoder.gappy_].tolist()
    levels = [i for i, levels in encoder.levels_.items() for _ in levels[:32]]
    return np.array(values + flags + levels, dtype=int)
