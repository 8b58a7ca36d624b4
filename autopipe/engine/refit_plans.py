"""How long each refit needs, and on how many rows and rounds it trains."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean

from autopipe.engine.budget import Budget
from autopipe.engine.candidate import Candidate
from autopipe.engine.costs import Costs
from autopipe.records import FitPlan, Outcome, Workers
from autopipe.steps.splitting import stopping_parts

_HUNGER = 3  # times its search fit
_SAFETY = 1.15


@dataclass
class RefitPlanner:
    budget: Budget
    costs: Costs
    total_rows: int
    workers: Workers
    pipeline_limit: float  # bounds a refit when there is no budget
    passes: int = 1  # 2 if the winner is also fitted without the holdout
    interval_seconds: float = 0.0  # to put an interval on its score there

    def is_hungry(self, candidate: Candidate) -> bool:
        """Whether the budget, and not the data, ended its training."""
        if candidate.rows is not None or not self.costs.species.stops_early(candidate.genome):
            return candidate.rows is not None
        return fmean(outcome.cut_short for outcome in candidate.folds.values()) >= 0.5

    def seconds(self, candidate: Candidate) -> float:
        """The least that its refit needs."""
        return _SAFETY * self.costs.seconds(candidate, candidate.rows or self.total_rows)

    def span(self, members: Iterable[Candidate]) -> float:
        """How long the workers need for them all."""
        loads = [0.0] * self.workers.size
        for member in members:
            loads[loads.index(min(loads))] += self.seconds(member)
        return self.passes * max(loads) + self.interval_seconds

    def reserve(self, finalists: list[Candidate]) -> float:
        """What the search must leave. A leader that the budget held back gets more."""
        leader = finalists[0]
        return max(self.span(finalists), self.span([leader]) * (_HUNGER if self.is_hungry(leader) else 1))

    def plans(self, weights: Mapping[Candidate, float]) -> dict[Candidate, FitPlan]:
        """Members that the budget held back share the spare time by weight, and the first gets any spare cores.

        They come last, so that the others cannot be squeezed out.
        """
        hungry = {member: weight**2 + 1e-9 for member, weight in weights.items() if self.is_hungry(member)}
        spare = max(0.0, self.budget.left - self.span(weights)) / self.passes
        plans = {member: self.plain_plan(member) for member in weights if member not in hungry}
        threads = max(1, self.workers.cores_per_machine - len(weights) + 1)
        for member, claim in hungry.items():
            share = 1 if self.workers.size >= len(weights) else claim / sum(hungry.values())
            plans[member] = self._stretched(member, self.seconds(member) + share * spare, threads)
            threads = 1
        return plans

    def plain_plan(self, candidate: Candidate) -> FitPlan:
        """As it was scored, with its rounds frozen."""
        too_large = None if self.costs.fits(candidate, self.total_rows) else self.costs.train_rows
        return FitPlan(rounds=self._frozen_rounds(candidate), rows=candidate.rows or too_large)

    def fallback_plan(self, candidate: Candidate) -> FitPlan:
        rows, seconds = min(self.total_rows, 20_000), min(2.0, max(0.2, 0.02 * self.budget.seconds))
        while rows > 500 and (self.costs.seconds(candidate, rows) > seconds or not self.costs.fits(candidate, rows)):
            rows //= 2
        return replace(self.plain_plan(candidate), rows=rows if rows < self.total_rows else None)

    def training_seconds(self, plan: FitPlan) -> float | None:
        """The plan's time, less what has gone since it was made and what it takes to send the model back."""
        return plan.seconds and max(0.05, 0.95 * min(plan.seconds, self.budget.left) - 0.05)

    def is_undertrained(self, member: Candidate, refit: Outcome) -> bool:
        """Whether the clock left its refit so few rounds that its score no longer describes it."""
        return refit.cut_short and (refit.rounds or 0) < 0.15 * (self._frozen_rounds(member) or 0)

    def limit(self, member: Candidate, plan: FitPlan) -> float:
        """Generous, yet if it hangs there may be time for the next best."""
        if not self.budget.is_timed:
            return self.pipeline_limit * 2
        expected = plan.seconds or self.costs.seconds(member, plan.rows or self.total_rows)
        return min(self.budget.left_with_overtime, 1 + 3 * expected)

    def _frozen_rounds(self, member: Candidate) -> int | None:
        rounds = [outcome.rounds for outcome in member.folds.values() if outcome.rounds]
        # More rows bear more rounds, and early stopping itself held some rows out.
        trained_on = self.costs.train_rows * (1 - 1 / stopping_parts(self.costs.train_rows))
        growth = 1.1 if member.rows else (self.total_rows / trained_on) ** 0.6
        return round(fmean(rounds) * growth) if rounds else None

    def _stretched(self, member: Candidate, seconds: float, threads: int) -> FitPlan:
        """As many rows as fit in the time. A model that can be told to stop does better with too many."""
        stops = self.budget.is_timed and self.costs.species.stops_early(member.genome)
        # Preparing cannot be stopped, so it may take half of the time; the model may want twice the time.
        preparing = fmean(outcome.preparing / outcome.seconds for outcome in member.folds.values())
        stretch = 1 / (2 * preparing + (1 - preparing) / 2) if stops else 0.6
        allowed = stretch * seconds if self.budget.is_timed else self.pipeline_limit
        rows = member.rows or self.total_rows
        while rows < self.total_rows and self.costs.seconds(member, int(rows * 1.2)) < allowed:
            if not self.costs.fits(member, int(rows * 1.2)):
                break
            rows = int(rows * 1.2)
        plan = FitPlan(rows=rows if rows < self.total_rows else None)
        return replace(plan, seconds=seconds, threads=threads) if stops else plan
