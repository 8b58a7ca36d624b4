"""Check the input once, before any search."""

from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from autopipe.messages import did_you_mean, warn
from autopipe.problem.baseline import with_constant_score
from autopipe.problem.folds import are_ordered, make_folds, only_rows, read_folds
from autopipe.problem.holdout import hold_out
from autopipe.problem.leaks import warn_of_leaks
from autopipe.problem.limits import check_size
from autopipe.problem.metric import choose_metric, task_of
from autopipe.problem.problem import Problem, count_outputs, encoded_width
from autopipe.problem.table import preview, read_clock, read_table
from autopipe.problem.target import as_column, check_target, check_weights, infer_task
from autopipe.records import Task
from autopipe.steps.base import take
from autopipe.steps.ordering import read_times
from autopipe.steps.reading import as_frame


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
    task: Task | None = None,
    scoring: Any = None,
    cv: Any = None,
    column_kinds: Any = None,
    pos_label: Any = None,
    holdout: float | None = None,
    time_column: Any = None,
    preprocessor: Any = None,
    pooled: bool = False,
    keep_given: bool = False,
    repeat_folds: bool = True,
) -> Problem:
    if task not in (None, *get_args(Task)):
        raise ValueError(f"task={task!r} is not one of {get_args(Task)}.{did_you_mean(task, get_args(Task))}")
    X = training.X
    check_size(X)
    check_size(table := X if sparse.issparse(X) else as_frame(X))
    target, weights, groups = _per_row(training, table.shape[0])
    is_guess = task is None and target.dtype.kind in "iuf" and not (target % 1).any() and target.nunique() > 2
    task = task or infer_task(target, task_of(scoring))
    y = check_target(target, task)
    classes = _find_classes(y) if task == "classification" else None
    metric = choose_metric(scoring, classes, pos_label)
    if weights is not None and not metric.takes_weights:
        warn(f"scoring={metric.name} has no sample_weight parameter, so scores are unweighted.")

    clock = None if time_column is None else read_clock(table, time_column)
    converted = () if sparse.issparse(X) else tuple(n for n, t in table.dtypes.items() if t.kind not in "biuf")
    reader, kinds, table = read_table(X, table, column_kinds, as_given=preprocessor is not None)
    times = order = None
    if clock is not None:
        order = np.argsort(times := read_times(clock, X), kind="stable")
        X, table, y, weights, groups, times = (take(values, order) for values in (X, table, y, weights, groups, times))
    given_X = (table if sparse.issparse(X) else X) if keep_given or not metric.named else None
    codes = None if groups is None else pd.factorize(groups)[0]
    problem = Problem(table, y, weights, codes, classes, reader, kinds, metric, given_X, target.name, clock, order)
    if preprocessor is not None:
        problem = replace(problem, **preview(preprocessor, problem))
    elif kinds:
        warn_of_leaks(table, problem.targets, classes is not None)

    own_folds = None if cv is None or isinstance(cv, Integral) else read_folds(cv, X, y, groups, order)
    if times is None and own_folds and are_ordered(own_folds):
        times = np.arange(len(y))
    held = hold_out(holdout, y, codes, times, classes is not None, seed) if holdout else None
    if own_folds:
        folds = only_rows(own_folds, held[0]) if held else own_folds
    else:
        rows = held[0] if held else np.arange(len(y))
        effort = len(y) * (encoded_width(problem.shaped) + 30) * count_outputs(classes) ** 0.7 * 1e-6 / core_seconds
        folds = make_folds(
            cv,
            y[rows],
            take(codes, rows),
            take(times, rows),
            classify=classes is not None,
            effort=effort,
            repeat=repeat_folds,
            seed=seed,
        )
        folds = [(rows[train], rows[test]) for train, test in folds]
    problem = replace(
        problem,
        folds=folds,
        holdout=held,
        pooled=pooled,
        task_was_guessed=is_guess,
        converted=converted,
    )
    return with_constant_score(problem, may_drop_folds=cv is None or bool(holdout))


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
