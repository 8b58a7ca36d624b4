"""Fit the column lists of a pipeline's leading ColumnTransformer to a table that has only some of the columns."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline


def starts_with_columns(model: object) -> bool:
    return isinstance(model, Pipeline) and isinstance(model[0], ColumnTransformer)


def for_columns(pipeline: Pipeline, given: Sequence[Hashable], kept: Sequence[Hashable]) -> Pipeline:
    """Copy a pipeline that was written for the `given` columns, so that it can take just the `kept`."""
    pipeline = clone(pipeline)
    places = {name: i for i, name in enumerate(kept)}
    transformers = [(name, step, _left(columns, given, places)) for name, step, columns in pipeline[0].transformers]
    pipeline[0].set_params(transformers=transformers)
    return pipeline


def _left(
    columns: ArrayLike | slice | Callable[..., object], given: Sequence[Hashable], places: dict[Hashable, int]
) -> object:
    """Narrow one transformer's selection to the columns that have a place."""
    if callable(columns):
        return columns
    names = _selected_names(columns, given)
    if unknown := set(names).difference(given):
        raise ValueError(f"The pipeline's ColumnTransformer names {sorted(unknown, key=str)}, which X lacks.")
    left = [name if isinstance(name, str) else places[name] for name in names if name in places]
    return left[0] if left and isinstance(columns, str | int) else left


def _selected_names(columns: ArrayLike | slice, given: Sequence[Hashable]) -> list[Hashable]:
    if isinstance(columns, slice):
        if isinstance(columns.start, str) or isinstance(columns.stop, str):  # by name, it includes its end
            first = None if columns.start is None else list(given).index(columns.start)
            end = None if columns.stop is None else list(given).index(columns.stop) + 1
            columns = slice(first, end)
        return list(given)[columns]
    listed = np.ravel(columns).tolist()
    if all(isinstance(column, str) for column in listed):
        return listed
    return np.fromiter(given, object)[listed].tolist()
