"""The checked data, its folds and its metric."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.multiclass import type_of_target

from autopipe.messages import describe_error, did_you_mean
from autopipe.problem.columns import column_kinds, table_reader
from autopipe.problem.folds import Split, are_ordered, make_folds
from autopipe.problem.metric import Metric, Replay, choose_metric, task_of
from autopipe.problem.target import as_column, check_target, check_weights, infer_task
from autopipe.records import Profile, Summary, Task
from autopipe.steps import CodedLabels, ReadSparse, ReadTable
from autopipe.steps.base import take
from autopipe.steps.reading import as_frame

MIN_ROWS = 4


@dataclass(frozen=True)
class Problem:
    X: Any  # as `reader` gives it; reading learns nothing, so it is done once for all folds
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    classes: np.ndarray | None
    reader: ReadTable | ReadSparse
    kinds: dict[Hashable, str]
    folds: list[Split]
    metric: Metric
    given_X: Any  # kept only for a scorer of the user's own, which may read it
    constant_score: float = np.nan
    metric_reads_probabilities: bool = False

    @cached_property
    def profile(self) -> Profile:
        is_sparse, kinds = sparse.issparse(self.X), set(self.kinds.values())
        facts = {
            "sparse": is_sparse,
            "signed": is_sparse and (self.X.data < 0).any(),
            "categories": "category" in kinds,
            "text": "text" in kinds,
            "weights": self.weights is not None,
            "groups": self.groups is not None,
            "ordered": are_ordered(self.folds),
            "positive_target": self.classes is None and self.y.min() > 0,
            "odd_labels": self.classes is not None and not _are_plain_labels(self.classes),
            "label_metric": self.classes is not None and not self.metric_reads_probabilities,
            "probability_metric": self.metric_reads_probabilities and not _takes_margins(self.metric),
        }
        return Profile(
            task="regression" if self.classes is None else "classification",
            rows=len(self.y),
            width=_encoded_width(self.X),
            outputs=_outputs(self.classes),
            columns=() if is_sparse else tuple(self.X.columns),
            facts=frozenset(fact for fact, holds in facts.items() if holds),
        )

    def __getstate__(self) -> dict[str, Any]:
        # The scorer may be a lambda, and the rest is best left to joblib, which maps arrays to memory.
        return vars(self) | {"metric": cloudpickle.dumps(self.metric)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, metric=cloudpickle.loads(state["metric"]))

    def summary(self) -> Summary:
        return Summary(self.profile.task, self.metric.name, self.constant_score, len(self.y), len(self.folds))

    def constant_model(self) -> Any:
        if self.classes is None:
            return DummyRegressor()
        return CodedLabels(DummyClassifier()) if "odd_labels" in self.profile.facts else DummyClassifier()

    def truth(self, split: int) -> tuple[np.ndarray, np.ndarray]:
        """The validation rows' targets (class positions, for classes) and weights."""
        test = self.folds[split][1]
        y = self.y[test] if self.classes is None else np.searchsorted(self.classes, self.y[test])
        return y, np.ones(len(test)) if self.weights is None else self.weights[test]

    def score(self, model: Any, split: int) -> float:
        """The metric on a split's validation rows, for a model that takes the table as the user gave it."""
        test = self.folds[split][1]
        X = take(self.given_X, test)
        if isinstance(model, Replay):
            model.rows = X
        return self.metric(model, X, self.y[test], take(self.weights, test))

    def score_outputs(self, outputs: np.ndarray, split: int) -> float:
        return self.score(Replay(outputs, self.classes), split)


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

    effort = rows * (_encoded_width(table) + 30) * _outputs(classes) ** 0.7 * 1e-6 / core_seconds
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


def _takes_margins(metric: Metric) -> bool:
    return not metric.named or metric.name in ("roc_auc", "average_precision", "top_k_accuracy")


def _are_plain_labels(classes: np.ndarray) -> bool:
    with warnings.catch_warnings(action="ignore"):
        return classes.dtype.kind in "biufUO" and type_of_target(classes) in ("binary", "multiclass")


def _outputs(classes: np.ndarray | None) -> int:
    return 1 if classes is None or len(classes) == 2 else len(classes)


def _encoded_width(X: Any) -> int:
    if sparse.issparse(X):
        return max(1, X.nnz // X.shape[0])
    widths = {"f": 1, "M": 5, "O": 32}
    return sum(min(len(t.categories), 32) if isinstance(t, pd.CategoricalDtype) else widths[t.kind] for t in X.dtypes)
