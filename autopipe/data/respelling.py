"""Fit a trained reader to a whole new file, which may write numbers and dates in another way."""

import pandas as pd

from autopipe.data.cells import Cells
from autopipe.data.date_spelling import date_format_of
from autopipe.data.hints import Hints
from autopipe.data.number_spelling import EITHER, number_spelling
from autopipe.steps import ReadTable
from autopipe.steps.read_numbers import is_word


def respell(reader: ReadTable, table: pd.DataFrame, hints: Hints) -> None:
    """Set the reader's decimal marks and date formats to those of `table`. Kinds, units and levels stay."""
    decimal = hints.decimal
    if decimal is None:  # the file does not show one, so "1.200" may be as in training, or not
        decimal = EITHER if reader.decimal == "," else reader.decimal
    elif decimal == EITHER and reader.decimal == ",":
        decimal = ","

    spellings = dict(reader.spellings or {})
    for name in reader.numbers:
        cells = Cells(table[name])
        if cells.column.dtype.kind in "OU" and not all(is_word(str(cell)) for cell in cells.probe):
            mark = (number_spelling(cells, decimal, forced=True) or {}).get("decimal", decimal)
            spellings[name] = {**reader.spelling(name), "decimal": "," if mark == "," else "."}
            if mark is None:
                del spellings[name]["decimal"]
    dates = {
        name: date_format_of(Cells(table[name]), [hints.date_format, trained], forced=True)
        for name, trained in (reader.dates or {}).items()
    }
    reader.set_params(decimal=None, spellings=spellings, dates=dates)
