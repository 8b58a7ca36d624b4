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
        """The required columns, and then as few random changes as bring it within bounds."""
        mask |= self.required
        if (excess := mask.bit_count() - self.high) > 0:
            return mask ^ _some(mask & ~self.required, excess, rng)
        if (shortfall := self.low - mask.bit_count()) > 0:
            return mask | _some(self.everything ^ mask, shortfall, rng)
        return mask

    def random(self, size: int, rng: Random) -> int:
        return self.repair(
            self.required | _some(self.everything ^ self.required, size - self.required.bit_count(), rng), rng
        )

    def first_of(self, ranking: Iterable[int], size: int) -> int:
        """The required columns and the first of the others: `size` in all, or the nearest that is allowed."""
        size = min(max(size, self.low), self.high)
        return mask_of(list(dict.fromkeys([*positions(self.required).tolist(), *ranking]))[:size])


def flip_bits(mask: int, bounds: Bounds, rate: float | None, rng: Random) -> int:
    """Flip each bit with probability `rate`, and at least one. With None, as many columns leave as enter."""
    sides = [side for side in (mask & ~bounds.required, bounds.everything ^ mask) if side]
    flips = sum(
        _some(side, _successes(n := side.bit_count(), 0.6 / n if rate is None else rate, rng), rng) for side in sides
    )
    if not flips and sides:
        flips = _some(rng.choice(sides) if rate is None else sum(sides), 1, rng)
    return bounds.repair(mask ^ flips, rng)


def _uniform(width: int, rng: Random) -> int:
    return rng.getrandbits(width)


def _segments(n_cuts: int | None, width: int, rng: Random) -> int:
    """Alternate runs of columns. With None, three to ten cuts."""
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
    if count <= 0:
        return 0
    columns = positions(mask)
    return mask_of(columns[rng.sample(range(len(columns)), count)])


def _successes(trials: int, chance: float, rng: Random) -> int:
    """A binomial draw, in time that grows with the successes and not the trials."""
    if not 0 < chance < 1:
        return round(trials * chance)
    count, reached = -1, 0
    while reached <= trials:
        count, reached = count + 1, reached + 1 + int(min(trials, log(1 - rng.random()) / log1p(-chance)))
    return count


def move(mask: int, moved: list[int | None] | None) -> int:
    """The mask for another table. `moved` has each column's position there; None is the same table."""
    return mask if moved is None else mask_of(now for i in positions(mask) if (now := moved[i]) is not None)
