"""Sort rows into levels by hashed keys, and give each level a column of a sparse matrix."""

from collections.abc import Hashable, Sequence
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse


class _Arithmetic(Protocol):
    """A column of numbers: an array, or its stand-in in an ONNX graph."""

    def __add__(self, other: Self | int, /) -> Self: ...
    def __sub__(self, other: Self | int, /) -> Self: ...
    def __mul__(self, other: Self | int, /) -> Self: ...
    def __floordiv__(self, other: int, /) -> Self: ...
    def __le__(self, other: Self | int, /) -> Self: ...


Numbers = TypeVar("Numbers", bound=_Arithmetic)


class Calendar(NamedTuple, Generic[Numbers]):
    """The parts of a column of dates, under pandas' names."""

    day_of_week: Numbers
    day_of_year: Numbers
    month: Numbers
    day: Numbers
    days_in_month: Numbers
    hour: Numbers


def row_keys(X: pd.DataFrame, columns: Sequence[Hashable]) -> np.ndarray:
    """Hash each row's values in some columns. With no columns, all rows get one key."""
    if not len(columns):
        return np.zeros(len(X), np.uint64)
    return pd.util.hash_pandas_object(X[list(columns)], index=False).to_numpy()


class RowLevels:
    """Numbers the combinations of values that some columns have in training."""

    def __init__(self, X: pd.DataFrame, columns: Sequence[Hashable]) -> None:
        self.columns = list(columns)
        keys, first_rows = np.unique(row_keys(X, columns), return_index=True)
        self.keys = pd.Index(keys)
        # A hash cannot be undone, and an ONNX graph needs each level's values.
        self.values = [X[name].iloc[first_rows].reset_index(drop=True) for name in columns]

    def __len__(self) -> int:
        return len(self.keys)

    def codes(self, X: pd.DataFrame) -> np.ndarray:
        """Give each row's level, or -1 for a new one."""
        return self.keys.get_indexer(row_keys(X, self.columns))


def calendar_keys(dates: pd.Series) -> list[np.ndarray]:
    """Give each date's calendar keys, which are -1 for a missing date."""
    moments = pd.DatetimeIndex(dates)
    calendar = Calendar(*(getattr(moments, part).to_numpy() for part in Calendar._fields))
    return [np.nan_to_num(key, nan=-1).astype(np.int64) for key in keys_of_calendar(calendar)]


def keys_of_calendar(calendar: Calendar[Numbers]) -> list[Numbers]:
    """Key each date by its weekday, week, month and hour, and in the ways that holidays are fixed."""
    weekday, day_of_year, month, day, days_in_month, hour = calendar
    day_of_the_year = month * 32 + day
    nth_weekday = (month * 7 + weekday) * 5 + (day - 1) // 7  # such as the fourth Thursday of November
    last_weekday = (month * 7 + weekday) * (days_in_month <= day + 6)
    keys = [weekday, day_of_year // 7, month, day, hour, weekday * 24 + hour]
    return [*keys, day_of_the_year, nth_weekday, last_weekday]


def indicators(keys: np.ndarray, levels: pd.Index, values: float | np.ndarray = 1.0) -> sparse.csr_matrix:
    """Put each row's value in the column of its level. A row of a new level stays empty."""
    codes = levels.get_indexer(keys)
    rows = np.flatnonzero(codes >= 0)
    return sparse.csr_matrix((np.broadcast_to(values, len(keys))[rows], (rows, codes[rows])), (len(keys), len(levels)))
