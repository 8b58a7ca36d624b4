"""The checked data, its folds and its metric."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.multiclass import type_of_target

from autopipe.problem.folds import Split, are_ordered
from autopipe.problem.metric import Metric, Replay
from autopipe.records import Profile, Summary
from autopipe.steps import CodedLabels, ReadSparse, ReadTable
from autopipe.steps.base import take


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
            width=encoded_width(self.X),
            outputs=count_outputs(self.classes),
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


def _takes_margins(metric: Metric) -> bool:
    return not metric.named or metric.name in ("roc_auc", "average_precision", "top_k_accuracy")


def _are_plain_labels(classes: np.ndarray) -> bool:
    with warnings.catch_warnings(action="ignore"):
        return classes.dtype.kind in "biufUO" and type_of_target(classes) in ("binary", "multiclass")


def count_outputs(classes: np.ndarray | None) -> int:
    return 1 if classes is None or len(classes) == 2 else len(classes)


def encoded_width(X: Any) -> int:
    if sparse.issparse(X):
        return max(1, X.nnz // X.shape[0])
    widths = {"f": 1, "M": 5, "O": 32}
    return sum(min(len(t.categories), 32) if isinstance(t, pd.CategoricalDtype) else widths[t.kind] for t in X.dtypes)
