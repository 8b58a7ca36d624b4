"""Estimate Shapley values for any model, by walking from background rows to the row that is explained.

A walk swaps the columns in one at a time, and credits each with the change in the prediction. Each background
row gets an order of its own, which is walked forwards and backwards. That is exact for effects of one or two
columns, and the error for more averages out over the background.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from autopipe.inspection.predictor import Rows, batch_size, mixed, stacked
from autopipe.inspection.screening import grouped, shared_out, strengths
from autopipe.steps.cells import distinct_cells
from autopipe.steps.frames import without_arrow_type

Predict = Callable[[Rows], np.ndarray]

MOST_ALONE = 1000  # columns; beyond so many, the less likely ones are swapped in groups
_GROUPS = 200
_STEPS_AT_ONCE = 200_000


def shapley_values(
    predict: Predict, rows: pd.DataFrame, outputs: np.ndarray, background: pd.DataFrame, reference: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Give the shares as rows by columns, and each row's base value. `outputs` picks a prediction for each row.

    The few `background` rows stand in for the larger `reference`, whose length is a multiple of theirs. Over the
    reference, true shares average zero. So what they average by this background is its bias, and is taken off.
    """
    n_rows, n_background, n_columns = len(rows), len(background), rows.shape[1]
    group_of = np.arange(n_columns)
    if n_columns > MOST_ALONE:
        group_of = grouped(strengths(reference, predict(reference)), _GROUPS)
    orders = _orders(n_background, group_of.max() + 1)

    def from_each(ends: pd.DataFrame, end: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Walk both ways for each pair of a row of `ends` and one of the background."""
        pool = stacked(background, ends)
        return _both_ways(predict, pool, n_background + end, start, orders[start], group_of)

    positions = np.arange(len(reference))
    bias = from_each(reference, positions, positions % n_background).mean(axis=0)
    base_values = predict(background).mean(axis=0) + bias.sum(axis=0)

    shares = np.empty((n_rows, len(bias)))
    for batch in gen_batches(n_rows, max(1, _STEPS_AT_ONCE // (2 * orders.size))):
        n = batch.stop - batch.start
        end, start = np.divmod(np.arange(n * n_background), n_background)
        changes = from_each(rows[batch], end, start).reshape(n, n_background, *bias.shape).mean(axis=1) - bias
        shares[batch] = changes[np.arange(n), :, outputs[batch]]
    return shared_out(shares, group_of), base_values[outputs]


def sparse_shapley_values(
    predict: Predict, rows: sparse.csr_matrix, outputs: np.ndarray, n_orders: int
) -> tuple[np.ndarray, np.ndarray]:
    """Do the same against a row of zeros, so that only the values that a row holds get a share."""
    zeros = sparse.csr_matrix((1, rows.shape[1]))
    shares = np.zeros(rows.shape)
    group_of = np.zeros(rows.shape[1], dtype=int)  # that of a zero does not matter
    for position in np.flatnonzero(np.diff(rows.indptr)):
        row = rows[position]
        groups = np.arange(row.nnz) if row.nnz <= _GROUPS else grouped(np.abs(row.data), _GROUPS)
        group_of[:] = 0
        group_of[row.indices] = groups
        pool, start = sparse.vstack([zeros, row], format="csr"), np.zeros(n_orders, dtype=int)
        changes = _both_ways(predict, pool, start + 1, start, _orders(n_orders, groups.max() + 1), group_of)
        shares[position, row.indices] = shared_out(changes.mean(axis=0)[:, outputs[position]], groups)
    return shares, predict(zeros)[0, outputs]


def _orders(n_orders: int, n_groups: int) -> np.ndarray:
    """Draw orders of the groups. They are the same for every row, so that a row's shares ignore its batch."""
    return np.random.default_rng(0).permuted(np.tile(np.arange(n_groups), (n_orders, 1)), axis=1)


def _both_ways(
    predict: Predict, pool: Rows, end: np.ndarray, start: np.ndarray, orders: np.ndarray, group_of: np.ndarray
) -> np.ndarray:
    """Average each walk with its reverse. The result is walks by groups by outputs."""
    changes = _walks(predict, pool, np.tile(end, 2), np.tile(start, 2), np.vstack([orders, orders[:, ::-1]]), group_of)
    return np.mean(np.split(changes, 2), axis=0)


def _walks(
    predict: Predict, pool: Rows, end: np.ndarray, start: np.ndarray, orders: np.ndarray, group_of: np.ndarray
) -> np.ndarray:
    """Walk between pairs of the pool's rows, and give the change that each group made on the way."""
    at_rows = predict(pool)
    changes = np.zeros((*orders.shape, at_rows.shape[1]))
    # A step that swaps a value for the same one changes nothing, and needs no prediction.
    differs = np.ones(orders.shape, dtype=bool)
    if not sparse.issparse(pool) and pool.shape[1] == orders.shape[1]:
        differs = np.take_along_axis(_differing(pool, end, start), orders, axis=1)
    walk, step = np.nonzero(differs)
    is_first, is_last = np.diff(walk, prepend=-1) > 0, np.diff(walk, append=len(orders)) > 0

    after = at_rows[end[walk]]
    turns, on_the_way, size = orders.argsort(axis=1), np.flatnonzero(~is_last), batch_size(pool)
    for first in range(0, len(on_the_way), size):
        some = on_the_way[first : first + size]
        is_swapped = turns[walk[some]] <= step[some, None]
        after[some] = predict(mixed(pool, end[walk[some]], start[walk[some]], is_swapped, group_of))
    before = np.where(is_first[:, None], at_rows[start[walk]], np.roll(after, 1, axis=0))
    changes[walk, orders[walk, step]] = after - before
    return changes


def _differing(pool: pd.DataFrame, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Mark the columns in which each pair of rows differs."""
    codes = np.column_stack([distinct_cells(without_arrow_type(column))[0] for _, column in pool.items()])
    return codes[first] != codes[second]
