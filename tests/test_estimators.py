"""Whole fits, with real workers."""

import os
import pickle
import random
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pytest
import sklearn
from helpers import budget_seconds, outcome_of
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score

from autopipe import AutoPipe, AutoPipeClassifier, AutoPipeRegressor

X, Y = make_regression(100, 5, noise=5, random_state=0)
RIDGE = {"sklearn.linear_model.Ridge": {"alpha": {"log": [0.01, 100.0]}}}
QUICK = {"generations": 1, "population_size": 4, "cv": 3, "n_jobs": 1, "random_state": 0}


@pytest.fixture(scope="module")
def labelled(raw):
    return raw[0], pd.Series(np.array(["low", "mid", "high"])[np.digitize(raw[1], [12, 14])])


@pytest.fixture(scope="module")
def model(labelled):
    table, labels = labelled
    return AutoPipe(generations=1, population_size=12, cv=3, n_jobs=2, random_state=0).fit(table[:180], labels[:180])


def test_a_raw_table_gives_a_good_classifier(model, labelled):
    table, labels = labelled[0][180:], labelled[1][180:]
    assert model.task_ == "classification"
    assert list(model.classes_) == ["high", "low", "mid"]
    assert model.score(table, labels) == (model.predict(table) == labels).mean() > 0.65
    np.testing.assert_allclose(model.predict_proba(table).sum(axis=1), 1)


def test_the_leaderboard_and_the_individuals_agree(model):
    board = model.leaderboard_
    assert len(board) == len(model.evaluated_individuals_) == 24
    assert board["optimistic_score"].dropna().is_monotonic_decreasing
    assert model.optimistic_score_ >= board["optimistic_score"][0] > model.constant_score_
    assert set(board["status"][board["weight"] > 0]) == {"ok"}
    best = model.evaluated_individuals_[board["pipeline"][0]]
    assert best["internal_cv_score"] == board["optimistic_score"][0]
    assert {"generation", "mutation_count", "crossover_count", "predecessor", "operator_count"} <= set(best)


def test_the_same_seed_gives_the_same_search_for_any_n_jobs(model, labelled):
    table, labels = labelled
    again = clone(model).set_params(n_jobs=1).fit(table[:180], labels[:180])
    assert outcome_of(again) == outcome_of(model)
    np.testing.assert_array_equal(again.predict_proba(table), model.predict_proba(table))


def test_a_saved_model_predicts_the_same_and_the_front_is_fitted_on_first_use(model, labelled):
    table, labels = labelled
    assert "AutoPipe" in model._repr_html_()  # as a notebook shows it, which must not fit the front
    saved = pickle.dumps(model)
    assert b"deap" not in saved
    assert table["note"][0].encode() not in saved
    loaded = pickle.loads(saved)
    np.testing.assert_array_equal(loaded.predict_proba(table), model.predict_proba(table))
    assert loaded.export() == model.export()
    with pytest.raises(AttributeError, match="no copy of the training rows"):
        _ = loaded.pareto_front_fitted_pipelines_

    front = model.pareto_front_fitted_pipelines_
    assert list(front)[-1] == model.leaderboard_["pipeline"][0]
    assert all(pipeline.score(table, labels) > 0.5 for pipeline in front.values())
    assert list(pickle.loads(pickle.dumps(model)).pareto_front_fitted_pipelines_) == list(front)


def test_cv_reproduces_the_winners_score_and_the_callers_state_is_untouched():
    def state():
        workers = [child for child in psutil.Process().children() if "resource_tracker" not in str(child.cmdline())]
        return random.getstate(), np.random.get_state()[1].tolist(), dict(os.environ), list(warnings.filters), workers

    before = state()
    model = AutoPipe(config_dict=RIDGE, ensemble_size=1, **QUICK).fit(X, Y)
    assert state() == before
    scores = cross_val_score(model.fitted_pipeline_, X, Y, cv=model.cv_, scoring="neg_mean_squared_error")
    assert scores.mean() == pytest.approx(model.optimistic_score_)
    assert model.score(X, Y) == pytest.approx(r2_score(Y, model.predict(X)))
    assert not hasattr(model, "predict_proba")


def test_weights_reach_training_and_scoring():
    flipped, weights = np.where(np.arange(100) % 2, Y, -Y), np.arange(100) % 2
    model = AutoPipeRegressor(config_dict=RIDGE, scoring="r2", **QUICK).fit(X, flipped, sample_weight=weights)
    assert model.optimistic_score_ > 0.95
    assert model.score(X, Y) > 0.95


def test_a_template_a_lambda_scorer_and_a_model_without_probabilities():
    config = {"sklearn.svm.LinearSVC": {"C": [0.1, 1]}, "sklearn.feature_selection.SelectKBest": {"k": [1, 2, 3]}}
    model = AutoPipeClassifier(
        config_dict=config, template="Selector-Classifier", scoring=lambda m, X, y: 100 * m.score(X, y), **QUICK
    ).fit(X, Y > 0)
    assert all(label.startswith("LinearSVC(SelectKBest(input_matrix") for label in model.evaluated_individuals_)
    assert model.predict(X).dtype == bool
    assert 70 < model.score(X, Y > 0) <= 100
    assert not hasattr(model, "predict_proba")


def test_a_margin_classifier_gets_probabilities_when_the_metric_needs_them():
    model = AutoPipe(config_dict={"sklearn.svm.LinearSVC": {"C": [0.1, 1]}}, **QUICK).fit(X, Y > 0)
    assert model.predict_proba(X)[Y > 0, 1].mean() > 0.85


def test_a_sparse_matrix_gets_the_sparse_space():
    matrix = sparse.random(300, 2000, density=0.01, random_state=0, format="lil")
    matrix[:150, 0] = 1
    labels = np.arange(300) < 150
    assert AutoPipe(**QUICK).fit(matrix.tocoo(), labels).score(matrix, labels) > 0.95


def test_candidates_that_hang_crash_or_raise_cost_only_themselves():
    config = {f"troublemakers.{name}": {} for name in ("HangsInNativeCode", "Segfaults", "Raises")} | RIDGE
    model = AutoPipe(config_dict=config, max_time_mins=budget_seconds(15) / 60, n_jobs=2, random_state=0).fit(X, Y)
    statuses = {label.partition("(")[0]: r["status"] for label, r in list(model.evaluated_individuals_.items())[:4]}
    assert statuses == {"HangsInNativeCode": "timed_out", "Segfaults": "crashed", "Raises": "failed", "Ridge": "ok"}
    assert model.score(X, Y) > 0.95


def test_if_nothing_fits_the_causes_are_counted():
    with pytest.raises(RuntimeError, match=r"\d+ x Raises: failed: ArithmeticError: the moon is wrong"):
        AutoPipe(config_dict={"troublemakers.Raises": {"alpha": [1, 2, 3]}}, **QUICK).fit(X, Y)


def test_the_next_best_takes_over_from_a_winner_that_cannot_be_refitted():
    config = {"troublemakers.FailsOnEveryRow": {}, "sklearn.linear_model.Ridge": {"alpha": [30]}}
    with pytest.warns(UserWarning, match="could not be refitted, so the next best takes over"):
        model = AutoPipe(config_dict=config, template="Regressor", **QUICK).fit(X, Y)
    assert model.fitted_pipeline_[-1].alpha == 30


def test_a_constant_is_the_last_resort_and_is_said_loudly():
    with pytest.warns(UserWarning, match="predicts a constant"):
        model = AutoPipe(config_dict={"troublemakers.HangsInNativeCode": {}}, max_time_mins=0.03, n_jobs=1).fit(X, Y)
    np.testing.assert_allclose(model.predict(X), Y.mean())


# Once a file appears, sends Ctrl-C as a terminal does: to the script, which has a console to itself, and its workers.
KEYBOARD = """
import os, signal, sys, threading, time

def press():
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.02)
    os.kill(0, signal.CTRL_C_EVENT if sys.platform == "win32" else signal.SIGINT)

threading.Thread(target=press, daemon=True).start()
"""

INTERRUPTED = """
from sklearn.datasets import load_iris
from autopipe import AutoPipe
X, y = load_iris(return_X_y=True)
print("accuracy", AutoPipe(max_time_mins=60, config_dict="light", verbosity=2).fit(X, y).score(X, y))
"""


INTERRUPTED_REFIT = """
import time
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from autopipe import AutoPipe

class SlowToRefit(Ridge):
    def fit(self, X, y):
        if len(y) == 100 and self.alpha < 1:
            print("refitting", flush=True)
            time.sleep(3600)
        return super().fit(X, y)

X, y = make_regression(100, 5, random_state=0)
config = {SlowToRefit: {"alpha": [1.0, 0.1]}}
model = AutoPipe(config_dict=config, template="Regressor", generations=1, n_jobs=1, verbosity=1).fit(X, y)
assert model.fitted_pipeline_[-1].alpha == 1.0
print(model.score(X, y))
"""


@pytest.mark.parametrize(
    ("script", "cue", "expected"),
    [
        (INTERRUPTED, "Generation 1", "because it was interrupted"),
        (INTERRUPTED_REFIT, "refitting", "Best pipeline: SlowToRefit"),
    ],
    ids=["in the search", "in the refit"],
)
def test_ctrl_c_keeps_the_best_so_far(script, cue, expected, tmp_path):
    command = [sys.executable, "-u", "-c", KEYBOARD + script, tmp_path / "pressed"]
    apart = {"creationflags": subprocess.CREATE_NO_WINDOW} if sys.platform == "win32" else {"start_new_session": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **apart) as process:
        next(line for line in process.stdout if line.startswith(cue))
        (tmp_path / "pressed").touch()
        output = process.communicate(timeout=120)[0]
    assert expected in output
    assert float(output.split()[-1]) > 0.9


@pytest.mark.parametrize(
    ("verbosity", "result", "generations", "front"),
    [(0, False, False, False), (1, True, False, False), (2, True, True, False), (3, True, True, True)],
)
def test_verbosity(capsys, verbosity, result, generations, front):
    AutoPipe(config_dict=RIDGE, verbosity=verbosity, **QUICK).fit(X, Y)
    out, bar = capsys.readouterr()
    assert bool(out) == ("Best pipeline:" in out) == ("optimistic; baseline" in out) == result
    assert ("Generation 1: best" in out) == (" tried, best " in bar) == generations
    assert ("\n  1  " in out) == front


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"max_time_mins": 0}, ValueError, "max_time_mins must be a number above 0"),
        ({"max_time_mins": "1"}, TypeError, "max_time_mins"),
        ({"generations": 2.5}, TypeError, "generations must be a whole number"),
        ({"mutation_rate": 0.9, "crossover_rate": 0.2}, ValueError, "sum to at most 1"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"verbosity": 4}, ValueError, "from 0 to 3"),
    ],
)
def test_bad_settings_are_refused(settings, error, message):
    with pytest.raises(error, match=message):
        AutoPipe(**settings).fit(X, Y)


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        AutoPipe().export()
    with pytest.raises(NotFittedError):
        AutoPipe().predict(X)


def test_a_search_of_classes_that_separate_does_not_end_certain(inline):
    X = np.random.default_rng(0).normal(size=(200, 2)) + 10 * (np.arange(200) % 2)[:, None]
    config = {"sklearn.neighbors.KNeighborsClassifier": {}, "sklearn.naive_bayes.GaussianNB": {}}
    model = AutoPipe(config_dict=config, generations=0, population_size=3, cv=3, random_state=0).fit(X, X[:, 0] > 5)
    assert 0.0001 < model.predict_proba(X).min() < 0.001


def test_scikit_learns_global_settings_change_nothing(inline):
    X = np.random.default_rng(0).normal(size=(60, 3))
    config = {"sklearn.decomposition.PCA": {}, "sklearn.linear_model.Ridge": {}}
    model = AutoPipe(config_dict=config, template="PCA-Ridge", generations=0, random_state=0)
    expected = model.fit(X, X[:, 0], np.arange(60)).predict(X)
    with sklearn.config_context(enable_metadata_routing=True):
        [refitted] = model.pareto_front_fitted_pipelines_.values()
    np.testing.assert_allclose(refitted.predict(X), expected)
    with sklearn.config_context(transform_output="pandas"), warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(model.predict(X), expected)
        assert model.score(X, expected) == 1


@pytest.mark.parametrize("container", [pd.DataFrame, pa.table, pl.from_pandas, pd.DataFrame.to_numpy])
def test_a_large_table_is_predicted_in_batches_as_it_would_be_whole(container, inline):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60_001, 2)), columns=["a", "b"])
    Y = pd.DataFrame({"high": np.where(X["a"] > 0, "yes", "no"), "wide": X["b"].abs() > 1})
    model = AutoPipe(config_dict="light", generations=0, population_size=2, cv=2).fit(X[:100], Y[:100])
    np.testing.assert_array_equal(model.predict(container(X)), model.fitted_pipeline_.predict(X))
    np.testing.assert_allclose(model.predict_proba(container(X)), model.fitted_pipeline_.predict_proba(X), atol=1e-12)
