"""Cheap importances, to seed a search of masks.

They see the validation rows too, so each stops where noise could do as well. Past that point
it would pick the columns that flatter the folds.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from autopipe.steps.base import Matrix

_MAX_STEPS = 200
_PATIENCE = 3
_MAX_BOOSTED_COLUMNS = 2000


@dataclass(frozen=True)
class Screening:
    """Columns by position, the most promising first."""

    order: list[int]  # all of them
    shortlists: list[list[int]]  # by each method, those that stand out from noise

    def renumbered(self, numbers: np.ndarray) -> Self:
        return type(self)(numbers[self.order].tolist(), [numbers[some].tolist() for some in self.shortlists])


def screen(X: Matrix, Y: np.ndarray, sources: np.ndarray, n_sources: int, *, linear: bool) -> Screening:
    """Rank the table's columns. `sources` has the table's column for each of X's."""
    Y = (Y - Y.mean(axis=0)) / (Y.std() or 1)
    if not isinstance(X, np.ndarray):
        spread = np.sqrt(np.maximum(np.ravel(X.power(2).mean(axis=0)) - np.ravel(X.mean(axis=0)) ** 2, 0))
        X = X.multiply(1 / np.where(spread > 0, spread, 1)).tocsr()
    else:
        X = X - X.mean(axis=0)
        spread = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
        X = X / np.where(spread > 0, spread, 1)
    by_correlation = np.argsort(-((X.T @ Y) ** 2).sum(axis=1), kind="stable")
    lists = [] if sparse.issparse(X) else [_forward_selection(X, Y)]
    if not linear:
        columns = np.union1d(by_correlation[:_MAX_BOOSTED_COLUMNS], lists[0] if lists else []).astype(int)
        lists.insert(0, columns[_above_shadows(X[:, columns], Y)])
    shortlists = [_distinct(sources[columns]) for columns in lists]
    leaders = sorted((place, column) for shortlist in shortlists for place, column in enumerate(shortlist))
    order = _distinct([*(column for _, column in leaders), *sources[by_correlation].tolist(), *range(n_sources)])
    return Screening(order, shortlists)


def _distinct(columns: Iterable[int]) -> list[int]:
    return list(dict.fromkeys(map(int, columns)))


def _forward_selection(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Add the column that most lowers the squared error, up to the size with the best extended BIC."""
    rows, width = X.shape
    steps = min(width, rows // 3, _MAX_STEPS)
    basis, chosen = np.zeros((steps, rows)), list[int]()
    unexplained, moments = np.einsum("ij,ij->j", X, X), X.T @ Y
    error = start = float((Y**2).sum())
    price = 2 * np.log(width) + 2  # of a column
    best, best_size = 0.0, 0
    while len(chosen) < min(steps, best_size + _PATIENCE) and error > 1e-12 * start:
        gains = np.where(unexplained > 1e-8 * rows, (moments**2).sum(axis=1) / np.maximum(unexplained, 1e-300), 0)
        if not gains[column := int(gains.argmax())]:
            break
        known = basis[: len(chosen)]
        direction = X[:, column] - (known @ X[:, column]) @ known
        basis[len(chosen)] = direction = direction / np.linalg.norm(direction)
        chosen.append(column)
        overlaps = direction @ X
        unexplained, moments = unexplained - overlaps**2, moments - np.outer(overlaps, direction @ Y)
        error -= gains[column]
        if (criterion := rows * np.log(max(error / start, 1e-12)) + price * len(chosen)) < best:
            best, best_size = criterion, len(chosen)
    return np.array(chosen[:best_size], dtype=int)


def _above_shadows(X: Matrix, Y: np.ndarray) -> np.ndarray:
    """Find the columns that a small booster gains more from than from any shuffled copy, best first."""
    from autopipe.steps.combining import join_columns
    from autopipe.steps.importance import booster_gains

    rng, width = np.random.default_rng(0), X.shape[1]
    shadows = X[rng.permutation(X.shape[0])][:, rng.permutation(width)[:200]]
    gains = booster_gains(join_columns([X, shadows]), Y, None)
    return np.argsort(-gains[:width], kind="stable")[: (gains[:width] > gains[width:].max()).sum()]
