"""Read dates, as the time on the clock of their own zone."""

from datetime import datetime

import numpy as np
import pandas as pd

from autopipe.steps.cells import cast_by_arrow, distinct_texts
from autopipe.steps.frames import without_arrow_type

ISO = "ISO8601"
_NO_DATES = ("now", "today", "0000-00-00", "0000-00-00 00:00:00")  # pandas would read its own clock for two
_UTC_OFFSET = r":\d\d(?:\.\d+)? ?(?:[AaPp][Mm] ?)?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"


def read_dates(column: pd.Series, date_format: str, zone: str | tuple[int, ...] | None = None) -> pd.Series:
    """Read a column as dates without a zone. Those that name one are moved to `zone`, or else to UTC."""
    if column.dtype.kind == "M":
        dates = column.reset_index(drop=True)
        instants = pd.to_datetime(dates, utc=True).dt.as_unit("us")
        offsets = offsets_of_dates(dates) if zone and dates.dt.tz else None
        return _on_local_clock(instants, offsets, zone)
    if date_format == ISO and (plain := plain_dates(column)) is not None:
        return plain
    codes, cells = distinct_texts(column)
    texts = pd.Series(cells, dtype=object)
    instants, unreadable = parse_dates(texts, date_format)
    if len(unreadable):
        raise ValueError(
            f"Column {column.name!r} holds {unreadable.iloc[0]!r}, which is not a date in the format {date_format!r}."
        )
    dates = _on_local_clock(instants, offsets_of_texts(texts) if zone else None, zone)
    return dates.reindex(codes).reset_index(drop=True)


def plain_dates(column: pd.Series) -> pd.Series | None:
    """Read strings the fast way. None unless all are in ISO 8601, with no offset."""
    dates = cast_by_arrow(column, "timestamp[us]") if pd.api.types.infer_dtype(column) == "string" else None
    return None if dates is None else without_arrow_type(dates)


def parse_dates(texts: pd.Series, date_format: str) -> tuple[pd.Series, pd.Series]:
    """Give the instants in UTC, and the texts with digits that cannot be read.

    Beside this format, it takes its day without the time, ISO 8601, and either with a zone's abbreviation.
    """
    texts = texts.mask(texts.isin(_NO_DATES))
    instants = _parsed(texts, date_format)
    unread = texts.dropna()
    for form in (date_format, date_format.partition(" %H")[0].partition(" %I")[0], ISO):
        unread = unread[instants[unread.index].isna()]
        if not len(unread):
            return instants, unread
        instants = instants.fillna(_parsed(without_zone_names(unread), form))
    return instants, unread[instants[unread.index].isna() & unread.str.contains(r"\d")]


def without_zone_names(texts: pd.Series) -> pd.Series:
    """Drop an abbreviation such as EST. It names no one zone, so the time is taken as it stands."""
    return texts.str.replace(r"(:\d\d(?: [AP]M)?) [A-Z]{2,3}T$", r"\1", regex=True)


def _parsed(texts: pd.Series, date_format: str) -> pd.Series:
    return pd.to_datetime(texts, format=date_format, errors="coerce", utc=True).dt.as_unit("us")


def offsets_of_dates(dates: pd.Series) -> pd.Series:
    """Give the minutes by which each date's clock is ahead of UTC."""
    return (dates.dt.tz_localize(None) - dates.dt.tz_convert(None)) / pd.Timedelta(minutes=1)


def offsets_of_texts(texts: pd.Series) -> pd.Series:
    """Give the minutes by which each written date is ahead of UTC, and NaN for one that does not say."""
    written = texts.str.extract(_UTC_OFFSET, expand=False)
    return written.map({text: _minutes(text) for text in written.dropna().unique()}).astype(float)


def _minutes(offset: str) -> float:
    digits = "Z" if offset.isalpha() else offset.replace(":", "").ljust(5, "0")
    ahead = datetime.strptime(digits, "%z").utcoffset()
    return ahead.total_seconds() / 60 if ahead else 0.0


def _on_local_clock(instants: pd.Series, offsets: pd.Series | None, zone: str | tuple[int, ...] | None) -> pd.Series:
    """Move instants to the clock of `zone`. A date with no offset is local already."""
    dates = instants.dt.tz_localize(None)
    if offsets is None or zone is None:
        return dates
    if isinstance(zone, str):
        local_offsets = offsets_of_dates(instants.dt.tz_convert(zone))
    else:
        # Training may have seen only the winter, or only the summer.
        is_local = offsets.isin(zone) | (offsets.between(zone[-1] - 60, zone[0] + 60) & (offsets != 0))
        local_offsets = np.where(is_local, offsets, zone[0])
    return (dates + pd.to_timedelta(np.where(offsets.isna(), 0, local_offsets), unit="min")).dt.as_unit("us")
