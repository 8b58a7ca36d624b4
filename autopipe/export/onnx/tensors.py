"""Symbolic arrays: arithmetic on one records an ONNX node, and computes nothing.

A batch is a matrix with a row for each row of the table, even if it has one column. Types are promoted as in numpy.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

Operand: TypeAlias = "Tensor | ArrayLike"

INPUT, CONSTANT = "Input", "Constant"
_TO_THE_END = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False, repr=False)
class Tensor:
    """The result of an ONNX operator on other tensors."""

    operator: str
    inputs: tuple["Tensor", ...]
    dtype: np.dtype
    attributes: Mapping[str, object]
    serial: int = field(default_factory=count().__next__)  # greater than that of each input

    __array_ufunc__ = None  # so that `array + tensor` comes here too

    def __add__(self, other: Operand) -> "Tensor":
        return elementwise("Add", self, other)

    def __sub__(self, other: Operand) -> "Tensor":
        return elementwise("Sub", self, other)

    def __rsub__(self, other: Operand) -> "Tensor":
        return elementwise("Sub", other, self)

    def __mul__(self, other: Operand) -> "Tensor":
        return elementwise("Mul", self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Operand) -> "Tensor":
        return elementwise("Div", self.astype(float), other)

    def __floordiv__(self, other: Operand) -> "Tensor":
        return node("Floor", self / other)

    def __mod__(self, other: Operand) -> "Tensor":
        return self - self // other * other

    def __matmul__(self, other: Operand) -> "Tensor":
        # Not MatMul, into which onnxruntime folds a neighbouring factor after rounding it to float32.
        return elementwise("Gemm", self.astype(float), other)

    def __neg__(self) -> "Tensor":
        return node("Neg", self)

    def __abs__(self) -> "Tensor":
        return node("Abs", self)

    def __lt__(self, other: Operand) -> "Tensor":
        return elementwise("Less", self, other, dtype=bool)

    def __le__(self, other: Operand) -> "Tensor":
        return elementwise("LessOrEqual", self, other, dtype=bool)

    def __gt__(self, other: Operand) -> "Tensor":
        return elementwise("Greater", self, other, dtype=bool)

    def __ge__(self, other: Operand) -> "Tensor":
        return elementwise("GreaterOrEqual", self, other, dtype=bool)

    def equals(self, other: Operand) -> "Tensor":
        return elementwise("Equal", self, other, dtype=bool)

    def __and__(self, other: Operand) -> "Tensor":
        return node("And", self, other)

    def __invert__(self) -> "Tensor":
        return node("Not", self)

    def astype(self, dtype: DTypeLike) -> "Tensor":
        return self if self.dtype == dtype else node("Cast", self, dtype=dtype, to=np.dtype(dtype))

    def columns(self, positions: ArrayLike) -> "Tensor":
        """Pick columns. A lone position also gives a matrix."""
        return node("Gather", self, np.atleast_1d(np.asarray(positions, dtype=np.int64)), axis=1)

    def rows(self, start: Operand = (0,), stop: Operand = (_TO_THE_END,)) -> "Tensor":
        return node("Slice", self, start, stop)

    def reshape(self, *shape: int) -> "Tensor":
        return node("Reshape", self, shape)

    def with_axis(self, axis: int) -> "Tensor":
        return node("Unsqueeze", self, [axis])

    def sum(self, axis: int = 1, keepdims: bool = True) -> "Tensor":
        return node("ReduceSum", self.astype(float), [axis], keepdims=int(keepdims))

    def argmax(self) -> "Tensor":
        """Give the position of each row's first greatest value."""
        return node("ArgMax", self, dtype=np.int64, axis=1)


def placeholder(name: str, dtype: DTypeLike) -> Tensor:
    """Make an input of the graph, which is a vector."""
    return Tensor(INPUT, (), np.dtype(dtype), {"name": name})


def as_tensor(value: Operand, dtype: DTypeLike | None = None) -> Tensor:
    if isinstance(value, Tensor):
        return value if dtype is None else value.astype(dtype)
    array = np.asarray(value, dtype=dtype)
    return Tensor(CONSTANT, (), array.dtype, {"value": array})


def node(operator: str, *inputs: Operand, dtype: DTypeLike | None = None, **attributes: object) -> Tensor:
    """Apply any ONNX operator. The result has its first input's type, unless `dtype` gives another."""
    tensors = tuple(map(as_tensor, inputs))
    return Tensor(operator, tensors, tensors[0].dtype if dtype is None else np.dtype(dtype), attributes)


def elementwise(operator: str, *operands: Operand, dtype: DTypeLike | None = None) -> Tensor:
    return node(operator, *_promoted(operands), dtype=dtype)


def _promoted(operands: Sequence[Operand]) -> list[Tensor]:
    """Make all operands doubles if one is a float, and else integers."""
    has_float = any(as_tensor(operand).dtype.kind == "f" for operand in operands)
    return [as_tensor(operand, float if has_float else np.int64) for operand in operands]


def where(condition: Tensor, if_true: Operand, if_false: Operand) -> Tensor:
    choices = _promoted([if_true, if_false])
    return node("Where", condition, *choices, dtype=choices[0].dtype)


def hstack(blocks: Sequence[Tensor]) -> Tensor:
    promoted = _promoted(blocks)
    return node("Concat", *promoted, axis=1) if len(promoted) > 1 else promoted[0]


def take(table: ArrayLike, positions: Tensor) -> Tensor:
    """Give `table[positions]`."""
    return node("Gather", table, positions.astype(np.int64))


def take_row(table: np.ndarray, position: Tensor) -> Tensor:
    """Give a matrix of rows of `table`, from one column of positions."""
    return take(table, position.reshape(-1))


def for_each_row(function: Callable[[Tensor], Tensor], X: Tensor) -> Tensor:
    """Map a vector to a vector, row by row. It bounds the memory of work that is large for each row."""
    row = placeholder("row", X.dtype)
    result = function(row)
    return node("Scan", X, dtype=result.dtype, num_scan_inputs=1, body=(row, result))
