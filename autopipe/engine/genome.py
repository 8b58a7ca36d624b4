"""What the engine needs of a genome, be it a tree or a mask, and of the objects that handle it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Set
from typing import Generic, Protocol, TypeVar

from sklearn.pipeline import Pipeline

from autopipe.execution.evaluator import Evaluator, WorkerCall, worker_call
from autopipe.records import FitPlan, Stage


class Genome(Protocol):
    """One point of the search space. `str(genome)` is its label."""

    @property
    def key(self) -> Hashable:
        """What identifies it within its space."""

    @property
    def size(self) -> int:
        """Its operators or columns. Of two that tie, the smaller wins."""

    @property
    def family(self) -> str:
        """The genomes of one family race each other."""

    @property
    def shape(self) -> tuple[str, ...]:
        """Its nodes' names, the model first."""

    @property
    def parts(self) -> Set[str]:
        """The nodes that run code of their own, and so can be blamed for a hang."""


G = TypeVar("G", bound=Genome)
Serialized = TypeVar("Serialized")


class Species(Protocol[G, Serialized]):
    """Estimates what genomes cost, and turns them into plain data and back."""

    def seconds(self, genome: G, rows: int, /) -> float: ...
    def n_bytes(self, genome: G, rows: int, /) -> float: ...
    def stops_early(self, genome: G, /) -> bool: ...
    def needs_all_rows(self, genome: G, /) -> bool:
        """Tell whether a sample of the rows would say little about it."""

    def serialize(self, genome: G, /) -> Serialized: ...
    def deserialize(self, serialized: Serialized, moved: list[int | None] | None, /) -> G | None:
        """Give the genome as nearly as this space allows. `moved` has each saved column's position now."""


class BaseBuilder(ABC, Generic[G]):
    """Turns a genome into a pipeline, and into the calls that fit it in a worker."""

    evaluator = 0  # the position of its evaluator among those that the workers hold

    @abstractmethod
    def build(self, genome: G, plan: FitPlan, /) -> Pipeline:
        """Build the unfitted pipeline, which takes the problem's X."""

    @abstractmethod
    def columns(self, genome: G, /) -> Collection[Hashable]:
        """Find the user's columns that it reads."""

    def behind_reader(self, pipeline: Pipeline) -> Pipeline:
        """Adapt a built pipeline to follow a reader of just the columns that it uses."""
        return pipeline

    def evaluation(self, genome: G, stage: Stage, plan: FitPlan, seconds: float | None) -> WorkerCall:
        pipeline = self.build(genome, plan)
        return worker_call(self.evaluator, Evaluator.evaluate, pipeline, stage, seconds, plan.threads)

    def refit(self, genome: G, plan: FitPlan, seconds: float | None) -> WorkerCall:
        return worker_call(self.evaluator, Evaluator.refit, self.build(genome, plan), seconds, plan.threads)
