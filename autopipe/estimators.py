"""The estimators that users call.

The parts are imported when they are used, so that importing autopipe, or loading a saved
model, costs little more than importing scikit-learn.
"""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from autopipe.records import Task


def _model_has(method: str) -> Any:
    def check(self: "_AutoPipe") -> bool:
        if hasattr(self, "fitted_pipeline_"):
            return hasattr(self.fitted_pipeline_, method)
        return method == "predict_proba" and self._given_task() != "regression"

    return available_if(check)


@dataclass(kw_only=True, eq=False, repr=False)
class _AutoPipe(BaseEstimator):
    max_time_mins: float | None = None
    max_eval_time_mins: float | None = None
    generations: int | None = None
    population_size: int | None = None
    offspring_size: int | None = None
    mutation_rate: float = 0.9
    crossover_rate: float = 0.1
    early_stop: int | None = None
    scoring: Any = None
    cv: Any = None
    config_dict: Any = None
    template: str | None = None
    ensemble_size: int | None = None
    column_kinds: dict[Any, str] | None = None
    n_jobs: int | None = -1
    memory_limit: float | None = None
    random_state: Any = None
    verbosity: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search for a pipeline and refit it on every row, all inside the time budget."""
        started = time.monotonic()
        from autopipe.problem import define_problem
        from autopipe.run.run import run_search
        from autopipe.run.settings import check_settings
        from autopipe.search.budget import Budget
        from autopipe.space import parse_space

        settings = check_settings(self.get_params(deep=False))
        problem = define_problem(
            X,
            y,
            sample_weight,
            groups,
            task=self._given_task(),
            scoring=self.scoring,
            cv=self.cv,
            kinds=self.column_kinds,
            core_seconds=settings.seconds * settings.workers if settings.seconds else 120,
            seed=settings.seed,
        )
        space = parse_space(self.config_dict, self.template, problem.profile)
        result = run_search(problem, space, settings, Budget(settings.seconds, started))
        self._keep(problem, result, space.left_out)
        return self

    def _keep(self, problem: Any, result: Any, left_out: dict[str, str]) -> None:
        from autopipe.output import tables

        self.task_ = problem.profile.task
        self.fitted_pipeline_ = result.pipeline
        self.optimistic_score_ = result.summary.score
        self.constant_score_ = result.summary.constant_score
        self.stop_reason_ = result.summary.stop_reason
        self.leaderboard_ = tables.leaderboard(result.records, result.summary)
        self.evaluated_individuals_ = tables.evaluated_individuals(result.records)
        self.pareto_front_ = result.front
        self.cv_ = problem.folds
        self.column_kinds_ = problem.kinds
        self.operators_left_out_ = left_out
        self.n_features_in_ = len(problem.kinds) or problem.X.shape[1]
        if problem.kinds and all(isinstance(name, str) for name in problem.kinds):
            self.feature_names_in_ = np.array(list(problem.kinds), dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self._summary = result.summary
        self._fitted_front: dict[str, Any] | None = None
        self._training: tuple | None = problem.X, problem.y, problem.weights, problem.groups

    def predict(self, X: Any) -> np.ndarray:
        """Labels as they were given in `y`, or numbers. Columns are matched by name."""
        check_is_fitted(self)
        return self.fitted_pipeline_.predict(X)

    @_model_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """One column for each of `classes_`."""
        check_is_fitted(self)
        return self.fitted_pipeline_.predict_proba(X)

    @_model_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        return self.fitted_pipeline_.decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By `scoring`, or else accuracy or R²."""
        from autopipe.problem.metric import choose_metric
        from autopipe.problem.target import as_column

        check_is_fitted(self)
        y = as_column(y, "y", X, np.shape(X)[0]).to_numpy()
        if self.scoring is None and self.task_ == "classification":
            return float(np.average(self.predict(X) == y, weights=sample_weight))
        metric = choose_metric(self.scoring or "r2", getattr(self, "classes_", None))
        return metric(self.fitted_pipeline_, X, y, sample_weight)

    def export(self, output_file_name: str | os.PathLike[str] = "") -> str | None:
        """Write the model as a Python module that runs without autopipe. With no file name, return the code."""
        from autopipe.output.export import export_code

        check_is_fitted(self)
        code = export_code(self.fitted_pipeline_, self._summary)
        if not output_file_name:
            return code
        Path(output_file_name).write_text(code, encoding="utf-8")
        return None

    @property
    def classes_(self) -> np.ndarray:
        return self.fitted_pipeline_.classes_

    @property
    def pareto_front_fitted_pipelines_(self) -> dict[str, Any]:
        """`pareto_front_`, fitted on first use."""
        from autopipe.run.assembly import fit_behind_reader

        if self._fitted_front is None:
            if self._training is None:
                raise AttributeError(
                    "A saved model has no copy of the training rows. Use pareto_front_fitted_pipelines_ before "
                    "saving, or fit the pipelines in pareto_front_ yourself."
                )
            front = self.pareto_front_.items()
            self._fitted_front = {label: fit_behind_reader(p, *self._training) for label, p in front}
            self._training = None
        return self._fitted_front

    def _given_task(self) -> Task | None:
        raise NotImplementedError

    def __dir__(self) -> list[str]:
        # scikit-learn's notebook display reads every listed attribute, and that one would fit the whole front.
        names = (name for name in object.__dir__(self) if name != "pareto_front_fitted_pipelines_")
        return [name for name in names if hasattr(self, name)]

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_training": None} if "_training" in state else state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        inputs = tags.input_tags
        inputs.sparse = inputs.allow_nan = inputs.string = inputs.categorical = True
        task = getattr(self, "task_", None) or self._given_task()
        if task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class AutoPipe(_AutoPipe):
    """Evolve a scikit-learn pipeline for a raw table: by default for one minute, on all cores.

    It infers classification or regression from `y` and says which in `task_`; `task=` overrides.
    docs/reference.md lists the parameters and the fitted attributes.
    """

    task: Task | None = None

    def _given_task(self) -> Task | None:
        return self.task


class AutoPipeClassifier(_AutoPipe):
    """`AutoPipe` for classification."""

    def _given_task(self) -> Task:
        return "classification"


class AutoPipeRegressor(_AutoPipe):
    """`AutoPipe` for regression."""

    def _given_task(self) -> Task:
        return "regression"
