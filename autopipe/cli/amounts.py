"""Read numbers as people write them: with either decimal mark, thousands, currency signs and brackets."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from autopipe.cli.cells import GAP_SPELLINGS, GAPS, Cells
from autopipe.messages import warn
from autopipe.problem.columns import words_are_gaps

_GAPS_AMONG_NUMBERS = GAPS | {"none", "nil", "missing", "unknown", "#div/0!", "#value!", "#ref!", "#num!"}
_SPACES = "' \u00a0\u202f\u2019"
_STYLES = {
    mark: re.compile(
        rf"(?=.*\d)[+-]?(\d*|[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?%?|[+-]?[iI]nf"
    )
    for mark, other in [(".", ","), (",", ".")]
}
_CODE = r"0\d|\d{16,}$"  # a leading zero, or more digits than a float holds


class Marks(NamedTuple):
    """What is known of a file's decimal mark."""

    shown: str | None = None  # by its numbers, or by the user
    usual: str | None = "."  # in this kind of file, which settles "1.234" but not "1,234"


def decimal_mark(sample: pd.DataFrame) -> str | None:
    """The one that its numbers show, if they agree."""
    marks = set()
    for _, column in sample.items():
        if column.dtype.kind == "O":
            cells = _with_digits(_bare({cell.strip() for cell in column if isinstance(cell, str)}))
            marks |= set(fitting) if len(fitting := _fitting_marks(cells)) == 1 else set()
    return marks.pop() if len(marks) == 1 else None


def is_plain_numbers(cells: Iterable[str], mark: str) -> bool:
    number = re.compile(rf"(?!-?0\d)-?\d{{1,15}}([{mark}]\d+)?([eE][+-]?\d+)?")
    filled = set(cells).difference(GAP_SPELLINGS)
    return bool(filled) and all(map(number.fullmatch, filled))


def as_numbers(column: Cells, marks: Marks, *, forced: bool = False, strict: bool = False) -> pd.Series | None:
    """None if the cells are not numbers, or if they are codes and it is not `forced`.

    A few words among many numbers mark gaps, unless `strict`.
    """
    if not column.is_text:
        return column.column if column.column.dtype.kind in "biuf" else None
    texts = column.texts(_GAPS_AMONG_NUMBERS)
    if forced:
        texts = texts.mask(texts.str.lower().eq("true"), "1").mask(texts.str.lower().eq("false"), "0")
    if not forced and not _fitting_marks(_with_digits(_bare(texts[:100]))):
        return None
    is_word = ~texts.str.contains(r"\d|^[+-]?[iI]nf$").astype(bool)
    cells, words = _bare(texts[~is_word]), texts[is_word].tolist()
    fitting = [mark for mark in _fitting_marks(cells) if forced or marks.shown in (None, mark)]
    are_gaps = not words or (not strict and words_are_gaps(len(words), len(cells)))
    if forced and not (fitting and are_gaps):
        odd = next((cell for cell in cells if not _fitting_marks([cell])), (words or cells)[0])
        raise ValueError(f"Column {column.name!r} must hold numbers in one style, but it holds {odd!r}.")
    if not forced and (not (cells and fitting and are_gaps) or any(re.match(_CODE, cell) for cell in cells)):
        return None
    if len(fitting) == 2 and marks.shown is None:
        for cell in cells:
            if "," in cell or ("." in cell and marks.usual is None):
                raise ValueError(
                    f"Column {column.name!r} holds {cell!r}, and nothing in the file shows whether that mark is a "
                    "decimal one. Pass --decimal with a point or a comma."
                )
    if words:
        warn(f"Column {column.name!r} holds numbers, so {words[:5]} are taken to be gaps.")
    mark = fitting[0] if len(fitting) == 1 else marks.shown or "."
    plainly = str.maketrans({mark: ".", **dict.fromkeys(".,".replace(mark, "") + _SPACES + "%")})
    values = [float(cell.translate(plainly)) / (100 if cell.endswith("%") else 1) for cell in cells]
    return column.spread(pd.Series(values, texts.index[~is_word], dtype=float))


def refuse_nearly_numbers(column: Cells, texts: pd.Series) -> None:
    """One stray cell would make a column of numbers into categories, and its sizes would be lost."""
    common = column.counts(texts).nlargest(200)
    is_odd = texts[common.index].isin(_odd_cells(texts[common.index].tolist()))
    if common[is_odd].sum() < 0.05 * common.sum() and len(common) > 5 * is_odd.sum():
        odd = _odd_cells(texts.tolist())
        if odd and not any(cell.isdigit() for cell in odd):
            raise ValueError(f"Column {column.name!r} holds numbers, but also {odd[0]!r}. Correct it, or pass --kind.")


def _bare(cells: Iterable[str]) -> list[str]:
    """Without currency signs, and with an accountant's brackets or trailing minus as a minus in front."""
    cells = (cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\u2212", "-") for cell in cells)
    cells = (re.sub(r" ?[$€£¥] ?|\s(?=%)", "", cell) for cell in cells)
    return [re.sub(r"^\((.+)\)$|^(.*\d)-$", r"-\1\2", cell) if cell.endswith((")", "-")) else cell for cell in cells]


def _with_digits(cells: list[str]) -> list[str]:
    return [cell for cell in cells if any(map(str.isdigit, cell))]


def _odd_cells(cells: list[str]) -> list[str]:
    return [
        cell
        for cell, bare in zip(cells, _bare(cells), strict=True)
        if re.match(_CODE, bare) or not _fitting_marks([bare])
    ]


def _fitting_marks(cells: list[str]) -> list[str]:
    return [mark for mark, style in _STYLES.items() if all(map(style.fullmatch, cells))]
