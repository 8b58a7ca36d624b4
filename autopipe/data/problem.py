"""The checked data, its folds and its metric."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from autopipe.data.folds import Split, are_ordered
from autopipe.data.holdout import independent_units, interval
from autopipe.data.metric import Metric
from autopipe.data.replay import Replay
from autopipe.data.task import Classification, Steps, Task
from autopipe.fingerprints import fingerprint
from autopipe.messages import quietly
from autopipe.records import HOLDOUT, Estimate, Objective, Profile, State, Summary, Timeline
from autopipe.steps import Preprocessed, ReadTable
from autopipe.steps.base import take
from autopipe.steps.cells import Spelling
from autopipe.steps.frames import Table
from autopipe.steps.guards import counted_targets
from autopipe.steps.reading import CATEGORY, DATE, TEXT, kind_of, width_of
from autopipe.steps.sampling import random_rows

_OWN_CODE = ("metric", "preprocessor")
_CHECKED_ROWS = 300
_LATEST_CHECKED_ROWS = 20
_MANY_LEVELS = 100
_STEPS_VERSION = 4  # raise it when a pipeline's score changes, so that stored searches score theirs again


@dataclass(frozen=True)
class Problem:
    """All that a worker needs to fit and score a candidate. With a time column, the rows are sorted by it."""

    X: (
        pd.DataFrame | sparse.csr_matrix
    )  # as `reader` gives it; reading learns nothing, so it is done once for all folds
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None  # of rows that stay on one side of every split: the user's, and copies
    task: Task
    reader: BaseEstimator
    kinds: dict[Hashable, str]
    metric: Metric
    given_X: Table | None  # kept only for the user's own scorer or pipeline, which may read it
    target_name: Hashable = None
    target_spelling: Spelling | None = None
    has_own_groups: bool = False
    copied_rows: int = 0
    copies_reader: BaseEstimator | None = None
    encoding: dict[str, object] = field(default_factory=dict)  # parameters of TableEncoder that name columns
    time_reader: ReadTable | None = None  # of the time column alone
    timeline: Timeline | None = None
    order: np.ndarray | None = None  # each row's position before they were sorted by time
    preprocessor: Preprocessed | None = None
    preview: pd.DataFrame | sparse.csr_matrix | None = None  # if X is as given: a sample as pipelines get it
    task_was_guessed: bool = False
    converted: tuple[Hashable, ...] = ()  # the columns that did not come as numbers
    folds: list[Split] = field(default_factory=list)
    holdout: Split | None = None
    pooled: bool = False  # the metric is computed once, on all folds' predictions
    baseline_score: float = np.nan
    scoring_seconds: float = 0.0  # for one fold
    metric_reads_probabilities: bool = False
    scores_predictions: bool = True  # the metric needs no more than stored predictions

    @property
    def width(self) -> int:
        """About how many features a model gets."""
        X = self._model_input
        if sparse.issparse(X):
            return max(1, X.nnz // X.shape[0])
        return sum(map(width_of, X.dtypes))

    @property
    def search_rows(self) -> np.ndarray:
        """The rows that are not held out."""
        return self.holdout[0] if self.holdout else np.arange(len(self.y))

    @property
    def is_ordered(self) -> bool:
        return "ordered" in self.profile.meta_features

    @cached_property
    def y_true(self) -> np.ndarray:
        """`y`, with classes as their positions."""
        return self.task.encode(self.y)

    @property
    def counted_y(self) -> np.ndarray:
        """`y`, without the rows that weigh nothing."""
        return counted_targets(self.y, self.weights)

    @property
    def objective(self) -> Objective:
        return self.task.loss.objective(self.y_true)

    @cached_property
    def checked_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Some validation rows to check a refit on: their places among all folds' in turn, and their positions."""
        validation = np.concatenate([test for _, test in self.folds])
        places = np.arange(len(validation))
        if self.is_ordered:  # a model that favours recent rows may well fit all but the latest poorly
            places = np.argsort(validation, kind="stable")[-max(_LATEST_CHECKED_ROWS, len(self.y) // 50) :]
        places = places[random_rows(len(places), _CHECKED_ROWS)]
        return places, validation[places]

    @cached_property
    def profile(self) -> Profile:
        X, task = self._model_input, self.task
        is_sparse = sparse.issparse(X)
        kinds = set() if is_sparse else set(map(kind_of, X.dtypes))
        has_time = self.timeline is not None and self.timeline.time_column is not None
        meta_features = {
            "sparse": is_sparse,
            "signed": is_sparse and (X.data < 0).any(),
            "categories": CATEGORY in kinds,
            "text": TEXT in kinds,
            "levels": has_time or bool(kinds & {CATEGORY, DATE, TEXT}),
            "many_levels": TEXT in kinds or (CATEGORY in kinds and _most_levels(X) > _MANY_LEVELS),
            "time": has_time,
            "weights": self.weights is not None,
            "groups": self.has_own_groups,
            "ordered": are_ordered(self.folds),
            "positive_target": not task.has_classes and self.y.min() > 0,
            "preprocessed": self.preprocessor is not None,
            "odd_labels": isinstance(task, Classification) and task.has_odd_labels,
            "label_metric": task.has_classes and not self.metric_reads_probabilities,
            "probability_metric": self.metric_reads_probabilities and not self.metric.takes_margins,
            "own_objective": self.objective != Objective(),
        }
        return Profile(
            task=task.name,
            rows=len(self.y),
            width=self.width,
            n_outputs=task.n_outputs,
            columns=() if is_sparse or self.preprocessor is not None else tuple(X.columns.tolist()),
            given_columns=tuple(self.kinds),
            meta_features=frozenset(name for name, holds in meta_features.items() if holds),
        )

    def fingerprint(self) -> str:
        """Hash all that a score depends on, besides the pipeline."""
        metric = [self.metric.name, self.metric.pos_label] if self.metric.named else self.metric.scorer
        data = self.X, self.y_true, self.weights, self.groups
        steps = self.preprocessor, self.encoding, self.timeline, self.task.bounds, self.task.trend, repr(self.task.loss)
        return fingerprint(_STEPS_VERSION, *data, self.folds, self.holdout, metric, self.pooled, *steps)

    def holdout_fingerprint(self) -> str | None:
        if self.holdout is None:
            return None
        return fingerprint(take(self.X, self.holdout[1]), self.y_true[self.holdout[1]])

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
            timeline=self.timeline,
            weighted=self.weights is not None,
            grouped=self.groups is not None,
            copied_rows=self.copied_rows,
            copies_reader=self.copies_reader,
        )

    def given_folds(self) -> list[Split]:
        """Give the folds as positions in the user's X."""
        if self.order is None:
            return self.folds
        return [(self.order[train], self.order[test]) for train, test in self.folds]

    def split(self, number: int) -> Split:
        return self.holdout if number == HOLDOUT and self.holdout else self.folds[number]

    def guarded(self, steps: Steps, sharpness: float | None = None) -> Pipeline:
        """Chain steps that are fitted on every row, with their guards."""
        return self.task.pipeline(steps, self.counted_y, sharpness)

    def baseline_predictions(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        prediction = self.task.baseline_prediction(self.y_true[train], take(self.weights, train))
        return np.tile(prediction, (len(test), 1))

    def y_true_and_weights(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.y_true[rows], np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def score_model(self, model: BaseEstimator, rows: np.ndarray) -> float:
        """Score a model that takes the table as the user gave it."""
        X = model.X if isinstance(model, Replay) else take(self.given_X, rows)
        return self.metric(model, X, self.y[rows], take(self.weights, rows))

    def score_rows(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        """Score the stored predictions for some rows."""
        if self.metric.formula is None:
            return self.score_model(Replay(predictions, self.task.classes, take(self.given_X, rows)), rows)
        y_true, weights = self.y_true_and_weights(rows)
        total = weights.sum()
        return float(self.metric.formula(y_true, predictions, weights / total)) if total else np.nan

    def score_folds(self, predictions: list[np.ndarray], splits: Iterable[int]) -> float:
        """Score some splits' predictions together. The result is NaN if the metric cannot."""
        rows = np.concatenate([self.split(number)[1] for number in splits])
        return self.try_score(np.concatenate(predictions), rows)

    def estimate(self, score: float, predictions: np.ndarray, seconds: float) -> Estimate:
        """Put an interval and the baseline beside a score on the holdout, within `seconds`."""
        train, test = self.split(HOLDOUT)
        if not self.scores_predictions:
            return Estimate(score, (np.nan, np.nan), np.nan, len(test))
        units = independent_units(test, self.groups, self.is_ordered)
        ends = interval(score, lambda some: self.try_score(predictions[some], test[some]), units, self.metric, seconds)
        return Estimate(score, ends, self.try_score(self.baseline_predictions(train, test), test), len(test))

    @property
    def _model_input(self) -> pd.DataFrame | sparse.csr_matrix:
        """A table like those that pipelines get."""
        return self.X if self.preview is None else self.preview

    def try_score(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        """Score the stored predictions for some rows. The result is NaN if the metric cannot."""
        try:
            with quietly():
                return self.score_rows(predictions, rows)
        except Exception:  # such as rows that lack a class, or a scorer that looks inside the model
            return np.nan

    def __getstate__(self) -> State:
        # The user's code may be a lambda, and the rest is best left to joblib, which maps arrays to memory.
        return vars(self) | {name: cloudpickle.dumps(getattr(self, name)) for name in _OWN_CODE}

    def __setstate__(self, state: State) -> None:
        vars(self).update(state | {name: cloudpickle.loads(state[name]) for name in _OWN_CODE})


def _most_levels(X: pd.DataFrame) -> int:
    return max(len(dtype.categories) for dtype in X.dtypes if kind_of(dtype) is CATEGORY)
