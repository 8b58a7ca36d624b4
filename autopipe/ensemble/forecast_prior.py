"""In a forecast, favour the models that follow an entity's level, as far as the folds cannot judge a level.

All rows of a stretch of time share one error in their level, so the folds hold only a few independent ones.
Among many models, some that know nothing of time get those few right by luck, and fail later.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from math import sqrt

import numpy as np

from autopipe.data.problem import Problem
from autopipe.engine.candidate import Candidate
from autopipe.engine.genome import BaseBuilder
from autopipe.engine.validation import Validation
from autopipe.records import FitPlan

_STRETCHES = 4  # in each fold
_STRENGTH = 2.0  # a model that ignores time has its loss raised by so many times the level's share of the error


@dataclass(frozen=True)
class ForecastPrior:
    """Puts a doubt on each model that does not follow time. The ensemble pays the square of their weighted sum."""

    problem: Problem
    follows_time: Callable[[Candidate], bool]

    @classmethod
    def of(cls, problem: Problem, builder: BaseBuilder) -> "ForecastPrior":
        is_forecast = "time" in problem.profile.meta_features and not problem.task.has_classes

        @cache
        def follows_time(candidate: Candidate) -> bool:
            if not is_forecast:
                return False
            settings = builder.build(candidate.genome, FitPlan())[-1].get_params()
            return any(name.endswith("time_column") for name in settings)

        return cls(problem, follows_time)

    def doubts(self, values: Mapping[Candidate, np.ndarray], validation: Validation) -> dict[Candidate, float]:
        """Give each candidate's doubt, or none at all unless some follow time."""
        if not any(map(self.follows_time, values)):
            return {}
        losses = {candidate: validation.rows().mean_loss(its_values) for candidate, its_values in values.items()}
        share = self._share_of_level(min(losses, key=losses.__getitem__))
        return {c: sqrt(_STRENGTH * share * max(loss, 0)) for c, loss in losses.items() if not self.follows_time(c)}

    def _share_of_level(self, candidate: Candidate) -> float:
        """Give the share of its squared error that whole stretches of time have in common."""
        common = total = 0.0
        for predictions, (_, rows) in zip(candidate.predictions, self.problem.folds, strict=True):
            y_true, weights = self.problem.y_true_and_weights(rows)
            errors = np.ravel(predictions) - y_true
            total += weights @ errors**2
            for stretch in np.array_split(np.arange(len(rows)), _STRETCHES):
                common += (weights[stretch] @ errors[stretch]) ** 2 / (weights[stretch].sum() or 1)
        return common / total if total else 0.0
