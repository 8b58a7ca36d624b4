"""How much a fitted pipeline leans on each of the user's columns."""

import time
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

from autopipe.inspection.parts import reader_of
from autopipe.steps.cells import distinct_cells
from autopipe.steps.frames import as_frame, column_index, has_names, without_arrow_type

_ROWS = 200
_MAX_COLUMNS = 60
_BATCH_CELLS = 2_000_000
_SECONDS = 1.5


def column_importances(pipeline: Any, X: Any, columns: Sequence[Hashable]) -> pd.Series:
    """How far shuffling a column moves the predictions, as a share of what shuffling whole rows does. Largest first.

    It takes the columns most correlated with the predictions first, and only as many as it has time for.
    """
    rng, deadline = np.random.default_rng(0), time.monotonic() + _SECONDS
    table = sparse.csr_matrix(X) if sparse.issparse(X) else as_frame(X)
    rows = np.sort(rng.choice(table.shape[0], min(_ROWS, table.shape[0]), replace=False))
    table = table[rows] if sparse.issparse(table) else table.iloc[rows]
    if not sparse.issparse(table) and not (has_names(X) and set(columns) <= set(table.columns)):
        table = table.set_axis(reader_of(pipeline).names_, axis=1)
    before, shuffle = _answers(pipeline, table), rng.permutation(len(rows))
    columns = _likeliest(table, before, columns or (range(table.shape[1]) if sparse.issparse(table) else ()))
    size, moves = int(np.clip(_BATCH_CELLS // (len(rows) * table.shape[1]), 1, 8)), list[float]()
    while (batch := columns[len(moves) : len(moves) + size]) and (not moves or time.monotonic() < deadline):
        copies = [_shuffled(table, column, shuffle) for column in batch]
        after = _answers(
            pipeline, sparse.vstack(copies) if sparse.issparse(table) else pd.concat(copies, ignore_index=True)
        )
        moves += np.abs(np.reshape(after, (len(batch), *before.shape)) - before).mean(axis=(1, 2)).tolist()
    shares = np.array(moves) / (np.abs(before[shuffle] - before).mean() or 1)
    return pd.Series(shares, column_index(columns[: len(moves)])).sort_values(ascending=False, kind="stable")


def _answers(pipeline: Any, table: Any) -> np.ndarray:
    if hasattr(pipeline, "predict_proba"):
        return pipeline.predict_proba(table)
    predictions = np.reshape(pipeline.predict(table), (-1, 1))
    return (predictions == pipeline.classes_ if is_classifier(pipeline) else predictions).astype(float)


def _likeliest(table: Any, answers: np.ndarray, columns: Sequence[Hashable]) -> list[Hashable]:
    if not len(columns):
        return []
    answers = answers - answers.mean(axis=0)
    if sparse.issparse(table):
        strengths = np.abs(table.T @ answers).max(axis=1)[np.asarray(columns)]
    else:
        chosen, strongest = table.loc[:, column_index(columns)], pd.Series(answers[:, answers.std(axis=0).argmax()])
        for i in [i for i, dtype in enumerate(chosen.dtypes) if dtype.kind not in "biuf"]:
            codes = distinct_cells(without_arrow_type(chosen.iloc[:, i]))[0]
            chosen.isetitem(i, strongest.groupby(codes).transform("mean").to_numpy())
        values = np.ma.masked_invalid(chosen.to_numpy(dtype=float, na_value=np.nan).clip(-1e30, 1e30))
        strengths = np.abs(((values - values.mean(axis=0)) / values.std(axis=0)).filled(0).T @ answers).max(axis=1)
    return [columns[i] for i in np.argsort(-strengths, kind="stable")[:_MAX_COLUMNS]]


def _shuffled(table: Any, column: Any, order: np.ndarray) -> Any:
    if sparse.issparse(table):
        return sparse.hstack([table[:, :column], table[order][:, [column]], table[:, column + 1 :]], format="csr")
    copy, position = table.copy(), table.columns.get_loc(column)
    copy.isetitem(position, table.iloc[order, position].array)
    return copy
