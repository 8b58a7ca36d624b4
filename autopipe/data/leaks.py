"""Find columns that give the target away by themselves."""

import numpy as np
import pandas as pd

from autopipe.messages import warn

_MAX_ROWS = 2000
_MAX_CELLS = 1_000_000
_MIN_CHANGES = 25  # with fewer expected, one of thousands of columns could pass by luck


def warn_of_leaks(table: pd.DataFrame, targets: np.ndarray, classify: bool, rows: np.ndarray) -> None:
    """Warn of each column by which the rows can be sorted so that neighbours have nearly the same target."""
    size = min(len(rows), _MAX_ROWS, max(100, _MAX_CELLS // table.shape[1]))
    rows = np.random.default_rng(0).choice(rows, size, replace=False)
    _, y = np.unique(targets[rows], return_inverse=True)
    shares = np.bincount(y) / size
    changes_by_chance = size * (1 - shares @ shares)
    if changes_by_chance < _MIN_CHANGES:
        return
    sample = table.iloc[rows].copy(deep=False)
    for position in np.flatnonzero(sample.dtypes != np.float64):
        sample.isetitem(position, pd.factorize(sample.iloc[:, position], sort=True)[0])
    orders = np.argsort(sample.to_numpy(dtype=float), axis=0, kind="stable")  # missing values go to one end
    steps = np.diff(y.astype(np.int32)[orders], axis=0)
    if classify:
        gives_away = np.count_nonzero(steps, axis=0) - len(shares) <= 0.01 * changes_by_chance
        gives_away &= len(shares) < changes_by_chance / 4
    else:
        gives_away = np.abs(steps).sum(axis=0) - y.max() <= 0.002 * size * y.std()
    if names := table.columns[gives_away].tolist():
        warn(
            f"The columns {names[:10]} each predict y almost perfectly. If one is only known once y is, "
            'drop it, or pass column_kinds={name: "ignore"}.'
        )
