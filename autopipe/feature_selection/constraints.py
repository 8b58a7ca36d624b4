"""Turn the selector's bounds on a mask into the species of masks for one table."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from autopipe.feature_selection.parameters import SelectorParameters
from autopipe.feature_selection.species import MaskSpecies
from autopipe.messages import did_you_mean
from autopipe.space.masks import Bounds, mask_of


def kept_columns(given: object, columns: Sequence[Hashable]) -> list[Hashable]:
    """Find the columns of `always_keep`: by name, or by position in a table with no such name."""
    if given is None:
        return []
    known, kept = set(columns), []
    for name in [given] if isinstance(given, str) or not isinstance(given, Collection) else given:
        is_usable = isinstance(name, Hashable) and not isinstance(name, bool | np.bool_)
        if is_usable and name in known:
            kept.append(name)
        elif is_usable and isinstance(name, Integral) and 0 <= int(name) < len(columns):
            kept.append(columns[int(name)])
        else:
            raise ValueError(f"always_keep names {name!r}, which is not a column of X.{did_you_mean(name, columns)}")
    return list(dict.fromkeys(kept))


def mask_species(
    params: SelectorParameters, genes: Sequence[Hashable], kept: list[Hashable], *, pairs_rows: bool
) -> MaskSpecies:
    """Make the species. A kept column that no model gets, such as an identifier, is no gene but counts as a column."""
    low, high = params.min_features, params.max_features
    required = mask_of(i for i, name in enumerate(genes) if name in kept) if kept else 0
    extra = len(kept) - required.bit_count()
    if low > len(genes) + extra:
        usable = len(genes) + extra
        raise ValueError(f"min_features={low}, but X has only {usable} usable columns (n_features={len(genes)}).")
    if high is not None and (len(kept) > high or extra == high):
        raise ValueError(f"always_keep has {len(kept)} columns, which leaves no room under max_features={high}.")
    fewest = max(1, int(low) - extra, required.bit_count())
    most = len(genes) if high is None else min(int(high) - extra, len(genes))
    bounds = Bounds(len(genes), fewest, most, required)
    first_bounds = _first_bounds(params.initial_size, bounds, extra)
    return MaskSpecies(genes, bounds, first_bounds, params.crossover, params.bit_flip_rate, pairs_rows)


def _first_bounds(sizes: object, bounds: Bounds, extra: int) -> Bounds:
    if sizes is None:
        return bounds
    if not isinstance(sizes, tuple | list) or len(sizes) != 2 or not all(isinstance(n, Integral) for n in sizes):
        raise TypeError(f"initial_size must be two whole numbers, (low, high), or None; got {sizes!r}.")
    first = replace(bounds, low=max(int(sizes[0]) - extra, bounds.low), high=min(int(sizes[1]) - extra, bounds.high))
    if first.low > first.high:
        raise ValueError(f"initial_size={sizes!r} holds no size from {bounds.low + extra} to {bounds.high + extra}.")
    return first
