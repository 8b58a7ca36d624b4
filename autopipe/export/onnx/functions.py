"""The functions of numpy and scipy that converters need, on tensors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from autopipe.export.onnx.tensors import Operand, Tensor, as_tensor, elementwise, node, take, where


def exp(X: Tensor) -> Tensor:
    return node("Exp", X)


def log(X: Tensor) -> Tensor:
    return node("Log", X)


def sqrt(X: Tensor) -> Tensor:
    return node("Sqrt", X)


def expm1(X: Tensor) -> Tensor:
    return where(abs(X) < 1e-8, X, exp(X) - 1)


def log1p(X: Tensor) -> Tensor:
    return where(abs(X) < 1e-8, X, log(X + 1))


def arcsinh(X: Tensor) -> Tensor:
    size = log(abs(X) + sqrt(X * X + 1))
    return where(abs(X) < 1e-5, X, where(X < 0, -size, size))


def softmax(X: Tensor) -> Tensor:
    return node("Softmax", X, axis=1)


def is_nan(X: Tensor) -> Tensor:
    return node("IsNaN", X, dtype=bool)


def fill_nan(X: Tensor, value: Operand) -> Tensor:
    return where(is_nan(X), value, X)


def maximum(X: Tensor, low: Operand) -> Tensor:
    return elementwise("Max", X, low)


def minimum(X: Tensor, high: Operand) -> Tensor:
    return elementwise("Min", X, high)


def clip(X: Tensor, low: Operand, high: Operand) -> Tensor:
    """Limit values to a range. A NaN stays one."""
    return minimum(maximum(X, low), high)


def same_for_each_row(values: ArrayLike, X: Tensor) -> Tensor:
    """Repeat a row of values as often as `X` has rows."""
    shape = node("Concat", row_count(X), [1], axis=0)
    return node("Expand", np.reshape(values, (1, -1)), shape)


def row_count(X: Tensor) -> Tensor:
    return node("Shape", X, dtype=np.int64, end=1)


def squared_distances(X: Tensor, points: np.ndarray) -> Tensor:
    """Give the squared distance from each row to each point. Rounding can leave one just below zero."""
    return node("Gemm", X, -2 * points.T, (points**2).sum(axis=1)) + (X * X).sum()


def index_in(keys: ArrayLike, X: Tensor, default: int = -1, positions: ArrayLike | None = None) -> Tensor:
    """Find each value among distinct keys by a hash table, and give its position, or else `default`."""
    keys = np.asarray(keys, dtype=X.dtype)
    positions = np.arange(len(keys)) if positions is None else np.asarray(positions, dtype=np.int64)
    if not len(keys):  # the operator needs a key
        keys, positions = np.zeros(1, X.dtype), np.array([default])
    tables = {"keys_tensor": keys, "values_tensor": positions, "default_tensor": np.array([default])}
    return node("LabelEncoder", X, dtype=np.int64, **tables)


class Intervals:
    """Finds, for all columns at once, the interval between its column's sorted edges in which a value lies.

    A value at an edge lies in the interval above, or with `side="left"` in the one below. NaN lies in the first.
    """

    def __init__(self, edges: Sequence[np.ndarray], X: Tensor, side: str = "right") -> None:
        n_halvings = max(1, *map(len, edges)).bit_length()
        self.size = 2**n_halvings  # each column's share of a flat table
        starts = self._flat([np.append(-np.inf, its_edges) for its_edges in edges], np.nan)
        self.places = as_tensor(np.arange(len(edges)) * self.size)
        for halving in reversed(range(n_halvings)):
            further = self.places + 2**halving
            start = take(starts, further)
            self.places = where(start <= X if side == "right" else start < X, further, self.places)

    def take(self, tables: Sequence[np.ndarray]) -> Tensor:
        """Look each value's interval up in its column's table, which has one entry more than the edges."""
        return take(self._flat(tables, 0), self.places)

    def _flat(self, tables: Sequence[np.ndarray], padding: float) -> np.ndarray:
        flat = np.full((len(tables), self.size, *tables[0].shape[1:]), padding, dtype=tables[0].dtype)
        for padded, table in zip(flat, tables, strict=True):
            padded[: len(table)] = table
        return np.concatenate(flat)


def searchsorted(edges: np.ndarray, X: Tensor, side: str = "left") -> Tensor:
    return Intervals([edges], X, side).places


def interp(X: Tensor, points: Sequence[np.ndarray], values: Sequence[np.ndarray]) -> Tensor:
    """Apply `np.interp` to each column, with its own points and values."""
    intervals = Intervals(points, X)
    slopes = [np.pad(np.diff(y) / np.diff(x), 1) for x, y in zip(points, values, strict=True)]
    starts = intervals.take([np.append(x[0], x) for x in points])
    return intervals.take(slopes) * (X - starts) + intervals.take([np.append(y[0], y) for y in values])
