"""Read the cells of an Excel or OpenDocument workbook, each with its own type."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from pathlib import Path

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from autopipe.cli.names import plain
from autopipe.cli.workbook_xml import MergedRange, formulas_without_values, merged_ranges_of_ods

_TOP_ROWS = 50  # enough to tell which sheet has the table
_LARGEST_EXACT_INTEGER = 2**53

Rows = Sequence[Sequence[object]]


def read_workbook(
    path: Path, sheet_name: str | None, count_names: Callable[[Rows], int], find_header: Callable[[Rows], int]
) -> tuple[list[object], pd.DataFrame]:
    """Return a sheet's header and the cells below it, with None for an empty cell.

    Without `sheet_name`, it is the first visible sheet with the highest `count_names`.
    """

    def rank(sheet: CalamineSheet) -> tuple[int, bool]:
        has_cells = sheet.start is not None
        return count_names(sheet.to_python(nrows=_TOP_ROWS)), has_cells

    is_ods = path.suffix.lower() == ".ods"
    with CalamineWorkbook.from_path(path) as book:
        names = _candidate_sheets(book, sheet_name)
        sheet = max((book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in names), key=rank)
    rows = [list(map(_value, row)) for row in sheet.to_python(skip_empty_area=False)]
    top = sheet.start[0] if sheet.start else 0
    # Before merged ranges are filled, a title across the table is still one cell.
    position = top + find_header(rows[top:])
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        _refuse_formulas_without_values(path, sheet, position)
    merged = list(merged_ranges_of_ods(path, sheet.name)) if is_ods else sheet.merged_cell_ranges
    _fill_merged_ranges(rows, merged, position)
    header = rows[position]
    return header, pd.DataFrame(rows[position + 1 :], columns=range(len(header)), dtype=object)


def _candidate_sheets(book: CalamineWorkbook, sheet_name: str | None) -> list[str]:
    """Return the sheet that was asked for, even if it is hidden, or else the visible ones."""
    if sheet_name is not None:
        names = [name for name in book.sheet_names if plain(name) == plain(sheet_name)]
        if not names:
            raise ValueError(f"it has no sheet {sheet_name!r}, only {book.sheet_names}.")
        return names
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if not names:
        raise ValueError(f"it has no visible sheet of cells. --sheet can name one of {book.sheet_names}.")
    return names


def _value(cell: object) -> object:
    """Give whole numbers as integers, which a workbook stores as floats, and dates in one type."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= _LARGEST_EXACT_INTEGER:
        return int(cell)
    if isinstance(cell, date) and not isinstance(cell, datetime):
        return datetime.combine(cell, time())
    return None if cell == "" else cell


def _fill_merged_ranges(rows: list[list[object]], ranges: Sequence[MergedRange], header_position: int) -> None:
    """Copy each merged range's value to its other cells. A workbook stores it only in the first."""
    header = rows[header_position]
    # From the top down, so that the header is complete before the rows below it are filled.
    for (top, left), (bottom, right) in sorted(ranges):
        if bottom < header_position or top >= len(rows) or left >= len(header):
            continue
        value = rows[top][left]
        if top <= header_position:
            columns = [left]  # a name must not be given to two columns
        else:
            # A column with no name is only there for the layout, and must not become a copy of its neighbour.
            others = range(left + 1, min(right + 1, len(header)))
            columns = [left, *(column for column in others if header[column] is not None)]
        is_alone = sum(cell is not None for cell in rows[top]) == 1
        if len(columns) > 1 and is_alone and isinstance(value, str):
            value = None  # a note or a heading across the table, which leaves an empty row
        rows[top][left] = None
        # A range never covers another value. pandas writes OpenDocument ranges that are too long.
        for row in rows[top : bottom + 1]:
            if row[left] is not None:
                break
            for column in columns:
                row[column] = value if row[column] is None else row[column]


def _refuse_formulas_without_values(path: Path, sheet: CalamineSheet, header_position: int) -> None:
    """Raise for a formula that was never calculated, as scripts write them. It would read as a missing value."""
    for address in formulas_without_values(path, sheet.name):
        if int(re.sub(r"\D", "", address)) > header_position:
            raise ValueError(
                f"cell {address} of sheet {sheet.name!r} holds a formula with no stored value. "
                "Open the workbook in a spreadsheet program and save it, which calculates its formulas."
            )
