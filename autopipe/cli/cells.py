"""Read a column's cells as people write them: gaps, numbers, dates and labels."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from autopipe.cli.names import plain
from autopipe.messages import quietly, warn
from autopipe.problem.columns import date_format_of, reads_as
from autopipe.steps.reading import distinct_texts, parse_texts

GAPS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "#n/a", "?", "-", "--", "\u2013", "\u2014", ".", r"\n"}
)
GAP_SPELLINGS = sorted({spelling for gap in GAPS for spelling in (gap, gap.upper())} | {"NaN"})
_GAPS_AMONG_NUMBERS = GAPS | {"none", "nil", "missing", "unknown", "#div/0!", "#value!", "#ref!", "#num!"}
_SIGNS = frozenset({"-", "--", "."})  # which may be labels

_SPACES = "' \u00a0\u202f\u2019"
_STYLES = {
    mark: re.compile(
        rf"(?=.*\d)[+-]?(\d*|[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?%?|[+-]?[iI]nf"
    )
    for mark, other in (".,", ",.")
}
_CODE = r"0\d|\d{16,}$"  # a leading zero, or more digits than a float holds
_LOOKS_LIKE_DATE = (
    r"\d{1,4}([/-])\d\d?\1\d{1,4}|\d\d\.\d\d\.\d\d|\d\d?\.\d\d?\.\d{4}|\d.*[a-z]{3}.*\d\d|[a-z]{3}.*\d.*\d{4}"
)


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


def as_texts(column: pd.Series, gaps: Collection[str] = GAPS) -> pd.Series:
    codes, texts = distinct_texts(column)
    return _spread(texts.mask(texts.str.lower().isin(gaps)), codes, column)


def as_numbers(column: pd.Series, marks: Marks, *, forced: bool = False, strict: bool = False) -> pd.Series | None:
    """None if the cells are not numbers, or if they are codes and it is not `forced`.

    A few words among many numbers mark gaps, unless `strict`.
    """
    if column.dtype.kind != "O":
        return column if column.dtype.kind in "biuf" else None
    codes, texts = distinct_texts(column)
    texts = texts[~texts.str.lower().isin(_GAPS_AMONG_NUMBERS)]
    if forced:
        texts = texts.mask(texts.str.lower().eq("true"), "1").mask(texts.str.lower().eq("false"), "0")
    if not forced and not _fitting_marks(_with_digits(_bare(texts[:100]))):
        return None
    is_word = ~texts.str.contains(r"\d|^[+-]?[iI]nf$").astype(bool)
    cells, words = _bare(texts[~is_word]), texts[is_word].tolist()
    fitting = [mark for mark in _fitting_marks(cells) if forced or marks.shown in (None, mark)]
    are_gaps = not words or (not strict and (len(words) <= 1 <= len(cells) or len(cells) > 10 * len(words)))
    if forced and not (fitting and are_gaps):
        odd = next((cell for cell in cells if not _fitting_marks([cell])), [*words, *cells][0])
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
    return _spread(pd.Series(values, texts.index[~is_word], dtype=float), codes, column)


def refuse_nearly_numbers(texts: pd.Series) -> None:
    """One stray cell would make a column of numbers into categories, and its sizes would be lost."""
    counts = texts.value_counts()
    common = counts.index[:200].tolist()
    odd_ones = _odd_cells(common)
    is_nearly = counts.loc[odd_ones].sum() < 0.05 * counts.loc[common].sum() and len(common) > 5 * len(odd_ones)
    if is_nearly and (odd := _odd_cells(counts.index.tolist())) and not any(cell.isdigit() for cell in odd):
        raise ValueError(f"Column {texts.name!r} holds numbers, but also {odd[0]!r}. Correct it, or pass --kind.")


def as_dates(column: pd.Series, formats: Iterable[str | None]) -> tuple[pd.Series, str | None] | None:
    """The dates and their format: the first of `formats` that reads them, or else the one that they show."""
    if column.dtype.kind != "O":
        return (column, None) if column.dtype.kind == "M" else None
    codes, texts = distinct_texts(as_texts(column))
    if not len(texts) or texts[:200].str.contains(r"\d").mean() < 0.5:
        return None
    known = (f for f in formats if f and pd.to_datetime(texts[:200], format=f, errors="coerce", utc=True).notna().any())
    if (found := next((f for f in known if reads_as(texts, f)), None) or _shown_format(texts, column.name)) is None:
        return None
    return _spread(parse_texts(texts, found)[0].dt.tz_localize(None), codes, column), found


def as_labels(column: pd.Series) -> pd.Series:
    """For a target, where a gap costs the row: "-" beside "+" is a label, and so is "NA" beside "EU"."""
    others = as_texts(column).dropna().drop_duplicates()
    are_codes = len(others) and others.str.fullmatch("[A-Z]{2}").all() and not others.isin(["NO"]).any()
    are_signs = others.str.len().max() == 1
    return as_texts(column, GAPS - (_SIGNS if are_signs else set()) - ({"na"} if are_codes else set()))


def in_one_case(column: pd.Series) -> pd.Series:
    """Words that differ only in letter case or spacing get their commonest spelling. Single letters stay apart."""
    counts, usual = column.value_counts(sort=False), dict[str, str]()
    for text, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        usual.setdefault(_spelling(text), text)
    if len(usual) == len(counts):
        return column
    renamed = {text: usual[_spelling(text)] for text in counts.index}
    odd = next(text for text in renamed if renamed[text] != text)
    warn(f"In column {column.name!r}, spellings such as {odd!r} and {renamed[odd]!r} are taken to be one value.")
    return column.map(renamed)


def as_known(column: pd.Series, levels: list[str]) -> pd.Series:
    """In the spelling of the training rows. A spreadsheet may also have made 007 into 7, or 7 into 7.0."""

    def key(text: str) -> str:
        return repr(float(text.replace(",", "."))) if re.fullmatch(r"\d{1,15}([.,]\d+)?", text) else _spelling(text)

    known, exact = {key(level): level for level in levels}, set(levels)
    codes, texts = distinct_texts(column)
    texts = texts.map(lambda text: text if text in exact else known.get(key(text), text))
    if levels and len(column) >= 10 and len(texts) and not texts.isin(exact).any():
        warn(f"No value in column {column.name!r} was seen in training: it holds {texts.iloc[0]!r}, not {levels[0]!r}.")
    return _spread(texts, codes, column)


def _spelling(text: str) -> str:
    return plain(text) if sum(map(str.isalpha, text)) > 1 else text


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


def _shown_format(texts: pd.Series, name: Hashable) -> str | None:
    try:
        found = date_format_of(texts, name, short_years=True)
    except ValueError as error:
        raise ValueError(f"{str(error).partition(' Convert it')[0]} Pass --date-format with the right one.") from None
    if found is None:
        _refuse_mixed_dates(texts, name)
    elif "%y" in found and (years := parse_texts(texts, found)[0].dt.year).max() > pd.Timestamp.now().year + 10:
        raise ValueError(
            f"Column {name!r} holds {texts[years.idxmax()]!r}, whose century is unclear. Save it with four-digit "
            f"years, or pass --date-format {found} if it is in {years.max():.0f}."
        )
    return found


def _refuse_mixed_dates(texts: pd.Series, name: Hashable) -> None:
    some = texts[:200]
    if some.map(lambda text: len(text) < 40 and bool(re.match(_LOOKS_LIKE_DATE, text.lower()))).mean() < 0.9:
        return
    with quietly():
        if pd.to_datetime(some, format="mixed", errors="coerce", utc=True).dt.year.between(1800, 2200).mean() < 0.7:
            return
        guesses = (guess_datetime_format(text, dayfirst) for text in some[:3] for dayfirst in (False, True))
        odd = min((parse_texts(texts, guess)[1] for guess in guesses if guess), key=len, default=texts)
    raise ValueError(
        f"Column {name!r} holds dates, but not all in one known format: {[*odd[:1], texts.iloc[0]][0]!r} does not "
        "fit. Correct it, pass --date-format, or give the column another kind with --kind."
    )


def _spread(values: pd.Series, codes: np.ndarray, like: pd.Series) -> pd.Series:
    """From a value for each distinct cell to one for each row."""
    return values.reindex(codes).set_axis(like.index).rename(like.name)
