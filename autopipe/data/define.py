"""Check the input once, before any search, and make the problem from it."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, clone

from autopipe.data.baseline import with_baseline_score, with_positive_bounds, with_probed_loss
from autopipe.data.folds import read_folds
from autopipe.data.hints import check_hints
from autopipe.data.leaks import warn_of_leaks
from autopipe.data.limits import check_size
from autopipe.data.losses import SquaredError
from autopipe.data.metric import choose_metric, task_of
from autopipe.data.problem import Problem
from autopipe.data.replay import Replay
from autopipe.data.signals import Signals
from autopipe.data.splits import Splitter, without_copies
from autopipe.data.table import (
    EarlierReading,
    read_again,
    read_table,
    read_time_column,
    with_preprocessor,
    with_signals,
    with_timeline,
)
from autopipe.data.target import as_column, check_weights, read_target
from autopipe.data.task import Classification, Regression, Task, check_bounds
from autopipe.data.timeline import check_horizon
from autopipe.messages import quietly, warn
from autopipe.parameters import SearchParameters
from autopipe.steps import ReadAsGiven
from autopipe.steps.base import take
from autopipe.steps.copies import find_copies, groups_with_copies
from autopipe.steps.frames import Table, as_frame, has_names
from autopipe.steps.ordering import read_times


class Training(NamedTuple):
    """The arguments of `fit`."""

    X: Table
    y: ArrayLike
    sample_weight: ArrayLike | None = None
    groups: ArrayLike | None = None


def define_problem(
    training: Training,
    params: SearchParameters,
    *,
    seed: int,
    core_seconds: float,
    preprocessor: BaseEstimator | None = None,
    pooled: bool = False,
    keep_given: bool = False,
    repeat_folds: bool = True,
    reads_text: bool = True,
    earlier: EarlierReading | None = None,
) -> Problem:
    """Read the target and the table, sort the rows by time, and fix the holdout and the folds."""
    X, table = _checked_table(training.X)
    is_sparse = sparse.issparse(X)
    hints = check_hints(params.spelling)
    if not is_sparse:
        hints = hints.with_decimal_of(table)

    # The target, and the metric that judges it.
    y_column, weights, own_groups = _per_row_inputs(training._replace(X=X), table.shape[0])
    target = read_target(y_column, params.task, params.scoring, hints)
    y = target.values
    metric = choose_metric(params.scoring, target.classes, params.pos_label)
    if weights is not None and not metric.takes_weights:
        warn(f"scoring={metric.name} has no sample_weight parameter, so scores are unweighted.")

    # The table.
    column_kinds, time_column = params.column_kinds, params.time_column
    if earlier:
        reading, time_reader = read_again(X, earlier), earlier.time_reader
    else:
        time_reader = None if time_column is None else read_time_column(table, time_column, column_kinds, hints)
        is_timed_by_number = time_reader is not None and time_reader.numbers and preprocessor is None
        if is_timed_by_number and isinstance(column_kinds, Mapping | None):
            column_kinds = {time_column: "number", **(column_kinds or {})}  # even under a name such as "step_id"
        reading = read_table(X, table, column_kinds, hints, as_given=preprocessor is not None, reads_text=reads_text)

    # The rows that stay together, their order, and the holdout.
    copies = find_copies(reading.X, y)
    copies_reader = None if copies is None else clone(reading.reader)
    groups = groups_with_copies(copies, own_groups)
    groups = None if groups is None else pd.factorize(groups)[0]
    times = None if time_reader is None else read_times(time_reader, X)
    order = None if times is None else np.argsort(times, kind="stable")
    split_groups = None if own_groups is None else take(groups, order)
    stratify = target.classes is not None
    splitter = Splitter(take(y, order), stratify, seed, split_groups, take(times, order), take(copies, order))
    if splitter.times is not None:
        splitter = replace(splitter, horizon=check_horizon(params.horizon, splitter.times))
    elif params.horizon is not None:
        raise ValueError("horizon needs a time_column.")
    own_folds = None
    if params.cv is not None and not isinstance(params.cv, Integral):
        own_folds = read_folds(params.cv, take(X, order), splitter.y, take(own_groups, order), order)
        splitter = splitter.in_order_of(own_folds)
    holdout = splitter.holdout(params.holdout) if params.holdout else None
    search_rows = holdout[0] if holdout else np.arange(len(y))

    task: Task
    if target.classes is None:
        has_time = splitter.times is not None or "date" in reading.kinds.values()
        task = Regression(metric.loss or SquaredError(), check_bounds(params.target_bounds, y), has_time)
    else:
        task = Classification(target.classes)

    # The columns whose encoding depends on the target. They are chosen without the holdout.
    if reading.schema is not None:
        rows = without_copies(search_rows if order is None else order[search_rows], copies)
        signals = Signals(reading.X, task.encode(y), task.has_classes, rows)
        reading = with_signals(reading, X, signals, column_kinds, time_column, reads_text)
        warn_of_leaks(reading.X, task.encode(y), task.has_classes, without_copies(np.arange(len(y)), copies))

    given_X = reading.X if is_sparse else X
    problem = Problem(
        X=take(reading.X, order),
        y=splitter.y,
        weights=take(weights, order),
        groups=take(groups, order),
        task=task,
        reader=reading.reader,
        kinds=reading.kinds,
        metric=metric,
        given_X=take(given_X, order) if keep_given or not metric.named else None,
        target_name=y_column.name,
        target_spelling=target.spelling,
        has_own_groups=own_groups is not None,
        copied_rows=0 if copies is None else len(y) - len(np.unique(copies)),
        copies_reader=copies_reader,
        encoding=reading.encoding,
        time_reader=time_reader,
        order=order,
        task_was_guessed=target.is_guess,
        converted=() if is_sparse else tuple(name for name, dtype in table.dtypes.items() if dtype.kind not in "biuf"),
        holdout=holdout,
        pooled=pooled,
    )
    if preprocessor is not None:
        problem = with_preprocessor(problem, preprocessor)
    elif isinstance(reading.reader, ReadAsGiven):  # the user's own pipeline reads the table
        problem = replace(problem, preview=as_frame(reading.X).head())
    if time_column is not None:
        problem = with_timeline(problem, time_column, splitter.horizon)

    # The folds, and what the baseline scores on them.
    if own_folds:
        folds = splitter.own_folds(own_folds, holdout)
    else:
        fit_seconds = 1e-6 * len(y) * (problem.width + 30) * task.n_outputs**0.7
        n_folds = int(params.cv) if isinstance(params.cv, Integral) else None
        folds = splitter.folds(n_folds, search_rows, effort=fit_seconds / core_seconds, repeat=repeat_folds)
    may_drop_folds = params.cv is None or bool(holdout)
    problem = with_baseline_score(replace(problem, folds=folds), may_drop_folds)
    return with_positive_bounds(with_probed_loss(problem, params._seconds()))


def check_target(training: Training, params: SearchParameters) -> None:
    """Make the checks of `define_problem` that need only the target."""
    column = as_column(training.y, "y", training.X, _checked_table(training.X)[1].shape[0])
    with quietly():
        target = read_target(column, params.task, params.scoring, check_hints(params.spelling))
    metric = choose_metric(params.scoring, target.classes, params.pos_label)
    if target.classes is None:
        check_bounds(params.target_bounds, target.values)
    if target.classes is None and metric.loss is not None:  # a logarithm or a deviance refuses some targets
        metric(Replay(np.ones((len(column), 1)), None, None), None, target.values)
    if task_of(params.scoring) not in (None, "regression" if target.classes is None else "classification"):
        raise ValueError(f"scoring={params.scoring!r} is for {task_of(params.scoring)}, and this target is not.")


def _checked_table(X: Table) -> tuple[Table, pd.DataFrame]:
    """Give X in a form that can be indexed by row, and X as a frame. A sparse matrix stays as it is."""
    check_size(X)  # before anything is copied
    table = X if sparse.issparse(X) else as_frame(X)
    check_size(table)
    is_dicts = not hasattr(X, "shape") and has_names(X)
    return table if is_dicts else X, table


def _per_row_inputs(training: Training, n_rows: int) -> tuple[pd.Series, np.ndarray | None, np.ndarray | None]:
    """Check the target, the weights and the groups."""
    X, y, weights, groups = training
    return (
        as_column(y, "y", X, n_rows),
        None if weights is None else check_weights(as_column(weights, "sample_weight", X, n_rows)),
        None if groups is None else as_column(groups, "groups", X, n_rows).to_numpy(),
    )
