"""Which candidates are born, and which survive."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import ceil, exp
from random import Random
from typing import Any

from deap import base, tools

from autopipe.search.candidate import Candidate, Species
from autopipe.search.standings import Standings

_ATTEMPTS = 30
_GROWN = 4  # in the first generation, when its size is ours to choose
_OFFSPRING = 24
_UNIT_OVERHEAD_SECONDS = 0.003


@dataclass(frozen=True)
class Breeding:
    generations: int | None
    population_size: int | None
    offspring_size: int | None
    mutation_rate: float
    crossover_rate: float
    early_stop: int | None


class _Fitness(base.Fitness):
    weights = (1.0, -1.0)  # score, operator count


@dataclass
class _Ranked:
    candidate: Candidate
    fitness: _Fitness


def survivors(candidates: list[Candidate], size: int) -> list[Candidate]:
    """Each family's best, and the rest by NSGA-II on score and operator count."""
    leaders: dict[str, Candidate] = {}
    for candidate in sorted(candidates, key=lambda c: c.rank, reverse=True):
        leaders.setdefault(candidate.genome.family, candidate)
    kept = list(leaders.values())[:size]
    others = [_Ranked(c, _Fitness((c.score, c.genome.size))) for c in candidates if c not in kept]
    chosen = others if len(candidates) <= size else tools.selNSGA2(others, size - len(kept))
    return kept + [ranked.candidate for ranked in chosen]


class Evolution:
    """Births are numbered, and the number gives the generation, so generations may overlap in time."""

    def __init__(
        self, species: Species, standings: Standings, breeding: Breeding, starts: list, seed: int, by_time: bool
    ) -> None:
        self.species = species
        self.standings = standings
        self.breeding = breeding
        self.by_time = by_time
        self.population_size = breeding.population_size or max(len(starts) + _GROWN, _OFFSPRING // 2)
        self.offspring_size = breeding.offspring_size or breeding.population_size or _OFFSPRING
        self.population: list[Candidate] = []
        self.births = 0
        self._rng = Random(seed)
        self._starts = deque(starts[: ceil(0.8 * breeding.population_size)] if breeding.population_size else starts)
        self._seen: set[str] = {genome.key for genome in self._starts}
        self._children: Counter[str] = Counter()
        self._children_seconds: dict[str, float] = {}

    @property
    def generation(self) -> int:
        """That of the next birth."""
        return (
            0 if self.births < self.population_size else 1 + (self.births - self.population_size) // self.offspring_size
        )

    @property
    def is_over(self) -> bool:
        last = self.breeding.generations if self.variation_rate else 0
        return last is not None and self.generation > last

    def breed(self) -> Candidate | None:
        """The next candidate, never seen before. None if this birth is a plain copy, or nothing new was found."""
        generation = self.generation
        if self._starts:
            return Candidate(self._starts.popleft(), generation, hand_set=True)
        if generation == 0 or not self.population:
            grown = self._unseen(self.species.grow(self._rng) for _ in range(_ATTEMPTS))
            return grown and Candidate(grown, generation)
        crossing = self._rng.random() * self.variation_rate < self.breeding.crossover_rate
        for _ in range(_ATTEMPTS // 10):
            parent = self._pick_parent()
            if child := (crossing and self._crossed(parent, generation)) or self._mutated(parent, generation):
                return child
        return None

    @property
    def variation_rate(self) -> float:
        return self.breeding.mutation_rate + self.breeding.crossover_rate

    def next_is_copy(self) -> bool:
        """As in TPOT, what the two rates leave over is a copy of a parent, which needs no evaluation."""
        return self.generation > 0 and self._rng.random() >= self.variation_rate

    def add(self, candidates: list[Candidate]) -> None:
        for child in (candidate for candidate in candidates if candidate.parents):
            family = child.parents[0].genome.family
            self._children[family] += 1
            seconds = child.spent + _UNIT_OVERHEAD_SECONDS * len(child.outcomes)
            self._children_seconds[family] = self._children_seconds.get(family, 0.0) + seconds
        if complete := [candidate for candidate in candidates if candidate.status == "ok"]:
            self.population = survivors(self.population + complete, self.population_size)

    def _unseen(self, genomes: Iterable[Any]) -> Any:
        for genome in genomes:
            if genome is not None and genome.key not in self._seen:
                self._seen.add(genome.key)
                return genome
        return None

    def _mutated(self, parent: Candidate, generation: int) -> Candidate | None:
        genome = self._unseen(self.species.mutants(parent.genome, self._rng))
        if genome is None:
            return None
        return Candidate(genome, generation, (parent,), False, parent.mutation_count + 1, parent.crossover_count)

    def _crossed(self, parent: Candidate, generation: int) -> Candidate | None:
        mates = [other for other in self.population if self.species.eligible(parent.genome, other.genome)]
        for mate in self._rng.sample(mates, min(3, len(mates))):
            if genome := self._unseen(self.species.crosses(parent.genome, mate.genome, self._rng)):
                mutations = parent.mutation_count + mate.mutation_count
                crossovers = parent.crossover_count + mate.crossover_count + 1
                return Candidate(genome, generation, (parent, mate), False, mutations, crossovers)
        return None

    def _pick_parent(self) -> Candidate:
        """A family by its claim on the time; then its best, a member of the vote, or any survivor."""
        families: dict[str, list[Candidate]] = {}
        for candidate in self.population:
            families.setdefault(candidate.genome.family, []).append(candidate)
        family = self._rng.choices(list(families), list(self._claims(families)))[0]
        voters = [c for c in (self.standings.vote.weights if self.standings.vote else ()) if c.genome.family == family]
        draw = self._rng.random()
        if draw < 0.3 and voters:
            return self._rng.choice(voters)
        return families[family][0] if draw < 0.8 else self._rng.choice(families[family])

    def _claims(self, families: dict[str, list[Candidate]]) -> Iterator[float]:
        losses, vote = self.standings.losses, self.standings.vote
        lowest = min(losses[members[0]] for members in families.values())
        weights = vote.weights if vote else {}
        for position, (family, (leader, *_)) in enumerate(families.items()):
            share = sum(w for c, w in weights.items() if c.genome.family == family) / (sum(weights.values()) or 1)
            nearness = exp(-min(50, (losses[leader] - lowest) / (0.08 * lowest + 1e-300)))
            claim = 0.01 + share + 0.2 * nearness + 0.15 * (position == 0)
            if self.by_time:
                claim *= (1 + self._children[family]) / (leader.spent / 2 + self._children_seconds.get(family, 0.0))
            yield claim
