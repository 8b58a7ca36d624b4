"""Read a column of dates in the one format that fits them all."""

import re
from collections.abc import Hashable, Iterable

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from autopipe.cli.cells import Cells
from autopipe.messages import quietly
from autopipe.problem.columns import date_format_of, reads_as
from autopipe.steps.reading import parse_texts

_LOOKS_LIKE_DATE = (
    r"\d{1,4}([/-])\d\d?\1\d{1,4}|\d\d\.\d\d\.\d\d|\d\d?\.\d\d?\.\d{4}|\d.*[a-z]{3}.*\d\d|[a-z]{3}.*\d.*\d{4}"
)


def as_dates(column: Cells, formats: Iterable[str | None]) -> tuple[pd.Series, str | None] | None:
    """The dates and their format: the first of `formats` that reads them, or else the one that they show."""
    if not column.is_text:
        return (column.column, None) if column.column.dtype.kind == "M" else None
    texts = column.texts()
    if not len(texts) or texts.head(200).str.contains(r"\d").mean() < 0.5:
        return None
    known = (
        f for f in formats if f and pd.to_datetime(texts.head(200), format=f, errors="coerce", utc=True).notna().any()
    )
    if (found := next((f for f in known if reads_as(texts, f)), None) or _shown_format(texts, column.name)) is None:
        return None
    return column.spread(parse_texts(texts, found)[0].dt.tz_localize(None)), found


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
    some = texts.head(200)
    if some.map(lambda text: len(text) < 40 and bool(re.match(_LOOKS_LIKE_DATE, text.lower()))).mean() < 0.9:
        return
    with quietly():
        if pd.to_datetime(some, format="mixed", errors="coerce", utc=True).dt.year.between(1800, 2200).mean() < 0.7:
            return
        guesses = (guess_datetime_format(text, dayfirst) for text in some.head(3) for dayfirst in (False, True))
        odd = min((parse_texts(texts, guess)[1] for guess in guesses if guess), key=len, default=texts)
    example = (odd if len(odd) else texts).iloc[0]
    raise ValueError(
        f"Column {name!r} holds dates, but not all in one known format: {example!r} does not "
        "fit. Correct it, pass --date-format, or give the column another kind with --kind."
    )
