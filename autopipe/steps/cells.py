"""A column's distinct cells, so that each is read once however many rows hold it, and how they are spelled."""

from contextlib import suppress
from typing import TypedDict

import numpy as np
import pandas as pd

_MISSING_WORDS = ("na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", r"\n")
_MISSING_SIGNS = ("", "?", "-", "--", ".", "\u2013", "\u2014")
MISSING_MARKERS = frozenset([*_MISSING_SIGNS, "NaN", "NaT", "Null", *_MISSING_WORDS, *map(str.upper, _MISSING_WORDS)])


class Spelling(TypedDict, total=False):
    """How one column is written, where that is not the plain way."""

    decimal: str  # of numbers: "." or ","
    unit: str  # of numbers: a unit or a currency, or "clock" or "stopwatch" for times and durations
    zone: str | tuple[int, ...]  # of dates: a time zone's name, or its offsets from UTC in minutes
    fold_case: bool  # of categories: levels that differ only in letter case or spacing are one
    serial: int  # of text: which of its numbers, counted from the last as 1, only counts the rows


def distinct_cells(column: pd.Series) -> tuple[np.ndarray, list[object]]:
    """Give each row's code (-1 if it is missing) and the distinct cells. A list becomes the text of its tags."""
    try:
        codes, cells = pd.factorize(column)
    except TypeError:
        codes, cells = pd.factorize(column.map(_tags_as_text))
    return codes, cells.tolist()


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Give each row's code and the distinct cells as text, in which 7, 7.0 and " 7" are alike."""
    codes, cells = distinct_cells(column)
    return codes, [cell.strip() if isinstance(cell, str) else as_text(cell) for cell in cells]


def cast_by_arrow(column: pd.Series, arrow_type: str) -> pd.Series | None:
    """Convert strings all at once, many times faster than cell by cell. None if one does not fit."""
    if len(column) > 100 and cast_by_arrow(column.iloc[:100], arrow_type) is None:
        return None  # Arrow is slow to fail on every cell
    for is_masked in (False, True):  # most columns have no marker to mask
        with suppress(ValueError, ImportError):  # an export may run without pyarrow
            texts = column.mask(column.isin(MISSING_MARKERS)) if is_masked else column
            return texts.astype("string[pyarrow]").astype(f"{arrow_type}[pyarrow]")
    return None


def as_text(cell: object) -> str:
    """Write a cell as text, in which 7.0 is "7" and a list is its sorted tags."""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return str(_tags_as_text(cell)).strip()


def _tags_as_text(cell: object) -> object:
    if isinstance(cell, list | set | frozenset | np.ndarray):
        return ", ".join(sorted(map(as_text, cell)))
    return cell
