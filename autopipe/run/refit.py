"""Fit the winner on every row, in workers, with a cheap model at hand in case that fails."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean

from sklearn.pipeline import Pipeline

from autopipe.evaluation import Evaluator
from autopipe.genome import Builder
from autopipe.messages import counted
from autopipe.problem import Problem
from autopipe.records import FAILURES, FitPlan, Member, Outcome, Summary
from autopipe.run.assembly import assemble
from autopipe.search.candidate import Candidate
from autopipe.search.loop import Search
from autopipe.search.vote import Choice
from autopipe.search.winner import choose_winner
from autopipe.steps.base import fit_rows
from autopipe.workers import Finished, LocalPool

_FALLBACK_ATTEMPTS = 3


@dataclass(frozen=True)
class _Fit:
    candidate: Candidate
    plan: FitPlan
    is_fallback: bool = False
    pipeline: Pipeline | None = None


def stopped(finished: Finished) -> Outcome:
    """The outcome of a call that did not return one."""
    return Outcome(finished.status, finished.seconds, error=finished.error)


class Refit:
    def __init__(self, problem: Problem, builder: Builder, search: Search, pool: LocalPool) -> None:
        self.problem = problem
        self.builder = builder
        self.search = search
        self.budget = search.budget
        self.planner = search.schedule.refits
        self.pool = pool
        self._fitted: dict[Candidate, _Fit] = {}
        self._fallback: _Fit | None = None
        self._fallbacks_tried: list[Candidate] = []

    @property
    def has_fallback(self) -> bool:
        return self._fallback is not None

    @property
    def _awaited(self) -> list[_Fit]:
        return [ticket for ticket in self.pool.running if isinstance(ticket, _Fit)]

    def start_fallback(self) -> bool:
        """Refit the first candidate that finishes a fold, on as many rows as is cheap."""
        if candidate := self._next_fallback():
            self._fallbacks_tried.append(candidate)
            self._start(_Fit(candidate, self.planner.fallback_plan(candidate), is_fallback=True))
        return candidate is not None

    def receive(self, finished: Finished) -> None:
        if not isinstance(fit := finished.ticket, _Fit):
            return  # the search had no more time for it
        outcome, pipeline = finished.value if finished.status == "ok" else (stopped(finished), None)
        if self.planner.is_undertrained(fit.candidate, outcome):
            outcome, pipeline = Outcome("timed_out", outcome.seconds, error="Too little time was left to train."), None
        if pipeline is None:
            if not fit.is_fallback:
                self._give_up_on(fit.candidate, outcome)
            return
        plan = fit.plan
        if plan.rounds is None and outcome.rounds:
            # Swap the time limit for the rounds that it allowed, so that a new fit gives this same model.
            plan = FitPlan(rounds=outcome.rounds, stop=True, rows=plan.rows)
            pipeline[-1].set_params(**self.builder.build(fit.candidate.genome, plan)[-1].get_params(deep=False))
        fit = replace(fit, plan=plan, pipeline=pipeline)
        if fit.is_fallback:
            self._fallback = fit
        else:
            self._fitted[fit.candidate] = fit

    def finish(self, tick: Callable[[], None]) -> tuple[Pipeline, Summary]:
        """The best choice whose members could all be refitted."""
        self.pool.hurry([ticket for ticket in self.pool.running if not isinstance(ticket, _Fit)])
        self._wait_while(lambda: self._awaited or (self.pool.running and not self.pool.idle), tick)
        budget = self.budget
        while winner := self._choose(min(budget.overtime, 0.01 * budget.seconds)) or self._choose(budget.overtime):
            choice, score = winner
            if not (missing := {member: w for member, w in choice.weights.items() if member not in self._fitted}):
                self._warn_if_better_was_too_slow(score)
                return self._result(choice, self._fitted, score)
            for member, plan in self.planner.plans(missing).items():
                if self._wait_while(lambda: not self.pool.idle, tick):
                    self._start(_Fit(member, plan))
            self._wait_while(lambda: self._awaited, tick)
        return self._last_resort(tick)

    def unfitted(self, candidate: Candidate) -> Pipeline:
        plan = self._fitted[candidate].plan if candidate in self._fitted else self.planner.plain_plan(candidate)
        pipeline = self.builder.build(candidate.genome, plan)
        return assemble(self.problem.reader, self.builder.columns(candidate.genome), [("", pipeline)], None)

    def _next_fallback(self) -> Candidate | None:
        if self._fallback or self._awaited or len(self._fallbacks_tried) == _FALLBACK_ATTEMPTS:
            return None
        return next((c for c in self.search.candidates if c.folds and c not in self._fallbacks_tried), None)

    def _choose(self, overtime: float) -> tuple[Choice, float] | None:
        seconds = self.budget.left + overtime - (0 if self.pool.ready else self.pool.start_seconds)

        def affordable(members: list[Candidate]) -> bool:
            missing = [member for member in members if member not in self._fitted]
            return not missing or self.planner.span(missing) < seconds

        return choose_winner(self.search.standings, affordable, self.problem.score_outputs)

    def _start(self, fit: _Fit) -> None:
        pipeline = self.builder.build(fit.candidate.genome, fit.plan)
        arguments = pipeline, self.planner.training_seconds(fit.plan), fit.plan.threads
        self.pool.submit(fit, Evaluator.refit, arguments, self.planner.limit(fit.candidate, fit.plan))

    def _wait_while(self, condition: Callable[[], object], tick: Callable[[], None]) -> bool:
        """False if the time ran out."""
        while (in_time := self.budget.left_with_overtime > 0) and condition():
            for finished in self.pool.wait():
                self.receive(finished)
            tick()
        return in_time

    def _give_up_on(self, candidate: Candidate, outcome: Outcome) -> None:
        self.search.standings.remove(candidate)
        candidate.finish(outcome.status, f"In the refit: {outcome.error}")
        warnings.warn(
            f"{candidate.label} could not be refitted, so the next best takes over. {outcome.error}", stacklevel=6
        )

    def _warn_if_better_was_too_slow(self, score: float) -> None:
        if (best := self.search.standings.best) and best.score > score:
            warnings.warn(f"There was no time to refit {best.label}, so the next best takes over.", stacklevel=5)

    def _last_resort(self, tick: Callable[[], None]) -> tuple[Pipeline, Summary]:
        while self._next_fallback() and self._wait_while(lambda: not self.pool.idle, tick):
            self.start_fallback()
            self._wait_while(lambda: self._awaited, tick)
        failed = [candidate for candidate in self.search.candidates if candidate.status in FAILURES]
        causes = counted(f"{candidate.genome.shape[0]}: {candidate.status}: {candidate.error}" for candidate in failed)
        if self._fallback:
            candidate = self._fallback.candidate
            warnings.warn(
                f"The search was cut short: no pipeline was both scored on every fold and refitted, so the model is "
                f"the first that worked, {candidate.label}. Try a larger max_time_mins.\n{causes}".strip(),
                stacklevel=5,
            )
            score = fmean(outcome.score for outcome in candidate.folds.values())
            return self._result(Choice({candidate: 1}), {candidate: self._fallback}, score)
        broken = {candidate.genome.shape[0] for candidate in failed if candidate.status != "timed_out"}
        all_broken = all(candidate.genome.shape[0] in broken for candidate in self.search.candidates)
        if failed and (all_broken or not self.budget.is_timed):
            raise RuntimeError(f"No pipeline could be fitted. The causes:\n{causes}")
        warnings.warn(
            "NO PIPELINE FINISHED IN TIME, so this model IGNORES X and predicts a constant. "
            f"Try a larger max_time_mins.\n{causes}".strip(),
            stacklevel=5,
        )
        problem = self.problem
        constant = fit_rows(Pipeline([("model", problem.constant_model())]), problem.X, problem.y, problem.weights)
        pipeline = assemble(problem.reader, set(problem.profile.columns), [("", constant)], None)
        return pipeline, replace(problem.summary(), score=problem.constant_score, stop_reason=self.search.stop_reason)

    def _result(self, choice: Choice, fits: dict[Candidate, _Fit], score: float) -> tuple[Pipeline, Summary]:
        members, names = [], []
        for candidate, weight in choice.weights.items():
            names.append(candidate.genome.family)
            name = names[-1] if names.count(names[-1]) == 1 else f"{names[-1]}_{names.count(names[-1])}"
            members.append(Member(name, candidate.label, weight, fits[candidate].plan))
        columns = {column for candidate in choice.weights for column in self.builder.columns(candidate.genome)}
        named = [(member.name, fits[c].pipeline) for member, c in zip(members, choice.weights, strict=True)]
        weights = None if choice.is_single else list(choice.weights.values())
        summary = replace(
            self.problem.summary(), score=score, members=tuple(members), stop_reason=self.search.stop_reason
        )
        return assemble(self.problem.reader, columns, named, weights), summary
