"""Convert the models that key rows by their levels, entities and dates: `SparseRidge` and `Forecaster`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from autopipe.export.onnx.converters import Prediction, predict, predicts, refuse_text, transform_to_matrix
from autopipe.export.onnx.functions import (
    Intervals,
    arcsinh,
    clip,
    fill_nan,
    index_in,
    is_nan,
    maximum,
    same_for_each_row,
    searchsorted,
)
from autopipe.export.onnx.table import Lookup, SymbolicTable
from autopipe.export.onnx.tensors import Tensor, hstack, node, take, take_row, where
from autopipe.steps import Forecaster, SparseRidge
from autopipe.steps.history import EntityHistory, as_numbers
from autopipe.steps.keys import RowLevels, keys_of_calendar
from autopipe.steps.seasons import SeasonalEffects
from autopipe.steps.sparse_linear import BIN_SCALE, ENTITY_SCALE, SparseFeatures


@predicts(SparseRidge)
def sparse_ridge(model: SparseRidge, table: SymbolicTable) -> Prediction:
    features = model.features_
    if features.text_encoders_:
        refuse_text(model, list(features.text_encoders_))
    numbers = hstack([same_for_each_row([0.0], table.values), table.numbers(features.numbers_)])
    sizes = [len(features.centres_), *map(len, features.levels_)]
    of_numbers, *of_levels, of_time = np.split(np.atleast_2d(model.ridge_.coef_).T, np.cumsum(sizes))

    standardized = (transform_to_matrix(features.range_, numbers) - features.centres_) / features.spreads_
    predictions = standardized @ of_numbers + model.ridge_.intercept_
    keys = _keys(features, table, numbers)
    for (key, value), levels, effects in zip(keys, features.levels_, of_levels, strict=True):
        predictions += _effect(key, levels, effects) * value
    if features.time_column is not None:
        is_before = table.numbers([features.time_column]) <= features.steps_
        predictions += hstack([is_before, features.trend * _age(features, table)]) @ of_time
    if model.rounds:
        encoded = transform_to_matrix(model.encoder_, table)
        predictions += predict(model.booster_, hstack([encoded, predictions])).values
    return Prediction(predictions)


def _keys(features: SparseFeatures, table: SymbolicTable, numbers: Tensor) -> Iterator[tuple[Tensor, float | Tensor]]:
    """Yield what `SparseFeatures` does: each way of sorting the rows into levels, with a row's value."""
    yield from features.category_keys([_row_codes(levels, table) for levels in features.categories_])
    bins = Intervals(features.edges_, numbers, side="left").take([np.arange(len(e) + 1) for e in features.edges_])
    bins = where(is_nan(numbers), [len(edges) + 1 for edges in features.edges_], bins)
    yield from ((bins.columns(i), BIN_SCALE) for i in range(len(features.edges_)))
    for column in features.dates_:
        yield from ((key, 1.0) for key in _calendar_keys(table, column))
    if features.time_column is not None:
        entity = _row_codes(features.entities_, table)
        yield entity, ENTITY_SCALE
        yield entity, features.entity_trend * _age(features, table)


def _age(features: SparseFeatures, table: SymbolicTable) -> Tensor:
    return clip(fill_nan((table.numbers([features.time_column]) - features.end_) / features.span_, 0), -2, 1)


def _calendar_keys(table: SymbolicTable, column: object) -> list[Tensor]:
    return [fill_nan(key, -1) for key in keys_of_calendar(table.calendar(column))]


def _effect(keys: Tensor, levels: pd.Index, effects: np.ndarray) -> Tensor:
    """Give the effects of each row's level, or zeros for a new one."""
    return take_row(np.pad(effects, [(0, 1), (0, 0)]), index_in(levels, keys, default=len(levels)))


def _row_codes(levels: RowLevels, table: SymbolicTable) -> Tensor:
    """Give what `levels.codes` does, by joining the columns' codes one at a time."""
    codes = same_for_each_row([0], table.values)
    known = np.zeros(len(levels), dtype=np.int64)  # the same codes, for the levels themselves
    for place, (column, values) in enumerate(zip(levels.columns, levels.values, strict=True)):
        own, distinct = pd.factorize(values if column in table.levels else as_numbers(values))
        n_codes = len(distinct) + 2
        found = table.look_up([Lookup(column, list(distinct), np.arange(n_codes))])
        known, keys = pd.factorize(known * n_codes + own + 1)
        codes = index_in(keys, codes * n_codes + found if place else found)
    # The codes follow the order of the levels, unless two of those are equal as numbers, such as 0.0 and -0.0.
    firsts = np.unique(known, return_index=True)[1]
    return codes if len(firsts) == len(levels) else take(np.append(firsts, -1), codes)


@predicts(Forecaster)
def forecaster(model: Forecaster, table: SymbolicTable) -> Prediction:
    keyed = [*model.entities, *(cycle.columns[0] for cycle in model.seasons_.cycles_)]
    if texts := [column for column in keyed if column not in table.places]:
        refuse_text(model, texts)
    level, features = _history(model.history_, table)
    predictions = sum(_seasonal_effects(model.seasons_, table), start=level)
    if model.ridge_ is not None:
        predictions += predict(model.ridge_, features).values
    if model.booster_ is not None:
        encoded = transform_to_matrix(model.encoder_, table)
        predictions += predict(model.booster_, hstack([features, level, encoded])).values
    return Prediction(predictions)


def _seasonal_effects(seasons: SeasonalEffects, table: SymbolicTable) -> list[Tensor]:
    if not seasons.levels_:
        return []
    keys = _calendar_keys(table, seasons.time_column) if seasons.has_dates_ else []
    keys += [_row_codes(cycle, table) for cycle in seasons.cycles_]
    effects = np.split(seasons.ridge_.coef_[:, None], np.cumsum(list(map(len, seasons.levels_[:-1]))))
    return list(map(_effect, keys, seasons.levels_, effects))


def _history(history: EntityHistory, table: SymbolicTable) -> tuple[Tensor, Tensor]:
    """Give what `EntityHistory.features` does."""
    moments = history.moments_
    times = fill_nan(table.numbers([history.time_column]), moments[-1] + history.horizon / 2)
    moment = maximum(searchsorted(moments, times) - 1, 0)
    entity = _row_codes(history.entities_, table)
    cell = searchsorted(history.cells_.astype(float), (entity * len(moments) + moment).astype(float), side="right") - 1
    is_known = (cell >= 0) & take(history.cells_ // len(moments), cell).equals(entity)

    overall = take_row(history.overall_states_, moment)
    own = where(is_known, take_row(history.states_, cell), overall)
    seen_at, evidence, level = own.columns(0), own.columns(1), own.columns(4)
    lag = clip((times - seen_at) / history.horizon, 0, 2)
    gap = level - overall.columns(4)
    columns = [lag, own.columns([2, 3, 5]) - level, lag * own.columns([6, 7])]
    columns += [lag * overall.columns(7), lag * gap, gap / evidence, ~is_known]
    if history.covariates_:
        changes = arcsinh(table.numbers(history.covariates_)) - take_row(history.last_covariates_, cell)
        changes = node("Round", changes * 1e12) / 1e12
        columns.append(clip(where(is_known & ~is_nan(changes), changes, 0) / history.spreads_, -3, 3))
    return level, fill_nan(hstack(columns), 0)
