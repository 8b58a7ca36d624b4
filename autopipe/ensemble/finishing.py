"""Decide which model the user gets: the best that there is time to refit, or else the fallback, or the baseline."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import isfinite

import numpy as np

from autopipe.data.problem import Problem
from autopipe.engine.archive import Affordable
from autopipe.engine.candidate import Candidate
from autopipe.engine.genome import BaseBuilder
from autopipe.engine.runner import Runner
from autopipe.engine.search import Search
from autopipe.ensemble.choice import Choice
from autopipe.ensemble.final_model import FinalModel, baseline_model, final_model
from autopipe.ensemble.refit import Refitter
from autopipe.messages import counted, warn
from autopipe.records import FAILURES, OUT_OF_TIME

Choose = Callable[[Affordable], Choice | None]

_FEW_CANDIDATES = 5


class Finisher:
    """Makes the final model from a closed search. If the search is reopened, it may replace that with a better one."""

    def __init__(
        self, search: Search, builder: BaseBuilder, choose: Choose, problem: Problem, runner: Runner, noun: str
    ) -> None:
        self.refitter = Refitter(search, builder, problem, runner)
        self.model: FinalModel | None = None  # once the best has been refitted
        self._search = search
        self._builder = builder
        self._choose = choose
        self._problem = problem
        self._runner = runner
        self._budget = runner.budget
        self._noun = noun

    @property
    def has_something(self) -> bool:
        """Whether `finish` could give more than the baseline."""
        return bool(self.model or self.refitter.fallback or self._search.archive.best)

    def finish(self) -> FinalModel:
        if self._search.archive.best:
            self._runner.pool.expect_workers(1.0 if self._budget.is_timed else 30)
        self.refitter.wait_for_workers()
        self.model = self._refit_the_best() if self.model is None else self._improved(self.model)
        return self.model or self._last_resort()

    def _refit_the_best(self) -> FinalModel | None:
        """Refit the best choice, or the next if a member fails. Overtime is used only if nothing fits without it."""
        budget = self._budget
        while True:
            for overtime in (min(budget.overtime, 0.01 * budget.seconds), budget.overtime):
                affordable = partial(self._is_affordable, self._seconds_left + overtime)
                if choice := self._choose(affordable):
                    break
            else:
                return None
            if self.refitter.fit_members(choice.weights):
                break
        model = self._assembled(choice)
        if self._problem.holdout and model.summary.holdout is None:
            errors = (outcome.error for outcome in self.refitter.score_on_holdout(choice.weights) if outcome.error)
            warn(f"The final model could not be scored on the holdout. {next(errors)}")
        best = self._search.archive.best
        if best and best.score > choice.score and not affordable([best]):
            warn(f"There was no time to refit {best.label}, so the next best takes over.")
            return _settled_for_less(model)
        return model

    def _improved(self, model: FinalModel) -> FinalModel:
        """Give a model with a better score if its refit can have all the time that it deserves, or else `model`."""
        seconds, planner = self._seconds_left, self._search.schedule.refits

        def affordable(members: list[Candidate]) -> bool:
            missing = [member for member in members if member not in self.refitter.refits]
            is_unhurried = all(planner.reserve([member]) < seconds for member in missing)
            return is_unhurried and self._is_affordable(seconds, members)

        choice = self._choose(affordable)
        if choice is None or not choice.score > model.summary.score or not self.refitter.fit_members(choice.weights):
            return model
        improved = self._assembled(choice)
        return model if model.summary.holdout and not improved.summary.holdout else improved

    @property
    def _seconds_left(self) -> float:
        pool = self._runner.pool
        return self._budget.left - (0 if pool.ready else pool.start_seconds)

    def _is_affordable(self, seconds: float, members: list[Candidate]) -> bool:
        are_refitted = all(member in self.refitter.refits for member in members)
        return are_refitted or self._search.schedule.refits.span(members) < seconds

    def _assembled(self, choice: Choice) -> FinalModel:
        """Put the refitted members together, with their predictions for the folds and, if possible, the holdout."""
        problem = self._problem
        model = final_model(choice, self.refitter.refits, problem, self._builder).with_fold_predictions(choice, problem)
        if problem.holdout:
            outcomes = self.refitter.score_on_holdout(choice.weights)
            if all(outcome.predictions is not None for outcome in outcomes):
                return model.with_holdout(choice, outcomes, problem, max(0.05, self._budget.left_with_overtime - 0.2))
        return model

    def warn_if_cut_short(self) -> None:
        tried = sum(candidate.status != "unfinished" for candidate in self._search.candidates)
        if self.model and self._search.stop_reason == OUT_OF_TIME and tried < _FEW_CANDIDATES:
            warn(f"The search was cut short after {tried} {self._noun}(s). Try a larger max_time_mins.")

    def _last_resort(self) -> FinalModel:
        self.refitter.fit_fallback()
        if best := self._search.archive.best:
            self.refitter.improve_fallback(best)
        noun, candidates = self._noun, self._search.candidates
        failed = [candidate for candidate in candidates if candidate.status in FAILURES]
        causes = counted(f"{candidate.genome.shape[0]}: {candidate.status}: {candidate.error}" for candidate in failed)
        if fallback := self.refitter.fallback:
            candidate = fallback.candidate
            warn(
                f"The search was cut short: no {noun} was both scored on every fold and refitted, so the model is "
                f"the first that worked, {candidate.label}. Try a larger max_time_mins.\n{causes}".strip()
            )
            choice = Choice({candidate: 1}, candidate.score if isfinite(candidate.score) else candidate.mean_score)
            model = final_model(choice, {candidate: fallback}, self._problem, self._builder)
            model = replace(model, predictions=_predictions_so_far(candidate))
        else:
            broken = {candidate.genome.shape[0] for candidate in failed if candidate.status != "timed_out"}
            are_all_broken = all(candidate.genome.shape[0] in broken for candidate in candidates)
            if failed and (are_all_broken or not self._budget.is_timed):
                raise RuntimeError(f"No {noun} could be fitted. The causes:\n{causes}")
            warn(
                f"NO {noun.upper()} FINISHED IN TIME, so this model IGNORES X and predicts a constant. "
                f"Try a larger max_time_mins.\n{causes}".strip()
            )
            model = baseline_model(self._problem)
        return _settled_for_less(model) if self._search.archive.best else model


def _predictions_so_far(candidate: Candidate) -> dict[int, np.ndarray]:
    """Give its predictions for the folds that it finished, unless they have been forgotten."""
    return {stage.split: o.predictions for stage, o in candidate.folds.items() if o.predictions is not None}


def _settled_for_less(model: FinalModel) -> FinalModel:
    return replace(model, summary=replace(model.summary, settled_for_less=True))
