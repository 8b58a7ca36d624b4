"""Models for rows in time order."""

from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import Ridge
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import Matrix, RowValues, Wrapper, checked_rows, fit_rows, relative_weights
from autopipe.steps.history import EntityHistory, as_numbers
from autopipe.steps.seasons import SeasonalEffects
from autopipe.steps.table_encoder import TableEncoder

_ENOUGH_EXAMPLES = 20_000
_MOST_LAGS = 4  # for one row


def recency_weights(n_rows: int, half_life: float | None, sample_weight: RowValues) -> np.ndarray:
    """Weigh rows that are in time order, so that the weight halves with each `half_life` share of them."""
    weights = np.ones(n_rows) if half_life is None else 0.5 ** (np.linspace(1, 0, n_rows) / half_life)
    return weights if sample_weight is None else weights * np.asarray(sample_weight)


def residual_booster(rounds: int, num_leaves: int, n_rows: int, random_state: int | None) -> LGBMRegressor:
    """Make a cautious booster for what a linear model left over."""
    return LGBMRegressor(
        n_estimators=rounds,
        num_leaves=num_leaves,
        learning_rate=0.06,
        min_child_samples=int(np.clip(n_rows // 100, 3, 30)),
        colsample_bytree=0.6,
        reg_lambda=5.0,
        max_bin=127,
        force_col_wise=True,
        deterministic=True,
        random_state=random_state,
        n_jobs=1,
        verbose=-1,
    )


class RecencyWeighted(Wrapper):
    """Give a model's later training rows more weight. The rows must be in time order.

    Parameters
    ----------
    estimator : estimator
        A model that takes sample weights.
    half_life : float or None, default=None
        The share of the rows over which the weight halves. None weighs them alike.
    """

    def __init__(self, estimator: BaseEstimator, half_life: float | None = None) -> None:
        self.estimator = estimator
        self.half_life = half_life

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        if self.half_life is not None:
            sample_weight = relative_weights(recency_weights(len(y), self.half_life, sample_weight))
        self.estimator_ = fit_rows(clone(self.estimator), X, y, sample_weight, groups)
        return self


class Forecaster(RegressorMixin, BaseEstimator):
    """Predict how far the target will have moved from its entity's recent level. It takes the table as it is read.

    The calendar's effects are taken out. A ridge model of the entity's history comes next, and a booster on all
    columns fits what is left. Each training row sees history that is up to a `horizon` old, as a future row will.

    Parameters
    ----------
    time_column, entities, horizon
        As for `EntityHistory`.
    half_life : float or None, default=None
        The share of the rows over which their weight halves. None weighs them alike.
    alpha : float, default=0.001
        The ridge model's penalty, for each row.
    rounds, num_leaves : int, default=100, 15
        The booster's size. With no rounds, the ridge model is alone.
    random_state : int, default=None
        Seeds the ages of the history, and the booster.
    """

    def __init__(
        self,
        time_column: Hashable = None,
        entities: Sequence[Hashable] = (),
        horizon: float = 1.0,
        half_life: float | None = None,
        alpha: float = 0.001,
        rounds: int = 100,
        num_leaves: int = 15,
        random_state: int | None = None,
    ) -> None:
        self.time_column = time_column
        self.entities = entities
        self.horizon = horizon
        self.half_life = half_life
        self.alpha = alpha
        self.rounds = rounds
        self.num_leaves = num_leaves
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        self.n_features_in_ = X.shape[1]
        weights = recency_weights(len(y), self.half_life, sample_weight)
        self.history_ = EntityHistory(self.time_column, self.entities, self.horizon).fit(X, y, sample_weight)
        self.seasons_ = SeasonalEffects(self.time_column).fit(X, y - self.history_.features(X)[0], weights)
        y = y - self.seasons_.predict(X)
        self.history_.fit(X, y, sample_weight)

        # Each row after the first moment is an example several times over, with history of several ages.
        since_start = as_numbers(X[self.time_column]) - self.history_.moments_[0]
        rows = np.tile(
            np.flatnonzero((since_start > 0) & (weights > 0)), np.clip(_ENOUGH_EXAMPLES // len(y), 1, _MOST_LAGS)
        )
        self.ridge_, self.booster_ = None, None
        if len(rows) < 2:
            return self
        ages = np.random.default_rng(self.random_state).uniform(0, 0.999, len(rows))
        level, features = self.history_.features(X.iloc[rows], ages * np.minimum(self.horizon, since_start[rows]))
        changes = y[rows] - level
        example_weights = relative_weights(weights[rows])

        self.ridge_ = Ridge(self.alpha * len(rows)).fit(features, changes, example_weights)
        if self.rounds:
            self.encoder_ = TableEncoder("raw", "codes", keep_missing=True, ordered=True)
            encoded = self.encoder_.fit_transform(X, y, sample_weight, groups)[rows]
            residuals = changes - self.ridge_.predict(features)
            self.booster_ = residual_booster(self.rounds, self.num_leaves, len(rows), self.random_state)
            self.booster_.fit(np.column_stack([features, level, encoded]), residuals, example_weights)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        check_is_fitted(self)
        level, features = self.history_.features(X)
        predictions = level + self.seasons_.predict(X)
        if self.ridge_ is not None:
            predictions += self.ridge_.predict(features)
        if self.booster_ is not None:
            predictions += self.booster_.predict(np.column_stack([features, level, self.encoder_.transform(X)]))
        return predictions
