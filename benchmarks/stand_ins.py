"""A real search whose folds get made-up answers at once, so that only its own work takes time."""

import time
from unittest.mock import patch

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.linear_model import HuberRegressor

from autopipe import AutoPipe, GeneticSelector
from autopipe.engine.context import FitContext
from autopipe.engine.search import Trial
from autopipe.execution import Finished, InlinePool
from autopipe.records import Outcome


class AnsweringPool(InlinePool):
    """Each candidate gets an error of its own. The selector's ranking and the refit are real."""

    seconds = 0.0

    def submit(self, ticket, function, arguments, seconds) -> None:
        started = time.perf_counter()
        if ticket.kind == "evaluation":
            self._finished.append(Finished(ticket, "ok", 0.01, self._answer(*ticket.on_end.args)))
        else:
            super().submit(ticket, function, arguments, seconds)
        AnsweringPool.seconds += time.perf_counter() - started

    def _answer(self, trial: Trial) -> Outcome:
        problem, rng = self._shared[0].problem, np.random.default_rng(trial.candidate.number)
        y = problem.y[problem.folds[trial.stage.split][1]]
        shared = np.random.default_rng(trial.stage.split).normal(size=len(y))
        errors = rng.uniform(1, 1.2) * (shared + rng.normal(0, 0.2, (5, len(y)))[trial.stage.split])
        return Outcome("ok", 0.01, -np.mean(errors**2), (y + errors)[:, None])


def search_without_fits(kind: str, records: int):
    """The fitted estimator, and the seconds of its own work between one record and the next, checkpoints included."""
    moments = []

    def note(record) -> bool:
        moments.append(time.perf_counter() - AnsweringPool.seconds)
        return len(moments) >= records

    settings = {"max_time_mins": 60, "cv": 5, "callbacks": note, "periodic_checkpoint_folder": "run", "random_state": 0}
    model = AutoPipe(**settings) if kind == "pipeline" else GeneticSelector(HuberRegressor(), **settings)
    with patch.object(FitContext, "open_pool", lambda self, evaluators, modules: AnsweringPool(evaluators)):
        model.fit(*make_friedman1(1000, 20 if kind == "pipeline" else 200, random_state=0))
    return model, np.diff(moments).tolist()
