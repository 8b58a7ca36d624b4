"""The results that the search acts on: the leaders, the vote so far and the operators that gave trouble."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autopipe.engine.candidate import Candidate
from autopipe.engine.validation import Rows, Truth
from autopipe.ensemble.selection import Choice, choose_vote
from autopipe.records import Stage

_KEPT_PER_FAMILY = 3
_TROUBLE = ("timed_out", "crashed", "out_of_memory")


class Archive:
    """Outputs are kept only for contenders: each family's best few, its best at each size, and the vote."""

    def __init__(self, truth: Truth, vote_size: int, can_vote: Callable[[Candidate], bool]) -> None:
        self.truth = truth
        self.vote_size = vote_size
        self.can_vote = can_vote
        self.all_rows: Rows = truth.rows(range(truth.n_splits))
        self.families: dict[str, list[Candidate]] = defaultdict(list)  # the contenders, best first
        self.lowest_loss: dict[Stage, float] = {}  # on the first split, for each sample size
        self.vote: Choice | None = None
        self.vote_is_stale = False
        self._voters: set[Candidate] = set()
        self._troubles: dict[str, float] = defaultdict(float)
        self._worked: set[str] = set()
        self._shapes: set[tuple[str, ...]] = set()

    @property
    def contenders(self) -> list[Candidate]:
        return [candidate for family in self.families.values() for candidate in family]

    @property
    def best(self) -> Candidate | None:
        return max((family[0] for family in self.families.values() if family), key=lambda c: c.rank, default=None)

    def front(self) -> list[Candidate]:
        """The best at each size, if it beats all smaller ones; smallest first."""
        return _front(self.contenders)

    def rival(self, candidate: Candidate) -> Candidate | None:
        """The best of its family that is no larger."""
        family = self.families.get(candidate.genome.family, [])
        return next((other for other in family if other.genome.size <= candidate.genome.size), None)

    def has_worked(self, genome_shape: tuple[str, ...]) -> bool:
        return genome_shape in self._shapes

    def is_troubled(self, parts: set[str], tolerated: float) -> bool:
        """Whether it has a part that never worked and is to blame for more hangs or crashes than are tolerated."""
        return any(self._troubles[part] > tolerated for part in parts - self._worked)

    def add(self, candidate: Candidate) -> None:
        self._note_parts(candidate)
        for stage, outcome in candidate.outcomes.items():
            if stage.split == 0 and outcome.status == "ok":
                loss = self.stage_loss(candidate, stage)
                self.lowest_loss[stage] = min(loss, self.lowest_loss.get(stage, loss))
        if candidate.status != "ok":
            candidate.forget_outputs()
            return
        candidate.loss = self.all_rows.loss(self.values(candidate))
        self._enter(candidate)
        self.vote_is_stale = True

    def remove(self, candidate: Candidate) -> None:
        """Take out one that turned out not to work."""
        self.families[candidate.genome.family].remove(candidate)
        self.vote = None

    def values(self, candidate: Candidate, splits: int | None = None) -> np.ndarray:
        return self.truth.values(candidate.predictions[:splits])

    def stage_loss(self, candidate: Candidate, stage: Stage) -> float:
        return self.truth.rows([stage.split]).loss(self.truth.values([candidate.outcomes[stage].predictions]))

    def update_vote(self, affordable: Callable[[list[Candidate]], bool]) -> None:
        if self.vote_size > 1:
            values = {candidate: self.values(candidate) for candidate in self.contenders if candidate in self._voters}
            self.vote = choose_vote(values, self.all_rows, self.vote_size, affordable)
        self.vote_is_stale = False
        for family in self.families.values():
            kept = {*family[:_KEPT_PER_FAMILY], *_front(family), *(self.vote.weights if self.vote else ())}
            for candidate in set(family) - kept:
                family.remove(candidate)
                candidate.forget_outputs()

    def state(self) -> dict[str, Any]:
        return {
            "contenders": [candidate.number for candidate in self.contenders],
            "vote": [[member.number, weight] for member, weight in self.vote.weights.items()] if self.vote else [],
            "vote_is_stale": self.vote_is_stale,
            "lowest_loss": [[stage.rows, loss] for stage, loss in self.lowest_loss.items()],
        }

    def restore(self, state: dict[str, Any], candidates: Sequence[Candidate], ended: Sequence[Candidate]) -> None:
        for candidate in ended:
            self._note_parts(candidate)
        for number in state["contenders"]:
            self._enter(candidates[number])
        weights = {candidates[number]: weight for number, weight in state["vote"]}
        self.vote = Choice(weights) if weights and self.vote_size > 1 else None
        self.vote_is_stale = state["vote_is_stale"]
        self.lowest_loss = {Stage(0, rows): loss for rows, loss in state["lowest_loss"]}

    def _note_parts(self, candidate: Candidate) -> None:
        if any(outcome.status == "ok" for outcome in candidate.outcomes.values()):
            self._worked.update(candidate.genome.parts)
            self._shapes.add(candidate.genome.shape)
        elif candidate.status in _TROUBLE and candidate.outcomes:
            suspects = candidate.genome.parts - self._worked
            for part in suspects:
                self._troubles[part] += 1 / len(suspects)

    def _enter(self, candidate: Candidate) -> None:
        family = self.families[candidate.genome.family]
        family.append(candidate)
        family.sort(key=lambda contender: contender.rank, reverse=True)
        if self.vote_size > 1 and self.can_vote(candidate):
            self._voters.add(candidate)


def _front(candidates: list[Candidate]) -> list[Candidate]:
    front: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda c: (c.genome.size, -c.score)):
        if not front or candidate.score > front[-1].score:
            front.append(candidate)
    return front
