"""A pipeline whose predictions stay sane when new rows are not like the training rows."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_batches
from sklearn.utils.metaestimators import available_if

from autopipe.steps.base import Model
from autopipe.steps.encode_numbers import MARGIN, TREND_MARGIN
from autopipe.steps.frames import Table
from autopipe.steps.reading import ReadTable
from autopipe.steps.targets import Thresholded
from autopipe.steps.vote import log_probabilities

Bounds = Literal["auto", "positive"] | tuple[float, float] | None


def target_range(y: ArrayLike, bounds: Bounds, trend: bool) -> tuple[float, float]:
    """Give the lowest and highest prediction that `bounds` allows for this target.

    "auto" is its range and a margin, which is wider with a `trend` in time. That keeps the target's sign, and
    keeps shares within 0 to 1. "positive" also stays above zero, as the deviance of counts needs.
    """
    if not isinstance(bounds, str):
        return bounds or (-np.inf, np.inf)
    values = np.asarray(y, dtype=float)
    low, high = map(float, widened_range(values, TREND_MARGIN if trend else MARGIN))
    return (1e-3 * float(values.mean()) if bounds == "positive" and low <= 0 else low), high


def widened_range(y: ArrayLike, margin: float) -> tuple[float, float]:
    """Give the target's range and a margin. Its sign stays, and shares stay shares."""
    low, high, room = np.min(y), np.max(y), margin * np.ptp(y)
    floor = low / (1 + 2 * margin) if low >= 0 else -np.inf
    top = high / (1 + 2 * margin) if high <= 0 else np.inf
    return max(low - room, floor), min(high + room, 1 if 0 <= low < high <= 1 else top)


def counted_targets(y: ArrayLike, sample_weight: object) -> np.ndarray:
    """Leave out the rows that weigh nothing, whose targets may be placeholders."""
    is_counted = np.asarray(1 if sample_weight is None else sample_weight) > 0
    return np.asarray(y) if is_counted.all() or not is_counted.any() else np.asarray(y)[is_counted]


def weights_in(params: Mapping[str, object]) -> object:
    """Find the weights among the arguments of a pipeline's `fit`."""
    return next((value for name, value in params.items() if name.endswith("sample_weight")), None)


def guarded(
    steps: list[tuple[str, BaseEstimator]], bounds: Bounds = None, trend: bool = False, sharpness: float | None = None
) -> Pipeline:
    """Chain steps in a `GuardedPipeline`, or in a plain one if there is nothing to guard."""
    first = steps[0][1]
    has_categories = isinstance(first, ReadTable) and len(first.categories) > 0
    if bounds is None and sharpness is None and not has_categories:
        return Pipeline(steps)
    return GuardedPipeline(steps, bounds=bounds, trend=trend and isinstance(bounds, str), sharpness=sharpness)


class GuardedPipeline(Model, Pipeline):
    """Chain steps like a `Pipeline`, and keep its predictions sane on unfamiliar rows.

    If the first step is a `ReadTable`, a row with a new category gets its mean prediction over the known
    levels. Any one encoding would make a tree take it for one of them.

    Parameters
    ----------
    steps, transform_input, memory, verbose
        As in `Pipeline`.
    bounds : {"auto", "positive"} or (float, float), default=None
        The range of a regression's predictions, which `target_range` turns into `bounds_`.
    trend : bool, default=False
        Whether the target may trend in time, which widens the automatic bounds.
    sharpness : float, default=None
        Gives the probabilities of a `Vote` of one member with this weight, which are never certain.
    """

    def __init__(
        self,
        steps: list[tuple[str, BaseEstimator]],
        *,
        bounds: Bounds = None,
        trend: bool = False,
        sharpness: float | None = None,
        transform_input: list[str] | None = None,
        memory: str | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.bounds = bounds
        self.trend = trend
        self.sharpness = sharpness

    def fit(self, X: Table, y: ArrayLike, **params: object) -> Self:
        super().fit(X, y, **params)
        return self.fit_bounds(counted_targets(y, weights_in(params)))

    def fit_bounds(self, y: ArrayLike) -> Self:
        """Learn the range of the target. That is all it takes, if the steps are fitted already."""
        self.bounds_ = target_range(y, self.bounds, self.trend)
        return self

    def predict(self, X: Table) -> np.ndarray:
        table, model = self._read(X)
        predictions = model.predict(table)
        new_rows, is_new = self._new_levels(table)
        if len(new_rows) and is_classifier(model):
            predictions[new_rows] = self._labels(model, table.iloc[new_rows], is_new)
        elif len(new_rows):
            predictions[new_rows] = self._mean(model.predict, table.iloc[new_rows], is_new)
        return predictions if self.bounds is None else np.clip(predictions, *self.bounds_)

    @available_if(lambda self: hasattr(self[-1], "predict_proba"))
    def predict_proba(self, X: Table) -> np.ndarray:
        probabilities = self._scores("predict_proba", X)
        if self.sharpness is None:
            return probabilities
        return softmax(self.sharpness * log_probabilities(probabilities), axis=1)

    @available_if(lambda self: hasattr(self[-1], "predict_log_proba"))
    def predict_log_proba(self, X: Table) -> np.ndarray:
        return np.log(self.predict_proba(X))

    @available_if(lambda self: hasattr(self[-1], "decision_function"))
    def decision_function(self, X: Table) -> np.ndarray:
        return self._scores("decision_function", X)

    def _read(self, X: Table) -> tuple[pd.DataFrame, Pipeline]:
        """Give the table as a leading reader does, and the steps that take it."""
        if isinstance(reader := self[0], ReadTable):
            return reader.transform(X), Pipeline(self.steps[1:])
        return X, Pipeline(self.steps)

    def _scores(self, method: str, X: Table) -> np.ndarray:
        """Call `predict_proba` or `decision_function`, and average it for the rows with new levels."""
        table, model = self._read(X)
        scores = getattr(model, method)(table)
        new_rows, is_new = self._new_levels(table)
        if len(new_rows):
            scores[new_rows] = self._mean(getattr(model, method), table.iloc[new_rows], is_new)
        return scores

    def _new_levels(self, table: pd.DataFrame) -> tuple[np.ndarray, dict[Hashable, np.ndarray]]:
        """Find the rows with a new level that needs stand-ins, and for each column which of those rows have one."""
        known = self[0].levels_ if isinstance(self[0], ReadTable) else {}
        is_new = {name: levels.are_new(table[name].array) for name, levels in known.items() if levels.stand_ins}
        rows = np.flatnonzero(np.any(list(is_new.values()), axis=0))
        return rows, {name: marks[rows] for name, marks in is_new.items() if marks.any()}

    def _labels(self, model: Pipeline, table: pd.DataFrame, is_new: dict[Hashable, np.ndarray]) -> np.ndarray:
        """Predict the classes of rows with new levels, from their mean probabilities."""

        def indicators(rows: pd.DataFrame) -> np.ndarray:
            return model.predict(rows)[:, None] == model.classes_

        probabilities = self._mean(getattr(model, "predict_proba", indicators), table, is_new)
        if isinstance(model[-1], Thresholded):
            return model[-1].decide(probabilities)
        return model.classes_[probabilities.argmax(axis=1)]

    def _mean(
        self, predict: Callable[[pd.DataFrame], np.ndarray], table: pd.DataFrame, is_new: dict[Hashable, np.ndarray]
    ) -> np.ndarray:
        """Average the predictions for copies of each row, whose new levels are replaced by stand-ins."""
        draws = Counter(zip(*(self[0].levels_[name].stand_ins for name in is_new), strict=True))
        weights = np.array(list(draws.values())) / draws.total()
        means = []
        for batch in gen_batches(len(table), 2000):
            rows = np.arange(batch.start, batch.stop)
            copies = table.iloc[np.tile(rows, len(draws))].reset_index(drop=True)
            for (name, marks), stand_ins in zip(is_new.items(), zip(*draws, strict=True), strict=True):
                levels = pd.Series(np.repeat(np.array(stand_ins, dtype=object), len(rows)), dtype=object)
                is_replaced = np.tile(marks[rows], len(draws))
                cells = copies[name].astype(object).mask(is_replaced, levels)
                copies.isetitem(copies.columns.get_loc(name), pd.Categorical(cells.mask(cells == "")))
            predictions = predict(copies)
            by_draw = predictions.reshape(len(draws), len(rows), *predictions.shape[1:])
            means.append(np.tensordot(weights, by_draw, 1))
        return np.concatenate(means)
