"""Take columns out of the winner for as long as it still ties with the best.

A round tries the mask without each of a few parts, least important first, and then without
all the parts that did no harm.
"""

from collections.abc import Mapping, Sequence
from math import ceil

from autopipe.engine.candidate import Candidate
from autopipe.engine.ties import Ties
from autopipe.feature_selection.species import Subset
from autopipe.records import State
from autopipe.space import masks
from autopipe.space.masks import Bounds

_ONE_BY_ONE = 24  # columns; a larger mask loses a sixteenth at a time
_PARTS = 8  # in a round


class Pruning:
    def __init__(
        self, ties: Ties, bounds: Bounds, order: Sequence[int], known: Mapping[int, Candidate[Subset]]
    ) -> None:
        self.ties = ties
        self.bounds = bounds
        self.order = order
        self.known = known
        self.reset()

    def reset(self) -> None:
        self.queue: list[int] = []
        self.base: Candidate[Subset] | None = None
        self._parts: list[int] = []  # being tried
        self._needed = 0  # the columns of parts that did harm
        self._part_size = 0

    def refill(self) -> bool:
        """Queue the next round, and tell whether there is more to try. Earlier masks must have ended."""
        while not self.queue:
            if not (batch := self._joint_removals() or self._single_removals()):
                return False
            self.queue = [mask for mask in batch if mask not in self.known]
        return True

    def pop(self) -> int:
        return self.queue.pop(0)

    def state(self) -> State:
        as_text = {"queue": self.queue, "parts": self._parts, "needed": [self._needed]}
        state = {name: [format(mask, "x") for mask in values] for name, values in as_text.items()}
        return {**state, "base": self.base and self.base.number, "part_size": self._part_size}

    def restore(self, state: State, candidates: Sequence[Candidate[Subset]]) -> None:
        self.queue = [int(text, 16) for text in state["queue"]]
        self._parts = [int(text, 16) for text in state["parts"]]
        self._needed = int(state["needed"][0], 16)
        self.base = None if state["base"] is None else candidates[state["base"]]
        self._part_size = state["part_size"]

    def _single_removals(self) -> list[int]:
        self.base = self.ties.smallest()
        if self.base is None or not (room := self.base.genome.size - self.bounds.low):
            return []
        mask, size = self.base.genome.key, self.base.genome.size
        part_size = min(room, 1 if size <= _ONE_BY_ONE else ceil(size / 16))
        if part_size <= self._part_size / 2 or not self._part_size:
            self._needed, self._part_size = 0, part_size
        untried = set(masks.positions(mask & ~self._needed & ~self.bounds.required).tolist())
        columns = [column for column in reversed(self.order) if column in untried][: _PARTS * part_size]
        self._parts = [masks.mask_of(columns[i : i + part_size]) for i in range(0, len(columns), part_size)]
        return [mask ^ part for part in self._parts]

    def _joint_removals(self) -> list[int]:
        parts, self._parts, best = self._parts, [], self.ties.archive.best
        if not parts or self.base is None or best is None:
            return []
        mask, moved_on = self.base.genome.key, self.ties.smallest() is not self.base
        tried = {part: self.known[mask ^ part] for part in parts if mask ^ part in self.known and moved_on}
        harmless = sorted((p for p in tried if self.ties.ties(tried[p], best)), key=lambda p: -tried[p].score)
        self._needed |= sum(part for part in parts if part not in harmless)
        counts = sorted({count for count in (len(harmless), ceil(len(harmless) / 2)) if count > 1})
        joint = [mask ^ sum(harmless[:count]) for count in counts]
        return [smaller for smaller in joint if smaller.bit_count() >= self.bounds.low]
