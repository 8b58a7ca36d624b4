"""Check the input once, before any search."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from autopipe.data.baseline import with_baseline_score, with_positive_bounds
from autopipe.data.folds import read_folds
from autopipe.data.hints import Hints, check_hints
from autopipe.data.leaks import warn_of_leaks
from autopipe.data.limits import check_size
from autopipe.data.metric import choose_metric, task_of
from autopipe.data.problem import Problem
from autopipe.data.signals import Signals
from autopipe.data.splits import Splitter, without_copies
from autopipe.data.table import read_clock, read_table, with_preprocessor, with_signals
from autopipe.data.target import amount_spelling, as_column, check_target, check_weights, infer_task, read_amounts
from autopipe.data.task import Classification, Regression, Task, check_bounds
from autopipe.messages import did_you_mean, warn
from autopipe.records import TaskName
from autopipe.steps.base import take
from autopipe.steps.cells import Spelling
from autopipe.steps.copies import find_copies, groups_with_copies
from autopipe.steps.frames import as_frame, has_names
from autopipe.steps.ordering import read_times


class Training(NamedTuple):
    """The arguments of `fit`."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None


def define_problem(
    training: Training,
    *,
    core_seconds: float,
    seed: int,
    task: TaskName | None = None,
    scoring: Any = None,
    cv: Any = None,
    column_kinds: Any = None,
    spelling: object = None,
    target_bounds: object = "auto",
    pos_label: Any = None,
    holdout: float | None = None,
    time_column: Any = None,
    preprocessor: Any = None,
    pooled: bool = False,
    keep_given: bool = False,
    repeat_folds: bool = True,
) -> Problem:
    """Read the target and the table, sort the rows by time, and fix the holdout and the folds."""
    X, hints = training.X, check_hints(spelling)
    check_size(X)
    check_size(table := X if sparse.issparse(X) else as_frame(X))
    X = X if hasattr(X, "shape") or not has_names(X) else table  # dicts cannot be indexed by row
    hints = hints if sparse.issparse(X) else hints.with_decimal_of(table)
    column, weights, own_groups = _per_row(training, table.shape[0])
    target = _read_target(column, task, scoring, hints)
    y, classify = target.values, target.classes is not None
    metric = choose_metric(scoring, target.classes, pos_label)
    if weights is not None and not metric.takes_weights:
        warn(f"scoring={metric.name} has no sample_weight parameter, so scores are unweighted.")

    clock = None if time_column is None else read_clock(table, time_column, column_kinds, hints)
    if clock is not None and clock.numbers and preprocessor is None and isinstance(column_kinds, Mapping | None):
        column_kinds = {time_column: "number", **(column_kinds or {})}  # even under a name such as "step_id"
    reading = read_table(X, table, column_kinds, hints, as_given=preprocessor is not None)
    copies, copies_reader = find_copies(reading.X, y), clone(reading.reader)
    groups = groups_with_copies(copies, own_groups)
    groups = None if groups is None else pd.factorize(groups)[0]
    times = None if clock is None else read_times(clock, X)
    order = None if times is None else np.argsort(times, kind="stable")
    split_groups = None if own_groups is None else take(groups, order)
    splitter = Splitter(take(y, order), classify, seed, split_groups, take(times, order), take(copies, order))
    own_folds = None
    if cv is not None and not isinstance(cv, Integral):
        own_folds = read_folds(cv, take(X, order), splitter.y, take(own_groups, order), order)
        splitter = splitter.in_order_of(own_folds)
    held = splitter.holdout(holdout) if holdout else None
    search_rows = held[0] if held else np.arange(len(y))

    has_time = splitter.times is not None or "date" in reading.kinds.values()
    its_task = target.task(target_bounds, has_time)
    if reading.schema is not None:
        rows = without_copies(search_rows if order is None else order[search_rows], copies)
        signals = Signals(reading.X, its_task.encode(y), classify, rows)
        reading = with_signals(reading, X, signals, column_kinds, time_column)
        warn_of_leaks(reading.X, its_task.encode(y), classify, without_copies(np.arange(len(y)), copies))

    keeps_given = keep_given or not metric.named
    problem = Problem(
        X=take(reading.X, order),
        y=splitter.y,
        weights=take(weights, order),
        groups=take(groups, order),
        task=its_task,
        reader=reading.reader,
        kinds=reading.kinds,
        metric=metric,
        given_X=take(reading.X if sparse.issparse(X) else X, order) if keeps_given else None,
        target_name=column.name,
        target_spelling=target.spelling,
        has_own_groups=own_groups is not None,
        copied_rows=0 if copies is None else len(y) - len(np.unique(copies)),
        copies_reader=None if copies is None else copies_reader,
        encoding=reading.encoding,
        clock=clock,
        order=order,
        task_was_guessed=target.is_guess,
        converted=() if sparse.issparse(X) else tuple(n for n, t in table.dtypes.items() if t.kind not in "biuf"),
        holdout=held,
        pooled=pooled,
    )
    if preprocessor is not None:
        problem = with_preprocessor(problem, preprocessor)
    if own_folds:
        folds = splitter.own_folds(own_folds, held)
    else:
        effort = len(y) * (problem.width + 30) * its_task.n_outputs**0.7 * 1e-6 / core_seconds
        folds = splitter.folds(cv, search_rows, effort=effort, repeat=repeat_folds)
    problem = with_baseline_score(replace(problem, folds=folds), may_drop_folds=cv is None or bool(holdout))
    return with_positive_bounds(problem)


class _Target(NamedTuple):
    values: np.ndarray
    classes: np.ndarray | None
    spelling: Spelling | None
    is_guess: bool  # from whole numbers, which may be classes or counts

    def task(self, bounds: object, has_time: bool) -> Task:
        if self.classes is None:
            return Regression(check_bounds(bounds, self.values), has_time)
        return Classification(self.classes)


def _read_target(column: pd.Series, task: TaskName | None, scoring: object, hints: Hints) -> _Target:
    if task not in (None, *(names := get_args(TaskName))):
        raise ValueError(f"task={task!r} is not one of {names}.{did_you_mean(task, names)}")
    if (spelling := amount_spelling(column, task or task_of(scoring), hints)) is not None:
        column, task = read_amounts(column, spelling), "regression"
    is_guess = task is None and column.dtype.kind in "iuf" and not (column % 1).any() and column.nunique() > 2
    task = task or infer_task(column, task_of(scoring))
    y = check_target(column, task)
    return _Target(y, _find_classes(y) if task == "classification" else None, spelling, is_guess)


def _per_row(training: Training, rows: int) -> tuple[pd.Series, np.ndarray | None, np.ndarray | None]:
    X, y, weights, groups = training
    return (
        as_column(y, "y", X, rows),
        None if weights is None else check_weights(as_column(weights, "sample_weight", X, rows)),
        None if groups is None else as_column(groups, "groups", X, rows).to_numpy(),
    )


def _find_classes(y: np.ndarray) -> np.ndarray:
    classes, counts = np.unique(y, return_counts=True)
    if rare := classes[counts <= 2].tolist():
        warn(f"The classes {rare[:10]} have only one or two rows, too few to learn well.")
    return classes
