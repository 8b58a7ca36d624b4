"""Share the search's time among candidates, and never start what cannot finish."""

from collections import Counter
from dataclasses import dataclass
from math import inf
from operator import itemgetter

from autopipe.engine.budget import UNTIMED_CORE_SECONDS
from autopipe.engine.candidate import Candidate
from autopipe.engine.costs import Costs
from autopipe.engine.genome import G, Species
from autopipe.engine.refit_plans import RefitPlanner
from autopipe.engine.runner import Runner
from autopipe.records import Stage

_DEFAULT_LIMIT_SECONDS = 300.0  # for one candidate, without a budget
_RECORD_SECONDS = 1e-4  # to turn one candidate into what users see, at the end
_FALLBACK_SECONDS = 0.5  # kept for a first refit while nothing has finished


@dataclass(frozen=True)
class Workload:
    """The sizes of a problem that its timing depends on."""

    total_rows: int
    train_rows: int  # of the largest fold
    n_splits: int
    holdout_scoring_seconds: float | None = None  # to score the holdout once, if there is one


class Schedule:
    """`limit_minutes` is the user's limit for one candidate. Without one, the schedule sets its own, which bends."""

    def __init__(self, runner: Runner, species: Species, workload: Workload, limit_minutes: float | None) -> None:
        self.budget = budget = runner.budget
        self.tuning = tuning = runner.tuning
        self.costs = Costs(species, workload.train_rows, runner)
        self._runner = runner
        self._n_splits = workload.n_splits
        self._is_strict = limit_minutes is not None or not budget.is_timed
        share = tuning.candidate_share if workload.n_splits > 1 else tuning.one_split_candidate_share
        self._own_limit = max(1.0, share * budget.seconds) if budget.is_timed else _DEFAULT_LIMIT_SECONDS
        self.limit = self._own_limit if limit_minutes is None else 60 * limit_minutes
        holdout_seconds = None
        if workload.holdout_scoring_seconds is not None:
            holdout_seconds = min(0.1 + 20 * workload.holdout_scoring_seconds, 0.1 * budget.seconds)
        self.refits = RefitPlanner(runner, self.costs, workload.total_rows, self.limit, holdout_seconds)
        self._finalists: list[Candidate] = []
        self._n_candidates = 0

    @property
    def search_left(self) -> float:
        """The time until the search must give way to the refit."""
        if not self.budget.is_timed:
            return inf
        if not self._finalists:
            return self.budget.left_with_overtime - _FALLBACK_SECONDS
        # An evaluation that is killed as the search ends costs a restart, and the overtime covers only so much.
        restart = max(0.0, self._runner.pool.restart_seconds - self.budget.overtime)
        if self.refits.has_refitted:  # there is a model by then, so a killed worker would cost only an improvement
            restart = 0.0
        slack = 0.1 + _RECORD_SECONDS * self._n_candidates + restart
        return self.budget.left - self.refits.reserve(self._finalists) - slack

    def reserve_for(self, finalists: list[Candidate], n_candidates: int) -> None:
        """Keep time to refit those that would win now, the leader first, and to report on all candidates."""
        self._finalists = finalists
        self._n_candidates = n_candidates

    def by_gain_per_second(self, portfolio: list[tuple[G, float]]) -> list[G]:
        """Order genomes that come with expected gains. Each one halves the gain left for the others of its family."""
        negligible = 0.001 * min(self.budget.seconds, 60)
        seconds = [self.costs.species.seconds(genome, self.costs.train_rows) for genome, _ in portfolio]
        rates = [gain / (cost + negligible) for (_, gain), cost in zip(portfolio, seconds, strict=True)]
        if rates:  # no wait is negligible for the first result
            rates[max(range(len(rates)), key=lambda i: portfolio[i][1] / (seconds[i] + 1e-9))] = inf
        earlier: Counter[str] = Counter()
        discounted = []
        for rate, (genome, _) in sorted(zip(rates, portfolio, strict=True), key=itemgetter(0), reverse=True):
            discounted.append((rate / 2 ** min(2, earlier[genome.family]), genome))
            earlier[genome.family] += 1
        return [genome for _, genome in sorted(discounted, key=itemgetter(0), reverse=True)]

    def can_afford(self, candidate: Candidate, stage: Stage) -> bool:
        """Tell whether its remaining folds, and then its refit, fit in the limit and the budget."""
        if not self.budget.is_timed:
            return stage.rows == candidate.rows or self._remaining_seconds(candidate, stage) <= self.limit
        fit = self.costs.seconds(candidate, stage.rows)
        if cap := self.stopping_seconds(candidate, stage):
            if fit > 2.5 * cap + 0.05:  # it would be stopped too soon to be of use
                return False
            fit = min(fit, 1.2 * cap + 0.05)
        refit = 1.4 * fit * self.refits.passes
        spare = min(self.limit - candidate.spent, self.search_left, self.budget.left_with_overtime - refit)
        return fit * (self._n_splits - stage.split) <= spare

    def is_cheap(self, candidate: Candidate, stage: Stage) -> bool:
        core_seconds = self.budget.seconds * self._runner.pool.size if self.budget.is_timed else UNTIMED_CORE_SECONDS
        return self._remaining_seconds(candidate, stage) < self.tuning.cheap_share * core_seconds

    def stopping_seconds(self, candidate: Candidate, stage: Stage) -> float | None:
        """Tell a model that can be told to stop after how long it should."""
        if not self.budget.is_timed or not self.costs.species.stops_early(candidate.genome):
            return None
        time_left = min(self.search_left, inf if stage.split else self.budget.left / (1 + 1.5 * self.refits.passes))
        share = self.tuning.stopping_share * min(self.limit, self._own_limit) / self._n_splits
        return max(0.01, min(share, 0.8 * time_left / (self._n_splits - stage.split)))

    def stage_limit(self, candidate: Candidate, stage: Stage) -> float:
        """Give one evaluation's time limit. Our own limit also ends a fold so slow that the rest could not follow."""
        left = self._allowance(candidate)
        if not self._is_strict:
            left = min(left, max(1.0, 1.3 * left / (self._n_splits - stage.split)))
        return max(left, 0.001)

    def cannot_finish(self, candidate: Candidate, stage: Stage) -> bool:
        """Tell whether its measured folds show that the rest won't fit in the budget, or in our own limit."""
        if not self.budget.is_timed or not stage.split or self.stopping_seconds(candidate, stage):
            return False
        allowance = self._allowance(candidate) if self._finalists and not self._is_strict else inf
        return self._remaining_seconds(candidate, stage) > min(self.search_left, allowance)

    def note_timeout(self) -> None:
        """Loosen our own limit if nothing has finished, since it was too tight for this space."""
        if not self._finalists and not self._is_strict:
            self.limit *= 1.5

    def _allowance(self, candidate: Candidate) -> float:
        """Give what is left of its limit. Our own limit bends, so as not to waste a nearly finished candidate."""
        return self.limit * (1 if self._is_strict else 1.4) - candidate.spent

    def _remaining_seconds(self, candidate: Candidate, stage: Stage) -> float:
        return self.costs.seconds(candidate, stage.rows) * (self._n_splits - stage.split)
