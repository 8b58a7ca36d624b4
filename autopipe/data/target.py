"""Check the target and the other per-row inputs, and infer the task."""

from typing import Any

import numpy as np
import pandas as pd

from autopipe.data.cells import FEW_LEVELS, Cells, have_few_levels
from autopipe.data.hints import Hints
from autopipe.data.number_spelling import is_amount, target_spelling
from autopipe.records import TaskName
from autopipe.steps.base import relative_weights
from autopipe.steps.cells import Spelling
from autopipe.steps.frames import without_arrow_type
from autopipe.steps.read_numbers import read_numbers

MAX_CLASSES = 1000


def as_column(values: Any, name: str, X: Any, n_rows: int) -> pd.Series:
    """One value for each row of X, with no gaps."""
    if values is None:
        raise ValueError(f"fit requires {name} to be passed, but the target {name} is None.")
    if isinstance(values, str):
        raise TypeError(
            f"{name} must hold the values, not a column's name. Pass table[{values!r}], and drop it from X."
        )
    index = getattr(values, "index", None)
    if isinstance(X, pd.DataFrame) and isinstance(index, pd.Index) and len(index) == n_rows:
        same_labels = not index.equals(X.index) and index.isin(X.index).all() and X.index.isin(index).all()
        if same_labels:
            raise ValueError(f"X and {name} have the same index in another order. Pass {name}.loc[X.index].")
    if not isinstance(values, pd.Series):
        array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            hint = " For several targets, use scikit-learn's MultiOutputClassifier or MultiOutputRegressor."
            raise ValueError(f"{name} must be one column, but its shape is {array.shape}.{hint if name == 'y' else ''}")
        values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else pd.Series(array.ravel())
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {len(values)} values. Their lengths must be equal.")
    values = _in_numpy_types(values)
    if gaps := int((values.isna() | values.isin([np.inf, -np.inf] if values.dtype.kind == "f" else [])).sum()):
        raise ValueError(f"{name} has {gaps} missing (NaN) or infinite values in {n_rows} rows. Drop those rows.")
    return values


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
    """Whole numbers follow the metric, or else are classes if they take two values, or few with five rows to each."""
    if y.dtype.kind not in "iuf":
        return "classification"
    distinct = np.asarray(y.unique(), dtype=float)
    if (distinct % 1).any():
        return "regression"
    return task_of_metric or ("classification" if have_few_levels(len(distinct), len(y)) else "regression")


def check_target(y: pd.Series, task: TaskName) -> np.ndarray:
    values = np.array(y.astype(y.cat.categories.dtype) if isinstance(y.dtype, pd.CategoricalDtype) else y)
    if task == "regression":
        try:
            values = values.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Regression needs numbers in y ({error}). Is this a classification?") from None
        if values.min() == values.max():
            raise ValueError(f"y is {values[0]} in all {len(y)} rows, so there is nothing to learn.")
        return values
    try:
        classes = np.sort(pd.unique(values))
    except TypeError:
        types = sorted({type(value).__name__ for value in values})
        raise ValueError(f"y mixes labels of the types {types}. Convert them to one type.") from None
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}, in all {len(y)} rows. It needs at least two.")
    if len(classes) > MAX_CLASSES or len(classes) > max(2, 0.9 * len(y)):
        raise ValueError(
            f"y has {len(classes)} different labels in {len(y)} rows: too many to be classes (at most "
            f"{MAX_CLASSES}, and they must repeat). If y is a continuous quantity, use regression."
        )
    # Fixed-width strings sort several times faster than objects, and every fit sorts the labels.
    return values.astype(str) if isinstance(classes[0], str) and max(map(len, classes)) <= 32 else values


def check_weights(weights: pd.Series) -> np.ndarray | None:
    if weights.dtype.kind not in "biuf" or weights.min() < 0 or not weights.any():
        raise ValueError(
            f"sample_weight must be numbers, none negative and not all zero; got {weights.min()} to {weights.max()}."
        )
    return relative_weights(weights)
