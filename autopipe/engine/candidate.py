"""One genome, its lineage and its results so far."""

from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, Protocol, Self

import numpy as np

from autopipe.records import Outcome, Record, Stage, Status


class Species(Protocol):
    """What the loop needs to know of genomes.

    A genome has a `key` that identifies it, a `size`, a `family`, a `shape` (its nodes' names, the
    model first) and `parts` (those that run code of their own). `str(genome)` is its label.
    """

    def seconds(self, genome: Any, rows: int, /) -> float: ...
    def n_bytes(self, genome: Any, rows: int, /) -> float: ...
    def stops_early(self, genome: Any, /) -> bool: ...
    def serialize(self, genome: Any, /) -> Any: ...
    def deserialize(self, plain: Any, moved: list[int | None] | None, /) -> Any: ...


@dataclass(eq=False)
class Candidate:
    genome: Any
    generation: int
    parents: tuple["Candidate", ...] = ()
    is_seed: bool = False
    mutation_count: int = 0
    crossover_count: int = 0
    number: int = 0  # in order of birth
    label: str = ""
    outcomes: dict[Stage, Outcome] = field(default_factory=dict)
    folds: dict[Stage, Outcome] = field(default_factory=dict)  # those that worked, at the size that it has reached
    rows: int | None = None  # the sample size that it has reached; None is whole folds
    next_stage: Stage | None = None
    status: Status | None = None  # None while it runs
    error: str | None = None
    spent: float = 0.0  # seconds in workers
    score: float = float("-inf")  # set once it has finished every fold
    loss: float = float("inf")  # likewise: log loss or squared error
    elapsed: float = 0.0  # into the search, when it ended

    @classmethod
    def child(cls, genome: Any, generation: int, parents: tuple["Candidate", ...], *, mutated: bool) -> Self:
        mutations = sum(parent.mutation_count for parent in parents) + mutated
        crossovers = sum(parent.crossover_count for parent in parents) + len(parents) - 1
        return cls(genome, generation, parents, False, mutations, crossovers)

    def add(self, stage: Stage, outcome: Outcome) -> None:
        self.outcomes[stage] = outcome
        if outcome.status == "ok" and stage.rows == self.rows:
            self.folds = {stage: outcome} if stage.split == 0 else self.folds
            self.folds[stage] = outcome

    @property
    def predictions(self) -> list[np.ndarray]:
        """Of those folds, unless they have been forgotten."""
        return [outcome.predictions for outcome in self.folds.values() if outcome.predictions is not None]

    @property
    def mean_score(self) -> float:
        """Over the folds so far."""
        return fmean(outcome.score for outcome in self.folds.values())

    @property
    def rank(self) -> tuple[float, int]:
        """Higher is better, and the simpler of two that tie."""
        return self.score, -self.genome.size

    def finish(self, status: Status, error: str | None = None, score: float = float("-inf")) -> None:
        self.status, self.error, self.score, self.next_stage = status, error, score, None

    def forget_outputs(self) -> None:
        self.outcomes = {stage: replace(outcome, predictions=None) for stage, outcome in self.outcomes.items()}
        self.folds = {stage: self.outcomes[stage] for stage in self.folds}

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
            elapsed=self.elapsed,
        )
