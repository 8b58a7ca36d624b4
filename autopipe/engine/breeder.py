"""What the loop asks of an evolution, of trees or of masks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum
from random import Random
from typing import Any

from autopipe.engine.candidate import Candidate

_PACEMAKERS = 4  # the first batch, which gives the rest of the first generation something to race


class Birth(Enum):
    """What `breed` gives in place of a candidate."""

    COPY = "a copy of an earlier one, which needs no evaluation"
    NOTHING_NEW = "no unseen genome was found"


class Breeder(ABC):
    """Generations follow the count of births, so they may overlap in time."""

    def __init__(self, first_size: int, later_size: int, seed: int) -> None:
        self.generation = 0  # of the next birth
        self.population: list[Candidate] = []
        self._sizes = first_size, later_size
        self._born = 0  # in this generation
        self._stale = 0  # generations in a row without progress
        self._uncounted = 0  # generations of earlier fits
        self._rng = Random(seed)

    @property
    @abstractmethod
    def stop_reason(self) -> str | None:
        """Why nothing more will be born."""

    @property
    def starts_batch(self) -> bool:
        """Without a budget, whether the next birth must wait for the results of those before."""
        return self._born == 0 or (self.generation, self._born) == (0, _PACEMAKERS)

    @property
    def is_waiting(self) -> bool:
        """Whether the next birth must wait for results even under a budget."""
        return False

    @abstractmethod
    def breed(self) -> Candidate | Birth: ...

    @abstractmethod
    def admit(self, candidate: Candidate) -> None: ...

    @abstractmethod
    def decline(self, candidate: Candidate | None) -> None:
        """The last birth came to nothing."""

    @abstractmethod
    def add(self, candidates: list[Candidate]) -> None:
        """These have ended."""

    @abstractmethod
    def close_generation(self, generation: int) -> None:
        """All of its candidates have ended."""

    def state(self) -> dict[str, Any]:
        return {
            "generation": self.generation,
            "born": self._born,
            "stale": self._stale,
            "random": self._rng.getstate()[1:],
            "population": [candidate.number for candidate in self.population],
        }

    def restore(self, state: dict[str, Any], candidates: Sequence[Candidate]) -> None:
        self.generation, self._born, self._stale = state["generation"], state["born"], state["stale"]
        self._rng.setstate((Random.VERSION, tuple(state["random"][0]), state["random"][1]))
        self.population = [candidates[number] for number in state["population"]]

    def count_afresh(self, generations_done: int) -> None:
        self._stale, self._uncounted = 0, generations_done

    def _is_past(self, generations: int | None) -> bool:
        return generations is not None and self.generation > generations + self._uncounted

    def _count_birth(self) -> None:
        self._born += 1
        if self._born >= self._sizes[self.generation > 0]:
            self.generation, self._born = self.generation + 1, 0
