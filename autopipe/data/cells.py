"""One column's cells, as the rules that tell its kind look at them."""

from functools import cached_property

import numpy as np
import pandas as pd

from autopipe.steps.cells import MISSING_MARKERS, distinct_cells
from autopipe.steps.frames import without_arrow_type
from autopipe.steps.read_numbers import is_word
from autopipe.steps.sampling import random_rows

OVERRIDE = "give the column another kind with column_kinds="
FEW_LEVELS = 20
_PROBED_ROWS = 200
_STRAY_ROWS = 5


class Cells:
    """A column that is not plainly numbers. A cheap `probe` rules kinds out, and only then are all cells read."""

    def __init__(self, column: pd.Series) -> None:
        self.column = without_arrow_type(column)
        self.name = column.name

    @cached_property
    def probe(self) -> list[object]:
        """A sample of the distinct cells that are not missing."""
        filled = np.flatnonzero(self.column.notna())
        sample = self.column.iloc[filled[random_rows(len(filled), _PROBED_ROWS)]]
        return list(_counted(sample)) or list(self.counts)[:_PROBED_ROWS]

    @cached_property
    def counts(self) -> dict[object, int]:
        """The number of rows of each distinct cell that is not missing."""
        return _counted(self.column)

    @cached_property
    def words(self) -> list[str]:
        """The distinct cells that have no digit."""
        return [cell for cell in self.counts if isinstance(cell, str) and is_word(cell)]

    def rows_of(self, cells: list[object]) -> int:
        return sum(self.counts[cell] for cell in cells)

    def repeat_as_levels(self) -> bool:
        """Tell whether there are few distinct cells, with five rows to each on average."""
        most = min(FEW_LEVELS, len(self.column) / 5)
        return len(self.probe) <= most and len(self.counts) <= most

    def words_mark_missing(self) -> bool:
        """Tell whether the words among numbers or dates mark missing values: one word does, or a few among many."""
        n_values = len(self.counts) - len(self.words)
        return n_values > 0 and (len(self.words) <= 1 or n_values > 10 * len(self.words))

    def are_strays(self, odd: list[object]) -> bool:
        """Tell whether cells that do not fit the rest are so few that they must be slips."""
        n_fitting = len(self.counts) - len(self.words) - len(odd)
        return self.rows_of(odd) <= _STRAY_ROWS and n_fitting > 5 * len(odd)


def have_few_levels(n_levels: int, n_rows: int) -> bool:
    """Tell whether values repeat as classes do: two of them, or a few with five rows to each."""
    return n_levels <= max(2, min(FEW_LEVELS, n_rows / 5))


def _counted(column: pd.Series) -> dict[object, int]:
    """Count the rows of each distinct cell, without padding and missing values."""
    try:
        codes, cells = distinct_cells(column)
    except TypeError as error:
        raise TypeError(f"Column {column.name!r} must hold numbers, strings, dates or lists ({error}).") from None
    counts: dict[object, int] = {}
    for cell, count in zip(cells, np.bincount(codes + 1)[1:].tolist(), strict=True):
        cell = cell.strip() if isinstance(cell, str) else cell
        if cell not in MISSING_MARKERS:
            counts[cell] = counts.get(cell, 0) + count
    return counts
