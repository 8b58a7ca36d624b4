"""Fit the winner on every row, in workers, with a cheap model at hand in case that fails."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import inf, isfinite
from typing import Any

from sklearn.pipeline import Pipeline

from autopipe.engine.candidate import Candidate
from autopipe.engine.search import Search
from autopipe.ensemble.assembly import assemble
from autopipe.ensemble.final_model import Winner, assembled_winner, baseline_model, with_estimate
from autopipe.ensemble.refit_check import RefitCheck
from autopipe.ensemble.selection import Choice
from autopipe.execution import Finished, Pool
from autopipe.messages import counted, warn
from autopipe.records import FAILURES, HOLDOUT, OUT_OF_TIME, FitPlan, Outcome, Stage
from autopipe.run.optimizer import Optimizer, stopped

_FALLBACK_ATTEMPTS = 3
_FEW = 5
_AMPLE_SECONDS = 10
_LONELY_SECONDS = 1.0


@dataclass(frozen=True)
class _Fit:
    candidate: Candidate
    plan: FitPlan
    purpose: str = "winner"  # or "fallback", or "holdout"
    pipeline: Pipeline | None = None
    checked_loss: float = inf


class Refit:
    def __init__(self, optimizer: Optimizer, search: Search, pool: Pool, tick: Callable[[], None]) -> None:
        self.optimizer = optimizer
        self.problem = optimizer.problem
        self.builder = optimizer.builder
        self.search = search
        self.budget = search.budget
        self.planner = search.schedule.refits
        self.pool = pool
        self.tick = tick
        self._check = RefitCheck(self.problem)
        self._plans: dict[Candidate, FitPlan] = {}  # before any rounds were frozen
        self._fitted: dict[Candidate, _Fit] = {}
        self._held_out: dict[Candidate, Outcome] = {}
        self._fallback: _Fit | None = None
        self._settled_for_less = False
        self._fallbacks_tried: list[Candidate] = []

    @property
    def has_fallback(self) -> bool:
        return self._fallback is not None

    @property
    def is_fallback_due(self) -> bool:
        """With time to spare, the first candidate may finish its folds before anything is refitted."""
        if self._fallback:
            return False
        candidates = self.search.candidates
        is_on_the_first = len(candidates) == 1 and candidates[0].spent < 1
        return not is_on_the_first or self.budget.left < _AMPLE_SECONDS

    @property
    def _awaited(self) -> list[_Fit]:
        return [ticket for ticket in self.pool.running if isinstance(ticket, _Fit)]

    def move_to(self, pool: Pool) -> None:
        self.pool = self.planner.workers = pool

    def start_fallback(self) -> bool:
        """Refit the first candidate that finishes a fold, on as many rows as is cheap."""
        if candidate := self._next_fallback():
            self._fallbacks_tried.append(candidate)
            self._start(_Fit(candidate, self.planner.fallback_plan(candidate), "fallback"))
        return candidate is not None

    def receive(self, finished: Finished) -> None:
        if not isinstance(fit := finished.ticket, _Fit):
            return  # the search had no more time for it
        if fit.purpose == "holdout":
            self._held_out[fit.candidate] = finished.value or stopped(finished)
            return
        outcome, pipeline = finished.value or (stopped(finished), None)
        if self.planner.is_undertrained(fit.candidate, outcome):
            outcome, pipeline = Outcome("timed_out", outcome.seconds, error="Too little time was left to train."), None
        if pipeline is None or outcome.predictions is None:
            if fit.purpose == "winner":
                self._give_up_on(fit.candidate, outcome)
            return
        plan = fit.plan
        if plan.rounds is None and outcome.rounds and self.optimizer.species.stops_early(fit.candidate.genome):
            # Swap the time limit for the rounds that it allowed, so that a new fit gives this same model.
            plan = FitPlan(rounds=outcome.rounds, stop=True, rows=plan.rows)
            pipeline[-1].set_params(**self.builder.build(fit.candidate.genome, plan)[-1].get_params(deep=False))
        fit = replace(fit, plan=plan, pipeline=pipeline, checked_loss=self._check.loss(outcome.predictions))
        fault = self._check.fault(fit.candidate, outcome.predictions) if fit.purpose == "winner" else None
        if fit.purpose == "winner" and fault is None:
            self._fitted[fit.candidate] = fit
            return
        if fault:
            self._give_up_on(fit.candidate, Outcome("failed", outcome.seconds, error=fault))
        # If no time is left for the next best, a poor refit may still beat the first pipeline that worked.
        if fit.checked_loss < (self._fallback.checked_loss if self._fallback else 0 if fault else inf):
            self._fallback = fit

    def finish(self) -> Winner:
        """The best choice whose members could all be refitted."""
        if self.search.archive.best:
            self.pool.expect_workers(_LONELY_SECONDS if self.budget.is_timed else 30)
        self.pool.hurry([ticket for ticket in self.pool.running if not isinstance(ticket, _Fit)])
        self._wait_while(lambda: self._awaited or (self.pool.running and not self.pool.idle))
        winner = self._refit_the_best() or self._last_resort()
        ending: dict[str, Any] = {"stop_reason": self.search.stop_reason, "settled_for_less": self._settled_for_less}
        return replace(winner, summary=replace(winner.summary, **ending))

    def unfitted(self, candidate: Candidate) -> Pipeline:
        plan = self._fitted[candidate].plan if candidate in self._fitted else self.planner.plain_plan(candidate)
        pipeline = self.optimizer.for_users(self.builder.build(candidate.genome, plan))
        problem, columns = self.problem, self.builder.columns(candidate.genome)
        return assemble(problem.reader, problem.clock, problem.guarded, columns, [("", pipeline)])

    def _next_fallback(self) -> Candidate | None:
        if self._fallback or len(self._fallbacks_tried) == _FALLBACK_ATTEMPTS or self._awaited:
            return None
        return next((c for c in self.search.candidates if c.folds and c not in self._fallbacks_tried), None)

    def _refit_the_best(self) -> Winner | None:
        """The overtime is used only if nothing can be refitted without it."""
        while True:
            for overtime in (min(self.budget.overtime, 0.01 * self.budget.seconds), self.budget.overtime):
                seconds = self.budget.left + overtime - (0 if self.pool.ready else self.pool.start_seconds)
                if chosen := self.optimizer.choose(self.search, partial(self._is_affordable, seconds=seconds)):
                    break
            else:
                return None
            choice, score = chosen
            if missing := {member: w for member, w in choice.weights.items() if member not in self._fitted}:
                self._plans |= (plans := self.planner.plans(missing))
                self._run([_Fit(member, plan) for member, plan in plans.items()])
            if all(member in self._fitted for member in choice.weights):
                self._warn_if_short_of_time(score, seconds)
                return self._with_outputs(self._winner(choice, self._fitted, score), choice)

    def _is_affordable(self, members: list[Candidate], seconds: float) -> bool:
        missing = [member for member in members if member not in self._fitted]
        return not missing or self.planner.span(missing) < seconds

    def _run(self, fits: list[_Fit]) -> None:
        for fit in fits:
            if self._wait_while(lambda: not self.pool.idle):
                self._start(fit)
        self._wait_while(lambda: self._awaited)

    def _start(self, fit: _Fit) -> None:
        genome, seconds = fit.candidate.genome, self.planner.training_seconds(fit.plan)
        if fit.purpose == "holdout":
            work = self.optimizer.evaluation(genome, Stage(HOLDOUT), fit.plan, seconds)
        else:
            work = self.optimizer.refitting(genome, fit.plan, seconds)
        self.pool.submit(fit, *work, self.planner.limit(fit.candidate, fit.plan))

    def _wait_while(self, condition: Callable[[], object]) -> bool:
        """False if the time ran out."""
        while (in_time := self.budget.left_with_overtime > 0) and condition():
            for finished in self.pool.wait():
                self.receive(finished)
            self.tick()
        return in_time

    def _with_outputs(self, winner: Winner, choice: Choice) -> Winner:
        """On the folds; or on the holdout, for which the members are fitted again without it."""
        if self.problem.holdout:
            self._run([_Fit(m, self._plans[m], "holdout") for m in choice.weights if m not in self._held_out])
            too_late = Outcome("timed_out", 0, error="No time was left.")
            outcomes = [self._held_out.get(member, too_late) for member in choice.weights]
            if not (errors := [outcome.error for outcome in outcomes if outcome.predictions is None]):
                seconds = max(0.05, self.budget.left_with_overtime - 0.2)
                return with_estimate(winner, choice, outcomes, self.problem, seconds)
            warn(f"The winner could not be scored on the holdout. {errors[0]}")
        return replace(winner, predictions=dict(enumerate(choice.fold_outputs(self.problem.classes is not None))))

    def _give_up_on(self, candidate: Candidate, outcome: Outcome) -> None:
        self.search.archive.remove(candidate)
        candidate.finish(outcome.status, f"In the refit: {outcome.error}")
        warn(f"{candidate.label} could not be refitted, so the next best takes over. {outcome.error}")

    def _warn_if_short_of_time(self, score: float, seconds: float) -> None:
        tried = sum(candidate.status != "unfinished" for candidate in self.search.candidates)
        if self.search.stop_reason == OUT_OF_TIME and tried < _FEW:
            warn(f"The search was cut short after {tried} {self.optimizer.noun}(s). Try a larger max_time_mins.")
        if (best := self.search.archive.best) and best.score > score and not self._is_affordable([best], seconds):
            self._settled_for_less = True
            warn(f"There was no time to refit {best.label}, so the next best takes over.")

    def _last_resort(self) -> Winner:
        while self._next_fallback() and self._wait_while(lambda: not self.pool.idle):
            self.start_fallback()
            self._wait_while(lambda: self._awaited)
        self._settled_for_less = self.search.archive.best is not None
        noun = self.optimizer.noun
        failed = [candidate for candidate in self.search.candidates if candidate.status in FAILURES]
        causes = counted(f"{candidate.genome.shape[0]}: {candidate.status}: {candidate.error}" for candidate in failed)
        if self._fallback:
            candidate = self._fallback.candidate
            warn(
                f"The search was cut short: no {noun} was both scored on every fold and refitted, so the model is "
                f"the first that worked, {candidate.label}. Try a larger max_time_mins.\n{causes}".strip()
            )
            score = candidate.score if isfinite(candidate.score) else candidate.mean_score
            return self._winner(Choice({candidate: 1}), {candidate: self._fallback}, score)
        broken = {candidate.genome.shape[0] for candidate in failed if candidate.status != "timed_out"}
        all_broken = all(candidate.genome.shape[0] in broken for candidate in self.search.candidates)
        if failed and (all_broken or not self.budget.is_timed):
            raise RuntimeError(f"No {noun} could be fitted. The causes:\n{causes}")
        warn(
            f"NO {noun.upper()} FINISHED IN TIME, so this model IGNORES X and predicts a constant. "
            f"Try a larger max_time_mins.\n{causes}".strip()
        )
        return baseline_model(self.problem)

    def _winner(self, choice: Choice, fits: dict[Candidate, _Fit], score: float) -> Winner:
        plans, pipelines = zip(*((fits[member].plan, fits[member].pipeline) for member in choice.weights), strict=True)
        return assembled_winner(self.optimizer, choice, plans, pipelines, score)
