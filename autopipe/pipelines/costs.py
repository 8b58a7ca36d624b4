"""First guesses at what one fit of a tree takes, from its shape."""

from collections.abc import Iterator
from math import comb

import numpy as np

from autopipe.pipelines.tree import UNION, Step, Tree
from autopipe.records import Profile
from autopipe.space import Operator

_STACKED_FITS = 3  # one on every row and three on two thirds
_COPIES = 3  # that a fit holds of its widest matrix
_LIBRARY_BYTES = 100e6


def seconds(tree: Tree, profile: Profile, rows: int) -> float:
    """Guess the time of one fit on so many rows."""
    total = 2e-8 * rows * profile.width
    for position, operator, width, _ in _widths(tree, profile, expand=False):
        fits = _STACKED_FITS if position and operator.is_model else 1
        total += fits * operator.seconds(rows, width, profile.n_outputs)
    return total


def n_bytes(tree: Tree, profile: Profile, rows: int) -> float:
    """Guess the memory of one fit, counting only the features that dwarf X, and matrices of all pairs of rows."""
    widths = [0.0]
    for _, operator, taken, given in _widths(tree, profile, expand=True):
        if given > taken:
            widths.append(given)
        if operator.traits.takes_table:  # its sparse features take several times the table
            widths.append(2 * taken + 40)
        if operator.traits.pairs_rows:
            widths.append(rows)
    return matrix_bytes(rows, max(widths))


def matrix_bytes(rows: int, width: float) -> float:
    """Guess the memory of a process that fits a model on a matrix of this shape."""
    return _LIBRARY_BYTES + 8.0 * _COPIES * rows * width if width else 0.0


def _widths(tree: Tree, profile: Profile, *, expand: bool) -> Iterator[tuple[int, Operator, float, float]]:
    """Yield each operator from the input up, with its position and the columns that it takes and gives.

    Only selectors change the width, unless `expand` is set: an operator's "@cost" already allows for its output.
    """
    width = float(profile.width)
    for position, operator in reversed(tree.by_position.items()):
        step, traits = tree.steps[position], operator.traits
        taken = width
        selects = traits.kind == "Selector" and (expand or UNION not in tree.shape)
        if selects or (expand and traits.makes_dense):
            width = _narrowed(width, _settings(operator, step))
        elif expand and traits.kind == "Mask":
            width *= step.bits.count("1") / len(step.bits)
        elif expand and traits.makes_polynomials:
            degree = int(np.max(np.asarray(_settings(operator, step).get("degree", 2))))  # it may be (lowest, highest)
            width = float(min(comb(round(width) + degree, degree), 10**15))
        yield position, operator, taken, width


def _settings(operator: Operator, step: Step) -> dict[str, object]:
    return operator.core.fixed | operator.values(step.genes)


def _narrowed(width: float, settings: dict[str, object]) -> float:
    if isinstance(percentile := settings.get("percentile", 100), int | float):
        width = width * percentile / 100
    counts = [settings.get(name) for name in ("k", "n_components", "n_features_to_select", "max_features")]
    return min([width, *(count for count in counts if isinstance(count, int))])
