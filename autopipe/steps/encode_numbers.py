"""Steps for numbers that scikit-learn lacks."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from autopipe.steps.names import Names, as_names, input_names
from autopipe.steps.sampling import random_rows

MARGIN = 0.5  # how far beyond its range in training a number still has an effect, as a share of that range
TREND_MARGIN = 3.0  # the same for time, which is expected to move on


class NumberStep(TransformerMixin, BaseEstimator):
    """Checks the input of a transformer of floats, among which NaN is a missing value."""

    def _floats(self, X: ArrayLike, *, reset: bool) -> np.ndarray:
        return validate_data(self, X, reset=reset, dtype=float, ensure_all_finite=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class NumberRange(OneToOneFeatureMixin, NumberStep):
    """Keep numbers near their range in training, so that one mistyped cell cannot run away with a prediction.

    Parameters
    ----------
    keep_missing : bool, default=False
        Whether missing values stay, in columns that had some in training. All others become the median.
    trends : sequence of int, default=()
        The positions of the columns that are times, which may go further up.
    hold_time : bool, default=False
        Whether those stay at their latest value in training instead.
    """

    def __init__(self, keep_missing: bool = False, trends: Sequence[int] = (), hold_time: bool = False) -> None:
        self.keep_missing = keep_missing
        self.trends = trends
        self.hold_time = hold_time

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        X = self._floats(X, reset=True)
        self.has_missing_ = np.isnan(X).any(axis=0)
        low, self.median_, high = percentiles(X)[[0, 50, 100]]
        is_time = np.isin(np.arange(X.shape[1]), self.trends)
        upper_margins = np.where(is_time, 0 if self.hold_time else TREND_MARGIN, MARGIN)
        self.low_ = low - MARGIN * (high - low)
        self.high_ = high + upper_margins * (high - low)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        values = np.clip(self._floats(X, reset=False), self.low_, self.high_, order="C")
        is_filled = np.isnan(values) & ~self.has_missing_ if self.keep_missing else np.isnan(values)
        np.copyto(values, self.median_, where=is_filled)
        return values


class NormalScores(OneToOneFeatureMixin, NumberStep):
    """Replace each number by the normal score of its rank.

    Ties get their middle rank. `QuantileTransformer` would put those at either end five deviations out.
    """

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        self.points_, self.scores_ = [], []
        for column in percentiles(self._floats(X, reset=True)).T:
            points, first, ties = np.unique(column, return_index=True, return_counts=True)
            self.points_.append(points)
            self.scores_.append(ndtri((first + ties / 2) / len(column)))
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        return np.column_stack(list(map(np.interp, self._floats(X, reset=False).T, self.points_, self.scores_)))


class LinearSplines(NumberStep):
    """Scale the columns, and add for each a ramp from 0 to 1 between every two neighbouring knots.

    Parameters
    ----------
    scaler : transformer
        Scales the columns themselves.
    knots : int, default=3
        The number of inner knots, which are placed at percentiles.
    """

    def __init__(self, scaler: BaseEstimator, knots: int = 3) -> None:
        self.scaler = scaler
        self.knots = knots

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        X = self._floats(X, reset=True)
        self.scaler_ = clone(self.scaler).fit(X)
        places = np.linspace(1, 99, self.knots + 2).astype(int)
        knots = [np.unique(column) for column in percentiles(X)[places].T]
        # With two knots, the ramp would only repeat the column.
        knots = [its_knots if len(its_knots) > 2 else its_knots[:1] for its_knots in knots]
        self.columns_ = np.repeat(np.arange(len(knots)), [len(its_knots) - 1 for its_knots in knots])
        self.starts_ = np.concatenate([its_knots[:-1] for its_knots in knots])
        self.widths_ = np.concatenate([np.diff(its_knots) for its_knots in knots])
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        X = self._floats(X, reset=False)
        ramps = X.take(self.columns_, axis=1)
        ramps -= self.starts_
        ramps /= self.widths_
        return np.hstack([self.scaler_.transform(X), np.clip(ramps, 0, 1, out=ramps)])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        names = input_names(self, input_features)
        ramps = (f"{names[i]} above {start:.10g}" for i, start in zip(self.columns_, self.starts_, strict=True))
        return as_names([*names, *ramps])


def percentiles(X: np.ndarray) -> np.ndarray:
    """Give each column's 101 percentiles, skipping NaN. The ends are exact, and the rest come from a sample."""
    ends = np.array([np.fmin.reduce(X), np.fmax.reduce(X)])
    sample = np.sort(X[random_rows(len(X), percentile_rows(X.shape[1]))], axis=0)
    last = np.maximum((~np.isnan(sample)).sum(axis=0) - 1, 0)
    values = np.take_along_axis(sample, np.rint(np.linspace(0, last, 101)).astype(int), axis=0)
    values[50] = np.take_along_axis(sample, np.array([last // 2, (last + 1) // 2]), axis=0).mean(axis=0)
    values = np.where(np.isnan(values), ends[0], values)
    values[[0, -1]] = ends
    return np.nan_to_num(values)


def percentile_rows(n_columns: int) -> int:
    """Give the number of rows up to which percentiles are exact."""
    return min(max(2_000_000 // (n_columns + 1), 200), 20_000)
