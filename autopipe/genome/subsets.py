"""Masks as the search sees them, when a mask is the whole genome."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np

from autopipe.genome import masks
from autopipe.genome.masks import Bounds
from autopipe.records import Screening

_MAX_NAMES_SHOWN = 12
_RUNGS = 3


@dataclass(frozen=True, slots=True)
class Subset:
    key: int  # the mask
    names: Sequence[Hashable] = field(compare=False, repr=False)  # of all columns
    family = "mask"
    shape = ("mask",)
    parts = frozenset[str]()

    @property
    def size(self) -> int:
        return self.key.bit_count()

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return tuple(self.names[i] for i in masks.positions(self.key).tolist())

    def __str__(self) -> str:
        return f"{self.size} columns" if self.size > _MAX_NAMES_SHOWN else ", ".join(map(str, self.columns))


@dataclass(frozen=True)
class MaskSpecies:
    names: Sequence[Hashable]
    bounds: Bounds
    first_bounds: Bounds  # for the first generation
    crossover: str
    flip_rate: float | None

    def subset(self, mask: int) -> Subset:
        return Subset(mask, self.names)

    def seeds(self, screening: Screening) -> list[Subset]:
        """Each shortlist and its first part, their union, and a ladder of sizes from there to all; smallest first."""
        bounds, order = self.first_bounds, screening.order
        united = len({column for shortlist in screening.shortlists for column in shortlist})
        sizes = [united, *np.geomspace(max(united, 1), bounds.high, _RUNGS + 1).round().astype(int).tolist()]
        seeds = {bounds.first_of(order, size) for size in sizes}
        for shortlist in screening.shortlists:
            with_required = (masks.mask_of(shortlist) | bounds.required).bit_count()
            seeds |= {bounds.first_of([*shortlist, *order], size) for size in (with_required, 2 * with_required // 3)}
        return [self.subset(mask) for mask in sorted(seeds, key=lambda mask: (mask.bit_count(), mask))]

    def grow(self, rng: Random) -> Subset:
        bounds = self.first_bounds
        return self.subset(bounds.random(rng.randint(bounds.low, bounds.high), rng))

    def mutate(self, subset: Subset, rng: Random, *, first: bool = False) -> Subset:
        return self.subset(
            masks.flip_bits(subset.key, self.first_bounds if first else self.bounds, self.flip_rate, rng)
        )

    def cross(self, first: Subset, second: Subset, rng: Random) -> Subset:
        return self.subset(masks.cross(first.key, second.key, self.bounds, self.crossover, rng))

    def seconds(self, subset: Subset, rows: int) -> float:
        """Only the proportions matter, since measured fits correct it."""
        return 1e-9 * rows * (subset.size + 30)

    def n_bytes(self, subset: Subset, rows: int) -> float:
        return 0.0

    def stops_itself(self, subset: Subset) -> bool:
        return False

    def plain(self, subset: Subset) -> str:
        return format(subset.key, "x")

    def revive(self, plain: Any, moved: list[int | None] | None) -> Subset:
        """`moved` has each saved column's position now, if the table changed."""
        return self.subset(self.bounds.repair(masks.move(int(plain, 16), moved), Random(0)))
