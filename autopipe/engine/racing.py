"""Decide after each unit of work whether a candidate goes on, and to which.

On a large table it first climbs through growing samples of the first split. Then it takes
the other splits at the size that it reached.
"""

from math import ceil
from statistics import fmean

import numpy as np

from autopipe.engine.archive import Archive
from autopipe.engine.candidate import Candidate
from autopipe.engine.schedule import Schedule
from autopipe.ensemble.selection import mixed
from autopipe.records import Stage, Status

PRETEST = Stage(0, 200)
_CHECKS = 10
_MIN_ROWS = 20
_GROWTH = 4
_SMALLEST_SAMPLE = 2000
_TRAILING = 0.7  # standard errors behind its rival, at the start of the race
_HELPING = 1.0  # standard errors by which it must improve the vote


class Race:
    def __init__(self, archive: Archive, schedule: Schedule) -> None:
        self.archive = archive
        self.schedule = schedule
        self.train_rows = schedule.costs.train_rows
        self.n_splits = archive.truth.n_splits
        self.sizes: list[int | None] = [None]
        while (size := self.train_rows // _GROWTH ** len(self.sizes)) >= _SMALLEST_SAMPLE:
            self.sizes.insert(0, size)

    def first_stage(self, candidate: Candidate) -> Stage:
        """A shape that has never run is tried on a few rows, unless a fold is hardly larger."""
        untried = not candidate.is_seed and not self.archive.has_worked(candidate.genome.shape)
        return PRETEST if untried and self.train_rows > 1000 else Stage(0, self.sizes[0])

    def score(self, candidate: Candidate) -> float:
        """Once it has finished every fold."""
        return candidate.mean_score

    def next_stage(self, candidate: Candidate, last: Stage) -> Stage | Status:
        if last == PRETEST:
            return Stage(0, self.sizes[0])
        following = Stage(last.split + 1, last.rows)
        can_climb = last.split == 0 and last.rows is not None
        is_last_split = following.split == self.n_splits
        if can_climb or (not is_last_split and self._is_checked(candidate)):
            is_losing = self._trails_family(candidate) or (not can_climb and self._is_hopeless(candidate, following))
            if is_losing and not self._helps_vote(candidate):
                return "dropped"
        if can_climb:
            larger = Stage(0, self.sizes[self.sizes.index(last.rows) + 1])
            promising = self._may_catch_up(candidate, last, larger) or self._helps_vote(candidate)
            if (
                promising
                and self.schedule.can_afford(candidate, larger)
                and self.schedule.costs.fits(candidate, larger.rows)
            ):
                return larger
        return "ok" if is_last_split else following

    def _is_checked(self, candidate: Candidate) -> bool:
        """After each of a few folds, or now and then among many, once there are rows enough to tell by."""
        is_due = len(candidate.folds) % ceil(self.n_splits / _CHECKS) == 0
        return is_due and sum(map(len, candidate.predictions)) >= _MIN_ROWS

    def _trails_family(self, candidate: Candidate) -> bool:
        if candidate.is_seed and candidate.rows is not None:
            return False  # small samples favour timid settings, and these were chosen for the whole table
        unseen = 1 if candidate.rows is not None else 1 - len(candidate.folds) / self.n_splits
        return self._trails(candidate, self.archive.rival(candidate), _TRAILING * unseen**0.5, 1)

    def _is_hopeless(self, candidate: Candidate, following: Stage) -> bool:
        """Far behind the best of all, and too slow to finish just to keep its family alive."""
        return not self.schedule.is_cheap(candidate, following) and self._trails(candidate, self.archive.best, 2, 1.12)

    def _trails(self, candidate: Candidate, rival: Candidate | None, errors: float, ratio: float) -> bool:
        """Whether its score is no better so far, and its loss is worse by so many standard errors and that ratio."""
        folds, truth = candidate.folds, self.archive.truth
        if rival is None or not folds.keys() <= rival.outcomes.keys():
            return False
        if fmean(outcome.score - rival.outcomes[stage].score for stage, outcome in folds.items()) > 0:
            return False
        values, rival_values = (
            self.archive.values(candidate),
            truth.values(rival.outcomes[s].predictions for s in folds),
        )
        if np.array_equal(values, rival_values):
            return candidate.genome.size >= rival.genome.size
        rows = truth.rows(range(len(folds)))
        return rows.gap(values, rival_values) > errors and rows.loss(values) > ratio * rows.loss(rival_values)

    def _helps_vote(self, candidate: Candidate) -> bool:
        archive, splits = self.archive, len(candidate.folds)
        if archive.vote is None:
            return False
        blend = np.sum([w * archive.values(member, splits) for member, w in archive.vote.weights.items()], axis=0)
        with_candidate = mixed(blend, archive.values(candidate), 0.2)
        return archive.truth.rows(range(splits)).gap(with_candidate, blend) < -_HELPING

    def _may_catch_up(self, candidate: Candidate, last: Stage, larger: Stage) -> bool:
        """Whether its learning curve leads near the best loss of any candidate at the next size."""
        loss, lowest = self.archive.stage_loss(candidate, last), self.archive.lowest_loss
        position = self.sizes.index(last.rows)
        if position == 0:
            # There is no curve yet. Boosters and networks are the ones that gain most from more rows.
            gains_from_rows = candidate.is_seed and self.schedule.costs.species.stops_early(candidate.genome)
            lenient = gains_from_rows or self.schedule.is_cheap(candidate, larger)
            return loss <= (1.5 if lenient else 1.08) * lowest.get(last, loss)
        earlier_loss = self.archive.stage_loss(candidate, Stage(0, self.sizes[position - 1]))
        expected = loss * min(1, loss / (earlier_loss or 1)) ** 0.8
        return expected <= 1.05 * min(lowest.get(last, loss), lowest.get(larger, loss))
