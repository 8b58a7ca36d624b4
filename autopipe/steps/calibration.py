"""Probabilities for models that give only scores."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import Matrix, Model, RowValues, checked_rows, fit_rows, take, target_columns, with_input_of
from autopipe.steps.sampling import random_rows
from autopipe.steps.splitting import inner_splits


class Calibrated(ClassifierMixin, Model):
    """Give probabilities to a margin classifier, or to a regressor fitted to class indicators.

    The scores go through a softmax whose scale and offsets are fitted on held-out training rows. Unlike
    `CalibratedClassifierCV`, it keeps groups apart and weighs a pipeline's steps without metadata routing.

    Parameters
    ----------
    estimator : estimator
        A classifier with `decision_function`, or a regressor of several targets.
    ordered : bool, default=False
        Whether the rows are in time order, so that the latest are held out.
    """

    def __init__(self, estimator: BaseEstimator, ordered: bool = False) -> None:
        self.estimator = estimator
        self.ordered = ordered

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        Y = target_columns(codes, classify=True)
        target = codes if is_classifier(self.estimator) else Y
        if sample_weight is not None and is_classifier(self.estimator):
            # liblinear drops rows that weigh nothing, and reads past its arrays if that leaves a class out.
            sample_weight = np.maximum(sample_weight, 1e-9 * sample_weight.max())
        self.estimator_ = fit_rows(clone(self.estimator), X, target, sample_weight, groups)
        scores = np.full(Y.shape, np.nan)
        if hasattr(self.estimator_, "leave_one_out_") and groups is None and not self.ordered:
            scores = self.estimator_.leave_one_out_
        else:
            for train, test in inner_splits(codes, groups, 3, ordered=self.ordered, classify=True):
                model = fit_rows(clone(self.estimator), X, target, sample_weight, groups, train)
                scores[test] = self._scores(model, take(X, test))
                if np.isfinite(scores[:, 0]).sum() > 300:  # enough rows for so few parameters
                    break
        held_out = np.flatnonzero(np.isfinite(scores[:, 0]))
        held_out = held_out[random_rows(len(held_out), 100_000 // Y.shape[1])]
        weights = np.ones(len(Y)) if sample_weight is None else np.asarray(sample_weight)
        self._fit_softmax(scores[held_out], Y[held_out], weights[held_out, None] / weights[held_out].sum())
        return self

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    def predict_proba(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        return softmax(self.scale_ * self._scores(self.estimator_, X) + self.offsets_, axis=1)

    def predict(self, X: Matrix) -> np.ndarray:
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def _scores(self, model: BaseEstimator, X: Matrix) -> np.ndarray:
        scores = model.decision_function(X) if is_classifier(model) else model.predict(X)
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores

    def _fit_softmax(self, scores: np.ndarray, Y: np.ndarray, weights: np.ndarray) -> None:
        """Minimize the log loss of the scores. `weights` is a column that sums to one."""
        # Label smoothing keeps the scale finite when the classes separate.
        Y = (Y * len(Y) + 1 / Y.shape[1]) / (len(Y) + 1)
        spread = scores.std() or 1.0
        penalty = Y.shape[1] ** 2 / 8 / len(Y)  # on the offsets

        def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
            scale, offsets = values[0], values[1:]
            log_p = log_softmax(scale * scores / spread + offsets, axis=1)
            errors = weights * (np.exp(log_p) - Y)
            loss = penalty * offsets @ offsets / 2 - (weights * Y * log_p).sum()
            return loss, np.append((errors * scores).sum() / spread, errors.sum(axis=0) + penalty * offsets)

        bounds = [(0, None)] + [(None, None)] * Y.shape[1]
        values = minimize(loss_and_gradient, np.append(1, np.zeros(Y.shape[1])), jac=True, bounds=bounds).x
        self.scale_, self.offsets_ = values[0] / spread, values[1:]

    def __sklearn_tags__(self) -> Tags:
        return with_input_of(super().__sklearn_tags__(), self.estimator)
