"""Tell whether cells are numbers, and find their decimal mark and unit."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from itertools import islice

import numpy as np

from autopipe.data.cells import FEW_LEVELS, OVERRIDE, Cells, have_few_levels
from autopipe.messages import warn
from autopipe.steps.cells import Spelling
from autopipe.steps.read_numbers import (
    BOOLEANS,
    CLOCK,
    is_currency,
    is_word,
    parse_clock,
    parse_number,
    plain_numbers,
    split_amount,
)

EITHER = "either"  # as a decimal mark: not even "1.234" may be taken to have a decimal point

_CODE = r"0\d+$|\d{16,}$"  # a leading zero, or more digits than a float holds
_MEASUREMENT = re.compile(r"[<>~≤≥≈].*|[+-]?\d[\d.,]* .+|[+-]?\d*[.,]\d.*|\d+[+*?]")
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
        is_codes = not forced and not (plain > np.floor(plain)).any() and cells.column.str.match(_CODE).any()
        return None if is_codes else {}
    if cells.words and {word.lower() for word in cells.counts if isinstance(word, str)} <= {"true", "false"}:
        return {}
    if not forced and not cells.words_mark_missing():
        return None

    values = [cell for cell in cells.counts if not (isinstance(cell, str) and is_word(cell))]
    unit = _commonest_unit(cells, values)
    mark, readings = _best_reading(values, unit, decimal)
    if not forced and unit is None and _are_codes(values, readings):
        return None
    if odd := [cell for cell, number in zip(values, readings, strict=True) if number is None]:
        if forced or _should_be_numbers(cells, odd, readings):
            raise ValueError(f"Column {cells.name!r} holds numbers, but also {odd[0]!r}. Correct it, or {OVERRIDE}.")
        return None
    if mark is None and (unclear := _with_two_readings(values, unit, decimal)) is not None:
        if not forced and have_few_levels(len(values), cells.rows_of(values)) and len(values) > 2:
            return None  # as categories, they need no reading
        raise ValueError(
            f"Column {cells.name!r} holds {unclear!r}, and nothing in the table shows whether that mark is a "
            'decimal one. Pass spelling={"decimal": ...} with a point or a comma.'
        )
    if words := [word for word in cells.words if word.lower() not in _MISSING_WORDS | BOOLEANS.keys()]:
        warn(f"Column {cells.name!r} holds numbers, so {words[:5]} are taken to be missing values.")
    spelling: Spelling = {} if unit is None else {"unit": unit}
    if mark is not None and mark != decimal:
        spelling["decimal"] = mark
    return spelling


def target_spelling(cells: Cells, decimal: str | None) -> Spelling | None:
    """Do the same for a target, where a word is a label or a slip, and never just marks a missing value."""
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


def _may_be_numbers(probe: list[object]) -> bool:
    if all(str(cell).lower() in ("true", "false") for cell in probe):
        return True
    texts = [text for text in map(str, probe) if not is_word(text)]
    return sum(split_amount(text) is not None or parse_clock(text) is not None for text in texts) > len(texts) / 2


def _only_mark(cells: Cells) -> str | None:
    texts = [cell for cell in cells.probe[:50] if isinstance(cell, str) and not is_word(cell)]
    amounts = [split_amount(text) for text in texts if "." in text or "," in text]
    if not amounts or not all(map(split_amount, texts)):
        return None
    digits = [amount.digits for amount in amounts if amount]
    marks = [mark for mark in ".," if all(parse_number(text, mark, None) is not None for text in digits)]
    return marks[0] if len(marks) == 1 else None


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
    return max(sorted(filter(None, rows)), key=rows.__getitem__)


def _best_reading(values: list[object], unit: str | None, decimal: str | None) -> tuple[str | None, list[float | None]]:
    """Give the mark that reads more cells than the other, or else the table's, and the numbers by it."""
    known = None if decimal == EITHER else decimal
    readings = {mark: [parse_number(cell, mark, unit) for cell in values] for mark in [known or "."]}
    if known and None not in readings[known]:
        return known, readings[known]
    other = "." if known == "," else ","
    readings[other] = [parse_number(cell, other, unit) for cell in values]
    misses = {mark: numbers.count(None) for mark, numbers in readings.items()}
    mark = known if misses["."] == misses[","] else min(misses, key=misses.__getitem__)
    return mark, readings[mark or "."]


def _with_two_readings(values: list[object], unit: str | None, decimal: str | None) -> object:
    """Find a cell such as "1,234". Unless the mark may be either, "1.234" is a plain number."""
    for cell in values:
        is_unclear = parse_number(cell, None, unit) is None
        if is_unclear or (decimal == EITHER and parse_number(cell, ".", unit) != parse_number(cell, ",", unit)):
            return cell
    return None


def _are_codes(values: list[object], readings: list[float | None]) -> bool:
    has_fractions = any(number and number % 1 > 0 for number in readings if number is None or np.isfinite(number))
    return not has_fractions and any(re.match(_CODE, str(cell)) for cell in values if not isinstance(cell, float))


def _should_be_numbers(cells: Cells, odd: list[object], readings: list[float | None]) -> bool:
    """Tell measurements with some unreadable cells from codes, of which some are only digits."""
    numbers = [number for number in readings if number is not None]
    if cells.are_strays(odd):
        return True
    if len(readings) <= FEW_LEVELS:
        return False
    texts = list(map(str, odd))
    units = {amount.unit if (amount := split_amount(text)) else None for text in texts}
    if all(unit and is_currency(unit) for unit in units):
        return True
    odd_share = cells.rows_of(odd) / sum(cells.counts.values())
    if sum(bool(_MEASUREMENT.fullmatch(text)) for text in texts) >= 0.9 * len(texts):
        return odd_share <= 0.5 or (None not in units and len(units) <= 2)
    return odd_share <= 0.1 and sum(number % 1 > 0 for number in numbers) > len(numbers) / 2
