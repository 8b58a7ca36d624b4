"""What `AutoPipe` and `GeneticSelector` share: parameters, the outline of `fit`, predictions and the export.

The parts are imported when they are used, so that importing autopipe, or loading a saved
model, costs little more than importing scikit-learn.
"""

import gc
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from autopipe.migrations.pickles import RenamedAttributes
from autopipe.records import TaskName


def _as_in_the_workers() -> Any:
    """The steps were fitted on arrays, whatever output the user's process asks of transformers."""
    return config_context(transform_output="default")


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause the garbage collector. Imports make many objects and no garbage, so it would only slow them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def model_has(method: str) -> Any:
    def check(self: "BaseSearch") -> bool:
        if hasattr(self, "fitted_pipeline_"):
            return hasattr(self.fitted_pipeline_, method)
        return self._will_have(method)

    return available_if(check)


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSearch(RenamedAttributes, BaseEstimator):
    max_time_mins: float | None = None
    max_eval_time_mins: float | None = None
    generations: int | None = None
    population_size: int | None = None
    early_stop: int | None = None
    scoring: Any = None
    pos_label: Any = None
    cv: Any = None
    holdout: float | None = None
    time_column: Any = None
    column_kinds: dict[Any, str] | None = None
    spelling: Mapping[str, str | bool] | None = None
    target_bounds: str | tuple[float | None, float | None] | None = "auto"
    callbacks: Any = None
    periodic_checkpoint_folder: str | os.PathLike[str] | None = None
    warm_start: bool = False
    n_jobs: int | None = -1
    use_dask: bool = False
    memory_limit: float | None = None
    random_state: Any = None
    verbosity: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, and refit the winner on every row, all inside any time budget."""
        started = time.monotonic()
        with _collector_paused():
            from autopipe.data.define import Training
            from autopipe.run.afterwards import sample_of
            from autopipe.run.fitting import fit

            optimizer = self._optimizer()
        training = Training(X, y, sample_weight, groups)
        self._keep(fit(optimizer, self._params(training), training, getattr(self, "_snapshot", None), started))
        self._sample = sample_of(X)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Labels as they were given in `y`, or numbers. Columns are matched by name."""
        return self._answer("predict", X)

    @model_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """One column for each of `classes_`."""
        return self._answer("predict_proba", X)

    @model_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        return self._answer("decision_function", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By `scoring`, or else accuracy or R²."""
        from autopipe.data.metric import choose_metric
        from autopipe.data.target import as_column, read_amounts
        from autopipe.steps.frames import as_frame

        check_is_fitted(self)
        column = as_column(y, "y", X, X.shape[0] if hasattr(X, "shape") else len(as_frame(X)))
        if self.task_ == "regression" and column.dtype.kind not in "biuf":
            column = read_amounts(column, self._summary.target_spelling)
        y = column.to_numpy()
        if self.task_ == "classification" and not column.isin(self.classes_).any():
            raise ValueError(
                f"fit saw none of the classes in y, such as {y.tolist()[0]!r}. If this is cross-validation of sorted "
                "rows, its folds were not stratified, since AutoPipe learns its task only in fit. "
                "Use AutoPipeClassifier, or pass task='classification'."
            )
        if self._scoring() is None and self.task_ == "classification":
            return float(np.average(self.predict(X) == y, weights=sample_weight))
        metric = choose_metric(self._scoring() or "r2", getattr(self, "classes_", None), self.pos_label)
        with _as_in_the_workers():
            return metric(self.fitted_pipeline_, X, y, sample_weight)

    def export(self, output_file_name: str | os.PathLike[str] = "", *, row: int | str | None = None) -> str | None:
        """Write the model as a Python module that runs without autopipe. With no file name, return the code.

        `row` picks another: a position or label in `leaderboard_`, or "simplest" of those that tie with the best.
        """
        return self._deliver(self._code(row), output_file_name)

    def report(self, output_file_name: str | os.PathLike[str] = "", X: Any = None) -> str | None:
        """Write one self-contained HTML page about the search. With no file name, return it.

        A saved model has no training rows, so it needs `X` to show the columns' importances.
        """
        from autopipe.report import report_page

        check_is_fitted(self)
        return self._deliver(report_page(self, X), output_file_name)

    @property
    def classes_(self) -> np.ndarray:
        return self.fitted_pipeline_.classes_

    @property
    def target_bounds_(self) -> tuple[float, float] | None:
        """The lowest and highest prediction that a regression gives. None for classes, or if they are switched off."""
        return self._summary.target_range

    def _answer(self, method: str, X: Any) -> np.ndarray:
        check_is_fitted(self)
        with _as_in_the_workers():
            return getattr(self.fitted_pipeline_, method)(X)

    def _keep(self, result: Any) -> None:
        from autopipe.inspection import tables
        from autopipe.run.afterwards import diagnostics_of

        problem, summary = result.optimizer.problem, result.winner.summary
        self.task_ = problem.task.name
        self.fitted_pipeline_ = result.winner.pipeline
        self.optimistic_score_ = summary.score
        self.constant_score_ = summary.baseline_score
        self.holdout_score_ = summary.holdout and summary.holdout.score
        self.holdout_interval_ = summary.holdout and summary.holdout.interval
        self.holdout_constant_score_ = summary.holdout and summary.holdout.baseline_score
        self.pos_label_ = summary.pos_label
        self.stop_reason_ = summary.stop_reason
        self.leaderboard_ = tables.leaderboard(result.records, summary, result.optimizer.noun)
        self.cv_ = problem.given_folds()
        self.column_kinds_ = problem.kinds
        self.n_features_in_ = len(problem.kinds) or problem.X.shape[1]
        if problem.kinds and all(isinstance(name, str) for name in problem.kinds):
            self.feature_names_in_ = np.array(list(problem.kinds), dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self._summary = summary
        self._snapshot = result.snapshot
        self._recipes = result.recipes
        self._diagnostics = diagnostics_of(result.winner, problem)

    def _scoring(self) -> Any:
        return self.scoring

    def _params(self, training: Any) -> dict[str, Any]:
        """With the settings that only the TPOT classes change."""
        params = {field.name: getattr(self, field.name) for field in fields(self)}
        return params | {
            "task": self._given_task(),
            "scoring": self._scoring(),
            "literal": False,
            "tune_predictions": True,
            "log": None,
        }

    def _code(self, row: int | str | None) -> str:
        from autopipe.export.code import export_code

        check_is_fitted(self)
        if row is None:
            return export_code(self.fitted_pipeline_, self._summary)
        from autopipe.run.afterwards import rebuilt_row

        return export_code(*rebuilt_row(row, self.leaderboard_, self._recipes, self._summary, self._optimizer()))

    def _deliver(self, text: str, file_name: str | os.PathLike[str]) -> str | None:
        if not file_name:
            return text
        Path(file_name).write_text(text, encoding="utf-8", errors="backslashreplace")
        return None

    def _html_repr(self) -> str:
        """What a notebook shows."""
        if not hasattr(self, "_recipes"):
            return BaseEstimator._html_repr(self)
        from autopipe.report import notebook_summary

        return notebook_summary(self)

    def _optimizer(self) -> Any:
        raise NotImplementedError

    def _given_task(self) -> TaskName | None:
        raise NotImplementedError

    def _will_have(self, method: str) -> bool:
        """Before `fit`."""
        return method == "predict_proba" and self._given_task() != "regression"

    def _tag_task(self, tags: Tags, task: TaskName | None) -> None:
        if task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()

    def __getstate__(self) -> dict[str, Any]:
        """A saved model has no training rows, and the search's state only if it may go on."""
        state = super().__getstate__()
        dropped = ["_training", "_sample", *([] if self.warm_start else ["_snapshot"])]
        return state | {name: None for name in dropped if name in state}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        inputs = tags.input_tags
        inputs.sparse = inputs.allow_nan = inputs.string = inputs.categorical = True
        return tags
