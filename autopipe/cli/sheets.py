"""Turn a file into named columns of cells. What the cells mean, a number or a date, is decided elsewhere."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from autopipe.cli.delimited import read_delimited
from autopipe.cli.names import plain
from autopipe.cli.workbooks import Rows, read_workbook

MAX_FILE_BYTES = 20 * 2**30
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_HEADER_ROWS = 50  # the header is among the first so many
_UNNAMED = "Unnamed: "


@dataclass(frozen=True)
class Sheet:
    """A file's table. A text file's columns are all text; a workbook or a Parquet file keeps its own types."""

    table: pd.DataFrame
    encoding: str | None  # the one used, for a text file
    delimiter: str | None  # for a text file
    skipped: int  # rows of empty cells, repeats of the header, and notes


def read_sheet(
    path: Path,
    wanted: Collection[str],
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
) -> Sheet:
    """Read the table in a delimited text file, a workbook or a Parquet file.

    The header is the row with most of the `wanted` column names. A file that cannot be read raises a ValueError
    that names it.
    """
    _check_file(path)
    keys = set(map(plain, wanted))
    try:
        if path.suffix.lower() in _PARQUET:
            found = _from_parquet(path)
        elif path.suffix.lower() in _WORKBOOKS:
            found = _from_workbook(path, keys, sheet)
        else:
            found = _from_text(path, keys, encoding, delimiter)
    except MemoryError:
        raise
    except Exception as error:  # each format's library has errors of its own
        raise ValueError(f"{path} cannot be read: {error}") from error
    if found.table.empty:
        raise ValueError(f"{path} has no rows below its header.")
    return found


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise ValueError(f"{path} is {'a folder' if path.is_dir() else 'not there'}; DATA must be a file.")
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise ValueError(
            f"{path} has {size / 2**30:.0f} GB, and the limit is {MAX_FILE_BYTES // 2**30}. Pass a sample."
        )


def _from_text(path: Path, wanted: set[str], encoding: str | None, delimiter: str | None) -> Sheet:
    text = read_delimited(path, partial(_header_position, wanted), encoding, delimiter)
    table = _without_filler(_named(text.cells, text.header))
    return Sheet(table, text.encoding, text.delimiter, text.skipped + len(text.cells) - len(table))


def _from_workbook(path: Path, wanted: set[str], sheet: str | None) -> Sheet:
    header, cells = read_workbook(path, sheet, partial(_names_found, wanted), partial(_header_position, wanted))
    table = _without_filler(_named(cells, header))
    # Only now, without the repeats of the header, can a column prove to be all numbers or all dates.
    typed = pd.DataFrame({name: pd.Series(column.tolist()) for name, column in table.items()})
    return Sheet(typed, None, None, len(cells) - len(table))


def _from_parquet(path: Path) -> Sheet:
    stored = pq.read_table(path)
    table = stored.to_pandas()
    for name, column in zip(stored.column_names, stored.columns, strict=True):
        # pandas turns integers with missing values into floats, which cannot hold a long identifier.
        if pa.types.is_integer(column.type) and column.null_count and name in table:
            nullable = pd.array(np.empty(0, column.type.to_pandas_dtype())).dtype
            table[name] = column.to_pandas(types_mapper={column.type: nullable}.get).array
    table = table.reset_index(drop=not any(table.index.names))
    return Sheet(_named(table, list(table.columns)), None, None, 0)


def _names_found(wanted: set[str], rows: Rows) -> int:
    """Count the wanted names in the rows where a header could be."""
    return len(wanted.intersection(name for row in rows[:_HEADER_ROWS] for name in _filled_cells(row)))


def _header_position(wanted: set[str], rows: Rows) -> int:
    """Find the first row with most of the wanted names."""
    filled = [_filled_cells(row) for row in rows[:_HEADER_ROWS]]
    widest = max(map(len, filled), default=0)
    if not widest:
        raise ValueError("it is empty.")

    def rank(position: int) -> tuple[int, bool]:
        # A title may name a column too, but it fills fewer cells than the table does.
        return len(wanted.intersection(filled[position])), len(filled[position]) > widest / 2

    return max(range(len(filled)), key=rank)


def _filled_cells(row: Sequence[object]) -> list[str]:
    return [plain(cell) for cell in row if cell is not None and str(cell).strip()]


def _named(cells: pd.DataFrame, header: Sequence[object]) -> pd.DataFrame:
    """Name the columns, and drop the empty ones that have no name."""
    names = ["" if name is None else " ".join(str(name).split()) for name in header]
    kept = [i for i, name in enumerate(names) if name or not _is_blank(cells.iloc[:, i]).all()]
    table = cells.iloc[:, kept].set_axis([names[i] or f"{_UNNAMED}{i - kept[0]}" for i in kept], axis=1)
    if table.columns.has_duplicates:
        raise ValueError(f"more than one column is named {table.columns[table.columns.duplicated()][0]!r}.")
    return table


def _without_filler(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows that are empty or repeat the header. In a table of one column, an empty cell is a missing value."""
    if table.shape[1] < 2:
        return table
    if len(table) and all(not str(cell).strip(" -") for cell in table.iloc[0].dropna()):
        table = table.iloc[1:].reset_index(drop=True)  # dashes below the header: a rule, or a row of no units
    # Each column narrows the suspects, so most columns are never looked at.
    empty = repeats = np.arange(len(table))
    for name, column in table.items():
        if not len(empty) and not len(repeats):
            return table
        empty = empty[_is_blank(column.iloc[empty])]
        if not name.startswith(_UNNAMED):
            repeats = repeats[_stripped(column.iloc[repeats]).eq(name).to_numpy(bool)]
    return table.drop(index=np.union1d(empty, repeats)).reset_index(drop=True)


def _is_blank(column: pd.Series) -> np.ndarray:
    return _stripped(column).eq("").to_numpy(bool)


def _stripped(column: pd.Series) -> pd.Series:
    """Return the cells as text without padding. Files that were joined end to end have a byte-order mark inside."""
    return column.astype(pd.StringDtype("pyarrow")).fillna("").str.strip(" \t\r\n\xa0\ufeff")
