"""The genetic algorithm on masks: select, cross, mutate, and keep the elite. Pruning follows it."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import asdict
from math import inf, isfinite

from autopipe.engine.breeder import Breeder, NoCandidate
from autopipe.engine.candidate import Candidate, best_first
from autopipe.engine.schedule import Schedule
from autopipe.engine.ties import Ties
from autopipe.feature_selection.parameters import SelectorParameters
from autopipe.feature_selection.preparation import Findings
from autopipe.feature_selection.pruning import Pruning
from autopipe.feature_selection.selection import SELECTIONS
from autopipe.feature_selection.species import MaskSpecies, Subset
from autopipe.records import OUT_OF_TIME, State

Individual = Candidate[Subset]

_PRUNING_SHARE = 0.25  # of a time budget
_MAX_COPIES_IN_A_ROW = 2000
_NOISE_SHARE = 0.5  # of the best's standard error: a smaller gain is no progress


class MaskEvolution(Breeder[Subset]):
    """Starts with the `seeds`. If the columns were ranked, mutants fill the first generation, and else random masks."""

    def __init__(
        self,
        species: MaskSpecies,
        ties: Ties[Subset],
        schedule: Schedule,
        params: SelectorParameters,
        seeds: list[Subset],
        findings: Findings,
        seed: int,
    ) -> None:
        size = params._population_size()
        super().__init__(size, size - params.elitism, seed)
        self.species = species
        self._ties = ties
        self._schedule = schedule
        self._params = params
        self._history: list[list[Individual]] = []  # each generation's population
        self._seeds = deque(seeds)
        self._findings = findings
        self._starts_at_random = not findings.order
        self._known: dict[int, Individual] = {}
        self._cohorts: dict[int, list[Individual]] = defaultdict(list)  # of the generations still open
        self._pruning = Pruning(ties, species.bounds, findings.order or range(species.bounds.width), self._known)
        self._pruning_seconds = _PRUNING_SHARE * schedule.budget.seconds if schedule.budget.is_timed else 0
        self._ended: str | None = None
        self._copies_in_a_row = 0
        self._score_to_beat = -inf

    @property
    def stop_reason(self) -> str | None:
        if self._end_reason and self._params.guided and self._pruning.refill():  # this queues the next to prune
            return None
        return self._end_reason

    @property
    def starts_batch(self) -> bool:
        return not self._pruning.queue and super().starts_batch

    @property
    def is_waiting(self) -> bool:
        if self._end_reason:
            return not self._pruning.queue
        needs_parents = self.generation > 0 or not (self._seeds or self._starts_at_random)
        return needs_parents and not self.population

    def breed(self) -> Individual | NoCandidate:
        if self._end_reason and (base := self._pruning.base):
            return Candidate.child(self.species.subset(self._pruning.pop()), self.generation, (base,), mutated=True)
        self._pruning.reset()
        is_initial = self._seeds or self.generation == 0 or not self.population
        candidate = self._initial() if is_initial else self._offspring()
        if (earlier := self._known.get(candidate.genome.key)) is None:
            return candidate
        self._join(earlier)
        self._copies_in_a_row += 1
        return NoCandidate.COPY

    def admit(self, candidate: Individual) -> None:
        self._known[candidate.genome.key] = candidate
        self._copies_in_a_row = 0
        if not self._pruning.base:
            self._join(candidate)

    def decline(self, candidate: Individual | None) -> None:
        if not self._pruning.base:
            self._count_offspring()

    def add(self, candidates: list[Individual]) -> None:
        if not self._history:  # under a budget, breeding starts before the first generation has ended
            self.population = best_first(self.population + candidates)

    def close_generation(self, generation: int) -> None:
        """Make the next population. Where offspring were dropped or failed, the best of the parents stay."""
        params = self._params
        parents = self.population if self._history else []
        population = parents[: params.elitism] + best_first(self._cohorts.pop(generation, []))
        spare = [self._ties.smallest(), *parents] if params.guided else parents
        newcomers = [candidate for candidate in dict.fromkeys(spare) if candidate and candidate not in population]
        room = max(0, params._population_size() - len(population))
        self.population = best_first(population + newcomers[:room])
        self._history.append(self.population)
        self._stale += 1
        best = self._ties.archive.best
        if best and best.score > self._score_to_beat:
            self._stale = 0
            self._score_to_beat = best.score + self._tolerance(best)

    def populations(self) -> list[list[Individual]]:
        """Give each generation's population, or a first one that the budget cut short."""
        return self._history or [self.population]

    def state(self) -> State:
        return super().state() | {
            "history": [[candidate.number for candidate in population] for population in self._history],
            "cohorts": [[g, [candidate.number for candidate in cohort]] for g, cohort in self._cohorts.items()],
            "seeds": [self.species.serialize(seed) for seed in self._seeds],
            "findings": asdict(self._findings),
            "copies_in_a_row": self._copies_in_a_row,
            "score_to_beat": self._score_to_beat,
            "pruning": self._pruning.state(),
        }

    def restore(self, state: State, candidates: Sequence[Individual]) -> None:
        super().restore(state, candidates)
        self._history = [[candidates[number] for number in population] for population in state["history"]]
        self._cohorts.update({g: [candidates[number] for number in cohort] for g, cohort in state["cohorts"]})
        self._seeds = deque(self.species.deserialize(seed, None) for seed in state["seeds"])
        self._known.update({c.genome.key: c for c in candidates if c.status != "unfinished"})
        self._seeds.extend(c.genome for c in candidates if c.is_preset and c.genome.key not in self._known)
        self._copies_in_a_row = state["copies_in_a_row"]
        self._score_to_beat = state["score_to_beat"]
        self._pruning.restore(state["pruning"], candidates)

    @property
    def _end_reason(self) -> str | None:
        """Why the generations are over. It holds once given, whatever pruning then finds."""
        self._ended = self._ended or self._reason_to_end()
        return self._ended

    def _reason_to_end(self) -> str | None:
        patience = self._params._patience()
        if self._is_past(self._params.generations):
            return "all generations were run"
        if patience and self._stale >= patience:
            return f"the best score did not improve for {patience} generations"
        if self._copies_in_a_row >= _MAX_COPIES_IN_A_ROW:
            return "no new masks were found"
        if self._params.guided and self.population and self._schedule.search_left < self._pruning_seconds:
            return OUT_OF_TIME
        return None

    def _tolerance(self, best: Individual) -> float:
        """Give the gain over `best` that will count as progress."""
        params = self._params
        if params.tol is not None or not (params.guided and params._stops_by_itself()):
            return params.tol or 0.0
        noise = self._ties.noise(best)
        return _NOISE_SHARE * noise if isfinite(noise) else 0.0

    def _join(self, candidate: Individual) -> None:
        self._cohorts[self.generation].append(candidate)
        self._count_offspring()

    def _initial(self) -> Individual:
        if self._seeds:
            return Candidate(self._seeds.popleft(), self.generation, is_preset=True)
        best = self._ties.archive.best
        if self._starts_at_random or best is None:
            return Candidate(self.species.grow(self._rng), self.generation)
        mutant = self.species.mutate(best.genome, self._rng, first=True)
        return Candidate.child(mutant, self.generation, (best,), mutated=True)

    def _offspring(self) -> Individual:
        params, rng = self._params, self._rng
        select = SELECTIONS[params.selection]
        n_parents = 2 if rng.random() < params.crossover_rate else 1
        parents = tuple(select(self.population, params.tournament_size, rng) for _ in range(n_parents))
        genome = self.species.cross(parents[0].genome, parents[1].genome, rng) if n_parents == 2 else parents[0].genome
        is_mutated = rng.random() < params.mutation_rate
        if is_mutated:
            genome = self.species.mutate(genome, rng)
        return Candidate.child(genome, self.generation, parents, mutated=is_mutated)
