"""Predict a large table in batches, so that memory beyond the result stays flat."""

from collections.abc import Callable
from math import ceil

import numpy as np
from scipy import sparse

from autopipe.steps.frames import Table

_BATCH_CELLS = 1_000_000
_FEWEST_ROWS, _MOST_ROWS = 2000, 25_000


def in_batches(predict: Callable[[Table], np.ndarray], X: Table) -> np.ndarray:
    """Give what `predict` gives for all of X: an array, or for several targets perhaps a list of them."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) != 2 or sparse.issparse(X):
        return predict(X)
    n_rows, n_columns = shape
    n_batches = ceil(n_rows / np.clip(_BATCH_CELLS // max(n_columns, 1), _FEWEST_ROWS, _MOST_ROWS))
    if n_batches < 2:
        return predict(X)
    # Each batch has rows from all over the table. In a sorted one, a stretch could look to the reader like a change.
    rows = getattr(X, "iloc", X)
    batches = [predict(rows[start::n_batches]) for start in range(n_batches)]  # type: ignore[index]
    if isinstance(batches[0], list):
        return [_interleaved(of_target) for of_target in zip(*batches, strict=True)]
    return _interleaved(batches)


def _interleaved(batches: list[np.ndarray]) -> np.ndarray:
    result = np.empty((sum(map(len, batches)), *batches[0].shape[1:]), np.result_type(*batches))
    for start, batch in enumerate(batches):
        result[start :: len(batches)] = batch
    return result
