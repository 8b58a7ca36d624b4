"""A weighted ensemble of pipelines."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import Matrix, Model, RowValues, fit_rows


def log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Take the log of probabilities, floored so that no member can veto a class."""
    return np.log(probabilities + 1e-3 / probabilities.shape[-1])


class Vote(Model):
    """Predict with a weighted ensemble of pipelines.

    Regressors add predictions. Classifiers add log probabilities ahead of a softmax, so the
    weights also calibrate the ensemble: a sum above one sharpens it, and below one softens it.

    Parameters
    ----------
    members : list of (str, estimator)
        The pipelines, each with its name.
    weights : list of float
        One weight for each member.
    offset : float, default=0.0
        A constant that a regression adds to the sum.
    scale : {"linear", "log1p"}, default="linear"
        The scale on which a regression's predictions are added.
    """

    # One that was stored without these has the defaults.
    offset = 0.0
    scale = "linear"

    def __init__(
        self, members: list[tuple[str, BaseEstimator]], weights: list[float], offset: float = 0.0, scale: str = "linear"
    ) -> None:
        self.members = members
        self.weights = weights
        self.offset = offset
        self.scale = scale

    @classmethod
    def around(cls, members: list[tuple[str, BaseEstimator]], weights: list[float]) -> Self:
        """Join members that are fitted already."""
        vote = cls([(name, clone(member)) for name, member in members], weights)
        vote.members_ = [member for _, member in members]
        return vote

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Give the parameters, with each member's under its name, as in "booster__model__num_leaves"."""
        params = super().get_params(deep)
        for name, member in self._named_members().items() if deep else ():
            params |= {name: member} | {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: object) -> Self:
        if params.keys() & self._named_members():
            self.members = [(name, params.pop(name, member)) for name, member in self.members]
        return super().set_params(**params)

    def _named_members(self) -> dict[str, BaseEstimator]:
        try:
            return dict(self.members)
        except (TypeError, ValueError):  # scikit-learn leaves the checking of parameters to `fit`
            return {}

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        self.members_ = [fit_rows(clone(member), X, y, sample_weight, groups) for _, member in self.members]
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.members_[0].classes_

    @property
    def n_features_in_(self) -> int:
        return self.members_[0].n_features_in_

    @available_if(is_classifier)
    def predict_proba(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        logs = [log_probabilities(member.predict_proba(X)) for member in self.members_]
        return softmax(self._weighted_sum(logs), axis=1)

    def predict(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        if is_classifier(self):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        predictions = [np.ravel(member.predict(X)) for member in self.members_]
        if self.scale == "log1p":
            logs = [np.log1p(np.maximum(values, np.finfo(float).eps - 1)) for values in predictions]
            return np.expm1(self._weighted_sum(logs) + self.offset)
        return self._weighted_sum(predictions) + self.offset

    def _weighted_sum(self, predictions: list[np.ndarray]) -> np.ndarray:
        return np.sum([weight * values for weight, values in zip(self.weights, predictions, strict=True)], axis=0)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.members[0][1])
