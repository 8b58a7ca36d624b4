"""Predict what a fit will take: a first guess from its shape, with the time corrected by measured fits."""

from autopipe.engine.candidate import Candidate
from autopipe.engine.genome import Species
from autopipe.engine.runner import Runner
from autopipe.records import Outcome


class Costs:
    """In its methods, `rows=None` is a whole fold, of `train_rows`."""

    def __init__(self, species: Species, train_rows: int, runner: Runner) -> None:
        self.species = species
        self.train_rows = train_rows
        self._runner = runner
        self._by_candidate: dict[Candidate, float] = {}  # measured over guessed
        self._by_model: dict[str, float] = {}

    def seconds(self, candidate: Candidate, rows: int | None) -> float:
        """Predict one fit's time, from its own fits, or else its parent's, or else those of the same model."""
        correction = self._by_candidate.get(candidate)
        if correction is None and candidate.parents and _model(candidate.parents[0]) == _model(candidate):
            correction = self._by_candidate.get(candidate.parents[0])
        correction = correction or self._by_model.get(_model(candidate), 1.0)
        return correction * self.species.seconds(candidate.genome, rows or self.train_rows)

    def n_bytes(self, candidate: Candidate, rows: int | None) -> float:
        return self.species.n_bytes(candidate.genome, rows or self.train_rows)

    def fits_in_memory(self, candidate: Candidate, rows: int | None) -> bool:
        return self.n_bytes(candidate, rows) <= self._runner.pool.memory_limit

    def learn(self, candidate: Candidate, rows: int | None, outcome: Outcome) -> None:
        if outcome.status not in ("ok", "timed_out"):
            return
        # A fit that was stopped would have taken longer.
        seconds = outcome.seconds * (2 if outcome.status == "timed_out" else 1)
        correction = max(seconds, 1e-6) / self.species.seconds(candidate.genome, rows or self.train_rows)
        earlier = self._by_candidate.get(candidate, correction) if len(candidate.folds) > 1 else correction
        self._by_candidate[candidate] = (earlier + correction) / 2
        model = _model(candidate)
        self._by_model[model] = self._by_model.get(model, correction) ** 0.7 * correction**0.3


def _model(candidate: Candidate) -> str:
    return candidate.genome.shape[0]
