"""Find the table in a file: its header, and the rows below."""

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import pandas as pd
from pandas.api.types import infer_dtype

from autopipe.cli.amounts import Marks, decimal_mark, is_plain_numbers
from autopipe.cli.cells import GAP_SPELLINGS
from autopipe.cli.names import plain
from autopipe.messages import quietly

MAX_FILE_BYTES = 20 * 2**30
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# One Latin code page only: from a few accents nothing can tell them apart.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251"]
_CYRILLIC_LEAD = 15  # a lone Western accent can seem several times as likely to be a Cyrillic letter
_HEADER_ROWS = 50  # it is among the first so many
_BLOCK_BYTES = 2**20
_SAMPLE_ROWS = 1000
_SAMPLE_CHARACTERS = 30_000
_NO_NUMBER = re.compile(r"(?!true|false).*([^\d\s.,e+-]|\d-)", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """Columns that are plainly numbers are read as such. Others hold their text, or a workbook's own values."""

    table: pd.DataFrame
    marks: Marks
    encoding: str | None = None
    skipped: int = 0  # rows of empty cells, and repeats of the header


def read_sheet(options: Any, wanted: Collection[str], as_text: Collection[str], usual_mark: str | None) -> Sheet:
    """The header is the row with most of the `wanted` names. `usual_mark` is taken for decimal if nothing shows one."""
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
            sheet = Sheet(_named(table, list(table.columns)), Marks(options.decimal))
        elif path.suffix.lower() in _WORKBOOKS:
            sheet = _read_workbook(options, keys)
        else:
            sheet = _read_text(options, keys, set(map(plain, as_text)), usual_mark)
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{path} cannot be read as text ({error}). --encoding can name its encoding.") from None
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"{path} cannot be read: {error}") from None
    if sheet.table.empty:
        raise ValueError(f"{path} has no rows below its header.")
    return sheet


def _read_text(options: Any, wanted: set[str], as_text: set[str], usual_mark: str | None) -> Sheet:
    encoding = options.encoding or _encoding_of(options.data)
    text = partial(options.data.open, encoding=encoding)
    with text() as lines:
        style = _style_of(lines.read(_SAMPLE_CHARACTERS) + lines.readline(), options.delimiter)
    csv.field_size_limit(2**30)
    with text(newline="") as lines:
        rows = list(islice(csv.reader(lines, **style), _SAMPLE_ROWS))
    position = _header_position(rows, wanted)
    header, width = rows[position], max(map(len, rows[position:]))
    first = pd.DataFrame(
        [row + [""] * (width - len(row)) for row in rows[position + 1 :]], columns=range(width), dtype=object
    )
    marks = Marks(options.decimal or decimal_mark(first), None if style["delimiter"] == ";" else usual_mark)
    is_text, mark = [plain(name) in as_text for name in header] + [False] * width, marks.shown or marks.usual

    def read(numbers: set[int], words: set[int]) -> pd.DataFrame:
        """pandas is fastest on the columns whose types it infers. The others are kept from that."""
        with text(newline="") as body, quietly():  # it warns of a column whose type changes on the way
            list(islice(csv.reader(body, **style), position + 1))
            return pd.read_csv(
                body,
                header=None,
                names=range(width),
                dtype=dict.fromkeys(set(range(width)) - numbers - words, object),
                keep_default_na=False,
                na_values={i: GAP_SPELLINGS if i in numbers else [""] for i in range(width)},
                decimal=mark or ".",
                **style,
            )

    numbers = {i for i in range(width) if mark and not is_text[i] and is_plain_numbers(first[i], mark)}
    words = {i for i in range(width) if i not in numbers and any(map(_NO_NUMBER.match, first[i]))}
    table = read(numbers, words)
    misread = {i for i in numbers if table[i].dtype.kind == "O"}
    misread |= {i for i in words if infer_dtype(table[i]) != "string"}
    table = _named(read(numbers - misread, words - misread) if misread else table, header)
    if not len(_filler_rows(table)):
        return Sheet(table, marks, encoding)
    table = _named(read(set(), set()), header)  # only as text can a row of "NA" be told from an empty one
    filler = _filler_rows(table)
    return Sheet(table.drop(index=filler).reset_index(drop=True), marks, encoding, len(filler))


def _encoding_of(path: Path) -> str:
    """Judged where the file first holds more than ASCII, which fits every encoding; or else at its start."""
    with path.open("rb") as file:
        first = file.read(_BLOCK_BYTES)
        blocks = chain([first], iter(partial(file.read, _BLOCK_BYTES), b""))
        sample = next((block for block in blocks if not block.isascii()), first) + file.read(_BLOCK_BYTES)
    best, *others = chardet.detect_all(
        sample, ignore_threshold=True, max_bytes=2 * _BLOCK_BYTES, include_encodings=_ENCODINGS
    )
    if best["encoding"] is None:
        raise ValueError("it is not text. Parquet and Excel files need their usual extensions.")
    runner_up = others[0]["confidence"] if others else 0
    if best["encoding"] == "Windows-1251" and best["confidence"] < _CYRILLIC_LEAD * runner_up:
        raise ValueError(
            "it is not Unicode, and its text does not show its code page. Save it as UTF-8, or pass --encoding: "
            "cp1252 is Western, cp1250 Central European and cp1251 Cyrillic."
        )
    return best["encoding"]


def _style_of(sample: str, delimiter: str | None) -> dict[str, Any]:
    """As arguments that both the csv module and pandas take."""
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
    delimiter = delimiter or (dialect and dialect.delimiter) or ","
    style: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
    if dialect and dialect.delimiter == delimiter:
        is_unquoted = not dialect.quotechar and '"' in sample
        style |= {"quotechar": dialect.quotechar or '"', "escapechar": dialect.escapechar or None}
        style |= {"quoting": csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL}
    return style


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
        if len(names) > 1:
            found = {name: wanted & set(map(plain, read(name, _HEADER_ROWS).to_numpy().flat)) for name in names[:50]}
            names = [max(found, key=lambda name: len(found[name]))]
        cells = read(names[0])
    rows = cells[:_HEADER_ROWS].fillna("").to_numpy().tolist()
    position = _header_position(rows, wanted)
    filler = _filler_rows(table := _named(cells[position + 1 :], rows[position]))
    table = table.drop(index=filler).reset_index(drop=True).infer_objects()
    return Sheet(table, Marks(options.decimal or decimal_mark(table[:_SAMPLE_ROWS])), skipped=len(filler))


def _header_position(rows: Sequence[Sequence[Any]], wanted: set[str]) -> int:
    """A title may name a column too, but it fills fewer cells than the table does."""
    filled = [[plain(cell) for cell in row if str(cell).strip()] for row in rows[:_HEADER_ROWS]]
    if not (widest := max(map(len, filled), default=0)):
        raise ValueError("it is empty.")
    return max(range(len(filled)), key=lambda i: (len(wanted.intersection(filled[i])), len(filled[i]) > widest / 2, -i))


def _named(table: pd.DataFrame, header: Sequence[Any]) -> pd.DataFrame:
    """With its names, and without the empty columns that have none."""
    names = [" ".join(str(name).split()) for name in header]
    names += [""] * (table.shape[1] - len(names))
    table = table.set_axis(range(len(names)), axis=1).reset_index(drop=True)
    kept = [i for i, name in enumerate(names) if name or not _is_blank(table[i]).all()]
    if kept and kept[-1] >= len(header):
        value = table[kept[-1]][~_is_blank(table[kept[-1]])].iloc[0]
        raise ValueError(f"a row has more cells than the header's {len(header)}; the extra one holds {value!r}.")
    table = table[kept].set_axis([names[i] or f"Unnamed: {i - kept[0]}" for i in kept], axis=1)
    if table.columns.has_duplicates:
        raise ValueError(f"more than one column is named {table.columns[table.columns.duplicated()][0]!r}.")
    return table


def _filler_rows(table: pd.DataFrame) -> pd.Index:
    """Those that are empty, or that repeat the header. In a table of one column, an empty cell is a gap."""
    empty = repeats = table.index if table.shape[1] > 1 else table.index[:0]
    for name, dtype in sorted(table.dtypes.items(), key=lambda item: item[1].kind == "O"):
        if not len(empty) + len(repeats):
            break
        empty = empty[_is_blank(table[name].iloc[empty]).to_numpy()]
        if not name.startswith("Unnamed: "):
            repeats = repeats if dtype.kind == "O" else repeats[:0]
            repeats = repeats[table[name].iloc[repeats].astype(str).str.strip().eq(name).to_numpy(bool)]
    return empty.union(repeats)


def _is_blank(column: pd.Series) -> pd.Series:
    return column.isna() | column.astype(str).str.strip().eq("") if column.dtype.kind == "O" else column.isna()
