"""A model that people can read in full: a curve or a table for each column, and for a few pairs of columns."""

from collections.abc import Hashable, Mapping
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.isotonic import isotonic_regression
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.axes import Axis, basis, make_axis, parts_of
from autopipe.steps.base import RowValues, checked_rows, target_columns
from autopipe.steps.evidence import Block, EvidenceFit, make_block
from autopipe.steps.sampling import random_rows

_MOST_COLUMNS = 120
_MOST_PAIR_CANDIDATES = 24  # columns
_PAIR_KNOTS = 10
_PAIR_RANK = 12  # the most shapes of one column in a pair
_SCREENED_RANK = 5  # and those by which pairs are chosen
_SCREENING_ROWS = 10_000


class Term(NamedTuple):
    """What one or two columns add to the score. `values` has a dimension for each axis, and a last for the outputs."""

    axes: tuple[Axis, ...]
    values: np.ndarray


class Additive(BaseEstimator):
    """Fit a generalized additive model with a few pairs. It takes the table as it is read, and ignores text.

    Each term has a Gaussian process prior whose strength is learned, so a curve is as smooth as the rows suggest.

    Parameters
    ----------
    n_pairs : int, default=10
        The most pairs of columns to add.
    roughness : float, default=0.2
        The share of a curve's prior that allows sharp turns.
    alpha : float, default=1.0
        A factor on the penalties that were learned.
    monotonic_cst : dict, default=None
        Maps a number's column to 1 if the prediction may only rise with it, or to -1 if it may only fall.

    Attributes
    ----------
    terms_, intercept_ : list of Term, ndarray
        The whole model. Their sum is the prediction, the log odds of the second class, or each class's logit.
    """

    def __init__(
        self,
        n_pairs: int = 10,
        roughness: float = 0.2,
        alpha: float = 1.0,
        monotonic_cst: Mapping[Hashable, int] | None = None,
    ) -> None:
        self.n_pairs = n_pairs
        self.roughness = roughness
        self.alpha = alpha
        self.monotonic_cst = monotonic_cst

    def fit(self, X: pd.DataFrame, y: ArrayLike, sample_weight: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        self.n_features_in_ = X.shape[1]
        weights = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.mean()
        Y = target_columns(y, is_classifier(self))
        if is_classifier(self):
            self.classes_ = np.unique(y)
            Y, centre, spread = Y[:, 1:] if Y.shape[1] == 2 else Y, 0.0, 1.0
        else:
            centre, spread = Y.mean(), Y.std() or 1.0
        fit = EvidenceFit((Y - centre) / spread, weights, is_classifier(self))

        axes = self._axes(X, fit.errors)
        bases = [basis(X, [axis]) for axis in axes]
        priors = [self._prior(axis, its_basis) for axis, its_basis in zip(axes, bases, strict=True)]
        blocks = [
            make_block("curve", its_basis, prior, weights, 1 / len(axes), Y.shape[1])
            for its_basis, prior in zip(bases, priors, strict=True)
        ]
        # The straight lines share one block, so that they can tell correlated columns apart.
        lines = list(map(_straight_line, axes, bases))
        straight = sparse.csr_matrix(np.column_stack([b @ line for b, line in zip(bases, lines, strict=True)]))
        linear = make_block("linear", straight, np.eye(len(axes)), weights, 1.0, Y.shape[1])
        fit.run([linear], 3)
        fit.run([linear, *blocks], 2)
        pairs = self._pairs(X, axes, blocks, fit) if self.n_pairs else []
        fit.run([linear, *blocks, *(block for _, block in pairs)], 2, self.alpha)

        slopes = linear.directions @ linear.coefficients
        self.terms_ = []
        for axis, block, line, slope in zip(axes, blocks, lines, slopes, strict=True):
            values = block.directions @ block.coefficients + np.outer(line, slope)
            self.terms_.append(Term((axis,), spread * self._monotone(axis, values, block.basis)))
        for (first, second), block in pairs:
            values = (block.directions @ block.coefficients).reshape(first.size, second.size, -1)
            self.terms_.append(Term((first, second), spread * values))
        self.intercept_ = centre + spread * fit.intercept
        return self

    def _axes(self, X: pd.DataFrame, errors: np.ndarray) -> list[Axis]:
        """Make each column's axis. Of a wide table, keep the columns that say most by themselves."""
        parts = list(parts_of(X))
        if not parts:
            raise ValueError("An additive model needs a column that is not text.")
        if len(parts) > _MOST_COLUMNS:
            coarse = (basis(X, [make_axis(X, *part, 3)]) for part in parts)
            gains = [((b.T @ errors) ** 2 / (b.T @ np.ones((len(X), 1)) + 1)).sum() for b in coarse]
            parts = [parts[i] for i in np.sort(np.argsort(gains)[-_MOST_COLUMNS:])]
        return [make_axis(X, *part, int(np.clip(np.sqrt(len(X)) / 2, 12, 100))) for part in parts]

    def _prior(self, axis: Axis, its_basis: sparse.csr_matrix) -> np.ndarray:
        """Give a square root of the covariance of an axis's values, which average zero over the rows."""
        covariance = np.eye(axis.size)
        if axis.is_numeric:
            ranks = np.linspace(0, 1, len(axis.points))
            distances = np.abs(ranks[:, None] - ranks) / 0.3
            covariance[:-1, :-1] = (1 - self.roughness) * np.exp(-(distances**2) / 2)
            covariance[:-1, :-1] += self.roughness * np.exp(-distances)
        values, vectors = np.linalg.eigh(covariance)
        root = vectors * np.sqrt(np.maximum(values, 0))
        shares = np.ravel(its_basis.mean(axis=0))
        root -= shares @ root
        # The shapes that vary most over the rows come last.
        return root @ np.linalg.eigh(root.T * shares @ root)[1]

    def _pairs(
        self, X: pd.DataFrame, axes: list[Axis], blocks: list[Block], fit: EvidenceFit
    ) -> list[tuple[tuple[Axis, Axis], Block]]:
        """Choose, among the columns that matter most, the pairs whose product explains most of what is left."""
        strengths = [(b.basis.T @ (fit.Y - fit.Y.mean(axis=0))).T @ b.directions for b in blocks]
        strengths = [(s**2 / (b.energies + 10)).sum() for s, b in zip(strengths, blocks, strict=True)]
        free = [axes[i] for i in np.argsort(strengths)[::-1] if not (self.monotonic_cst or {}).get(axes[i].column)]
        coarse = [make_axis(X, axis.column, axis.part, _PAIR_KNOTS) for axis in free[:_MOST_PAIR_CANDIDATES]]
        bases = [basis(X, [axis]) for axis in coarse]
        priors = list(map(self._prior, coarse, bases))
        pairs = []
        for i, j in _best_pairs(bases, priors, fit.weights * fit.errors)[: self.n_pairs]:
            pair, prior = (coarse[i], coarse[j]), np.kron(priors[i][:, -_PAIR_RANK:], priors[j][:, -_PAIR_RANK:])
            variance = 0.3 / fit.precision / self.n_pairs * (fit.precision if fit.classify else 1)
            pairs.append((pair, make_block("pair", basis(X, pair), prior, fit.weights[:, 0], variance, fit.Y.shape[1])))
        return pairs

    def _monotone(self, axis: Axis, values: np.ndarray, its_basis: sparse.csr_matrix) -> np.ndarray:
        """Give the nearest curve that only rises, or only falls, if the column must."""
        if self.monotonic_cst and self.monotonic_cst.get(axis.column):
            n_rows = np.ravel(its_basis.sum(axis=0))[:-1] + 1e-9
            rises = self.monotonic_cst[axis.column] > 0
            values[:-1, 0] = isotonic_regression(values[:-1, 0], sample_weight=n_rows, increasing=rises)
        return values

    def _scores(self, X: pd.DataFrame) -> np.ndarray:
        check_is_fitted(self)
        n_outputs = len(self.intercept_)
        return self.intercept_ + sum(basis(X, axes) @ values.reshape(-1, n_outputs) for axes, values in self.terms_)


class AdditiveClassifier(ClassifierMixin, Additive):
    """Classify with an additive model of the logits. See `Additive` for the parameters."""

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        scores = self._scores(X)
        return softmax(np.hstack([0 * scores, scores]) if len(self.classes_) == 2 else scores, axis=1)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]


class AdditiveRegressor(RegressorMixin, Additive):
    """Predict with an additive model, in the target's units. See `Additive` for the parameters."""

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._scores(X)[:, 0]


def _straight_line(axis: Axis, its_basis: sparse.csr_matrix) -> np.ndarray:
    """Give a number's standardized value at each place of its axis, or zeros for a category."""
    if not axis.is_numeric or len(axis.points) < 2:
        return np.zeros(axis.size)
    points = axis.points.to_numpy() - axis.points[0]
    shares = np.ravel(its_basis.sum(axis=0))[:-1]
    line = np.append(points - np.average(points, weights=shares), 0)
    return line / (its_basis @ line).std()


def _best_pairs(bases: list[sparse.csr_matrix], priors: list[np.ndarray], errors: np.ndarray) -> list[tuple[int, int]]:
    """List the pairs whose shapes' products follow the errors beyond chance, the clearest first."""
    if len(bases) < 2:
        return []
    rows = random_rows(len(errors), _SCREENING_ROWS)
    shapes = [its_basis[rows] @ prior[:, -_SCREENED_RANK:] for its_basis, prior in zip(bases, priors, strict=True)]
    features = np.hstack(shapes)
    owners = np.repeat(np.eye(len(shapes)), [shape.shape[1] for shape in shapes], axis=0)
    found = sum((features.T * column[rows] @ features) ** 2 for column in errors.T)
    by_chance = features.T**2 * (errors[rows] ** 2).sum(axis=1) @ features**2
    excess = owners.T @ (found - by_chance) @ owners
    noise = np.sqrt(2 * owners.T @ by_chance**2 @ owners / errors.shape[1])
    z_scores = excess / (noise + 1e-12)
    clear = [pair for pair in combinations(range(len(shapes)), 2) if z_scores[pair] > 1]
    return sorted(clear, key=lambda pair: -z_scores[pair])
