"""Decide what a search takes over from an earlier one: everything, its best genomes, or nothing."""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic

from autopipe.engine.candidate import Candidate
from autopipe.engine.checkpoint import Checkpoint
from autopipe.engine.genome import G, Species
from autopipe.engine.snapshot import Snapshot, best_genomes, restored_candidates
from autopipe.messages import warn
from autopipe.records import State


@dataclass(frozen=True)
class Header:
    """What a search is of. Another can resume it only if their `identity` is the same."""

    noun: str  # "pipeline" or "mask"
    seed: int
    core_seconds: float
    fingerprint: str  # of all that a score depends on, besides the genome
    columns: Collection[Hashable]  # that a mask's bits stand for
    holdout: str | None  # the fingerprint of its rows
    operators: list[str] = field(default_factory=list)

    def identity(self) -> State:
        return {
            "optimizer": self.noun,
            "seed": self.seed,
            "core_seconds": self.core_seconds,
            "fingerprint": self.fingerprint,
            "columns": [repr(name) for name in self.columns],
        }

    def stored(self, carried: list[object]) -> State:
        return self.identity() | {"holdout": self.holdout, "operators": self.operators, "carried": carried}


@dataclass(frozen=True)
class StartingPoint(Generic[G]):
    """What a search starts from."""

    header: State  # for its snapshots
    carried: list[G]  # genomes from a search of another problem
    state: State | None = None  # with `candidates`, if it carries on where the earlier one was
    candidates: list[Candidate[G]] = field(default_factory=list)
    counts_afresh: bool = False  # a fitted estimator runs `generations` more, as in TPOT


class History:
    """The earlier searches in a checkpoint folder, or else in the estimator's last `fit`."""

    def __init__(self, checkpoint: Checkpoint | None, last_fit: Snapshot | None) -> None:
        self.earlier = (checkpoint.saved if checkpoint else None) or last_fit
        self._checkpoint = checkpoint
        self._is_refit = last_fit is not None

    def starting_point(
        self, header: Header, species: Species, can_resume: Callable[[State], bool] = lambda state: True
    ) -> StartingPoint:
        """Resume a search of the same problem if there is one, or else carry over the latest one's best genomes."""
        if self.earlier is not None and (noun := self.earlier.run["optimizer"]) != header.noun:
            raise ValueError(f"The checkpoint is of a search for a {noun}. Use another folder.")
        for same in self._searches_like(header):
            # One in which nothing worked starts again, since the cause may have been mended.
            if not (same.state["open"] or same.state["standings"]["contenders"]) or not can_resume(same.state):
                continue
            if (candidates := restored_candidates(same, species)) is None:
                continue
            # An exhausted search may find more with other operators, or when it is asked for more generations.
            may_find_more = self._is_refit or same.run["operators"] != header.operators
            state = same.state | {"rejections": []} if may_find_more else same.state
            genomes = filter(None, (species.deserialize(genome, None) for genome in same.run["carried"]))
            return StartingPoint(header.stored(same.run["carried"]), list(genomes), state, candidates, self._is_refit)
        if self._checkpoint:
            self._checkpoint.start_new_run()
        carried = self._best_genomes(header, species)
        return StartingPoint(header.stored(list(map(species.serialize, carried))), carried)

    def _searches_like(self, header: Header) -> Iterable[Snapshot]:
        checkpoint, identity = self._checkpoint, header.identity()
        if checkpoint and checkpoint.saved:
            return map(checkpoint.switch_to, checkpoint.runs_like(identity, header.operators))
        return [self.earlier] if self.earlier and identity.items() <= self.earlier.run.items() else []

    def _best_genomes(self, header: Header, species: Species) -> list:
        if self.earlier is None:
            return []
        if header.holdout not in (None, self.earlier.run["holdout"]):
            warn("The earlier search may have seen the rows that are now held out, so this one starts afresh.")
            return []
        positions = {repr(name): position for position, name in enumerate(header.columns)}
        return best_genomes(self.earlier, species, [positions.get(name) for name in self.earlier.run["columns"]])
