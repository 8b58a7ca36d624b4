"""Which trees are born, and which survive."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, exp
from typing import Any

from deap import base, tools

from autopipe.engine.archive import Archive
from autopipe.engine.breeder import Birth, Breeder
from autopipe.engine.candidate import Candidate
from autopipe.pipelines.species import TreeSpecies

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


class Evolution(Breeder):
    """The `pinned` genomes are born first. Then come as many of the `starts` as there is room for."""

    def __init__(
        self,
        species: TreeSpecies,
        archive: Archive,
        breeding: Breeding,
        *,
        pinned: list,
        starts: list,
        seed: int,
        by_time: bool,
    ) -> None:
        starts = list({genome.key: genome for genome in (*pinned, *starts)}.values())
        self.population_size = breeding.population_size or max(len(starts) + _GROWN, _OFFSPRING // 2)
        later_size = breeding.offspring_size or breeding.population_size or _OFFSPRING
        super().__init__(max(self.population_size, len(pinned)), later_size, seed)
        self.species = species
        self.archive = archive
        self.breeding = breeding
        self.by_time = by_time
        room = max(len(pinned), ceil(0.8 * breeding.population_size)) if breeding.population_size else None
        self._starts = deque(starts[:room])
        self._seen: set[str] = {genome.key for genome in self._starts}
        self._declined_starts: list[Any] = []
        self._children: Counter[str] = Counter()
        self._children_seconds: dict[str, float] = {}
        self._front: list[list[float]] = []

    @property
    def stop_reason(self) -> str | None:
        last = self.breeding.generations if self._variation_rate else 0
        patience = self.breeding.early_stop
        if patience and self._front and self._stale >= patience:
            return f"the front did not improve for {patience} generations"
        return "all generations were run" if self._is_past(last) else None

    def breed(self) -> Candidate | Birth:
        generation = self.generation
        # As in TPOT, what the two rates leave over is a copy of a parent.
        if generation > 0 and self._rng.random() >= self._variation_rate:
            self._count_birth()
            return Birth.COPY
        if self._starts:
            return Candidate(self._starts.popleft(), generation, is_seed=True)
        if generation == 0 or not self.population:
            grown = self._unseen(self.species.grow(self._rng) for _ in range(_ATTEMPTS))
            return Candidate(grown, generation) if grown else Birth.NOTHING_NEW
        crossing = self._rng.random() * self._variation_rate < self.breeding.crossover_rate
        for _ in range(_ATTEMPTS // 10):
            parent = self._pick_parent()
            if child := (crossing and self._crossed(parent)) or self._mutated(parent):
                return child
        return Birth.NOTHING_NEW

    def admit(self, candidate: Candidate) -> None:
        self._seen.add(candidate.genome.key)
        self._count_birth()

    def decline(self, candidate: Candidate | None) -> None:
        if candidate and candidate.is_seed:
            # One that this budget cannot afford gets another chance when the search is resumed.
            if not self.by_time:
                self._declined_starts.append(self.species.serialize(candidate.genome))
        elif self.generation == 0:
            self._count_birth()  # or a small space would never leave its first generation

    def add(self, candidates: list[Candidate]) -> None:
        self._note_costs(candidates)
        if complete := [candidate for candidate in candidates if candidate.status == "ok"]:
            self.population = survivors(self.population + complete, self.population_size)

    def close_generation(self, generation: int) -> None:
        front = [[candidate.genome.size, candidate.score] for candidate in self.archive.front()]
        self._stale = self._stale + 1 if front == self._front else 0
        self._front = front

    def state(self) -> dict[str, Any]:
        return super().state() | {"front": self._front, "declined_starts": list(self._declined_starts)}

    def restore(self, state: dict[str, Any], candidates: Sequence[Candidate]) -> None:
        super().restore(state, candidates)
        self._front, self._declined_starts = state["front"], list(state["declined_starts"])
        tried = {candidate.genome.key for candidate in candidates if candidate.status != "unfinished"}
        self._seen |= tried
        untried = (genome for genome in self._starts if genome.key not in tried)
        self._starts = deque(
            genome for genome in untried if self.species.serialize(genome) not in self._declined_starts
        )
        self._note_costs(candidates)

    @property
    def _variation_rate(self) -> float:
        return self.breeding.mutation_rate + self.breeding.crossover_rate

    def _note_costs(self, candidates: Iterable[Candidate]) -> None:
        for child in (candidate for candidate in candidates if candidate.parents and candidate.status):
            family = child.parents[0].genome.family
            self._children[family] += 1
            seconds = child.spent + _UNIT_OVERHEAD_SECONDS * len(child.outcomes)
            self._children_seconds[family] = self._children_seconds.get(family, 0.0) + seconds

    def _unseen(self, genomes: Iterable[Any]) -> Any:
        return next((genome for genome in genomes if genome is not None and genome.key not in self._seen), None)

    def _mutated(self, parent: Candidate) -> Candidate | None:
        genome = self._unseen(self.species.mutants(parent.genome, self._rng))
        return genome and Candidate.child(genome, self.generation, (parent,), mutated=True)

    def _crossed(self, parent: Candidate) -> Candidate | None:
        mates = [other for other in self.population if self.species.eligible(parent.genome, other.genome)]
        for mate in self._rng.sample(mates, min(3, len(mates))):
            if genome := self._unseen(self.species.crosses(parent.genome, mate.genome, self._rng)):
                return Candidate.child(genome, self.generation, (parent, mate), mutated=False)
        return None

    def _pick_parent(self) -> Candidate:
        """A family by its claim on the time; then its best, a member of the vote, or any survivor."""
        families: dict[str, list[Candidate]] = {}
        for candidate in self.population:
            families.setdefault(candidate.genome.family, []).append(candidate)
        family = self._rng.choices(list(families), list(self._claims(families)))[0]
        voters = [c for c in (self.archive.vote.weights if self.archive.vote else ()) if c.genome.family == family]
        draw = self._rng.random()
        if draw < 0.3 and voters:
            return self._rng.choice(voters)
        return families[family][0] if draw < 0.8 else self._rng.choice(families[family])

    def _claims(self, families: dict[str, list[Candidate]]) -> Iterator[float]:
        vote = self.archive.vote
        lowest = min(members[0].loss for members in families.values())
        weights = vote.weights if vote else {}
        for position, (family, (leader, *_)) in enumerate(families.items()):
            share = sum(w for c, w in weights.items() if c.genome.family == family) / (sum(weights.values()) or 1)
            nearness = exp(-min(50, (leader.loss - lowest) / (0.08 * lowest + 1e-300)))
            claim = 0.01 + share + 0.2 * nearness + 0.15 * (position == 0)
            if self.by_time:
                claim *= (1 + self._children[family]) / (leader.spent / 2 + self._children_seconds.get(family, 0.0))
            yield claim
