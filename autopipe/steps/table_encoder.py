"""Turn the table that `ReadTable` gives into a matrix, by handing each kind of column to its own steps.

The kinds are listed in `steps/reading.py`, which says how to add one. Its step goes in `_all_parts`.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.impute import MissingIndicator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from autopipe.steps.base import FitByTransforming, Matrix, RowValues, checked_rows, fit_params
from autopipe.steps.encode_categories import (
    MOST_INDICATORS,
    LevelCodes,
    LevelCounts,
    LevelIndicators,
    PairMeans,
    TargetMeans,
)
from autopipe.steps.encode_dates import DateParts
from autopipe.steps.encode_numbers import LinearSplines, NormalScores, NumberRange
from autopipe.steps.encode_text import TextEncoder
from autopipe.steps.names import Names, as_names, input_names
from autopipe.steps.reading import CATEGORY, DATE, NUMBER, TEXT, kind_of
from autopipe.steps.sampling import random_rows

_NUMBER_PARTS = ("monotone_numbers", "numbers", "incomplete_numbers")
_MOST_PAIRED_COLUMNS = 9
_MOST_PAIRED_VALUES = 400  # of a whole number


class Part(NamedTuple):
    """Holds an entry of a `ColumnTransformer`. A lone position hands the step one column, and a list a table."""

    name: str
    step: BaseEstimator
    columns: int | list[int]


class TableEncoder(FitByTransforming):
    """Encode numbers, dates, categories and text as one matrix.

    `ColumnTransformer(encoder.parts(X))` gives the same matrix. This class runs the parts itself, to hand
    them weights and groups without metadata routing, and because that takes milliseconds less for each call.

    Parameters
    ----------
    numbers : {"raw", "standard", "normal", "unit"}, default="standard"
        How numbers are scaled. "normal" goes by rank, and "unit" from 0 to 1.
    categories : {"one_hot", "codes", "target"}, default="one_hot"
        "target" gives out-of-fold target means, which a column with over 32 levels always gets.
    knots : int, default=0
        The number of knots of the linear splines that are added for each number.
    keep_missing, flag_missing : bool, default=False, True
        Whether a missing number stays missing, and whether one that becomes the median is flagged.
        With both, the numbers that had missing values in training come after the others.
    classify, ordered : bool, default=False
        Whether the target holds class labels, and whether the rows are in time order.
    integer_codes, spelled : sequence of column names, default=()
        The numbers that also get target means, and the categories that are also read by their letters.
    trend : column name, default=None
        The number that is time.
    hold_time : bool, default=False
        Whether that number and each date's day count stay at their latest value in training.
    pairs : int, default=0
        The number of pairs of categories or whole numbers that get target means.
    monotone : sequence of column names, default=()
        The numbers that are the first features, and feed no others, so that a model can be monotone in them.
    """

    def __init__(
        self,
        numbers: str = "standard",
        categories: str = "one_hot",
        knots: int = 0,
        keep_missing: bool = False,
        flag_missing: bool = True,
        classify: bool = False,
        ordered: bool = False,
        integer_codes: Sequence[Hashable] = (),
        spelled: Sequence[Hashable] = (),
        trend: Hashable = None,
        hold_time: bool = False,
        pairs: int = 0,
        monotone: Sequence[Hashable] = (),
    ) -> None:
        self.numbers = numbers
        self.categories = categories
        self.knots = knots
        self.keep_missing = keep_missing
        self.flag_missing = flag_missing
        self.classify = classify
        self.ordered = ordered
        self.integer_codes = integer_codes
        self.spelled = spelled
        self.trend = trend
        self.hold_time = hold_time
        self.pairs = pairs
        self.monotone = monotone

    def fit_transform(
        self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None
    ) -> np.ndarray:
        table = self._table(X, reset=True)
        _, y, sample_weight = checked_rows(self, table, y, sample_weight)
        self.names_, self.n_features_in_ = table.columns, table.shape[1]
        self.parts_ = self.parts(table)
        with config_context(transform_output="default"):
            blocks = [
                part.step.fit_transform(_input_of(part, table), y, **_row_params(part.step, sample_weight, groups))
                for part in self.parts_
            ]
        return _side_by_side(blocks)

    def transform(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        table = self._table(X, reset=False)
        with config_context(transform_output="default"):
            return _side_by_side([part.step.transform(_input_of(part, table)) for part in self.parts_])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        names = as_names(input_names(self, input_features))
        return np.concatenate([part.step.get_feature_names_out(names[np.ravel(part.columns)]) for part in self.parts_])

    def parts(self, X: pd.DataFrame) -> list[Part]:
        """List the unfitted steps for this table, each with the positions of its columns."""
        return [part for part in self._all_parts(X) if part.columns != []]

    def _all_parts(self, X: pd.DataFrame) -> Iterator[Part]:
        kinds = list(map(kind_of, X.dtypes))
        numbers = [i for i, kind in enumerate(kinds) if kind is NUMBER]
        categories = [i for i, kind in enumerate(kinds) if kind is CATEGORY]
        dates = [i for i, kind in enumerate(kinds) if kind is DATE]
        texts = [i for i, kind in enumerate(kinds) if kind is TEXT]
        names = X.columns.tolist()
        first = [names.index(name) for name in self.monotone]
        free = [i for i in numbers if i not in first]
        n_levels = {i: X.iloc[:, i].nunique() for i in categories}
        most_levels = 2 if self.categories == "target" else MOST_INDICATORS
        by_means = [i for i in categories if n_levels[i] > most_levels]
        by_means += [i for i in free if names[i] in self.integer_codes]
        texts += [i for i in categories if names[i] in self.spelled]
        has_missing = X.isna().to_numpy().any(axis=0)
        # Numbers that stay missing are a part of their own, so that stock steps can stand in for each part.
        incomplete = [i for i in free if has_missing[i]] if self.keep_missing and self.flag_missing else []

        for name, some in zip(_NUMBER_PARTS, [first, sorted({*free} - {*incomplete}), incomplete], strict=True):
            trends = [place for place, i in enumerate(some) if self.trend is not None and names[i] == self.trend]
            yield Part(name, self._scaled(trends=trends), some)
        yield Part("target_means", self._scaled(TargetMeans(self.classify, self.ordered)), by_means)
        yield Part("counts", self._scaled(LevelCounts()), [i for i in categories if n_levels[i] > MOST_INDICATORS])
        if self.pairs and len(paired := self._pairable(X, n_levels, free)) > 1:
            yield Part("pair_means", self._scaled(PairMeans(self.pairs, self.classify, self.ordered)), paired)
        for i in dates:
            yield Part(f"date_{i}", self._scaled(DateParts(), trends=[0]), i)
        for i in texts:
            yield Part(f"text_{i}", self._scaled(TextEncoder(classify=self.classify, ordered=self.ordered)), i)
        if self.flag_missing and not self.keep_missing:
            yield Part("missing", MissingIndicator(features="all"), [i for i in numbers if has_missing[i]])
            for i in (i for i in dates if has_missing[i]):
                yield Part(f"missing_{i}", make_pipeline(DateParts(), MissingIndicator(features="all")), i)
        if self.categories == "codes":
            yield Part("categories", self._scaled(LevelCodes()) if self.numbers == "unit" else LevelCodes(), categories)
        else:
            one_hot = [i for i in categories if self.categories == "one_hot" or n_levels[i] <= 2]
            yield Part("categories", LevelIndicators(), one_hot)

    def _pairable(self, X: pd.DataFrame, n_levels: dict[int, int], numbers: list[int]) -> list[int]:
        """Choose the columns whose pairs are tried: categories and then whole numbers, those of most levels first."""
        sample = X.iloc[random_rows(len(X), 2000), numbers[:100]].to_numpy(dtype=float)
        is_whole = ~(sample % 1 > 0).any(axis=0)
        n_values = {numbers[k]: len(np.unique(sample[:, k])) for k in np.flatnonzero(is_whole)}
        whole = [i for i in n_values if n_values[i] <= _MOST_PAIRED_VALUES and X.columns[i] != self.trend]
        ranked = sorted(n_levels, key=lambda i: -n_levels[i])[:6] + sorted(whole, key=lambda i: -n_values[i])
        return sorted(ranked[:_MOST_PAIRED_COLUMNS])

    def _scaled(self, *first: BaseEstimator, trends: Sequence[int] = ()) -> BaseEstimator:
        """Follow the steps that make numbers with those that bound and scale them."""
        steps = [*first, NumberRange(self.keep_missing, trends, self.hold_time)]
        # NumberRange hands on a copy, so the scalers may work in place.
        scaler = {
            "raw": StandardScaler(with_mean=False, with_std=False),
            "standard": StandardScaler(copy=False),
            "normal": NormalScores(),
            "unit": MinMaxScaler(copy=False, clip=True),
        }[self.numbers]
        if self.knots:
            steps.append(LinearSplines(scaler, self.knots))
        elif self.numbers != "raw":
            steps.append(scaler)
        return make_pipeline(*steps) if len(steps) > 1 else steps[0]

    def _table(self, X: Matrix, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            return X
        return pd.DataFrame(validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _row_params(step: BaseEstimator, sample_weight: RowValues, groups: RowValues) -> dict[str, np.ndarray]:
    """Hand weights and groups to the step that learns from the target, which comes first. A scaler gets none."""
    return fit_params(step[:1] if isinstance(step, Pipeline) else step, sample_weight, groups)


def _input_of(part: Part, table: pd.DataFrame) -> pd.DataFrame | pd.Series | np.ndarray:
    is_whole = isinstance(part.columns, list) and part.columns == list(range(table.shape[1]))
    columns = table if is_whole else table.iloc[:, part.columns]
    # As an array, since scikit-learn takes only strings as names.
    return columns.to_numpy(dtype=float) if part.name in (*_NUMBER_PARTS, "missing") else columns


def _side_by_side(blocks: list[np.ndarray]) -> np.ndarray:
    return np.hstack(blocks, dtype=float) if len(blocks) > 1 else blocks[0].astype(float, copy=False)
