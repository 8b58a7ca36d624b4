"""A search as plain data, and back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from autopipe.engine.candidate import Candidate
from autopipe.engine.genome import G, Serialized, Species
from autopipe.migrations.pickles import RenamedAttributes
from autopipe.records import Outcome, Stage, State

PredictionKey = tuple[int, int, int]  # the candidate, the split, and the sample size or 0

_CANDIDATE_FIELDS = (
    *("generation", "is_preset", "mutation_count", "crossover_count", "label"),
    *("rows", "status", "error", "spent", "score", "loss", "elapsed"),
)
_OUTCOME_FIELDS = ("status", "seconds", "score", "preparing", "rounds", "cut_short", "error")
_MAX_CARRIED = 30


@dataclass(frozen=True)
class Snapshot(RenamedAttributes):
    run: State  # what was searched: the seed, the fingerprint, the columns
    state: State
    candidates: dict[int, State]  # by number
    predictions: dict[PredictionKey, np.ndarray]

    def since(self, first: int) -> "Snapshot":
        """Leave out the candidates before number `first`."""
        return replace(self, candidates={n: candidate for n, candidate in self.candidates.items() if n >= first})


def serialized(candidate: Candidate, species: Species) -> State:
    """Give a candidate without its predictions."""
    outcomes = [
        [*stage, *(getattr(outcome, name) for name in _OUTCOME_FIELDS)] for stage, outcome in candidate.outcomes.items()
    ]
    return {name: getattr(candidate, name) for name in _CANDIDATE_FIELDS} | {
        "genome": species.serialize(candidate.genome),
        "parents": [parent.number for parent in candidate.parents],
        "next_stage": candidate.next_stage and list(candidate.next_stage),
        "outcomes": outcomes,
    }


def predictions_of(candidates: Iterable[Candidate]) -> dict[PredictionKey, np.ndarray]:
    return {
        (candidate.number, stage.split, stage.rows or 0): outcome.predictions
        for candidate in candidates
        for stage, outcome in candidate.outcomes.items()
        if outcome.predictions is not None
    }


def restored_candidates(snapshot: Snapshot, species: Species[G, Serialized]) -> list[Candidate[G]] | None:
    """Give a snapshot's candidates with their results, or None if a genome no longer means what it did."""
    candidates: list[Candidate[G]] = []
    for number, stored in sorted(snapshot.candidates.items()):
        genome = species.deserialize(stored["genome"], None)
        if genome is None or species.serialize(genome) != stored["genome"]:
            return None
        candidate = Candidate(
            genome,
            number=number,
            parents=tuple(candidates[parent] for parent in stored["parents"]),
            next_stage=stored["next_stage"] and Stage(*stored["next_stage"]),
            **{name: stored[name] for name in _CANDIDATE_FIELDS},
        )
        for split, rows, *values in stored["outcomes"]:
            predictions = snapshot.predictions.get((number, split, rows or 0))
            outcome = Outcome(predictions=predictions, **dict(zip(_OUTCOME_FIELDS, values, strict=True)))
            candidate.add(Stage(split, rows), outcome)
        candidates.append(candidate)
    return candidates


def best_genomes(snapshot: Snapshot, species: Species[G, Serialized], moved: list[int | None] | None) -> list[G]:
    """Give a snapshot's best genomes without their results, for a search of another problem."""
    numbers = {*snapshot.state["breeder"]["population"], *snapshot.state["standings"]["contenders"]}
    leaders = sorted((snapshot.candidates[number] for number in sorted(numbers)), key=lambda stored: -stored["score"])
    genomes = filter(None, (species.deserialize(stored["genome"], moved) for stored in leaders))
    return list({genome.key: genome for genome in genomes}.values())[:_MAX_CARRIED]
