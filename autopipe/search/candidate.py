"""One genome, its lineage and its results so far."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from random import Random
from statistics import fmean
from typing import Any, Protocol

from autopipe.records import Outcome, Record, Stage, Status


class Species(Protocol):
    """The variation that the search is given.

    A genome has a `key` that identifies it, a `size`, a `family`, a `shape` (its nodes' names, the
    model first) and `parts` (those that run code of their own). `str(genome)` is its label.
    """

    def starts(self) -> list[tuple[Any, float]]: ...
    def grow(self, rng: Random) -> Any: ...
    def mutants(self, genome: Any, rng: Random, /) -> Iterator[Any]: ...
    def eligible(self, first: Any, second: Any) -> bool: ...
    def crosses(self, first: Any, second: Any, rng: Random) -> Iterator[Any]: ...
    def seconds(self, genome: Any, rows: int, /) -> float: ...
    def stops_itself(self, genome: Any, /) -> bool: ...


@dataclass(eq=False)
class Candidate:
    genome: Any
    generation: int
    parents: tuple["Candidate", ...] = ()
    hand_set: bool = False
    mutation_count: int = 0
    crossover_count: int = 0
    label: str = ""
    outcomes: dict[Stage, Outcome] = field(default_factory=dict)
    rows: int | None = None  # the sample size that it has reached; None is whole folds
    status: Status | None = None  # None while it runs
    error: str | None = None
    spent: float = 0.0  # seconds in workers
    score: float = float("-inf")  # set once it has finished every fold

    @property
    def folds(self) -> dict[Stage, Outcome]:
        """Its finished folds at the sample size that it has reached."""
        return {stage: o for stage, o in self.outcomes.items() if stage.rows == self.rows and o.status == "ok"}

    @property
    def rank(self) -> tuple[float, int]:
        """Higher is better, and the simpler of two that tie."""
        return self.score, -self.genome.size

    def finish(self, status: Status, error: str | None = None) -> None:
        self.status, self.error = status, error
        self.score = fmean(outcome.score for outcome in self.folds.values()) if status == "ok" else float("-inf")

    def forget_outputs(self) -> None:
        self.outcomes = {stage: replace(outcome, outputs=None) for stage, outcome in self.outcomes.items()}

    def record(self) -> Record:
        return Record(
            pipeline=self.label,
            status=self.status or "unfinished",
            score=self.score,
            fold_scores=tuple(outcome.score for outcome in self.folds.values()),
            family=self.genome.family,
            operator_count=self.genome.size,
            generation=self.generation,
            predecessor=tuple(parent.label for parent in self.parents) or ("ROOT",),
            mutation_count=self.mutation_count,
            crossover_count=self.crossover_count,
            seconds=self.spent,
            rows=self.rows,
            error=self.error,
        )
