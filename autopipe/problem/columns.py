"""Decide what each column of a table is."""

import re
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from autopipe.messages import did_you_mean, quietly
from autopipe.records import LEFT_OUT
from autopipe.steps import ReadTable
from autopipe.steps.reading import distinct_texts, parse_texts

KINDS = ("number", "category", "date", "text", "ignore")
_AMOUNT = r"[<>~$€£¥ +-]{0,3}\d+([.,' ]\d{3})*([.,]\d+)? ?[%$€£¥]?"
_IDENTIFIER_NAME = re.compile(r"(^|[\W_])(id|ID|Id)$|[a-z](Id|ID)$|^Unnamed: 0$")
_SHORT_DATES = ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%d-%b-%y")
_PROBE = 200  # distinct values tried before parsing them all


def column_kinds(table: pd.DataFrame, overrides: Mapping[Hashable, str] | None) -> dict[Hashable, str]:
    """Each column's kind: one of KINDS or LEFT_OUT."""
    if table.columns.has_duplicates:
        repeated = list(table.columns[table.columns.duplicated()].unique())
        raise ValueError(f"X has more than one column named {repeated}. Rename or drop the copies.")
    if not isinstance(overrides := {} if overrides is None else overrides, Mapping):
        raise TypeError(f"column_kinds must be a dict from column to kind, got {overrides!r}.")
    for name, kind in overrides.items():
        if name not in table.columns:
            raise ValueError(f"column_kinds names {name!r}, which is not in X.{did_you_mean(name, table.columns)}")
        if kind not in KINDS + LEFT_OUT:
            raise ValueError(f"column_kinds[{name!r}] is {kind!r}, not one of {KINDS}.{did_you_mean(kind, KINDS)}")
    known = _kinds_of_numbers(table) | dict(overrides)
    return {name: known.get(name) or _kind(table[name]) for name in table.columns}


def table_reader(table: pd.DataFrame, kinds: Mapping[Hashable, str]) -> ReadTable:
    named = {kind: tuple(name for name, its_kind in kinds.items() if its_kind == kind) for kind in KINDS}
    if not any(named[kind] for kind in KINDS if kind != "ignore"):
        left_out = dict(list(kinds.items())[:10])
        raise ValueError(f"X has no column to learn from: {left_out}. column_kinds= can bring one back.")
    as_text = [name for name in named["date"] if table[name].dtype.kind != "M"]
    formats = {name: date_format_of(distinct_texts(table[name])[1], name) for name in as_text}
    dates = {name: formats.get(name) or "ISO8601" for name in named["date"]}
    return ReadTable(named["number"], named["category"], dates or None, named["text"])


def _kinds_of_numbers(table: pd.DataFrame) -> dict[Hashable, str]:
    """All at once, since there may be thousands."""
    numbers = table.iloc[:, [i for i, dtype in enumerate(table.dtypes) if dtype.kind in "biuf"]]
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    known = np.isfinite(values)
    is_constant = known.all(axis=0) & (values == values[0]).all(axis=0)
    kinds = dict(
        zip(
            numbers, np.select([~known.any(axis=0), is_constant], ["empty", "constant"], "number").tolist(), strict=True
        )
    )
    suspects = [name for name, kind in kinds.items() if kind == "number" and _IDENTIFIER_NAME.search(str(name))]
    return kinds | {name: "identifier" for name in suspects if numbers[name].is_unique}


def _kind(column: pd.Series) -> str:
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {column.name!r} holds complex numbers.")
    if column.dtype.kind in "Mm":
        return "empty" if column.isna().all() else {"M": "date", "m": "number"}[column.dtype.kind]
    try:
        codes, texts = distinct_texts(column)
    except TypeError as error:
        raise TypeError(f"Column {column.name!r} must hold numbers, strings or dates ({error}).") from None
    texts = texts[texts != ""]
    if not len(texts):
        return "empty"
    if len(texts) == 1 and (codes == codes[0]).all():
        return "constant"
    if not isinstance(column.dtype, pd.CategoricalDtype):
        if _are_numbers(texts):
            return "number"
        _refuse_unclear_amounts(texts, column.name)
    if date_format_of(texts, column.name):
        return "date"
    if len(texts) > 30 and texts.head(_PROBE).str.count(r"\s+").mean() >= 2 and len(texts) > len(column) / 10:
        return "text"
    return "identifier" if len(texts) > most_levels(len(column)) else "category"


def reads_as(texts: pd.Series, date_format: str | None) -> bool:
    """Whether all texts parse, but for words that mark gaps."""
    if len(parse_texts(texts.head(_PROBE), date_format)[1]):
        return False
    parsed, unreadable = parse_texts(texts, date_format)
    return not len(unreadable) and words_are_gaps(parsed.isna().sum(), parsed.notna().sum())


def words_are_gaps(n_words: int, n_values: int) -> bool:
    """One distinct word among values marks gaps, and so do several among many."""
    return (n_words <= 1 and n_values > 0) or n_values > 10 * n_words


def most_levels(n_rows: int) -> float:
    """A column with more is an identifier."""
    return max(20, 0.95 * n_rows)


def _are_numbers(texts: pd.Series) -> bool:
    return reads_as(texts, None) and not texts.str.match(r"0\d").any()


def _refuse_unclear_amounts(texts: pd.Series, name: Hashable) -> None:
    """Values such as "1,200" or "<5" have more than one reading, and as categories their size would be lost."""
    if len(texts) <= 20 or texts.head(_PROBE).str.fullmatch(_AMOUNT).mean() < 0.9 or texts.str.match(r"0\d").any():
        return
    unreadable = parse_texts(texts, None)[1]
    if len(unreadable) and unreadable.str.fullmatch(_AMOUNT).all():
        raise ValueError(
            f"Column {name!r} looks like numbers, but {unreadable.iloc[0]!r} is not a plain one. Convert the column "
            "(read_csv takes decimal= and thousands=), or give it another kind in column_kinds=."
        )


def date_format_of(texts: pd.Series, name: Hashable, *, short_years: bool = False) -> str | None:
    with quietly():  # pandas warns when it guesses against `dayfirst`
        examples = [text for text in texts.head(5) if re.search(r"\d", text) and len(text) >= 6]
        guesses = [guess_datetime_format(text, dayfirst) for dayfirst in (False, True) for text in examples]
    formats = [guess for guess in dict.fromkeys(guesses) if guess and "%Y" in guess and guess != "%Y"]
    if (
        short_years
        and not formats
        and examples
        and re.match(r"\d\d?[/-]\w{1,3}[/-]\d\d\b|\d\d\.\d\d\.\d\d\b", examples[0])
    ):
        formats = [day + time for day in _SHORT_DATES for time in ("", " %H:%M", " %H:%M:%S")]
    formats = [guess for guess in formats if not re.match(r"%Y.?%d", guess) and reads_as(texts, guess)]
    readings = [parse_texts(texts, guess)[0] for guess in formats] if len(formats) > 1 else []
    for other_format, reading in zip(formats[1:], readings[1:], strict=True):
        if not reading.equals(readings[0]):
            raise ValueError(
                f"Column {name!r} holds dates such as {examples[0]!r}, which read as both {formats[0]!r} and "
                f"{other_format!r}. Convert it with pandas.to_datetime(column, format=...), or give it "
                "another kind in column_kinds=."
            )
    return formats[0] if formats else None
