"""Take a search to its final model: evaluate candidates, refit the best, and search on if that leaves time."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic

from sklearn.pipeline import Pipeline

from autopipe.data.problem import Problem
from autopipe.engine.candidate import Candidate, best_first
from autopipe.engine.genome import BaseBuilder, G
from autopipe.engine.interrupts import InterruptedTwice, deferred_interrupt
from autopipe.engine.progress import Progress
from autopipe.engine.runner import Job, Runner, outcome_from
from autopipe.engine.saving import Saver
from autopipe.engine.schedule import Workload
from autopipe.engine.search import Search, Trial
from autopipe.engine.snapshot import Snapshot
from autopipe.engine.ties import Ties
from autopipe.engine.validation import Validation
from autopipe.ensemble.final_model import FinalModel, unfitted_pipeline
from autopipe.ensemble.finishing import Choose, Finisher
from autopipe.execution import Finished, Pool, WorkersLost
from autopipe.messages import warn
from autopipe.records import INTERRUPTED, FitPlan, Member, Outcome, Recipes, Record, State, Summary

_SECONDS_AFTER_INTERRUPT = 3.0


@dataclass(frozen=True)
class SearchResult(Generic[G]):
    problem: Problem
    model: FinalModel
    candidates: list[Candidate[G]]
    records: list[Record]
    front: dict[Candidate[G], FitPlan]  # the Pareto front, with the plan for each one's refit
    snapshot: Snapshot
    recipes: Recipes


@dataclass(frozen=True)
class SearchParts(Generic[G]):
    """What differs between a search of pipelines and one of masks."""

    problem: Problem
    search: Search[G]
    builder: BaseBuilder[G]
    choose: Choose
    recipe: State  # what it takes to make the builder again: only plain data and estimators
    needs_fallback: bool = True  # not if all the work is short and our own
    may_reopen: bool = True  # not if a later choice can be better without a higher score, as a smaller mask is


class Fitting(Generic[G]):
    """Runs one search to its end. `local_pool` opens the pool that takes over if a cluster is lost."""

    def __init__(
        self,
        parts: SearchParts[G],
        runner: Runner,
        saver: Saver,
        progress: Progress,
        local_pool: Callable[[], AbstractContextManager[Pool]],
    ) -> None:
        self._parts = parts
        self._search = parts.search
        self._runner = runner
        self._saver = saver
        self._progress = progress
        self._local_pool = local_pool
        self._finisher = Finisher(parts.search, parts.builder, parts.choose, parts.problem, runner, progress.noun)
        self._closing_snapshot: Snapshot | None = None

    def run(self) -> SearchResult[G]:
        search = self._search
        model = self._final_model()
        self._finisher.warn_if_cut_short()
        model = replace(model, summary=replace(model.summary, stop_reason=search.stop_reason))
        if not model.summary.settled_for_less:
            self._saver.save_code(lambda: (model.pipeline, model.summary))
        records = [candidate.record() for candidate in search.candidates]
        self._progress.conclude(model.summary, records)
        front = {candidate: self._finisher.refitter.plan_of(candidate) for candidate in search.archive.front()}
        snapshot = self._close()
        return SearchResult(
            self._parts.problem, model, search.candidates, records, front, snapshot, self._recipes(snapshot)
        )

    def _final_model(self) -> FinalModel:
        """Search and refit. After a Ctrl-C or the loss of the cluster, refit the best so far."""
        search, finisher = self._search, self._finisher
        try:
            return self._search_and_refit()
        except InterruptedTwice:
            raise
        except KeyboardInterrupt:
            search.halt(INTERRUPTED)
            self._close()
            if not finisher.has_something:
                raise
            warn("Interrupted: keeping the best model so far. Interrupt again to give up.")
            search.hurry(_SECONDS_AFTER_INTERRUPT)
            self._runner.hurry("refit", _SECONDS_AFTER_INTERRUPT / 4)
            try:
                return finisher.finish()
            except KeyboardInterrupt:
                raise InterruptedTwice from None
        except WorkersLost as error:
            search.halt("the cluster was lost")
            self._close()
            if not finisher.has_something:
                raise
            warn(f"{error} The best so far is refitted on this machine.")
            with self._runner.moved_to(self._local_pool()):
                return finisher.finish()
        except Exception:
            if self._closing_snapshot is None:
                self._save()
            raise

    def _search_and_refit(self) -> FinalModel:
        search = self._search
        self._evaluate_candidates()
        model = self._finisher.finish()
        # A refit may take much less than was kept for it.
        while self._parts.may_reopen and self._finisher.model and search.reopen():
            n_before = len(search.candidates)
            self._closing_snapshot = None
            self._evaluate_candidates()
            if len(search.candidates) == n_before:
                break
            model = self._finisher.finish()
        return model

    def _evaluate_candidates(self) -> None:
        with deferred_interrupt() as interrupts:
            self._runner.run(self._next_job, lambda: self._search.is_finished or bool(interrupts), self._save_if_due)
        self._close()

    def _next_job(self) -> Job | None:
        refitter = self._finisher.refitter
        if self._parts.needs_fallback and refitter.is_fallback_due and (job := refitter.fallback_job()):
            return job
        if (trial := self._search.ask()) is None:
            return None
        call = self._parts.builder.evaluation(trial.candidate.genome, trial.stage, FitPlan(), trial.training_seconds)
        return Job("evaluation", call, trial.seconds, partial(self._tell, trial))

    def _tell(self, trial: Trial, finished: Finished[Outcome]) -> None:
        self._search.tell(trial, outcome_from(finished), finished.seconds)
        self._saver.note_news()

    def _close(self) -> Snapshot:
        """Close the search. Its snapshot is taken just before, so that a later search can finish what is open."""
        if self._closing_snapshot is None:
            self._closing_snapshot = self._search.snapshot()
            self._save()
            self._search.close()
        return self._closing_snapshot

    def _save_if_due(self) -> None:
        if self._saver.is_due:
            self._save()

    def _save(self) -> None:
        search = self._search
        # Without a budget, those that end early in a batch are not yet in the archive.
        ranked = best_first([*filter(None, [search.archive.best]), *search.open])
        snapshot_since = self._closing_snapshot.since if self._closing_snapshot else search.snapshot
        self._saver.save(snapshot_since, ranked[0] if ranked else None, lambda: self._unfitted_model(ranked[0]))

    def _unfitted_model(self, best: Candidate[G]) -> tuple[Pipeline, Summary]:
        plan = self._finisher.refitter.plan_of(best)
        member = Member(best.genome.family, best.label, 1, plan)
        summary = replace(self._progress.summary, score=best.score, members=(member,))
        return unfitted_pipeline(best, plan, self._parts.problem, self._parts.builder), summary

    def _recipes(self, snapshot: Snapshot) -> Recipes:
        search, problem = self._search, self._parts.problem
        rows = {}
        for candidate in search.candidates:
            plan = search.schedule.refits.plain_plan(candidate)
            rows[candidate.label] = snapshot.candidates[candidate.number]["genome"], plan.rounds, plan.rows
        simplest = Ties(search.archive, problem.score_folds if problem.pooled else None).smallest()
        return Recipes(
            self._parts.recipe, problem.reader, problem.time_reader, rows, simplest.label if simplest else None
        )


def workload_of(problem: Problem) -> Workload:
    train_rows = max(len(train) for train, _ in problem.folds)
    return Workload(
        len(problem.y), train_rows, len(problem.folds), problem.scoring_seconds if problem.holdout else None
    )


def validation_of(problem: Problem, splits: Iterable[int] | None = None) -> Validation:
    """Give the validation rows of some splits, or of all."""
    folds = problem.folds if splits is None else [problem.folds[split] for split in splits]
    return Validation(
        [problem.y_true_and_weights(test) for _, test in folds], problem.task.n_outputs, problem.task.loss
    )
