"""Callbacks, the choice of operators, the user's own steps, the holdout, time order and thresholds."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_export_agrees, problem_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer, recall_score
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from autopipe import AutoPipe, GeneticSelector

pytestmark = pytest.mark.usefixtures("inline")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 50, size=(120, 4)), columns=list("abcd"))
Y = np.log(X["a"]) - np.log(X["b"]) + RNG.normal(0, 0.05, 120)
QUICK = {"config_dict": "light", "generations": 1, "population_size": 6, "cv": 3, "random_state": 0}


def fit(data=(X, Y), **settings):
    return AutoPipe(**QUICK | settings).fit(*data)


def test_callbacks_see_every_record_and_true_stops_the_search():
    seen = []
    model = fit(generations=50, callbacks=[lambda record: record.generation == 2, seen.append, lambda record: "truthy"])
    assert [record.pipeline for record in seen] == list(model.evaluated_individuals_)
    assert seen[-1].generation == 2
    assert model.stop_reason_ == "a callback asked for it"


def test_include_exclude_and_the_cap_on_operators():
    included = fit(include=["Ridge", "PCA"], generations=2).evaluated_individuals_
    assert {name for label in included for name in ("Ridge", "PCA", "KNeighbors", "Mask") if name in label} == {
        "Ridge",
        "PCA",
    }
    model = fit(exclude="Ridge", max_operators=1, generations=2)
    assert not model.leaderboard_["pipeline"].str.startswith("Ridge").any()
    assert set(model.leaderboard_["operator_count"]) == {1}
    assert model.operators_left_out_["Ridge"] == "it is in exclude"


def test_the_users_pipelines_start_the_search_as_they_are_and_evolve(tmp_path):
    logs = make_pipeline(FunctionTransformer(np.log), Ridge(alpha=12.3456))
    scaled_forest = make_pipeline(StandardScaler(), RandomForestRegressor(5, random_state=1))
    by_name = make_pipeline(make_column_transformer((StandardScaler(), ["a", "b"])), Ridge())
    own = [logs, scaled_forest, by_name]
    model = fit(initial_pipelines=own, generations=4, ensemble_size=1)
    records = list(model.evaluated_individuals_.values())[:3]
    expected = [cross_val_score(p, X, Y, cv=model.cv_, scoring="neg_mean_squared_error").mean() for p in own]
    assert [record["internal_cv_score"] for record in records] == pytest.approx(expected)
    assert "FunctionTransformer" in model.leaderboard_["pipeline"][0]
    assert model.optimistic_score_ > expected[0]
    assert_export_agrees(model, tmp_path, (X, Y), X)
    again = fit(initial_pipelines=[model.fitted_pipeline_], generations=0)
    assert next(iter(again.evaluated_individuals_.values()))["internal_cv_score"] == pytest.approx(
        model.optimistic_score_
    )


def test_a_starting_pipeline_that_picks_columns_by_position_gets_those_columns():
    table = X.assign(kind=np.where(Y > 0, "up", "down"), same=1)[["same", "kind", "a", "b"]]
    own = make_pipeline(make_column_transformer((OneHotEncoder(), [1]), (StandardScaler(), [0, 2])), Ridge())
    model = fit((table, Y), initial_pipelines=[own], generations=0)
    expected = cross_val_score(own, table, Y, cv=model.cv_, scoring="neg_mean_squared_error").mean()
    assert next(iter(model.evaluated_individuals_.values()))["internal_cv_score"] == pytest.approx(expected)


class Spy(TransformerMixin, BaseEstimator):
    seen = []  # noqa: RUF012

    def fit(self, X, y):
        Spy.seen.append(set(X.index))
        return self

    def transform(self, X):
        return np.log(X)


def test_the_preprocessor_is_fitted_once_in_each_fold():
    Spy.seen.clear()
    model = fit(preprocessor=Spy(), ensemble_size=1)
    assert [rows for rows in Spy.seen if len(rows) < len(X)] == [set(train) for train, _ in model.cv_]
    assert model.score(X, Y) > 0.99


def test_a_preprocessor_gets_the_raw_table_and_is_exported(raw, tmp_path):
    step = make_column_transformer(
        (SimpleImputer(), ["size", "row_id"]),
        (OneHotEncoder(handle_unknown="ignore"), ["town"]),
        ("passthrough", ["colour"]),
        sparse_threshold=0,
    )
    model = fit(raw, preprocessor=step)
    assert model.score(*raw) > 0.6
    assert_export_agrees(model, tmp_path, raw, raw[0])


def test_a_selector_as_preprocessor_does_not_leak():
    noise = np.random.default_rng(0).normal(size=(80, 2000))
    model = fit((noise, np.arange(80) % 2), preprocessor=SelectKBest(k=10), scoring="accuracy", generations=0)
    assert model.optimistic_score_ < 0.7


@pytest.mark.parametrize("optimizer", [AutoPipe(**QUICK), GeneticSelector("linear", random_state=0)])
def test_on_pure_noise_the_holdout_is_at_chance(optimizer):
    noise, labels = np.random.default_rng(1).normal(size=(400, 60)), np.arange(400) % 2
    model = optimizer.set_params(holdout=0.25, scoring="roc_auc").fit(noise, labels)
    low, high = model.holdout_interval_
    assert low < 0.5 == model.holdout_constant_score_ < high
    assert high - low == pytest.approx(2 * 1.96 * (1 / 300) ** 0.5, rel=0.2)
    assert len(np.unique(np.concatenate(model.cv_[0]))) == 300


def test_the_holdout_score_is_that_of_the_winner_fitted_without_it_and_the_model_has_every_row(tmp_path):
    model = fit(holdout=0.2)
    kept = np.sort(np.concatenate(model.cv_[0]))
    held = np.setdiff1d(np.arange(len(X)), kept)
    [score] = cross_val_score(model.fitted_pipeline_, X, Y, cv=[(kept, held)], scoring="neg_mean_squared_error")
    assert len(held) == 24
    assert model.holdout_score_ == pytest.approx(score)
    assert "Holdout score" in model.export()
    assert_export_agrees(model, tmp_path, (X, Y), X)


@given(st.integers(0, 999), st.booleans(), st.booleans(), st.sampled_from([None, 3, KFold(3), TimeSeriesSplit(4)]))
def test_no_fold_sees_the_holdout_its_groups_or_its_future(seed, grouped, timed, cv):
    rng = np.random.default_rng(seed)
    table = X.assign(day=rng.integers(0, 30, len(X)))
    groups = table["day"].to_numpy() // 2 if grouped and cv in (None, 3) else None
    timed = timed and not isinstance(cv, KFold)
    problem = problem_of(table, Y, groups=groups, cv=cv, holdout=0.2, time_column="day" if timed else None, seed=seed)
    kept, held = problem.holdout
    assert 8 <= len(held) <= 36
    for train, test in [(kept, held), *problem.folds]:
        assert test is held or not np.isin([*train, *test], held).any()
        assert groups is None or not np.isin(problem.groups[train], problem.groups[test]).any() or timed
        if timed and not (isinstance(cv, TimeSeriesSplit) and test is not held):
            assert problem.X["day"].iloc[train].max() < problem.X["day"].iloc[test].min()
        if isinstance(cv, TimeSeriesSplit):
            assert train.max() < test.min()


def test_time_column_makes_the_order_of_rows_not_matter(tmp_path):
    table = X.assign(day=pd.date_range("2020-01-13", periods=len(X)).strftime("%d/%m/%Y"))
    shuffled = table.sample(frac=1, random_state=0)
    settings = {"time_column": "day", "config_dict": None, "include": ["LGBMRegressor", "Ridge"], "generations": 0}
    first, second = fit((table, Y), **settings), fit((shuffled, Y[shuffled.index]), **settings)
    np.testing.assert_array_equal(first.predict(table), second.predict(table))
    assert all(shuffled.index[train].max() < shuffled.index[test].min() for train, test in second.cv_)
    assert_export_agrees(second, tmp_path, (shuffled, Y[shuffled.index]), table)
    assert all(pipeline.score(table, Y) > 0.5 for pipeline in second.pareto_front_fitted_pipelines_.values())


RARE, IS_RARE = make_classification(4000, 6, weights=[0.95], class_sep=0.8, flip_y=0, random_state=3)
LABELS = np.where(IS_RARE, "No", "Yes")
LOGISTIC = {"config_dict": {LogisticRegression: {}}, "template": "Classifier"}


def test_the_threshold_is_tuned_for_a_rare_positive_class_and_exported(tmp_path):
    training, (rows, labels) = (RARE[:2000], LABELS[:2000]), (RARE[2000:], LABELS[2000:])
    model = fit(training, scoring="f1", pos_label="No", **LOGISTIC)
    plain = LogisticRegression().fit(*training).predict(rows)
    assert (model.pos_label_, model.threshold_ < 0.4) == ("No", True)
    assert model.score(rows, labels) == f1_score(labels, model.predict(rows), pos_label="No")
    assert model.score(rows, labels) > f1_score(labels, plain, pos_label="No") + 0.03
    assert_export_agrees(model, tmp_path, training, rows)
    model.threshold_ = 0.16
    assert model.threshold_ == 0.16
    assert np.array_equal(model.predict(rows) == "No", model.predict_proba(rows)[:, 0] >= 0.16)


def test_the_positive_class_can_be_named_beside_a_scorer_of_the_users_own():
    def cost(y_true, y_pred):
        return np.mean((y_true != y_pred) * np.where(y_true == "No", 20, 1))

    model = fit((RARE, LABELS), scoring=make_scorer(cost, greater_is_better=False), pos_label="No", **LOGISTIC)
    recall = recall_score(LABELS, model.predict(RARE), pos_label="No")
    assert model.evaluate(RARE, LABELS).loc["recall"].iloc[0] == pytest.approx(recall)
    assert fit((RARE, LABELS), scoring=make_scorer(f1_score, pos_label="No"), **LOGISTIC).pos_label_ == "No"
    with pytest.raises(ValueError, match="does not reach your scorer"):
        fit((RARE, IS_RARE), scoring=make_scorer(f1_score), pos_label=0, **LOGISTIC)


def test_a_metric_that_one_class_for_all_would_win_gets_no_threshold():
    def recall(model, X, y):
        return recall_score(y, model.predict(X))

    assert fit((RARE, IS_RARE), scoring=recall, **LOGISTIC).threshold_ is None
    assert fit((RARE, LABELS), scoring="f1", **LOGISTIC).pos_label_ == "Yes"


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"include": ["Rigde"]}, ValueError, "Did you mean 'Ridge'"),
        ({"include": ["PCA"]}, ValueError, "no model for this regression"),
        ({"callbacks": [1]}, TypeError, "callbacks must be"),
        ({"max_operators": 31}, ValueError, "from 1 to 30"),
        ({"template": "-".join(["PCA"] * 999)}, ValueError, "the limit is 30"),
        ({"initial_pipelines": [LogisticRegression()]}, ValueError, r"initial_pipelines\[0\] .* is a classifier"),
        ({"initial_pipelines": [Ridge()], "template": "PCA-Regressor"}, ValueError, "off the template"),
        ({"preprocessor": make_column_transformer((SimpleImputer(), ["z"]))}, ValueError, "cannot transform X"),
        ({"holdout": 0.001}, ValueError, "leaves 0 rows to judge by"),
        ({"time_column": "aa"}, ValueError, "Did you mean 'a'"),
        ({"time_column": "a", "cv": KFold(3)}, ValueError, "must validate on later rows"),
        ({"time_column": "a", "data": (X.assign(a=X["a"].shift(2)), Y)}, ValueError, "has 2 missing"),
        ({"pos_label": "yes", "data": (RARE, LABELS)}, ValueError, "Did you mean 'Yes'"),
    ],
)
def test_bad_controls_are_refused(settings, error, message):
    with pytest.raises(error, match=message):
        fit(**settings)
