"""Sort rows into levels by hashed keys, and give each level a column of a sparse matrix."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse


def row_keys(X: pd.DataFrame, columns: Sequence[Hashable]) -> np.ndarray:
    """Hash each row's values in some columns. With no columns, all rows get one key."""
    if not len(columns):
        return np.zeros(len(X), np.uint64)
    return pd.util.hash_pandas_object(X[list(columns)], index=False).to_numpy()


def calendar_keys(dates: pd.Series) -> list[np.ndarray]:
    """Key each date by its weekday, week, month and hour, and in the ways that holidays are fixed."""
    moments = pd.DatetimeIndex(dates)
    weekday, month, day, hour = moments.day_of_week, moments.month, moments.day, moments.hour
    day_of_the_year = month * 32 + day
    nth_weekday = (month * 7 + weekday) * 5 + (day - 1) // 7  # such as the fourth Thursday of November
    last_weekday = (month * 7 + weekday) * (moments.days_in_month - day < 7)
    keys = [weekday, moments.day_of_year // 7, month, day, hour, weekday * 24 + hour]
    keys += [day_of_the_year, nth_weekday, last_weekday]
    return [np.nan_to_num(key, nan=-1).astype(np.int64) for key in keys]


def indicators(keys: np.ndarray, levels: pd.Index, values: float | np.ndarray = 1.0) -> sparse.csr_matrix:
    """Put each row's value in the column of its level. A row of a new level stays empty."""
    codes = levels.get_indexer(keys)
    rows = np.flatnonzero(codes >= 0)
    return sparse.csr_matrix((np.broadcast_to(values, len(keys))[rows], (rows, codes[rows])), (len(keys), len(levels)))
