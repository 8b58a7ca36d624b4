"""One search from start to end: hand its work to the workers, and refit the winner."""

import warnings
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline

from autopipe.evaluation import Evaluator
from autopipe.genome import Builder, TreeSpecies
from autopipe.output.progress import Progress
from autopipe.problem import Problem
from autopipe.records import FitPlan, Record, Summary
from autopipe.run.refit import Refit, stopped
from autopipe.run.settings import Settings
from autopipe.search.budget import Budget
from autopipe.search.costs import Costs
from autopipe.search.evolution import Evolution
from autopipe.search.loop import Job, Search
from autopipe.search.losses import Truth
from autopipe.search.racing import Race
from autopipe.search.schedule import Schedule
from autopipe.search.standings import Standings
from autopipe.space import Space
from autopipe.workers import LocalPool

_SECONDS_AFTER_INTERRUPT = 3.0


@dataclass(frozen=True)
class Result:
    pipeline: Pipeline  # fitted
    front: dict[str, Pipeline]  # unfitted
    records: list[Record]
    summary: Summary


def run_search(problem: Problem, space: Space, settings: Settings, budget: Budget) -> Result:
    builder = Builder(problem.profile, settings.seed)
    progress = Progress(settings.verbosity, budget, settings.breeding.generations, problem.summary())
    search = _new_search(problem, space, builder, settings, budget, progress)
    with progress, LocalPool(settings.workers, Evaluator(problem), space.modules, settings.memory_limit) as pool:
        progress.announce(problem.kinds, space.left_out)
        refit = Refit(problem, builder, search, pool)
        try:
            _drive(search, builder, pool, refit, progress)
            search.close()
            pipeline, summary = refit.finish(progress.tick)
        except KeyboardInterrupt:
            if not refit.has_fallback:
                raise
            warnings.warn("Interrupted: keeping the best model so far. Interrupt again to give up.", stacklevel=3)
            search.interrupt(_SECONDS_AFTER_INTERRUPT)
            pool.hurry(pool.running, _SECONDS_AFTER_INTERRUPT / 4)
            pipeline, summary = refit.finish(progress.tick)
    records = [candidate.record() for candidate in search.candidates]
    progress.conclude(summary, records)
    front = {candidate.label: refit.unfitted(candidate) for candidate in search.standings.front()}
    return Result(pipeline, front, records, summary)


def _new_search(
    problem: Problem, space: Space, builder: Builder, settings: Settings, budget: Budget, observer: Any
) -> Search:
    profile, n_splits = problem.profile, len(problem.folds)
    classify = profile.task == "classification"
    train_rows = max(len(train) for train, _ in problem.folds)
    species = TreeSpecies(space, profile)
    standings = Standings(
        Truth([problem.truth(split) for split in range(n_splits)], profile.outputs, classify),
        settings.vote_size,
        can_vote=lambda member: not classify or hasattr(builder.build(member.genome, FitPlan()), "predict_proba"),
    )
    schedule = Schedule(
        budget,
        Costs(species, train_rows),
        limit=settings.pipeline_seconds,
        n_splits=n_splits,
        total_rows=profile.rows,
        workers=settings.workers,
    )
    starts = schedule.by_gain_per_second(species.starts())
    evolution = Evolution(species, standings, settings.breeding, starts, settings.seed, budget.is_timed)
    return Search(evolution, Race(standings, schedule), schedule, observer)


def _drive(search: Search, builder: Builder, pool: LocalPool, refit: Refit, progress: Progress) -> None:
    while not search.finished:
        while pool.idle and not refit.start_fallback() and (job := search.ask()):
            pipeline = builder.build(job.candidate.genome, FitPlan())
            pool.submit(job, Evaluator.evaluate, (pipeline, job.stage, job.training_seconds), job.seconds)
        for finished in pool.wait():
            if isinstance(finished.ticket, Job):
                search.tell(
                    finished.ticket, finished.value if finished.status == "ok" else stopped(finished), finished.seconds
                )
            else:
                refit.receive(finished)
        search.schedule.restart_seconds = pool.start_seconds
        progress.tick()
