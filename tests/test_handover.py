"""The trained package, ONNX through the estimator, and `refit`."""

import io
import json
import pickle
import runpy
import subprocess
import sys
import urllib.error
import urllib.request
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import assert_export_agrees
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from stored.write_0_3_0 import table as stored_table

from autopipe import AutoPipe, GeneticSelector
from autopipe.export.onnx import onnx_inputs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"generations": 0, "population_size": 4, "cv": 2, "random_state": 0}
STORED = Path(__file__).parent / "stored" / "0.3.0"

SCORE = """
import pickle, sys
sys.modules["autopipe"] = None
import sklearn, new, old, several
sklearn.set_config(transform_output="pandas")
rows, old_rows = pickle.load(open("rows.pickle", "rb"))
model, records = new.load(), rows.to_dict("records")
again = pickle.loads(pickle.dumps(model))
answers = model.predict_proba(rows), again.predict(records), model.predict(records[0]), model.classes_
pickle.dump((*answers, old.load().predict(old_rows), several.load().predict(rows)), open("answers.pickle", "wb"))
"""


def test_a_trained_package_predicts_without_autopipe(raw, inline, tmp_path):
    X, y = raw
    model = AutoPipe(**QUICK).fit(X, np.where(y > 13, "high", "low"))
    old, old_rows = joblib.load(STORED / "ensemble.joblib"), stored_table(range(100))
    several = AutoPipe(config_dict="light", **QUICK).fit(X, pd.DataFrame({"y": y, "old": X["age"] > 50}))
    for name, each in {"new": model, "old": old, "several": several}.items():
        each.export_model(tmp_path / name)
    rows = X.assign(colour=X["colour"].str.upper().mask(X.index % 9 == 0, "mauve"))
    (tmp_path / "rows.pickle").write_bytes(pickle.dumps((rows, old_rows)))
    subprocess.run([sys.executable, "-c", SCORE], cwd=tmp_path, check=True)

    probabilities, labels, first, classes, of_old, of_several = pickle.loads((tmp_path / "answers.pickle").read_bytes())
    np.testing.assert_array_equal(probabilities, model.predict_proba(rows))
    assert list(labels) == list(model.predict(rows)) and list(first) == [labels[0]] and list(classes) == ["high", "low"]
    np.testing.assert_array_equal(of_old, old.predict(old_rows))
    np.testing.assert_array_equal(of_several, several.predict(rows))

    requirements = (tmp_path / "new" / "requirements.txt").read_text()
    assert f"pandas=={pd.__version__}\n" in requirements and "autopipe" not in requirements
    columns = {
        column["name"]: column for column in json.loads((tmp_path / "new" / "schema.json").read_text())["columns"]
    }
    assert set(columns) == set(model.selected_columns_)
    assert columns["colour"]["levels"] == ["blue", "green", "red"] and columns["joined"]["format"] == "%d/%m/%Y"
    assert X["note"][0].encode() not in (tmp_path / "new" / "model.pickle").read_bytes()


def test_the_requirements_cover_all_that_loading_the_package_imports(raw, inline, tmp_path):
    AutoPipe(**QUICK).fit(*raw).export_model(tmp_path)
    imported = set()

    class Noting(pickle.Unpickler):
        def persistent_load(self, name):
            return getattr(steps, name)

        def find_class(self, module, name):
            imported.add(module.partition(".")[0])
            return super().find_class(module, name)

    steps = SimpleNamespace(**runpy.run_path(str(tmp_path / "steps.py")))
    Noting(io.BytesIO((tmp_path / "model.pickle").read_bytes())).load()
    needed = {metadata.packages_distributions()[name][0] for name in imported - sys.stdlib_module_names}
    listed = {line.partition("==")[0] for line in (tmp_path / "requirements.txt").read_text().splitlines()}
    assert "pandas" in needed and needed <= listed


def test_a_package_replaces_only_an_earlier_one(raw, inline, tmp_path):
    model = AutoPipe(include=["Ridge"], **QUICK).fit(raw[0][["age", "size"]], raw[1])
    model.export_model(tmp_path / "scorer")
    model.export_model(tmp_path / "scorer")
    (tmp_path / "requirements.txt").write_text("mine")
    with pytest.raises(FileExistsError, match=r"already has requirements\.txt"):
        model.export_model(tmp_path)
    assert (tmp_path / "requirements.txt").read_text() == "mine"


def test_the_example_serves_a_package_over_http(raw, inline, tmp_path):
    X = raw[0][["age", "colour", "joined"]]
    model = AutoPipe(include=["Ridge"], **QUICK).fit(X, raw[1])
    model.export_model(tmp_path / "scorer")
    command = [sys.executable, Path(__file__).parents[1] / "examples" / "serve.py", tmp_path / "scorer", "0"]
    post = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            answer = json.load(post(url, X.head(8).to_json(orient="records").encode()))
            with pytest.raises(urllib.error.HTTPError) as refusal:
                post(url, b'{"age": 30}')
            assert "lacks columns" in json.load(refusal.value)["error"]
        finally:
            server.kill()
    np.testing.assert_allclose(answer["predictions"], model.predict(X.head(8)))


def test_onnx_true_keeps_a_search_to_what_converts_and_a_saved_model_converts(raw, inline, tmp_path):
    with pytest.raises(ValueError, match="TextEncoder"):
        AutoPipe(include=["Ridge"], **QUICK).fit(*raw).to_onnx(tmp_path / "model.onnx")
    model = pickle.loads(pickle.dumps(AutoPipe(onnx=True, **QUICK).fit(*raw)))
    assert model.column_kinds_["note"] == "ignore"
    model.to_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    [predictions] = session.run(["prediction"], onnx_inputs(model.fitted_pipeline_, raw[0]))
    np.testing.assert_allclose(predictions.ravel(), model.predict(raw[0]), atol=1e-6)


def test_refit_trains_the_same_members_on_new_rows(raw, inline, tmp_path):
    X, y = raw
    model = pickle.loads(pickle.dumps(AutoPipe(holdout=0.2, **QUICK).fit(X[:120], y[:120])))
    before = model.predict(X)
    later, shifted = X[120:].drop(columns=["country", "row_id"]).iloc[:, ::-1], y[120:] + 100
    again = model.refit(later, shifted)

    np.testing.assert_array_equal(model.predict(X), before)
    assert abs(again.predict(X[:120]).mean() - y[:120].mean() - 100) < 0.5
    assert [m.pipeline for m in again._summary.members] == [m.pipeline for m in model._summary.members]
    assert len(again.leaderboard_) == len(model._summary.members) and again.holdout_score_ != model.holdout_score_
    assert (again.predict_interval(X)["lower"] > 100).all()
    assert_export_agrees(again, tmp_path, (later, shifted), later)
    assert "RMSE" in again.report()
    np.testing.assert_allclose(again.refit(later, shifted).predict(X), again.predict(X), atol=0.05)
    with pytest.raises(ValueError, match=r"lacks columns that the model uses: \['size'\]"):
        model.refit(later.drop(columns="size"), shifted)


def test_refit_estimates_the_threshold_again(inline):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(2000, 2)), rng.normal(size=2000)
    model = AutoPipe(scoring="f1", include=["LogisticRegression"], **QUICK).fit(X, X[:, 0] + 2 * noise > 0)
    rare = X[:, 0] + 2 * noise > 3.5
    again = model.refit(X, rare)
    assert again.threshold_ < 0.2 < (model.threshold_ or 0.5) and again.score(X, rare) > 0.15


def test_refit_renews_the_entities_history(inline):
    X = pd.MultiIndex.from_product([range(60), list("ABCDEFGH")], names=["week", "shop"]).to_frame(index=False)
    y = np.tile(np.arange(8) * 10.0, 60) + np.where((X["week"] >= 45) & (X["shop"] == "A"), 30, 0)
    model = AutoPipe(time_column="week", include=["Forecaster"], task="regression", **QUICK).fit(X[:320], y[:320])
    next_week = {"week": 60, "shop": "A"}
    assert model.predict(next_week) < 5 and (again := model.refit(X, y)).predict(next_week) > 20
    assert again.entities_ == ["shop"]


@pytest.mark.parametrize("kind", ["numbers", "sparse", "own pipeline"])
def test_a_selector_is_refitted_on_its_columns(raw, inline, kind):
    X, y, estimator = raw[0][["age", "price", "colour"]].astype({"price": float}), raw[1], Ridge()
    if kind == "own pipeline":
        estimator = make_pipeline(
            make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough"), Ridge()
        )
    else:
        X = X.iloc[:, :2] if kind == "numbers" else sparse.csr_matrix(X.iloc[:, :2])
    selector = GeneticSelector(estimator, generations=1, cv=2, random_state=0).fit(X, y)
    again = selector.refit(X, y + 50)
    assert again.selected_columns_ == selector.selected_columns_
    np.testing.assert_allclose(again.predict(X), selector.predict(X) + 50, atol=0.05)
    np.testing.assert_allclose(again.estimator_.predict(again.transform(X)), again.predict(X))


def test_several_targets_and_a_model_of_0_3_0_are_refitted(raw, inline):
    X, Y = raw[0][["age", "size"]], pd.DataFrame({"y": raw[1], "high": raw[1] > 13})
    model = AutoPipe(config_dict="light", **QUICK).fit(X, Y)
    again = model.refit(X, Y.assign(y=Y["y"] + 50))
    assert again.predict(X)[:, 0].mean() == pytest.approx(model.predict(X)[:, 0].mean() + 50, abs=0.3)

    old, table = joblib.load(STORED / "ensemble.joblib"), stored_table(range(200))
    with pytest.raises(ValueError, match="Its refit"):
        old.to_onnx("never.onnx")
    renewed = old.refit(table, old.predict(table))
    assert not renewed.check_drift(table)["drifted"].any()
