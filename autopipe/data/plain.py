"""Find the columns that came in a form that stock scikit-learn steps read as our reader does."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from autopipe.steps import ReadTable
from autopipe.steps.cells import cast_by_arrow, distinct_cells
from autopipe.steps.frames import Table
from autopipe.steps.sampling import random_rows

_SAMPLED_ROWS = 20_000
_NUMBER_OR_BOOLEAN = re.compile(r"[\d.e+-]+|true|false", re.IGNORECASE)


def note_plain_columns(reader: ReadTable, X: Table, table: pd.DataFrame) -> None:
    """Set a fitted reader's `plain_`, from the user's X and the `table` that it gave for it."""
    is_array = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
    if not is_array and not (isinstance(X, pd.DataFrame) and all(type(name) is str for name in X.columns)):
        return
    cells = pd.DataFrame(X, copy=False)
    dtypes = cells.dtypes.to_dict()
    forms = {name: _form_of_number(cells, name, dtypes[name], reader) for name in reader.numbers}
    forms |= {name: "as is" for name in reader.categories if _are_plain_levels(cells[name])}
    forms |= {name: "as is" for name in reader.dates or () if isinstance(dtypes[name], np.dtypes.DateTime64DType)}
    # Infinities and the like were read as missing values.
    typed = [name for name in reader.numbers if dtypes[name].kind == "f" and reader.unknown_shares_[name]]
    forms |= {name: None for name in typed if cells[name].count() != table[name].count()}
    reader.plain_ = {
        name: form for name, form in forms.items() if form and reader.spelling(name) in ({}, {"decimal": "."})
    }


def _form_of_number(cells: pd.DataFrame, name: Hashable, dtype: object, reader: ReadTable) -> str | None:
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return "as is" if dtype.kind != "f" or dtype == np.float64 else "cast"
    if not isinstance(dtype, pd.StringDtype) or dtype.na_value is pd.NA:
        return None
    return "cast" if reader.decimal != "," and _are_digits(cells[name], reader.unknown_shares_[name]) else None


def _are_digits(column: pd.Series, unknown_share: float) -> bool:
    """Tell whether strings are bare numbers, with no marker for a missing one."""
    some = column.iloc[random_rows(len(column), _SAMPLED_ROWS)]
    return round(unknown_share * len(column)) == column.isna().sum() and cast_by_arrow(some, "float64") is not None


def _are_plain_levels(column: pd.Series) -> bool:
    """Tell whether all are trimmed strings or NaN, of which `pandas.read_csv` would make no number or boolean."""
    levels = distinct_cells(column)[1]
    if not all(type(level) is str and level == level.strip() != "" for level in levels):
        return False
    is_nan = column.dtype != object or all(isinstance(cell, float) for cell in column[column.isna()].unique())
    are_words = not all(_NUMBER_OR_BOOLEAN.fullmatch(str(level)) for level in levels)
    return is_nan and are_words and getattr(column.dtype, "na_value", None) is not pd.NA
