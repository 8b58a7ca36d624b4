"""Awkward tables and surroundings, for both optimizers."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
import troublemakers
from helpers import assert_export_agrees, outcome_of, problem_of
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info

from autopipe import AutoPipe, AutoPipeClassifier, AutoPipeRegressor, GeneticSelector
from autopipe.execution import InlinePool
from autopipe.space.component import seeded

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 4)), columns=list("abcd"))
Y = 2 * X["a"] - X["b"] + RNG.normal(0, 0.3, 120)
QUICK = {"generations": 0, "population_size": 4, "n_jobs": 1, "random_state": 0}
RIDGE = {"sklearn.linear_model.Ridge": {"alpha": {"log": [0.01, 100.0]}}}


@pytest.fixture(
    params=[AutoPipe(config_dict="light", **QUICK), GeneticSelector("linear", **QUICK)], ids=["pipe", "mask"]
)
def model(request, inline):
    return clone(request.param)


@pytest.mark.parametrize(("rows", "columns"), [(10, 3), (60, 1), (100, 20_000)])
def test_extreme_shapes(model, rows, columns):
    table = np.random.default_rng(0).normal(size=(rows, columns))
    assert model.fit(table, 3 * table[:, 0] + 0.5 * np.cos(np.arange(rows))).predict(table).shape == (rows,)
    assert model.optimistic_score_ > model.constant_score_ or columns > 1000


@pytest.mark.parametrize(
    "labels",
    [
        ["no", "yes"],
        [False, True],
        [-7, 10**12],
        pd.Categorical(["low", "high"]),
        [0.5, 1.5],
        pd.to_datetime(["2020", "2021"]),
    ],
    ids=str,
)
def test_labels_come_back_as_given(model, labels):
    y = pd.Series(labels).iloc[(Y > 0).to_numpy(dtype=int)].reset_index(drop=True)
    assert (model.set_params(task="classification").fit(X, y).predict(X) == y).mean() > 0.85


def test_a_class_with_one_row_gets_a_warning_and_a_column(model):
    labels = np.where(np.arange(120) == 5, "rare", np.where(Y > 0, "up", "down"))
    with pytest.warns(UserWarning, match=r"\['rare'\] have only one or two rows") as caught:
        model.set_params(holdout=0.2).fit(X, labels)
    assert caught[0].filename == __file__
    assert model.predict_proba(X).shape == (120, 3)


def test_two_groups_work_though_each_fold_trains_on_one(model, raw):
    assert model.fit(*raw, groups=np.arange(240) % 2).score(*raw) > 0.7


def test_odd_column_names_work_in_fit_and_export(model, tmp_path):
    table = X.set_axis(['it\'s "{a}"\n<b>', 0, ("x", 1), "ü\\"], axis=1)
    assert_export_agrees(model.fit(table, Y), tmp_path, (table, Y), table.iloc[:, ::-1])


def test_surprises_in_predict_follow_one_rule_whatever_the_batch(model, raw):
    table, target = raw
    new = table[:4].assign(
        size=[np.inf, 1e300, np.nan, 1.0], colour=["mauve", None, "red", "red"], price=["n/a", "2", "3", "4"]
    )
    together = model.fit(table, target).predict(new)
    assert np.isfinite(together).all()
    np.testing.assert_allclose(together, [model.predict(new[i : i + 1])[0] for i in range(4)])
    np.testing.assert_allclose(together[:2], model.predict(new[:2].assign(size=np.nan)))


def test_a_column_that_gives_the_target_away_is_named(model):
    left = Y > 0
    leaving_date = pd.Series(pd.date_range("2020", periods=120)).where(left)
    table = X.assign(status=np.where(left, "gone", "here"), left_on=leaving_date)
    with pytest.warns(UserWarning, match=r"\['status', 'left_on'\] each predict y almost perfectly"):
        model.fit(table, left)
    with pytest.warns(UserWarning, match=r"\['in_cents'\] each predict y"):
        problem_of(X.assign(in_cents=100 * Y), Y)


@pytest.mark.filterwarnings("error")
def test_columns_that_are_merely_good_are_not(raw):
    wide = np.random.default_rng(0).normal(size=(100, 5000))
    for data in (load_iris(return_X_y=True), load_wine(return_X_y=True), raw, (X, Y), (wide, np.arange(100) < 30)):
        problem_of(*data)


def test_several_targets_work_inside_scikit_learns_wrappers(inline):
    targets = np.column_stack([Y, X["c"] + Y / 9])
    regressor = MultiOutputRegressor(AutoPipeRegressor(config_dict=RIDGE, **QUICK)).fit(X, targets)
    classifier = MultiOutputClassifier(AutoPipeClassifier(config_dict="light", **QUICK)).fit(X, targets > 0)
    assert regressor.score(X, targets) > 0.9
    assert classifier.score(X, targets > 0) > 0.8


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.broadcast_to(0.0, (10**8 + 1, 1)), "100,000,001 rows, and the limit"),
        (np.broadcast_to(0.0, (10, 10**6 + 1)), "1,000,001 columns, and the limit"),
        (np.broadcast_to(0.0, (10**7, 10**3)), "10,000,000,000 values, and the limit"),
        (sparse.csr_matrix((10, 2**25 + 1)), "33,554,433 columns, and the .*limit"),
    ],
)
def test_a_table_past_a_limit_is_refused_unread(model, table, message):
    with pytest.raises(ValueError, match=message):
        model.fit(table, None)


@pytest.mark.parametrize(
    ("shape", "config", "template"),
    [
        ((60, 5000), {"sklearn.preprocessing.PolynomialFeatures": {}}, "PolynomialFeatures"),
        ((500_000, 2), {"sklearn.kernel_ridge.KernelRidge": {}}, "KernelRidge"),
    ],
)
def test_what_cannot_fit_in_memory_is_never_started(shape, config, template):
    table = np.random.default_rng(0).normal(size=shape)
    settings = {"memory_limit": 0.4, "population_size": 6, "ensemble_size": 1, "max_operators": 2, "cv": 2}
    board = AutoPipe(config_dict=RIDGE | config, **QUICK | settings).fit(table, table.sum(axis=1)).leaderboard_
    large = board[board["pipeline"].str.contains(template)]
    assert len(large) > 0
    assert (large["error"].str.startswith("Skipped, since it would need") & (large["seconds"] == 0)).all()


def test_a_tiny_budget_gives_a_real_model_and_says_that_it_was_cut_short(model):
    with pytest.warns(UserWarning, match="The search was cut short"):
        model.set_params(generations=None, max_time_mins=1e-6).fit(X, Y)
    assert model.score(X, Y) > 0.5


def test_the_baseline_takes_columns_whose_labels_are_numbers_and_text(model, monkeypatch, tmp_path):
    monkeypatch.setattr(InlinePool, "idle", 0)  # as if no worker ever started
    table = X.rename(columns={X.columns[0]: 7})
    with pytest.warns(UserWarning, match="predicts a constant"):
        model.set_params(generations=None, max_time_mins=1e-6).fit(table, Y)
    assert model.predict(table) == pytest.approx(np.full(len(Y), np.mean(Y)))
    assert_export_agrees(model, tmp_path, (table, Y), table)


def test_searches_at_once_in_threads_agree_and_leave_the_process_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def state():
        gc.collect()
        children = [child for child in psutil.Process().children() if "resource_tracker" not in str(child.cmdline())]
        files = os.listdir(tmp_path)
        return threading.active_count(), children, files, threadpool_info(), multiprocessing.get_start_method(True)

    searches = [AutoPipe(config_dict=RIDGE, **QUICK), GeneticSelector(Ridge(), generations=20, random_state=0)]
    alone = [outcome_of(clone(search).fit(X, Y)) for search in searches]
    before = state()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda search: outcome_of(clone(search).fit(X, Y)), 2 * searches)) == 2 * alone
    assert state() == before


def test_it_runs_inside_parallel_cross_validation():
    scores = cross_val_score(AutoPipeRegressor(config_dict=RIDGE, **QUICK), X, Y, cv=2, n_jobs=2)
    joblib.externals.loky.get_reusable_executor().shutdown()
    assert scores.min() > 0.9


IN_A_NEW_PROCESS = """
import multiprocessing, os, random, sys, warnings
import joblib, numpy, sklearn.feature_selection, pandas
def state():
    seeds = random.getstate(), str(numpy.random.get_state())
    return seeds, dict(os.environ), list(warnings.filters), multiprocessing.get_start_method(True)
before = state()
from autopipe import AutoPipe, GeneticSelector
assert state() == before
model, X, expected = joblib.load(sys.argv[1])
assert (model.predict(X) == expected).all() and "deap" not in sys.modules
"""


def test_importing_changes_nothing_and_a_saved_model_predicts_the_same_there(model, tmp_path):
    joblib.dump((model.fit(X, Y), X, model.predict(X)), tmp_path / "model")
    subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS, tmp_path / "model"], check=True)


def test_ctrl_c_keeps_the_best_so_far_and_a_second_one_raises(model):
    def press(times):
        presses = iter([times])
        return lambda record: [signal.raise_signal(signal.SIGINT) for _ in range(next(presses, 0))]

    with pytest.warns(UserWarning, match="Interrupted"):
        assert model.set_params(generations=50, callbacks=press(1)).fit(X, Y).score(X, Y) > 0.7
    with pytest.raises(KeyboardInterrupt):
        model.set_params(callbacks=press(2)).fit(X, Y)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_weights_reach_the_refit(model):
    is_odd = np.arange(120) % 2
    assert model.fit(X, np.where(is_odd, Y, -Y), sample_weight=is_odd).score(X, Y) > 0.8


def test_what_was_guessed_and_left_out_is_said(model, capsys):
    model.set_params(verbosity=1).fit(X.assign(same=1), (10 * Y).round())
    assert "y holds whole numbers" in capsys.readouterr().out
    model.set_params(scoring="f1", pos_label="no").fit(X.assign(same=1), np.where(Y > 0, "yes", "no"))
    said = capsys.readouterr().out
    assert "F1 of the class 'no'" in said and "'same' (constant)" in said and "whole numbers" not in said


def test_rare_positives_are_found_under_f1(model):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(4000, 2))
    labels = table[:, 0] + 1.5 * rng.normal(size=4000) > 3.4
    assert model.set_params(scoring="f1").fit(table[:2000], labels[:2000]).score(table[2000:], labels[2000:]) > 0.1


def test_nested_estimators_get_one_thread():
    nested = make_pipeline(SelectFromModel(LGBMRegressor()), RandomForestRegressor(n_jobs=-1))
    assert [value for key, value in seeded(nested, 0).get_params().items() if key.endswith("n_jobs")] == [1, 1]


@pytest.mark.parametrize("trouble", ["Segfaults", "EatsMemory"])
def test_a_selector_whose_estimator_kills_workers_is_refused_with_the_cause(trouble):
    with pytest.raises(
        ValueError, match=rf"cannot fit this data: (The worker died: {troublemakers.CRASH}|Killed above)"
    ):
        GeneticSelector(getattr(troublemakers, trouble)(), memory_limit=0.5, n_jobs=1).fit(X, Y)
