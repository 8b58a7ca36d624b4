"""One genome, its lineage and its results so far."""

from dataclasses import dataclass, field, replace
from math import inf
from statistics import fmean
from typing import Generic, Self

import numpy as np

from autopipe.engine.genome import G
from autopipe.records import Outcome, Record, Stage, Status

PRETEST = Stage(0, 200)  # shows whether a new shape works at all, and counts for nothing else


@dataclass(eq=False)
class Candidate(Generic[G]):
    genome: G
    generation: int
    parents: tuple["Candidate[G]", ...] = ()
    is_preset: bool = False  # it comes from the portfolio, the user or a screening, and not from variation
    mutation_count: int = 0
    crossover_count: int = 0
    number: int = 0  # in order of creation
    label: str = ""
    outcomes: dict[Stage, Outcome] = field(default_factory=dict)
    folds: dict[Stage, Outcome] = field(default_factory=dict)  # those that worked, at the size that it has reached
    rows: int | None = None  # the sample size that it has reached; None is whole folds
    next_stage: Stage | None = None
    status: Status | None = None  # None while it runs
    error: str | None = None
    spent: float = 0.0  # seconds in workers
    score: float = -inf  # by the metric, once it has finished every fold
    loss: float = inf  # likewise, by the task's loss
    elapsed: float = 0.0  # into the search, when it ended

    @classmethod
    def child(cls, genome: G, generation: int, parents: tuple["Candidate[G]", ...], *, mutated: bool) -> Self:
        mutations = sum(parent.mutation_count for parent in parents) + mutated
        crossovers = sum(parent.crossover_count for parent in parents) + len(parents) - 1
        return cls(genome, generation, parents, mutation_count=mutations, crossover_count=crossovers)

    @property
    def predictions(self) -> list[np.ndarray]:
        """For each of its folds, unless they have been forgotten."""
        return [outcome.predictions for outcome in self.folds.values() if outcome.predictions is not None]

    @property
    def mean_score(self) -> float:
        """Over the folds so far."""
        return fmean(outcome.score for outcome in self.folds.values())

    @property
    def rank(self) -> tuple[float, int]:
        """A key to sort by: higher is better, and so is the simpler of two that tie."""
        return self.score, -self.genome.size

    def enter(self, number: int, label: str, rows: int | None) -> None:
        """Join a search, at its smallest sample size."""
        self.number = number
        self.label = label
        self.rows = rows

    def advance(self, stage: Stage) -> None:
        self.next_stage = stage

    def add(self, stage: Stage, outcome: Outcome, seconds_spent: float = 0.0) -> None:
        """Note a stage's outcome. A result on a larger sample replaces those on the smaller."""
        self.spent += seconds_spent
        self.outcomes[stage] = outcome
        if outcome.status != "ok" or stage == PRETEST:
            return
        if stage.split == 0:
            self.rows = stage.rows
            self.folds = {}
        self.folds[stage] = outcome

    def finish(
        self, status: Status, error: str | None = None, *, elapsed: float, score: float = -inf, loss: float = inf
    ) -> None:
        self.status = status
        self.error = error
        self.elapsed = elapsed
        self.score = score
        self.loss = loss
        self.next_stage = None

    def forget_predictions(self) -> None:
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


def best_first(candidates: list[Candidate[G]]) -> list[Candidate[G]]:
    """Rank those that finished every fold."""
    return sorted((c for c in candidates if c.status == "ok"), key=lambda candidate: candidate.rank, reverse=True)
