"""What `AutoPipe` and `GeneticSelector` share: the outline of `fit`, and predictions.

The parts are imported when they are used, so that importing autopipe, or loading a saved
model, costs little more than importing scikit-learn.
"""

import gc
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from autopipe.engine.budget import Budget
from autopipe.engine.interrupts import InterruptedTwice
from autopipe.engine.tuning import Tuning
from autopipe.handover import Handover
from autopipe.judging import Judging
from autopipe.messages import recorded_warnings
from autopipe.migrations.pickles import RenamedAttributes
from autopipe.parameters import Scoring, SearchParameters
from autopipe.records import State

if TYPE_CHECKING:
    from autopipe.data.define import Training
    from autopipe.engine.context import FitContext
    from autopipe.engine.snapshot import Snapshot
    from autopipe.ensemble.fitting import SearchResult
    from autopipe.execution import WarmWorkers
    from autopipe.steps.frames import Table


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector. Imports make many objects and no garbage, so it would only slow them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def model_has(method: str) -> Callable[[Callable], Callable]:
    """Offer a method only if the fitted model has it, or before `fit` if it may."""

    def check(self: "BaseSearch") -> bool:
        if hasattr(self, "fitted_pipeline_"):
            return hasattr(self.fitted_pipeline_, method)
        return self._will_have(method)

    return available_if(check)


class BaseSearch(SearchParameters, RenamedAttributes, Judging, Handover):
    """A search that ends in a fitted model. A subclass says what is searched for, in `_search`.

    Attributes
    ----------
    task_ : str
        "classification" or "regression".
    classes_ : ndarray
        The labels, in sorted order.
    pos_label_ : label or None
        The class that the metric is about, if it has one.
    column_kinds_ : dict
        What each column was taken for.
    n_features_in_, feature_names_in_ : int, ndarray
        The number of X's columns, and their names if all are strings.
    fitted_pipeline_ : Pipeline
        The final model, which takes the raw table.
    target_bounds_ : (float, float) or None
        The lowest and highest prediction of a regression.
    horizon_ : float or None
        With a time column: how far ahead the folds looked, in its units or in days.
    entities_ : list
        The columns that were taken to tell whose row it is, such as a shop's or a patient's.
    optimistic_score_, constant_score_ : float
        The final model's mean score on the folds, which the search chose by, and that
        of the baseline, which ignores X.
    holdout_score_, holdout_interval_, holdout_constant_score_ : float, (float, float), float
        With `holdout`: the honest score, its 95% interval, and the baseline's. Otherwise None.
    leaderboard_ : DataFrame
        A row for each candidate, best first. Its `status` is "ok" (it finished every
        fold), "dropped" (it lost its race), "unfinished" (the search ended first),
        "failed", "timed_out", "crashed" or "out_of_memory".
    cv_ : list of (ndarray, ndarray)
        The folds, as row positions, for `cross_val_score(edited, X, y, cv=model.cv_)`.
    stop_reason_ : str
        Why the search ended.
    warnings_ : list of str
        The warnings that `fit` gave.
    feature_importances_ : Series
        Each column's share of the loss that shuffling it adds, on rows that the model
        did not train on. It is measured on first use, or when the model is saved.
    oof_predictions_, holdout_predictions_ : DataFrame or None
        What the final model predicts for the folds' validation rows and for the
        holdout, when it is trained without them. The index has their positions in X.
    terms_, intercept_ : dict, float or Series
        Only if the final model is one additive model: its whole content.
    """

    _tuning: ClassVar[Tuning] = Tuning()

    def fit(
        self, X: "Table", y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Search, and refit the best model on every row, all inside any time budget.

        Parameters
        ----------
        X : DataFrame, array, sparse matrix, Polars or Arrow table, or list of dicts
            The raw table. Strings, dates and missing values are fine.
        y : array-like
            Labels or numbers, one for each row. `AutoPipe` also takes a column for each
            of several targets.
        sample_weight : array-like or None, default=None
            They reach training, scoring and the refit. Only their ratios matter: those
            above zero are scaled to a mean of one.
        groups : array-like or None, default=None
            A group stays on one side of every split, unless your own `cv` parts it, which
            gets a warning, or most groups last through the time order.

        Returns
        -------
        self
        """
        started = time.monotonic()
        with collector_paused():
            from autopipe.data.define import Training

        try:
            with recorded_warnings():
                params = self._resolved_parameters(X)
                params._check_parameters()
                self._fit(Training(X, y, sample_weight, groups), params, Budget(params._seconds(), started))
        except InterruptedTwice:
            raise KeyboardInterrupt from None
        return self

    def predict(self, X: "Table") -> np.ndarray:
        """Predict each row's target.

        Parameters
        ----------
        X : table
            Columns are matched by name, and only those in `selected_columns_` are needed.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
            Labels as they were given in `y`, or numbers.
        """
        return self._predict("predict", X)

    @model_has("predict_proba")
    def predict_proba(self, X: "Table") -> np.ndarray:
        """Predict each class's probability. The method exists if the model has it, as the presets' always do.

        Parameters
        ----------
        X : table
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A column for each of `classes_`. For several targets, a list of such arrays.
        """
        return self._predict("predict_proba", X)

    @model_has("decision_function")
    def decision_function(self, X: "Table") -> np.ndarray:
        """Give the model's margins. The method exists if the model has it.

        Parameters
        ----------
        X : table
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
        """
        return self._predict("decision_function", X)

    def score(self, X: "Table", y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Score the model on some rows.

        Parameters
        ----------
        X : table
            As for `predict`.
        y : array-like
            The true targets.
        sample_weight : array-like or None, default=None
            Each row's weight.

        Returns
        -------
        float
            The value of `scoring`, or else accuracy or R². For several targets, the mean of theirs.
        """
        from autopipe.data.metric import choose_metric
        from autopipe.data.target import as_column, read_amounts
        from autopipe.steps.frames import as_frame

        check_is_fitted(self)
        column = as_column(y, "y", X, X.shape[0] if hasattr(X, "shape") else len(as_frame(X)))
        classes = getattr(self, "classes_", None)
        if classes is None and column.dtype.kind not in "biuf":
            column = read_amounts(column, self._summary.target_spelling)
        if classes is not None and not column.isin(classes).any():
            raise ValueError(
                f"fit saw none of the classes in y, such as {column.tolist()[0]!r}. If this is cross-validation of "
                "sorted rows, its folds were not stratified, since AutoPipe learns its task only in fit. "
                "Use AutoPipeClassifier, or pass task='classification'."
            )
        if classes is not None and self._scoring() is None:
            weights = None if sample_weight is None else np.asarray(sample_weight)
            return float(np.average(self.predict(X) == column.to_numpy(), weights=weights))
        metric = choose_metric(self._scoring() or "r2", classes, self.pos_label)
        with config_context(transform_output="default"):
            return metric(self.fitted_pipeline_, X, column.to_numpy(), sample_weight)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in sorted order."""
        return self.fitted_pipeline_.classes_

    @property
    def target_bounds_(self) -> tuple[float, float] | None:
        """The lowest and highest prediction that a regression gives. None for classes, or if they are switched off."""
        return self._summary.target_range

    @property
    def horizon_(self) -> float | None:
        """How far ahead the folds looked, in the time column's units or in days. None without a time column."""
        return self._summary.timeline.horizon if self._summary.timeline else None

    @property
    def entities_(self) -> list[Hashable]:
        """The columns that were taken to tell whose row it is, in a regression with a time column."""
        return list(self._summary.timeline.entities) if self._summary.timeline else []

    def _fit(self, training: "Training", params: Self, budget: Budget, warm: "WarmWorkers | None" = None) -> None:
        """Open the checkpoint, search for one target's model, and store the result."""
        with collector_paused():
            from autopipe.engine.checkpoint import Checkpoint
            from autopipe.engine.context import FitContext
            from autopipe.engine.history import History
            from autopipe.engine.saving import Saver
            from autopipe.export.code import checkpoint_code

        folder = params.periodic_checkpoint_folder
        last_fit: Snapshot | None = getattr(self, "_snapshot", None) if params.warm_start else None
        with (
            recorded_warnings() as messages,
            nullcontext() if folder is None else Checkpoint(folder, resume=params.warm_start) as checkpoint,
        ):
            history = History(checkpoint, last_fit)
            context = FitContext(params, budget, history, Saver(checkpoint, checkpoint_code), self._tuning, warm)
            self._search(training, params, context)
        self.warnings_ = messages

    def _search(self, training: "Training", params: Self, context: "FitContext") -> None:
        """Run the search, and store its result."""
        raise NotImplementedError

    def _resolved_parameters(self, X: "Table") -> Self:
        """Give the parameters as the search takes them. Only the TPOT classes translate any."""
        return self

    def _scoring(self) -> Scoring:
        return self.scoring

    def _store(self, result: "SearchResult", noun: str) -> None:
        from autopipe.inspection.evidence import LiveEvidence
        from autopipe.inspection.tables import leaderboard

        self._forget_fit()
        problem, summary = result.problem, result.model.summary
        holdout = summary.holdout
        self.task_: str = problem.task.name
        self.fitted_pipeline_ = result.model.pipeline
        self.optimistic_score_ = summary.score
        self.constant_score_ = summary.baseline_score
        self.holdout_score_ = holdout.score if holdout else None
        self.holdout_interval_ = holdout.interval if holdout else None
        self.holdout_constant_score_ = holdout.baseline_score if holdout else None
        self.pos_label_ = summary.pos_label
        self.stop_reason_ = summary.stop_reason
        self.leaderboard_ = leaderboard(result.records, summary, noun)
        self.cv_ = problem.given_folds()
        self.column_kinds_ = problem.kinds
        self.n_features_in_ = len(problem.kinds) or problem.X.shape[1]
        if problem.kinds and all(isinstance(name, str) for name in problem.kinds):
            self.feature_names_in_ = np.array(list(problem.kinds), dtype=object)
        self._summary = summary
        self._snapshot: Snapshot | None = result.snapshot
        self._recipes = result.recipes
        self._evidence = LiveEvidence(problem, result.model.pipeline, result.model.predictions)

    def _forget_fit(self) -> None:
        """Delete what an earlier `fit` learned, since this one may not replace all of it."""
        private = ("_summary", "_snapshot", "_recipes", "_diagnostics", "_evidence", "_training", "_fitted_front")
        for name in [name for name in vars(self) if name.endswith("_") or name in private]:
            del self.__dict__[name]

    def _predict(self, method: str, X: "Table") -> np.ndarray:
        from autopipe.steps.batches import Scorer

        check_is_fitted(self)
        return Scorer(self.fitted_pipeline_).call(method, X)

    def _will_have(self, method: str) -> bool:
        return method == "predict_proba" and self.task != "regression"

    def _tagged_task(self) -> str | None:
        return getattr(self, "task_", self.task)

    def __getstate__(self) -> State:
        """Save no training rows, and the search's state only if it may go on."""
        state = super().__getstate__()
        dropped = ["_training", *([] if self.warm_start else ["_snapshot"])]
        return state | {name: None for name in dropped if name in state}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        inputs = tags.input_tags
        inputs.sparse = inputs.allow_nan = inputs.string = inputs.categorical = True
        if (task := self._tagged_task()) == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags
