"""Plan the refits: how long each needs, and on how many rows and rounds it trains."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import inf
from statistics import fmean

from autopipe.engine.candidate import Candidate
from autopipe.engine.costs import Costs
from autopipe.engine.runner import Runner
from autopipe.records import FitPlan, Outcome
from autopipe.steps.splitting import stopping_parts

_MANY_ROUNDS = 400  # of fewer, the later half still gain more than further rows would


class RefitPlanner:
    """With a holdout, each member is fitted twice, and `holdout_seconds` go to the interval on its score."""

    def __init__(
        self, runner: Runner, costs: Costs, total_rows: int, candidate_limit: float, holdout_seconds: float | None
    ) -> None:
        self._runner = runner
        self._budget = runner.budget
        self._costs = costs
        self._total_rows = total_rows
        self._candidate_limit = candidate_limit  # bounds a refit when there is no budget
        self.passes = 1 if holdout_seconds is None else 2
        self._holdout_seconds = holdout_seconds or 0.0
        self._refitted: set[Candidate] = set()

    @property
    def has_refitted(self) -> bool:
        return bool(self._refitted)

    def note_refitted(self, candidate: Candidate) -> None:
        """Reserve no more time for this one."""
        self._refitted.add(candidate)

    def span(self, members: Iterable[Candidate]) -> float:
        """Give the least time in which the workers can refit them all."""
        loads = [0.0] * self._runner.pool.size
        for member in members:
            if member not in self._refitted:
                loads[loads.index(min(loads))] += self._seconds(member)
        return self.passes * max(loads) + self._holdout_seconds

    def reserve(self, finalists: list[Candidate]) -> float:
        """Give the time that the search must leave. A leader that the budget held back gets more."""
        leader = finalists[0]
        stretch = self._runner.tuning.budget_limited_refit if self._is_budget_limited(leader) else 1
        return max(self.span(finalists), stretch * self.span([leader]))

    def plans(self, weights: Mapping[Candidate, float]) -> dict[Candidate, FitPlan]:
        """Plan an ensemble's refits, in the order in which they should start.

        Members that the budget held back share the spare time by weight, and the first gets any spare
        cores. They come last, so that the others cannot be squeezed out.
        """
        pool = self._runner.pool
        claims = {member: weight**2 + 1e-9 for member, weight in weights.items() if self._is_budget_limited(member)}
        plans = {member: self.plain_plan(member) for member in weights if member not in claims}
        spare = max(0.0, self._budget.left - self.span(weights)) / self.passes
        threads = max(1, pool.cores_per_machine - len(weights) + 1)
        for member, claim in claims.items():
            share = 1 if pool.size >= len(weights) else claim / sum(claims.values())
            plans[member] = self._stretched(member, self._seconds(member) + share * spare, threads)
            threads = 1
        return plans

    def plain_plan(self, candidate: Candidate) -> FitPlan:
        """Plan a refit as it was scored, with its rounds frozen."""
        rows = candidate.rows
        if rows is None and not self._costs.fits_in_memory(candidate, self._total_rows):
            rows = self._costs.train_rows
        return FitPlan(rounds=self._frozen_rounds(candidate), rows=rows)

    def fallback_plan(self, candidate: Candidate) -> FitPlan:
        """Plan a refit on as many rows as is cheap."""
        seconds = min(2.0, max(0.2, 0.02 * self._budget.seconds))
        return self.plan_within(candidate, seconds, most_rows=20_000)

    def plan_within(self, candidate: Candidate, seconds: float, most_rows: float = inf) -> FitPlan:
        """Plan a refit on as many rows as fit in the time."""
        costs = self._costs
        rows = int(min(self._total_rows, most_rows))
        while rows > 500 and (costs.seconds(candidate, rows) > seconds or not costs.fits_in_memory(candidate, rows)):
            rows //= 2
        return replace(self.plain_plan(candidate), rows=rows if rows < self._total_rows else None)

    def training_seconds(self, plan: FitPlan) -> float | None:
        """Give the plan's time, less what has gone since it was made and what it takes to send the model back."""
        if plan.seconds is None:
            return None
        return max(0.05, 0.95 * min(plan.seconds, self._budget.left) - 0.05)

    def is_undertrained(self, member: Candidate, refit: Outcome) -> bool:
        """Tell whether the clock left its refit so few rounds that its score no longer describes it."""
        return refit.cut_short and (refit.rounds or 0) < 0.15 * (self._frozen_rounds(member) or 0)

    def time_limit(self, member: Candidate, plan: FitPlan) -> float:
        """Give a refit a limit that is generous, yet may leave time for the next best if it hangs."""
        if not self._budget.is_timed:
            return self._candidate_limit * 2
        expected = plan.seconds or self._costs.seconds(member, plan.rows or self._total_rows)
        return min(self._budget.left_with_overtime, 1 + 3 * expected)

    def _seconds(self, candidate: Candidate) -> float:
        return self._runner.tuning.refit_margin * self._costs.seconds(candidate, candidate.rows or self._total_rows)

    def _is_budget_limited(self, candidate: Candidate) -> bool:
        """Tell whether the budget, and not the data, ended its training."""
        if candidate.rows is not None:
            return True
        stops_early = self._costs.species.stops_early(candidate.genome)
        return stops_early and fmean(outcome.cut_short for outcome in candidate.folds.values()) >= 0.5

    def _frozen_rounds(self, member: Candidate) -> int | None:
        rounds = [outcome.rounds for outcome in member.folds.values() if outcome.rounds]
        # More rows bear more rounds, and early stopping itself held some rows out.
        trained_on = self._costs.train_rows * (1 - 1 / stopping_parts(self._costs.train_rows))
        growth = 1.1 if member.rows else (self._total_rows / trained_on) ** 0.6
        return round(fmean(rounds) * growth) if rounds else None

    def _stretched(self, member: Candidate, seconds: float, threads: int) -> FitPlan:
        """Plan as many rows as fit in the time. A model that trains for many rounds does better with too many."""
        costs = self._costs
        stops_early = self._budget.is_timed and costs.species.stops_early(member.genome)
        if stops_early:
            # Preparing cannot be stopped, so it may take half of the time; the model may want twice the time.
            preparing = fmean(outcome.preparing / outcome.seconds for outcome in member.folds.values())
            allowed = seconds / (2 * preparing + (1 - preparing) / 2)
            if (self._frozen_rounds(member) or 0) < _MANY_ROUNDS:
                allowed = min(allowed, 0.85 * seconds)
        else:
            allowed = 0.6 * seconds if self._budget.is_timed else self._candidate_limit
        rows = member.rows or self._total_rows
        while rows < self._total_rows:
            more = int(rows * 1.2)
            if costs.seconds(member, more) >= allowed or not costs.fits_in_memory(member, more):
                break
            rows = more
        plan = FitPlan(rows=rows if rows < self._total_rows else None)
        return replace(plan, seconds=seconds, threads=threads) if stops_early else plan
