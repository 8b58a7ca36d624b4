"""Hold a model of trees monotone in some features."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from autopipe.steps.base import Matrix, RowValues, Wrapper, checked_rows, fit_rows


class Monotone(Wrapper):
    """Constrain the first features of a booster or a forest, which wants a sign for every feature.

    Parameters
    ----------
    estimator : estimator
        The model, perhaps inside wrappers.
    parameter : str, default="monotonic_cst"
        The model's name for its constraints.
    signs : sequence of int, default=()
        For each of the first features, 1 if the prediction may only rise with it, or -1 if it may only fall.
    """

    def __init__(self, estimator: BaseEstimator, parameter: str = "monotonic_cst", signs: Sequence[int] = ()) -> None:
        self.estimator = estimator
        self.parameter = parameter
        self.signs = signs

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        signs = [*self.signs, *[0] * (np.shape(X)[-1] - len(self.signs))]
        core = model = clone(self.estimator)
        while hasattr(core, "estimator") and "monotonic_cst" not in core.get_params(deep=False):
            core = core.estimator
        core.set_params(**{self.parameter: signs})
        self.estimator_ = fit_rows(model, X, y, sample_weight, groups)
        return self
