"""A linear model of every level, pairs of levels, binned numbers, calendar keys and n-grams."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import RowValues, checked_rows
from autopipe.steps.encode_numbers import NumberRange, percentiles
from autopipe.steps.encode_text import TextEncoder
from autopipe.steps.forecasting import residual_booster
from autopipe.steps.history import as_numbers
from autopipe.steps.keys import Numbers, RowLevels, calendar_keys, indicators, row_keys
from autopipe.steps.table_encoder import TableEncoder

_BINS = 12
_MOST_PAIRED = 8  # columns
_TIME_STEPS = 24
BIN_SCALE = 0.5
ENTITY_SCALE = 4.0  # an entity's own level is penalized little


class SparseFeatures(TransformerMixin, BaseEstimator):
    """Turn the table into a sparse matrix. See `SparseRidge` for the parameters."""

    def __init__(
        self,
        pairs: float = 0.0,
        trend: float = 0.0,
        entity_trend: float = 0.0,
        time_column: Hashable = None,
        entities: Sequence[Hashable] = (),
        spelled: Sequence[Hashable] = (),
        integer_codes: Sequence[Hashable] = (),
    ) -> None:
        self.pairs = pairs
        self.trend = trend
        self.entity_trend = entity_trend
        self.time_column = time_column
        self.entities = entities
        self.spelled = spelled
        self.integer_codes = integer_codes

    def fit(self, X: pd.DataFrame, y: ArrayLike | None = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: pd.DataFrame, y: ArrayLike | None = None) -> sparse.csr_matrix:
        kinds = {name: "c" if isinstance(t, pd.CategoricalDtype) else t.kind for name, t in X.dtypes.items()}
        self.dates_ = [name for name, kind in kinds.items() if kind == "M"]
        categories = [name for name, kind in kinds.items() if kind == "c" or name in self.integer_codes]
        self.categories_ = [RowLevels(X, [name]) for name in categories]
        self.numbers_ = [name for name, kind in kinds.items() if kind in "fM" and name != self.time_column]
        numbers = self._numbers(X)
        self.edges_ = [
            np.unique(edges) for edges in percentiles(numbers)[np.linspace(0, 100, _BINS + 1)[1:-1].astype(int)].T
        ]
        self.range_ = NumberRange().fit(numbers)
        bounded = self.range_.transform(numbers)
        self.centres_, self.spreads_ = bounded.mean(axis=0), bounded.std(axis=0) + 1e-12
        if self.time_column is not None:
            times = as_numbers(X[self.time_column])
            self.entities_ = RowLevels(X, self.entities)
            self.end_, self.span_ = times.max(), np.ptp(times) or 1.0
            self.steps_ = np.unique(np.quantile(times, np.linspace(0, 1, _TIME_STEPS + 1)[1:-1], method="lower"))
        keys = list(self._keys(X, numbers))
        self.levels_ = [pd.Index(np.unique(key)) for key, _ in keys]
        texts = [name for name, kind in kinds.items() if kind == "O" or name in self.spelled]
        self.text_encoders_ = {name: TextEncoder() for name in texts}
        terms = [block for name, encoder in self.text_encoders_.items() for block in encoder.fit_terms(X[name])]
        return self._matrix(X, numbers, keys, terms)

    def transform(self, X: pd.DataFrame) -> sparse.csr_matrix:
        check_is_fitted(self)
        numbers = self._numbers(X)
        terms = [block for name, encoder in self.text_encoders_.items() for block in encoder.terms(X[name])]
        return self._matrix(X, numbers, list(self._keys(X, numbers)), terms)

    def _numbers(self, X: pd.DataFrame) -> np.ndarray:
        return np.column_stack([np.zeros(len(X)), *(as_numbers(X[name]) for name in self.numbers_)])

    def _age(self, X: pd.DataFrame) -> np.ndarray:
        """Give the time after the last training row, in training spans. A trend is followed for one span at most."""
        return np.clip(np.nan_to_num((as_numbers(X[self.time_column]) - self.end_) / self.span_), -2, 1)

    def _keys(self, X: pd.DataFrame, numbers: np.ndarray) -> Iterator[tuple[np.ndarray, float | np.ndarray]]:
        """Yield each way of sorting the rows into levels, with the value that a row has in its level's column."""
        yield from self.category_keys([levels.codes(X) for levels in self.categories_])
        for values, edges in zip(numbers.T, self.edges_, strict=True):
            yield np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values)), BIN_SCALE
        for name in self.dates_:
            yield from ((key, 1.0) for key in calendar_keys(X[name]))
        if self.time_column is not None:
            entity = self.entities_.codes(X)
            yield entity, ENTITY_SCALE
            yield entity, self.entity_trend * self._age(X)

    def category_keys(self, codes: list[Numbers]) -> Iterator[tuple[Numbers, float]]:
        """Yield the keys of each category and of their pairs, from the categories' codes."""
        yield from ((key, 1.0) for key in codes)
        if self.pairs:
            # With a new level's code of -1, this gives no key of two known levels.
            pairs = combinations(codes[:_MOST_PAIRED], 2)
            yield from ((first * 2**31 + second, self.pairs) for first, second in pairs)

    def _matrix(
        self,
        X: pd.DataFrame,
        numbers: np.ndarray,
        keys: list[tuple[np.ndarray, float | np.ndarray]],
        terms: list[sparse.csr_matrix],
    ) -> sparse.csr_matrix:
        blocks = [(self.range_.transform(numbers) - self.centres_) / self.spreads_, *terms]
        blocks += [indicators(key, levels, value) for (key, value), levels in zip(keys, self.levels_, strict=True)]
        if self.time_column is not None:
            # A step for each stretch of the past lets the overall level wander, and leaves the future at the latest.
            blocks.append(as_numbers(X[self.time_column])[:, None] <= self.steps_)
            blocks.append(self.trend * self._age(X)[:, None])
        return sparse.hstack([sparse.csr_matrix(block, dtype=float) for block in blocks], format="csr")


class SparseRidge(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Ridge regression on every level, pairs of levels, binned numbers, calendar keys and n-grams.

    It takes the table as it is read. With a time column, each entity also has a level and a trend.

    Parameters
    ----------
    alpha : float, default=3.0
        The penalty.
    pairs, trend, entity_trend : float, default=0.0
        The scale of the features for pairs of levels, the overall trend and each entity's own. 0 leaves them out.
    half_life : float or None, default=None
        The share of the training span over which a row's weight halves, back from its entity's last row.
    rounds : int, default=0
        The rounds of a booster on the residuals, for one target.
    time_column, entities
        As for `EntityHistory`.
    spelled, integer_codes : sequence of column names, default=()
        As for `TableEncoder`.
    random_state : int, default=None
        Seeds the booster.
    """

    def __init__(
        self,
        alpha: float = 3.0,
        pairs: float = 0.0,
        trend: float = 0.0,
        entity_trend: float = 0.0,
        half_life: float | None = None,
        rounds: int = 0,
        time_column: Hashable = None,
        entities: Sequence[Hashable] = (),
        spelled: Sequence[Hashable] = (),
        integer_codes: Sequence[Hashable] = (),
        random_state: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.pairs = pairs
        self.trend = trend
        self.entity_trend = entity_trend
        self.half_life = half_life
        self.rounds = rounds
        self.time_column = time_column
        self.entities = entities
        self.spelled = spelled
        self.integer_codes = integer_codes
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        self.n_features_in_ = X.shape[1]
        columns = self.time_column, self.entities, self.spelled, self.integer_codes
        self.features_ = SparseFeatures(self.pairs, self.trend, self.entity_trend, *columns)
        matrix = self.features_.fit_transform(X)
        weights = self._weights(X, sample_weight)
        self.ridge_ = Ridge(self.alpha, solver="lsqr", tol=1e-4).fit(matrix, y, weights)
        if self.rounds:
            fitted = self.ridge_.predict(matrix)
            self.encoder_ = TableEncoder("raw", "codes", keep_missing=True, ordered=self.time_column is not None)
            encoded = self.encoder_.fit_transform(X, y - fitted, sample_weight, groups)
            self.booster_ = residual_booster(self.rounds, 15, len(y), self.random_state)
            self.booster_.fit(np.column_stack([encoded, fitted]), y - fitted, weights / weights.mean())
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        check_is_fitted(self)
        predictions = self.ridge_.predict(self.features_.transform(X))
        if self.rounds:
            return predictions + self.booster_.predict(np.column_stack([self.encoder_.transform(X), predictions]))
        return predictions

    def _weights(self, X: pd.DataFrame, sample_weight: np.ndarray | None) -> np.ndarray:
        weights = np.ones(len(X)) if sample_weight is None else np.maximum(sample_weight, 1e-9)
        if self.half_life is None or self.time_column is None:
            return weights
        times = pd.Series(as_numbers(X[self.time_column]))
        ages = times.groupby(row_keys(X, self.entities)).transform("max") - times
        return weights * 0.5 ** (ages.to_numpy() / (np.ptp(times) or 1) / self.half_life)
