"""What a time column says of the problem: how far ahead it looks, and whose rows follow each other."""

import re
from collections.abc import Hashable
from datetime import timedelta
from numbers import Real

import numpy as np
import pandas as pd

from autopipe.steps.history import as_numbers
from autopipe.steps.keys import row_keys
from autopipe.steps.sampling import random_rows

HORIZON_SHARE = 0.3  # of the rows: by default the horizon is the time that so many of the latest span

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_MOST_ROWS = 100_000
_MOST_CANDIDATES = 30
_MOST_ENTITY_COLUMNS = 3
_MIN_GAIN = 0.1  # the share of the squared error that one more column must take off


def check_horizon(given: object, times: np.ndarray) -> float:
    """Give the horizon in the units of the sorted `times`, or in days if they are dates."""
    are_dates = times.dtype.kind == "M"
    numbers = as_numbers(pd.Series(times))
    if given is None:
        earlier = numbers[numbers < numbers[int((1 - HORIZON_SHARE) * len(numbers))]]
        return float(numbers[-1] - (earlier[-1] if len(earlier) else numbers[0]))
    if are_dates:
        horizon = _days(given, pd.Timestamp(times[-1]))
    elif isinstance(given, Real) and not isinstance(given, bool):
        horizon = float(given)
    else:
        raise TypeError(f"horizon must be a number, since time_column holds numbers; got {given!r}.")
    span = numbers[-1] - numbers[0]
    if not 0 < horizon <= 0.75 * span:
        unit = " days" if are_dates else ""
        raise ValueError(
            f"horizon={given!r} must be above zero, and at most three quarters of the {span:g}{unit} that the rows "
            "span, so that some are left to learn from."
        )
    return horizon


def _days(given: object, end: pd.Timestamp) -> float:
    """Give a duration in days. Months and years have the length of those before `end`."""
    message = f'horizon must be a duration such as "30 days" or "6 months", since the time is dates; got {given!r}.'
    if calendar := re.fullmatch(r"(\d{1,2}) *(month|quarter|year)s?", str(given).strip().lower()):
        count, unit = calendar.groups()
        end += pd.Timedelta(days=int(end.is_month_end))  # so that a month's last day goes back to another's
        return (end - (end - pd.DateOffset(months=int(count) * _MONTHS[unit]))) / pd.Timedelta(days=1)
    if not isinstance(given, str | timedelta | np.timedelta64) or str(given).replace(".", "").strip().isdigit():
        raise TypeError(message)
    try:
        return pd.Timedelta(given) / pd.Timedelta(days=1)
    except ValueError:
        raise ValueError(message) from None


def find_entities(X: pd.DataFrame, y: np.ndarray, time_column: Hashable) -> tuple[Hashable, ...]:
    """Choose the columns whose levels' earlier means best predict their later rows. The rows are in time order."""
    rows = random_rows(len(y), _MOST_ROWS)
    X, y = X.iloc[rows], y[rows]
    times = as_numbers(X[time_column])
    is_later = times >= times[int((1 - HORIZON_SHARE) * len(times))]
    if is_later.all():
        return ()
    # What all rows do together over time tells nothing about entities.
    y = y - pd.Series(y).groupby(np.searchsorted(np.quantile(times, np.linspace(0, 1, 11)), times)).transform("mean")
    y = np.asarray(y)

    def error(columns: tuple[Hashable, ...]) -> float:
        codes = pd.factorize(row_keys(X, columns))[0]
        sums = np.bincount(codes[~is_later], y[~is_later], codes.max() + 1)
        counts = np.bincount(codes[~is_later], minlength=codes.max() + 1)
        return float(np.mean((y[is_later] - (sums / (counts + 0.1))[codes[is_later]]) ** 2))

    candidates = [name for name in X.columns if name != time_column and _may_name_entities(X[name])][:_MOST_CANDIDATES]
    chosen: tuple[Hashable, ...] = ()
    lowest = error(chosen)
    while len(chosen) < _MOST_ENTITY_COLUMNS:
        errors = {(*chosen, name): error((*chosen, name)) for name in candidates if name not in chosen}
        best = min(errors, key=errors.__getitem__, default=None)
        if best is None or errors[best] >= (1 - _MIN_GAIN) * lowest:
            break
        chosen, lowest = best, errors[best]
    return chosen


def _may_name_entities(column: pd.Series) -> bool:
    """Tell whether it holds categories, or whole numbers that are too many to be a month or a weekday."""
    if column.dtype.kind == "f":
        return not (column.dropna() % 1).any() and column.nunique() > 12
    return column.dtype.kind != "M"
