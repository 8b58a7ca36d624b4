"""Tell categories, text and identifiers apart."""

import re

import numpy as np

from autopipe.data.cells import Cells
from autopipe.messages import warn
from autopipe.steps.cells import MISSING_MARKERS, Spelling, as_text
from autopipe.steps.read_strings import SERIAL_NUMBER, count_levels, usual_spellings
from autopipe.steps.sampling import random_rows

_SERIAL_ROWS = 2000
_SERIAL_GAPS = 5  # a serial number may skip so many for each that it uses


def string_kind(cells: Cells) -> str:
    """Give "text" for prose and lists of tags, "identifier" if the values almost never repeat, or else "category"."""
    column = cells.column
    if any(
        isinstance(cell, list | np.ndarray | tuple | set)
        for cell in (column.dropna()[:5] if column.dtype == object else ())
    ):
        return "text"
    n_levels, n_filled = column.nunique(), column.count()
    if n_levels == 1 and n_filled == len(column):
        return "constant"
    n_spaces = np.mean([len(str(cell).split()) - 1 for cell in cells.probe or [""]])
    if n_levels > max(30, len(column) / 10) and n_spaces >= 2:
        return "text"
    return "identifier" if n_levels > max(20, 0.95 * len(column)) else "category"


def case_spelling(cells: Cells) -> Spelling:
    """Fold letter case in a column that has several spellings of one level, or words for a missing value."""
    counts = count_levels(cells.column)
    usual = usual_spellings({text: count for text, count in counts.items() if text not in MISSING_MARKERS})
    if odd := next((text for text in usual if usual[text] != text), None):
        warn(f"In column {cells.name!r}, spellings such as {odd!r} and {usual[odd]!r} are taken to be one value.")
    return {"fold_case": True} if odd or any(text in MISSING_MARKERS for text in counts if text) else {}


def serial_spelling(cells: Cells) -> Spelling | None:
    """Mark strings that end in a serial number, which follows the rows' order. None if they are nothing else."""
    column = cells.column.dropna()
    texts = [as_text(cell) for cell in column.iloc[random_rows(len(column), _SERIAL_ROWS)]]
    found = [SERIAL_NUMBER.search(text) for text in texts if len(text) < 100]
    serials = np.array([float(match[0]) for match in found if match])
    if not len(texts) or len(set(serials)) < 0.9 * len(texts):
        return {}
    shapes = {re.sub(r"\d+", "0", text) for text in texts}
    if len(shapes) == 1 and _are_sorted([tuple(map(int, re.findall(r"\d+", text))) for text in texts]):
        return None
    is_serial = _are_sorted(serials.tolist()) or np.ptp(serials) <= _SERIAL_GAPS * len(column)
    return {"serial": True} if is_serial else {}


def _are_sorted(values: list[float] | list[tuple[int, ...]]) -> bool:
    return values in (sorted(values), sorted(values, reverse=True))
