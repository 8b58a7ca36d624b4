"""Convert `TableEncoder` and the steps that it hands the columns to."""

from collections.abc import Iterable

import numpy as np

from autopipe.export.onnx.converters import (
    Features,
    as_matrix,
    refuse_stored,
    refuse_text,
    transform_to_matrix,
    transforms,
)
from autopipe.export.onnx.functions import clip, index_in, interp, is_nan
from autopipe.export.onnx.table import Lookup, SymbolicTable
from autopipe.export.onnx.tensors import Tensor, hstack, take_row, where
from autopipe.migrations.encoders import FittedTableEncoder
from autopipe.steps import (
    DateParts,
    LevelCodes,
    LevelCounts,
    LevelIndicators,
    LinearSplines,
    NormalScores,
    NumberRange,
    PairMeans,
    TableEncoder,
    TargetMeans,
)
from autopipe.steps.encode_categories import LevelEncoder, LevelLookup


@transforms(TableEncoder)
def table_encoder(encoder: TableEncoder, table: SymbolicTable) -> Tensor:
    blocks = []
    for name, step, positions in encoder.parts_:
        columns = [table.columns[position] for position in np.ravel(positions)]
        if isinstance(step, FittedTableEncoder):
            refuse_stored(encoder)
        if name.startswith("text_"):
            refuse_text(step[0], columns)
        blocks.append(transform_to_matrix(step, table.only(columns)).astype(float))
    return hstack(blocks)


@transforms(NumberRange)
def number_range(step: NumberRange, features: Features) -> Tensor:
    X = as_matrix(features).astype(float)
    fillers = np.where(step.has_missing_ & step.keep_missing, np.nan, step.median_)
    return where(is_nan(X), fillers, clip(X, step.low_, step.high_))


@transforms(NormalScores)
def normal_scores(step: NormalScores, X: Tensor) -> Tensor:
    return interp(X, step.points_, step.scores_)


@transforms(LinearSplines)
def linear_splines(step: LinearSplines, X: Tensor) -> Tensor:
    scaled = transform_to_matrix(step.scaler_, X)
    if not len(step.columns_):
        return scaled
    return hstack([scaled, clip((X.columns(step.columns_) - step.starts_) / step.widths_, 0, 1)])


@transforms(DateParts)
def date_parts(step: DateParts, table: SymbolicTable) -> Tensor:
    days, calendar = table.numbers(table.columns), table.calendar(table.columns[0])
    return hstack([days, calendar.day_of_week, calendar.day_of_year, calendar.day, days % 1 * 24])


@transforms(LevelCodes, LevelCounts, LevelIndicators)
def level_lookup(step: LevelLookup, table: SymbolicTable) -> Tensor:
    return _look_up(step, table, step.tables_)


@transforms(TargetMeans)
def target_means(step: TargetMeans, table: SymbolicTable) -> Tensor:
    return _look_up(step, table, step.means_)


@transforms(PairMeans)
def pair_means(step: PairMeans, table: SymbolicTable) -> Tensor:
    codes = _look_up(step, table, (np.append(np.arange(len(levels) + 1), -1) for levels in step.levels_))
    blocks = []
    for (first, second), keys, means in zip(step.pairs_, step.keys_, step.means_, strict=True):
        cells = index_in(keys, codes.columns(first) * 2**31 + codes.columns(second), default=len(means) - 1)
        blocks.append(take_row(means, cells))
    return hstack(blocks)


def _look_up(step: LevelEncoder, table: SymbolicTable, tables: Iterable[np.ndarray]) -> Tensor:
    return table.look_up(list(map(Lookup, table.columns, map(list, step.levels_), tables)))
