"""Fit several targets within one budget: a thin layer over one search for each."""

from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from autopipe.base import BaseSearch
from autopipe.engine.budget import Budget
from autopipe.engine.interrupts import InterruptedTwice
from autopipe.messages import warn
from autopipe.records import INTERRUPTED, State, Summary
from autopipe.refitting import Refittable

if TYPE_CHECKING:  # `fit` imports these; see base.py
    import pandas as pd

    from autopipe.data.define import Training
    from autopipe.execution import WarmWorkers
    from autopipe.steps.frames import Table

_LEAST_SECONDS = 1.0  # of the budget, for each target
_KEPT_SECONDS = 0.6  # for each later target, whatever an earlier one needs
_SECONDS_AFTER_INTERRUPT = 2.0  # for each target that is left


class SeveralTargets(Refittable):
    """Lets `fit` take a column for each of several targets.

    Attributes
    ----------
    estimators_ : list of estimators
        Only for several targets: a fitted model for each, with all the attributes above.
        The estimator itself then has `task_` ("mixed" if the targets' differ), `classes_`,
        `fitted_pipeline_`, `selected_columns_` and a `leaderboard_` with a `target` column.
    target_names_ : list
        Only for several targets: their names, or positions.
    """

    def score(self, X: "Table", y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        if not hasattr(self, "estimators_"):
            return super().score(X, y, sample_weight)
        from autopipe.steps.per_target import split_targets

        columns = split_targets(y, self.target_names_)
        scores = [
            model.score(X, column, sample_weight) for model, column in zip(self.estimators_, columns, strict=True)
        ]
        return float(np.mean(scores))

    def _fit(self, training: "Training", params: Self, budget: Budget, warm: "WarmWorkers | None" = None) -> None:
        from autopipe.data.target import several_targets
        from autopipe.execution import WarmWorkers

        targets = several_targets(training.y, training.X)
        if targets is None:
            return super()._fit(training, params, budget, warm)
        self._check_targets(targets, training, budget)
        shared = self.get_params(deep=False)
        if isinstance(self.cv, Iterator):  # every target needs the splits
            shared["cv"] = list(self.cv)
        models = {name: self._model_for(name, number, shared) for number, name in enumerate(targets, 1)}
        with WarmWorkers() as warm:
            _fit_in_turn([(model, training._replace(y=targets[name])) for name, model in models.items()], budget, warm)
        return self._store_models(models)

    def _refit(self, training: "Training") -> Self:
        from autopipe.steps.per_target import split_targets

        if not hasattr(self, "estimators_"):
            return super()._refit(training)
        pairs = zip(self.estimators_, split_targets(training.y, self.target_names_), strict=True)
        refitted = [model._refit(training._replace(y=column)) for model, column in pairs]
        joined = self._with_values()
        joined._store_models(dict(zip(self.target_names_, refitted, strict=True)))
        return joined

    def _check_targets(self, targets: "dict[Hashable, pd.Series]", training: "Training", budget: Budget) -> None:
        """Refuse now what would otherwise end the fit after some targets had been searched."""
        from autopipe.data.define import check_target

        if budget.seconds < _LEAST_SECONDS * len(targets):
            minutes = np.ceil(100 * _LEAST_SECONDS * len(targets) / 60) / 100
            raise ValueError(f"{len(targets):,} targets need a max_time_mins of at least {minutes:g}.")
        for name, column in targets.items():
            try:
                check_target(training._replace(y=column), self)
            except ValueError as error:
                raise ValueError(f"The target {name!r}: {error}") from error

    def _model_for(self, name: Hashable, number: int, params: State) -> Self:
        """Make one target's estimator. With `warm_start` it is a copy of the last one, and carries on its search."""
        if self.periodic_checkpoint_folder is not None:
            params = params | {"periodic_checkpoint_folder": Path(self.periodic_checkpoint_folder, f"target_{number}")}
        if self.warm_start and name in getattr(self, "target_names_", ()):
            return self.estimators_[self.target_names_.index(name)]._with_values(**params)
        return type(self)(**params)

    def _store_models(self, models: dict[Hashable, Self]) -> None:
        import pandas as pd

        from autopipe.steps.per_target import PerTarget

        self._forget_fit()
        self.target_names_: list[Hashable] = list(models)
        self.estimators_: list[Self] = list(models.values())
        first = self.estimators_[0]
        self.task_ = first.task_ if all(model.task_ == first.task_ for model in self.estimators_) else "mixed"
        self.fitted_pipeline_ = PerTarget.from_fitted([(n, model.fitted_pipeline_) for n, model in models.items()])
        used = {column for model in self.estimators_ for column in model.selected_columns_}
        self.selected_columns_: list[Hashable] = [name for name in first.column_kinds_ if name in used]
        boards = [model.leaderboard_.assign(target=[name] * len(model.leaderboard_)) for name, model in models.items()]
        self.leaderboard_ = pd.concat(boards, ignore_index=True)[["target", *first.leaderboard_]]
        self.n_features_in_ = first.n_features_in_
        if hasattr(first, "feature_names_in_"):
            self.feature_names_in_ = first.feature_names_in_

    def _predict(self, method: str, X: "Table") -> np.ndarray:
        if hasattr(self, "estimators_"):
            self._follow_estimators()
        return super()._predict(method, X)

    def _follow_estimators(self) -> None:
        """Take up any change to a target's model, such as a new threshold."""
        pipelines = [model.fitted_pipeline_ for model in self.estimators_]
        if any(ours is not theirs for ours, theirs in zip(self.fitted_pipeline_.models_, pipelines, strict=True)):
            self.fitted_pipeline_ = self.fitted_pipeline_.from_fitted(
                list(zip(self.target_names_, pipelines, strict=True))
            )

    def _models(self, row: int | str | None) -> list[tuple[Hashable, Pipeline, Summary]]:
        if not hasattr(self, "estimators_"):
            return super()._models(row)
        if row not in (None, "simplest"):
            raise ValueError(f"With several targets, export a row from one of estimators_; got row={row!r}.")
        models = zip(self.target_names_, self.estimators_, strict=True)
        return [(name, *model._model_in_row(row)) for name, model in models]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _fit_in_turn(fits: list[tuple[BaseSearch, "Training"]], budget: Budget, warm: "WarmWorkers") -> None:
    """Give each fit its share of the budget. After a Ctrl-C, the rest get just enough time for a model."""
    was_interrupted = False
    for position, (model, training) in enumerate(fits):
        n_left = len(fits) - position
        try:
            model._fit(training, model, budget.share(n_left, _KEPT_SECONDS, starts_workers=position == 0), warm)
        except KeyboardInterrupt as interrupt:
            if was_interrupted or position == 0 or isinstance(interrupt, InterruptedTwice):
                raise
            # It had no model yet, and the targets before it would be lost.
            warn("Interrupted: giving the targets that are left a few seconds. Interrupt again to give up.")
            was_interrupted = True
            budget.end_within(_SECONDS_AFTER_INTERRUPT * n_left)
            model._fit(training, model._with_values(warm_start=True), budget.share(n_left, _KEPT_SECONDS), warm)
        if model.stop_reason_ == INTERRUPTED:
            was_interrupted = True
            budget.end_within(_SECONDS_AFTER_INTERRUPT * (n_left - 1))
