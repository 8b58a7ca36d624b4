"""Read a delimited text file as columns of text, without losing, splitting or shifting a row.

pyarrow does the parsing. It is strict about the number of cells in a row, but takes any quote at the start of a cell
for an opening quote, so the quotes are checked first.
"""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import chardet
import clevercsv
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

# One code page only: offered a second, a detector gives it many files that have just a few accents.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_DELIMITERS = [",", ";", "\t", "|"]
_BLOCK_BYTES = 2**20
_ARROW_BLOCK_BYTES = 2**24  # a row must fit in one
_DIALECT_BYTES = 30_000
_TOP_ROWS = 100  # the header, and enough rows below it to show how many cells a row has
_MAX_NOTE_LINES = 10
_MAX_LINES_BY_CHANCE = 5  # so many lines of a text may happen to have as many delimiters as a row
_STAND_IN = "\x1f"  # for a delimiter outside ASCII, which pyarrow does not take

_EXCEL_HINT = re.compile(rb'"?sep=([^\r\n"])"?[,;\t]*[\r\n]')
_ANY_QUOTED_CELL = re.compile(r'(?<![^,;\t|\r\n])"(?:[^"]++|"")*+"(?![^,;\t|\r\n])')
_LINE_END = re.compile(rb"\r\n?|\n|\Z")
_NUMBER = re.compile(r"[\d\s.,+-]+")


@dataclass(frozen=True)
class DelimitedText:
    """A text file's header and the cells below it, with how they were read."""

    header: list[str]
    cells: pd.DataFrame
    encoding: str
    delimiter: str
    skipped: int  # the lines that are not in `cells`: notes, and filler that is not as wide as a row


@dataclass(frozen=True)
class _Dialect:
    """How cells are separated and quoted. The quote is always the double quote."""

    delimiter: str
    escape: str | None = None

    @property
    def quoted_cell(self) -> re.Pattern[bytes]:
        """Match a cell that starts with a quote. Group "quoted" is set if it ends as a quoted cell should."""
        edge = re.escape(self.delimiter) + r"\r\n"
        padding = "" if self.delimiter == " " else " *"
        inside = r'(?:[^"\\]++|\\.|"")*+' if self.escape else r'(?:[^"]++|"")*+'
        pattern = rf'(?<![^{edge}]){padding}(?:(?P<quoted>"{inside}"){padding}(?![^{edge}])|"[^{edge}]*)'
        return re.compile(pattern.encode(), re.DOTALL)


@dataclass(frozen=True)
class _Layout:
    """Where a file's table starts, and how many cells its rows have."""

    header: list[str]
    width: int  # trailing delimiters can make this differ from the header's
    first_line: int  # the number of the line below the header, counting from 1


def read_delimited(
    path: Path, find_header: Callable[[Sequence[Sequence[str]]], int], encoding: str | None, delimiter: str | None
) -> DelimitedText:
    """Read the rows below the one that `find_header` picks. The encoding and delimiter are detected unless given."""
    csv.field_size_limit(2**30)
    encoding = encoding or _detect_encoding(path)
    text = _as_utf8(path, encoding)
    has_stand_in = delimiter is not None and not delimiter.isascii()
    if delimiter and has_stand_in:
        text = text.replace(delimiter.encode(), _STAND_IN.encode())
    dialect = _detect_dialect(text, _STAND_IN if has_stand_in else delimiter)
    layout = _find_layout(text, dialect, find_header)
    header_is_quoted = _cut_header(text, layout, dialect)
    notes = _cut_notes(text, layout, dialect)
    text = _with_safe_quotes(text, layout, dialect, header_is_quoted)
    table, filler = _parse(text, layout, dialect)
    if has_stand_in:
        table = pa.table([pc.replace_substring(cells, _STAND_IN, delimiter) for cells in table], table.column_names)
    cells = table.to_pandas(types_mapper={pa.large_string(): pd.StringDtype("pyarrow")}.get)
    header = layout.header[: layout.width]
    return DelimitedText(header, cells, encoding, delimiter or dialect.delimiter, notes + filler)


def _detect_encoding(path: Path) -> str:
    """Detect the encoding where the file first holds more than ASCII, which fits them all, or else at its start."""
    with path.open("rb") as file:
        first = file.read(_BLOCK_BYTES)
        blocks = chain([first], iter(partial(file.read, _BLOCK_BYTES), b""))
        sample = next((block for block in blocks if not block.isascii()), first) + file.read(_BLOCK_BYTES)
    encoding = chardet.detect(sample, max_bytes=2 * _BLOCK_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise ValueError(
            "it is not text. Parquet and Excel files need their usual extensions; --encoding can name an encoding."
        )
    return encoding


def _as_utf8(path: Path, encoding: str) -> bytearray:
    """Return the whole file in UTF-8, which pyarrow reads, without a byte-order mark."""
    text = bytearray()
    try:
        with path.open(encoding=encoding, newline="") as file:
            while block := file.read(_BLOCK_BYTES):
                text += block.encode()
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"it is not {encoding} text ({error}). --encoding can name its encoding.") from None
    if text.startswith(codecs.BOM_UTF8):
        del text[: len(codecs.BOM_UTF8)]
    return text


def _detect_dialect(text: bytearray, delimiter: str | None) -> _Dialect:
    """Detect the delimiter, unless the caller or the file names it, and whether a backslash escapes quotes."""
    if delimiter is None and (hint := _EXCEL_HINT.match(text)):
        delimiter = hint[1].decode()
    sample = _first_lines(text, _DIALECT_BYTES).decode()
    if sample.count('"') % 2 and len(text) > _DIALECT_BYTES:
        sample += '"'  # it ends inside a cell of several lines
    # The detector cannot be told which character is the quote. So hide the others that it would try,
    # and the text inside quotes, whose punctuation could outnumber the delimiters.
    sample = re.sub("['~`]", "x", sample)
    sample = _ANY_QUOTED_CELL.sub('"x"', sample)
    found = clevercsv.Detector().detect(sample, delimiters=[delimiter] if delimiter else _DELIMITERS)
    if found is None:
        return _Dialect(delimiter or ",")
    return _Dialect(delimiter or found.delimiter or ",", "\\" if found.escapechar == "\\" else None)


def _first_lines(text: bytearray, size: int) -> bytearray:
    """Return the first `size` bytes, and the rest of their last line."""
    return text[: _end_of_line(text, size)]


def _end_of_line(text: bytearray, position: int) -> int:
    return next(_LINE_END.finditer(text, min(position, len(text)))).end()


def _find_layout(text: bytearray, dialect: _Dialect, find_header: Callable[[Sequence[Sequence[str]]], int]) -> _Layout:
    top = _escape_stray_quotes(_first_lines(text, _BLOCK_BYTES), dialect)
    numbered = list(islice(_numbered_rows(top, dialect, first_line=1), _TOP_ROWS))
    rows = [row for _, row in numbered]
    if rows and _EXCEL_HINT.match(text):
        rows[0] = []
    position = find_header(rows)
    header = rows[position]
    header_lines, _ = numbered[position]
    # The header or the rows may end in delimiters that the other lacks. But the rows must agree among
    # themselves, since one more empty cell can also mean that a row's values have shifted.
    named = _filled_width(header)
    widths = [len(row) for row in rows[position + 1 :] if len(row) >= named and 0 < _filled_width(row) <= len(header)]
    counts = Counter(widths)
    width = max([len(header), *counts], key=lambda width: counts[width])
    return _Layout(header, width, header_lines.stop)


def _filled_width(row: Sequence[str]) -> int:
    """Count the cells up to the last one that is not blank."""
    return max((position for position, cell in enumerate(row, 1) if cell.strip()), default=0)


def _numbered_rows(text: bytes | bytearray, dialect: _Dialect, first_line: int) -> Iterator[tuple[range, list[str]]]:
    """Yield each row with the numbers of its lines. It is slow, and for a few rows or for finding a bad one."""
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="")
    reader = csv.reader(lines, delimiter=dialect.delimiter, escapechar=dialect.escape)
    start = first_line
    for row in reader:
        stop = first_line + reader.line_num
        yield range(start, stop), row
        start = stop


def _cells_of(line: bytes | bytearray, dialect: _Dialect) -> list[str]:
    return [cell for _, row in _numbered_rows(line, dialect, first_line=1) for cell in row]


def _cut_header(text: bytearray, layout: _Layout, dialect: _Dialect) -> bool:
    """Remove the header and all above it from `text`, and tell whether the header's last name was in quotes."""
    end = 0
    for _ in range(layout.first_line - 1):
        end = _end_of_line(text, end)
    is_quoted = text[:end].rstrip(b" \r\n" + dialect.delimiter.encode()).endswith(b'"')
    del text[:end]
    return is_quoted


def _cut_notes(text: bytearray, layout: _Layout, dialect: _Dialect) -> int:
    """Remove blank lines and one-cell notes, such as "Source: ...", from the end of `text`, and count the notes."""
    notes = 0
    for line in reversed(text[-_BLOCK_BYTES:].splitlines(keepends=True)[-_TOP_ROWS:]):
        if len(line) == _BLOCK_BYTES or line.count(b'"') % 2:  # only the end of a row
            break
        if line.strip(b" \r\n"):
            cells = _cells_of(line.decode(errors="ignore").encode(), dialect)
            is_row = len(cells) > 1 or line.count(dialect.delimiter.encode()) >= layout.width - 1
            # A lone number is more likely a row that was cut short.
            if is_row or _NUMBER.fullmatch(cells[0]) or notes == _MAX_NOTE_LINES:
                break
            notes += 1
        del text[-len(line) :]
    return notes


def _with_safe_quotes(text: bytearray, layout: _Layout, dialect: _Dialect, header_is_quoted: bool) -> bytearray:
    """Return `text` with every quote that is part of a cell's value escaped, so that it cannot swallow rows.

    The hard case is a pair of them: `"nice` on one line and `15"` on a later one look like a cell of several lines.
    They give themselves away in that the lines between them are as wide as rows.
    """
    if b'"' not in text or _is_well_quoted(text, dialect, line_breaks=False):
        return text
    suspects = []
    quotes_its_cells = header_is_quoted
    pattern, position = dialect.quoted_cell, 0
    while cell := pattern.search(text, position):
        quoted, position = cell["quoted"] or b"", cell.end()
        if b"\n" not in quoted and b"\r" not in quoted:
            quotes_its_cells = quotes_its_cells or dialect.delimiter.encode() in quoted
        elif _spans_whole_rows(text, cell, layout, dialect):
            suspects.append(cell)
            position = cell.start("quoted") + 1  # if this quote is a stray one, its partner may open another cell
        else:
            # This file does have cells of several lines, so those that look like rows do so by chance.
            is_safe = _is_well_quoted(text, dialect, line_breaks=True)
            return text if is_safe else _escape_stray_quotes(text, dialect)
    strays = set()
    for cell in suspects:
        is_long = len(cell[0].splitlines()) > _MAX_LINES_BY_CHANCE
        if is_long and not quotes_its_cells and layout.width > 1:
            strays.add(cell.start())
        elif is_long or not quotes_its_cells:
            first = layout.first_line + len((text[: cell.start()] + b".").splitlines()) - 1
            last = first + len(cell[0].splitlines()) - 1
            raise ValueError(
                f"a quote opens on line {first} and closes on line {last}, and those lines could be one cell or "
                "separate rows. Remove the quote if it is a stray one, or save the table as Parquet or Excel."
            )
    return _escape_stray_quotes(text, dialect, strays)


def _is_well_quoted(text: bytearray, dialect: _Dialect, *, line_breaks: bool) -> bool:
    """Tell whether each cell that starts with a quote ends with one. pyarrow's regex engine is much the faster."""
    edge = rf"\x{ord(dialect.delimiter):02x}\r\n"
    banned = "" if line_breaks else r"\r\n"
    inside = rf'[^"\\{banned}]|\\.|""' if dialect.escape else rf'[^"{banned}]|""'
    cell = rf'(?:"(?:{inside})*"| *(?:[^" {edge}][^{edge}]*)?)'
    offsets = pa.array([0, len(text)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(text)])
    return bool(pc.match_substring_regex(whole, rf"\A{cell}(?:[{edge}]{cell})*\z")[0].as_py())


def _spans_whole_rows(text: bytearray, cell: re.Match[bytes], layout: _Layout, dialect: _Dialect) -> bool:
    """Tell whether the lines that a quoted cell is on would be rows, if its quotes were plain characters."""
    start = text.rfind(b"\n", 0, cell.start()) + 1
    start = max(start, text.rfind(b"\r", start, cell.start()) + 1)
    lines = [line for line in text[start : _end_of_line(text, cell.end())].splitlines() if line.strip()]
    rows = sum(line.count(dialect.delimiter.encode()) == layout.width - 1 for line in lines)
    return rows >= 0.9 * len(lines)  # one ragged row must not hide the rest


def _escape_stray_quotes(text: bytearray, dialect: _Dialect, strays: Container[int] = ()) -> bytearray:
    """Quote the cells that merely start with a quote, and those at the positions `strays`. No line is added."""
    pattern = dialect.quoted_cell
    cell_end = re.compile(rb"[%b\r\n]|\Z" % re.escape(dialect.delimiter.encode()))
    escaped, position = bytearray(), 0
    while cell := pattern.search(text, position):
        escaped += text[position : cell.start()]
        if cell["quoted"] and cell.start() not in strays:
            escaped += cell["quoted"]  # without the spaces around it, which pyarrow does not allow
            position = cell.end()
        else:
            position = next(cell_end.finditer(text, cell.start())).start()
            escaped += b'"' + text[cell.start() : position].replace(b'"', b'""') + b'"'
    escaped += text[position:]
    return escaped


def _parse(text: bytearray, layout: _Layout, dialect: _Dialect) -> tuple[pa.Table, int]:
    """Return the rows as text, and the number of filler rows that were left out for having another width."""
    names = [str(position) for position in range(layout.width)]
    schema = pa.schema(dict.fromkeys(names, pa.large_string()))
    filler = []

    def skip_filler(row: arrow_csv.InvalidRow) -> str:
        if not _is_filler(_cells_of(row.text.encode(), dialect), layout):
            return "error"
        filler.append(row.text)
        return "skip"

    reading = arrow_csv.ReadOptions(column_names=names, block_size=_ARROW_BLOCK_BYTES)
    parsing = arrow_csv.ParseOptions(
        delimiter=dialect.delimiter,
        escape_char=dialect.escape or False,
        newlines_in_values=b'"' in text or dialect.escape is not None,
        ignore_empty_lines=layout.width > 1,  # with one column, an empty line is a missing value
        invalid_row_handler=skip_filler,
    )
    converting = arrow_csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True)
    try:
        table = arrow_csv.read_csv(pa.py_buffer(text), reading, parsing, converting) if text else schema.empty_table()
    except pa.ArrowInvalid:
        _refuse_ragged_row(text, layout, dialect)
        raise
    beyond_header = names[len(layout.header) :]
    if any(pc.any(pc.not_equal(pc.utf8_trim_whitespace(table[name]), "")).as_py() for name in beyond_header):
        _refuse_ragged_row(text, layout, dialect)
    return table.drop_columns(beyond_header), len(filler)


def _is_filler(row: Sequence[str], layout: _Layout) -> bool:
    """Tell whether a row is blank or repeats the header."""
    values = [cell.strip() for cell in row if cell.strip()]
    return not values or values == [name.strip() for name in layout.header if name.strip()]


def _refuse_ragged_row(text: bytearray, layout: _Layout, dialect: _Dialect) -> None:
    """Raise for the first row with too many cells or too few. pyarrow counts rows, but an editor shows lines."""
    names = len(layout.header)
    for lines, row in _numbered_rows(text, dialect, layout.first_line):
        extra = [cell for cell in row[names:] if cell.strip()]
        if extra:
            raise ValueError(
                f"line {lines.start} has more cells than the header's {names}; the extra one holds {extra[0]!r}. "
                "Put quotes around a cell that holds the delimiter, or pass --delimiter."
            )
        if len(row) != layout.width and not _is_filler(row, layout):
            raise ValueError(
                f"line {lines.start} has {'more' if len(row) > layout.width else 'fewer'} cells than a row should: "
                f"{len(row)}, not {layout.width}. Correct or remove that line, or pass --delimiter."
            )
