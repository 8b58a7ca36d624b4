"""Share the search's time among candidates, and never start what cannot finish."""

from collections import Counter
from math import inf
from operator import itemgetter
from typing import Any

from autopipe.engine.budget import UNTIMED_CORE_SECONDS, Budget
from autopipe.engine.candidate import Candidate
from autopipe.engine.costs import Costs
from autopipe.engine.refit_plans import RefitPlanner
from autopipe.records import Stage, Workers

_DEFAULT_LIMIT_SECONDS = 300.0  # for one pipeline, without a budget
_PIPELINE_SHARE = 0.3  # of the budget, for all of one pipeline's folds
_HOLDOUT_PIPELINE_SHARE = 0.4  # with one split, where a few long fits matter most
_STOPPING_SHARE = 0.5  # of that limit, for a model that can be told to stop
_CHEAP_SHARE = 0.008  # of the budget: not worth saving
_RECORD_SECONDS = 1e-4  # to turn one candidate into what users see, at the end
_FALLBACK_SECONDS = 0.5  # kept for a first refit while nothing has finished


class Schedule:
    def __init__(
        self, budget: Budget, costs: Costs, *, limit: float | None, n_splits: int, total_rows: int, workers: Workers
    ) -> None:
        self.budget = budget
        self.costs = costs
        self.n_splits = n_splits
        self.workers = workers
        self._is_strict = limit is not None or not budget.is_timed
        share = _PIPELINE_SHARE if n_splits > 1 else _HOLDOUT_PIPELINE_SHARE
        self._own_limit = max(1.0, share * budget.seconds) if budget.is_timed else _DEFAULT_LIMIT_SECONDS
        self.limit = limit or self._own_limit
        self.refits = RefitPlanner(budget, costs, total_rows, workers, self.limit)
        self.n_candidates = 0
        self.finalists: list[Candidate] = []  # those that would be refitted now

    @property
    def search_left(self) -> float:
        """The time until the search must give way to the refit."""
        if not self.budget.is_timed:
            return inf
        if not self.finalists:
            return self.budget.left_with_overtime - _FALLBACK_SECONDS
        return self.budget.left - self.refits.reserve(self.finalists) - self._slack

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
        if not self.budget.is_timed and stage.rows == candidate.rows:
            return True
        fit, folds = self.costs.seconds(candidate, stage.rows), self.n_splits - stage.split
        if not self.budget.is_timed:
            return fit * folds <= self.limit
        if cap := self.stopping_seconds(candidate, stage):
            if fit > 2.5 * cap + 0.05:
                return False
            fit = min(fit, 1.2 * cap + 0.05)
        spare = min(self.limit - candidate.spent, self.search_left, self.budget.left_with_overtime - 1.4 * fit)
        return fit * folds <= spare

    def is_cheap(self, candidate: Candidate, stage: Stage) -> bool:
        remaining = self._remaining_seconds(candidate, stage)
        return remaining < _CHEAP_SHARE * (
            self.budget.seconds * self.workers.size if self.budget.is_timed else UNTIMED_CORE_SECONDS
        )

    def stopping_seconds(self, candidate: Candidate, stage: Stage) -> float | None:
        """When a model that can be told to stop should do so."""
        if not self.budget.is_timed or not self.costs.species.stops_early(candidate.genome):
            return None
        time_left = min(self.search_left, inf if stage.split else self.budget.left / 2.5)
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
        remaining = self._remaining_seconds(candidate, stage)
        bounded = self.finalists and not self._is_strict
        return remaining > min(self.search_left, self.allowance(candidate) if bounded else inf)

    def note_timeout(self) -> None:
        """While nothing has finished, our own limit was too tight for this space."""
        if not self.finalists and not self._is_strict:
            self.limit *= 1.5

    def _remaining_seconds(self, candidate: Candidate, stage: Stage) -> float:
        return self.costs.seconds(candidate, stage.rows) * (self.n_splits - stage.split)

    @property
    def _slack(self) -> float:
        """A unit that is killed as the search ends costs a restart, and the overtime covers only so much."""
        return 0.1 + _RECORD_SECONDS * self.n_candidates + max(0.0, self.workers.restart_seconds - self.budget.overtime)
