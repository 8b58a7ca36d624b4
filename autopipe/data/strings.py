"""Tell categories, text and identifiers apart."""

import re

import numpy as np

from autopipe.data.cells import Cells
from autopipe.messages import warn
from autopipe.steps.cells import MISSING_MARKERS, Spelling, as_text
from autopipe.steps.read_strings import count_levels, usual_spellings
from autopipe.steps.sampling import random_rows

_SERIAL_ROWS = 2000
_LONGEST_SERIAL = 100  # letters, with all that stands around it
_MOST_NUMBERS = 6
_SERIAL_SKIPS = 5  # a serial number may skip so many for each that it uses


def string_kind(cells: Cells) -> str:
    """Give "text" for prose and lists of tags, "identifier" if the values almost never repeat, or else "category"."""
    column = cells.column
    try:
        n_levels, n_filled = column.nunique(), column.count()
    except TypeError:  # lists
        _refuse_vectors(cells)
        return "text"
    if n_levels == 1 and n_filled == len(column):
        return "constant"
    n_spaces = np.mean([len(str(cell).split()) - 1 for cell in cells.probe or [""]])
    if n_levels > max(30, len(column) / 10) and n_spaces >= 2:
        return "text"
    return "identifier" if n_levels > max(20, 0.95 * len(column)) else "category"


def _refuse_vectors(cells: Cells) -> None:
    """Refuse lists of numbers. Read as tags, coordinates or an embedding would lose their order and sizes."""
    lists = (cell for cell in cells.column.dropna()[:100] if isinstance(cell, list | np.ndarray))
    if any(isinstance(item, float | np.floating) and item % 1 > 0 for cell in lists for item in cell):
        raise ValueError(
            f"Column {cells.name!r} holds lists of numbers. Give each of their places a column of its own."
        )


def case_spelling(cells: Cells) -> Spelling:
    """Fold letter case in a column that has several spellings of one level, or words for a missing value."""
    counts = count_levels(cells.column)
    usual = usual_spellings({text: count for text, count in counts.items() if text not in MISSING_MARKERS})
    if odd := next((text for text in usual if usual[text] != text), None):
        warn(f"In column {cells.name!r}, spellings such as {odd!r} and {usual[odd]!r} are taken to be one value.")
    return {"fold_case": True} if odd or any(text in MISSING_MARKERS for text in counts if text) else {}


def serial_spelling(cells: Cells) -> Spelling | None:
    """Mark strings that hold a serial number, which follows the rows' order. None if they are nothing else."""
    column = cells.column.dropna()
    texts = [as_text(cell) for cell in column.iloc[random_rows(len(column), _SERIAL_ROWS)]]
    if not texts or np.mean(list(map(len, texts))) > _LONGEST_SERIAL:
        return {}
    is_hexadecimal = all(re.fullmatch(r"(0x)?[0-9a-fA-F]{1,15}", text) for text in texts)
    if is_hexadecimal and _are_serial([int(text, 16) for text in texts], len(texts), len(column)):
        return None
    return _by_digits(texts, len(column))


def _by_digits(texts: list[str], n_rows: int) -> Spelling | None:
    """Find which run of digits, counting from the end, is a serial number."""
    numbers = [[int(digits) for digits in re.findall(r"\d{1,300}", text)] for text in texts]
    has_one_shape = len({re.sub(r"\d+", "0", text) for text in texts}) == 1
    if has_one_shape and len(set(texts)) >= 0.9 * len(texts) and _are_sorted(numbers):
        return None
    for place in range(1, _MOST_NUMBERS + 1):
        if _are_serial([row[-place] for row in numbers if len(row) >= place], len(texts), n_rows):
            return {"serial": place}
    return {}


def _are_serial(numbers: list[int], n_texts: int, n_rows: int) -> bool:
    """Tell whether nearly each text has a number of its own, and they come in order or lie close together."""
    if len(set(numbers)) < 0.9 * n_texts:
        return False
    return _are_sorted(numbers) or max(numbers) - min(numbers) <= _SERIAL_SKIPS * n_rows


def _are_sorted(values: list[int] | list[list[int]]) -> bool:
    return values in (sorted(values), sorted(values, reverse=True))
