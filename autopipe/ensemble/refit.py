"""Fit candidates on every row, as jobs of the runner, and keep a cheap fallback in case the best cannot be."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from math import inf

from sklearn.pipeline import Pipeline

from autopipe.data.problem import Problem
from autopipe.engine.candidate import Candidate
from autopipe.engine.genome import BaseBuilder
from autopipe.engine.runner import Job, Runner, outcome_from
from autopipe.engine.search import Search
from autopipe.ensemble.final_model import Refit
from autopipe.ensemble.refit_check import RefitCheck
from autopipe.execution import Finished
from autopipe.messages import warn
from autopipe.records import HOLDOUT, FitPlan, Outcome, Stage

RefitResult = Finished[tuple[Outcome, Pipeline | None]]

_FALLBACK_ATTEMPTS = 3
_AMPLE_SECONDS = 10
_LAST_SHARE = 0.7  # of the time that is left, for a refit that has no second chance


class Refitter:
    """Holds what has been refitted. A member whose refit fails is taken out of the search."""

    def __init__(self, search: Search, builder: BaseBuilder, problem: Problem, runner: Runner) -> None:
        self.refits: dict[Candidate, Refit] = {}
        self.fallback: Refit | None = None
        self._search = search
        self._builder = builder
        self._runner = runner
        self._planner = search.schedule.refits
        self._check = RefitCheck(problem)
        self._plans: dict[Candidate, FitPlan] = {}  # before any rounds were frozen
        self._holdout_outcomes: dict[Candidate, Outcome] = {}
        self._fallbacks_tried: list[Candidate] = []

    @property
    def is_fallback_due(self) -> bool:
        """Whether to refit what there is. With time to spare, the first candidate may finish its folds before that."""
        candidates = self._search.candidates
        is_on_the_first = len(candidates) == 1 and candidates[0].spent < 1
        return not is_on_the_first or self._runner.budget.left < _AMPLE_SECONDS

    def fallback_job(self) -> Job | None:
        """Give a job that refits the first candidate with a finished fold, unless there is no need or none."""
        if (candidate := self._next_fallback()) is None:
            return None
        self._fallbacks_tried.append(candidate)
        return self._refit_job(candidate, self._planner.fallback_plan(candidate), self._receive_fallback)

    def fit_fallback(self) -> None:
        """Try the candidates in turn, until there is a fallback."""
        while self._next_fallback() and self._runner.budget.left_with_overtime > 0:
            self._run([self.fallback_job])

    def improve_fallback(self, best: Candidate) -> None:
        """Spend the time that is left on a sample for the best, if that is larger than the fallback's."""
        plan = self._planner.plan_within(best, _LAST_SHARE * self._runner.budget.left)
        if self.fallback and (plan.rows or inf) > (self.fallback.plan.rows or inf):
            self._run([partial(self._refit_job, best, plan, self._receive_fallback)])

    def fit_members(self, weights: Mapping[Candidate, float]) -> bool:
        """Refit those that have not been, and tell whether all now are."""
        missing = {member: weight for member, weight in weights.items() if member not in self.refits}
        plans = self._planner.plans(missing)
        self._plans |= plans
        self._run(partial(self._refit_job, member, plan, self._receive_member) for member, plan in plans.items())
        return all(member in self.refits for member in weights)

    def score_on_holdout(self, members: Iterable[Candidate]) -> list[Outcome]:
        """Fit refitted members again without the holdout, and give their outcomes on it."""
        self._run(partial(self._holdout_job, member) for member in members if member not in self._holdout_outcomes)
        too_late = Outcome("timed_out", 0, error="No time was left.")
        return [self._holdout_outcomes.get(member, too_late) for member in members]

    def wait_for_workers(self) -> None:
        """End the search's evaluations, and wait until no refit is running and a worker is free."""
        runner = self._runner
        runner.hurry("evaluation")
        self._run([], also_until=lambda: bool(runner.pool.idle) or not runner.pool.running)

    def plan_of(self, candidate: Candidate) -> FitPlan:
        """Give the plan that it was refitted by, or else the plain one."""
        return self.refits[candidate].plan if candidate in self.refits else self._planner.plain_plan(candidate)

    def _run(self, makers: Iterable[Callable[[], Job | None]], also_until: Callable[[], bool] = lambda: True) -> None:
        """Run jobs to their end, or until no time is left. Each is made as it starts, for its limits to be right."""
        runner, waiting = self._runner, deque(makers)

        def is_done() -> bool:
            return not waiting and not runner.running("refit") and also_until()

        runner.run(
            next_job=lambda: waiting.popleft()() if waiting else None,
            until=lambda: is_done() or runner.budget.left_with_overtime <= 0,
        )

    def _next_fallback(self) -> Candidate | None:
        has_model = self.fallback or self.refits
        if has_model or len(self._fallbacks_tried) == _FALLBACK_ATTEMPTS or self._runner.running("refit"):
            return None
        return next((c for c in self._search.candidates if c.folds and c not in self._fallbacks_tried), None)

    def _refit_job(
        self, candidate: Candidate, plan: FitPlan, receive: Callable[[Candidate, FitPlan, RefitResult], None]
    ) -> Job:
        call = self._builder.refit(candidate.genome, plan, self._planner.training_seconds(plan))
        return Job("refit", call, self._planner.time_limit(candidate, plan), partial(receive, candidate, plan))

    def _holdout_job(self, member: Candidate) -> Job:
        def receive(finished: Finished[Outcome]) -> None:
            self._holdout_outcomes[member] = outcome_from(finished)

        plan = self._plans[member]
        call = self._builder.evaluation(member.genome, Stage(HOLDOUT), plan, self._planner.training_seconds(plan))
        return Job("refit", call, self._planner.time_limit(member, plan), receive)

    def _receive_fallback(self, candidate: Candidate, plan: FitPlan, finished: RefitResult) -> None:
        _, refit = self._read(candidate, plan, finished)
        if refit and refit.checked_loss < (self.fallback.checked_loss if self.fallback else inf):
            self.fallback = refit

    def _receive_member(self, member: Candidate, plan: FitPlan, finished: RefitResult) -> None:
        outcome, refit = self._read(member, plan, finished)
        if refit and outcome.predictions is not None:
            fault = self._check.fault(member, outcome.predictions)
            if fault is None:
                self.refits[member] = refit
                self._planner.note_refitted(member)
                return
            outcome = Outcome("failed", outcome.seconds, error=fault)
            # If no time is left for the next best, a poor refit may still beat the first pipeline that worked.
            if self.fallback and refit.checked_loss < self.fallback.checked_loss:
                self.fallback = refit
        self._search.reject(member, outcome.status, f"In the refit: {outcome.error}")
        warn(f"{member.label} could not be refitted, so the next best takes over. {outcome.error}")

    def _read(self, candidate: Candidate, plan: FitPlan, finished: RefitResult) -> tuple[Outcome, Refit | None]:
        """Give a refit's outcome, and the refit if it worked."""
        outcome, pipeline = finished.value or (Outcome(finished.status, finished.seconds, error=finished.error), None)
        if self._planner.is_undertrained(candidate, outcome):
            return Outcome("timed_out", outcome.seconds, error="Too little time was left to train."), None
        if pipeline is None or outcome.predictions is None:
            return outcome, None
        species = self._search.schedule.costs.species
        if plan.rounds is None and outcome.rounds and species.stops_early(candidate.genome):
            # Swap the time limit for the rounds that it allowed, so that a new fit gives this same model.
            plan = FitPlan(rounds=outcome.rounds, stop=True, rows=plan.rows)
            pipeline[-1].set_params(**self._builder.build(candidate.genome, plan)[-1].get_params(deep=False))
        return outcome, Refit(candidate, plan, pipeline, self._check.loss(outcome.predictions))
