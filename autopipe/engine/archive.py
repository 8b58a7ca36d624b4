"""The results that the search acts on: the leaders, the ensemble so far, and the operators that gave trouble."""

from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from typing import Generic

import numpy as np

from autopipe.engine.candidate import Candidate
from autopipe.engine.genome import G
from autopipe.engine.tuning import Tuning
from autopipe.engine.validation import Validation
from autopipe.records import Stage, State

Affordable = Callable[[list[Candidate]], bool]  # whether there is time to refit these
SelectEnsemble = Callable[[list[Candidate], Affordable], dict[Candidate, float]]  # gives the members' weights

_TROUBLE = ("timed_out", "crashed", "out_of_memory")


class Archive(Generic[G]):
    """Keeps predictions only for the contenders: each family's best few, its best at each size, and the ensemble."""

    def __init__(self, validation: Validation, tuning: Tuning, select_ensemble: SelectEnsemble | None = None) -> None:
        self.validation = validation
        self.lowest_loss: dict[Stage, float] = {}  # on the first split, for each sample size
        self.ensemble: dict[Candidate[G], float] = {}
        self.ensemble_is_stale = False
        self._kept_per_family = tuning.kept_per_family
        self._select_ensemble = select_ensemble
        self._families: dict[str, list[Candidate[G]]] = defaultdict(list)  # the contenders, best first
        self._blame: dict[str, float] = defaultdict(float)
        self._working_parts: set[str] = set()
        self._working_shapes: set[tuple[str, ...]] = set()

    @property
    def contenders(self) -> list[Candidate[G]]:
        return [candidate for family in self._families.values() for candidate in family]

    @property
    def best(self) -> Candidate[G] | None:
        leaders = (family[0] for family in self._families.values() if family)
        return max(leaders, key=lambda candidate: candidate.rank, default=None)

    def front(self) -> list[Candidate[G]]:
        """Give the Pareto front: the best at each size, if it beats all smaller ones. The smallest comes first."""
        return _front(self.contenders)

    def rival(self, candidate: Candidate[G]) -> Candidate[G] | None:
        """Find the best of its family that is no larger."""
        family = self._families.get(candidate.genome.family, [])
        return next((other for other in family if other.genome.size <= candidate.genome.size), None)

    def has_worked(self, shape: tuple[str, ...]) -> bool:
        return shape in self._working_shapes

    def has_worked_with(self, model: str) -> bool:
        return any(shape[0] == model for shape in self._working_shapes)

    def is_troubled(self, parts: Set[str], tolerated: float) -> bool:
        """Tell whether a part never worked, and is to blame for more hangs or crashes than are tolerated."""
        return any(self._blame[part] > tolerated for part in parts - self._working_parts)

    def values(self, candidate: Candidate[G], n_splits: int | None = None) -> np.ndarray:
        """Give its predictions on the first few splits, or on all that it has had, as the loss takes them."""
        return self.validation.values(candidate.predictions[:n_splits])

    def first_split_loss(self, candidate: Candidate[G], stage: Stage) -> float:
        return self.validation.rows(1).mean_loss(self.validation.values([candidate.outcomes[stage].predictions]))

    def add(self, candidate: Candidate[G]) -> None:
        """Take in a candidate that has ended."""
        self._note_parts(candidate)
        for stage, outcome in candidate.outcomes.items():
            if stage.split == 0 and outcome.status == "ok":
                loss = self.first_split_loss(candidate, stage)
                self.lowest_loss[stage] = min(loss, self.lowest_loss.get(stage, loss))
        if candidate.status == "ok":
            self._enter(candidate)
            self.ensemble_is_stale = True
        else:
            candidate.forget_predictions()

    def remove(self, candidate: Candidate[G]) -> None:
        """Take out one that turned out not to work."""
        self._families[candidate.genome.family].remove(candidate)
        self.ensemble = {}
        self.ensemble_is_stale = True

    def update_ensemble(self, affordable: Affordable) -> None:
        """Choose the ensemble again, and forget the predictions of those that are no longer contenders."""
        if self._select_ensemble:
            self.ensemble = self._select_ensemble(self.contenders, affordable)
        self.ensemble_is_stale = False
        for family in self._families.values():
            kept = {*family[: self._kept_per_family], *_front(family), *self.ensemble}
            for candidate in set(family) - kept:
                family.remove(candidate)
                candidate.forget_predictions()

    def state(self) -> State:
        return {
            "contenders": [candidate.number for candidate in self.contenders],
            "ensemble": [[member.number, weight] for member, weight in self.ensemble.items()],
            "ensemble_is_stale": self.ensemble_is_stale,
            "lowest_loss": [[stage.rows, loss] for stage, loss in self.lowest_loss.items()],
        }

    def restore(self, state: State, candidates: Sequence[Candidate[G]], ended: Sequence[Candidate[G]]) -> None:
        for candidate in ended:
            self._note_parts(candidate)
        for number in state["contenders"]:
            self._enter(candidates[number])
        if self._select_ensemble:
            self.ensemble = {candidates[number]: weight for number, weight in state["ensemble"]}
        self.ensemble_is_stale = state["ensemble_is_stale"]
        self.lowest_loss = {Stage(0, rows): loss for rows, loss in state["lowest_loss"]}

    def _note_parts(self, candidate: Candidate[G]) -> None:
        if any(outcome.status == "ok" for outcome in candidate.outcomes.values()):
            self._working_parts.update(candidate.genome.parts)
            self._working_shapes.add(candidate.genome.shape)
        elif candidate.status in _TROUBLE and candidate.outcomes:
            suspects = candidate.genome.parts - self._working_parts
            for part in suspects:
                self._blame[part] += 1 / len(suspects)

    def _enter(self, candidate: Candidate[G]) -> None:
        family = self._families[candidate.genome.family]
        family.append(candidate)
        family.sort(key=lambda contender: contender.rank, reverse=True)


def _front(candidates: list[Candidate[G]]) -> list[Candidate[G]]:
    front: list[Candidate[G]] = []
    for candidate in sorted(candidates, key=lambda c: (c.genome.size, -c.score)):
        if not front or candidate.score > front[-1].score:
            front.append(candidate)
    return front
