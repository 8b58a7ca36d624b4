"""Column masks, and the variation that both optimizers apply to them.

A mask is an `int` whose bit `i` keeps column `i`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from math import log, log1p
from random import Random

import numpy as np


def positions(mask: int) -> np.ndarray:
    """List the columns that a mask keeps."""
    as_bytes = np.frombuffer(mask.to_bytes((mask.bit_length() + 7) // 8, "little"), np.uint8)
    return np.unpackbits(as_bytes, bitorder="little").nonzero()[0]


def mask_of(columns: Iterable[int]) -> int:
    kept = np.fromiter(columns, int)
    bits = np.zeros(kept.max(initial=0) + 1, bool)
    bits[kept] = True
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def to_text(mask: int, width: int) -> str:
    return format(mask, f"0{width}b")[::-1]


def from_text(text: str) -> int:
    return int(text[::-1], 2)


@dataclass(frozen=True)
class Bounds:
    """Which masks of `width` columns are allowed."""

    width: int
    low: int
    high: int
    required: int = 0

    @property
    def everything(self) -> int:
        return (1 << self.width) - 1

    def repair(self, mask: int, rng: Random) -> int:
        """Add the required columns, and then make as few random changes as bring the mask within bounds."""
        mask |= self.required
        if (excess := mask.bit_count() - self.high) > 0:
            return mask ^ _some(mask & ~self.required, excess, rng)
        if (shortfall := self.low - mask.bit_count()) > 0:
            return mask | _some(self.everything ^ mask, shortfall, rng)
        return mask

    def random(self, size: int, rng: Random) -> int:
        """Draw a mask of `size` columns, or the nearest size that is allowed."""
        others = _some(self.everything ^ self.required, size - self.required.bit_count(), rng)
        return self.repair(others, rng)

    def first_of(self, ranking: Iterable[int], size: int) -> int:
        """Keep the required columns and the first of the others: `size` in all, or the nearest that is allowed."""
        size = min(max(size, self.low), self.high)
        in_order = dict.fromkeys([*positions(self.required).tolist(), *ranking])
        return mask_of(list(in_order)[:size])


def flip_bits(mask: int, bounds: Bounds, rate: float | None, rng: Random) -> int:
    """Flip each bit with probability `rate`, and at least one. With None, as many columns leave as enter."""
    sides = [side for side in (mask & ~bounds.required, bounds.everything ^ mask) if side]
    flips = 0
    for side in sides:
        size = side.bit_count()
        probability = 0.6 / size if rate is None else rate
        flips |= _some(side, _successes(size, probability, rng), rng)
    if not flips and sides:
        flips = _some(rng.choice(sides) if rate is None else sum(sides), 1, rng)
    return bounds.repair(mask ^ flips, rng)


def _uniform(width: int, rng: Random) -> int:
    return rng.getrandbits(width)


def _segments(n_cuts: int | None, width: int, rng: Random) -> int:
    """Draw alternate runs of columns. With None, there are three to ten cuts."""
    pattern = 0
    for cut in rng.sample(range(1, width), min(n_cuts or rng.randint(3, 10), width - 1)):
        pattern ^= (1 << width) - (1 << cut)
    return pattern


# Each gives the columns that a child takes from its second parent.
CROSSOVERS: dict[str, Callable[[int, Random], int]] = {
    "uniform": _uniform,
    "one_point": partial(_segments, 1),
    "two_point": partial(_segments, 2),
    "multi_point": partial(_segments, None),
}


def cross(first: int, second: int, bounds: Bounds, kind: str, rng: Random) -> int:
    pattern = CROSSOVERS[kind](bounds.width, rng)
    return bounds.repair((first & ~pattern) | (second & pattern), rng)


def _some(mask: int, count: int, rng: Random) -> int:
    """Draw `count` of the columns that a mask keeps."""
    if count <= 0:
        return 0
    columns = positions(mask)
    return mask_of(columns[rng.sample(range(len(columns)), count)])


def _successes(trials: int, probability: float, rng: Random) -> int:
    """Draw from a binomial distribution, in time that grows with the successes and not the trials."""
    if not 0 < probability < 1:
        return round(trials * probability)
    count, reached = -1, 0
    while reached <= trials:
        failures = log(1 - rng.random()) / log1p(-probability)
        reached += 1 + int(min(trials, failures))
        count += 1
    return count


def move(mask: int, moved: list[int | None] | None) -> int:
    """Carry a mask over to another table. `moved` has each column's position there; None is the same table."""
    return mask if moved is None else mask_of(now for i in positions(mask) if (now := moved[i]) is not None)
