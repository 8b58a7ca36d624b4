"""Tell which candidates tie with the best, within the folds' noise."""

from collections.abc import Callable, Iterable
from math import isfinite, sqrt
from typing import Generic

import numpy as np

from autopipe.engine.archive import Archive
from autopipe.engine.candidate import Candidate
from autopipe.engine.genome import G

ScoreFolds = Callable[[list[np.ndarray], Iterable[int]], float]  # some splits' predictions together; NaN if it cannot

_TIED_ERRORS = 1.5  # standard errors, row by row
_BLOCKS = 5


def blocks_of(n_splits: int) -> list[range]:
    """Deal the splits like cards into a few blocks."""
    return [range(i, n_splits, _BLOCKS) for i in range(min(_BLOCKS, n_splits))]


class Ties(Generic[G]):
    """`score_pooled` is given if a candidate is scored on all its folds at once, and not by their mean."""

    def __init__(self, archive: Archive[G], score_pooled: ScoreFolds | None) -> None:
        self.archive = archive
        self._score_pooled = score_pooled
        self._noise: dict[Candidate[G], float] = {}

    def score(self, candidate: Candidate[G]) -> float:
        if self._score_pooled is None:
            return candidate.mean_score
        return self._score_pooled(candidate.predictions, range(len(candidate.folds)))

    def noise(self, best: Candidate[G]) -> float:
        """Give the standard error of its score, from the spread over the folds. It is NaN with one fold."""
        if best not in self._noise:
            scores = [outcome.score for outcome in best.folds.values()]
            if self._score_pooled is not None:
                folds = best.predictions
                scores = [self._score_pooled([folds[i] for i in block], block) for block in blocks_of(len(scores))]
            scores = [score for score in scores if isfinite(score)]
            self._noise[best] = float(np.std(scores, ddof=1)) / sqrt(len(scores)) if len(scores) > 1 else np.nan
        return self._noise[best]

    def errors_behind(self, candidate: Candidate[G], best: Candidate[G]) -> float:
        """Tell by how many standard errors its rows' losses are worse, on the folds that it has had."""
        archive, n_splits = self.archive, len(candidate.folds)
        rows = archive.validation.rows(n_splits)
        return rows.errors_behind(archive.values(candidate), archive.values(best, n_splits))

    def ties(self, candidate: Candidate[G], best: Candidate[G]) -> bool:
        """Tell whether its score is within the noise, and the rows show no clear loss. With one fold, only they can."""
        shortfall = best.score - candidate.score
        noise = self.noise(best)
        if shortfall <= 1e-9 * abs(best.score):
            return True
        if candidate.status != "ok" or shortfall > noise:
            return False
        tolerated = _TIED_ERRORS if isfinite(noise) else 1
        return not candidate.predictions or self.errors_behind(candidate, best) <= tolerated

    def smallest(self) -> Candidate[G] | None:
        """Find the smallest candidate that ties with the best."""
        front = self.archive.front()
        return next((candidate for candidate in front if self.ties(candidate, front[-1])), None)
