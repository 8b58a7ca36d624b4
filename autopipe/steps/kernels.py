"""Kernel ridge regression that scales, and a distance learned from it."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, TransformerMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from autopipe.steps.base import Matrix, RowValues, checked_rows, main_target_columns, take, target_columns
from autopipe.steps.names import Names, as_names, input_names
from autopipe.steps.sampling import sample_rows


def squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Give the squared distance from each row of A to each row of B, by a single matrix product."""
    A = np.column_stack([-2 * A, np.einsum("ij,ij->i", A, A), np.ones(len(A))])
    B = np.column_stack([B, np.ones(len(B)), np.einsum("ij,ij->i", B, B)])
    squares = A @ B.T
    return np.maximum(squares, 1e-12, out=squares)


class KernelRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Fit kernel ridge regression: exactly on a small table, and by the Nyström method on a large one.

    Parameters
    ----------
    kernel : {"rbf", "matern", "laplace"}, default="rbf"
        The kernel.
    gamma : float, default=1.0
        The inverse width of the kernel, relative to the data's spread.
    alpha : float, default=0.1
        The ridge penalty.
    n_centres : int, default=2200
        The number of rows to keep as centres, if there are over 2.5 times as many.
    leave_one_out : bool, default=False
        Whether an exact fit stores each row's prediction by the model without it, in `leave_one_out_`.
    """

    def __init__(
        self,
        kernel: str = "rbf",
        gamma: float = 1.0,
        alpha: float = 0.1,
        n_centres: int = 2200,
        leave_one_out: bool = False,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.alpha = alpha
        self.n_centres = n_centres
        self.leave_one_out = leave_one_out

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        X, Y = validate_data(self, X, y, dtype=float, multi_output=True, y_numeric=True)
        weights = np.ones(len(X)) if sample_weight is None else np.maximum(sample_weight, 1e-9)
        self.mean_ = X.mean(axis=0)
        self.spread_ = np.sqrt(2 * X.var(axis=0).sum()) or 1.0
        self.intercept_ = np.average(Y, axis=0, weights=weights)
        is_exact = len(X) <= 2.5 * self.n_centres
        rows = sample_rows(Y, len(X) if is_exact else self.n_centres, ordered=False, classify=False)
        self.centres_ = self._scaled(X[rows])
        # The coefficients solve gram @ coef = right_side.
        gram = self._kernel(X[rows])
        if is_exact:
            gram[np.diag_indices_from(gram)] += self.alpha / weights
            right_side = Y - self.intercept_
        else:
            gram *= self.alpha
            right_side = np.zeros((len(rows), *Y.shape[1:]))
            for batch in gen_batches(len(X), 2000):
                block = self._kernel(X[batch]) * np.sqrt(weights[batch, None])
                gram = linalg.blas.dsyrk(1, block.T, beta=1, c=gram.T, lower=1, overwrite_c=1).T  # += block.T @ block
                right_side += block.T @ ((Y[batch] - self.intercept_).T * np.sqrt(weights[batch])).T
            gram[np.diag_indices_from(gram)] *= 1 + 1e-10
        factor = linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
        self.coef_ = linalg.cho_solve((factor, True), right_side, check_finite=False)
        if self.leave_one_out and is_exact:
            inverse = linalg.lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
            self.leave_one_out_ = Y - (self.coef_.T / np.einsum("ij,ij->j", inverse, inverse)).T
        return self

    def predict(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        return np.concatenate([self._kernel(X[b]) @ self.coef_ for b in gen_batches(len(X), 500)]) + self.intercept_

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean_) * (self.gamma / self.spread_)

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        values = squared_distances(self._scaled(X), self.centres_)
        # Row blocks stay in the processor's cache; the cap avoids slow subnormal numbers.
        for batch in gen_batches(len(values), 32):
            block = values[batch]
            distances = np.minimum(block if self.kernel == "rbf" else np.sqrt(block), 60)
            np.exp(-distances, out=block)
            if self.kernel == "matern":
                block *= 1 + distances
        return values


class KernelMetric(TransformerMixin, BaseEstimator):
    """Stretch the directions in which a kernel model of the target changes, and shrink the rest.

    Each round fits a Laplace kernel ridge and averages the outer products of its gradients.

    Parameters
    ----------
    rounds : int, default=2
        The number of rounds.
    rotate : bool, default=False
        Whether to mix the columns. Otherwise each column only gets a weight.
    alpha : float, default=0.01
        The ridge penalty.
    classify : bool, default=False
        Whether the target holds class labels.
    """

    def __init__(self, rounds: int = 2, rotate: bool = False, alpha: float = 0.01, classify: bool = False) -> None:
        self.rounds = rounds
        self.rotate = rotate
        self.alpha = alpha
        self.classify = classify

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        rows = sample_rows(y, 1500, ordered=False, classify=self.classify)
        X = validate_data(self, X, dtype=float)[rows]
        y = take(y, rows)
        Y = target_columns(y, classify=True) if self.classify else main_target_columns(y, classify=False)
        Y = Y[:, :1] if Y.shape[1] == 2 else Y
        X -= X.mean(axis=0)
        self.map_ = np.ones(X.shape[1])
        for _ in range(self.rounds):
            model = KernelRegressor("laplace", 0.5, self.alpha).fit(self._mapped(X), Y, take(sample_weight, rows))
            Z = model.centres_
            distances = np.sqrt(squared_distances(Z, Z))
            slopes = np.where(distances > 1e-5, np.exp(-distances) / distances, 0)
            gradients = (slopes @ (coef[:, None] * Z) - (slopes @ coef)[:, None] * Z for coef in model.coef_.T)
            gradients = (self._mapped(gradient) for gradient in gradients)
            if self.rotate:
                values, vectors = np.linalg.eigh(sum(gradient.T @ gradient for gradient in gradients))
                self.map_ = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
            else:
                self.map_ = np.sqrt(sum((gradient**2).sum(axis=0) for gradient in gradients))
            self.map_ /= np.sqrt((self.map_**2).sum() / X.shape[1]) or 1.0
        return self

    def transform(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        return self._mapped(validate_data(self, X, dtype=float, reset=False))

    def _mapped(self, X: np.ndarray) -> np.ndarray:
        return X @ self.map_ if self.map_.ndim == 2 else X * self.map_

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        names = input_names(self, input_features)
        return as_names((f"direction {i}" for i in range(len(names))) if self.rotate else names)
