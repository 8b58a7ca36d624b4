"""A search as plain data, and back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autopipe.engine.candidate import Candidate, Species
from autopipe.engine.search import Search
from autopipe.migrations.pickles import RenamedAttributes
from autopipe.records import Outcome, Stage

OutputKey = tuple[int, int, int]  # the candidate, the split, and the sample size or 0

_CANDIDATE_FIELDS = (
    *("generation", "is_seed", "mutation_count", "crossover_count", "label"),
    *("rows", "status", "error", "spent", "score", "loss", "elapsed"),
)
_OUTCOME_FIELDS = ("status", "seconds", "score", "preparing", "rounds", "cut_short", "error")
_MAX_CARRIED = 30


@dataclass(frozen=True)
class Snapshot(RenamedAttributes):
    run: dict[str, Any]  # what was searched: the seed, the fingerprint, the columns
    state: dict[str, Any]
    candidates: dict[int, dict[str, Any]]  # by number
    predictions: dict[OutputKey, np.ndarray]

    def since(self, first: int) -> "Snapshot":
        return replace(self, candidates={number: plain for number, plain in self.candidates.items() if number >= first})


def take_snapshot(search: Search, species: Species, run: dict[str, Any], since: int = 0) -> Snapshot:
    """It leaves out the candidates before number `since`."""
    candidates = {candidate.number: _plain(candidate, species) for candidate in search.candidates[since:]}
    outputs = {
        (candidate.number, stage.split, stage.rows or 0): outcome.predictions
        for candidate in (*search.archive.contenders, *search.open)
        for stage, outcome in candidate.outcomes.items()
        if outcome.predictions is not None
    }
    return Snapshot(run, search.state(), candidates, outputs)


def revived(snapshot: Snapshot, species: Species) -> list[Candidate] | None:
    """Its candidates with their results. None if a genome no longer means what it did."""
    candidates: list[Candidate] = []
    for number, plain in sorted(snapshot.candidates.items()):
        genome = species.deserialize(plain["genome"], None)
        if genome is None or species.serialize(genome) != plain["genome"]:
            return None
        candidate = Candidate(genome, number=number, **{name: plain[name] for name in _CANDIDATE_FIELDS})
        candidate.parents = tuple(candidates[parent] for parent in plain["parents"])
        candidate.next_stage = plain["next_stage"] and Stage(*plain["next_stage"])
        for split, rows, *values in plain["outcomes"]:
            outcome = Outcome(**dict(zip(_OUTCOME_FIELDS, values, strict=True)))
            outputs = snapshot.predictions.get((number, split, rows or 0))
            candidate.add(Stage(split, rows), replace(outcome, predictions=outputs))
        candidates.append(candidate)
    return candidates


def carried(snapshot: Snapshot, species: Species, moved: list[int | None] | None) -> list[Any]:
    """Its best genomes, without their results, for a search of another problem."""
    numbers = {*snapshot.state["breeder"]["population"], *snapshot.state["standings"]["contenders"]}
    leaders = sorted((snapshot.candidates[number] for number in sorted(numbers)), key=lambda plain: -plain["score"])
    genomes = filter(None, (species.deserialize(plain["genome"], moved) for plain in leaders))
    return list({genome.key: genome for genome in genomes}.values())[:_MAX_CARRIED]


def _plain(candidate: Candidate, species: Species) -> dict[str, Any]:
    outcomes = [[*stage, *(getattr(o, name) for name in _OUTCOME_FIELDS)] for stage, o in candidate.outcomes.items()]
    return {name: getattr(candidate, name) for name in _CANDIDATE_FIELDS} | {
        "genome": species.serialize(candidate.genome),
        "parents": [parent.number for parent in candidate.parents],
        "next_stage": candidate.next_stage and list(candidate.next_stage),
        "outcomes": outcomes,
    }
