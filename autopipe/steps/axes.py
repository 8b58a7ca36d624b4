"""The points along a column at which a term of an additive model has its values."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from autopipe.steps.history import as_numbers

_MOST_AXIS_LEVELS = 200
_CALENDAR_PARTS = ("day_of_week", "month", "hour")


class Axis(NamedTuple):
    """A number's knots or a category's levels. One more place, the last, is for a missing or other value."""

    column: Hashable
    part: str | None  # of a date; None is the column itself
    points: pd.Index
    is_numeric: bool

    @property
    def size(self) -> int:
        return len(self.points) + 1

    def locate(self, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Give each row's places and its shares of them. A number lies between two knots, or at the nearest end."""
        values = values_of(X, self.column, self.part)
        if not self.is_numeric:
            return self.points.get_indexer(values)[:, None] % self.size, np.ones((len(X), 1))
        position = np.interp(values, self.points.to_numpy(), np.arange(len(self.points)))
        position = np.where(np.isnan(values), self.size - 1, position)
        left = position.astype(int)
        places = np.column_stack([left, np.minimum(left + 1, self.size - 1)])
        return places, np.column_stack([1 - (position - left), position - left])


def values_of(X: pd.DataFrame, column: Hashable, part: str | None) -> np.ndarray | pd.Series:
    """Give a column's levels, or its numbers. A date is its days since 1970, or one of its parts."""
    if isinstance(X[column].dtype, pd.CategoricalDtype):
        return X[column]
    return as_numbers(X[column] if part is None else getattr(X[column].dt, part))


def parts_of(X: pd.DataFrame) -> Iterator[tuple[Hashable, str | None]]:
    """Yield each column, and each calendar part of a date. Text has no axis."""
    for column, dtype in X.dtypes.items():
        if dtype.kind in "fM" or isinstance(dtype, pd.CategoricalDtype):
            yield column, None
        if dtype.kind == "M":
            yield from ((column, part) for part in _CALENDAR_PARTS)


def make_axis(X: pd.DataFrame, column: Hashable, part: str | None, n_knots: int) -> Axis:
    """Place knots at a number's quantiles, or list a category's commonest levels."""
    values = values_of(X, column, part)
    if isinstance(values, pd.Series):
        counts = values.value_counts(sort=False)
        levels = counts[counts > 0].nlargest(min(_MOST_AXIS_LEVELS, 4 * n_knots)).index
        return Axis(column, part, pd.Index(sorted(levels), dtype=object), False)
    known = np.sort(values[~np.isnan(values)]) if not np.isnan(values).all() else np.zeros(1)
    knots = np.unique(known)
    if len(knots) > n_knots:
        knots = np.unique(known[np.linspace(0, len(known) - 1, n_knots).astype(int)])
    return Axis(column, part, pd.Index(knots), True)


def basis(X: pd.DataFrame, axes: Sequence[Axis]) -> sparse.csr_matrix:
    """Give the matrix that takes a term's flattened table to its value for each row."""
    places, shares = axes[0].locate(X)
    for axis in axes[1:]:
        more_places, more_shares = axis.locate(X)
        places = (places[:, :, None] * axis.size + more_places[:, None]).reshape(len(X), -1)
        shares = (shares[:, :, None] * more_shares[:, None]).reshape(len(X), -1)
    starts = np.arange(len(X) + 1) * places.shape[1]
    return sparse.csr_matrix((shares.ravel(), places.ravel(), starts), (len(X), np.prod([a.size for a in axes])))
