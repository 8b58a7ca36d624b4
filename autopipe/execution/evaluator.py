"""The calls that run in a worker. They return an outcome instead of raising."""

import hashlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from scipy.special import softmax
from sklearn.pipeline import Pipeline

from autopipe.data.problem import Problem
from autopipe.execution.cache import FoldCache, Prepared
from autopipe.messages import describe_error
from autopipe.records import HOLDOUT, Outcome, Stage, Status
from autopipe.steps.base import fit_params, fit_rows, take
from autopipe.steps.guards import counted_targets
from autopipe.steps.sampling import sample_rows

_CACHE_BYTES = 200 * 2**20


class StageRows(NamedTuple):
    """A stage's rows, and what goes with those that train."""

    train: np.ndarray
    test: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None

    @property
    def counted_y(self) -> np.ndarray:
        return counted_targets(self.y, self.weights)


class Evaluator:
    """Holds the problem and a cache. Its pipelines take the table as the problem has read it."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.ordered = "ordered" in problem.profile.meta_features
        self.cache = FoldCache(_CACHE_BYTES)

    def evaluate(self, pipeline: Pipeline, stage: Stage, seconds: float | None = None, threads: int = 1) -> Outcome:
        """A model that can stop early gets `seconds` to train."""

        def work() -> Outcome:
            rows = self.rows(stage)
            fold = self.prepare(pipeline.steps[:-1], stage, rows)
            _set_deadline(pipeline[-1], seconds, threads)
            return self.fit_and_score(pipeline[-1], fold, stage, rows)

        return guarded(work)

    def refit(self, pipeline: Any, seconds: float | None, threads: int) -> tuple[Outcome, Any]:
        """Fit on every row, and predict some of them, for the result to be checked."""

        def work() -> Outcome:
            started, problem = time.perf_counter(), self.problem
            _set_deadline(pipeline, seconds, threads)
            fit_rows(pipeline, problem.X, problem.y, problem.weights, problem.groups)
            if threads > 1:
                _set_threads(_stopping_layer(pipeline, "estimator_"), "estimator_", 1)  # it may predict elsewhere
            outputs = self._outputs(pipeline, take(problem.X, problem.checked_rows[1]), problem.counted_y)
            return Outcome("ok", time.perf_counter() - started, predictions=outputs, **_stopping(pipeline))

        outcome = guarded(work)
        return outcome, pipeline if outcome.status == "ok" else None

    def rows(self, stage: Stage) -> StageRows:
        problem = self.problem
        train, test = problem.split(stage.split)
        if stage.rows is not None:
            classify = problem.classes is not None
            train = train[sample_rows(problem.y[train], stage.rows, ordered=self.ordered, classify=classify)]
        return StageRows(train, test, *(take(values, train) for values in (problem.y, problem.weights, problem.groups)))

    def prepare(self, steps: list[tuple[str, Any]], stage: Stage, rows: StageRows) -> Prepared:
        """The fold after these steps, starting from the longest run of them that is cached."""
        keys = [(stage, b"")]
        for _, step in steps:
            keys.append((stage, hashlib.sha256(keys[-1][1] + cloudpickle.dumps(step)).digest()))
        fold = next(filter(None, map(self.cache.get, reversed(keys))), None)
        fold = fold or Prepared(take(self.problem.X, rows.train), take(self.problem.X, rows.test))
        for position in range(len(fold.steps), len(steps)):
            started, (name, step) = time.perf_counter(), steps[position]
            train = step.fit_transform(fold.train, rows.y, **fit_params(step, rows.weights, rows.groups))
            matrices = train, step.transform(fold.test)
            fold = Prepared(*matrices, (*fold.steps, (name, step)), fold.seconds + time.perf_counter() - started)
            self.cache.put(keys[position + 1], fold)
        return fold

    def fit_and_score(self, model: Any, fold: Prepared, stage: Stage, rows: StageRows) -> Outcome:
        started, problem = time.perf_counter(), self.problem
        fit_rows(model, fold.train, rows.y, rows.weights, rows.groups)
        outputs = self._outputs(model, fold.test, rows.counted_y)
        if problem.metric.named or self.is_pooled(stage):
            if "label_metric" in problem.profile.meta_features:
                outputs = _agreeing(outputs, self._votes(model, fold.test))
            score = self.score(outputs, stage)
        else:
            whole = problem.task.pipeline([("read", problem.reader), *fold.steps, ("model", model)], rows.counted_y)
            score = _finite(problem.score(whole, rows.test))
        spent = fold.seconds + time.perf_counter() - started
        return Outcome("ok", spent, score, outputs, fold.seconds, **_stopping(model))

    def is_pooled(self, stage: Stage) -> bool:
        return self.problem.pooled and stage.split != HOLDOUT

    def score(self, outputs: np.ndarray, stage: Stage) -> float:
        """NaN if scores are pooled, since then one fold may be too small to have any."""
        if self.is_pooled(stage):
            return np.nan
        return _finite(self.problem.score_rows(outputs, self.problem.split(stage.split)[1]))

    def _outputs(self, model: Any, X: Any, y_train: np.ndarray) -> np.ndarray:
        classes = self.problem.classes
        if classes is None:
            outputs = np.asarray(model.predict(X), dtype=float).reshape(X.shape[0], 1)
        elif (probabilities := _chances(model, X)) is not None:
            # The training rows of a fold may lack a class.
            outputs = np.zeros((X.shape[0], len(classes)))
            outputs[:, np.searchsorted(classes, model.classes_)] = probabilities
        else:
            outputs = self._votes(model, X)
        if not np.isfinite(outputs).all():
            raise ValueError("The predictions hold NaN or infinity.")
        return self.problem.task.bounded(outputs, y_train)

    def _votes(self, model: Any, X: Any) -> np.ndarray:
        return (np.reshape(model.predict(X), (-1, 1)) == self.problem.classes).astype(float)


def on_evaluator(position: int, method: Callable[..., Any], evaluators: list[Any], *arguments: Any) -> Any:
    return method(evaluators[position], *arguments)


def guarded(work: Callable[[], Outcome]) -> Outcome:
    started = time.perf_counter()
    try:
        return work()
    except Exception as error:
        status: Status = "out_of_memory" if isinstance(error, MemoryError) else "failed"
        return Outcome(status, time.perf_counter() - started, error=describe_error(error))


def probabilities_from(margins: np.ndarray) -> np.ndarray:
    """Not calibrated, but in the margins' order. Large ones are squeezed, so that rounding makes no ties."""
    margins = np.arcsinh(margins.reshape(len(margins), -1))
    return softmax(np.hstack([-margins, margins]) if margins.shape[1] == 1 else margins, axis=1)


def _chances(model: Any, X: Any) -> np.ndarray | None:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    probabilities = probabilities_from(model.decision_function(X)) if hasattr(model, "decision_function") else None
    return probabilities if probabilities is not None and probabilities.shape[1] == len(model.classes_) else None


def _agreeing(outputs: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """A model with a threshold of its own may predict another class than its likeliest."""
    return np.where((outputs.argmax(axis=1) == votes.argmax(axis=1))[:, None], outputs, (outputs + 2 * votes) / 3)


def _finite(score: float) -> float:
    if not np.isfinite(score):
        raise ValueError(f"The score is {score}.")
    return score


def _stopping_layer(model: Any, inner: str) -> Any:
    """The layer that stops early, from inside any pipelines and wrappers."""
    while model is not None and not hasattr(model, "with_rounds"):
        model = model[-1] if isinstance(model, Pipeline) else getattr(model, inner, None)
    return model


def _set_deadline(model: Any, seconds: float | None, threads: int) -> None:
    if seconds is not None and (layer := _stopping_layer(model, "estimator")) is not None:
        layer.set_params(deadline=time.monotonic() + seconds)
        _set_threads(layer, "estimator", threads)


def _set_threads(layer: Any, inner: str, threads: int) -> None:
    # Only with this does LightGBM give the same trees on any number of threads, as the export needs.
    if hasattr(layer, inner) and getattr(layer, inner).get_params().get("deterministic"):
        getattr(layer, inner).set_params(n_jobs=threads)


def _stopping(model: Any) -> dict[str, Any]:
    layer = _stopping_layer(model, "estimator_")
    return {} if layer is None else {"rounds": layer.rounds_, "cut_short": layer.cut_short_}
