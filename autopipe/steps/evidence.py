"""Fit a linear model whose blocks of coefficients each learn their own penalty, by MacKay's evidence updates."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

_ITERATIONS = 20  # for one set of penalties; each solution starts from the last
_MOST_LOGIT_VARIANCE = 30.0  # classes that separate would drive it up for ever


@dataclass
class Block:
    """Some coefficients with one prior variance. `basis @ directions` are their features, which are uncorrelated."""

    kind: str  # blocks of one kind pull each other's variances together
    basis: sparse.csr_matrix
    directions: np.ndarray
    energies: np.ndarray  # each feature's weighted sum of squares
    variance: float
    coefficients: np.ndarray


def make_block(
    kind: str, basis: sparse.csr_matrix, prior: np.ndarray, weights: np.ndarray, variance: float, n_outputs: int
) -> Block:
    """Rotate a prior's square root to uncorrelated features, and drop those that the rows say nothing about."""
    gram = (basis.T @ basis.multiply(weights[:, None])).toarray()
    energies, rotation = np.linalg.eigh(prior.T @ gram @ prior)
    is_kept = energies > (1e-12 if kind == "linear" else 1e-4) * max(energies.max(), 1e-3)
    directions = prior @ rotation[:, is_kept]
    return Block(kind, basis, directions, energies[is_kept], variance, np.zeros((is_kept.sum(), n_outputs)))


class EvidenceFit:
    """Holds the state of a fit to `Y`: a standardized target, or indicators of the second or of every class."""

    def __init__(self, Y: np.ndarray, weights: np.ndarray, classify: bool) -> None:
        self.Y = Y
        self.weights = weights[:, None]
        self.classify = classify
        self.intercept = np.zeros(Y.shape[1])
        self.errors = Y - np.average(Y, axis=0, weights=weights)
        self.precision = (
            1 / max(self.errors.var(axis=0).mean(), 1e-6) if not classify else self.errors.var(axis=0).mean()
        )

    def run(self, blocks: list[Block], n_updates: int, last_penalty: float = 1.0) -> None:
        """Solve for the coefficients and update the variances in turn. The last solution has its penalty scaled."""
        design = sparse.hstack([block.basis for block in blocks], format="csr")
        directions = sparse.block_diag([sparse.coo_array(block.directions) for block in blocks], format="csr")
        for _ in range(n_updates):
            self._solve(blocks, design, directions, 1.0)
            self._update_variances(blocks)
        self._solve(blocks, design, directions, last_penalty)

    def _solve(
        self, blocks: list[Block], design: sparse.csr_matrix, directions: sparse.csr_matrix, factor: float
    ) -> None:
        # The first row is the intercept, which is hardly penalized.
        energies = np.concatenate([[len(self.Y)], *(block.energies for block in blocks)])[:, None]
        penalties = np.concatenate([[1e-3], *(np.full(len(b.energies), factor / b.variance) for b in blocks)])[:, None]
        start = np.vstack([self.intercept, *(block.coefficients for block in blocks)])
        scales = np.sqrt(self.precision * energies + penalties)  # on these, the loss curves alike in all directions

        def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            values = scaled.reshape(start.shape) / scales
            loss, slopes = self._loss(design @ (directions @ values[1:]) + values[0])
            gradient = np.vstack([slopes.sum(axis=0), directions.T @ (design.T @ slopes)]) + penalties * values
            return loss + (penalties * values**2).sum() / 2, np.ravel(gradient / scales)

        options = {"maxiter": _ITERATIONS, "ftol": 1e-7}
        result = minimize(loss_and_gradient, np.ravel(start * scales), jac=True, method="L-BFGS-B", options=options)
        values = result.x.reshape(start.shape) / scales
        self.intercept = values[0]
        ends = np.cumsum([len(block.energies) for block in blocks])
        for block, coefficients in zip(blocks, np.split(values[1:], ends[:-1]), strict=True):
            block.coefficients = coefficients

    def _loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """Give the negative log likelihood, and its slope by each score. Keep the errors."""
        if not self.classify:
            self.errors = self.Y - scores
            slopes = -self.precision * self.weights * self.errors
            return -(slopes * self.errors).sum() / 2, slopes
        if scores.shape[1] == 1:
            losses, probabilities = np.logaddexp(0, scores) - self.Y * scores, expit(scores)
        else:
            logs = log_softmax(scores, axis=1)
            losses, probabilities = -self.Y * logs, np.exp(logs)
        self.errors = self.Y - probabilities
        return (self.weights * losses).sum(), -self.weights * self.errors

    def _update_variances(self, blocks: list[Block]) -> None:
        """Set each block's variance to its coefficients' sum of squares, over the number that the rows determine."""
        signals = [self.precision * block.energies * block.variance for block in blocks]
        determined = np.array([(signal / (1 + signal)).sum() for signal in signals])
        squares = np.array([(block.coefficients**2).sum() / self.Y.shape[1] for block in blocks])
        kinds = np.array([block.kind for block in blocks])
        for block, its_squares, its_count in zip(blocks, squares, determined, strict=True):
            pooled = squares[kinds == block.kind].sum() / (determined[kinds == block.kind].sum() + 1e-9)
            variance = (its_squares + 0.1 * pooled) / (its_count + 0.1)
            block.variance = np.clip(variance, 1e-9, _MOST_LOGIT_VARIANCE if self.classify else 1e6)
        if self.classify:
            probabilities = self.Y - self.errors
            self.precision = max((probabilities * (1 - probabilities)).mean(), 1e-3)
        else:
            n_free = max(len(self.Y) - determined.sum(), len(self.Y) / 3)
            self.precision = n_free / max((self.weights * self.errors**2).sum(), 1e-8 * len(self.Y))
