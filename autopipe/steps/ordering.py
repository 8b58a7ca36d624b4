"""Train on rows in order of time."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from autopipe.steps.base import Matrix, RowValues, Wrapper, checked_rows, fit_rows
from autopipe.steps.frames import as_frame, has_names


def read_times(clock: BaseEstimator, X: Matrix) -> np.ndarray:
    """Read the time of each row with `clock`, a reader of that one column."""
    times = clone(clock).fit_transform(X).iloc[:, 0]
    if n_missing := times.isna().sum():
        advice = "Fill them, or drop those rows."
        raise ValueError(f"The time column {times.name!r} has {n_missing} missing values (NaN or inf). {advice}")
    return times.to_numpy()


class InTimeOrder(Wrapper):
    """Sort the training rows by time, so that the model's inner splits and samples can follow it.

    Parameters
    ----------
    estimator : estimator
        The model to fit.
    clock : ReadTable
        A reader of the time column alone.
    """

    def __init__(self, estimator: BaseEstimator, clock: BaseEstimator) -> None:
        self.estimator = estimator
        self.clock = clock

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, as_frame(X) if has_names(X) else X, y, sample_weight)
        rows = np.argsort(read_times(self.clock, X), kind="stable")
        self.estimator_ = fit_rows(clone(self.estimator), X, y, sample_weight, groups, rows)
        return self
