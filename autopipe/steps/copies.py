"""Find rows that are copies of each other, as oversampling or a bad join leaves them.

It only asks which cells are equal, so it takes any kind of column.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from autopipe.steps.base import Matrix, take
from autopipe.steps.cells import distinct_cells
from autopipe.steps.sampling import random_rows

_COINCIDENCE = 0.01  # an equal row is a copy if it is less probable than this
_LEAST_COPIES = 5  # fewer cannot flatter a score
_LEAST_SHARE = 0.02
_AMPLE_COLUMNS = 300


def find_copies(X: Matrix, y: ArrayLike) -> np.ndarray | None:
    """Give each row the position of its original, or its own. None if rows repeat only as chance would have it."""
    table = X if sparse.issparse(X) else _without_row_labels(pd.DataFrame(X))
    patterns = _sparse_patterns(table) if sparse.issparse(table) else _patterns(_as_numbers(table))
    n_rows, n_patterns = len(patterns), patterns.max() + 1
    if n_rows - n_patterns < _LEAST_COPIES:
        return None
    targets = pd.factorize(np.ravel(y))[0]
    _, firsts, kinds = np.unique(patterns * (targets.max() + 1) + targets, return_index=True, return_inverse=True)

    # A copy has its original's target too. Where rows repeat by nature, their targets often differ.
    is_repeated = np.bincount(patterns)[patterns[firsts]] > 1
    n_mixed = (np.bincount(patterns[firsts]) > 1).sum()
    if n_mixed > 0.1 * len(np.unique(patterns[firsts][is_repeated])):
        return None

    log_probabilities = _log_probabilities(take(table, firsts)) + _log_shares(targets[firsts])
    is_unlikely = np.log(n_rows) + log_probabilities < np.log(_COINCIDENCE)
    originals = np.where(is_unlikely[kinds], firsts[kinds], np.arange(n_rows))
    is_copy = originals != np.arange(n_rows)
    # The copies of a rare class are few in all, and still decide its score.
    copies_by_target = np.bincount(targets, is_copy)
    is_telling = (copies_by_target >= _LEAST_COPIES) & (copies_by_target >= _LEAST_SHARE * np.bincount(targets))
    return originals if is_telling.any() or is_copy.sum() >= max(_LEAST_COPIES, _LEAST_SHARE * n_rows) else None


def groups_with_copies(originals: np.ndarray | None, groups: ArrayLike | None) -> np.ndarray | None:
    """Join each copy to its original's group, unless that would leave too few groups to split."""
    if groups is None:
        return originals
    if originals is None:
        return np.asarray(groups)
    codes = pd.factorize(np.ravel(groups))[0]
    n_groups = codes.max() + 1
    links = sparse.coo_matrix((np.ones(len(codes)), (codes, codes[originals])), shape=(n_groups, n_groups))
    n_joined, joined = connected_components(links, directed=False)
    return joined[codes] if n_joined >= min(n_groups, 10) else codes


def _without_row_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the columns of whole numbers or strings that never repeat. They may have been added after the copying."""
    first_rows = _as_numbers(table[:200])
    is_whole = ~(first_rows > np.floor(first_rows)).any(axis=0)
    is_distinct = np.diff(np.sort(first_rows, axis=0), axis=0).all(axis=0)
    columns = {position: table.iloc[:, position] for position in np.flatnonzero(is_whole & is_distinct)}
    columns = {i: column for i, column in columns.items() if column.dtype.kind in "biufmOSU"}
    labels = [i for i, column in columns.items() if len(distinct_cells(column)[1]) == len(table)]
    return table.iloc[:, np.delete(np.arange(table.shape[1]), labels)] if labels else table


def _as_numbers(table: pd.DataFrame) -> np.ndarray:
    """Give a matrix whose cells are equal where the table's are."""
    table = table.copy(deep=False)
    for position in [i for i, dtype in enumerate(table.dtypes) if dtype.kind not in "biuf"]:
        table.isetitem(position, distinct_cells(table.iloc[:, position])[0])
    return table.to_numpy(dtype=float, na_value=np.nan)


def _patterns(values: np.ndarray) -> np.ndarray:
    """Number the distinct rows. Further columns are hashed only for the rows that still have a twin, soon few."""
    hashes = np.zeros(len(values), np.uint64)
    rows = np.arange(len(values))
    start = 0
    factors = 2 * np.random.default_rng(0).integers(0, 2**62, values.shape[1:]).astype(np.uint64) + 1
    while len(rows) and start < values.shape[1]:
        columns = slice(start, 2 * start + 1)
        block = values[rows, columns]
        hashes[rows] += pd.util.hash_array(block.ravel()).reshape(block.shape) @ factors[columns]
        rows = rows[pd.Index(hashes[rows]).duplicated(keep=False)]
        start = columns.stop
    return pd.factorize(hashes)[0]


def _sparse_patterns(X: sparse.csr_matrix) -> np.ndarray:
    """Number the distinct rows. Only equal rows have the same product with a random vector."""
    return pd.factorize(X @ np.random.default_rng(0).random(X.shape[1]))[0]


def _log_probabilities(X: pd.DataFrame | sparse.csr_matrix) -> np.ndarray:
    """Give the log of each row's probability, if the columns were drawn independently."""
    if sparse.issparse(X):
        cells = pd.factorize(pd.util.hash_array(X.data) + X.indices.astype(np.uint64))[0]  # each column's values
        logs = np.log(np.bincount(cells)[cells] / X.shape[0])
        return np.ravel(sparse.csr_matrix((logs, X.indices, X.indptr), X.shape).sum(axis=1))
    total = np.zeros(len(X))
    for position in random_rows(X.shape[1], _AMPLE_COLUMNS):
        column = X.iloc[:, position]
        # Free text has far more possible values than the table shows.
        total += _log_shares(distinct_cells(column)[0] + 1) * (2 if column.dtype == object else 1)
    return total


def _log_shares(codes: np.ndarray) -> np.ndarray:
    return np.log(np.bincount(codes)[codes] / len(codes))
