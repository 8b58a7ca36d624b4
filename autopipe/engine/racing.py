"""Decide after each evaluation whether a candidate goes on, and to which stage.

On a large table it first climbs through growing samples of the first split. Then it takes
the other splits at the size that it reached.
"""

from math import ceil
from statistics import fmean

import numpy as np

from autopipe.engine.archive import Archive
from autopipe.engine.candidate import PRETEST, Candidate
from autopipe.engine.schedule import Schedule
from autopipe.records import Stage, Status


class Race:
    def __init__(self, archive: Archive, schedule: Schedule) -> None:
        self.archive = archive
        self.schedule = schedule
        self.tuning = schedule.tuning
        self.n_splits = archive.validation.n_splits
        self.sizes = self._sample_sizes()

    def first_stage(self, candidate: Candidate) -> Stage:
        """Choose where it starts. A shape that has never run is tried on a few rows, unless a fold is hardly larger."""
        schedule = self.schedule
        is_quick = schedule.costs.seconds(candidate, None) <= self.tuning.whole_start_share * schedule.budget.seconds
        if (
            schedule.costs.species.needs_all_rows(candidate.genome)
            and is_quick
            and schedule.can_afford(candidate, Stage(0))
        ):
            return Stage(0)
        is_untried = not candidate.is_preset and not self.archive.has_worked(candidate.genome.shape)
        return PRETEST if is_untried and self.schedule.costs.train_rows > 1000 else Stage(0, self.sizes[0])

    def score(self, candidate: Candidate) -> float:
        """Score a candidate that has finished every fold."""
        return candidate.mean_score

    def next_stage(self, candidate: Candidate, last: Stage) -> Stage | Status:
        """Choose the stage after `last`, or else the status with which it ends."""
        if last == PRETEST:
            return Stage(0, self.sizes[0])
        next_split = Stage(last.split + 1, last.rows)
        is_last_split = next_split.split == self.n_splits
        can_climb = last.split == 0 and last.rows is not None
        if can_climb or (not is_last_split and self._is_checked(candidate)):
            is_losing = self._trails_family(candidate) or (not can_climb and self._is_hopeless(candidate, next_split))
            if is_losing and not self._helps_ensemble(candidate):
                return "dropped"
        if can_climb:
            larger = Stage(0, self.sizes[self.sizes.index(last.rows) + 1])
            is_promising = self._may_catch_up(candidate, last, larger) or self._helps_ensemble(candidate)
            is_possible = self.schedule.costs.fits_in_memory(candidate, larger.rows)
            if is_promising and is_possible and self.schedule.can_afford(candidate, larger):
                return larger
        return "ok" if is_last_split else next_split

    def _sample_sizes(self) -> list[int | None]:
        """List the sizes to climb through, ending with None for a whole fold."""
        sizes: list[int | None] = [None]
        size = self.schedule.costs.train_rows // self.tuning.sample_growth
        while size >= self.tuning.smallest_sample:
            sizes.insert(0, size)
            size //= self.tuning.sample_growth
        return sizes

    def _is_checked(self, candidate: Candidate) -> bool:
        """Compare after each of a few folds, or now and then among many, once there are rows enough to tell by."""
        is_due = len(candidate.folds) % ceil(self.n_splits / self.tuning.checks) == 0
        return is_due and sum(map(len, candidate.predictions)) >= self.tuning.min_checked_rows

    def _trails_family(self, candidate: Candidate) -> bool:
        is_on_sample = candidate.rows is not None
        if candidate.is_preset and is_on_sample:
            return False  # small samples favour timid settings, and these were chosen for the whole table
        unseen = 1 if is_on_sample else 1 - len(candidate.folds) / self.n_splits
        return self._trails(candidate, self.archive.rival(candidate), errors=self.tuning.trailing_errors * unseen**0.5)

    def _is_hopeless(self, candidate: Candidate, stage: Stage) -> bool:
        """Tell whether it is far behind the best of all, and too slow to finish just to keep its family alive."""
        if self.schedule.is_cheap(candidate, stage):
            return False
        return self._trails(candidate, self.archive.best, errors=2, ratio=1.12)

    def _trails(self, candidate: Candidate, rival: Candidate | None, *, errors: float, ratio: float = 1) -> bool:
        """Tell whether its score is no better so far, and its loss worse by so many standard errors and that ratio."""
        folds, validation = candidate.folds, self.archive.validation
        if rival is None or not folds.keys() <= rival.outcomes.keys():
            return False
        if fmean(outcome.score - rival.outcomes[stage].score for stage, outcome in folds.items()) > 0:
            return False
        values = self.archive.values(candidate)
        rival_values = validation.values(rival.outcomes[stage].predictions for stage in folds)
        if np.array_equal(values, rival_values):
            return candidate.genome.size >= rival.genome.size
        rows = validation.rows(len(folds))
        if not rows.errors_behind(values, rival_values) > errors:
            return False
        return rows.mean_loss(values) > ratio * rows.mean_loss(rival_values)

    def _helps_ensemble(self, candidate: Candidate) -> bool:
        """Tell whether the ensemble would be clearly better, on its folds so far, if it had a fifth of the weight."""
        archive, n_splits = self.archive, len(candidate.folds)
        if not archive.ensemble:
            return False
        blend = np.sum([weight * archive.values(member, n_splits) for member, weight in archive.ensemble.items()], 0)
        with_candidate = blend + 0.2 * (archive.values(candidate) - blend)
        return archive.validation.rows(n_splits).errors_behind(with_candidate, blend) < -self.tuning.helping_errors

    def _may_catch_up(self, candidate: Candidate, last: Stage, larger: Stage) -> bool:
        """Tell whether its learning curve leads near the best loss of any candidate at the next size."""
        loss = self.archive.first_split_loss(candidate, last)
        lowest = self.archive.lowest_loss
        position = self.sizes.index(last.rows)
        if position == 0:
            # There is no curve yet. Boosters and networks are the ones that gain most from more rows.
            gains_from_rows = candidate.is_preset and self.schedule.costs.species.stops_early(candidate.genome)
            is_lenient = gains_from_rows or self.schedule.is_cheap(candidate, larger)
            return loss <= (1.5 if is_lenient else 1.08) * lowest.get(last, loss)
        earlier_loss = self.archive.first_split_loss(candidate, Stage(0, self.sizes[position - 1]))
        expected = loss * min(1, loss / (earlier_loss or 1)) ** 0.8
        return expected <= 1.05 * min(lowest.get(last, loss), lowest.get(larger, loss))
