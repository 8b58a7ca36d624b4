"""Fit the column lists of a pipeline's leading ColumnTransformer to a table that has only some of the columns."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline


def starts_with_columns(model: Any) -> bool:
    return isinstance(model, Pipeline) and isinstance(model[0], ColumnTransformer)


def for_columns(pipeline: Pipeline, given: Sequence[Hashable], kept: Sequence[Hashable]) -> Pipeline:
    """It was written for the `given` columns, and will get the `kept`."""
    pipeline, places = clone(pipeline), {name: i for i, name in enumerate(kept)}
    first = pipeline[0]
    first.transformers = [(name, step, _left(columns, given, places)) for name, step, columns in first.transformers]
    return pipeline


def _left(columns: Any, given: Sequence[Hashable], places: dict[Hashable, int]) -> Any:
    if callable(columns):
        return columns
    every = np.fromiter(given, object)
    if isinstance(columns, slice) and any(isinstance(end, str) for end in (columns.start, columns.stop)):
        first, last = (None if end is None else list(given).index(end) for end in (columns.start, columns.stop))
        columns = slice(first, None if last is None else last + 1)
    listed = every[columns].tolist() if isinstance(columns, slice) else np.ravel(columns).tolist()
    names = listed if isinstance(columns, slice) or all(isinstance(c, str) for c in listed) else every[listed]
    if unknown := set(names).difference(given):
        raise ValueError(f"The pipeline's ColumnTransformer names {sorted(unknown)}, which X lacks.")
    left = [name if isinstance(name, str) else places[name] for name in names if name in places]
    return left[0] if left and isinstance(columns, str | int) else left
