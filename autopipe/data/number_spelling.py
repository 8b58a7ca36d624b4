"""Tell whether cells are numbers, and find their decimal mark and unit."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from itertools import islice

import numpy as np
from pandas.api.types import infer_dtype

from autopipe.data.cells import FEW_LEVELS, OVERRIDE, Cells
from autopipe.messages import warn
from autopipe.steps.cells import Spelling
from autopipe.steps.read_numbers import (
    BOOLEANS,
    CLOCK,
    POINT_CURRENCIES,
    STOPWATCH,
    is_currency,
    is_word,
    parse_clock,
    parse_number,
    plain_numbers,
    split_amount,
)

EITHER = "either"  # as a decimal mark: not even "1.234" may be taken to have a decimal point

_DIGIT_CODE = r"0\d+$|\d{16,}$"  # a leading zero, or more digits than a float holds
_MIXED_CODE = re.compile(r"[A-Za-z]{1,2}\d+(\.\d+)?|\d+-\d+|\d+[A-Z]")  # V40, 10001-2345, 5A
_MEASUREMENT = re.compile(r"[<>~≤≥≈].*|[+-]?\d[\d.,]* ?%|[+-]?\d[\d.,]* \S{1,6}|[+-]?\d*[.,]\d.*|\d+[+*?]")
_MINUTES_AND_SECONDS = re.compile(r"\d+:\d\d\.\d+|(2[5-9]|[3-9]\d):\d\d")
_MISSING_WORDS = frozenset({"none", "nil", "missing", "unknown", "inf", "-inf"})
_VOTING_COLUMNS = 30


def shown_decimal(columns: Iterable[Cells]) -> str | None:
    """Give the decimal mark that the table's numbers show, if they agree."""
    marks = set(islice(filter(None, map(_only_mark, columns)), _VOTING_COLUMNS))
    return marks.pop() if len(marks) == 1 else None


def number_spelling(cells: Cells, decimal: str | None, *, forced: bool = False) -> Spelling | None:
    """Find how a column's numbers are written. None if it holds something else, unless it is `forced` to be numbers.

    `decimal` is the table's mark. A stray cell, or a mark with two readings, is refused.
    """
    if cells.column.dtype.kind == "m":
        return {"unit": CLOCK}
    if not forced and not _may_be_numbers(cells.probe):
        return None
    if decimal != EITHER and (plain := plain_numbers(cells.column, decimal)) is not None:
        return None if not forced and _are_plain_codes(cells, plain) else _spelling(decimal, None)
    if cells.words and {str(cell).lower() for cell in cells.counts} <= {"true", "false"}:
        return {}
    if not forced and not cells.words_mark_missing():
        return None

    values = [cell for cell in cells.counts if not (isinstance(cell, str) and is_word(cell))]
    unit = _commonest_unit(cells, values)
    mark, readings = _best_reading(values, unit, decimal)
    if not forced and _are_codes(cells, values, readings, unit, is_foreign=mark == "," and decimal is None):
        return None
    if odd := [cell for cell, number in zip(values, readings, strict=True) if number is None]:
        if forced or _should_be_numbers(cells, odd, readings):
            raise ValueError(f"Column {cells.name!r} holds numbers, but also {odd[0]!r}. Correct it, or {OVERRIDE}.")
        return None
    if mark is None and (unclear := _with_two_readings(values, unit, decimal)) is not None:
        if not forced and cells.repeat_as_levels():
            return None  # as categories, they need no reading
        raise ValueError(
            f"Column {cells.name!r} holds {unclear!r}, and nothing in the table shows whether that mark is a "
            'decimal one. Pass spelling={"decimal": ...} with a point or a comma.'
        )
    if words := [word for word in cells.words if word.lower() not in _MISSING_WORDS | BOOLEANS.keys()]:
        warn(f"Column {cells.name!r} holds numbers, so {words[:5]} are taken to be missing values.")
    return _spelling(mark, unit)


def target_spelling(cells: Cells, decimal: str | None) -> Spelling | None:
    """Find how a target's numbers are written. Here a word is a label or a slip, and marks no missing value."""
    words = [word for word in cells.words if word.lower() not in _MISSING_WORDS]
    if not words:
        return number_spelling(cells, decimal) if cells.probe else None
    n_numbers = len(cells.counts) - len(cells.words)
    is_slip = n_numbers > 5 * len(words) and (n_numbers > FEW_LEVELS or cells.are_strays([*words]))
    if is_slip and _may_be_numbers(cells.probe):
        raise ValueError(
            f"The target {cells.name!r} holds numbers, but also {words[0]!r}. Correct it, or if they are all "
            "labels, say that the task is classification."
        )
    return None


def is_amount(text: str) -> bool:
    """Tell whether a text is a quantity beyond doubt, as "$5", "5%" and "5 km" are, and "5" and "5A" are not."""
    amount = split_amount(text)
    return amount is not None and amount.unit is not None and (_is_sign(amount.unit) or " " in text)


def _spelling(mark: str | None, unit: str | None) -> Spelling:
    spelling: Spelling = {} if unit is None else {"unit": unit}
    if mark is not None and unit not in (CLOCK, STOPWATCH):
        spelling["decimal"] = mark
    return spelling


def _is_sign(unit: str) -> bool:
    return unit == "%" or is_currency(unit)


def _may_be_numbers(probe: list[object]) -> bool:
    if all(str(cell).lower() in ("true", "false") for cell in probe):
        return True
    texts = [text for text in map(str, probe[:50]) if not is_word(text)]
    return sum(_has_valid_digits(text) or parse_clock(text) is not None for text in texts) > len(texts) / 2


def _has_valid_digits(text: str) -> bool:
    """Tell a number, by either mark and in any unit, from digits such as a date's or an IP address's."""
    amount = split_amount(text)
    return amount is not None and any(parse_number(amount.digits, mark, None) is not None for mark in ".,")


def _only_mark(cells: Cells) -> str | None:
    """Give the one decimal mark that reads a column. Among a few levels, "1,2" may be a list and shows none."""
    texts = [cell for cell in cells.probe[:50] if isinstance(cell, str) and not is_word(cell)]
    amounts = [split_amount(text) for text in texts if "." in text or "," in text]
    if not amounts or not all(map(split_amount, texts)):
        return None
    digits = [amount.digits for amount in amounts if amount]
    marks = [mark for mark in ".," if all(parse_number(text, mark, None) is not None for text in digits)]
    return marks[0] if len(marks) == 1 and not (marks == [","] and cells.repeat_as_levels()) else None


def _commonest_unit(cells: Cells, values: list[object]) -> str | None:
    rows = Counter[str | None]()
    for cell in values:
        if amount := split_amount(text := str(cell)):
            rows[amount.unit] += cells.counts[cell]
        elif isinstance(cell, timedelta) or parse_clock(text) is not None:
            rows[CLOCK] += cells.counts[cell]
    # A number without the unit still suits it, and so one stray unit must not become the column's.
    if not rows or rows[None] > rows.total() / 2:
        return None
    unit = max(sorted(filter(None, rows)), key=rows.__getitem__)
    return STOPWATCH if unit == CLOCK and any(_MINUTES_AND_SECONDS.fullmatch(str(cell)) for cell in values) else unit


def _best_reading(values: list[object], unit: str | None, decimal: str | None) -> tuple[str | None, list[float | None]]:
    """Give the mark that reads more cells than the other, or else the currency's or the table's, and the numbers."""
    usual = None if decimal == EITHER else decimal
    if unit in POINT_CURRENCIES:
        usual = "."
    first, other = (",", ".") if usual == "," else (".", ",")
    readings = {first: [parse_number(cell, first, unit) for cell in values]}
    if usual and None not in readings[usual]:
        return usual, readings[usual]
    readings[other] = [parse_number(cell, other, unit) for cell in values]
    misses = {mark: numbers.count(None) for mark, numbers in readings.items()}
    mark = usual if misses["."] == misses[","] else min(misses, key=misses.__getitem__)
    return mark, readings[mark or "."]


def _with_two_readings(values: list[object], unit: str | None, decimal: str | None) -> object:
    """Find a cell such as "1,234". So is "1.234 km" one, but a bare "1.234" only if the mark may be either."""
    doubts_points = decimal == EITHER or unit not in (None, "%")
    for cell in values:
        is_unclear = parse_number(cell, None, unit) is None
        if is_unclear or (doubts_points and parse_number(cell, ".", unit) != parse_number(cell, ",", unit)):
            return cell
    return None


def _are_plain_codes(cells: Cells, numbers: np.ndarray) -> bool:
    """Tell whether whole numbers have leading zeros, or more digits than a float holds."""
    if (numbers > np.floor(numbers)).any():
        return False
    if (kind := infer_dtype(cells.column)) == "string":
        return bool(cells.column.str.match(_DIGIT_CODE).any())
    return kind == "integer" and bool((np.abs(numbers) >= 1e15).any())


def _are_codes(
    cells: Cells, values: list[object], readings: list[float | None], unit: str | None, is_foreign: bool
) -> bool:
    """Tell whether cells that can be read as numbers are names. `is_foreign` is for a lone decimal comma."""
    are_whole = not any(number is not None and np.isfinite(number) and number % 1 for number in readings)
    texts = [str(cell) for cell in values if not isinstance(cell, float)]
    if unit is None and are_whole and any(re.match(_DIGIT_CODE, text) for text in texts):
        return True
    # A few levels such as 2WD, 720p, "2-" or "1,2" lose nothing as categories, and may get new ones of any form.
    has_letters = unit not in (None, CLOCK, STOPWATCH) and not _is_sign(unit or "")
    has_odd_signs = unit is None and are_whole and any(text.endswith((")", "-")) for text in texts)
    return (has_letters or has_odd_signs or (is_foreign and unit is None)) and cells.repeat_as_levels()


def _should_be_numbers(cells: Cells, odd: list[object], readings: list[float | None]) -> bool:
    """Tell measurements with some unreadable cells from codes, of which some are only digits."""
    texts = list(map(str, odd))
    if cells.rows_of(odd) >= 3 and all(map(_MIXED_CODE.fullmatch, texts)):
        return False
    if cells.are_strays(odd):
        return True
    if len(readings) <= FEW_LEVELS:
        return False
    units = {amount.unit if (amount := split_amount(text)) else "" for text in texts}
    if all(unit is None or _is_sign(unit) for unit in units) and all(map(_has_valid_digits, texts)):
        return True  # they differ only in a sign or a mark
    odd_share = cells.rows_of(odd) / sum(cells.counts.values())
    if sum(bool(_MEASUREMENT.fullmatch(text)) for text in texts) >= 0.9 * len(texts):
        return odd_share <= 0.5 or (all(units) and len(units) <= 2)
    numbers = [number for number in readings if number is not None]
    return odd_share <= 0.1 and sum(number % 1 > 0 for number in numbers) > len(numbers) / 2
