"""Fit a trained reader to a whole new file, which may write numbers and dates in another way."""

import pandas as pd

from autopipe.data.cells import Cells
from autopipe.data.date_spelling import date_format_of
from autopipe.data.hints import Hints
from autopipe.data.number_spelling import EITHER, number_spelling
from autopipe.messages import warn
from autopipe.steps import ReadTable
from autopipe.steps.cells import Spelling
from autopipe.steps.read_numbers import is_word


def respell(reader: ReadTable, table: pd.DataFrame, hints: Hints) -> None:
    """Set the reader's decimal marks and date formats to those of `table`. Kinds, units and levels stay."""
    spellings = dict(reader.spellings or {})
    for name in reader.numbers:
        cells = Cells(table[name])
        if cells.column.dtype.kind in "OU" and not all(is_word(str(cell)) for cell in cells.probe):
            trained: Spelling = {"decimal": reader.decimal} if reader.decimal else {}
            spellings[name] = _number_spelling(cells, trained | reader.spelling(name), hints.decimal)
    dates = {
        name: date_format_of(Cells(table[name]), [hints.date_format, form], forced=True)
        for name, form in (reader.dates or {}).items()
    }
    reader.set_params(decimal=None, spellings=spellings, dates=dates)


def _number_spelling(cells: Cells, trained: Spelling, decimal: str | None) -> Spelling:
    """Find how a column of the new file writes its numbers. Where it does not show, `trained` decides."""
    had_commas = trained.get("decimal") == ","
    if decimal is None:  # the file shows no mark, so "1.200" may be as in training, or not
        decimal = EITHER if had_commas else trained.get("decimal")
    elif decimal == EITHER and had_commas:
        decimal = ","
    spelling = number_spelling(cells, decimal, forced=True) or {}
    if "unit" in trained:
        spelling["unit"] = trained["unit"]
    elif spelling.get("unit") == "%":
        warn(f"Column {cells.name!r} holds percentages, which are read as shares: 12% is 0.12.")
    else:
        spelling.pop("unit", None)
    return spelling
