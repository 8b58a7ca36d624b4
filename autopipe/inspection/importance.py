"""Permutation feature importance of the user's columns, measured on predictions, so that it needs no target."""

import time
from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from autopipe.inspection.parts import reader_of
from autopipe.steps.base import Matrix
from autopipe.steps.cells import distinct_cells
from autopipe.steps.frames import Table, as_frame, column_index, has_names, without_arrow_type
from autopipe.steps.sampling import random_rows

_ROWS = 200
_MAX_COLUMNS = 60
_BATCH_CELLS = 2_000_000
_SECONDS = 1.5

Sample: TypeAlias = pd.DataFrame | sparse.csr_matrix


def feature_importances(pipeline: Pipeline, X: Table, columns: Sequence[Hashable]) -> pd.Series:
    """Measure how far shuffling each column moves the predictions, as a share of what shuffling whole rows does.

    It tries the columns most correlated with the predictions first, and only as many as it has time for.
    The result has the largest first.
    """
    deadline = time.monotonic() + _SECONDS
    rng = np.random.default_rng(0)
    table = sparse.csr_matrix(X) if sparse.issparse(X) else as_frame(X)
    rows = np.sort(rng.choice(table.shape[0], min(_ROWS, table.shape[0]), replace=False))
    table = table[rows] if sparse.issparse(table) else table.iloc[rows]
    if sparse.issparse(table):
        columns = columns or range(table.shape[1])
    elif not (has_names(X) and set(columns) <= set(table.columns)):
        table = table.set_axis(reader_of(pipeline).names_, axis=1)

    before = _predictions(pipeline, table)
    order = rng.permutation(len(rows))
    columns = _most_correlated(table, before, columns)
    batch_size = int(np.clip(_BATCH_CELLS // (len(rows) * table.shape[1]), 1, 8))
    changes: list[float] = []
    for start in range(0, len(columns), batch_size):
        copies = [_shuffled(table, column, order) for column in columns[start : start + batch_size]]
        batch = sparse.vstack(copies) if sparse.issparse(table) else pd.concat(copies, ignore_index=True)
        after = np.reshape(_predictions(pipeline, batch), (len(copies), *before.shape))
        changes += np.abs(after - before).mean(axis=(1, 2)).tolist()
        if time.monotonic() > deadline:
            break
    shares = np.array(changes) / (np.abs(before[order] - before).mean() or 1)
    return pd.Series(shares, column_index(columns[: len(changes)])).sort_values(ascending=False, kind="stable")


def _predictions(pipeline: Pipeline, table: Sample) -> np.ndarray:
    """Predict a matrix of numbers: probabilities, indicators of the predicted class, or one column of values."""
    if hasattr(pipeline, "predict_proba"):
        return pipeline.predict_proba(table)
    predictions = np.reshape(pipeline.predict(table), (-1, 1))
    return (predictions == pipeline.classes_ if is_classifier(pipeline) else predictions).astype(float)


def _most_correlated(table: Sample, predictions: np.ndarray, columns: Sequence[Hashable]) -> list[Hashable]:
    """List the columns that are worth trying, the likeliest first."""
    if not len(columns):
        return []
    centred = predictions - predictions.mean(axis=0)
    if sparse.issparse(table):
        strengths = np.abs(table.T @ centred).max(axis=1)[np.asarray(columns)]
    else:
        strengths = np.abs(_standardized(table.loc[:, column_index(columns)], centred).T @ centred).max(axis=1)
    return [columns[i] for i in np.argsort(-strengths, kind="stable")[:_MAX_COLUMNS]]


def _standardized(table: pd.DataFrame, predictions: np.ndarray) -> np.ndarray:
    """Standardize the columns. A cell that is no number stands for the mean prediction of the rows that have it."""
    most_varied = pd.Series(predictions[:, predictions.std(axis=0).argmax()])
    for position in np.flatnonzero([dtype.kind not in "biuf" for dtype in table.dtypes]):
        codes, _ = distinct_cells(without_arrow_type(table.iloc[:, position]))
        table.isetitem(position, most_varied.groupby(codes).transform("mean").to_numpy())
    values = np.ma.masked_invalid(table.to_numpy(dtype=float, na_value=np.nan).clip(-1e30, 1e30))
    return ((values - values.mean(axis=0)) / values.std(axis=0)).filled(0)


def _shuffled(table: Sample, column: Hashable, order: np.ndarray) -> Sample:
    """Copy the table, with one column's rows in this order."""
    if isinstance(table, pd.DataFrame):
        copy = table.copy()
        position = table.columns.get_loc(column)
        copy.isetitem(position, table.iloc[order, position].array)
        return copy
    before, after = table[:, :column], table[:, column:][:, 1:]
    return sparse.hstack([before, table[order][:, [column]], after], format="csr")


def sample_of(X: Table) -> Table:
    """Keep a few rows of a training table, in its own form, to measure importances on."""
    is_polars = hasattr(X, "gather_every")  # it is slow to convert whole
    table: Matrix = sparse.csr_matrix(X) if sparse.issparse(X) else X if is_polars else as_frame(X)
    rows = random_rows(table.shape[0], _ROWS)
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]
