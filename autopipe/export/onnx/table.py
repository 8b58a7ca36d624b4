"""The table as `ReadTable` gives it, in tensors.

A node takes microseconds however little it does, so columns are kept in two matrices and handled all at once.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from autopipe.export.onnx.functions import Intervals, index_in, is_nan
from autopipe.export.onnx.tensors import Tensor, hstack, take, take_row, where
from autopipe.steps.keys import Calendar

_CYCLE = 146_097  # the days after which the calendar repeats: 400 years


class Lookup(NamedTuple):
    """What a column's values are replaced by. `rows` has one for a missing value, for each level, and for any other."""

    column: Hashable
    levels: Sequence[object]
    rows: np.ndarray


@dataclass(frozen=True)
class SymbolicTable:
    """Holds numbers and dates as one matrix of doubles, and categories as one of codes. Text has only its name."""

    columns: Sequence[Hashable]  # those that a step is given, in their order
    values: Tensor  # a date is its days since 1970
    codes: Tensor  # 0 is a missing value, then come the levels, and last any new one
    places: Mapping[Hashable, int]  # of each column, in its own matrix
    levels: Mapping[Hashable, Sequence[str]]  # of each category

    def only(self, columns: Iterable[Hashable]) -> Self:
        return replace(self, columns=list(columns))

    def numbers(self, columns: Iterable[Hashable]) -> Tensor:
        return self.values.columns([self.places[column] for column in columns])

    def look_up(self, lookups: Sequence[Lookup]) -> Tensor:
        """Replace each of some categories or numbers by a row of its table, and put those side by side."""
        codes = [self.codes]
        sources, tables = [], []
        for column, levels, rows in lookups:
            if column in self.levels:
                source = self.places[column]
                own_codes = {level: code for code, level in enumerate(levels, 1)}
                rows = rows[[0, *(own_codes.get(level, -1) for level in self.levels[column]), -1]]
            else:
                source = len(self.levels) + len(codes) - 1
                number = self.numbers([column])
                codes.append(where(is_nan(number), 0, index_in(np.array(levels), number, default=len(levels)) + 1))
            features = rows.reshape(len(rows), -1).T
            tables += list(features)
            sources += [source] * len(features)
        if not tables:
            return self.numbers([])
        starts = np.cumsum([0, *map(len, tables[:-1])])
        return take(np.concatenate(tables), hstack(codes).columns(sources) + starts)

    def calendar(self, column: Hashable) -> Calendar[Tensor]:
        """Split a column of dates into its parts, which are NaN for a missing date."""
        days = self.numbers([column])
        day = days // 1
        years = np.arange(401).astype("datetime64[Y]").astype("datetime64[D]").astype(float)
        day_in_cycle = day % _CYCLE
        year = Intervals([years[1:-1]], day_in_cycle)
        day_of_year = day_in_cycle - year.take([years[:-1]]) + 1

        two_years = pd.date_range("1971-01-01", "1972-12-31")  # the second is a leap year
        parts = np.column_stack([two_years.month, two_years.day, two_years.days_in_month]).astype(float)
        row = day_of_year - 1 + year.take([365.0 * (np.diff(years) == 366)])
        found = take_row(np.vstack([parts, np.full(3, np.nan)]), where(is_nan(days), len(parts), row))
        month, day_of_month, days_in_month = (found.columns(i) for i in range(3))
        # Days are rounded, so a full hour can fall a hair short. This adds under a millisecond.
        hour = ((days - day) * 24 + 1e-8) // 1
        return Calendar((day + 3) % 7, day_of_year, month, day_of_month, days_in_month, hour)
