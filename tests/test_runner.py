"""What a user gets when time runs out. Real models are fitted, on a made-up clock and pool."""

from collections import Counter
from dataclasses import replace
from math import inf

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from autopipe import AutoPipe, base
from autopipe.engine.budget import Budget
from autopipe.engine.context import FitContext
from autopipe.execution import Finished
from autopipe.records import Outcome

X, Y = make_friedman1(300, random_state=0)
# The linear model starts first, and the tree is the better of the two.
CONFIG = {
    "sklearn.linear_model.Ridge": {"alpha": {"log": [1e3, 1e4]}, "@cost": (1e-3, 1, 1, 0)},
    "sklearn.tree.DecisionTreeRegressor": {"min_samples_leaf": {"log": [1, 60], "start": 60}, "@cost": (1, 1, 1, 0)},
}


class FakePool:
    """One worker, whose calls take `duration(kind, model's name)` on its own clock, or end at their limit.

    A call fails if that is None.
    """

    size = cores_per_machine = ready = 1
    start_seconds = restart_seconds = 0.0
    memory_limit = inf

    def __init__(self, duration):
        self.duration, self.now, self.log, self.ended = duration, 0.0, [], []

    def opened(self, shared):
        self.shared = shared
        return self

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    @property
    def idle(self):
        return not self.ended

    @property
    def running(self):
        return [finished.ticket for finished in self.ended]

    def submit(self, job, function, arguments, seconds):
        name = type(arguments[0][-1]).__name__
        self.log.append((self.now, job.kind, name))
        if (duration := self.duration(job.kind, name)) is None:
            self.ended.append(Finished(job, "failed", 0.5, error="It was told to fail."))
            return
        if duration > seconds:
            self.ended.append(Finished(job, "timed_out", seconds, error="Killed at the time limit."))
            return
        value = function(self.shared, *arguments)
        is_outcome = isinstance(value, Outcome)
        timed = replace(value if is_outcome else value[0], seconds=duration, preparing=0)
        self.ended.append(Finished(job, "ok", duration, timed if is_outcome else (timed, value[1])))

    def wait(self):
        ended, self.ended = self.ended, []
        self.now += sum(finished.seconds for finished in ended) or 0.05
        return ended

    def hurry(self, tickets, seconds):
        pass

    def expect_workers(self, seconds):
        pass


@pytest.fixture
def fit(monkeypatch):
    def fit(duration, data=(X, Y), **params):
        pool = FakePool(duration)
        monkeypatch.setattr(base, "Budget", lambda seconds, started: Budget(seconds, 0.0, lambda: pool.now))
        monkeypatch.setattr(FitContext, "open_pool", lambda self, evaluators, modules: pool.opened(evaluators))
        params = {"config_dict": CONFIG, "max_operators": 1, "ensemble_size": 1, "cv": 2, "random_state": 0} | params
        model = AutoPipe(**params).fit(*data)
        assert pool.now <= 63
        return model, pool

    return fit


def last_step(model):
    return type(model.fitted_pipeline_[-1]).__name__


def test_the_best_is_refitted_as_the_budget_ends(fit):
    model, pool = fit(lambda kind, name: 1.0)
    assert pool.log[-1][1:] == ("refit", "DecisionTreeRegressor")
    assert 55 < pool.now <= 60
    assert model.optimistic_score_ == model.leaderboard_["optimistic_score"].max()


def test_a_refit_that_is_late_gives_way_to_the_next_best(fit):
    with pytest.warns(UserWarning, match="could not be refitted, so the next best takes over"):
        model, _ = fit(lambda kind, name: inf if (kind, name) == ("refit", "DecisionTreeRegressor") else 0.3)
    assert last_step(model) == "Ridge"
    assert model.leaderboard_["error"].str.startswith("In the refit").any()


def test_the_fallback_serves_if_no_pipeline_finishes_its_folds(fit):
    durations = iter([1.5, 0.5])  # one fold, and the fallback
    with pytest.warns(UserWarning, match="the model is the first that worked, Ridge"):
        model, pool = fit(lambda kind, name: next(durations, inf))
    assert [kind for _, kind, _ in pool.log[:3]] == ["evaluation", "refit", "evaluation"]
    assert np.corrcoef(model.predict(X), Y)[0, 1] > 0.8


def test_the_fallback_serves_if_every_later_refit_hangs(fit):
    refits = iter([0.5])
    with pytest.warns(UserWarning, match="could not be refitted|the first that worked") as caught:
        model, _ = fit(lambda kind, name: next(refits, inf) if kind == "refit" else 1.0)
    assert "the first that worked" in str(caught[-1].message)
    assert last_step(model) == "Ridge"


def test_a_best_that_is_too_slow_to_refit_gets_the_rows_that_there_is_time_for(fit):
    data = make_friedman1(8000, random_state=0)
    with pytest.warns(UserWarning, match="cut short"):
        model, _ = fit(
            lambda kind, name: 0.5 if kind == "refit" else 20.0, data, max_eval_time_mins=1, include=["Ridge"]
        )
    assert model._summary.members[0].plan.rows == 1000


def test_the_baseline_serves_if_nothing_finishes(fit):
    with pytest.warns(UserWarning, match="IGNORES X"):
        model, _ = fit(lambda kind, name: inf)
    assert model.predict(X[:2]) == pytest.approx([Y.mean()] * 2)


def slow_tree(later_refit_seconds):
    """The tree is slow to evaluate, so much time is kept for its refit, which is then quick.

    Until that has happened, no linear model but the first works.
    """
    calls = Counter()

    def duration(kind, name):
        calls[kind, name] += 1
        is_after_the_refit = calls["refit", "DecisionTreeRegressor"] > 0
        if name == "DecisionTreeRegressor":
            return 0.1 if kind == "refit" else 5.0
        if not is_after_the_refit:
            return 0.1 if calls[kind, name] <= 2 else None
        return later_refit_seconds if kind == "refit" else 0.1

    return duration


WIDER = CONFIG | {"sklearn.linear_model.Ridge": {"alpha": {"log": [1, 1e3], "start": 1e3}, "@cost": (1e-3, 1, 1, 0)}}


def test_the_search_goes_on_after_an_early_refit_and_finds_better(fit):
    model, pool = fit(slow_tree(0.1), config_dict=WIDER)
    [_, (early, _), (late, last)] = [(now, name) for now, kind, name in pool.log if kind == "refit"]
    assert early < 50 < 58 < late < 60
    assert last == last_step(model) == "Ridge"
    assert model.optimistic_score_ == model.leaderboard_["optimistic_score"].max()


def test_the_early_refit_stays_if_a_later_one_is_late(fit):
    with pytest.warns(UserWarning, match="could not be refitted"):
        model, _ = fit(slow_tree(inf), config_dict=WIDER)
    assert last_step(model) == "DecisionTreeRegressor"
    assert not model._summary.settled_for_less


def test_a_callback_ends_the_search_for_good(fit):
    model, pool = fit(lambda kind, name: 1.0, callbacks=lambda record: "Tree" in record.pipeline)
    assert model.stop_reason_ == "a callback asked for it"
    assert pool.now < 10


def test_a_long_portfolio_leaves_time_for_offspring_and_gives_each_family_a_start(fit):
    trees = [{"DecisionTreeRegressor": {"min_samples_leaf": n}, "@gain": 1e6} for n in range(60, 20, -1)]
    model, _ = fit(lambda kind, name: 1.0, config_dict=CONFIG | {"@starts": [*trees, {"Ridge": {}, "@gain": 1e-6}]})
    board = model.leaderboard_
    assert board["pipeline"].str.startswith("Ridge").any()
    assert 24 < board["elapsed"][board["generation"] > 0].min() < 45
