"""Decide which trees are created, and which survive."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, exp

from deap import base, tools

from autopipe.engine.archive import Archive
from autopipe.engine.breeder import Breeder, NoCandidate
from autopipe.engine.budget import Budget
from autopipe.engine.candidate import Candidate, best_first
from autopipe.engine.tuning import Tuning
from autopipe.pipelines.parameters import PipelineParameters
from autopipe.pipelines.serialization import PlainTree
from autopipe.pipelines.species import TreeSpecies
from autopipe.pipelines.tree import Tree
from autopipe.records import State

Individual = Candidate[Tree]

_GROWING_ATTEMPTS = 30
_PARENT_ATTEMPTS = 3
_GROWN = 4  # in the first generation, when its size is ours to choose
_OFFSPRING = 24
_TRIAL_OVERHEAD_SECONDS = 0.003


class _Fitness(base.Fitness):
    weights = (1.0, -1.0)  # score, operator count


@dataclass
class _Ranked:
    candidate: Individual
    fitness: _Fitness


def survivors(candidates: list[Individual], size: int) -> list[Individual]:
    """Keep each family's best, and choose the rest by NSGA-II on score and operator count."""
    leaders: dict[str, Individual] = {}
    for candidate in best_first(candidates):
        leaders.setdefault(candidate.genome.family, candidate)
    kept = list(leaders.values())[:size]
    others = [_Ranked(c, _Fitness((c.score, c.genome.size))) for c in candidates if c not in kept]
    chosen = others if len(candidates) <= size else tools.selNSGA2(others, size - len(kept))
    return kept + [ranked.candidate for ranked in chosen]


class Evolution(Breeder[Tree]):
    """Starts with the `pinned` trees and as much of the `portfolio` as there is room for, and then varies survivors.

    Under a time `budget`, a family whose offspring are expensive gets fewer, and the portfolio is cut short.
    """

    def __init__(
        self,
        species: TreeSpecies,
        archive: Archive[Tree],
        params: PipelineParameters,
        *,
        pinned: list[Tree],
        portfolio: list[Tree],
        seed: int,
        budget: Budget,
        tuning: Tuning,
    ) -> None:
        seeds = list({tree.key: tree for tree in (*pinned, *portfolio)}.values())
        self._population_size = params.population_size or max(len(seeds) + _GROWN, _OFFSPRING // 2)
        later_size = params.offspring_size or params.population_size or _OFFSPRING
        super().__init__(max(self._population_size, len(pinned)), later_size, seed)
        self._species = species
        self._archive = archive
        self._params = params
        self._budget = budget
        self._tuning = tuning
        self._by_time = budget.is_timed
        self._pinned = {tree.key for tree in pinned}
        self._variation_rate = params.mutation_rate + params.crossover_rate
        room = max(len(pinned), ceil(0.8 * params.population_size)) if params.population_size else None
        self._seeds = deque(seeds[:room])
        self._seen = {tree.key for tree in self._seeds}
        self._declined_seeds: list[PlainTree] = []
        self._n_children: Counter[str] = Counter()  # by their parent's family
        self._children_seconds: dict[str, float] = defaultdict(float)
        self._front: list[list[float]] = []

    @property
    def stop_reason(self) -> str | None:
        patience = self._params.early_stop
        if patience and self._front and self._stale >= patience:
            return f"the front did not improve for {patience} generations"
        last_generation = self._params.generations if self._variation_rate else 0
        return "all generations were run" if self._is_past(last_generation) else None

    def breed(self) -> Individual | NoCandidate:
        # As in TPOT, what the two rates leave over is a copy of a parent.
        if self.generation > 0 and self._rng.random() >= self._variation_rate:
            self._count_offspring()
            return NoCandidate.COPY
        while self._seeds and self._by_time and self._is_too_late_for(self._seeds[0]):
            self._seeds.popleft()
            self._count_offspring()  # or a grown tree would take its place
        if self._seeds:
            return Candidate(self._seeds.popleft(), self.generation, is_preset=True)
        if self.generation == 0 or not self.population:
            grown = self._unseen(self._species.grow(self._rng) for _ in range(_GROWING_ATTEMPTS))
            return Candidate(grown, self.generation) if grown else NoCandidate.NOTHING_NEW
        is_crossover = self._rng.random() * self._variation_rate < self._params.crossover_rate
        for _ in range(_PARENT_ATTEMPTS):
            parent = self._pick_parent()
            child = self._crossed(parent) if is_crossover else None
            if child := child or self._mutated(parent):
                return child
        return NoCandidate.NOTHING_NEW

    def admit(self, candidate: Individual) -> None:
        self._seen.add(candidate.genome.key)
        self._count_offspring()

    def decline(self, candidate: Individual | None) -> None:
        if candidate and candidate.is_preset:
            # One that this budget cannot afford gets another chance when the search is resumed.
            if not self._by_time:
                self._declined_seeds.append(self._species.serialize(candidate.genome))
        elif self.generation == 0:
            self._count_offspring()  # or a small space would never leave its first generation

    def add(self, candidates: list[Individual]) -> None:
        self._note_costs(candidates)
        if complete := [candidate for candidate in candidates if candidate.status == "ok"]:
            self.population = survivors(self.population + complete, self._population_size)

    def close_generation(self, generation: int) -> None:
        front = [[candidate.genome.size, candidate.score] for candidate in self._archive.front()]
        self._stale = self._stale + 1 if front == self._front else 0
        self._front = front

    def state(self) -> State:
        return super().state() | {"front": self._front, "declined_seeds": list(self._declined_seeds)}

    def restore(self, state: State, candidates: Sequence[Individual]) -> None:
        super().restore(state, candidates)
        self._front = state["front"]
        self._declined_seeds = list(state["declined_seeds"])
        tried = {candidate.genome.key for candidate in candidates if candidate.status != "unfinished"}
        self._seen |= tried
        untried = (tree for tree in self._seeds if tree.key not in tried)
        self._seeds = deque(tree for tree in untried if self._species.serialize(tree) not in self._declined_seeds)
        self._note_costs(candidates)

    def _is_too_late_for(self, start: Tree) -> bool:
        """Tell whether the time is better spent on offspring. Each family gets one start, whatever the time."""
        losses = [each.loss for each in self._archive.contenders if each.genome.family == start.family]
        if not losses or start.key in self._pinned or self._params.generations is not None:
            return False
        tuning, budget = self._tuning, self._budget
        seconds = self._species.seconds(start, self._species.grammar.profile.rows)
        if seconds < tuning.cheap_start_share * budget.seconds and not self._archive.has_worked_with(start.shape[0]):
            return False  # a model that suits the table can be far better than the rest of its family
        if budget.elapsed > max(tuning.portfolio_seconds, tuning.portfolio_share * budget.seconds):
            return True
        lowest_loss = min(each.loss for each in self._archive.contenders)
        return (
            budget.elapsed > tuning.hopeless_share * budget.seconds
            and min(losses) > tuning.hopeless_ratio * lowest_loss
        )

    def _note_costs(self, candidates: Iterable[Individual]) -> None:
        for child in candidates:
            if child.parents and child.status:
                family = child.parents[0].genome.family
                self._n_children[family] += 1
                self._children_seconds[family] += child.spent + _TRIAL_OVERHEAD_SECONDS * len(child.outcomes)

    def _unseen(self, trees: Iterable[Tree | None]) -> Tree | None:
        return next((tree for tree in trees if tree is not None and tree.key not in self._seen), None)

    def _mutated(self, parent: Individual) -> Individual | None:
        tree = self._unseen(self._species.mutants(parent.genome, self._rng))
        return None if tree is None else Candidate.child(tree, self.generation, (parent,), mutated=True)

    def _crossed(self, parent: Individual) -> Individual | None:
        mates = [other for other in self.population if self._species.eligible(parent.genome, other.genome)]
        for mate in self._rng.sample(mates, min(3, len(mates))):
            if tree := self._unseen(self._species.crosses(parent.genome, mate.genome, self._rng)):
                return Candidate.child(tree, self.generation, (parent, mate), mutated=False)
        return None

    def _pick_parent(self) -> Individual:
        """Draw a family by its claim on the time; and then its best, a member of the ensemble, or any survivor."""
        families: dict[str, list[Individual]] = defaultdict(list)
        for candidate in self.population:
            families[candidate.genome.family].append(candidate)
        [family] = self._rng.choices(list(families), list(self._claims(families)))
        members = [member for member in self._archive.ensemble if member.genome.family == family]
        draw = self._rng.random()
        if draw < 0.3 and members:
            return self._rng.choice(members)
        return families[family][0] if draw < 0.8 else self._rng.choice(families[family])

    def _claims(self, families: dict[str, list[Individual]]) -> Iterator[float]:
        """Weigh each family by its share of the ensemble and its nearness to the best. The first is the best."""
        ensemble = self._archive.ensemble
        total_weight = sum(ensemble.values()) or 1
        lowest_loss = min(members[0].loss for members in families.values())
        for position, (family, (leader, *_)) in enumerate(families.items()):
            share = sum(weight for member, weight in ensemble.items() if member.genome.family == family) / total_weight
            nearness = exp(-min(50, (leader.loss - lowest_loss) / (0.08 * lowest_loss + 1e-300)))
            claim = 0.01 + share + 0.2 * nearness + 0.15 * (position == 0)
            if self._by_time:
                claim *= (1 + self._n_children[family]) / (leader.spent / 2 + self._children_seconds[family])
            yield claim
