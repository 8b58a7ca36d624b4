"""Turn dates into numbers."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin

from autopipe.steps.names import Names, as_names, input_names

_DATE_PARTS = ("in days", "weekday", "day of year", "day of month", "hour")


class DateParts(TransformerMixin, BaseEstimator):
    """Give one column of dates as days since 1970, the weekday, the day of the year and of the month, and the hour."""

    def fit(self, X: pd.Series, y: ArrayLike | None = None) -> Self:
        self.n_features_in_ = 1
        return self

    def transform(self, X: pd.Series) -> np.ndarray:
        moments = X.to_numpy(dtype="datetime64[us]")
        one_day = np.timedelta64(1, "D")
        day = moments.astype("datetime64[D]")
        days = (moments - np.datetime64(0, "D")) / one_day
        weekday = (np.floor(days) + 3) % 7  # 1970 began on a Thursday
        day_of_year = (day - moments.astype("datetime64[Y]")) / one_day + 1
        day_of_month = (day - moments.astype("datetime64[M]")) / one_day + 1
        return np.column_stack([days, weekday, day_of_year, day_of_month, days % 1 * 24])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        [name] = input_names(self, input_features)
        return as_names(f"{name} {part}" for part in _DATE_PARTS)
