"""Ways to draw parents. Each takes a population, best first, and favours the better whatever the scores' sign."""

from collections.abc import Callable
from math import ceil
from random import Random

from autopipe.engine.candidate import Candidate

_SURVIVING_SHARE = 0.3
_WORST_CHANCE = 0.05  # beside the best's


def _roulette(ranked: list[Candidate], size: int, rng: Random) -> Candidate:
    worst, spread = ranked[-1].score, ranked[0].score - ranked[-1].score
    return rng.choices(ranked, [_WORST_CHANCE + (c.score - worst) / (spread or 1) for c in ranked])[0]


def _rank(ranked: list[Candidate], size: int, rng: Random) -> Candidate:
    return rng.choices(ranked, range(len(ranked), 0, -1))[0]


def _tournament(ranked: list[Candidate], size: int, rng: Random) -> Candidate:
    return ranked[min(rng.choices(range(len(ranked)), k=size))]


def _truncation(ranked: list[Candidate], size: int, rng: Random) -> Candidate:
    return ranked[rng.randrange(ceil(_SURVIVING_SHARE * len(ranked)))]


# `size` is the tournament's.
SELECTIONS: dict[str, Callable[[list[Candidate], int, Random], Candidate]] = {
    "roulette": _roulette,
    "rank": _rank,
    "tournament": _tournament,
    "truncation": _truncation,
}
