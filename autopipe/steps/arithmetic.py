"""New columns from pairs of the important ones."""

from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from autopipe.steps.base import Matrix, RowValues, checked_rows, main_target_columns, take
from autopipe.steps.encode_numbers import NumberStep
from autopipe.steps.importance import booster_gains
from autopipe.steps.names import Names, as_names, input_names
from autopipe.steps.sampling import sample_rows


class ArithmeticFeatures(NumberStep):
    """Add the standardized sums, differences, products and ratios that a small booster uses most.

    Parameters
    ----------
    n_features : int, default=10
        The number of features to add.
    n_columns : int, default=8
        The number of most important columns whose pairs are tried.
    classify : bool, default=False
        Whether the target holds class labels.
    """

    def __init__(self, n_features: int = 10, n_columns: int = 8, classify: bool = False) -> None:
        self.n_features = n_features
        self.n_columns = n_columns
        self.classify = classify

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        rows = sample_rows(y, 4000, ordered=False, classify=self.classify)
        X = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan")[rows]
        Y = main_target_columns(take(y, rows), self.classify)
        weights = take(sample_weight, rows)
        columns = np.argsort(-booster_gains(X, Y, weights), kind="stable")[: self.n_columns]
        self.formulas_ = [(i, sign, j) for i, j in combinations(columns.tolist(), 2) for sign in "+-*/"]
        # A divisor that changes sign would give wild ratios.
        self.formulas_ = [(i, sign, j) for i, sign, j in self.formulas_ if sign != "/" or not (X[:, j] < 0).any()]
        gains = booster_gains(np.hstack([X[:, columns], self._computed(X)]), Y, weights)[len(columns) :]
        self.formulas_ = [self.formulas_[i] for i in np.argsort(-gains, kind="stable")[: self.n_features]]
        values = np.ma.masked_invalid(self._computed(X))
        self.centre_ = values.mean(axis=0).filled(0)
        self.spread_ = values.std(axis=0).filled(0) + 1e-12
        return self

    def transform(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", reset=False)
        standardized = np.nan_to_num((self._computed(X) - self.centre_) / self.spread_)
        return np.hstack([X, np.clip(standardized, -20, 20)])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        names = input_names(self, input_features)
        return as_names([*names, *(f"({names[i]} {sign} {names[j]})" for i, sign, j in self.formulas_)])

    def _computed(self, X: np.ndarray) -> np.ndarray:
        """Evaluate the formulas. A value that is too large for float32 becomes missing."""
        operations = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
        with np.errstate(all="ignore"):
            values = np.reshape([operations[sign](X[:, i], X[:, j]) for i, sign, j in self.formulas_], (-1, len(X))).T
        return np.where(np.abs(values) < 3e38, values, np.nan)
