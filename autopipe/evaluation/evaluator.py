"""The calls that run in a worker. They return an outcome instead of raising."""

import hashlib
import time
from typing import Any

import cloudpickle
import numpy as np
from sklearn.pipeline import Pipeline

from autopipe.evaluation.cache import FoldCache, Prepared
from autopipe.messages import describe_error
from autopipe.problem import Problem
from autopipe.records import Outcome, Stage, Status
from autopipe.steps.base import fit_params, fit_rows, take
from autopipe.steps.sampling import sample_rows

_CACHE_BYTES = 200 * 2**20


class Evaluator:
    """Holds the problem and a cache. Its pipelines take the table as the problem has read it."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.ordered = "ordered" in problem.profile.facts
        self.cache = FoldCache(_CACHE_BYTES)

    def evaluate(self, pipeline: Pipeline, stage: Stage, seconds: float | None = None) -> Outcome:
        """A model that can stop early gets `seconds` to train."""
        started = time.perf_counter()
        try:
            return self._evaluate(pipeline, stage, seconds)
        except Exception as error:
            return _failure(error, started)

    def refit(self, pipeline: Any, seconds: float | None, threads: int) -> tuple[Outcome, Any]:
        """Fit on every row, and check that the result predicts."""
        started, problem = time.perf_counter(), self.problem
        try:
            _set_deadline(pipeline, seconds, threads)
            fit_rows(pipeline, problem.X, problem.y, problem.weights, problem.groups)
            self._outputs(pipeline, problem.X[:5])
        except Exception as error:
            return _failure(error, started), None
        return Outcome("ok", time.perf_counter() - started, **_stopping(pipeline)), pipeline

    def _evaluate(self, pipeline: Pipeline, stage: Stage, seconds: float | None) -> Outcome:
        problem = self.problem
        train, test = problem.folds[stage.split]
        if stage.rows is not None:
            classify = problem.classes is not None
            train = train[sample_rows(problem.y[train], stage.rows, ordered=self.ordered, classify=classify)]
        y, weights, groups = (take(values, train) for values in (problem.y, problem.weights, problem.groups))

        keys = [(stage, b"")]
        for _, step in pipeline.steps[:-1]:
            keys.append((stage, hashlib.sha256(keys[-1][1] + cloudpickle.dumps(step)).digest()))
        fold = next(filter(None, map(self.cache.get, reversed(keys))), None)
        fold = fold or Prepared(take(problem.X, train), take(problem.X, test))
        for position in range(len(fold.steps), len(pipeline) - 1):
            started, (name, step) = time.perf_counter(), pipeline.steps[position]
            matrices = step.fit_transform(fold.train, y, **fit_params(step, weights, groups)), step.transform(fold.test)
            fold = Prepared(*matrices, (*fold.steps, (name, step)), fold.seconds + time.perf_counter() - started)
            self.cache.put(keys[position + 1], fold)

        started, (name, model) = time.perf_counter(), pipeline.steps[-1]
        _set_deadline(model, seconds)
        fit_rows(model, fold.train, y, weights, groups)
        outputs = self._outputs(model, fold.test)
        gave_scores = problem.metric_reads_probabilities and hasattr(model, "predict_proba")
        if problem.metric.named and (problem.classes is None or gave_scores):
            score = problem.score_outputs(outputs, stage.split)
        elif problem.metric.named:
            score = problem.metric(model, fold.test, problem.y[test], take(problem.weights, test))
        else:
            score = problem.score(Pipeline([("read", problem.reader), *fold.steps, (name, model)]), stage.split)
        if not np.isfinite(score):
            raise ValueError(f"The score is {score}.")
        spent = fold.seconds + time.perf_counter() - started
        return Outcome("ok", spent, score, outputs, fold.seconds, **_stopping(model))

    def _outputs(self, model: Any, X: Any) -> np.ndarray:
        classes = self.problem.classes
        if classes is None:
            outputs = np.asarray(model.predict(X), dtype=float).reshape(X.shape[0], 1)
        elif hasattr(model, "predict_proba"):
            # The training rows of a fold may lack a class.
            outputs = np.zeros((X.shape[0], len(classes)))
            outputs[:, np.searchsorted(classes, model.classes_)] = model.predict_proba(X)
        else:
            outputs = (np.reshape(model.predict(X), (-1, 1)) == classes).astype(float)
        if not np.isfinite(outputs).all():
            raise ValueError("The predictions hold NaN or infinity.")
        return outputs


def _failure(error: Exception, started: float) -> Outcome:
    status: Status = "out_of_memory" if isinstance(error, MemoryError) else "failed"
    return Outcome(status, time.perf_counter() - started, error=describe_error(error))


def _stopping_layer(model: Any, inner: str) -> Any:
    """The layer that stops early, from inside any pipelines and wrappers."""
    while model is not None and not hasattr(model, "with_rounds"):
        model = model[-1] if isinstance(model, Pipeline) else getattr(model, inner, None)
    return model


def _set_deadline(model: Any, seconds: float | None, threads: int = 1) -> None:
    if seconds is not None and (layer := _stopping_layer(model, "estimator")) is not None:
        layer.set_params(deadline=time.monotonic() + seconds)
        # Only with this does LightGBM give the same trees on any number of threads, as the export needs.
        if layer.get_params().get("estimator__deterministic"):
            layer.set_params(estimator__n_jobs=threads)


def _stopping(model: Any) -> dict[str, Any]:
    layer = _stopping_layer(model, "estimator_")
    return {} if layer is None else {"rounds": layer.rounds_, "cut_short": layer.cut_short_}
