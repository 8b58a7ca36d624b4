"""`fit(X, Y)` with a column for each of several targets."""

import pickle
import runpy
import time
from itertools import count

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import budget_seconds
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from autopipe import AutoPipe, AutoPipeClassifier, AutoPipeRegressor, GeneticSelector
from autopipe.engine.budget import Budget
from autopipe.engine.progress import Progress
from autopipe.ensemble.finishing import Finisher
from autopipe.pipelines.search import PipelineSearch

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 3)), columns=["a", "b", "c"])
NUMBERS = pd.DataFrame({"heat": 3 * X["a"] + RNG.normal(0, 0.1, 200), "cool": 100 - X["b"] + RNG.normal(0, 0.05, 200)})
LABELS = pd.DataFrame({"late": np.where(X["a"] > 0, "yes", "no"), "size": np.digitize(X["c"], [-0.5, 0.5])})
QUICK = {
    "config_dict": {
        "sklearn.linear_model.Ridge": {"alpha": [0.1, 1, 10]},
        "sklearn.linear_model.LogisticRegression": {},
    },
    "generations": 0,
    "population_size": 2,
    "cv": 3,
    "random_state": 0,
}

pytestmark = pytest.mark.filterwarnings("ignore:The columns .* each predict y")


def test_numbers_share_one_budget_with_real_workers():
    Y = pd.concat([NUMBERS.add_suffix(str(i)) for i in range(3)], axis=1)
    started = time.monotonic()
    seconds = budget_seconds(6)
    model = AutoPipeRegressor(max_time_mins=seconds / 60, n_jobs=1, config_dict=QUICK["config_dict"]).fit(X, Y)
    assert time.monotonic() - started < seconds + 3
    assert model.predict(X).shape == (200, 6)
    assert model.score(X, Y) > 0.98


@pytest.mark.parametrize(
    "container", [pd.DataFrame.copy, pd.DataFrame.to_numpy, pl.from_pandas, lambda Y: Y.values.tolist()]
)
def test_each_target_gets_the_model_that_it_would_get_alone(inline, container):
    model = AutoPipe(**QUICK).fit(X, container(NUMBERS))
    alone = [AutoPipe(**QUICK).fit(X, column).predict(X) for _, column in NUMBERS.items()]
    np.testing.assert_array_equal(model.predict(X), np.column_stack(alone))


def test_labels_keep_their_types_and_get_probabilities(inline):
    model = AutoPipeClassifier(**QUICK).fit(X, LABELS)
    assert (model.predict(X) == LABELS.to_numpy()).mean() > 0.95
    assert [probabilities.shape for probabilities in model.predict_proba(X)] == [(200, 2), (200, 3)]
    assert [classes.tolist() for classes in model.classes_] == [["no", "yes"], [0, 1, 2]]
    assert model.score(X, LABELS[["size", "late"]]) == model.score(X, LABELS) > 0.95
    model.estimators_[0].threshold_ = 0
    assert set(model.predict(X)[:, 0]) == {"yes"}


def test_mixed_targets_are_saved_exported_and_reported(inline, tmp_path):
    Y = pd.concat([NUMBERS["heat"], LABELS["late"]], axis=1)
    model = pickle.loads(pickle.dumps(AutoPipe(holdout=0.2, **QUICK).fit(X, Y)))
    assert (model.task_, model.target_names_) == ("mixed", ["heat", "late"])
    assert set(model.leaderboard_["target"]) == {"heat", "late"}
    model.export(tmp_path / "exported.py")
    retrained = runpy.run_path(tmp_path / "exported.py")["fit"](X, Y)
    assert retrained.predict(X).tolist() == model.predict(X).tolist()
    compile(model.export(row="simplest"), "simplest", "exec")
    page = model.report()
    assert "heat" in page and "late" in page


def test_each_target_resumes_from_its_own_checkpoint(inline, tmp_path):
    params = QUICK | {"periodic_checkpoint_folder": tmp_path, "warm_start": True}
    first, seen = AutoPipe(**params).fit(X, NUMBERS), []
    resumed = AutoPipe(callbacks=seen.append, **params).fit(X, NUMBERS)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["target_1", "target_2"]
    assert not seen
    np.testing.assert_array_equal(resumed.predict(X), first.predict(X))


def test_splits_from_a_generator_serve_every_target(inline):
    model = AutoPipe(**QUICK | {"cv": KFold(4).split(X)}).fit(X, NUMBERS)
    assert [len(each.cv_) for each in model.estimators_] == [4, 4]


@pytest.mark.parametrize("where", [PipelineSearch, Finisher], ids=["before a result", "in the refit"])
def test_ctrl_c_keeps_the_finished_targets_and_hurries_the_rest(inline, monkeypatch, tmp_path, where):
    name, calls = "run" if where is PipelineSearch else "finish", count(1)
    method = getattr(where, name)

    def interrupted_for_the_second_target(self):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return method(self)

    monkeypatch.setattr(where, name, interrupted_for_the_second_target)
    Y = NUMBERS.assign(third=X["c"] + NUMBERS["heat"])
    timed = []
    monkeypatch.setattr(Progress, "conclude", lambda self, *result: timed.append(self.budget.seconds < 5))
    with pytest.warns(UserWarning, match="Interrupted"):
        model = AutoPipe(periodic_checkpoint_folder=tmp_path, **QUICK).fit(X, Y)
    assert model.score(X, Y) > 0.98
    assert (timed[0], timed[2]) == (False, True)


def test_a_later_fit_with_one_target_forgets_the_several(inline):
    model = AutoPipe(**QUICK).fit(X, NUMBERS).fit(X, NUMBERS["heat"])
    assert model.predict(X).shape == (200,)
    assert not hasattr(model, "estimators_")
    assert not hasattr(model.fit(X, NUMBERS), "optimistic_score_")


@pytest.mark.parametrize(
    ("model", "Y", "message"),
    [
        (AutoPipe(), NUMBERS.assign(cool=NUMBERS["cool"].shift()), "The target 'cool': y has 1 missing"),
        (AutoPipe(), NUMBERS.assign(cool=1.5), "The target 'cool': y is 1.5 in all"),
        (AutoPipe(scoring="r2"), NUMBERS.assign(cool=LABELS["late"]), "The target 'cool'"),
        (AutoPipe(), NUMBERS.set_axis(["a", "a"], axis=1), "more than one column named 'a'"),
        (AutoPipe(), NUMBERS[::-1], "same index in another order"),
        (AutoPipe(), RNG.normal(size=(200, 150)), "150 targets need a max_time_mins of at least 2.5"),
        (AutoPipe(scoring="neg_mean_squared_log_error"), NUMBERS[["cool", "heat"]], "The target 'heat'"),
        (GeneticSelector(Ridge()), NUMBERS, "Only AutoPipe takes several targets"),
    ],
)
def test_bad_targets_are_refused_before_any_search(model, Y, message):
    seen = []
    with pytest.raises(ValueError, match=message):
        model.set_params(callbacks=seen.append).fit(X, Y)
    assert not seen


def test_the_first_target_may_wait_for_slow_workers_and_the_rest_share_what_is_left():
    now = 0.0
    budget = Budget(60, now, lambda: now)
    first = budget.share(10, 0.6, starts_workers=True)
    assert first.seconds == 6 and 20 < first.left_with_overtime < 40
    now = 15.0
    second = budget.share(9, 0.6)
    assert second.seconds == 5 and second.left_with_overtime < 8
