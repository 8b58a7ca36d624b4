"""The estimators that evolve a pipeline."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from autopipe.base import BaseSearch
from autopipe.records import TaskName


@dataclass(kw_only=True, eq=False, repr=False)
class _AutoPipe(BaseSearch):
    offspring_size: int | None = None
    mutation_rate: float = 0.9
    crossover_rate: float = 0.1
    config_dict: Any = None
    template: str | None = None
    include: Any = None
    exclude: Any = None
    max_operators: int | None = None
    initial_pipelines: Any = None
    preprocessor: Any = None
    ensemble_size: int | None = None

    if TYPE_CHECKING:
        _fitted_front: dict[str, Any] | None = None
        _training: tuple | None = None

    @property
    def threshold_(self) -> float | None:
        """The probability of the last of two classes from which it is predicted. None is the likeliest class.

        Setting it changes `predict`, `score` and the export. The scores that the search found stay as they are.
        """
        return self._summary.threshold

    @threshold_.setter
    def threshold_(self, threshold: float | None) -> None:
        from autopipe.engine.checks import Checks
        from autopipe.ensemble.assembly import with_threshold

        check_is_fitted(self)
        threshold = Checks({"threshold_": threshold}).real("threshold_", 0, 1)
        if not hasattr(self, "predict_proba") or len(self.classes_) != 2:
            raise ValueError("threshold_ needs a model that gives probabilities for two classes.")
        self.fitted_pipeline_ = with_threshold(self.fitted_pipeline_, threshold)
        self._summary = replace(self._summary, threshold=threshold)

    @property
    def pareto_front_fitted_pipelines_(self) -> dict[str, Any]:
        """`pareto_front_`, fitted on first use."""
        from autopipe.ensemble.assembly import fit_behind_reader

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

    def _keep(self, result: Any) -> None:
        from autopipe.inspection import tables

        super()._keep(result)
        problem, builder = result.optimizer.problem, result.optimizer.builder
        used = {column for member in result.winner.members for column in builder.columns(member.genome)}
        self.selected_columns_ = [name for name in problem.kinds if name in used or problem.preprocessor is not None]
        self.evaluated_individuals_ = tables.evaluated_individuals(result.records)
        self.pareto_front_ = {candidate.label: make() for candidate, make in result.front.items()}
        self.operators_left_out_ = result.optimizer.left_out
        self._fitted_front = None
        self._training = problem.X, problem.y, problem.weights, problem.groups

    def _optimizer(self) -> Any:
        from autopipe.pipelines.search import PipelineOptimizer

        return PipelineOptimizer

    def __dir__(self) -> list[str]:
        # scikit-learn's notebook display reads every listed attribute, and that one would fit the whole front.
        names = (name for name in object.__dir__(self) if name != "pareto_front_fitted_pipelines_")
        return [name for name in names if hasattr(self, name)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        self._tag_task(tags, getattr(self, "task_", None) or self._given_task())
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class AutoPipe(_AutoPipe):
    """Evolve a scikit-learn pipeline for a raw table: by default for one minute, on all cores.

    It infers classification or regression from `y` and says which in `task_`; `task=` overrides.
    docs/reference.md lists the parameters and the fitted attributes.
    """

    task: TaskName | None = None

    def _given_task(self) -> TaskName | None:
        return self.task


class AutoPipeClassifier(_AutoPipe):
    """`AutoPipe` for classification."""

    def _given_task(self) -> TaskName:
        return "classification"


class AutoPipeRegressor(_AutoPipe):
    """`AutoPipe` for regression."""

    def _given_task(self) -> TaskName:
        return "regression"
