"""Monotonic constraints, the additive model and the preset that is made of it."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_export_agrees, problem_of
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.neighbors import KNeighborsRegressor

from autopipe import AutoPipe, steps

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"generations": 0, "cv": 2, "random_state": 0}


def houses(n=300):
    """The price goes up and down with the area, so only a constraint makes a model monotone."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": rng.choice(list("abc"), n), "age": rng.integers(0, 30, n), "area": rng.uniform(0, 10, n)})
    price = X["area"] + 2 * np.sin(2 * X["area"]) - X["age"] / 10 + (X["town"] == "a") * np.cos(X["area"])
    return X.assign(area=X["area"].mask(X.index % 20 == 0)), price + rng.normal(0, 0.3, n) + 8


def steps_along(predict, X, column, grid):
    rows = X.iloc[np.repeat(np.arange(len(X)), len(grid))].assign(**{column: np.tile(grid, len(X))})
    return np.diff(predict(rows).reshape(len(X), len(grid)))


@pytest.mark.parametrize("include", [None, ["LGBMRegressor"], ["ExtraTreesRegressor"], ["AdditiveRegressor"]])
def test_a_regression_is_monotone_in_the_constrained_columns(include, inline):
    X, y = houses()
    size = 2 if include else 8
    model = AutoPipe(monotonic_cst={"area": 1, "age": -1}, include=include, population_size=size, **QUICK).fit(X, y)
    assert (model.leaderboard_["status"] != "failed").all() and model.score(X, y) > (
        0.3 if include == ["ExtraTreesRegressor"] else 0.8
    )
    rows = X.head(20).assign(town=["a", "new"] * 10)
    assert steps_along(model.predict, rows, "area", np.linspace(-5, 20, 200)).min() >= -1e-9
    assert steps_along(model.predict, rows, "age", np.arange(-5, 40)).max() <= 1e-9


def test_a_monotone_booster_predicts_a_quantile(inline):
    X, y = houses()
    scoring = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    model = AutoPipe(monotonic_cst={"area": 1}, scoring=scoring, include=["LGBMRegressor"], population_size=2, **QUICK)
    assert 0.85 < (y < model.fit(X, y).predict(X)).mean() < 0.98
    assert steps_along(model.predict, X.head(), "area", np.linspace(0, 10, 100)).min() >= -1e-9


@pytest.mark.parametrize("scoring", ["f1", None])
def test_the_sign_is_that_of_the_positive_class_in_the_export_and_a_refit_too(scoring, inline, tmp_path):
    X, price = houses()
    y = np.where(price > 11, "dear", "modest")
    settings = {"scoring": scoring, "pos_label": "dear", "population_size": 4}
    model = AutoPipe(monotonic_cst={"area": 1}, **settings, **QUICK).fit(X, y)
    for each in (model, model.refit(X[::2], y[::2])):
        rises = steps_along(
            lambda rows, each=each: each.predict_proba(rows)[:, 0], X.head(20), "area", np.arange(0, 10, 0.1)
        )
        assert rises.min() >= -1e-9 and rises.sum(axis=1).min() > 0.3
    assert_export_agrees(model, tmp_path, (X, y), X)
    model.to_onnx(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": {"aera": 1}}, "Did you mean 'area'"),
        ({"monotonic_cst": {"town": 1}}, "is for numbers"),
        ({"monotonic_cst": {"area": 2}}, "1, -1 or 0"),
        ({"monotonic_cst": {"area": 1}, "task": "classification"}, "two classes"),
        ({"monotonic_cst": {"area": 1}, "initial_pipelines": [KNeighborsRegressor()]}, "cannot be held"),
    ],
)
def test_constraints_that_cannot_hold_are_refused(settings, message):
    X, y = houses()
    with pytest.raises(ValueError, match=message):
        AutoPipe(**settings).fit(X, y.round() // 5 if "task" in settings else y)


def test_the_additive_model_finds_curves_levels_and_a_pair():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (1500, 4)), columns=list("abcd")).assign(e=rng.choice(["x", "y"], 1500))
    y = np.sin(3 * X["a"]) + 2 * X["b"] * X["c"] + (X["e"] == "y") + rng.normal(0, 0.1, 1500)
    table = problem_of(X, y).X
    model = steps.AdditiveRegressor(n_pairs=1).fit(table, y)
    terms = {tuple(sorted(axis.column for axis in axes)): (axes, values) for axes, values in model.terms_}
    assert [columns for columns in terms if len(columns) == 2] == [("b", "c")]
    [axis], curve = terms["a",]
    np.testing.assert_allclose(curve[:-1, 0], np.sin(3 * axis.points), atol=0.1)
    assert np.abs(terms["d",][1]).max() < 0.03
    assert np.diff(terms["e",][1][:2, 0]) == pytest.approx(1, abs=0.03)
    assert np.std(y - model.predict(table)) < 0.12


def test_the_interpretable_preset_is_one_additive_model(inline):
    X, y = houses()
    model = AutoPipe(config_dict="interpretable", population_size=5, **QUICK).fit(X, y)
    assert isinstance(model.fitted_pipeline_[-1], steps.AdditiveRegressor) and model.score(X, y) > 0.9
    assert {"town", "age", "area"} <= set(model.terms_)


def test_a_pair_of_levels_gets_target_means_out_of_fold():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 12, (3000, 3))
    y = rng.normal(size=(12, 12))[codes[:, 0], codes[:, 2]] + rng.normal(size=3000)
    table = pd.DataFrame(codes, columns=list("abc")).astype("category")
    encoder = steps.PairMeans(1)
    means = encoder.fit_transform(table, y)[:, 0]
    assert list(encoder.get_feature_names_out(list("abc"))) == ["a with c target mean"]
    assert np.corrcoef(means, y)[0, 1] > 0.6
    noise = rng.normal(size=3000)
    assert abs(np.corrcoef(encoder.fit_transform(table, noise)[:, 0], noise)[0, 1]) < 0.08
