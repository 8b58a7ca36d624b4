"""Which masks tie with the best, within the folds' noise."""

from collections.abc import Callable
from math import isfinite, sqrt

import numpy as np

from autopipe.engine.archive import Archive
from autopipe.engine.candidate import Candidate

_TIED = 1.5  # standard errors, row by row
_BLOCKS = 5

Pooling = Callable[[list[np.ndarray], range], float]


def dealt(n_splits: int) -> list[range]:
    """The splits, dealt like cards into a few blocks."""
    return [range(i, n_splits, _BLOCKS) for i in range(min(_BLOCKS, n_splits))]


class Ties:
    """`pool` scores some splits' outputs at once. It is given if that is how a candidate is scored."""

    def __init__(self, archive: Archive, pool: Pooling | None) -> None:
        self.archive = archive
        self.pool = pool
        self._noise: dict[Candidate, float] = {}

    def score(self, candidate: Candidate) -> float:
        if self.pool is None:
            return candidate.mean_score
        return self.pool(candidate.predictions, range(len(candidate.folds)))

    def noise(self, best: Candidate) -> float:
        """The standard error of its score, from the spread over the folds."""
        if best not in self._noise:
            scores = [outcome.score for outcome in best.folds.values()]
            if self.pool is not None:
                outputs = best.predictions
                scores = [self.pool([outputs[split] for split in block], block) for block in dealt(len(scores))]
            scores = [score for score in scores if isfinite(score)]
            self._noise[best] = float(np.std(scores, ddof=1)) / sqrt(len(scores)) if len(scores) > 1 else np.nan
        return self._noise[best]

    def gap(self, candidate: Candidate, best: Candidate) -> float:
        """By how many standard errors its rows' losses are worse, on the folds that it has had."""
        archive, splits = self.archive, len(candidate.folds)
        return archive.truth.rows(range(splits)).gap(archive.values(candidate), archive.values(best, splits))

    def ties(self, candidate: Candidate, best: Candidate) -> bool:
        """Its score is within the noise, and the rows don't show a clear loss. With one fold only the rows can tell."""
        shortfall, noise = best.score - candidate.score, self.noise(best)
        if shortfall <= 1e-9 * abs(best.score):
            return True
        if candidate.status != "ok" or shortfall > noise:
            return False
        return not candidate.predictions or self.gap(candidate, best) <= (_TIED if isfinite(noise) else 1)

    def smallest(self) -> Candidate | None:
        front = self.archive.front()
        return next((candidate for candidate in front if self.ties(candidate, front[-1])), None)
