"""Read numbers as people write them: with either decimal mark, thousands, a currency or a unit, or as a clock time."""

import re
import unicodedata
from datetime import timedelta
from numbers import Number
from typing import NamedTuple, SupportsFloat

import numpy as np
import pandas as pd

from autopipe.steps.cells import cast_by_arrow, distinct_cells

CLOCK = "clock"
STOPWATCH = "stopwatch"  # as a clock, but "12:30" is minutes and seconds
BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
# Amounts in these have decimal points, so a comma marks thousands.
POINT_CURRENCIES = frozenset([*"$£¥₹₩₪฿₱₦", "aud", "cad", "cny", "gbp", "inr", "jpy", "krw", "mxn", "rs", "usd"])

_DIGIT = re.compile(r"\d")
_AMOUNT = re.compile(
    r"""(?P<sign>[+-]?)\ ?
    (?P<before>[^\d\s.,+-]{1,4}\.?(?=\ ?[+-]?\d)|[^\w\s.,+-])?\ ?
    (?P<inner_sign>[+-]?)
    (?P<digits>(?:[\d.,][\d.,'\ ]*)?\d\.?(?:[eE][+-]?\d+)?)\ ?
    (?P<after>[^\d\s.,:()+-][^\d,:()+-]{0,11}[23]?)?""",
    re.VERBOSE,
)
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?([eE][+-]?\d+)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?([eE][+-]?\d+)?"),
}
_CLOCK_TIME = re.compile(
    r"(?:(?P<days>-?\d+) days?,? ?\+?)?(?P<time>\d{1,3}(?::[0-5]\d){1,2}(?:\.\d+)?)? ?(?:(?P<half>[ap])\.?m\.?)?"
)
_OTHER_CURRENCIES = frozenset(["brl", "chf", "czk", "dkk", "eur", "nok", "pln", "rub", "sek", "zar", "kr", "rp", "zł"])


class Amount(NamedTuple):
    """Holds the parts of a number as it was written."""

    sign: int
    digits: str
    unit: str | None


def read_numbers(column: pd.Series, decimal: str | None = None, unit: str | None = None) -> np.ndarray:
    """Read a column as floats. Times and durations are seconds, and a word is a missing value."""
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(seconds=1)
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float, na_value=np.nan)
    if unit is None and (plain := plain_numbers(column, decimal)) is not None:
        return plain
    codes, cells = distinct_cells(column)
    numbers = [parse_number(cell, decimal, unit) for cell in cells]
    if None in numbers:
        wanted = f"a number of {unit!r}" if unit else "a number"
        if unit in (CLOCK, STOPWATCH):
            wanted = "a time"
        mark = f" with {decimal!r} as its decimal mark" if decimal == "," else ""
        raise ValueError(f"Column {column.name!r} holds {cells[numbers.index(None)]!r}, which is not {wanted}{mark}.")
    return np.array([*numbers, np.nan])[codes]


def plain_numbers(column: pd.Series, decimal: str | None) -> np.ndarray | None:
    """Read a whole column at once, many times faster than cell by cell. None unless all are plain numbers."""
    kind = pd.api.types.infer_dtype(column)
    if kind in ("floating", "integer", "mixed-integer-float", "boolean"):
        return column.to_numpy(dtype=float, na_value=np.nan)
    if kind != "string":
        return None
    if decimal == ",":
        if column.str.contains(".", regex=False).any():
            return None
        column = column.str.replace(",", ".", regex=False)
    numbers = cast_by_arrow(column, "float64")
    return None if numbers is None else numbers.to_numpy(dtype=float, na_value=np.nan)


def parse_number(cell: object, decimal: str | None, unit: str | None) -> float | None:
    """Read one cell. None if it has digits but is no such number, or if it takes `decimal` to tell which it is."""
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, Number | np.bool_) and isinstance(cell, SupportsFloat):
        return float(cell)
    text = str(cell).strip()
    if is_word(text):
        return BOOLEANS.get(text.lower(), np.nan)
    if unit in (CLOCK, STOPWATCH):
        return parse_clock(text, unit)
    amount = split_amount(text)
    if amount is None or not _suits(amount, unit) or not _DIGITS[decimal or "."].fullmatch(amount.digits):
        return None
    is_unclear = "," in amount.digits and _DIGITS[","].fullmatch(amount.digits) and amount.unit not in POINT_CURRENCIES
    if is_unclear and decimal is None:
        return None
    digits = amount.digits.replace("." if decimal == "," else ",", "").replace(" ", "").replace("'", "")
    return amount.sign * float(digits.replace(",", ".")) / (100 if amount.unit == "%" else 1)


def is_word(text: str) -> bool:
    """Tell whether a cell has no digit, or is a spreadsheet's #DIV/0!."""
    return not _DIGIT.search(text) or text == "#DIV/0!"


def split_amount(text: str) -> Amount | None:
    """Part the digits from their sign and their unit or currency."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
    if text.endswith((")", "-")):  # accountants' ways to write a minus
        text = re.sub(r"^([^\d(]*)\((.+)\)$|^(.*\d)-$", r"-\1\2\3", text)
    parts = _AMOUNT.fullmatch(text)
    if parts is None or (parts["sign"] and parts["inner_sign"]):
        return None
    unit = (parts["before"] or parts["after"] or "").strip(". ").lower()
    if parts["before"] and (parts["after"] or not is_currency(unit)):
        return None  # "room 12" is a name
    singular = unit.removesuffix("s") if len(unit) > 2 else unit
    sign = -1 if "-" in (parts["sign"], parts["inner_sign"]) else 1
    return Amount(sign, parts["digits"], singular or None)


def is_currency(unit: str) -> bool:
    is_sign = len(unit) <= 3 and unicodedata.category(unit[-1:] or " ") == "Sc"
    return is_sign or unit in POINT_CURRENCIES or unit in _OTHER_CURRENCIES


def parse_clock(text: str, unit: str = CLOCK) -> float | None:
    """Read "15:05", "3:05 PM" or "2 days 01:30:00" as seconds."""
    if not (parts := _CLOCK_TIME.fullmatch(" ".join(text.lower().split()))):
        return None
    fields = list(map(float, (parts["time"] or "0:00").split(":")))
    if len(fields) == 2:
        fields = [0, *fields] if unit == STOPWATCH else [*fields, 0]
    hours, minutes, seconds = fields
    if parts["half"]:
        hours = hours % 12 + (12 if parts["half"] == "p" else 0)
    return ((float(parts["days"] or 0) * 24 + hours) * 60 + minutes) * 60 + seconds


def _suits(amount: Amount, unit: str | None) -> bool:
    """Tell whether an amount fits the column's unit.

    A cell may leave its unit out, or be formatted as money. But beside percentages, 12 may be 0.12 or 12.
    """
    if amount.unit is None:
        return unit != "%" or not amount.digits.strip("0.,")
    return amount.unit == unit or (unit is None and is_currency(amount.unit))
