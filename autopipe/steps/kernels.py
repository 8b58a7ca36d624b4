"""Kernel ridge regression that scales, and a distance learned from it."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, TransformerMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from autopipe.steps.base import checked_rows, main_target_columns, take, target_columns
from autopipe.steps.names import Names, as_names, input_names
from autopipe.steps.sampling import sample_rows


def squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    A = np.column_stack([-2 * A, np.einsum("ij,ij->i", A, A), np.ones(len(A))])
    B = np.column_stack([B, np.ones(len(B)), np.einsum("ij,ij->i", B, B)])
    squares = A @ B.T
    return np.maximum(squares, 1e-12, out=squares)


class KernelRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Kernel ridge with an "rbf", "matern" or "laplace" kernel. `gamma` is relative to the data's spread.

    With over 2.5 times `n_centres` rows it keeps `n_centres` of them (the Nyström method). With fewer it is
    exact, and `leave_one_out` stores each row's prediction by the model without it, in `leave_one_out_`.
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        X, y = validate_data(self, X, y, dtype=float, multi_output=True, y_numeric=True)
        weights = np.ones(len(X)) if sample_weight is None else np.maximum(sample_weight, 1e-9)
        self.mean_, self.spread_ = X.mean(axis=0), np.sqrt(2 * X.var(axis=0).sum()) or 1.0
        self.intercept_ = np.average(y, axis=0, weights=weights)
        rows = sample_rows(
            y, len(X) if len(X) <= 2.5 * self.n_centres else self.n_centres, ordered=False, classify=False
        )
        self.centres_ = self._scaled(X[rows])
        gram, right = self._kernel(X[rows]), y - self.intercept_
        if len(rows) == len(X):
            gram[np.diag_indices_from(gram)] += self.alpha / weights
        else:
            gram *= self.alpha
            right = np.zeros((len(rows), *y.shape[1:]))
            for batch in gen_batches(len(X), 2000):
                block = self._kernel(X[batch]) * np.sqrt(weights[batch, None])
                gram = linalg.blas.dsyrk(1, block.T, beta=1, c=gram.T, lower=1, overwrite_c=1).T
                right += block.T @ ((y[batch] - self.intercept_).T * np.sqrt(weights[batch])).T
            gram[np.diag_indices_from(gram)] *= 1 + 1e-10
        factor = linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
        self.coef_ = linalg.cho_solve((factor, True), right, check_finite=False)
        if self.leave_one_out and len(rows) == len(X):
            inverse = linalg.lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
            self.leave_one_out_ = y - (self.coef_.T / np.einsum("ij,ij->j", inverse, inverse)).T
        return self

    def predict(self, X: Any) -> np.ndarray:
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

    Each round fits a Laplace kernel ridge and averages the outer products of its gradients. With
    `rotate=False` only the diagonal is used, so each column just gets a weight.
    """

    def __init__(self, rounds: int = 2, rotate: bool = False, alpha: float = 0.01, classify: bool = False) -> None:
        self.rounds = rounds
        self.rotate = rotate
        self.alpha = alpha
        self.classify = classify

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        rows = sample_rows(y, 1500, ordered=False, classify=self.classify)
        X, Y = validate_data(self, X, dtype=float)[rows], target_columns(np.asarray(y)[rows], self.classify)
        Y = Y[:, :1] if Y.shape[1] == 2 else Y
        Y = Y if self.classify else main_target_columns(Y, classify=False)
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

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._mapped(validate_data(self, X, dtype=float, reset=False))

    def _mapped(self, X: np.ndarray) -> np.ndarray:
        return X @ self.map_ if self.map_.ndim == 2 else X * self.map_

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        names = input_names(self, input_features)
        return as_names((f"direction {i}" for i in range(len(names))) if self.rotate else names)
