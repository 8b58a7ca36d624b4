"""The estimators that evolve a pipeline."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Self

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from autopipe.base import BaseSearch, collector_paused
from autopipe.checks import Checks
from autopipe.parameters import SearchParameters, with_parameters_of
from autopipe.pipelines.parameters import PipelineParameters
from autopipe.records import FitPlan, TaskName
from autopipe.refitting import Refittable
from autopipe.several_targets import SeveralTargets

if TYPE_CHECKING:  # `fit` imports these; see base.py
    from autopipe.data.define import Training
    from autopipe.engine.context import FitContext
    from autopipe.ensemble.fitting import SearchResult


class BaseAutoPipe(PipelineParameters, Refittable):
    """A search for one target's pipeline.

    Attributes
    ----------
    selected_columns_ : list
        The columns that the final model uses.
    threshold_ : float or None
        The tuned threshold on the positive class's probability. Set it to choose your own.
    evaluated_individuals_ : dict
        As in TPOT, from each pipeline's label to its `internal_cv_score`, `generation`,
        `predecessor`, `operator_count`, `status`, `fold_scores`, `error` and more.
    pareto_front_ : dict
        The best single pipeline at each operator count, unfitted.
    pareto_front_fitted_pipelines_ : dict
        The same, fitted on first use. Use it before saving, which drops the training rows.
    operators_left_out_ : dict
        Which operators did not suit the data, and why.
    """

    _fitted_front: dict[str, Pipeline] | None
    _training: "Training | None"  # as the reader gives it, for fitting the front

    @property
    def threshold_(self) -> float | None:
        """The probability of the positive class from which it is predicted. None is the likeliest class.

        Setting it changes `predict`, `score` and the export. The scores that the search found stay as they are.
        """
        return self._mirrored(self._summary.threshold)

    @threshold_.setter
    def threshold_(self, threshold: float | None) -> None:
        from autopipe.ensemble.assembly import with_threshold

        check_is_fitted(self)
        Checks(SimpleNamespace(threshold_=threshold)).real("threshold_", 0, 1)
        if not hasattr(self, "_summary") or not hasattr(self, "predict_proba") or len(self.classes_) != 2:
            raise ValueError("threshold_ needs a model that gives probabilities for two classes, of one target.")
        on_last_class = None if threshold is None else self._mirrored(float(threshold))
        self.fitted_pipeline_ = with_threshold(self.fitted_pipeline_, on_last_class)
        self._summary = replace(self._summary, threshold=on_last_class)

    def _mirrored(self, threshold: float | None) -> float | None:
        """Turn a threshold on the last class, which the steps use, into one on the positive class, or back."""
        from autopipe.inspection.scored import class_position

        return threshold if threshold is None or class_position(self) == 1 else round(1 - threshold, 12)

    @property
    def pareto_front_fitted_pipelines_(self) -> dict[str, Pipeline]:
        """`pareto_front_`, fitted on first use."""
        from autopipe.ensemble.assembly import fit_behind_reader

        if self._fitted_front is None:
            if self._training is None:
                raise AttributeError(
                    "A saved model has no copy of the training rows. Use pareto_front_fitted_pipelines_ before "
                    "saving, or fit the pipelines in pareto_front_ yourself."
                )
            front = self.pareto_front_.items()
            self._fitted_front = {label: fit_behind_reader(pipeline, self._training) for label, pipeline in front}
            self._training = None
        return self._fitted_front

    def _search(self, training: "Training", params: Self, context: "FitContext") -> None:
        with collector_paused():
            from autopipe.data.define import Training
            from autopipe.ensemble.final_model import unfitted_pipeline
            from autopipe.inspection.tables import evaluated_individuals
            from autopipe.pipelines.search import PipelineSearch

        if params.onnx:
            from autopipe.export.onnx import can_convert

        search = PipelineSearch(training, params, context, can_convert if params.onnx else None)
        result = search.run()
        self._store(result, "pipeline")
        problem, builder = search.problem, search.builder
        used = {column for member in result.model.members for column in builder.columns(member.genome)}
        self.selected_columns_ = [name for name in problem.kinds if name in used or problem.preprocessor is not None]
        self.evaluated_individuals_ = evaluated_individuals(result.records)
        self.pareto_front_ = {c.label: unfitted_pipeline(c, plan, problem, builder) for c, plan in result.front.items()}
        self.operators_left_out_ = search.space.left_out
        self._fitted_front = None
        self._training = Training(problem.X, problem.y, problem.weights, problem.groups)

    def _store_refit(self, result: "SearchResult", earlier: Self) -> None:
        from autopipe.inspection.tables import evaluated_individuals

        self.selected_columns_ = list(earlier.selected_columns_)
        self.evaluated_individuals_ = evaluated_individuals(result.records)
        self.operators_left_out_ = earlier.operators_left_out_
        self.pareto_front_, self._fitted_front, self._training = {}, {}, None

    def _rebuild(self, serialized: object, plan: FitPlan) -> tuple[Pipeline, Collection[Hashable]]:
        from autopipe.pipelines.search import rebuild_pipeline

        assert isinstance(serialized, list)
        return rebuild_pipeline(self._recipes.shared, serialized, plan)


@with_parameters_of(SearchParameters, PipelineParameters, BaseSearch, BaseAutoPipe, SeveralTargets)
@dataclass(kw_only=True, eq=False, repr=False)
class AutoPipe(SeveralTargets, BaseAutoPipe):
    """Evolve a scikit-learn pipeline for a raw table: by default for one minute, on all cores.

    It searches over encodings, transformers, models and their settings by genetic
    programming, and ends with an ensemble of the best, refitted on every row.

    Parameters
    ----------
    task : {"classification", "regression"} or None, default=None
        None infers it from `y` and `scoring`, and says which in `task_`.
    {parameters}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    AutoPipeClassifier, AutoPipeRegressor : The same, with the task fixed.
    GeneticSelector : Chooses the columns for a model that you already have.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from autopipe import AutoPipe
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = AutoPipe(max_time_mins=0.05, random_state=0).fit(X, y)
    >>> model.task_
    'classification'
    >>> model.predict(X.head(3))
    array([0, 0, 0])
    >>> code = model.export()
    """

    task: TaskName | None = None


@with_parameters_of(SearchParameters, PipelineParameters, BaseSearch, BaseAutoPipe, SeveralTargets)
class AutoPipeClassifier(SeveralTargets, BaseAutoPipe):
    """Evolve a classification pipeline for a raw table. It is `AutoPipe` with the task fixed.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from autopipe import AutoPipeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = AutoPipeClassifier(generations=0, population_size=3, random_state=0).fit(X, y)
    >>> model.predict_proba(X[:2]).shape
    (2, 3)
    """

    task = "classification"


@with_parameters_of(SearchParameters, PipelineParameters, BaseSearch, BaseAutoPipe, SeveralTargets)
class AutoPipeRegressor(SeveralTargets, BaseAutoPipe):
    """Evolve a regression pipeline for a raw table. It is `AutoPipe` with the task fixed.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from autopipe import AutoPipeRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = AutoPipeRegressor(generations=0, population_size=3, random_state=0).fit(X, y)
    >>> model.score(X, y) > 0.4
    True
    """

    task = "regression"
