"""Find columns that give the target away by themselves."""

import numpy as np
import pandas as pd

from autopipe.messages import warn

_MAX_ROWS = 2000
_MAX_CELLS = 1_000_000
_MIN_CHANGES = 25  # with fewer expected, one of thousands of columns could pass by luck


def warn_of_leaks(table: pd.DataFrame, targets: np.ndarray, classify: bool, rows: np.ndarray) -> None:
    """Sorted by such a column, with its gaps at one end, neighbouring rows have nearly the same target."""
    size = min(len(rows), _MAX_ROWS, max(100, _MAX_CELLS // table.shape[1]))
    rows = np.random.default_rng(0).choice(rows, size, replace=False)
    sample, y = table.iloc[rows], np.unique(targets[rows], return_inverse=True)[1]
    shares = np.bincount(y) / size
    if (changes_by_chance := size * (1 - shares @ shares)) < _MIN_CHANGES:
        return
    if (is_other := (sample.dtypes != np.float64).to_numpy()).any():
        sample = sample.copy()
        for i in np.flatnonzero(is_other):
            sample.isetitem(i, pd.factorize(sample.iloc[:, i], sort=True)[0])
    steps = np.diff(y.astype(np.int32)[np.argsort(sample.to_numpy(dtype=float), axis=0, kind="stable")], axis=0)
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
