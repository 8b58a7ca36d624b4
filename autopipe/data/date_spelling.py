"""Tell whether cells are dates, and find their format and their time zone."""

import re
from collections.abc import Iterable
from datetime import date, datetime

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from autopipe.data.cells import OVERRIDE, Cells
from autopipe.messages import quietly
from autopipe.steps.cells import Spelling
from autopipe.steps.read_dates import (
    ISO,
    offsets_of_dates,
    offsets_of_texts,
    parse_dates,
    plain_dates,
    without_zone_names,
)
from autopipe.steps.read_numbers import is_word

_SAY_FORMAT = 'spelling={"date_format": ...}'
_DAYS = (
    *("%m/%d/%y", "%d/%m/%y", "%y/%m/%d", "%d.%m.%y", "%y.%m.%d", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
    *("%d-%b-%y", "%d %b %y", "%d/%b/%y", "%d%b%y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %I:%M%p", ":%H:%M:%S", ":%H:%M:%S %z")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_NUMERIC_DAY = re.compile(r"\d\d?[/-]\w{1,3}[/-]\d\d|\d\d\.\d\d\.\d\d\b|\d\d?\.\d\d?\.\d{4}|\d\d? ?[A-Za-z]{3} ?\d\d")
_LIKE_A_DATE = re.compile(
    r"\d{1,4}([/-])\d\d?\1\d{1,4}|\d\d\.\d\d\.\d\d|\d\d?\.\d\d?\.\d{4}|\d.*[a-z]{3}.*\d\d|[a-z]{3}.*\d.*\d{4}", re.I
)
_LONGEST_DATE = 40


def date_format_of(cells: Cells, preferred: Iterable[str | None] = (), *, forced: bool = False) -> str | None:
    """Find the first of the `preferred` formats that reads a column, or else the one that its cells show.

    None if they are not dates, unless they are `forced` to be. A stray cell, or a column with two readings, is refused.
    """
    if cells.column.dtype.kind == "M":
        return ISO
    probe = pd.Series([text for text in map(str, cells.probe) if not is_word(text)], dtype=object)
    if not len(probe) or not (forced or len(probe) >= len(cells.probe) / 2):
        return ISO if forced else None
    for given in filter(None, preferred):
        is_in_use = pd.to_datetime(probe, format=given, errors="coerce", utc=True).notna().any()
        if is_in_use and not len(parse_dates(_texts(cells), given)[1]):
            return given
    if _ISO_DAY.match(probe[0]) and plain_dates(cells.column) is not None:
        return ISO
    formats = _likeliest_formats(probe)
    if not formats or not (forced or cells.words_mark_missing()):
        _refuse_mixed_formats(cells, probe, probe)
        return ISO if forced else None

    texts = _texts(cells)
    readings = {form: parse_dates(texts, form) for form in formats}
    fitting = {form: dates for form, (dates, unreadable) in readings.items() if not len(unreadable)}
    if not fitting:
        odd = min((unreadable for _, unreadable in readings.values()), key=len)
        if forced or len(odd) <= 0.1 * len(texts):
            raise _stray_date(cells, odd.iloc[0])
        _refuse_mixed_formats(cells, probe, odd)
        return None
    (form, dates), *others = _most_compact(fitting).items()
    for other_form, other_dates in others:
        if not other_dates.equals(dates):
            raise ValueError(
                f"Column {cells.name!r} holds dates such as {probe[0]!r}, which read as both {form!r} and "
                f"{other_form!r}. Pass {_SAY_FORMAT} with the right one, or {OVERRIDE}."
            )
    if "%y" in form and dates.dt.year.max() > date.today().year + 10:
        raise ValueError(
            f"Column {cells.name!r} holds {texts[dates.idxmax()]!r}, whose century is unclear. Write four-digit "
            f"years, or if it is in {dates.max().year}, pass {_SAY_FORMAT} with {form!r}."
        )
    return form


def zone_spelling(cells: Cells) -> Spelling:
    """Name the one time zone that a column's dates are in, so that they keep its hours."""
    column = cells.column
    if column.dtype.kind == "M":
        if name := getattr(column.dt.tz, "key", None) or getattr(column.dt.tz, "zone", None):
            return {} if name == "UTC" else {"zone": name}
        offsets = offsets_of_dates(column) if column.dt.tz else pd.Series([], dtype=float)
    else:
        probed = offsets_of_texts(pd.Series(list(map(str, cells.probe)), dtype=object))
        offsets = offsets_of_texts(_texts(cells)) if probed.fillna(0).any() else probed
    distinct = sorted(int(minutes) for minutes in offsets.dropna().unique())
    is_one_zone = any(distinct) and distinct[-1] - distinct[0] <= 60  # with its summer time
    return {"zone": tuple(distinct)} if is_one_zone else {}


def _most_compact(readings: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """Drop the readings that spread the dates over decades, by taking the day of the month for a two-digit year."""
    spans = {form: dates.max() - dates.min() for form, dates in readings.items()}
    limit = 3 * min(spans.values()) + pd.Timedelta(days=1000)
    return {form: dates for form, dates in readings.items() if "%y" not in form or spans[form] <= limit}


def _texts(cells: Cells) -> pd.Series:
    return pd.Series(list(map(str, cells.counts)), dtype=object)


def _likeliest_formats(probe: pd.Series) -> list[str]:
    """Guess from a cell of each shape, and keep the formats that read about the most cells, if that is half."""
    probe = without_zone_names(probe)
    shapes = {re.sub(r"\d+", "0", text): text for text in reversed(probe.tolist()) if 6 <= len(text) <= _LONGEST_DATE}
    examples = list(dict.fromkeys([*probe[probe.str.len().between(6, _LONGEST_DATE)][:3], *shapes.values()]))[:8]
    with quietly():  # pandas warns when it guesses against `dayfirst`
        guesses = [guess_datetime_format(text, dayfirst) for dayfirst in (False, True) for text in examples]
    formats = [guess for guess in guesses if guess and _is_whole_date(guess)]
    for text in filter(_NUMERIC_DAY.match, examples):
        formats += [form for form in _listed_formats() if _reads(form, text)]
    misses = {form: len(parse_dates(probe, form)[1]) for form in dict.fromkeys(formats)}
    fewest = min(misses.values(), default=len(probe))
    return [form for form, count in misses.items() if count <= min(fewest + 1, len(probe) / 2)]


def _is_whole_date(guess: str) -> bool:
    """Rule out pandas' poor guesses: a lone year, a day before its month, and a 24-hour clock beside PM."""
    return "%Y" in guess and guess != "%Y" and not re.match(r"%Y.?%d", guess) and not ("%H" in guess and "%p" in guess)


def _listed_formats() -> list[str]:
    """List the formats that pandas cannot guess."""
    days = [*_DAYS, *(day.replace("%y", "%Y") for day in _DAYS)]
    return [day + time for day in days for time in _TIMES]


def _reads(form: str, text: str) -> bool:
    try:
        return bool(datetime.strptime(text, form))
    except ValueError:
        return False


def _refuse_mixed_formats(cells: Cells, probe: pd.Series, odd: pd.Series) -> None:
    """Raise if the cells are dates, but in no single format."""
    if sum(len(text) < _LONGEST_DATE and bool(_LIKE_A_DATE.match(text)) for text in probe) < 0.9 * len(cells.probe):
        return
    with quietly():
        years = pd.to_datetime(probe, format="mixed", errors="coerce", utc=True).dt.year
    if years.between(1800, 2200).mean() >= 0.7:
        raise _stray_date(cells, odd.iloc[0])


def _stray_date(cells: Cells, text: str) -> ValueError:
    return ValueError(
        f"Column {cells.name!r} holds dates, but not all in one known format: {text!r} does not fit. "
        f"Correct it, pass {_SAY_FORMAT}, or {OVERRIDE}."
    )
