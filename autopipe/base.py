"""What `AutoPipe` and `GeneticSelector` share: parameters, the outline of `fit`, predictions and the export.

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
    def check(self: "Searcher") -> bool:
        if hasattr(self, "fitted_pipeline_"):
            return hasattr(self.fitted_pipeline_, method)
        return self._will_have(method)

    return available_if(check)


@dataclass(kw_only=True, eq=False, repr=False)
class Searcher(BaseEstimator):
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
        from autopipe.problem import Training
        from autopipe.run.fitting import fit

        params = self.get_params(deep=False) | {"task": self._given_task()}
        training = Training(X, y, sample_weight, groups)
        self._keep(fit(self._optimizer(), params, training, getattr(self, "_snapshot", None), started))
        return self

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
        check_is_fitted(self)
        return self.fitted_pipeline_.decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By `scoring`, or else accuracy or R²."""
        from autopipe.problem.metric import choose_metric
        from autopipe.problem.target import as_column

        check_is_fitted(self)
        y = as_column(y, "y", X, X.shape[0] if hasattr(X, "shape") else len(np.asarray(X, dtype=object))).to_numpy()
        if self.scoring is None and self.task_ == "classification":
            return float(np.average(self.predict(X) == y, weights=sample_weight))
        metric = choose_metric(self.scoring or "r2", getattr(self, "classes_", None), self.pos_label)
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

    def _keep(self, result: Any) -> None:
        from autopipe.output import tables

        problem, summary = result.optimizer.problem, result.winner.summary
        self.task_ = problem.task
        self.fitted_pipeline_ = result.winner.pipeline
        self.optimistic_score_ = summary.score
        self.constant_score_ = summary.constant_score
        self.holdout_score_ = summary.holdout and summary.holdout.score
        self.holdout_interval_ = summary.holdout and summary.holdout.interval
        self.holdout_constant_score_ = summary.holdout and summary.holdout.constant_score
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

    def _optimizer(self) -> Any:
        raise NotImplementedError

    def _given_task(self) -> Task | None:
        raise NotImplementedError

    def _will_have(self, method: str) -> bool:
        """Before `fit`."""
        return method == "predict_proba" and self._given_task() != "regression"

    def _tag_task(self, tags: Tags, task: Task | None) -> None:
        if task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()

    def __getstate__(self) -> dict[str, Any]:
        """A saved model has no training rows, and the search's state only if it may go on."""
        state = super().__getstate__()
        dropped = ["_training"] if self.warm_start else ["_training", "_snapshot"]
        return state | {name: None for name in dropped if name in state}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        inputs = tags.input_tags
        inputs.sparse = inputs.allow_nan = inputs.string = inputs.categorical = True
        return tags
