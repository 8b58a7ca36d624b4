"""What a run asks of an optimizer: the parts that differ between pipelines and masks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, ClassVar

from sklearn.pipeline import Pipeline

from autopipe.data.define import Training, define_problem
from autopipe.data.problem import Problem
from autopipe.engine.budget import Budget
from autopipe.engine.candidate import Candidate
from autopipe.engine.costs import Costs
from autopipe.engine.schedule import Schedule
from autopipe.engine.search import Observer, Search
from autopipe.engine.settings import Settings
from autopipe.engine.validation import Truth
from autopipe.ensemble.selection import Choice
from autopipe.execution import Finished, Pool, open_pool
from autopipe.execution.evaluator import Evaluator, on_evaluator
from autopipe.records import FitPlan, Outcome, Stage
from autopipe.run.beginning import Beginning

Work = tuple[Callable[..., Any], tuple]  # for `SlotPool.submit`
Affordable = Callable[[list[Candidate]], bool]


class Optimizer(ABC):
    noun: ClassVar[str]
    default_minutes: ClassVar[float | None]
    species: Any
    builder: Any
    evaluators: list[Any]  # all go to the workers, and one is used
    modules: set[str]

    def __init__(self, params: dict[str, Any], settings: Settings, budget: Budget) -> None:
        """Check its own parameters."""
        self.params = params
        self.settings = settings
        self.budget = budget
        self.left_out: dict[str, str] = {}
        self.operator_names: list[str] = []
        self.needs_fallback = True
        self.used = 0

    @property
    def problem(self) -> Problem:
        return self.evaluators[self.used].problem

    @abstractmethod
    def define(self, training: Training, core_seconds: float) -> None:
        """Check the input, and make the species, the builder and the evaluators."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Of all that a score depends on, besides the genome."""

    @abstractmethod
    def columns(self) -> Collection[Hashable]:
        """Those that a mask's bits stand for."""

    @abstractmethod
    def recipe(self) -> dict[str, Any]:
        """What `rebuild` needs: only plain data and estimators, since a saved model holds it."""

    @classmethod
    @abstractmethod
    def rebuild(cls, recipe: dict[str, Any], plain: Any, plan: FitPlan) -> tuple[Pipeline, Collection[Hashable]]:
        """A genome's pipeline as it follows the reader, and the columns that it uses."""

    def can_resume(self, state: dict[str, Any]) -> bool:
        """A search in which nothing worked starts again, since the cause may have been mended."""
        return bool(state["open"] or state["standings"]["contenders"])

    def pool(self) -> AbstractContextManager[Pool]:
        return self._open_pool(self.settings.use_dask)

    def local_pool(self) -> AbstractContextManager[Pool]:
        return self._open_pool(use_dask=False)

    @abstractmethod
    def new_search(self, pool: Pool, observer: Observer, beginning: Beginning) -> Search: ...

    @abstractmethod
    def evaluation(self, genome: Any, stage: Stage, plan: FitPlan, seconds: float | None) -> Work: ...

    @abstractmethod
    def choose(self, search: Search, affordable: Affordable) -> tuple[Choice, float] | None:
        """The winner and its score, of those that there is time to refit."""

    def refitting(self, genome: Any, plan: FitPlan, seconds: float | None) -> Work:
        return self.work(Evaluator.refit, self.builder.build(genome, plan), seconds, plan.threads)

    def for_users(self, pipeline: Pipeline) -> Pipeline:
        """A built pipeline, as it follows a reader of just the columns that it uses."""
        return pipeline

    def _define_problem(self, training: Training, core_seconds: float, **own: Any) -> Problem:
        names = ("task", "scoring", "cv", "column_kinds", "spelling", "target_bounds", "pos_label", "time_column")
        given = {name: self.params[name] for name in names}
        given |= {"holdout": self.settings.holdout}
        return define_problem(training, core_seconds=core_seconds, seed=self.settings.seed, **given | own)

    def _open_pool(self, use_dask: bool) -> AbstractContextManager[Pool]:
        size, memory_limit = self.settings.workers, self.settings.memory_limit
        return open_pool(self.evaluators, self.modules, size=size, memory_limit=memory_limit, use_dask=use_dask)

    def _truth(self, splits: Iterable[int]) -> Truth:
        problem = self.problem
        truths = [problem.truth(problem.folds[split][1]) for split in splits]
        return Truth(truths, problem.profile.n_outputs, problem.classes is not None)

    def _schedule(self, pool: Pool) -> Schedule:
        problem = self.problem
        schedule = Schedule(
            self.budget,
            Costs(self.species, max(len(train) for train, _ in problem.folds), pool),
            limit=self.settings.pipeline_seconds,
            n_splits=len(problem.folds),
            total_rows=len(problem.y),
            workers=pool,
        )
        if problem.holdout:
            schedule.refits.passes = 2
            schedule.refits.interval_seconds = min(0.1 + 20 * problem.scoring_seconds, 0.1 * self.budget.seconds)
        return schedule

    def work(self, method: Callable[..., Any], *arguments: Any, on: int | None = None) -> Work:
        """A call of the evaluator in use, or of the one at `on`."""
        return partial(on_evaluator, self.used if on is None else on, method), arguments


def stopped(finished: Finished) -> Outcome:
    """The outcome of work that did not return one."""
    return Outcome(finished.status, finished.seconds, error=finished.error)
