"""Predictions stay sane on rows that are unlike the training rows."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_export_agrees, beside_noise
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from autopipe import AutoPipe, GeneticSelector
from autopipe.steps.guards import target_range

pytestmark = [pytest.mark.usefixtures("inline"), pytest.mark.filterwarnings("ignore:The columns")]

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.uniform(0, 10, 300), "b": RNG.uniform(0, 10, 300)})
QUICK = {"generations": 0, "population_size": 2, "cv": 3, "random_state": 0}


def around(model, kind, **settings):
    if kind == "masks":
        return GeneticSelector(model, **QUICK | settings)
    config = {type(model): {name: [value] for name, value in model.get_params().items() if name != "random_state"}}
    return AutoPipe(config_dict=config, max_operators=1, **QUICK | settings)


both = pytest.mark.parametrize("kind", ["pipelines", "masks"])


@both
def test_a_line_extrapolates_modestly_and_a_wild_cell_no_further(kind):
    model = around(LinearRegression(), kind, target_bounds=None).fit(X, 2 * X["a"] + X["b"])
    predicted = model.predict(pd.DataFrame({"a": [13, -3, 9999, -999], "b": 5}))
    np.testing.assert_allclose(predicted, [31, -1, 35, -5], atol=0.3)


@both
def test_columns_that_cancel_out_cannot_carry_a_prediction_far_from_the_targets_range(kind):
    twins = X.assign(b=X["a"] + RNG.normal(0, 1e-3, 300))
    y = 1000 * (twins["b"] - twins["a"])
    [predicted] = around(LinearRegression(), kind).fit(twins, y).predict(twins[:1].assign(b=9999))
    assert predicted == pytest.approx(y.max() + np.ptp(y) / 2)


@both
@pytest.mark.parametrize("time", [np.arange(1700, 2000), pd.date_range("2020", periods=300, freq="90D")])
def test_time_goes_on_as_a_trend(kind, time):
    table, y = beside_noise(time), np.arange(300) + RNG.normal(size=300)
    model = around(LinearRegression(), kind, time_column="c").fit(table[:120], y[:120])
    np.testing.assert_allclose(model.predict(table[120:]), y[120:], atol=12)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([-2, 2], (-4, 4)),
        ([0, 10], (0, 15)),
        ([4, 20], (2, 28)),
        ([-10, 0], (-15, 0)),
        ([0, 0.9], (0, 1)),
        ([1000, 1010], (995, 1015)),
    ],
)
def test_the_range_keeps_the_targets_sign_and_shares_below_one(y, expected):
    assert target_range(y, "auto", trend=False) == expected


@both
def test_the_bounds_are_kept_shown_exported_and_can_be_switched_off(kind, tmp_path, capsys):
    y = np.maximum(X["a"] - 5, 0)
    model = around(LinearRegression(), kind, verbosity=1).fit(X, y)
    assert (model.predict(X).min(), model.target_bounds_) == (0, (0, pytest.approx(1.5 * y.max())))
    assert "Predictions stay between 0 and 7." in capsys.readouterr().out
    assert_export_agrees(model, tmp_path, (X, y), X)
    assert clone(model).set_params(target_bounds=(-0.1, None)).fit(X, y).predict(X).min() == -0.1
    assert model.set_params(target_bounds=None).fit(X, y).predict(X).min() < -0.5
    with pytest.raises(ValueError, match="does not hold y"):
        model.set_params(target_bounds=(0, 1)).fit(X, y)


@pytest.mark.parametrize("scoring", ["neg_mean_squared_log_error", "neg_mean_poisson_deviance"])
def test_no_candidate_fails_a_log_or_deviance_metric(searcher, scoring):
    counts = np.random.default_rng(0).poisson(np.exp(X["a"] / 2 - 2))
    assert set(searcher.set_params(scoring=scoring).fit(X, counts).leaderboard_["status"]) <= {"ok", "dropped"}
    assert np.isfinite(searcher.score(X, counts))


@both
@pytest.mark.parametrize("model", [DecisionTreeRegressor(max_depth=2), Ridge()])
def test_a_new_category_gets_the_mean_and_no_levels_own_value(kind, model):
    town = np.repeat(["Lyon", "Graz", "Cork"], [150, 90, 60])
    y = pd.Series(town).map({"Lyon": 0, "Graz": 100, "Cork": 30}) + RNG.normal(0, 0.1, 300)
    model = around(model, kind).fit(beside_noise(town), y)
    new = beside_noise(["Oslo", None, "Graz"])
    np.testing.assert_allclose(model.predict(new), [y.mean(), y.mean(), 100], atol=1.5)
    np.testing.assert_allclose(model.predict(new[1:2]), model.predict(new)[1])


@both
def test_a_new_category_gets_the_classes_shares(kind, tmp_path):
    town = np.repeat(["Lyon", "Graz", "Cork"], [120, 90, 90])
    table, y = beside_noise(town), (town != "Lyon") ^ (np.arange(300) % 50 == 0)
    model = around(DecisionTreeClassifier(max_depth=1), kind).fit(table, y)
    new = beside_noise(["Oslo", "Lyon"])
    np.testing.assert_allclose(model.predict_proba(new)[:, 1], [0.6, 0], atol=0.03)
    assert model.predict(new).tolist() == [True, False]
    assert_export_agrees(model, tmp_path, (table, y), new)


@pytest.mark.parametrize("model", [DecisionTreeRegressor(max_depth=3), Ridge()])
def test_a_new_category_is_like_the_levels_that_were_new_out_of_fold(model):
    buyer = np.array([*(f"regular {i % 5}" for i in range(400)), *(f"{RNG.integers(1e9):x}" for _ in range(100))])
    y = 50 * (np.arange(500) >= 400) + RNG.normal(size=500)
    search = around(model, "pipelines", column_kinds={"c": "category"}).fit(beside_noise(buyer), y)
    assert search.predict(beside_noise(["3fa9c1d2"]))[0] == pytest.approx(50, abs=5)


def test_a_single_classifier_is_not_certain_after_folds_without_a_mistake(tmp_path):
    flowers, species = (part[:100] for part in load_iris(return_X_y=True))
    model = around(DecisionTreeClassifier(), "pipelines", ensemble_size=1).fit(flowers, species)
    assert 1e-6 < model.predict_proba(flowers).min() < 1e-2
    assert isinstance(model.fitted_pipeline_[-1], DecisionTreeClassifier)
    assert_export_agrees(model, tmp_path, (flowers, species), flowers)


class BreaksOnEveryRow(LinearRegression):
    """It loses a column when it gets more rows than a fold has."""

    def fit(self, X, y):
        super().fit(X, y)
        self.coef_[0] *= len(y) < 300 or X.shape[1] < 2
        return self


def test_a_refit_that_is_clearly_worse_than_its_folds_is_replaced():
    y = X["a"] + X["b"] / 9 + RNG.normal(0, 0.1, 300)
    pipelines = AutoPipe(config_dict={BreaksOnEveryRow: {}, Ridge: {"alpha": [30]}}, template="Regressor", **QUICK)
    for model in (pipelines, GeneticSelector(BreaksOnEveryRow(), **QUICK | {"population_size": 3})):
        with pytest.warns(UserWarning, match="next best takes over. Its loss on its own training rows"):
            assert model.fit(X, y).score(X, y) > 0.9


@both
def test_rows_that_weigh_nothing_do_not_set_the_bounds(kind, tmp_path):
    is_placeholder = np.arange(300) < 3
    training = X, np.where(is_placeholder, -9999, np.maximum(X["a"] - 5, 0)), 1.0 - is_placeholder
    model = around(LinearRegression(), kind).fit(*training)
    assert model.target_bounds_ == (0, pytest.approx(7.5, abs=0.2))
    assert_export_agrees(model, tmp_path, training, X)
