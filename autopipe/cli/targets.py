"""Find which rows of a file have every target, and whether each is labels or numbers."""

from argparse import Namespace

import numpy as np
import pandas as pd

from autopipe.data.cells import Cells
from autopipe.data.hints import Hints
from autopipe.data.metric import task_of
from autopipe.data.number_spelling import target_spelling
from autopipe.data.strings import case_spelling
from autopipe.data.target import amount_spelling, infer_task
from autopipe.messages import warn
from autopipe.records import TaskName
from autopipe.steps.cells import MISSING_MARKERS
from autopipe.steps.read_numbers import read_numbers
from autopipe.steps.read_strings import read_text, usual_spellings

_SIGNS = frozenset({"-", "--", "."})  # which may be labels


def read_targets(
    table: pd.DataFrame, kinds: dict[str, str], options: Namespace, hints: Hints, *, as_numbers: bool = False
) -> tuple[pd.DataFrame, TaskName | None]:
    """Read a table of targets. Give the rows that have them all, and the task if it follows from more than those.

    Without `as_numbers`, amounts such as "$5,000" stay as they are written. The library reads them again, so that
    the model and its export know their spelling.
    """
    read = {name: _read_target(column, kinds.get(name), options.task, hints) for name, column in table.items()}
    Y = pd.concat({name: y for name, (y, _) in read.items()}, axis=1, join="inner")
    if Y.empty:
        raise ValueError(f"No row has all of the targets {list(table.columns)}.")
    spelled = [name for name, (_, is_spelled) in read.items() if is_spelled]
    if as_numbers or not spelled:
        return Y, options.task
    tasks = {name: options.task or infer_task(y, task_of(options.metric)) for name, y in Y.items()}
    task: TaskName | None = "regression" if set(tasks.values()) == {"regression"} else options.task
    for name in spelled:
        cells = table.loc[Y.index, name]
        # Beside labels no task can be given, and then the library takes a few values such as "3,5" for labels too.
        if tasks[name] == "regression" and (task or amount_spelling(cells, None, hints) is not None):
            Y[name] = cells
    return Y, task


def _read_target(column: pd.Series, kind: str | None, task: TaskName | None, hints: Hints) -> tuple[pd.Series, bool]:
    """Give the values of the rows that have one, and whether they are numbers with a unit or a decimal comma.

    As a "category", every cell that is not empty is a label.
    """
    cells = Cells(column)
    if kind != "category" and column.dtype.kind not in "OU":
        return _integers_if_whole(_with_target(column, column)), False
    may_be_numbers = kind != "category" and not isinstance(column.dtype, pd.CategoricalDtype)
    is_labelled = task == "classification" and cells.words
    spelling = target_spelling(cells, hints.decimal) if may_be_numbers and not is_labelled else None
    if spelling is None:
        return _with_target(_labels(cells, as_written=kind == "category"), column), False

    decimal = spelling.get("decimal")
    numbers = pd.Series(read_numbers(column, decimal, spelling.get("unit")), column.index, name=column.name)
    y = _integers_if_whole(_with_target(numbers, column))
    return y, decimal == "," or pd.to_numeric(column[y.index], errors="coerce").isna().any()


def _labels(cells: Cells, *, as_written: bool) -> pd.Series:
    """Read a target as labels. A missing one costs the row, so "-" beside "+" is a label, as is "NA" beside "EU"."""
    texts = read_text(cells.column).set_axis(cells.column.index).rename(cells.name)
    if as_written:
        return texts.mask(texts == "")
    others = pd.Series(list(map(str, cells.counts)), dtype=object)
    missing = set(MISSING_MARKERS)
    if len(others) and others.str.fullmatch("[A-Z]{2}").all() and "NO" not in cells.counts:
        missing.discard("NA")
    if others.str.len().max() == 1:
        missing -= _SIGNS
    texts = texts.mask(texts.isin(missing))
    return texts.map(usual_spellings(texts.value_counts().to_dict())) if case_spelling(cells) else texts


def _with_target(y: pd.Series, cells: pd.Series) -> pd.Series:
    """Drop the rows that have none, and a last row of totals."""
    n_missing = y.isna().sum()
    if n_missing == len(y):
        raise ValueError(f"The target {y.name!r} is empty in every row.")
    if n_missing:
        words = [word for word in cells[y.isna()].dropna().unique().tolist() if str(word).strip()]
        may_be_class = words and y.dtype.kind == "O"
        hint = f" If {words[0]!r} is a class, give the target the kind category." if may_be_class else ""
        warn(f"{n_missing:,} of {len(y):,} rows have no {y.name!r}, and are left out.{hint}")
        y = y.dropna()
    is_total = y.dtype.kind in "iuf" and y.iloc[-1] and np.isclose(y.iloc[:-1].sum(), y.iloc[-1], rtol=1e-4, atol=0)
    if is_total and y.nunique() > 5:
        warn(f"The last row's {y.name!r} is the total of the others, so that row is left out.")
        return y.iloc[:-1]
    return y


def _integers_if_whole(y: pd.Series) -> pd.Series:
    is_whole = y.dtype.kind == "f" and y.eq(y.round()).all() and y.abs().max() < 2**53
    return y.astype("int64") if is_whole else y
