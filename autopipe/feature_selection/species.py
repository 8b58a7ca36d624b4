"""Masks as the search sees them, when a mask is the whole genome."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple, Self

import numpy as np

from autopipe.feature_selection.screening import Screening
from autopipe.pipelines.costs import matrix_bytes
from autopipe.space import masks
from autopipe.space.masks import Bounds

_MAX_NAMES_SHOWN = 12
_RUNGS = 3


@dataclass(frozen=True, slots=True)
class Subset:
    """A mask as a genome."""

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


class Rung(NamedTuple):
    """A seed, as a way to choose it: so many of the first columns, of a shortlist or of the whole order."""

    size: int
    shortlist: int | None


@dataclass(frozen=True)
class MaskSpecies:
    """Gives the search all that it does with masks, for one table."""

    names: Sequence[Hashable]
    bounds: Bounds
    first_bounds: Bounds  # for the first generation
    crossover: str
    flip_rate: float | None
    pairs_rows: bool = False  # the model holds a matrix of all pairs of rows

    def subset(self, mask: int) -> Subset:
        return Subset(mask, self.names)

    def rungs(self, screening: Screening) -> list[Rung]:
        """List each shortlist and its first part, their union, and a ladder of sizes from there up to all."""
        bounds, rungs = self.first_bounds, []
        for number, shortlist in enumerate(screening.shortlists):
            size = (masks.mask_of(shortlist) | bounds.required).bit_count()
            rungs += [Rung(size, number), Rung(2 * size // 3, number)] if shortlist else []
        united = len({column for shortlist in screening.shortlists for column in shortlist})
        rungs += [Rung(round(size), None) for size in np.geomspace(max(united, 1), bounds.high, _RUNGS + 1).tolist()]
        distinct = {self.on_rung(rung, screening): rung for rung in reversed(rungs)}
        return [distinct[mask] for mask in sorted(distinct, key=lambda mask: (mask.bit_count(), mask))]

    def on_rung(self, rung: Rung, screening: Screening) -> int:
        shortlist = [] if rung.shortlist is None else screening.shortlists[rung.shortlist]
        return self.first_bounds.first_of([*shortlist, *screening.order], rung.size)

    def seeds(self, screening: Screening) -> list[Subset]:
        return [self.subset(self.on_rung(rung, screening)) for rung in self.rungs(screening)]

    def with_at_least(self, size: int) -> Self:
        def raised(bounds: Bounds) -> Bounds:
            return replace(bounds, low=min(max(bounds.low, size), bounds.high))

        return replace(self, bounds=raised(self.bounds), first_bounds=raised(self.first_bounds))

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
        """Guess a fit's time. Only the proportions matter, since measured fits correct it."""
        return 1e-9 * rows * (subset.size + 30)

    def n_bytes(self, subset: Subset, rows: int) -> float:
        return matrix_bytes(rows, rows if self.pairs_rows else 0)

    def stops_early(self, subset: Subset) -> bool:
        return False

    def needs_all_rows(self, subset: Subset) -> bool:
        return False

    def serialize(self, subset: Subset) -> str:
        return format(subset.key, "x")

    def deserialize(self, text: str, moved: list[int | None] | None) -> Subset:
        """Read a mask. `moved` has each saved column's position now, if the table changed."""
        return self.subset(self.bounds.repair(masks.move(int(text, 16), moved), Random(0)))
