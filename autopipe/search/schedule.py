"""Share the budget between the search and the refit, and never start what cannot finish."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import inf
from operator import itemgetter
from statistics import fmean
from typing import Any

from autopipe.records import FitPlan, Outcome, Stage
from autopipe.search.budget import Budget
from autopipe.search.candidate import Candidate
from autopipe.search.costs import Costs

_DEFAULT_LIMIT_SECONDS = 300.0  # for one pipeline, without a budget
_PIPELINE_SHARE = 0.3  # of the budget, for all of one pipeline's folds
_HOLDOUT_PIPELINE_SHARE = 0.4  # with one split, where a few long fits matter most
_STOPPING_SHARE = 0.5  # of that limit, for a model that can be told to stop
_CHEAP_SHARE = 0.008
_HUNGER = 3  # times its search fit, set aside for a member that the budget held back
_FALLBACK_SECONDS = 0.5
_SAFETY = 1.15


class Schedule:
    def __init__(
        self, budget: Budget, costs: Costs, *, limit: float | None, n_splits: int, total_rows: int, workers: int
    ) -> None:
        self.budget = budget
        self.costs = costs
        self.n_splits = n_splits
        self.total_rows = total_rows
        self.workers = workers
        self._is_strict = limit is not None or not budget.is_timed
        share = _PIPELINE_SHARE if n_splits > 1 else _HOLDOUT_PIPELINE_SHARE
        self._own_limit = max(1.0, share * budget.seconds) if budget.is_timed else _DEFAULT_LIMIT_SECONDS
        self.limit = limit or self._own_limit
        self.restart_seconds = 0.0  # to replace a killed worker
        self.finalists: list[Candidate] = []  # those that would be refitted now

    @property
    def search_left(self) -> float:
        """The time until the search must give way to the refit."""
        if not self.finalists:
            return self.budget.left_with_overtime - _FALLBACK_SECONDS
        leader = self.finalists[0]
        wanted = self.refit_seconds(leader) * (_HUNGER if self.is_hungry(leader) else 1)
        return self.budget.left - max(wanted, self.refit_span(self.finalists)) - self._slack

    def by_gain_per_second(self, starts: list[tuple[Any, float]]) -> list[Any]:
        """Order the starting pipelines. Each one halves the gain left for the others of its family."""
        negligible = 0.001 * min(self.budget.seconds, 60)
        seconds = self.costs.species.seconds
        worths = [(gain / (seconds(genome, self.costs.train_rows) + negligible), genome) for genome, gain in starts]
        earlier: Counter[str] = Counter()
        discounted = []
        for worth, genome in sorted(worths, key=itemgetter(0), reverse=True):
            discounted.append((worth / 2 ** min(2, earlier[genome.family]), genome))
            earlier[genome.family] += 1
        return [genome for _, genome in sorted(discounted, key=itemgetter(0), reverse=True)]

    def can_afford(self, candidate: Candidate, stage: Stage) -> bool:
        """Whether its remaining folds, and then its refit, fit in the limit and the budget."""
        fit, folds = self.costs.seconds(candidate, stage.rows), self.n_splits - stage.split
        if not self.budget.is_timed:
            return stage.rows == candidate.rows or fit * folds <= self.limit
        if cap := self.stopping_seconds(candidate, stage):
            if fit > 2.5 * cap + 0.05:
                return False
            fit = min(fit, 1.2 * cap + 0.05)
        spare = min(self.limit - candidate.spent, self.search_left, self.budget.left_with_overtime - 1.4 * fit)
        return fit * folds <= spare

    def is_cheap(self, candidate: Candidate, stage: Stage) -> bool:
        remaining = self.costs.seconds(candidate, stage.rows) * (self.n_splits - stage.split)
        return remaining < _CHEAP_SHARE * (self.budget.seconds * self.workers if self.budget.is_timed else 120)

    def stopping_seconds(self, candidate: Candidate, stage: Stage) -> float | None:
        """When a model that can be told to stop should do so."""
        if not self.budget.is_timed or not self.costs.species.stops_itself(candidate.genome):
            return None
        first_fold = Stage(0, stage.rows)
        time_left = min(self.search_left, self.budget.left / 2.5 if stage == first_fold else inf)
        share = _STOPPING_SHARE * min(self.limit, self._own_limit) / self.n_splits
        return max(0.01, min(share, 0.8 * time_left / (self.n_splits - stage.split)))

    def allowance(self, candidate: Candidate) -> float:
        """What is left of the pipeline's limit. Our own limit bends, so as not to waste a nearly finished one."""
        return self.limit * (1 if self._is_strict else 1.4) - candidate.spent

    def unit_limit(self, candidate: Candidate, stage: Stage) -> float:
        """Our own limit also ends a fold so slow that the rest could not follow."""
        left = self.allowance(candidate)
        if not self._is_strict:
            left = min(left, max(1.0, 1.3 * left / (self.n_splits - stage.split)))
        return max(left, 0.001)

    def cannot_finish(self, candidate: Candidate, stage: Stage) -> bool:
        """Whether its measured folds show that the rest won't fit in the budget, or in our own limit."""
        if not self.budget.is_timed or not stage.split or self.stopping_seconds(candidate, stage):
            return False
        remaining = self.costs.seconds(candidate, stage.rows) * (self.n_splits - stage.split)
        bounded = self.finalists and not self._is_strict
        return remaining > min(self.search_left, self.allowance(candidate) if bounded else inf)

    def note_timeout(self) -> None:
        """While nothing has finished, our own limit was too tight for this space."""
        if not self.finalists and not self._is_strict:
            self.limit *= 1.5

    def is_hungry(self, candidate: Candidate) -> bool:
        """Whether the budget, and not the data, ended its training."""
        return candidate.rows is not None or fmean(outcome.cut_short for outcome in candidate.folds.values()) >= 0.5

    def refit_seconds(self, candidate: Candidate) -> float:
        """The least that its refit needs."""
        return _SAFETY * self.costs.seconds(candidate, candidate.rows or self.total_rows)

    def refit_span(self, members: Iterable[Candidate]) -> float:
        return self._span(map(self.refit_seconds, members))

    def refit_plans(self, weights: Mapping[Candidate, float]) -> dict[Candidate, FitPlan]:
        """Members that the budget held back share the spare time by weight, and the first gets any spare cores.

        They come last, so that the others cannot be squeezed out.
        """
        hungry = {member: weight**2 + 1e-9 for member, weight in weights.items() if self.is_hungry(member)}
        spare = max(0.0, self.budget.left - self.refit_span(weights))
        plans = {member: self.plain_plan(member) for member in weights if member not in hungry}
        threads = max(1, self.workers - len(weights) + 1)
        for member, claim in hungry.items():
            share = 1 if self.workers >= len(weights) else claim / sum(hungry.values())
            plans[member] = self._stretched(member, self.refit_seconds(member) + share * spare, threads)
            threads = 1
        return plans

    def plain_plan(self, candidate: Candidate) -> FitPlan:
        """As it was scored, with its rounds frozen."""
        return FitPlan(rounds=self._frozen_rounds(candidate), rows=candidate.rows)

    def fallback_plan(self, candidate: Candidate) -> FitPlan:
        rows, seconds = min(self.total_rows, 20_000), min(2.0, max(0.2, 0.02 * self.budget.seconds))
        while rows > 500 and self.costs.seconds(candidate, rows) > seconds:
            rows //= 2
        return replace(self.plain_plan(candidate), rows=rows if rows < self.total_rows else None)

    def training_seconds(self, plan: FitPlan) -> float | None:
        """The plan's time, less what has gone since it was made and what it takes to send the model back."""
        return plan.seconds and max(0.05, 0.95 * min(plan.seconds, self.budget.left) - 0.05)

    def is_undertrained(self, member: Candidate, refit: Outcome) -> bool:
        """Whether the clock left its refit so few rounds that its score no longer describes it."""
        return refit.cut_short and (refit.rounds or 0) < 0.15 * (self._frozen_rounds(member) or 0)

    def refit_limit(self, member: Candidate, plan: FitPlan) -> float:
        """Generous, yet if it hangs there may be time for the next best."""
        if not self.budget.is_timed:
            return self.limit * 2
        expected = plan.seconds or self.costs.seconds(member, plan.rows or self.total_rows)
        return min(self.budget.left_with_overtime, 1 + 3 * expected)

    @property
    def _slack(self) -> float:
        """A unit that is killed as the search ends costs a restart, and the overtime covers only so much."""
        return 0.1 + max(0.0, self.restart_seconds + 0.25 - self.budget.overtime) if self.budget.is_timed else 0.0

    def _span(self, durations: Iterable[float]) -> float:
        loads = [0.0] * self.workers
        for duration in durations:
            loads[loads.index(min(loads))] += duration
        return max(loads)

    def _frozen_rounds(self, member: Candidate) -> int | None:
        rounds = [outcome.rounds for outcome in member.folds.values() if outcome.rounds]
        # More rows bear more rounds, and early stopping itself held some rows out.
        trained_on = max(0.875 * self.costs.train_rows, self.costs.train_rows - 6000)
        growth = 1.1 if member.rows else (self.total_rows / trained_on) ** 0.6
        return round(fmean(rounds) * growth) if rounds else None

    def _stretched(self, member: Candidate, seconds: float, threads: int) -> FitPlan:
        """As many rows as fit in the time. A model that can be told to stop does better with too many."""
        stops = self.budget.is_timed and self.costs.species.stops_itself(member.genome)
        # Preparing cannot be stopped, so it may take half of the time; the model may want twice the time.
        preparing = fmean(outcome.preparing / outcome.seconds for outcome in member.folds.values())
        stretch = 1 / (2 * preparing + (1 - preparing) / 2) if stops else 0.6
        allowed = stretch * seconds if self.budget.is_timed else self.limit
        rows = member.rows or self.total_rows
        while rows < self.total_rows and self.costs.seconds(member, int(rows * 1.2)) < allowed:
            rows = int(rows * 1.2)
        plan = FitPlan(rows=rows if rows < self.total_rows else None)
        return replace(plan, seconds=seconds, threads=threads) if stops else plan
