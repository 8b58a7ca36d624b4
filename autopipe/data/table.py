"""Choose the step that reads X, and read it once."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone

from autopipe.data.hints import Hints
from autopipe.data.plain import note_plain_columns
from autopipe.data.problem import Problem
from autopipe.data.schema import Schema, infer_schema
from autopipe.data.signals import Signals
from autopipe.data.timeline import find_entities
from autopipe.messages import describe_error, did_you_mean, quietly
from autopipe.records import Timeline
from autopipe.steps import Preprocessed, ReadAsGiven, ReadSparse, ReadTable
from autopipe.steps.base import Matrix, fit_params, take
from autopipe.steps.cells import distinct_cells
from autopipe.steps.frames import Table, as_frame, has_names
from autopipe.steps.read_strings import read_text
from autopipe.steps.reading import Reader, check_width
from autopipe.steps.sampling import sample_rows

_MOST_DISTINCT = 0.95  # of a column's values, for it to be of use as a category
_PREVIEW_ROWS = 1000
_MAX_DENSE_WIDTH = 1000


@dataclass(frozen=True)
class Reading:
    """A fitted reader, and what it gives for the user's rows in their own order."""

    reader: BaseEstimator
    X: Matrix
    kinds: dict[Hashable, str]
    schema: Schema | None = None  # unless X is sparse, or goes to a preprocessor
    cells: pd.DataFrame | None = None
    encoding: dict[str, object] = field(default_factory=dict)  # parameters of TableEncoder that name columns


class EarlierReading(NamedTuple):
    """How a fitted model took its table."""

    reader: BaseEstimator
    time_reader: ReadTable | None
    kinds: dict[Hashable, str]


def read_table(
    X: Table,
    table: pd.DataFrame | sparse.csr_matrix,
    overrides: Mapping[Hashable, str] | None,
    hints: Hints,
    *,
    as_given: bool,
    reads_text: bool,
) -> Reading:
    """Read X without its identifiers. `table` is X as a frame, or sparse."""
    if sparse.issparse(X):
        if overrides:
            raise ValueError("column_kinds does not apply to a sparse matrix, whose columns are all numbers.")
        if not reads_text:
            raise ValueError("onnx=True needs a table, and X is a sparse matrix.")
        if table.dtype.kind == "c":
            raise ValueError("Complex data not supported: X holds complex numbers.")
        return Reading(reader := ReadSparse().fit(X), reader.transform(table), {})
    if as_given:
        if overrides:
            raise ValueError("column_kinds does not apply behind a preprocessor, which gets every column as it is.")
        as_it_is = ReadAsGiven(tuple(table.columns)).fit(X)
        return Reading(as_it_is, as_it_is.transform(table), dict.fromkeys(table.columns, "as given"))
    schema, cells = infer_schema(table, overrides, hints)
    if not reads_text:
        _without_text(schema, cells, overrides or {})
    return _by_schema(X, schema, cells)


def _without_text(schema: Schema, cells: pd.DataFrame, overrides: Mapping[Hashable, str]) -> None:
    """Make each column that would be read by its words or letters a category if its values repeat, or ignore it."""
    for name in [name for name, kind in schema.kinds.items() if kind == "text" or name in schema.doubtful]:
        if name in overrides:
            raise ValueError(f"onnx=True cannot read the column {name!r} as text. Make it a category, or ignore it.")
        do_values_repeat = len(distinct_cells(cells[name])[1]) < _MOST_DISTINCT * cells[name].count()
        schema.kinds[name], schema.spellings[name] = "category" if do_values_repeat else "ignore", {}


def like_earlier_table(X: Table, earlier: EarlierReading) -> Table:
    """Give new rows the earlier table's columns, in its order. Those that the model does not use may be lacking."""
    reader = earlier.reader
    if not isinstance(reader, Reader):
        reader.transform(take(X, [0]))  # checks the width
        return X
    table = as_frame(X)
    if not (reader.named_ and has_names(X)):
        check_width(reader, table)
        return table.set_axis(reader.names_, axis=1) if reader.named_ else table.to_numpy() if has_names(X) else X
    for each in filter(None, [reader, earlier.time_reader]):
        if missing := [name for name in each.needed_columns() if name not in table.columns]:
            raise ValueError(f"X lacks columns that the model uses: {missing}.")
    return table if table.columns.equals(reader.names_) else table.reindex(columns=reader.names_)


def read_again(X: Table, earlier: EarlierReading) -> Reading:
    """Read new rows as an earlier model did. Only what the reader learns, such as the levels, is renewed."""
    reader = clone(earlier.reader)
    table = reader.fit_transform(X)
    if isinstance(reader, ReadTable):
        note_plain_columns(reader, X, table)
    return Reading(reader, table, earlier.kinds)


def with_signals(
    reading: Reading,
    X: Table,
    signals: Signals,
    overrides: Mapping[Hashable, str] | None,
    time_column: Hashable,
    reads_text: bool,
) -> Reading:
    """Bring back the identifiers whose letters tell something, and find the columns that need a second encoding."""
    schema, cells = reading.schema, reading.cells
    assert schema is not None and cells is not None
    strings = {
        name: read_text(cells[name].iloc[signals.rows], schema.spellings[name].get("serial", 0))
        for name in schema.doubtful
    }
    telling = signals.telling_letters(strings | signals.sparse_categories()) if reads_text else []
    if texts := [name for name in telling if name in strings]:
        reading = _by_schema(X, replace(schema, kinds=schema.kinds | dict.fromkeys(texts, "text")), cells)
    if not reading.X.shape[1]:
        left_out = dict(list(reading.kinds.items())[:10])
        way_out = "column_kinds= can bring one back." if reads_text else "With onnx=True, no text is read."
        raise ValueError(f"X has no column to learn from: {left_out}. {way_out}")
    codes = [name for name in signals.integer_codes() if name not in (overrides or ()) and name != time_column]
    encoding: dict[str, object] = {"integer_codes": codes, "spelled": [name for name in telling if name not in strings]}
    encoding = {parameter: names for parameter, names in encoding.items() if names}
    if time_column is not None and reading.kinds[time_column] == "number":
        encoding["trend"] = time_column
    return replace(reading, encoding=encoding)


def _by_schema(X: Table, schema: Schema, cells: pd.DataFrame) -> Reading:
    reader = schema.reader()
    table = reader.fit_transform(cells if has_names(X) else X)
    note_plain_columns(reader, X, table)
    return Reading(reader, table, schema.kinds, schema, cells)


def read_time_column(
    table: pd.DataFrame | sparse.csr_matrix, name: object, overrides: object, hints: Hints
) -> ReadTable:
    """Make a reader of the time column alone."""
    if sparse.issparse(table):
        raise ValueError("time_column does not apply to a sparse matrix. Sort its rows, and pass cv=TimeSeriesSplit().")
    if not isinstance(name, Hashable) or name not in table.columns:
        raise ValueError(f"time_column={name!r} is not a column of X.{did_you_mean(name, table.columns)}")
    column = table[[name]]
    given = overrides.get(name) if isinstance(overrides, Mapping) else None
    given = given if given in ("number", "date") else "number" if column.dtypes.iloc[0].kind in "iuf" else None
    schema, _ = infer_schema(column, {name: given} if given else None, hints)
    if schema.kinds[name] == "identifier" and name in schema.spellings and not schema.doubtful:
        schema.kinds[name] = "number"  # in a file, numbers under a name such as "step_id"
    if (kind := schema.kinds[name]) not in ("number", "date"):
        raise ValueError(f"time_column={name!r} must hold dates or numbers that vary, but it reads as {kind!r}.")
    return schema.reader()


def with_timeline(problem: Problem, time_column: Hashable, horizon: float) -> Problem:
    """Add what models need to know of time. A regression's entities are found without the holdout."""
    in_days = problem.time_reader is not None and not problem.time_reader.numbers
    is_read = isinstance(problem.reader, ReadTable) and time_column in problem.reader.needed_columns()
    if not is_read or problem.kinds[time_column] not in ("number", "date"):
        return replace(problem, timeline=Timeline(None, horizon, in_days))
    rows = problem.search_rows
    if problem.weights is not None and problem.weights[rows].any():
        rows = rows[problem.weights[rows] > 0]
    entities = () if problem.task.has_classes else find_entities(problem.X.iloc[rows], problem.y[rows], time_column)
    return replace(problem, timeline=Timeline(time_column, horizon, in_days, entities))


def with_preprocessor(problem: Problem, preprocessor: BaseEstimator) -> Problem:
    """Add the preprocessor as a step, and what it gives for a sample. Only the shape and the types of that are used."""
    if not hasattr(preprocessor, "fit_transform") or not hasattr(preprocessor, "get_params"):
        raise TypeError(f"preprocessor must be a scikit-learn transformer, got {preprocessor!r}.")
    rows = sample_rows(problem.y, _PREVIEW_ROWS, ordered=False, classify=problem.task.has_classes)
    X, y, weights, groups = (take(values, rows) for values in (problem.X, problem.y, problem.weights, problem.groups))
    try:
        with quietly():
            output = clone(preprocessor).fit_transform(X, y, **fit_params(preprocessor, weights, groups))
            step = Preprocessed(preprocessor, sparse.issparse(output) and np.shape(output)[1] > _MAX_DENSE_WIDTH)
            return replace(problem, preprocessor=step, preview=clone(step).fit_transform(X, y, weights, groups))
    except Exception as error:
        raise ValueError(f"preprocessor cannot transform X: {describe_error(error)}") from error
