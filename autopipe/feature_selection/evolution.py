"""The genetic algorithm on masks: select, cross, mutate, and keep the elite. Pruning follows it."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

from autopipe.engine.breeder import Birth, Breeder
from autopipe.engine.candidate import Candidate
from autopipe.engine.schedule import Schedule
from autopipe.engine.ties import Ties
from autopipe.feature_selection.pruning import Pruning
from autopipe.feature_selection.selection import SELECTIONS
from autopipe.feature_selection.species import MaskSpecies, Subset
from autopipe.records import OUT_OF_TIME

_PRUNING_SHARE = 0.25  # of a time budget
_MAX_BIRTHS_WITHOUT_NEWS = 2000
_NOISE_SHARE = 0.5  # of the best's standard error: a smaller gain is no progress


@dataclass(frozen=True)
class MaskBreeding:
    generations: int | None
    population_size: int
    selection: str
    tournament_size: int
    crossover_rate: float
    mutation_rate: float
    elitism: int
    early_stop: int | None
    tol: float | None  # None is a share of the folds' noise
    guided: bool


class MaskEvolution(Breeder):
    """If `prepared` has an "order" of the columns, mutants fill the first generation, and not random masks."""

    def __init__(
        self,
        species: MaskSpecies,
        ties: Ties,
        schedule: Schedule,
        breeding: MaskBreeding,
        starts: list[Subset],
        prepared: dict[str, Any],
        seed: int,
    ) -> None:
        super().__init__(breeding.population_size, breeding.population_size - breeding.elitism, seed)
        self.species = species
        self.ties = ties
        self.schedule = schedule
        self.breeding = breeding
        self.history: list[list[Candidate]] = []  # each generation's population
        self._starts = deque(starts)
        self._prepared = prepared
        self._grows = not prepared["order"]
        self._known: dict[int, Candidate] = {}
        self._cohorts: dict[int, list[Candidate]] = defaultdict(list)  # of the generations still open
        self._pruning = Pruning(ties, species.bounds, prepared["order"] or range(species.bounds.width), self._known)
        self._pruning_seconds = _PRUNING_SHARE * schedule.budget.seconds if schedule.budget.is_timed else 0
        self._ended: str | None = None
        self._copies_in_a_row = 0
        self._score_to_beat = float("-inf")

    @property
    def stop_reason(self) -> str | None:
        if self._end_reason and self.breeding.guided and self._pruning.refill():  # this queues the next to prune
            return None
        return self._end_reason

    @property
    def starts_batch(self) -> bool:
        return not self._pruning.queue and super().starts_batch

    @property
    def is_waiting(self) -> bool:
        if self._end_reason:
            return not self._pruning.queue
        needs_parents = self.generation > 0 or not (self._starts or self._grows)
        return needs_parents and not self.population

    def breed(self) -> Candidate | Birth:
        if self._end_reason and (base := self._pruning.base):
            return self._child(self.species.subset(self._pruning.queue.pop(0)), (base,), mutated=True)
        self._pruning.reset()
        candidate = (
            self._first_born() if self._starts or self.generation == 0 or not self.population else self._offspring()
        )
        if (earlier := self._known.get(candidate.genome.key)) is None:
            return candidate
        self._join(earlier)
        self._copies_in_a_row += 1
        return Birth.COPY

    def admit(self, candidate: Candidate) -> None:
        self._known[candidate.genome.key], self._copies_in_a_row = candidate, 0
        if not self._pruning.base:
            self._join(candidate)

    def decline(self, candidate: Candidate | None) -> None:
        if not self._pruning.base:
            self._count_birth()

    def add(self, candidates: list[Candidate]) -> None:
        if not self.history:  # under a budget, breeding starts before the first generation has ended
            self.population = _ranked(self.population + candidates)

    def close_generation(self, generation: int) -> None:
        """Where births were dropped or failed, the best of the parents stay."""
        breeding, parents = self.breeding, self.population if self.history else []
        population = parents[: breeding.elitism] + _ranked(self._cohorts.pop(generation, []))
        spare = [self.ties.smallest(), *parents] if breeding.guided else parents
        newcomers = [candidate for candidate in dict.fromkeys(spare) if candidate and candidate not in population]
        self.population = _ranked(population + newcomers[: max(0, breeding.population_size - len(population))])
        self.history.append(self.population)
        self._stale += 1
        if (best := self.ties.archive.best) and best.score > self._score_to_beat:
            if (margin := breeding.tol) is None:
                noise = self.ties.noise(best)
                margin = _NOISE_SHARE * noise if isfinite(noise) else 0
            self._stale, self._score_to_beat = 0, best.score + margin

    def populations(self) -> list[list[Candidate]]:
        """The history, with a first generation that the budget cut short."""
        return self.history or [self.population]

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "history": [[candidate.number for candidate in population] for population in self.history],
            "cohorts": [[g, [candidate.number for candidate in cohort]] for g, cohort in self._cohorts.items()],
            "starts": [self.species.serialize(start) for start in self._starts],
            "prepared": self._prepared,
            "copies_in_a_row": self._copies_in_a_row,
            "score_to_beat": self._score_to_beat,
            "pruning": self._pruning.state(),
        }

    def restore(self, state: dict[str, Any], candidates: Sequence[Candidate]) -> None:
        super().restore(state, candidates)
        self.history = [[candidates[number] for number in population] for population in state["history"]]
        self._cohorts.update({g: [candidates[number] for number in cohort] for g, cohort in state["cohorts"]})
        self._starts = deque(self.species.deserialize(start, None) for start in state["starts"])
        self._known.update({c.genome.key: c for c in candidates if c.status != "unfinished"})
        self._starts.extend(c.genome for c in candidates if c.is_seed and c.genome.key not in self._known)
        self._copies_in_a_row, self._score_to_beat = state["copies_in_a_row"], state["score_to_beat"]
        self._pruning.restore(state["pruning"], candidates)

    @property
    def _end_reason(self) -> str | None:
        """Why the generations are over. It holds once given, whatever pruning then finds."""
        breeding = self.breeding
        if self._ended:
            pass
        elif self._is_past(breeding.generations):
            self._ended = "all generations were run"
        elif breeding.early_stop and self._stale >= breeding.early_stop:
            self._ended = f"the best score did not improve for {breeding.early_stop} generations"
        elif self._copies_in_a_row >= _MAX_BIRTHS_WITHOUT_NEWS:
            self._ended = "no new masks were found"
        elif breeding.guided and self.population and self.schedule.search_left < self._pruning_seconds:
            self._ended = OUT_OF_TIME
        return self._ended

    def _join(self, candidate: Candidate) -> None:
        self._cohorts[self.generation].append(candidate)
        self._count_birth()

    def _first_born(self) -> Candidate:
        if self._starts:
            return Candidate(self._starts.popleft(), self.generation, is_seed=True)
        if self._grows or not (best := self.ties.archive.best):
            return Candidate(self.species.grow(self._rng), self.generation)
        return self._child(self.species.mutate(best.genome, self._rng, first=True), (best,), mutated=True)

    def _offspring(self) -> Candidate:
        breeding, rng = self.breeding, self._rng
        select, n_parents = SELECTIONS[breeding.selection], 1 + (rng.random() < breeding.crossover_rate)
        parents = tuple(select(self.population, breeding.tournament_size, rng) for _ in range(n_parents))
        genome = self.species.cross(parents[0].genome, parents[1].genome, rng) if n_parents == 2 else parents[0].genome
        mutated = rng.random() < breeding.mutation_rate
        return self._child(self.species.mutate(genome, rng) if mutated else genome, parents, mutated=mutated)

    def _child(self, genome: Subset, parents: tuple[Candidate, ...], *, mutated: bool) -> Candidate:
        return Candidate.child(genome, self.generation, parents, mutated=mutated)


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    return sorted((c for c in candidates if c.status == "ok"), key=lambda candidate: candidate.rank, reverse=True)
