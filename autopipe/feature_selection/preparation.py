"""The selector's work before its first generation: try the model, rank the columns, and find how few can serve."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from math import inf
from random import Random

import numpy as np
from sklearn.base import clone

from autopipe.data.problem import Problem
from autopipe.engine.archive import Archive
from autopipe.engine.candidate import PRETEST, Candidate
from autopipe.engine.runner import Job, Runner, outcome_from
from autopipe.engine.ties import Ties, blocks_of
from autopipe.engine.tuning import Tuning
from autopipe.ensemble.fitting import validation_of
from autopipe.execution import Finished
from autopipe.execution.evaluator import WorkerCall, worker_call
from autopipe.feature_selection.builder import MaskBuilder
from autopipe.feature_selection.evaluator import MaskEvaluator
from autopipe.feature_selection.minimum_size import is_stable, least_size
from autopipe.feature_selection.screening import Screening
from autopipe.feature_selection.species import MaskSpecies, Subset
from autopipe.messages import warn
from autopipe.records import FitPlan, Outcome, Stage

_SHARE = 0.15  # of the budget, for each step
_AMPLE_ROWS, _AMPLE_ROWS_PER_COLUMN = 2000, 20  # with both, luck plays little part


@dataclass(frozen=True)
class Findings:
    """What the preparation found, as plain data, so that a resumed search need not find it again."""

    evaluator: int  # the position of the one that works
    order: list[int] | None = None  # of the genes, the most promising first
    least_size: int = 0
    is_whole: bool = True  # the budget did not cut it short


class Preparation:
    """`limit` is the time for one mask, over all its folds."""

    def __init__(
        self,
        runner: Runner,
        limit: float,
        species: MaskSpecies,
        evaluators: list[MaskEvaluator],
        builders: list[MaskBuilder],
    ) -> None:
        self._runner = runner
        self._limit = limit
        self._species = species
        self._encoded = evaluators[0]
        self._builders = builders
        self._problem = evaluators[0].problem
        self._is_cut_short = False

    def run(self, *, guided: bool) -> tuple[Findings, Screening | None]:
        builder = self._working_builder()
        if not guided:
            return Findings(builder.evaluator), None
        screening = next(iter(self._screenings([self._problem.search_rows])), None)
        size = self._least_size(screening, builder) if screening else 0
        if self._is_cut_short:
            warn("Ranking the columns was cut short, so the search is less guided. Try a larger time limit.")
        order = screening.order if screening else None
        return Findings(builder.evaluator, order, size, is_whole=not self._is_cut_short), screening

    def _working_builder(self) -> MaskBuilder:
        """Give a pipeline the user's own columns if it can fit them. Some models need more rows, or fewer columns."""
        encoded, *as_given = self._builders
        if self._encoded.least_squares:
            return encoded
        bounds = self._species.bounds
        every = self._species.subset(bounds.everything)
        few = self._species.subset(bounds.random(bounds.low, Random(0)))
        attempts = [(builder, every, Stage(0)) for builder in as_given]
        attempts += [(encoded, every, PRETEST), (encoded, every, Stage(0)), (encoded, few, Stage(0))]
        causes = []
        for builder, subset, stage in attempts:
            [finished] = self._run([builder.evaluation(subset, stage, FitPlan(), None)])
            if finished is None or (outcome := outcome_from(finished)).status in ("ok", "timed_out"):
                return builder
            if subset is every and stage != PRETEST:
                causes.append(str(outcome.error))
        cause = " With the table encoded: ".join(dict.fromkeys(causes))
        raise ValueError(f"The estimator cannot fit this data: {cause}")

    def _screenings(self, row_sets: list[np.ndarray]) -> list[Screening]:
        """Rank the genes on each set of rows. There are no results at all if there was too little time."""
        encoder = self._encoded.encoder
        if encoder is not None:
            encoder = clone(encoder).set_params(numbers="raw", keep_missing=False, flag_missing=True)
        ended = self._run([worker_call(0, MaskEvaluator.screen, encoder, rows) for rows in row_sets])
        found = [finished.value for finished in ended if finished and finished.value]
        gene_at = np.argsort(self._builders[0].places)
        return [screening.renumbered(gene_at) for screening in found] if len(found) == len(row_sets) else []

    def _least_size(self, screening: Screening, builder: MaskBuilder) -> int:
        """Score the seeds with columns chosen on training rows alone. Give 0 if the smallest may serve."""
        species = self._species
        if self._problem.profile.rows > max(_AMPLE_ROWS, _AMPLE_ROWS_PER_COLUMN * species.bounds.width):
            return 0
        blocks = self._blocks()
        if not (by_block := self._screenings(list(blocks.values()))):
            return 0
        rungs = species.rungs(screening)
        chosen = {rung: [species.on_rung(rung, other) for other in by_block] for rung in rungs}
        unstable = [rung for rung in rungs if not is_stable(species.on_rung(rung, screening), chosen[rung])]
        if all(rung.shortlist is None for rung in unstable) and any(screening.shortlists):
            return 0

        block_of = {split: number for number, block in enumerate(blocks) for split in block}
        splits = sorted(block_of)
        calls = [
            builder.evaluation(species.subset(chosen[rung][block_of[split]]), Stage(split), FitPlan(), None)
            for rung in rungs
            for split in splits
        ]
        ended = iter(self._run(calls, run_length=len(splits)))
        ties = ties_on(self._problem, splits, self._runner.tuning)
        seeds = {rung: Candidate(species.subset(chosen[rung][0]), 0) for rung in rungs}
        for seed in seeds.values():
            for position, finished in zip(range(len(splits)), ended, strict=False):
                if finished and finished.value:
                    seed.add(Stage(position), finished.value)
            if len(seed.folds) == len(splits) and np.isfinite(score := ties.score(seed)):
                seed.finish("ok", elapsed=0, score=score)
        return least_size(ties, list(seeds.values()), {seeds[rung] for rung in unstable})

    def _blocks(self) -> dict[range, np.ndarray]:
        """Make a few sets of splits, each with the rows that all of them train on."""
        folds = self._problem.folds
        blocks = blocks_of(len(folds))
        rows = {block: reduce(np.intersect1d, (folds[split][0] for split in block)) for block in blocks}
        if all(len(shared) > 0.7 * len(folds[block.start][0]) for block, shared in rows.items()):
            return rows
        return {range(block.start, block.start + 1): folds[block.start][0] for block in blocks}

    def _run(self, calls: list[WorkerCall], run_length: int = 1) -> list[Finished | None]:
        """Run calls within a share of the budget. Those that were not started give None.

        Each `run_length` in a row share one candidate's limit, and end at the first failure.
        """
        runner, budget = self._runner, self._runner.budget
        waiting = deque(enumerate(calls))
        ended: list[Finished | None] = [None] * len(calls)
        allowances = [self._limit] * len(calls)
        ends_at = None

        def next_job() -> Job | None:
            nonlocal ends_at
            # It is counted from when a worker is ready.
            ends_at = ends_at or budget.elapsed + min(_SHARE * budget.seconds + 0.3, budget.left_with_overtime / 3)
            while waiting:
                position, call = waiting.popleft()
                seconds = min(ends_at - budget.elapsed, allowances[position // run_length])
                if seconds > 0:
                    return Job("screening", call, seconds, partial(receive, position))
            return None

        def receive(position: int, finished: Finished) -> None:
            ended[position] = finished
            status = finished.value.status if isinstance(finished.value, Outcome) else finished.status
            allowances[position // run_length] -= finished.seconds if status == "ok" else inf

        def is_done() -> bool:
            return not runner.running("screening") and (not waiting or budget.left_with_overtime <= 1)

        def hurry_if_late() -> None:
            if budget.left_with_overtime < 1:
                runner.hurry("screening", 0)

        runner.run(next_job, is_done, hurry_if_late)
        is_late = bool(waiting) or budget.elapsed > (ends_at or inf)
        self._is_cut_short |= is_late and not all(finished and finished.status == "ok" for finished in ended)
        return ended


def ties_on(problem: Problem, splits: Sequence[int], tuning: Tuning) -> Ties[Subset]:
    """Make an empty archive of masks that are scored on these splits, and its test for ties."""

    def score_pooled(predictions: list[np.ndarray], positions: Iterable[int]) -> float:
        return problem.score_folds(predictions, [splits[i] for i in positions])

    return Ties(Archive(validation_of(problem, splits), tuning), score_pooled if problem.pooled else None)
