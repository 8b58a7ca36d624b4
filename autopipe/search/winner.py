"""Choose between the best single pipeline and the vote, by the user's metric."""

from collections.abc import Callable
from statistics import fmean

import numpy as np

from autopipe.search.candidate import Candidate
from autopipe.search.standings import Standings
from autopipe.search.vote import Choice


def choose_winner(
    standings: Standings,
    affordable: Callable[[list[Candidate]], bool],
    score_outputs: Callable[[np.ndarray, int], float],
) -> tuple[Choice, float] | None:
    """The choice and its mean score over the folds. None if nothing can be refitted."""
    best = max((c for c in standings.contenders if affordable([c])), key=lambda c: c.rank, default=None)
    if best is None:
        return None
    standings.update_vote(affordable)
    if (vote := standings.vote) and not vote.is_single:
        truth = standings.truth
        try:
            score = fmean(score_outputs(vote.outputs(split, truth.classify), split) for split in range(truth.n_splits))
        except Exception:  # a scorer that looks inside the model cannot score stored outputs
            score = -np.inf
        if score > best.score:
            return vote, score
    return Choice({best: 1}), best.score
