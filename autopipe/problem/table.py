"""Choose the step that reads X, and read it once."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from autopipe.messages import describe_error, did_you_mean, quietly
from autopipe.problem.columns import column_kinds, table_reader
from autopipe.problem.problem import Problem
from autopipe.steps import Preprocessed, ReadAsGiven, ReadSparse, ReadTable
from autopipe.steps.base import fit_params, take
from autopipe.steps.sampling import sample_rows

_PREVIEW_ROWS = 1000
_MAX_DENSE_WIDTH = 1000


def read_table(X: Any, table: Any, overrides: Any, *, as_given: bool) -> tuple[Any, dict[Hashable, str], Any]:
    """The fitted reader, each column's kind, and what the reader gives. `table` is X as a frame, or sparse."""
    reader: Any
    if sparse.issparse(X):
        if overrides:
            raise ValueError("column_kinds does not apply to a sparse matrix, whose columns are all numbers.")
        if X.dtype.kind == "c":
            raise ValueError("Complex data not supported: X holds complex numbers.")
        reader, kinds = ReadSparse(), {}
    elif as_given:
        if overrides:
            raise ValueError("column_kinds does not apply behind a preprocessor, which gets every column as it is.")
        reader, kinds = ReadAsGiven(tuple(table.columns)), dict.fromkeys(table.columns, "as given")
    else:
        kinds = column_kinds(table, overrides)
        reader = table_reader(table, kinds)
    return reader.fit(X), kinds, reader.transform(table)


def read_clock(table: Any, name: Any) -> ReadTable:
    """A reader of the time column alone."""
    if sparse.issparse(table):
        raise ValueError("time_column does not apply to a sparse matrix. Sort its rows, and pass cv=TimeSeriesSplit().")
    if not isinstance(name, Hashable) or name not in table.columns:
        raise ValueError(f"time_column={name!r} is not a column of X.{did_you_mean(name, table.columns)}")
    column = table[[name]]
    kind = "number" if column.dtypes.iloc[0].kind in "iuf" else column_kinds(column, None)[name]
    if kind not in ("number", "date"):
        raise ValueError(f"time_column={name!r} must hold dates or numbers that vary, but it reads as {kind!r}.")
    return table_reader(column, {name: kind})


def preview(preprocessor: Any, problem: Problem) -> dict[str, Any]:
    """The preprocessor as a step, and what it gives for a sample. Only the shape and the types of that are used."""
    if not hasattr(preprocessor, "fit_transform") or not hasattr(preprocessor, "get_params"):
        raise TypeError(f"preprocessor must be a scikit-learn transformer, got {preprocessor!r}.")
    rows = sample_rows(problem.y, _PREVIEW_ROWS, ordered=False, classify=problem.classes is not None)
    X, y, weights, groups = (take(values, rows) for values in (problem.X, problem.y, problem.weights, problem.groups))
    try:
        with quietly():
            output = clone(preprocessor).fit_transform(X, y, **fit_params(preprocessor, weights, groups))
            step = Preprocessed(preprocessor, sparse.issparse(output) and np.shape(output)[1] > _MAX_DENSE_WIDTH)
            return {"preprocessor": step, "preview": clone(step).fit_transform(X, y, weights, groups)}
    except Exception as error:
        raise ValueError(f"preprocessor cannot transform X: {describe_error(error)}") from error
