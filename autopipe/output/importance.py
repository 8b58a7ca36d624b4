"""How much a fitted pipeline leans on each of the user's columns."""

import time
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from autopipe.output.parts import reader_of
from autopipe.steps.reading import as_frame, column_index

_ROWS = 200
_MAX_COLUMNS = 60
_BATCH_CELLS = 2_000_000
_SECONDS = 3.0


def column_importances(pipeline: Any, X: Any, columns: Sequence[Hashable]) -> pd.Series:
    """How far shuffling a column moves the predictions, as a share of what shuffling whole rows does. Largest first.

    Of many columns it takes those most correlated with the predictions, and only as many as it has time for.
    """
    rng, answer = np.random.default_rng(0), getattr(pipeline, "predict_proba", pipeline.predict)
    table = sparse.csr_matrix(X) if sparse.issparse(X) else as_frame(X)
    rows = np.sort(rng.choice(table.shape[0], min(_ROWS, table.shape[0]), replace=False))
    table = table[rows] if sparse.issparse(table) else table.iloc[rows]
    before, shuffle = np.reshape(answer(table), (len(rows), -1)), rng.permutation(len(rows))
    if not sparse.issparse(table) and not set(columns) <= set(table.columns):
        table = table.set_axis(reader_of(pipeline).names_, axis=1)
    columns = _likeliest(table, before, columns or (range(table.shape[1]) if sparse.issparse(table) else ()))
    size, moves, deadline = (
        int(np.clip(_BATCH_CELLS // (len(rows) * table.shape[1]), 1, 10)),
        list[float](),
        time.monotonic() + _SECONDS,
    )
    while (batch := columns[len(moves) : len(moves) + size]) and time.monotonic() < deadline:
        copies = [_shuffled(table, column, shuffle) for column in batch]
        after = answer(sparse.vstack(copies) if sparse.issparse(table) else pd.concat(copies, ignore_index=True))
        moves += np.abs(np.reshape(after, (len(batch), *before.shape)) - before).mean(axis=(1, 2)).tolist()
    shares = np.array(moves) / (np.abs(before[shuffle] - before).mean() or 1)
    return pd.Series(shares, column_index(columns[: len(moves)])).sort_values(ascending=False, kind="stable")


def _likeliest(table: Any, answers: np.ndarray, columns: Sequence[Hashable]) -> list[Hashable]:
    if len(columns) <= _MAX_COLUMNS:
        return list(columns)
    answers = answers - answers.mean(axis=0)
    if sparse.issparse(table):
        strengths = np.abs(table.T @ answers).max(axis=1)[np.asarray(columns)]
    else:
        numbers = table.loc[:, column_index(columns)].select_dtypes("number").astype(float)
        scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
        strengths = (scaled.T @ answers).abs().max(axis=1).reindex(column_index(columns), fill_value=np.inf).to_numpy()
    return [columns[i] for i in np.argsort(-strengths, kind="stable")[:_MAX_COLUMNS]]


def _shuffled(table: Any, column: Any, order: np.ndarray) -> Any:
    if sparse.issparse(table):
        return sparse.hstack([table[:, :column], table[order][:, [column]], table[:, column + 1 :]], format="csr")
    copy, position = table.copy(), table.columns.get_loc(column)
    copy.isetitem(position, table.iloc[order, position].array)
    return copy
