"""What the search asks of an evolution, of trees or of masks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum
from random import Random
from typing import Generic

from autopipe.engine.candidate import Candidate
from autopipe.engine.genome import G
from autopipe.records import State

_FIRST_BATCH = 4  # it gives the rest of the first generation something to race


class NoCandidate(Enum):
    """What `breed` gives in place of a candidate."""

    COPY = "a copy of an earlier one, which needs no evaluation"
    NOTHING_NEW = "no unseen genome was found"


class Breeder(ABC, Generic[G]):
    """Proposes candidates, and keeps the population. Generations follow the count of offspring, so they may overlap."""

    def __init__(self, first_size: int, later_size: int, seed: int) -> None:
        self.generation = 0  # of the next candidate
        self.population: list[Candidate[G]] = []
        self._first_size = first_size
        self._later_size = later_size
        self._created = 0  # in this generation
        self._stale = 0  # generations in a row without progress
        self._uncounted = 0  # generations of earlier fits
        self._rng = Random(seed)

    @property
    @abstractmethod
    def stop_reason(self) -> str | None:
        """Why it will propose nothing more."""

    @property
    def starts_batch(self) -> bool:
        """Without a budget, whether the next candidate must wait for the results of those before."""
        return self._created == 0 or (self.generation == 0 and self._created == _FIRST_BATCH)

    @property
    def is_waiting(self) -> bool:
        """Whether the next candidate must wait for results even under a budget."""
        return False

    @abstractmethod
    def breed(self) -> Candidate[G] | NoCandidate:
        """Propose a candidate. The search then admits or declines it."""

    @abstractmethod
    def admit(self, candidate: Candidate[G]) -> None: ...

    @abstractmethod
    def decline(self, candidate: Candidate[G] | None) -> None: ...

    @abstractmethod
    def add(self, candidates: list[Candidate[G]]) -> None:
        """Take in candidates that have ended."""

    @abstractmethod
    def close_generation(self, generation: int) -> None:
        """Note that all of a generation's candidates have ended."""

    def remove(self, candidate: Candidate[G]) -> None:
        """Take out one that turned out not to work."""
        self.population = [other for other in self.population if other is not candidate]

    def state(self) -> State:
        return {
            "generation": self.generation,
            "created": self._created,
            "stale": self._stale,
            "random": self._rng.getstate()[1:],
            "population": [candidate.number for candidate in self.population],
        }

    def restore(self, state: State, candidates: Sequence[Candidate[G]]) -> None:
        self.generation = state["generation"]
        self._created = state["created"]
        self._stale = state["stale"]
        self._rng.setstate((Random.VERSION, tuple(state["random"][0]), state["random"][1]))
        self.population = [candidates[number] for number in state["population"]]

    def count_afresh(self, generations_done: int) -> None:
        """Count generations and patience from here."""
        self._stale = 0
        self._uncounted = generations_done

    def _is_past(self, generations: int | None) -> bool:
        return generations is not None and self.generation > generations + self._uncounted

    def _count_offspring(self) -> None:
        self._created += 1
        if self._created >= (self._later_size if self.generation else self._first_size):
            self.generation += 1
            self._created = 0
