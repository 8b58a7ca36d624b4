"""Predict what a fit will take: a first guess from its shape, with the time corrected by measured fits."""

from autopipe.engine.candidate import Candidate, Species
from autopipe.records import Outcome, Workers


class Costs:
    def __init__(self, species: Species, train_rows: int, workers: Workers) -> None:
        self.species = species
        self.train_rows = train_rows
        self.workers = workers
        self._by_candidate: dict[Candidate, float] = {}  # measured over guessed
        self._by_model: dict[str, float] = {}

    def seconds(self, candidate: Candidate, rows: int | None) -> float:
        """One fit on this many rows; None is a whole fold."""
        relatives = (self._by_candidate.get(c) for c in (candidate, *candidate.parents[:1]) if _alike(c, candidate))
        correction = next(filter(None, relatives), self._by_model.get(candidate.genome.shape[0], 1.0))
        return correction * self.species.seconds(candidate.genome, rows or self.train_rows)

    def n_bytes(self, candidate: Candidate, rows: int | None) -> float:
        return self.species.n_bytes(candidate.genome, rows or self.train_rows)

    def fits(self, candidate: Candidate, rows: int | None) -> bool:
        return self.n_bytes(candidate, rows) <= self.workers.memory_limit

    def learn(self, candidate: Candidate, rows: int | None, outcome: Outcome) -> None:
        if outcome.status not in ("ok", "timed_out"):
            return
        # A fit that was stopped would have taken longer.
        seconds = outcome.seconds * (2 if outcome.status == "timed_out" else 1)
        correction = max(seconds, 1e-6) / self.species.seconds(candidate.genome, rows or self.train_rows)
        earlier = self._by_candidate.get(candidate, correction) if len(candidate.folds) > 1 else correction
        self._by_candidate[candidate] = (earlier + correction) / 2
        model = candidate.genome.shape[0]
        self._by_model[model] = self._by_model.get(model, correction) ** 0.7 * correction**0.3


def _alike(first: Candidate, second: Candidate) -> bool:
    return first.genome.shape[0] == second.genome.shape[0]
