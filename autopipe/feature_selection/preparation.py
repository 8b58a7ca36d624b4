"""The selector's work before its first generation: try the model, rank the columns, and find how few can serve."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import inf
from random import Random
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import clone

from autopipe.engine.candidate import Candidate
from autopipe.engine.racing import PRETEST
from autopipe.engine.ties import dealt
from autopipe.execution import Finished, Pool
from autopipe.feature_selection.evaluator import MaskEvaluator
from autopipe.feature_selection.minimum_size import is_stable, least_size
from autopipe.records import FitPlan, Screening, Stage
from autopipe.run.optimizer import Work, stopped

if TYPE_CHECKING:
    from autopipe.feature_selection.search import MaskOptimizer


_SHARE = 0.15  # of the budget, for each step

_AMPLE_ROWS, _AMPLE_ROWS_PER_COLUMN = 2000, 20  # with both, luck plays little part


@dataclass
class Preparation:
    optimizer: "MaskOptimizer"
    pool: Pool
    limit: float  # for one candidate
    tick: Callable[[], None]
    is_cut_short: bool = False  # by the budget

    def working_evaluator(self) -> int:
        """A pipeline gets the user's own columns if it can fit them. Some models need more rows, or fewer columns."""
        optimizer, species, causes = self.optimizer, self.optimizer.species, []
        if optimizer.evaluators[0].least_squares:
            return 0
        every = species.subset(species.bounds.everything)
        few = species.subset(species.bounds.random(species.bounds.low, Random(0)))
        as_given = [(1, every, Stage(0))] if len(optimizer.evaluators) > 1 else []
        for evaluator, subset, stage in [*as_given, (0, every, PRETEST), (0, every, Stage(0)), (0, few, Stage(0))]:
            [finished] = self._run([optimizer.evaluation_on(evaluator, subset, stage)])
            outcome = finished and (finished.value or stopped(finished))
            if outcome is None or outcome.status in ("ok", "timed_out"):
                return evaluator
            if subset is every and stage != PRETEST:
                causes.append(str(outcome.error))
        cause = " With the table encoded: ".join(dict.fromkeys(causes))
        raise ValueError(f"The estimator cannot fit this data: {cause}")

    def screenings(self, rows: list[np.ndarray]) -> list[Screening]:
        """By gene, one for each set of rows. None at all if there was too little time."""
        optimizer = self.optimizer
        encoder = optimizer.evaluators[0].encoder
        encoder = encoder and clone(encoder).set_params(numbers="raw", keep_missing=False)
        ended = self._run([optimizer.work(MaskEvaluator.screen, encoder, some, on=0) for some in rows])
        found = [finished.value for finished in ended if finished and finished.status == "ok"]
        gene_at = np.argsort(optimizer.builders[0].places)
        by_gene = [
            Screening(gene_at[s.order].tolist(), [gene_at[part].tolist() for part in s.shortlists]) for s in found
        ]
        return by_gene if len(found) == len(rows) else []

    def least_size(self, screening: Screening) -> int:
        """0 if nothing speaks against the smallest masks."""
        optimizer, species, profile = self.optimizer, self.optimizer.species, self.optimizer.problem.profile
        if profile.rows > max(_AMPLE_ROWS, _AMPLE_ROWS_PER_COLUMN * species.bounds.width):
            return 0
        blocks = self._blocks()
        if not (by_block := self.screenings(list(blocks.values()))):
            return 0
        rungs = species.rungs(screening)
        chosen = {rung: [species.on_rung(rung, other) for other in by_block] for rung in rungs}
        unstable = [rung for rung in rungs if not is_stable(species.on_rung(rung, screening), chosen[rung])]
        if all(rung.shortlist is None for rung in unstable) and any(screening.shortlists):
            return 0
        splits = sorted((split, i) for i, block in enumerate(blocks) for split in block)
        units = [(species.subset(chosen[rung][i]), Stage(split)) for rung in rungs for split, i in splits]
        ended = iter(
            self._run([optimizer.evaluation(subset, stage, FitPlan(), None) for subset, stage in units], len(splits))
        )
        ties = optimizer.ties_on([split for split, _ in splits])
        seeds = {rung: Candidate(species.subset(chosen[rung][0]), 0) for rung in rungs}
        for seed in seeds.values():
            for position, finished in zip(range(len(splits)), ended, strict=False):
                if finished and finished.value:
                    seed.add(Stage(position), finished.value)
            if len(seed.folds) == len(splits) and np.isfinite(score := ties.score(seed)):
                seed.finish("ok", score=score)
        return least_size(ties, list(seeds.values()), {seeds[rung] for rung in unstable})

    def _blocks(self) -> dict[range, np.ndarray]:
        """A few sets of splits, each with the rows that all of them train on."""
        folds = self.optimizer.problem.folds
        blocks = dealt(len(folds))
        rows = {block: reduce(np.intersect1d, (folds[split][0] for split in block)) for block in blocks}
        if all(len(shared) > 0.7 * len(folds[block.start][0]) for block, shared in rows.items()):
            return rows
        return {range(block.start, block.start + 1): folds[block.start][0] for block in blocks}

    def _run(self, works: list[Work], run_length: int = 1) -> list[Finished | None]:
        """None for those that were not started. Each `run_length` in a row share one limit, and end at a failure."""
        pool, budget, waiting = self.pool, self.optimizer.budget, deque(enumerate(works))
        ended: list[Finished | None] = [None] * len(works)
        allowances, ends_at = [self.limit] * len(works), None
        while pool.running or (waiting and budget.left_with_overtime > 1):
            while waiting and pool.idle:
                # Counted from when a worker is ready.
                ends_at = ends_at or budget.elapsed + min(_SHARE * budget.seconds + 0.3, budget.left_with_overtime / 3)
                position, (function, arguments) = waiting.popleft()
                if (seconds := min(ends_at - budget.elapsed, allowances[position // run_length])) > 0:
                    pool.submit(position, function, arguments, seconds)
            if budget.left_with_overtime < 1:
                pool.hurry(pool.running, 0)
            for finished in pool.wait() if pool.running or waiting else ():
                ended[finished.ticket] = finished
                worked = getattr(finished.value, "status", finished.status) == "ok"
                allowances[finished.ticket // run_length] -= finished.seconds if worked else inf
            self.tick()
        is_late = bool(waiting) or budget.elapsed > (ends_at or inf)
        self.is_cut_short |= is_late and not all(finished and finished.status == "ok" for finished in ended)
        return ended
