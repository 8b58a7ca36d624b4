"""Find the columns of a wide table that deserve to be tried one by one. The rest are tried in groups."""

import numpy as np
import pandas as pd
from scipy import sparse

from autopipe.inspection.predictor import Predictor, Rows
from autopipe.steps.cells import distinct_cells
from autopipe.steps.frames import without_arrow_type

_POOLED_SHARE = 0.2  # of the groups, which hold all the less likely columns


def column_groups(predictor: Predictor, rows: Rows, n_groups: int) -> np.ndarray:
    """Give each column's group. If there are more columns than groups, those least like the predictions share."""
    if rows.shape[1] <= n_groups:
        return np.arange(rows.shape[1])
    return grouped(strengths(rows, predictor(rows)), n_groups)


def grouped(strengths: np.ndarray, n_groups: int) -> np.ndarray:
    """Give the strongest a group each, and the rest groups that grow as they get weaker."""
    n_alone = int((1 - _POOLED_SHARE) * n_groups)
    growing = np.geomspace(n_alone, len(strengths), n_groups - n_alone + 1)[:-1].astype(int)
    starts = np.union1d(np.arange(n_alone), growing)
    places = np.argsort(np.argsort(-strengths, kind="stable"))
    return np.searchsorted(starts, places, "right") - 1


def shared_out(values: np.ndarray, group_of: np.ndarray) -> np.ndarray:
    """Share each group's value, along the last axis, equally among its columns."""
    return values[..., group_of] / np.bincount(group_of)[group_of]


def strengths(rows: Rows, predictions: np.ndarray) -> np.ndarray:
    """Measure how closely each column follows the predictions."""
    centred = predictions - predictions.mean(axis=0)
    return np.abs((rows if sparse.issparse(rows) else _standardized(rows, centred)).T @ centred).max(axis=1)


def _standardized(table: pd.DataFrame, predictions: np.ndarray) -> np.ndarray:
    """Standardize the columns. A cell that is no number stands for the mean prediction of the rows that have it."""
    table = table.copy(deep=False)
    most_varied = pd.Series(predictions[:, predictions.std(axis=0).argmax()])
    for position in np.flatnonzero([dtype.kind not in "biuf" for dtype in table.dtypes]):
        codes, _ = distinct_cells(without_arrow_type(table.iloc[:, position]))
        table.isetitem(position, most_varied.groupby(codes).transform("mean").to_numpy())
    values = np.ma.masked_invalid(table.to_numpy(dtype=float, na_value=np.nan).clip(-1e30, 1e30))
    return ((values - values.mean(axis=0)) / values.std(axis=0)).filled(0)
