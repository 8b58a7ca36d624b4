"""First guesses at what one fit of a tree takes, from its shape."""

from collections.abc import Iterator
from math import comb
from typing import Any

from autopipe.pipelines.tree import UNION, Tree
from autopipe.records import Profile
from autopipe.space import Operator

_STACKED_FITS = 3  # one on every row and three on two thirds
_COPIES = 3  # that a fit holds of its widest matrix
_LIBRARY_BYTES = 100e6


def seconds(tree: Tree, profile: Profile, rows: int) -> float:
    total = 2e-8 * rows * profile.width
    for position, operator, width, _ in _widths(tree, profile, expand=False):
        fits = _STACKED_FITS if position and operator.is_model else 1
        total += fits * operator.seconds(rows, width, profile.n_outputs)
    return total


def n_bytes(tree: Tree, profile: Profile, rows: int) -> float:
    """Only for steps that make far more than they get: polynomials, and matrices of all pairs of rows."""
    widths = [0.0]
    for _, operator, taken, given in _widths(tree, profile, expand=True):
        widths += [given if given > taken else 0, rows if operator.traits.pairs_rows else 0]
    return matrix_bytes(rows, max(widths))


def matrix_bytes(rows: int, width: float) -> float:
    return _LIBRARY_BYTES + 8.0 * _COPIES * rows * width if width else 0.0


def _widths(tree: Tree, profile: Profile, *, expand: bool) -> Iterator[tuple[int, Operator, float, float]]:
    """Each operator from the input up, with the columns that it takes and gives."""
    width = float(profile.width)
    for position, step in reversed(list(enumerate(tree.steps))):
        if operator := tree.operator_at(position):
            taken, may_narrow = width, operator.traits.kind == "Selector" or (expand and operator.traits.makes_dense)
            if operator.traits.kind == "Mask" and expand:
                width *= step.genes[0].count("1") / len(step.genes[0])
            elif may_narrow and (expand or UNION not in tree.shape):
                width = _narrowed(width, _settings(operator, step.genes))
            elif expand and operator.core.name == "PolynomialFeatures":
                degree = _settings(operator, step.genes).get("degree", 2)
                degree = max(degree) if isinstance(degree, tuple) else degree
                width = float(min(comb(round(width) + degree, degree), 10**15))
            yield position, operator, taken, width


def _settings(operator: Operator, genes: tuple) -> dict[str, Any]:
    return operator.core.fixed | operator.values(genes)


def _narrowed(width: float, settings: dict[str, Any]) -> float:
    counts = [settings.get(name) for name in ("k", "n_components", "n_features_to_select", "max_features")]
    return min([width * settings.get("percentile", 100) / 100, *(n for n in counts if isinstance(n, int))])
