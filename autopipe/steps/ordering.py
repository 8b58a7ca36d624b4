"""Train on rows in order of time."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from autopipe.steps.base import Wrapper, checked_rows, fit_rows
from autopipe.steps.frames import as_frame, has_names


def read_times(clock: Any, X: Any) -> np.ndarray:
    """`clock` is a reader of the one column."""
    times = clone(clock).fit_transform(X).iloc[:, 0]
    if gaps := times.isna().sum():
        raise ValueError(f"The time column {times.name!r} has {gaps} gaps (NaN or inf). Fill them, or drop those rows.")
    return times.to_numpy()


class InTimeOrder(Wrapper):
    """Sort the training rows by the column that `clock` reads, so that inner splits and samples can follow time."""

    def __init__(self, estimator: Any, clock: Any) -> None:
        self.estimator = estimator
        self.clock = clock

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X, y, sample_weight = checked_rows(self, as_frame(X) if has_names(X) else X, y, sample_weight)
        rows = np.argsort(read_times(self.clock, X), kind="stable")
        self.estimator_ = fit_rows(clone(self.estimator), X, y, sample_weight, groups, rows)
        return self
