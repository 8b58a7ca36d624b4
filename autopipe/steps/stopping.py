"""Learn how long to train from held-out training rows.

A model that does so has a `deadline` (by `time.monotonic`), reports `rounds_` and `cut_short_`, and has
`with_rounds(rounds, stop)`: itself with no deadline, training that long on every row or,
with `stop`, at most that long on the same rows as before.
"""

import time
from typing import Self

import numpy as np
from lightgbm import Booster, EarlyStopException
from lightgbm.callback import CallbackEnv
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier

from autopipe.steps.base import Matrix, RowValues, Wrapper, checked_rows, take
from autopipe.steps.splitting import inner_splits, stopping_parts

_NEGLIGIBLE_LOG_LOSS = 0.05  # summed over the held-out rows


class Patience:
    """Follows the held-out loss round by round, and says when to stop."""

    def __init__(self, rounds: int, deadline: float | None) -> None:
        self.rounds = rounds
        self.deadline = np.inf if deadline is None else deadline
        self.best_loss = np.inf
        self.best_round = 1
        self.cut_short = False

    def ran_out(self, this_round: int, loss: float, negligible: float = 0.0) -> bool:
        """Record the loss of a round, and tell whether training should stop. A `negligible` gain counts as none."""
        if this_round == 1:
            self.first_loss = loss
        # Without a tolerance, classes that separate would go on improving for ever. It is a share of the
        # progress, since a loss may hold any constant.
        if loss < self.best_loss - max(negligible, 1e-5 * abs(self.first_loss - loss)):
            self.best_loss, self.best_round = loss, this_round
        self.cut_short = time.monotonic() > self.deadline
        return self.cut_short or this_round > 1.25 * self.best_round + self.rounds


def stopping_split(
    estimator: BaseEstimator, y: np.ndarray, groups: RowValues, ordered: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Split the rows into those to train on and those that decide when to stop."""
    for split in inner_splits(y, groups, stopping_parts(len(y)), ordered=ordered, classify=is_classifier(estimator)):
        return split
    raise ValueError("There are too few rows to hold some out for early stopping.")


class EarlyStopped(Wrapper):
    """Stop a LightGBM model when its held-out loss stops falling, or at the `deadline`.

    Parameters
    ----------
    estimator : LGBMClassifier or LGBMRegressor
        The booster. Its `n_estimators` is the most rounds to train.
    deadline : float, default=None
        The `time.monotonic()` at which to stop.
    ordered : bool, default=False
        Whether the rows are in time order, so that the latest are held out.
    """

    def __init__(self, estimator: BaseEstimator, deadline: float | None = None, ordered: bool = False) -> None:
        self.estimator = estimator
        self.deadline = deadline
        self.ordered = ordered

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        patience = Patience(max(10, round(1.5 / self.estimator.learning_rate)), self.deadline)
        trees: list[int] = []  # after each round; one that finds no split adds none

        def stop(state: CallbackEnv) -> None:
            this_round = state.iteration + 1
            results = state.evaluation_result_list or []
            assert isinstance(state.model, Booster)
            trees.append(state.model.current_iteration())
            metric, value, higher_is_better = results[0][1:4]
            loss = -value if higher_is_better else value
            negligible = _NEGLIGIBLE_LOG_LOSS / len(test) if metric.endswith("logloss") else 0
            if patience.ran_out(this_round, loss, negligible) or this_round == state.end_iteration:
                raise EarlyStopException(trees[patience.best_round - 1] - 1, results)

        X = np.asarray(X) if isinstance(X, list) else X
        booster = clone(self.estimator)
        eval_params = {}
        if is_classifier(self):  # LightGBM codes and weighs the training labels, but not the held-out ones
            self.labels_, y = np.unique(y, return_inverse=True)
            if isinstance(weights := booster.class_weight, dict):
                booster.class_weight = {code: weights.get(label, 1) for code, label in enumerate(self.labels_)}
            eval_params = {"eval_class_weight": [booster.class_weight]}
        train, test = stopping_split(self.estimator, y, groups, self.ordered)
        self.estimator_ = booster.fit(
            take(X, train),
            y[train],
            sample_weight=take(sample_weight, train),
            eval_X=take(X, test),
            eval_y=y[test],
            eval_sample_weight=None if sample_weight is None else [take(sample_weight, test)],
            callbacks=[stop],
            **eval_params,
        )
        self.rounds_, self.cut_short_ = patience.best_round, patience.cut_short
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.labels_

    def predict(self, X: Matrix) -> np.ndarray:
        return self.labels_[super().predict(X)] if is_classifier(self) else super().predict(X)

    def with_rounds(self, rounds: int, stop: bool) -> BaseEstimator:
        """Give an unfitted copy that trains for `rounds`, or with `stop` for at most that many."""
        booster = clone(self.estimator).set_params(n_estimators=rounds)
        return EarlyStopped(booster, ordered=self.ordered) if stop else booster
