"""Train a fitted model's pipelines on new rows. It is a search of just those, so all else is estimated as in `fit`."""

from collections import deque
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sklearn.pipeline import Pipeline

from autopipe.data.problem import Problem
from autopipe.engine.archive import Affordable, Archive
from autopipe.engine.breeder import Breeder, NoCandidate
from autopipe.engine.candidate import Candidate
from autopipe.engine.context import FitContext
from autopipe.engine.genome import BaseBuilder
from autopipe.engine.history import StartingPoint
from autopipe.engine.progress import Progress
from autopipe.engine.racing import Race
from autopipe.engine.runner import Runner
from autopipe.engine.schedule import Schedule
from autopipe.engine.search import Search
from autopipe.ensemble.choice import Choice, estimate_again
from autopipe.ensemble.fitting import Fitting, SearchParts, SearchResult, validation_of, workload_of
from autopipe.ensemble.forecast_prior import ForecastPrior
from autopipe.execution.evaluator import Evaluator
from autopipe.records import FitPlan, Member, Stage, State, Status
from autopipe.steps.base import takes_weights

Rebuild = Callable[[object, FitPlan], tuple[Pipeline, Collection[Hashable]]]

_LIMIT_MINUTES = 24 * 60.0  # for one pipeline


@dataclass(frozen=True, eq=False)
class Kept:
    """A member of the earlier model, as a genome."""

    member: Member
    serialized: object
    size: int
    parts: frozenset[str] = frozenset()

    @property
    def key(self) -> str:
        return self.member.name

    @property
    def family(self) -> str:
        return self.member.name

    @property
    def shape(self) -> tuple[str, ...]:
        return (self.member.name,)

    def __str__(self) -> str:
        return self.member.pipeline


@dataclass(frozen=True)
class _Members(BaseBuilder[Kept]):
    """Builds the members. It is their species too, and with no budget their costs do not matter."""

    rebuild: Rebuild

    def build(self, genome: Kept, plan: FitPlan) -> Pipeline:
        earlier = genome.member.plan
        # One that was too slow for all rows or rounds keeps its limit. Other rounds are found again.
        return self.rebuild(genome.serialized, earlier if earlier.stop else replace(plan, rows=earlier.rows))[0]

    def columns(self, genome: Kept) -> Collection[Hashable]:
        return self.rebuild(genome.serialized, FitPlan())[1]

    def seconds(self, genome: Kept, rows: int) -> float:
        return 1.0

    def n_bytes(self, genome: Kept, rows: int) -> float:
        return 0.0

    def stops_early(self, genome: Kept) -> bool:
        return False

    def needs_all_rows(self, genome: Kept) -> bool:
        return True

    def serialize(self, genome: Kept) -> object:
        return genome.serialized

    def deserialize(self, serialized: object, moved: list[int | None] | None) -> None:
        """Give nothing, since no such search is resumed."""


class _EachOnce(Breeder[Kept]):
    def __init__(self, members: Sequence[Kept]) -> None:
        super().__init__(len(members), 1, seed=0)
        self._waiting = deque(members)

    @property
    def stop_reason(self) -> str | None:
        return None if self._waiting else "a refit has no search"

    def breed(self) -> Candidate[Kept] | NoCandidate:
        return Candidate(self._waiting.popleft(), 0, is_preset=True)

    def admit(self, candidate: Candidate[Kept]) -> None:
        self._count_offspring()

    def decline(self, candidate: Candidate[Kept] | None) -> None:
        """Do nothing, since none is declined without a budget."""

    def add(self, candidates: list[Candidate[Kept]]) -> None:
        """Do nothing, since none has offspring."""

    def close_generation(self, generation: int) -> None:
        """Do nothing, since there is no other."""


class _EveryFold(Race):
    """Takes each candidate through all folds, whole."""

    def first_stage(self, candidate: Candidate) -> Stage:
        return Stage(0)

    def next_stage(self, candidate: Candidate, last: Stage) -> Stage | Status:
        return Stage(last.split + 1) if last.split + 1 < self.n_splits else "ok"


def retrain(
    members: Sequence[Kept],
    rebuild: Rebuild,
    recipe: State,
    problem: Problem,
    context: FitContext,
    *,
    noun: str,
    threshold: float | None,
    tune: bool,
) -> SearchResult[Kept]:
    """Score the members on the problem's folds, estimate their weights and threshold again, and fit them."""
    builder = _Members(rebuild)
    for kept in members:
        if problem.weights is not None and not takes_weights(builder.build(kept, FitPlan())):
            raise ValueError(f"{kept} cannot take sample_weight. Leave the weights out, or search again with fit.")
    open_pool = partial(context.open_pool, [Evaluator(problem)], ["autopipe.steps"])
    with open_pool() as pool, Progress(context.params, context.budget, problem.summary(), noun) as progress:
        runner = Runner(pool, context.budget, context.tuning, progress.tick)
        archive: Archive[Kept] = Archive(validation_of(problem), runner.tuning)
        race = _EveryFold(archive, Schedule(runner, builder, workload_of(problem), _LIMIT_MINUTES))
        search = Search(_EachOnce(members), race, StartingPoint({}, []), progress)

        def choose(affordable: Affordable) -> Choice:
            if len(search.candidates) < len(members) or any(c.status == "unfinished" for c in search.candidates):
                raise KeyboardInterrupt
            for candidate in search.candidates:
                if candidate.status != "ok":
                    raise RuntimeError(f"{candidate.label} cannot be trained on these rows. {candidate.error}")
            earlier = Choice({c: c.genome.member.weight for c in search.candidates}, threshold=threshold)
            return estimate_again(earlier, archive, problem, ForecastPrior.of(problem, builder), tune=tune)

        parts = SearchParts(problem, search, builder, choose, recipe, needs_fallback=False, may_reopen=False)
        result = Fitting(parts, runner, context.saver, progress, partial(open_pool, local=True)).run()

    earlier = {kept.member.name: kept.member.plan for kept in members}
    summary = result.model.summary
    trained = tuple(
        replace(
            new, plan=earlier[new.name] if earlier[new.name].stop else replace(new.plan, rows=earlier[new.name].rows)
        )
        for new in summary.members
    )
    return replace(result, model=replace(result.model, summary=replace(summary, members=trained)))
