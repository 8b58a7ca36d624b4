"""Check the input once, before any search."""

import warnings
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from autopipe.messages import describe_error, did_you_mean
from autopipe.problem.columns import column_kinds, table_reader
from autopipe.problem.folds import make_folds
from autopipe.problem.metric import Replay, choose_metric, task_of
from autopipe.problem.problem import Problem, count_outputs, encoded_width
from autopipe.problem.target import as_column, check_target, check_weights, infer_task
from autopipe.records import Task
from autopipe.steps import ReadSparse
from autopipe.steps.base import take
from autopipe.steps.reading import as_frame

MIN_ROWS = 4


def define_problem(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    *,
    task: Task | None,
    scoring: Any,
    cv: Any,
    kinds: Any,
    core_seconds: float,
    seed: int,
) -> Problem:
    if task not in (None, *get_args(Task)):
        raise ValueError(f"task={task!r} is not one of {get_args(Task)}.{did_you_mean(task, get_args(Task))}")
    table = X if sparse.issparse(X) else as_frame(X)
    rows = table.shape[0]
    target = as_column(y, "y", X, rows)
    if rows < MIN_ROWS or not table.shape[1]:
        raise ValueError(f"X has {rows} samples and {table.shape[1]} columns. It needs at least {MIN_ROWS} and 1.")
    weights = None if sample_weight is None else check_weights(as_column(sample_weight, "sample_weight", X, rows))
    groups = None if groups is None else as_column(groups, "groups", X, rows).to_numpy()
    task = task or infer_task(target, task_of(scoring))
    y = check_target(target, task)
    classes = _find_classes(y) if task == "classification" else None
    metric = choose_metric(scoring, classes)

    if sparse.issparse(X) and kinds:
        raise ValueError("column_kinds does not apply to a sparse matrix, whose columns are all numbers.")
    kinds = {} if sparse.issparse(X) else column_kinds(table, kinds)
    reader = (ReadSparse() if sparse.issparse(X) else table_reader(table, kinds)).fit(X)
    table = reader.transform(table)

    effort = rows * (encoded_width(table) + 30) * count_outputs(classes) ** 0.7 * 1e-6 / core_seconds
    folds = make_folds(cv, X, y, groups, classify=classes is not None, effort=effort, seed=seed)
    given_X = None if metric.named else table if sparse.issparse(X) else X
    if weights is not None and not metric.takes_weights:
        warnings.warn(f"scoring={metric.name} has no sample_weight parameter, so scores are unweighted.", stacklevel=3)
    group_codes = None if groups is None else pd.factorize(groups)[0]
    problem = Problem(table, y, weights, group_codes, classes, reader, kinds, folds, metric, given_X)
    return _with_constant_score(problem, may_drop_folds=cv is None)


def _find_classes(y: np.ndarray) -> np.ndarray:
    classes, counts = np.unique(y, return_counts=True)
    if rare := classes[counts <= 2].tolist():
        warnings.warn(f"The classes {rare[:10]} have only one or two rows, too few to learn well.", stacklevel=4)
    return classes


def _with_constant_score(problem: Problem, may_drop_folds: bool) -> Problem:
    """Score a constant predictor on each fold, which also shows that the metric suits the target."""
    scores, cause, reads_probabilities = [], "it gave NaN or infinity", False
    for split, (train, test) in enumerate(problem.folds):
        y, weights = problem.y[train], take(problem.weights, train)
        if problem.classes is None:
            constant = np.average(y, weights=weights)
        else:
            counts = np.bincount(np.searchsorted(problem.classes, y), weights, len(problem.classes))
            constant = counts / counts.sum()
        replay = Replay(np.tile(constant, (len(test), 1)), problem.classes)
        with warnings.catch_warnings(action="ignore"):
            try:
                scores.append(problem.score(replay, split))
            except Exception as error:
                if "Replay" in str(error) and not problem.metric.named:
                    return problem  # the user's scorer needs more than stored outputs, so only a real model can tell
                scores.append(np.nan)
                cause = describe_error(error)
        reads_probabilities |= replay.asked_for_probabilities
    usable = np.isfinite(scores)
    if problem.classes is None and problem.metric.named and task_of(problem.metric.name) == "classification":
        usable[:], cause = False, "it scores classes"
    if not usable.any() or not (usable.all() or may_drop_folds):
        raise ValueError(
            f"scoring={problem.metric.name!r} cannot score this {problem.profile.task} target"
            f"{f' on split {usable.argmin()} of cv' if usable.any() else ''}: {cause}"
        )
    return replace(
        problem,
        folds=[fold for fold, keep in zip(problem.folds, usable, strict=True) if keep],
        constant_score=float(np.mean(scores, where=usable)),
        metric_reads_probabilities=reads_probabilities,
    )
