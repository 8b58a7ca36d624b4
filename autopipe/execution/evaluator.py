"""The calls that run in a worker. They return an outcome instead of raising."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cloudpickle
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from autopipe.data.problem import Problem
from autopipe.data.task import Classification, Steps
from autopipe.execution.cache import FoldCache, Prepared
from autopipe.messages import describe_error
from autopipe.records import HOLDOUT, Outcome, Stage, Status
from autopipe.steps.base import Matrix, fit_params, fit_rows, take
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
    """Fit and score pipelines that take the table as the problem has read it. Each worker has a copy."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.ordered = problem.is_ordered
        self.cache: FoldCache = FoldCache(_CACHE_BYTES)

    def evaluate(self, pipeline: Pipeline, stage: Stage, seconds: float | None = None, threads: int = 1) -> Outcome:
        """Fit on a stage's training rows and score the others. A model that stops early gets `seconds` to train."""

        def work() -> Outcome:
            rows = self.rows(stage)
            fold = self.prepare(pipeline.steps[:-1], stage, rows)
            _set_deadline(pipeline[-1], seconds, threads)
            return self.fit_and_score(pipeline[-1], fold, stage, rows)

        return outcome_of(work)

    def refit(self, pipeline: Pipeline, seconds: float | None, threads: int) -> tuple[Outcome, Pipeline | None]:
        """Fit on every row, and predict some of them, for the result to be checked."""
        problem = self.problem

        def work() -> Outcome:
            started = time.perf_counter()
            _set_deadline(pipeline, seconds, threads)
            fit_rows(pipeline, problem.X, problem.y, problem.weights, problem.groups)
            if threads > 1:
                _set_threads(_stopping_layer(pipeline, "estimator_"), "estimator_", 1)  # it may predict elsewhere
            predictions = self._predict(pipeline, take(problem.X, problem.checked_rows[1]), problem.counted_y)
            return _with_rounds(Outcome("ok", time.perf_counter() - started, predictions=predictions), pipeline)

        outcome = outcome_of(work)
        return outcome, pipeline if outcome.status == "ok" else None

    def rows(self, stage: Stage) -> StageRows:
        problem = self.problem
        train, test = problem.split(stage.split)
        if stage.rows is not None:
            sample = sample_rows(problem.y[train], stage.rows, ordered=self.ordered, classify=problem.task.has_classes)
            train = train[sample]
        return StageRows(train, test, problem.y[train], take(problem.weights, train), take(problem.groups, train))

    def prepare(self, steps: Steps, stage: Stage, rows: StageRows) -> Prepared:
        """Give the fold after these steps, starting from the longest run of them that is cached."""
        keys = [(stage, b"")]
        for _, step in steps:
            keys.append((stage, hashlib.sha256(keys[-1][1] + cloudpickle.dumps(step)).digest()))
        fold = next(filter(None, map(self.cache.get, reversed(keys))), None)
        fold = fold or Prepared(take(self.problem.X, rows.train), take(self.problem.X, rows.test))
        for position in range(len(fold.steps), len(steps)):
            started = time.perf_counter()
            name, step = steps[position]
            train = step.fit_transform(fold.train, rows.y, **fit_params(step, rows.weights, rows.groups))
            test = step.transform(fold.test)
            fold = Prepared(train, test, (*fold.steps, (name, step)), fold.seconds + time.perf_counter() - started)
            self.cache.put(keys[position + 1], fold)
        return fold

    def fit_and_score(self, model: BaseEstimator, fold: Prepared, stage: Stage, rows: StageRows) -> Outcome:
        started = time.perf_counter()
        problem = self.problem
        fit_rows(model, fold.train, rows.y, rows.weights, rows.groups)
        predictions = self._predict(model, fold.test, rows.counted_y)
        if problem.metric.named or self._is_pooled(stage):
            if isinstance(problem.task, Classification) and not problem.metric_reads_probabilities:
                predictions = _agreeing(predictions, problem.task.indicators(model.predict(fold.test)))
            score = self.score(predictions, stage)
        else:  # the user's scorer gets the whole model, and the table as it was given
            whole = problem.task.pipeline([("read", problem.reader), *fold.steps, ("model", model)], rows.counted_y)
            score = _finite(problem.score_model(whole, rows.test))
        seconds = fold.seconds + time.perf_counter() - started
        return _with_rounds(Outcome("ok", seconds, score, predictions, fold.seconds), model)

    def score(self, predictions: np.ndarray, stage: Stage) -> float:
        """Score a stage's predictions. If scores are pooled this is NaN, since one fold may be too small for any."""
        if self._is_pooled(stage):
            return np.nan
        return _finite(self.problem.score_rows(predictions, self.problem.split(stage.split)[1]))

    def _is_pooled(self, stage: Stage) -> bool:
        return self.problem.pooled and stage.split != HOLDOUT

    def _predict(self, model: BaseEstimator, X: Matrix, y_train: np.ndarray) -> np.ndarray:
        predictions = self.problem.task.predict(model, X)
        if not np.isfinite(predictions).all():
            raise ValueError("The predictions hold NaN or infinity.")
        return self.problem.task.bounded(predictions, y_train)


class WorkerCall(NamedTuple):
    """What a pool is given to run."""

    function: Callable[..., object]
    arguments: tuple


def worker_call(evaluator: int, method: Callable[..., object], *arguments: object) -> WorkerCall:
    """Describe a call of a method, on one of the evaluators that the workers hold."""
    return WorkerCall(partial(_call_evaluator, evaluator, method), arguments)


def _call_evaluator(
    position: int, method: Callable[..., object], evaluators: list[Evaluator], *arguments: object
) -> object:
    return method(evaluators[position], *arguments)


def outcome_of(work: Callable[[], Outcome]) -> Outcome:
    """Run `work`, and turn any error into an outcome."""
    started = time.perf_counter()
    try:
        return work()
    except Exception as error:
        status: Status = "out_of_memory" if isinstance(error, MemoryError) else "failed"
        return Outcome(status, time.perf_counter() - started, error=describe_error(error))


def _agreeing(probabilities: np.ndarray, indicators: np.ndarray) -> np.ndarray:
    """Make the predicted class the likeliest. A model with a threshold of its own may predict another."""
    agrees = probabilities.argmax(axis=1) == indicators.argmax(axis=1)
    return np.where(agrees[:, None], probabilities, (probabilities + 2 * indicators) / 3)


def _finite(score: float) -> float:
    if not np.isfinite(score):
        raise ValueError(f"The score is {score}.")
    return score


def _stopping_layer(model: BaseEstimator, inner: str) -> BaseEstimator | None:
    """Find the layer that stops early, inside any pipelines and the wrappers that hold it as `inner`."""
    while model is not None and not hasattr(model, "with_rounds"):
        model = model[-1] if isinstance(model, Pipeline) else getattr(model, inner, None)
    return model


def _set_deadline(model: BaseEstimator, seconds: float | None, threads: int) -> None:
    layer = _stopping_layer(model, "estimator")
    if seconds is not None and layer is not None:
        layer.set_params(deadline=time.monotonic() + seconds)
        _set_threads(layer, "estimator", threads)


def _set_threads(layer: BaseEstimator | None, inner: str, threads: int) -> None:
    booster = getattr(layer, inner, None)
    # Only with this does LightGBM give the same trees on any number of threads, as the export needs.
    if booster is not None and booster.get_params().get("deterministic"):
        booster.set_params(n_jobs=threads)


def _with_rounds(outcome: Outcome, model: BaseEstimator) -> Outcome:
    """Add how long the model trained, if it stops early."""
    layer = _stopping_layer(model, "estimator_")
    return outcome if layer is None else replace(outcome, rounds=layer.rounds_, cut_short=layer.cut_short_)
