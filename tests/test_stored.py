"""What 0.3.0 stored opens whole. `stored/write_0_3_0.py` shows how it was written; it must never be written again."""

import json
import pickle
import runpy
import shutil
import sqlite3
import sys
from contextlib import closing
from importlib.metadata import version

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from stored.write_0_3_0 import FOLDER, INPUTS, LIBRARIES, QUICK, RESUMED, ROWS, new_rows, table, target

from autopipe import AutoPipe, GeneticSelector
from autopipe.cli import main

EXPECTED = json.loads((FOLDER / "expected.json").read_text())
INSTALLED = {name: version(name) for name in LIBRARIES} | {"python": "{}.{}".format(*sys.version_info)}
X = table(range(ROWS))
Y = target(X)

pytestmark = pytest.mark.usefixtures("inline")
needs_the_same_libraries = pytest.mark.skipif(
    EXPECTED["versions"] != INSTALLED, reason="A pickle opens only under the library versions that wrote it."
)


def as_input(name, rows):
    return INPUTS[name](rows) if name in INPUTS else rows


def assert_predicts_as_it_did(model, name):
    for method, expected in EXPECTED["predictions"][name].items():
        predicted = getattr(model, method)(as_input(name, new_rows()))
        if predicted.dtype.kind == "f":
            np.testing.assert_allclose(predicted, expected, rtol=1e-9)
        else:
            assert predicted.tolist() == expected


@needs_the_same_libraries
@pytest.mark.parametrize("name", EXPECTED["predictions"])
def test_a_saved_model_predicts_as_it_did_and_can_be_saved_again(name):
    model = joblib.load(FOLDER / f"{name}.joblib")
    assert_predicts_as_it_did(model, name)
    assert_predicts_as_it_did(pickle.loads(pickle.dumps(model)), name)
    for row in (None, 0, "simplest"):
        compile(model.export(row=row), name, "exec")


@needs_the_same_libraries
@pytest.mark.parametrize("name", ["ensemble", "selector"])
def test_a_saved_model_gives_its_report(name):
    assert joblib.load(FOLDER / f"{name}.joblib").report(X=X).count("<img") >= 4


@needs_the_same_libraries
@pytest.mark.parametrize("name", ["ensemble", "booster", "preprocessed", "tpot_builtins"])
def test_the_export_of_a_saved_model_trains(name, tmp_path):
    model = joblib.load(FOLDER / f"{name}.joblib")
    model.export(tmp_path / "exported.py")
    rows = as_input(name, X)
    retrained = runpy.run_path(tmp_path / "exported.py")["fit"](rows, Y)
    assert np.corrcoef(retrained.predict(rows), model.predict(rows))[0, 1] > 0.98


@needs_the_same_libraries
def test_a_saved_warm_start_model_carries_on_with_its_best_pipeline():
    model = joblib.load(FOLDER / "warm_start.joblib")
    best = model.leaderboard_["pipeline"][0]
    assert best in set(model.fit(X, Y).leaderboard_["pipeline"])


@needs_the_same_libraries
def test_a_run_folder_predicts_as_it_did_and_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "copy"))
    assert main(["predict", "run", "new_sales.csv", "--out", "now.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv("run_predictions.csv"), rtol=1e-9)
    best = pd.read_csv("run/leaderboard.csv")["pipeline"][0]
    assert main(["fit", "sales.csv", "--target", "Sold", "--out", "run", "--resume"]) == 0
    assert best in set(pd.read_csv("run/leaderboard.csv")["pipeline"])


@needs_the_same_libraries
def test_a_run_folder_refuses_other_data(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "copy"))
    assert main(["fit", "new_sales.csv", "--target", "Sold", "--out", "run", "--resume"]) == 1
    assert "was made on other data" in capsys.readouterr().err


def stored_candidates(folder):
    with closing(sqlite3.connect(folder / "search.sqlite")) as database:
        return [json.loads(row) for [row] in database.execute("SELECT candidate FROM candidates WHERE run = 1")]


@pytest.mark.parametrize(
    ("name", "search"), [("pipelines", AutoPipe(**RESUMED)), ("masks", GeneticSelector(Ridge(), **QUICK))]
)
def test_a_checkpoint_keeps_its_records_and_its_best_are_scored_again(name, search, tmp_path):
    folder, seen = shutil.copytree(FOLDER / name, tmp_path / name), []
    before = stored_candidates(folder)
    search.set_params(periodic_checkpoint_folder=folder, warm_start=True, callbacks=seen.append).fit(X, Y)
    best = max(before, key=lambda candidate: candidate["score"])
    assert seen[0].pipeline == best["label"]
    assert seen[0].score == pytest.approx(best["score"], rel=0.2)
    assert stored_candidates(folder) == before
