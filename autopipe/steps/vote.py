"""A weighted vote of pipelines."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import Model, fit_rows


def log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Log probabilities, floored so that no member can veto a class."""
    return np.log(probabilities + 1e-3 / probabilities.shape[-1])


class Vote(Model):
    """Add up the weighted answers of `members`, a list of (name, pipeline).

    Regressors add predictions. Classifiers add log probabilities ahead of a softmax, so the
    weights also calibrate the vote: a sum above one sharpens it, and below one softens it.
    """

    def __init__(self, members: list[tuple[str, Any]], weights: list[float]) -> None:
        self.members = members
        self.weights = weights

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.members_ = [fit_rows(clone(member), X, y, sample_weight, groups) for _, member in self.members]
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.members_[0].classes_

    @property
    def n_features_in_(self) -> int:
        return self.members_[0].n_features_in_

    @available_if(is_classifier)
    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return softmax(self._weighted([log_probabilities(member.predict_proba(X)) for member in self.members_]), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if is_classifier(self):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return self._weighted([np.ravel(member.predict(X)) for member in self.members_])

    def _weighted(self, answers: list[np.ndarray]) -> np.ndarray:
        return np.sum([weight * answer for weight, answer in zip(self.weights, answers, strict=True)], axis=0)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.members[0][1])
