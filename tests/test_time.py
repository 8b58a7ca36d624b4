"""Rows in time order: the horizon, entities, and the models that follow them."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_export_agrees, problem_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyRegressor
from sklearn.preprocessing import StandardScaler

from autopipe import AutoPipe
from autopipe.engine.candidate import Candidate
from autopipe.ensemble.fitting import validation_of
from autopipe.ensemble.forecast_prior import ForecastPrior
from autopipe.ensemble.selection import EnsembleSelector
from autopipe.records import Outcome, Stage
from autopipe.steps import Forecaster, ReadTable, RecencyWeighted, SparseRidge
from autopipe.steps.history import EntityHistory
from autopipe.steps.keys import calendar_keys


def shops(seed=0, n_shops=30, n_weeks=40):
    """Each shop has a level that wanders and a trend of its own."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(rng.normal(0, 0.5, n_shops), 0.3, (n_weeks, n_shops))
    sales = rng.normal(100, 10, n_shops) + steps.cumsum(axis=0) + rng.normal(0, 0.5, (n_weeks, n_shops))
    X = pd.DataFrame(
        {
            "week": np.repeat(np.arange(n_weeks), n_shops).astype(float),
            "shop": pd.Categorical(np.tile([f"shop {i}" for i in range(n_shops)], n_weeks)),
            "sky": pd.Categorical(rng.choice(["sun", "rain", "snow"], n_shops * n_weeks)),
            "noise": rng.normal(size=n_shops * n_weeks),
        }
    )
    return X, sales.ravel()


X, Y = shops()
PAST = X["week"].to_numpy() < 30
DATED = X.assign(week=pd.Timestamp("2021-01-04") + pd.to_timedelta(X["week"] * 7, "D"))
MODELS = [
    Forecaster("week", ["shop"], horizon=10, random_state=0),
    SparseRidge(alpha=0.1, entity_trend=3.0, half_life=0.3, rounds=10, time_column="week", entities=["shop"]),
]


def rmse(predictions, y):
    return np.sqrt(np.mean((predictions - y) ** 2))


LAST_VALUE_LOSS = rmse(np.tile(Y[PAST][-30:], 10), Y[~PAST])


@pytest.mark.parametrize(("table", "horizon", "expected"), [(X, None, 12), (X, 4, 4), (DATED, "28 days", 28)])
def test_each_fold_validates_one_horizon_past_its_training_rows(table, horizon, expected):
    problem = problem_of(table, Y, time_column="week", horizon=horizon)
    assert problem.timeline.horizon == expected
    assert len(problem.folds) > 1
    weeks = X["week"].to_numpy()
    for train, test in problem.folds:
        assert weeks[test].min() - weeks[train].max() == 1
        assert weeks[test].max() - weeks[train].max() == (4 if horizon else 12)
    assert problem.folds[0][1].max() == len(Y) - 1


@pytest.mark.parametrize(
    ("table", "settings", "error", "message"),
    [
        (X, {"horizon": 3, "time_column": None}, ValueError, "needs a time_column"),
        (X, {"horizon": "3 days"}, TypeError, "must be a number"),
        (X, {"horizon": 0}, ValueError, "above zero"),
        (X, {"horizon": np.nan}, ValueError, "above zero"),
        (X, {"horizon": 35}, ValueError, "three quarters of the 39"),
        (DATED, {"horizon": 30}, TypeError, "must be a duration"),
        (DATED, {"horizon": "30"}, TypeError, "must be a duration"),
        (DATED, {"horizon": "soon"}, ValueError, "must be a duration"),
    ],
)
def test_a_bad_horizon_is_refused(table, settings, error, message):
    with pytest.raises(error, match=message):
        problem_of(table, Y, **{"time_column": "week", **settings})


@pytest.mark.parametrize("frequency", ["MS", "ME"])
@pytest.mark.parametrize(("horizon", "months"), [("1 month", 1), ("2 quarters", 6), ("1 Year", 12)])
def test_a_horizon_may_be_months_or_years(frequency, horizon, months):
    table = pd.DataFrame({"month": pd.date_range("2020-01-01", periods=50, freq=frequency)})
    problem = problem_of(table, np.sin(np.arange(50)), time_column="month", horizon=horizon)
    assert list(problem.folds[0][1]) == list(range(50 - months, 50))


def test_entities_are_the_columns_whose_past_tells_their_future():
    assert problem_of(X, Y, time_column="week").timeline.entities == ("shop",)
    numbered = X.assign(shop=X["shop"].cat.codes * 7)
    assert problem_of(numbered, Y, time_column="week").timeline.entities == ("shop",)
    assert problem_of(X, X["noise"] + X["week"], time_column="week").timeline.entities == ()


@given(st.integers(1, 39), st.floats(0, 10))
def test_history_never_sees_the_present_or_the_future(week, lag):
    is_now = X["week"].to_numpy() == week
    lags = np.full(is_now.sum(), min(lag, week - 0.5))
    changed = np.where(X["week"] >= week - lags[0], Y + 50, Y)
    honest, tempted = (EntityHistory("week", ["shop"], 10).fit(X, y).features(X[is_now], lags) for y in (Y, changed))
    np.testing.assert_array_equal(honest[0], tempted[0])
    np.testing.assert_array_equal(honest[1], tempted[1])


@pytest.mark.parametrize("model", MODELS, ids=type)
def test_a_model_of_entities_beats_their_last_values_whatever_the_batch(model):
    predictions = model.fit(X[PAST], Y[PAST]).predict(X[~PAST])
    assert rmse(predictions, Y[~PAST]) < 0.8 * LAST_VALUE_LOSS
    np.testing.assert_allclose(model.predict(X[~PAST][::-7]), predictions[::-7])
    np.testing.assert_allclose(model.predict(X[-1:]), predictions[-1:])


@pytest.mark.parametrize("model", MODELS, ids=type)
def test_a_new_entity_or_an_odd_time_gets_a_usual_value(model):
    odd = X[-4:].assign(shop=pd.Categorical(["new", None, "shop 1", "shop 1"]), week=[35, 35, np.nan, -1e9])
    assert (abs(model.fit(X[PAST], Y[PAST]).predict(odd) - 100) < 50).all()


@pytest.mark.parametrize("model", MODELS, ids=type)
def test_rows_without_weight_teach_nothing(model):
    is_bad = np.random.default_rng(0).random(PAST.sum()) < 0.1
    predictions = model.fit(X[PAST], Y[PAST] + 1000 * is_bad, 1.0 * ~is_bad).predict(X[~PAST])
    assert rmse(predictions, Y[~PAST]) < LAST_VALUE_LOSS


def test_recency_halves_the_weight_with_each_half_life():
    model = RecencyWeighted(DummyRegressor(), half_life=0.5).fit(np.zeros((3, 1)), [7, 0, 0])
    assert model.predict([[0]]) == pytest.approx(1)  # the weights are as 1, 2 and 4


def test_a_holiday_that_moves_keeps_one_key():
    days = pd.Series(pd.date_range("2018-01-01", "2020-12-31"))
    thanksgiving = days.isin(pd.to_datetime(["2018-11-22", "2019-11-28", "2020-11-26"])).to_numpy()
    memorial_day = days.isin(pd.to_datetime(["2018-05-28", "2019-05-27", "2020-05-25"])).to_numpy()
    for is_holiday in (thanksgiving, memorial_day):
        assert any(np.array_equal(key == key[is_holiday][0], is_holiday) for key in calendar_keys(days))


def test_sparse_ridge_learns_pairs_of_levels():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 8, (2, 2000))
    y = rng.normal(size=(8, 8))[a, b]
    table = ReadTable(categories=["a", "b"]).fit_transform(pd.DataFrame({"a": a, "b": b}))
    without, with_pairs = (SparseRidge(0.1, pairs).fit(table[:1500], y[:1500]) for pairs in (0, 1))
    assert without.score(table[1500:], y[1500:]) < 0.5
    assert with_pairs.score(table[1500:], y[1500:]) > 0.99


def test_a_search_forecasts_and_its_export_agrees(inline, tmp_path):
    settings = {"generations": 0, "population_size": 8, "include": ["Forecaster", "SparseRidge"], "random_state": 0}
    past = DATED[PAST].sample(frac=1, random_state=0)
    model = AutoPipe(time_column="week", horizon="70 days", **settings).fit(past, Y[past.index])
    assert (model.horizon_, model.entities_) == (70, ["shop"])
    assert set(model.leaderboard_["status"]) <= {"ok", "dropped"}
    assert rmse(model.predict(DATED[~PAST]), Y[~PAST]) < 0.8 * LAST_VALUE_LOSS
    assert_export_agrees(model, tmp_path, (past, Y[past.index]), DATED[~PAST])


def test_models_of_time_are_left_out_behind_a_preprocessor(inline):
    model = AutoPipe(time_column="week", preprocessor=StandardScaler(), generations=0, population_size=1, cv=2)
    model.set_params(include=["Ridge", "Forecaster"]).fit(X[["week", "noise"]], Y)
    assert "Forecaster" in model.operators_left_out_
    assert (model.horizon_, model.entities_) == (12, [])


@pytest.mark.filterwarnings("ignore:The columns .* predict y almost perfectly")
@pytest.mark.parametrize(
    ("name", "moves_on"), [("KernelRegressor", False), ("NetworkRegressor", False), ("Ridge", True)]
)
def test_only_a_line_is_followed_into_the_future(inline, name, moves_on):
    table = pd.DataFrame({"year": np.arange(1800.0, 2000), "noise": X["noise"][:200]})
    model = AutoPipe(time_column="year", include=[name], generations=0, population_size=1, cv=2, random_state=0)
    last, later = model.fit(table, table["year"] / 10).predict(pd.DataFrame({"year": [1999, 2099], "noise": 0}))
    assert later - last == pytest.approx(10 if moves_on else 0, abs=0.5)


@pytest.mark.filterwarnings("error")
def test_a_refit_that_forgets_early_rows_passes_its_check(inline):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"week": np.repeat(np.arange(70), 8), "shop": np.tile(list("ABCDEFGH"), 70)})
    sales = (rng.uniform(50, 150, 8) + rng.normal(0.3, 1, (70, 8)).cumsum(axis=0)).ravel()
    forgetful = {SparseRidge: {"alpha": 0.05, "half_life": 0.01}}
    model = AutoPipe(config_dict=forgetful, time_column="week", horizon=3, generations=0, population_size=1)
    assert model.fit(table, sales).leaderboard_["status"].tolist() == ["ok"]


@pytest.mark.parametrize(("level_error", "least", "most"), [(0, 0, 0.1), (1, 0.6, 1)])
def test_a_model_that_follows_time_is_favoured_as_far_as_the_error_is_one_of_level(level_error, least, most):
    problem, rng = problem_of(X, Y, time_column="week"), np.random.default_rng(0)
    errors = [level_error + rng.normal(size=len(test)) for _, test in problem.folds]
    blind, follower = Candidate("blind", 0), Candidate("follower", 0)
    for candidate, scale in {blind: 1, follower: 1.1}.items():
        for split, (_, test) in enumerate(problem.folds):
            candidate.add(
                Stage(split), Outcome("ok", 0.0, predictions=(problem.y_true[test] + scale * errors[split])[:, None])
            )
    prior = ForecastPrior(problem, lambda candidate: candidate is follower)
    weights = EnsembleSelector(validation_of(problem), 5, lambda candidate: True, prior)([blind, follower], bool)
    assert least <= weights.get(follower, 0) <= most


def test_a_forecast_and_its_refit_keep_a_model_that_follows_time(inline):
    """The level rises just as the folds' line expects, by luck, and so the plain line has the lower loss."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": np.arange(200.0)})
    y = table["day"] / 50 + np.sin(table["day"] / 12) + rng.normal(0, 0.1, 200)
    config = {"sklearn.linear_model.Ridge": {}, "autopipe.steps.SparseRidge": {"half_life": [0.1]}}
    model = AutoPipe(config_dict=config, time_column="day", generations=0, population_size=2, max_operators=1)
    for each in (model.fit(table, y), model.refit(table, y)):
        board = each.leaderboard_.set_index(each.leaderboard_["pipeline"].str.partition("(")[0])
        assert board["optimistic_score"].idxmax() == "Ridge"
        assert board.loc["SparseRidge", "weight"] > 0.4
