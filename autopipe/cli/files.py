"""Find the table in a file: its header, and the rows below."""

import csv
import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import pandas as pd

from autopipe.cli.cells import GAP_SPELLINGS, decimal_mark, is_plain_numbers
from autopipe.cli.names import plain

MAX_FILE_BYTES = 20 * 2**30
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# One Latin code page only: from a few accents nothing can tell them apart.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251"]
_HEADER_ROWS = 50  # it is among the first so many
_SAMPLE_ROWS = 1000
_SAMPLE_CHARACTERS = 30_000


@dataclass(frozen=True)
class Sheet:
    """Columns that are plainly numbers are read as such. Others hold their text, or a workbook's own values."""

    table: pd.DataFrame
    decimal: str | None  # None if nothing shows which it is
    usual_decimal: str | None = "."  # for this kind of file, which settles "1.234" but not "1,234"
    encoding: str | None = None


def read_sheet(options: Any, wanted: Collection[str], as_text: Collection[str]) -> Sheet:
    """The header is the row with most of the `wanted` names."""
    path: Path = options.data
    if not path.is_file():
        raise ValueError(f"{path} is {'a folder' if path.is_dir() else 'not there'}; DATA must be a file.")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(
            f"{path} has {size / 2**30:.0f} GB, and the limit is {MAX_FILE_BYTES // 2**30}. Pass a sample."
        )
    keys = set(map(plain, wanted))
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            table = pd.read_parquet(path)
            table = table.reset_index(drop=not any(table.index.names))
            sheet = Sheet(_named(table, list(table.columns)), options.decimal)
        elif path.suffix.lower() in _WORKBOOKS:
            sheet = _read_workbook(options, keys)
        else:
            sheet = _read_text(options, keys, set(map(plain, as_text)))
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{path} cannot be read as text ({error}). --encoding can name its encoding.") from None
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"{path} cannot be read: {error}") from None
    if sheet.table.empty:
        raise ValueError(f"{path} has no rows below its header.")
    return sheet


def _read_text(options: Any, wanted: set[str], as_text: set[str]) -> Sheet:
    data = options.data.read_bytes()
    encoding = (
        options.encoding or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    )
    if encoding is None:
        raise ValueError("it is not text. Parquet and Excel files need their usual extensions.")

    def text(newline: str | None = None) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(data), encoding, newline=newline)

    sample = (lines := text()).read(_SAMPLE_CHARACTERS) + lines.readline()
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
    delimiter = options.delimiter or (dialect and dialect.delimiter) or ","
    csv.field_size_limit(2**30)
    style: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True, "quotechar": '"'}
    rows = list(islice(csv.reader(text(""), **style), _SAMPLE_ROWS))
    position = _header_position(rows, wanted)
    header, width = rows[position], max(map(len, rows[position:]))
    first = pd.DataFrame(
        [row + [""] * (width - len(row)) for row in rows[position + 1 :]], columns=range(width), dtype=object
    )
    decimal = options.decimal or decimal_mark(first)
    usual = None if delimiter == ";" else "."
    is_text = [plain(name) in as_text for name in header] + [False] * width
    mark = decimal or usual
    numbers = {i for i in range(width) if mark and not is_text[i] and is_plain_numbers(first[i], mark)}
    list(islice(csv.reader(body := text(""), **style), position + 1))
    table = pd.read_csv(
        body,
        header=None,
        names=range(width),
        dtype={i: object for i in range(width) if i not in numbers},
        keep_default_na=False,
        na_values={i: GAP_SPELLINGS if i in numbers else [""] for i in range(width)},
        decimal=mark or ".",
        low_memory=False,
        **style,
    )
    return Sheet(_named(table, header), decimal, usual, encoding)


def _read_workbook(options: Any, wanted: set[str]) -> Sheet:
    with pd.ExcelFile(options.data, engine="calamine") as book:

        def read(name: str, rows: int | None = None) -> pd.DataFrame:
            return pd.read_excel(
                book, name, header=None, dtype=object, keep_default_na=False, na_values=[""], nrows=rows
            )

        names = (
            book.sheet_names
            if options.sheet is None
            else [n for n in book.sheet_names if plain(n) == plain(options.sheet)]
        )
        if not names:
            raise ValueError(f"it has no sheet {options.sheet!r}, only {book.sheet_names}.")
        found = {
            name: wanted & set(map(plain, read(name, _HEADER_ROWS).to_numpy().flat))
            for name in names[: 50 * (len(names) > 1)]
        }
        cells = read(max(names, key=lambda name: len(found.get(name, ()))))
    rows = cells[:_HEADER_ROWS].fillna("").to_numpy().tolist()
    position = _header_position(rows, wanted)
    table = _named(cells[position + 1 :], rows[position]).infer_objects()
    return Sheet(table, options.decimal or decimal_mark(table[:_SAMPLE_ROWS]))


def _header_position(rows: Sequence[Sequence[Any]], wanted: set[str]) -> int:
    """A title may name a column too, but it fills fewer cells than the table does."""
    filled = [[plain(cell) for cell in row if str(cell).strip()] for row in rows[:_HEADER_ROWS]]
    if not (widest := max(map(len, filled), default=0)):
        raise ValueError("it is empty.")
    return max(range(len(filled)), key=lambda i: (len(wanted.intersection(filled[i])), len(filled[i]) > widest / 2, -i))


def _named(table: pd.DataFrame, header: Sequence[Any]) -> pd.DataFrame:
    """With its names, and without empty rows, repeats of the header, and empty columns that have no name."""
    names = [" ".join(str(name).split()) for name in header]
    names += [""] * (table.shape[1] - len(names))
    table = table.set_axis(range(len(names)), axis=1).reset_index(drop=True)
    kept = [i for i, name in enumerate(names) if name or not _is_blank(table[i]).all()]
    if kept and kept[-1] >= len(header):
        value = table[kept[-1]][~_is_blank(table[kept[-1]])].iloc[0]
        raise ValueError(f"a row has more cells than the header's {len(header)}; the extra one holds {value!r}.")
    empty, repeats = table.index, table.index[: len(table) * (len(kept) > 1)]
    for i in sorted(kept, key=lambda i: table[i].dtype.kind == "O"):
        if not len(empty) + len(repeats):
            break
        empty = empty[_is_blank(table[i].iloc[empty]).to_numpy()]
        repeats = (
            repeats[table[i].iloc[repeats].eq(header[i]).to_numpy(bool, na_value=False)]
            if table[i].dtype.kind == "O"
            else repeats[:0]
        )
    table = table[kept].set_axis([names[i] or f"Unnamed: {i - kept[0]}" for i in kept], axis=1)
    if table.columns.has_duplicates:
        raise ValueError(f"more than one column is named {table.columns[table.columns.duplicated()][0]!r}.")
    return table.drop(index=empty.union(repeats)).reset_index(drop=True) if len(empty) + len(repeats) else table


def _is_blank(column: pd.Series) -> pd.Series:
    return column.isna() | column.astype(str).str.strip().eq("") if column.dtype.kind == "O" else column.isna()
