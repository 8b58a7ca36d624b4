"""A search as plain data, and back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autopipe.engine.candidate import Candidate, Species
from autopipe.engine.search import Search
from autopipe.records import Outcome, Stage

OutputKey = tuple[int, int, int]  # the candidate, the split, and the sample size or 0

_CANDIDATE_FIELDS = (
    *("generation", "hand_set", "mutation_count", "crossover_count", "label"),
    *("rows", "status", "error", "spent", "score", "loss", "elapsed"),
)
_OUTCOME_FIELDS = ("status", "seconds", "score", "preparing", "rounds", "cut_short", "error")
_MAX_CARRIED = 30


@dataclass(frozen=True)
class Snapshot:
    run: dict[str, Any]  # what was searched: the seed, the fingerprint, the columns
    state: dict[str, Any]
    candidates: dict[int, dict[str, Any]]  # by number
    outputs: dict[OutputKey, np.ndarray]

    def since(self, first: int) -> "Snapshot":
        return replace(self, candidates={number: plain for number, plain in self.candidates.items() if number >= first})


def take_snapshot(search: Search, species: Species, run: dict[str, Any], since: int = 0) -> Snapshot:
    """It leaves out the candidates before number `since`."""
    candidates = {candidate.number: _plain(candidate, species) for candidate in search.candidates[since:]}
    outputs = {
        (candidate.number, stage.split, stage.rows or 0): outcome.outputs
        for candidate in (*search.standings.contenders, *search.open)
        for stage, outcome in candidate.outcomes.items()
        if outcome.outputs is not None
    }
    return Snapshot(run, search.state(), candidates, outputs)


def revived(snapshot: Snapshot, species: Species) -> list[Candidate] | None:
    """Its candidates with their results. None if a genome no longer means what it did."""
    candidates: list[Candidate] = []
    for number, plain in sorted(snapshot.candidates.items()):
        genome = species.revive(plain["genome"], None)
        if genome is None or species.plain(genome) != plain["genome"]:
            return None
        candidate = Candidate(genome, number=number, **{name: plain[name] for name in _CANDIDATE_FIELDS})
        candidate.parents = tuple(candidates[parent] for parent in plain["parents"])
        candidate.next_stage = plain["next_stage"] and Stage(*plain["next_stage"])
        for split, rows, *values in plain["outcomes"]:
            outcome = Outcome(**dict(zip(_OUTCOME_FIELDS, values, strict=True)))
            outputs = snapshot.outputs.get((number, split, rows or 0))
            candidate.add(Stage(split, rows), replace(outcome, outputs=outputs))
        candidates.append(candidate)
    return candidates


def carried(snapshot: Snapshot, species: Species, moved: list[int | None] | None) -> list[Any]:
    """Its best genomes, without their results, for a search of another problem."""
    numbers = {*snapshot.state["breeder"]["population"], *snapshot.state["standings"]["contenders"]}
    leaders = sorted((snapshot.candidates[number] for number in sorted(numbers)), key=lambda plain: -plain["score"])
    genomes = filter(None, (species.revive(plain["genome"], moved) for plain in leaders))
    return list({genome.key: genome for genome in genomes}.values())[:_MAX_CARRIED]


def _plain(candidate: Candidate, species: Species) -> dict[str, Any]:
    outcomes = [[*stage, *(getattr(o, name) for name in _OUTCOME_FIELDS)] for stage, o in candidate.outcomes.items()]
    return {name: getattr(candidate, name) for name in _CANDIDATE_FIELDS} | {
        "genome": species.plain(candidate.genome),
        "parents": [parent.number for parent in candidate.parents],
        "next_stage": candidate.next_stage and list(candidate.next_stage),
        "outcomes": outcomes,
    }
