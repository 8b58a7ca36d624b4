"""The checked data, its folds and its metric."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from autopipe.data.folds import Split, are_ordered
from autopipe.data.holdout import independent_units, interval
from autopipe.data.metric import Metric, Replay
from autopipe.data.task import Steps, Task, has_odd_labels
from autopipe.fingerprints import fingerprint
from autopipe.messages import quietly
from autopipe.records import HOLDOUT, Estimate, Profile, Summary
from autopipe.steps import Preprocessed, ReadTable
from autopipe.steps.base import take
from autopipe.steps.cells import Spelling
from autopipe.steps.guards import counted_targets
from autopipe.steps.sampling import random_rows

_OWN_CODE = ("metric", "preprocessor")
_CHECKED_ROWS = 300
_STEPS_VERSION = 2  # raise it when a pipeline's score changes, so that stored searches score theirs again


@dataclass(frozen=True)
class Problem:
    X: Any  # as `reader` gives it; reading learns nothing, so it is done once for all folds
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None  # of rows that stay on one side of every split: the user's, and copies
    task: Task
    reader: Any
    kinds: dict[Hashable, str]
    metric: Metric
    given_X: Any  # kept only for the user's own scorer or pipeline, which may read it
    target_name: Any = None
    target_spelling: Spelling | None = None
    has_own_groups: bool = False
    copied_rows: int = 0
    copies_reader: BaseEstimator | None = None
    encoding: dict[str, object] = field(default_factory=dict)  # parameters of TableEncoder that name columns
    clock: ReadTable | None = None  # of the time column
    order: np.ndarray | None = None  # each row's position before they were sorted by time
    preprocessor: Preprocessed | None = None
    preview: Any = None  # if X is as the user gave it: a sample as the preprocessor gives it, or the typed table
    task_was_guessed: bool = False
    converted: tuple[Hashable, ...] = ()  # the columns that did not come as numbers
    folds: list[Split] = field(default_factory=list)
    holdout: Split | None = None
    pooled: bool = False  # the metric is computed once, on all folds' outputs
    baseline_score: float = np.nan
    scoring_seconds: float = 0.0  # for one fold
    metric_reads_probabilities: bool = False
    scores_predictions: bool = True  # the metric needs no more than stored outputs

    @property
    def classes(self) -> np.ndarray | None:
        return self.task.classes

    @property
    def shaped(self) -> Any:
        """A table like those that pipelines get."""
        return self.X if self.preview is None else self.preview

    @property
    def width(self) -> int:
        """About how many features a model gets."""
        X = self.shaped
        if sparse.issparse(X):
            return max(1, X.nnz // X.shape[0])
        widths = {"f": 1, "M": 5, "O": 32}
        return sum(
            min(len(t.categories), 32) if isinstance(t, pd.CategoricalDtype) else widths[t.kind] for t in X.dtypes
        )

    @property
    def search_rows(self) -> np.ndarray:
        return self.holdout[0] if self.holdout else np.arange(len(self.y))

    @cached_property
    def targets(self) -> np.ndarray:
        """`y`, with classes as their positions."""
        return self.task.encode(self.y)

    @property
    def counted_y(self) -> np.ndarray:
        return counted_targets(self.y, self.weights)

    @cached_property
    def checked_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Some validation rows to check a refit on: their places among all folds' in turn, and their positions."""
        validation = np.concatenate([test for _, test in self.folds])
        places = random_rows(len(validation), _CHECKED_ROWS)
        return places, validation[places]

    @cached_property
    def profile(self) -> Profile:
        is_sparse = sparse.issparse(self.shaped)
        types = set() if is_sparse else {dtype.type for dtype in self.shaped.dtypes}
        facts = {
            "sparse": is_sparse,
            "signed": is_sparse and (self.shaped.data < 0).any(),
            "categories": pd.CategoricalDtype.type in types,
            "text": np.object_ in types,
            "weights": self.weights is not None,
            "groups": self.has_own_groups,
            "ordered": are_ordered(self.folds),
            "positive_target": self.classes is None and self.y.min() > 0,
            "preprocessed": self.preprocessor is not None,
            "odd_labels": self.classes is not None and has_odd_labels(self.classes),
            "label_metric": self.classes is not None and not self.metric_reads_probabilities,
            "probability_metric": self.metric_reads_probabilities and not _takes_margins(self.metric),
        }
        return Profile(
            task=self.task.name,
            rows=len(self.y),
            width=self.width,
            n_outputs=self.task.n_outputs,
            columns=() if is_sparse or self.preprocessor is not None else tuple(self.shaped.columns.tolist()),
            given_columns=tuple(self.kinds),
            meta_features=frozenset(fact for fact, holds in facts.items() if holds),
        )

    def __getstate__(self) -> dict[str, Any]:
        # The user's code may be a lambda, and the rest is best left to joblib, which maps arrays to memory.
        return vars(self) | {name: cloudpickle.dumps(getattr(self, name)) for name in _OWN_CODE}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state | {name: cloudpickle.loads(state[name]) for name in _OWN_CODE})

    def fingerprint(self) -> str:
        """Of all that a score depends on, besides the pipeline."""
        metric = [self.metric.name, self.metric.pos_label] if self.metric.named else self.metric.scorer
        data = self.X, self.targets, self.weights, self.groups
        steps = self.preprocessor, self.encoding, self.task.bounds, self.task.trend
        return fingerprint(_STEPS_VERSION, *data, self.folds, self.holdout, metric, self.pooled, *steps)

    def holdout_fingerprint(self) -> str | None:
        return self.holdout and fingerprint(take(self.X, self.holdout[1]), self.targets[self.holdout[1]])

    def summary(self) -> Summary:
        return Summary(
            task=self.task.name,
            metric=self.metric.name,
            baseline_score=self.baseline_score,
            rows=len(self.y),
            folds=len(self.folds),
            pos_label=self.metric.pos_label,
            target=self.target_name,
            task_was_guessed=self.task_was_guessed,
            label_type=self.y.dtype.name,
            target_spelling=self.target_spelling,
            bounds=self.task.bounds,
            trend=self.task.trend,
            target_range=None if self.task.bounds is None else self.task.valid_range(self.counted_y),
            copied_rows=self.copied_rows,
            copies_reader=self.copies_reader,
        )

    def given_folds(self) -> list[Split]:
        """As positions in the user's X."""
        return self.folds if self.order is None else [(self.order[a], self.order[b]) for a, b in self.folds]

    def split(self, number: int) -> Split:
        return self.holdout if number == HOLDOUT and self.holdout else self.folds[number]

    def guarded(self, steps: Steps, sharpness: float | None = None) -> Pipeline:
        """Chain steps that are fitted on every row, with their guards."""
        return self.task.pipeline(steps, self.counted_y, sharpness)

    def baseline_predictions(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        return np.tile(self.task.baseline_prediction(self.targets[train], take(self.weights, train)), (len(test), 1))

    def truth(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.targets[rows], np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def score(self, model: Any, rows: np.ndarray) -> float:
        """For a model that takes the table as the user gave it."""
        X = model.rows if isinstance(model, Replay) else take(self.given_X, rows)
        return self.metric(model, X, self.y[rows], take(self.weights, rows))

    def score_rows(self, outputs: np.ndarray, rows: np.ndarray) -> float:
        if self.metric.formula is None:
            return self.score(Replay(outputs, self.classes, take(self.given_X, rows)), rows)
        targets, weights = self.truth(rows)
        total = weights.sum()
        return float(self.metric.formula(targets, outputs, weights / total)) if total else np.nan

    def score_folds(self, outputs: list[np.ndarray], splits: Iterable[int]) -> float:
        """Some splits' outputs, pooled. NaN if the metric cannot score them."""
        return self._try_score(np.concatenate(outputs), np.concatenate([self.split(i)[1] for i in splits]))

    def estimate(self, score: float, outputs: np.ndarray, seconds: float) -> Estimate:
        """From the winner's score and outputs on the holdout, within `seconds`."""
        train, test = self.split(HOLDOUT)
        if not self.scores_predictions:
            return Estimate(score, (np.nan, np.nan), np.nan, len(test))
        units = independent_units(test, self.groups, "ordered" in self.profile.meta_features)
        ends = interval(score, lambda some: self._try_score(outputs[some], test[some]), units, self.metric, seconds)
        return Estimate(score, ends, self._try_score(self.baseline_predictions(train, test), test), len(test))

    def _try_score(self, outputs: np.ndarray, rows: np.ndarray) -> float:
        try:
            with quietly():
                return self.score_rows(outputs, rows)
        except Exception:  # such as rows that lack a class, or a scorer that looks inside the model
            return np.nan


def _takes_margins(metric: Metric) -> bool:
    return not metric.named or metric.name in ("roc_auc", "average_precision", "top_k_accuracy")
