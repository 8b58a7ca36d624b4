"""How few columns serve, judged without the flattery of having chosen them on the validation rows.

When columns are many and weak, the few that look best on all rows also look best on the folds,
and then fail on new rows. So each seed is first scored with columns chosen on training rows only.
"""

from math import ceil, sqrt
from statistics import fmean

from autopipe.engine.candidate import Candidate
from autopipe.engine.ties import Ties

_STABLE = 0.8  # the share of a seed's columns that a split's training rows choose too
_SHARE = 0.5  # of the usual tie, since the search will go a little below it


def is_stable(seed: int, by_splits: list[int]) -> bool:
    return fmean((seed & mask).bit_count() for mask in by_splits) >= _STABLE * seed.bit_count()


def least_size(ties: Ties, seeds: list[Candidate], unstable: set[Candidate]) -> int:
    """Give a size between the smallest seed that holds its own and the next below it, if that one is unstable."""
    complete = [seed for seed in seeds if seed.status == "ok"]
    if not complete:
        return 0
    best = max(complete, key=lambda seed: seed.rank)
    enough = min(
        seed.genome.size
        for seed in complete
        if not best.score - seed.score > _SHARE * ties.noise(best) and ties.ties(seed, best)
    )
    below = max(
        (seed for seed in complete if seed.genome.size < enough), key=lambda seed: seed.genome.size, default=None
    )
    return ceil(sqrt(enough * below.genome.size)) if below in unstable and below else 0
