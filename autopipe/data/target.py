"""Check the target and the other per-row inputs, and infer the task."""

from collections.abc import Hashable
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from autopipe.data.cells import FEW_LEVELS, Cells, have_few_levels
from autopipe.data.hints import Hints
from autopipe.data.metric import task_of
from autopipe.data.number_spelling import is_amount, target_spelling
from autopipe.data.task import Classification, Regression
from autopipe.messages import did_you_mean, warn
from autopipe.records import TaskName
from autopipe.steps.base import relative_weights
from autopipe.steps.cells import Spelling
from autopipe.steps.frames import as_frame, has_names, without_arrow_type
from autopipe.steps.read_numbers import read_numbers


class Target(NamedTuple):
    """The checked target."""

    values: np.ndarray
    classes: np.ndarray | None  # None for a regression
    spelling: Spelling | None  # if it was amounts or durations that had to be read
    is_guess: bool  # the task was inferred from whole numbers, which may be classes or counts


def read_target(column: pd.Series, task: TaskName | None, scoring: object, hints: Hints) -> Target:
    """Check the target for `task`, or for the task that it and the metric imply."""
    if task not in (None, *(names := get_args(TaskName))):
        raise ValueError(f"task={task!r} is not one of {names}.{did_you_mean(task, names)}")
    spelling = amount_spelling(column, task or task_of(scoring), hints)
    if spelling is not None:
        column = read_amounts(column, spelling)
        task = "regression"
    is_guess = task is None and column.dtype.kind in "iuf" and not (column % 1).any() and column.nunique() > 2
    task = task or infer_task(column, task_of(scoring))
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.cat.categories.dtype)
    if task == "regression":
        return Target(Regression.check_target(np.array(column)), None, spelling, is_guess)
    y = Classification.check_target(np.array(column))
    classes, counts = np.unique(y, return_counts=True)
    if rare := classes[counts <= 2].tolist():
        warn(f"The classes {rare[:10]} have only one or two rows, too few to learn well.")
    return Target(y, classes, spelling, is_guess)


def several_targets(Y: ArrayLike, X: object) -> dict[Hashable, pd.Series] | None:
    """Give each column of Y by its name or position, or None if Y is one target."""
    if sparse.issparse(Y):
        Y = Y.toarray()  # type: ignore[union-attr]
    if not has_names(Y) and np.asarray(Y, dtype=object if isinstance(Y, list | tuple) else None).ndim != 2:
        return None
    table = as_frame(Y)
    if table.shape[1] < 2:
        return None
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise ValueError(f"y has more than one column named {repeated[0]!r}.")
    if not isinstance(Y, pd.DataFrame) and isinstance(X, pd.DataFrame) and len(X) == len(table):
        table = table.set_axis(X.index)  # its rows go by position
    return dict(table.items())


def as_column(values: ArrayLike | None, name: str, X: object, n_rows: int) -> pd.Series:
    """Check that there is one value for each row of X, and that none is missing."""
    if values is None:
        raise ValueError(f"fit requires {name} to be passed, but the target {name} is None.")
    if isinstance(values, str):
        raise TypeError(
            f"{name} must hold the values, not a column's name. Pass table[{values!r}], and drop it from X."
        )
    index = getattr(values, "index", None)
    if isinstance(X, pd.DataFrame) and isinstance(index, pd.Index) and len(index) == n_rows:
        is_shuffled = not index.equals(X.index) and index.isin(X.index).all() and X.index.isin(index).all()
        if is_shuffled:
            raise ValueError(f"X and {name} have the same index in another order. Pass {name}.loc[X.index].")
    column = values if isinstance(values, pd.Series) else _as_series(values, name)
    if len(column) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {len(column)} values. Their lengths must be equal.")
    column = _in_numpy_types(column)
    is_missing = ~np.isfinite(column) if column.dtype.kind == "f" else column.isna()
    if n_missing := int(is_missing.sum()):
        raise ValueError(f"{name} has {n_missing} missing (NaN) or infinite values in {n_rows} rows. Drop those rows.")
    return column


def _as_series(values: ArrayLike, name: str) -> pd.Series:
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        hint = " Only AutoPipe takes several targets."
        raise ValueError(f"{name} must be one column, but its shape is {array.shape}.{hint if name == 'y' else ''}")
    return values.iloc[:, 0] if isinstance(values, pd.DataFrame) else pd.Series(array.ravel())


def _in_numpy_types(values: pd.Series) -> pd.Series:
    values = without_arrow_type(values)
    is_boxed = not isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufU"
    return (values.astype(object) if is_boxed else values).infer_objects()


def amount_spelling(y: pd.Series, task: TaskName | None, hints: Hints) -> Spelling | None:
    """Find how a target of decimals, durations or amounts such as "$5,000" is written. None for any other.

    Unless the task is a regression, values that repeat as classes do stay labels.
    """
    if task == "classification" or y.dtype.kind not in "Om" or isinstance(y.dtype, pd.CategoricalDtype):
        return None
    cells = Cells(y.rename("y" if y.name is None else y.name))
    if task is None and _are_labels(cells):
        return None
    return target_spelling(cells, hints.with_decimal_of(y.to_frame()).decimal)


def _are_labels(cells: Cells) -> bool:
    n_values, n_rows = len(cells.counts), len(cells.column)
    if not isinstance(cells.column.iloc[0], str):
        return n_values <= 2  # a database's flag may be a Decimal
    if all(is_amount(str(cell)) for cell in cells.probe):
        return have_few_levels(n_values, n_rows)
    return n_values <= max(FEW_LEVELS, n_rows / 5)  # codes such as 250.1


def read_amounts(y: pd.Series, spelling: Spelling | None) -> pd.Series:
    spelling = spelling or {}
    numbers = pd.Series(read_numbers(y, spelling.get("decimal"), spelling.get("unit")), name=y.name)
    return as_column(numbers, "y", None, len(y))


def infer_task(y: pd.Series, task_of_metric: TaskName | None) -> TaskName:
    """Infer the task. Whole numbers follow the metric, or else are classes if they take few values."""
    if y.dtype.kind not in "iuf":
        return "classification"
    distinct = np.asarray(y.unique(), dtype=float)
    if (distinct % 1).any():
        return "regression"
    return task_of_metric or ("classification" if have_few_levels(len(distinct), len(y)) else "regression")


def check_weights(weights: pd.Series) -> np.ndarray | None:
    if weights.dtype.kind not in "biuf" or weights.min() < 0 or not weights.any():
        raise ValueError(
            f"sample_weight must be numbers, none negative and not all zero; got {weights.min()} to {weights.max()}."
        )
    return relative_weights(weights)
