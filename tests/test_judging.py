"""Evaluating and explaining a fitted model, its intervals, and drift."""

import pickle
from itertools import permutations

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse
from scipy.special import logit
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeRegressor
from stored.write_0_3_0 import FOLDER, ROWS, table, target
from test_stored import needs_the_same_libraries

from autopipe import AutoPipe, GeneticSelector, plots
from autopipe.inspection.predictor import mixed
from autopipe.inspection.screening import grouped
from autopipe.inspection.shapley import shapley_values
from autopipe.inspection.synthetic import synthetic_rows
from autopipe.inspection.terms import additive_model
from autopipe.steps import Forecaster, ReadTable, ScaledTarget
from autopipe.steps.additive import AdditiveClassifier, AdditiveRegressor
from autopipe.tpot import TPOTClassifier

pytestmark = pytest.mark.usefixtures("inline")

ONE = {"generations": 0, "population_size": 1, "cv": 3, "random_state": 0, "max_operators": 1}
LINEAR = {"config_dict": {Ridge: {}, LogisticRegression: {}}, **ONE}


def houses(n_rows, seed=0):
    """A table, each column's true share, and a target whose noise grows with `risk`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "area": rng.normal(100, 20, n_rows),
            "risk": rng.random(n_rows),
            "town": rng.choice(["Ely", "Hull", "York"], n_rows, p=[0.5, 0.3, 0.2]),
            "agent": [f"agent {i}" for i in rng.integers(0, 100, n_rows)],
            "country": "UK",
        }
    )
    shares = pd.DataFrame({"area": (X["area"] - 100) / 4, "town": 10 * ((X["town"] == "York") - 0.2)})
    return X, shares, 50 + shares.sum(axis=1) + rng.normal(size=n_rows) * (0.2 + 2 * X["risk"])


X, _, Y = houses(1200)
NEW, NEW_SHARES, NEW_Y = houses(2000, seed=1)


def saved(model):
    return pickle.loads(pickle.dumps(model))


@pytest.fixture
def regressor():
    return AutoPipe(**LINEAR).fit(X, Y)


def test_explanations_are_the_true_shares_and_sum_to_the_prediction(regressor):
    rows = NEW.iloc[100:140]
    explained = regressor.explain(rows)
    assert list(explained.columns) == [*X.columns, "base_value"] and explained.index.equals(rows.index)
    np.testing.assert_allclose(explained.sum(axis=1), regressor.predict(rows))
    np.testing.assert_allclose(explained[["area", "town"]], NEW_SHARES.loc[rows.index], atol=0.5)
    assert not explained["country"].any()
    pd.testing.assert_frame_equal(saved(regressor).explain(rows.iloc[3:5]), explained.iloc[3:5])


def test_explanations_convert_for_shap(regressor):
    pytest.importorskip("shap")
    explained = regressor.explain(NEW[:3])
    converted = explained.to_shap(NEW[:3].iloc[:, ::-1])
    assert converted[1].data[2] == NEW["town"][1] and converted.feature_names == list(X.columns)
    np.testing.assert_allclose(converted.values.sum(axis=1) + converted.base_values, regressor.predict(NEW[:3]))


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_shapley_values_are_exact_for_pairs_of_columns(seed):
    rng = np.random.default_rng(seed)
    background, rows = (pd.DataFrame(rng.integers(0, 3, (n, 4)).astype(float)) for n in (3, 2))
    weights = rng.normal(size=(4, 4))

    def predict(table):
        values = np.asarray(table)
        return (values @ weights * values).sum(axis=1, keepdims=True)

    expected = np.zeros(rows.shape)
    for order in permutations(range(4)):
        for position, row in enumerate(rows.to_numpy()):
            walk = background.to_numpy(copy=True)
            for column in order:
                before = predict(walk).mean()
                walk[:, column] = row[column]
                expected[position, column] += (predict(walk).mean() - before) / 24
    shares, base_values = shapley_values(predict, rows, np.zeros(2, dtype=int), background, background)
    np.testing.assert_allclose(shares, expected, atol=1e-9)
    np.testing.assert_allclose(base_values, predict(background).mean(), atol=1e-9)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(6, 40))
def test_sparse_and_dense_rows_mix_alike_in_groups(seed, n_columns):
    rng = np.random.default_rng(seed)
    pool, strengths = rng.integers(0, 3, (4, n_columns)).astype(float), rng.random(n_columns)
    group_of = grouped(strengths, 5)
    assert group_of.max() < 5 and np.flatnonzero(group_of == 0).tolist() == [strengths.argmax()]
    recipe = rng.integers(4, size=7), rng.integers(4, size=7), rng.random((7, 5)) < 0.5, group_of
    dense = mixed(pd.DataFrame(pool).astype({1: int}), *recipe)
    np.testing.assert_array_equal(mixed(sparse.csr_matrix(pool), *recipe).toarray(), dense)


def test_classes_are_explained_by_their_probabilities():
    grades = pd.qcut(Y, 3, labels=["low", "mid", "top"]).astype(str)
    model, rows = AutoPipe(**LINEAR).fit(X, grades), NEW[:6].assign(town=["Rome", *NEW["town"][1:6]])
    np.testing.assert_allclose(model.explain(rows).sum(axis=1), model.predict_proba(rows).max(axis=1))
    np.testing.assert_allclose(model.explain(rows, "mid").sum(axis=1), model.predict_proba(rows)[:, 1], atol=1e-12)
    with pytest.raises(ValueError, match="Did you mean 'mid'"):
        model.explain(rows, "midd")
    with pytest.raises(ValueError, match="needs a regression"):
        model.predict_interval(rows)


def test_a_random_column_that_a_model_memorizes_gets_no_importance():
    model = AutoPipe(config_dict={DecisionTreeRegressor: {}}, **ONE).fit(X, Y)
    importances = saved(model).feature_importances_
    assert importances.index.tolist() == list(X.columns) and importances.sum() == pytest.approx(1)
    assert importances["agent"] < 0.01 and min(importances["area"], importances["town"]) > 0.25
    assert model.explain(X[:20])["agent"].abs().mean() > 0.02


def test_evaluate_agrees_with_scikit_learn(regressor):
    labels, true = (np.where(y > 56, "dear", "fair") for y in (Y, NEW_Y))
    weights, is_dear = np.random.default_rng(0).integers(0, 4, len(NEW)), true == "dear"
    model = AutoPipe(scoring="jaccard", pos_label="dear", **LINEAR).fit(X, labels)
    model.threshold_ = 0.7
    scores, said = model.predict_proba(NEW)[:, 0], model.predict(NEW) == "dear"
    scorers = {"roc_auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
    expected = {name: f(is_dear, scores, sample_weight=weights) for name, f in scorers.items()}
    expected |= {"log_loss": metrics.log_loss(is_dear, scores, sample_weight=weights)}
    expected |= {"brier": metrics.brier_score_loss(is_dear, scores, sample_weight=weights)}
    for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "jaccard"):
        expected[name] = getattr(metrics, f"{name}_score")(is_dear, said, sample_weight=weights)
    judged = model.evaluate(NEW, true, weights)
    assert judged["value"].to_dict() == pytest.approx(expected)
    assert ((judged["lower"] < judged["value"]) & (judged["value"] < judged["upper"])).all()
    assert judged["baseline"][["roc_auc", "recall"]].tolist() == [0.5, 0]
    with pytest.raises(ValueError, match="never saw: \\['odd'\\]"):
        model.evaluate(NEW[:2], ["odd", "dear"])

    judged, errors = regressor.evaluate(NEW, NEW_Y), (regressor.predict(NEW) - NEW_Y).abs()
    assert judged.loc["mae", ["lower", "upper"]].tolist() == pytest.approx(
        [errors.mean() - 1.96 * errors.sem(), errors.mean() + 1.96 * errors.sem()], abs=0.5 * errors.sem()
    )
    assert judged["baseline"]["rmse"] == pytest.approx(metrics.root_mean_squared_error(NEW_Y, 0 * NEW_Y + Y.mean()))


def test_evaluate_follows_a_models_own_threshold():
    model = GeneticSelector(FixedThresholdClassifier(LogisticRegression(), threshold=0.9), generations=0, cv=2)
    model.fit(X[["area", "risk"]], Y > 50)
    assert model.evaluate(NEW, NEW_Y > 50)["value"]["accuracy"] == pytest.approx(model.score(NEW, NEW_Y > 50))


def test_made_up_rows_that_a_preprocessor_refuses_do_not_stop_a_report():
    rows = X[["area"]].assign(code=X.index.astype(str))[:60]
    model = AutoPipe(preprocessor=FunctionTransformer(np.float64), **LINEAR).fit(rows, Y[:60])
    with pytest.raises(ValueError, match="your own steps refuse"):
        model.explain(rows)
    assert "your own steps refuse" in model.report()


def test_copies_in_one_group_do_not_narrow_an_interval(regressor):
    rows = np.tile(np.arange(100), 9)
    alone, copied = (
        regressor.evaluate(NEW[:100], NEW_Y[:100]),
        regressor.evaluate(NEW.iloc[rows], NEW_Y[rows], groups=rows),
    )
    pd.testing.assert_frame_equal(alone, copied)


def test_out_of_fold_and_holdout_predictions_are_by_the_given_rows():
    dated = X.assign(day=np.random.default_rng(0).permutation(len(X)))
    model = saved(AutoPipe(holdout=0.2, time_column="day", **LINEAR).fit(dated, Y))
    held = model.holdout_predictions_["prediction"]
    assert dated["day"][held.index].min() == 960 > dated["day"][model.oof_predictions_.index].max()
    assert -metrics.mean_squared_error(Y[held.index], held) == pytest.approx(model.holdout_score_)

    model = GeneticSelector(LogisticRegression(), generations=0, cv=3, random_state=0).fit(X[["area", "risk"]], Y > 50)
    expected = cross_val_predict(model.fitted_pipeline_, X, Y > 50, cv=model.cv_, method="predict_proba")
    np.testing.assert_allclose(model.oof_predictions_[["p(False)", "p(True)"]], expected)
    assert model.holdout_predictions_ is None


def test_intervals_cover_and_are_wider_where_the_noise_is(regressor):
    ends = saved(regressor).predict_interval(NEW)
    is_covered, widths, is_risky = NEW_Y.between(*ends.to_numpy().T), ends["upper"] - ends["lower"], NEW["risk"] > 0.5
    assert 0.87 < is_covered.mean() < 0.94 and is_covered[is_risky].mean() > 0.85
    assert widths[is_risky].mean() > 1.5 * widths[~is_risky].mean()
    assert NEW_Y.between(*regressor.predict_interval(NEW, 0.5).to_numpy().T).mean() == pytest.approx(0.5, abs=0.06)
    with pytest.raises(ValueError, match="between 0 and 1"):
        regressor.predict_interval(NEW, 90)
    with pytest.warns(UserWarning, match="too few for coverage"):
        regressor.predict_interval(NEW, 0.9999)


@pytest.mark.filterwarnings("ignore:Unlike in training")
def test_new_groups_are_covered_and_are_no_drift():
    def patients(seed):
        rng, ids = np.random.default_rng(seed), np.repeat(np.arange(60), 15)
        table = pd.DataFrame({"patient": [f"p{seed}x{i}" for i in ids], "height": rng.normal(size=60)[ids]})
        return table.assign(dose=rng.random(len(ids))), rng.normal(0, 3, 60)[ids] + rng.normal(0, 0.3, len(ids)), ids

    rows, y, ids = patients(0)
    model = AutoPipe(config_dict={DecisionTreeRegressor: {}}, **ONE).fit(rows, y, groups=ids)
    later = [patients(seed) for seed in range(1, 9)]
    assert np.mean([pd.Series(y).between(*model.predict_interval(rows).to_numpy().T) for rows, y, _ in later]) > 0.85
    assert not any(model.check_drift(rows)["drifted"].any() for rows, _, _ in later)


def test_drift_is_quiet_at_any_size_and_names_each_change(regressor):
    model = saved(regressor)
    for n_rows in (1, 10, 200, 50_000):
        assert model.check_drift(houses(n_rows, seed=2)[0])["reason"].tolist() == [""] * 4
    rows = NEW[:200]
    changes = {
        "times as large: has the unit changed?": rows.assign(area=rows["area"] * 10.76),
        "Most values lie from": rows.assign(area=rows["area"] + 10),
        "outside the training range": rows.assign(risk=rows["risk"].mask(rows.index < 12, 999)),
        "100% of the values are missing": rows.assign(risk=np.nan),
        "The column is absent": rows.drop(columns="agent"),
        "10% of the values are new levels, such as 'Rome'": rows.assign(
            town=rows["town"].mask(rows.index < 20, "Rome")
        ),
        "'Hull' is": rows.assign(town=rows["town"].replace("York", "Hull").mask(rows.index < 60, "Hull")),
    }
    for words, changed in changes.items():
        [reason] = model.check_drift(changed).query("drifted")["reason"]
        assert words in reason


@pytest.mark.parametrize("start", [pd.Timestamp("2020-01-01"), 1000])
def test_time_may_move_on(start):
    def dated(rows, first):
        steps = first + np.arange(len(rows))
        return rows.assign(when=start + (steps if start == 1000 else pd.to_timedelta(steps, unit="D")))

    model = AutoPipe(time_column="when", **LINEAR).fit(dated(X, 0), Y)
    assert not model.check_drift(dated(NEW, len(X)))["drifted"].any()
    assert "before the first in training" in model.check_drift(dated(NEW, -900))["reason"]["when"]


def test_intervals_widen_as_forecasts_go_stale():
    rng = np.random.default_rng(0)
    shops = pd.DataFrame([(day, f"shop {i}") for day in range(40) for i in range(40)], columns=["day", "shop"])
    sales = pd.Series(rng.normal(size=(40, 40)).cumsum(axis=0).ravel())
    past = shops["day"] < 30
    model = AutoPipe(config_dict={Forecaster: {"rounds": [0]}}, time_column="day", horizon=6, **ONE)
    ends = model.fit(shops[past], sales[past]).predict_interval(shops[~past])
    widths = (ends["upper"] - ends["lower"]).groupby(shops["day"]).mean()
    assert widths.is_monotonic_increasing and widths[39] > 1.5 * widths[30]
    assert sales[~past].between(ends["lower"], ends["upper"]).mean() > 0.8


@pytest.mark.filterwarnings("ignore:Unlike in training")
def test_a_saved_model_keeps_no_text_and_makes_up_rows_of_every_kind(searcher, raw):
    rows, y = raw
    stored = pickle.dumps(searcher.fit(rows, y))
    assert not any(note.encode() in stored for note in rows["note"])
    model = pickle.loads(stored)
    made_up = synthetic_rows(model, 300)
    assert model.predict(made_up).mean() == pytest.approx(y.mean(), abs=0.3)
    assert made_up["size"].isna().mean() == pytest.approx(rows["size"].isna().mean(), abs=0.01)
    np.testing.assert_allclose(model.explain(rows[:3]).sum(axis=1), model.predict(rows[:3]))
    assert set(model.feature_importances_.nlargest(3).index) == {"size", "price", "colour"}
    assert not model.check_drift(rows)["drifted"].any()
    assert "feature_importances_" not in dir(GeneticSelector())


OTHER_INPUTS = {
    "sparse": (sparse.csr_matrix(X[["area", "risk"]]), AutoPipe(**LINEAR)),
    "wide": (np.column_stack([X["area"], np.random.default_rng(0).random((len(X), 1100))])[:120], AutoPipe(**LINEAR)),
    "margins": (X[["area", "risk"]].to_numpy(), GeneticSelector(RidgeClassifier(), generations=0)),
    "preprocessed": (
        X,
        AutoPipe(
            preprocessor=make_column_transformer(("passthrough", ["area"]), (OneHotEncoder(), ["town"])), **LINEAR
        ),
    ),
    "tpot": (X[["area", "risk"]], TPOTClassifier(0, 1, config_dict={LogisticRegression: {}}, subsample=0.5, cv=2)),
}


@pytest.mark.parametrize("name", OTHER_INPUTS)
def test_other_inputs_and_estimators(name):
    rows, model = OTHER_INPUTS[name]
    labels = (X["area"] + 50 * NEW["risk"][: len(X)] > 125)[: rows.shape[0]]
    model = saved(model.fit(rows, labels))
    explained = model.explain(rows[:7])
    assert explained.iloc[:, :-1].abs().mean().argmax() == model.feature_importances_.argmax() == 0
    if name != "margins":
        np.testing.assert_allclose(explained.sum(axis=1), model.predict_proba(rows[:7])[:, 1], atol=1e-12)
    assert model.evaluate(rows, labels)["value"]["accuracy"] == pytest.approx(np.mean(model.predict(rows) == labels))
    assert not model.check_drift(rows)["drifted"].any()


@pytest.mark.parametrize("y", [Y, Y > 50], ids=["numbers", "classes"])
def test_an_additive_models_terms_sum_to_its_predictions(y, regressor):
    rows = X[["area", "town"]].assign(note=[f"the note of row {i} is long enough" for i in X.index])
    config = {AdditiveRegressor: {"n_pairs": [0]}, AdditiveClassifier: {"n_pairs": [0]}}
    model = AutoPipe(config_dict=config, column_kinds={"note": "text"}, **ONE).fit(rows, y)
    curve, levels = model.terms_["area"]["effect"].iloc[:-1], model.terms_["town"]["effect"]
    sums = model.intercept_ + np.interp(rows["area"], curve.index, curve) + levels[rows["town"]].to_numpy()
    predicted = model.predict(rows) if y is Y else logit(model.predict_proba(rows)[:, 1])
    is_unsure = np.abs(predicted) < 2 if y is not Y else slice(None)  # an ensemble's floor bends the extremes
    np.testing.assert_allclose(sums[is_unsure], predicted[is_unsure], atol=0.01)
    np.testing.assert_array_equal(plots.plot_term(model, "area", Figure().subplots()).lines[1].get_ydata(), curve)
    assert not hasattr(regressor, "terms_")
    if y is Y:
        assert "makes no use of <code>note</code>" in model.report()


def test_terms_undo_a_linear_scale_of_the_target():
    def fitted(scale):
        return make_pipeline(ReadTable(["area"]), ScaledTarget(AdditiveRegressor(), scale)).fit(X, Y)

    terms, intercept, _ = additive_model(pipeline := fitted("linear"))
    curve = terms["area"]["effect"].iloc[:-1]
    np.testing.assert_allclose(intercept + np.interp(X["area"], curve.index, curve), pipeline.predict(X))
    assert additive_model(fitted("log")) is None


def test_several_targets_point_to_their_estimators():
    model = AutoPipe(**LINEAR).fit(X, pd.DataFrame({"a": Y, "b": -Y}))
    for call in (model.explain, model.predict_interval, model.check_drift, lambda rows: model.evaluate(rows, Y)):
        with pytest.raises(ValueError, match="estimators_"):
            call(X)
    with pytest.raises(AttributeError, match="estimators_"):
        model.feature_importances_  # noqa: B018
    assert saved(model).estimators_[1].explain(X[:1]).sum(axis=1)[0] == pytest.approx(model.predict(X[:1])[0, 1])


@needs_the_same_libraries
def test_a_model_of_0_3_0_points_to_refit():
    model, rows = joblib.load(FOLDER / "ensemble.joblib"), table(range(ROWS))
    for call in (model.explain, model.predict_interval, model.check_drift, lambda rows: model.oof_predictions_):
        with pytest.raises(ValueError, match=r"0\.3\.0 lacks\. model\.refit"):
            call(rows)
    with pytest.warns(UserWarning, match="lacks the baseline"):
        assert model.evaluate(rows, target(rows))["value"]["r2"] == pytest.approx(model.score(rows, target(rows)))


def test_the_interval_of_a_new_level_covers_the_known_ones(inline):
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 10, 600)
    table = pd.DataFrame({"shop": [f"shop {i}" for i in shop], "x": rng.normal(size=600)})
    target = 100 + 20 * shop + table["x"] + rng.normal(size=600)
    model = AutoPipe(include=["Ridge"], generations=0, population_size=1, cv=3, random_state=0).fit(table, target)
    known, new = model.predict_interval(table), model.predict_interval(table.assign(shop="new"))
    assert (known["upper"] - known["lower"]).mean() < 15
    assert target.between(new["lower"], new["upper"]).mean() > 0.85
