import base64
import os
import pickle
import re
import runpy
import shutil
import subprocess
from html import escape, unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import cross_val_predict, cross_val_score

from autopipe import AutoPipe, GeneticSelector, plots

pytestmark = pytest.mark.usefixtures("inline")

SCRIPT = "<script>alert(1)</script>"
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 4)), columns=["<script>", "価格 $x$", "noise", SCRIPT])
X[SCRIPT] = 1
Y = (3 * X["<script>"] + X["価格 $x$"] + RNG.normal(0, 0.5, 150)).rename("<i>y")
LABELS = pd.Series(np.where(Y > 0, "<img src=x onerror=alert(1)>", "</td>"))
QUICK = {"config_dict": "light", "generations": 2, "population_size": 8, "cv": 3, "random_state": 0}
LINEAR = {"config_dict": {Ridge: {}, LogisticRegression: {}}, "generations": 0, "population_size": 1, "cv": 3}
SEARCHES = {
    "classes": lambda: AutoPipe(holdout=0.2, scoring="f1", **QUICK).fit(X, LABELS),
    "regression": lambda: AutoPipe(**QUICK).fit(X, Y),
    "selector": lambda: GeneticSelector(Ridge(), random_state=0).fit(X, Y),
}


def texts_of_images(page):
    images = [base64.b64decode(data) for data in re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)]
    return [{text.strip() for text in ElementTree.fromstring(image).itertext()} for image in images]


@pytest.mark.parametrize("name", SEARCHES)
def test_the_page_opens_in_a_browser_with_no_network_and_no_error(name, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")) and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    SEARCHES[name]().report(page := tmp_path / "report.html")
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr", f"--user-data-dir={tmp_path}/profile"]
    shown = subprocess.run([browser, *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120)
    assert "CONSOLE" not in shown.stderr
    assert escape(SCRIPT) in shown.stdout
    assert not re.search(r"<script|<i>|<img src=.?x|(src|href)=\"(?!data:)", shown.stdout)
    images = texts_of_images(shown.stdout)
    assert len(images) == shown.stdout.count("<figure") >= 10
    assert any({"<script>", "価格 $x$"} <= texts for texts in images)
    headings = re.findall("<h2>(.*)</h2>", shown.stdout)
    assert headings[:5] == ["How good it is", "What drives it", "Three rows explained", "The pipeline", "The search"]


def test_the_page_judges_new_rows_and_shows_warnings_and_drift():
    with pytest.warns(UserWarning, match="only one or two rows") as warned:
        model = AutoPipe(**LINEAR).fit(X, LABELS.mask(LABELS.index == 0, "<b>"))
    assert model.warnings_ == [str(warning.message) for warning in warned]
    new = X.assign(**{"<script>": 100 * X["<script>"]})
    page = model.report(X=new, y=LABELS)
    assert "Judged on the 150 rows that were given" in page
    assert f"<strong>{model.score(new, LABELS):.1%}</strong>" in page
    assert "&lt;b&gt;&#39;] have only one or two rows" in page
    assert "1 of 3 columns is not as in training" in page and "has the unit changed?" in page
    assert unescape(re.search('srcdoc="([^"]*)"', page._repr_html_())[1]) == page
    with pytest.raises(ValueError, match="y without X"):
        model.report(y=LABELS)


def test_the_page_has_the_failures_the_ancestry_and_the_code():
    config = {"sklearn.linear_model.Ridge": {"alpha": {"log": [1, 1000], "start": 1000}}, "troublemakers.Raises": {}}
    model = AutoPipe(**QUICK | {"config_dict": config, "population_size": 2, "generations": 8, "ensemble_size": 1}).fit(
        X, Y
    )
    page, winner = model.report(), model.leaderboard_.iloc[0]
    assert re.search(
        rf">{(model.leaderboard_['status'] == 'failed').sum()}</td><td>failed</td>.*the moon is wrong", page
    )
    assert f"mutation, generation {winner['generation']}" in page
    assert "start, generation 0" in page
    assert "def fit(X, y, sample_weight=None, groups=None):" in page


def test_the_plots_hold_the_right_numbers():
    model = AutoPipe(ensemble_size=1, **QUICK).fit(X, LABELS)
    confusion, importances, progress = Figure().subplots(3)
    expected = confusion_matrix(LABELS, cross_val_predict(model.fitted_pipeline_, X, LABELS, cv=model.cv_))
    assert [int(text.get_text()) for text in plots.plot_confusion(model, confusion).texts] == expected.ravel().tolist()
    assert plots.plot_importances(model, importances).get_yticklabels()[0].get_text() == "<script>"
    assert importances.patches[0].get_width() == model.feature_importances_.max()
    assert plots.plot_progress(model, progress).lines[1].get_ydata()[-1] == model.optimistic_score_
    with pytest.raises(ValueError, match="needs a regression"):
        plots.plot_residuals(model, progress)
    regression = SEARCHES["selector"]()
    predicted, errors = plots.plot_residuals(regression, Figure().subplots()).lines[1].get_data()
    np.testing.assert_allclose(predicted + errors, Y)


@pytest.mark.parametrize("table", [X.to_numpy(), sparse.csr_matrix(np.abs(X)), RNG.normal(size=(150, 300))])
def test_tables_without_names_get_a_page_from_a_saved_model(table):
    target = 2 * (table[:, [0]].toarray() if sparse.issparse(table) else table[:, 0]).ravel() + RNG.normal(size=150)
    model = AutoPipe(config_dict={Ridge: {}}, template="Ridge", generations=0).fit(table, target)
    assert plots.plot_importances(model, Figure().subplots()).get_yticklabels()[0].get_text() == "0"
    loaded = pickle.loads(pickle.dumps(model))
    assert "Effect of 0" in (page := loaded.report(X=table)) and page.count("</figcaption>") >= 9
    assert len(re.findall(r"Row \d+ of X", page)) == 3


def test_a_notebook_shows_a_summary_once_it_is_fitted():
    assert "sk-container" in AutoPipe()._repr_html_()
    shown = SEARCHES["selector"]()._repr_mimebundle_()["text/html"]
    assert "GeneticSelector: 2 of 4 columns" in shown
    assert "&lt;script&gt;" in shown and "<script>" not in shown


@pytest.mark.parametrize("name", ["regression", "selector"])
def test_any_row_can_be_exported_from_a_saved_model(name, tmp_path):
    model = pickle.loads(pickle.dumps(SEARCHES[name]()))
    board = model.leaderboard_.dropna(subset="optimistic_score")

    def score_of(row):
        model.export(tmp_path / "row.py", row=row)
        pipeline = runpy.run_path(tmp_path / "row.py")["exported_pipeline"]
        return cross_val_score(pipeline, X, Y, cv=model.cv_, scoring="neg_mean_squared_error").mean()

    for position in (0, len(board) // 2, len(board) - 1):
        assert score_of(position) == pytest.approx(board["optimistic_score"][position])
    assert model.export(row=board.iloc[1, 0]) == model.export(row=1)
    simplest = board[np.isclose(board["optimistic_score"], score_of("simplest"))].iloc[0]
    assert simplest.get("operator_count", simplest.get("n_features")) == (1 if name == "regression" else 2)
    with pytest.raises(ValueError, match="positions"):
        model.export(row=999)


def test_a_classifier_without_probabilities_gets_importances():
    model = GeneticSelector(RidgeClassifier(), time_column="noise", random_state=0).fit(X, LABELS)
    assert (
        plots.plot_importances(model, Figure().subplots(), X.to_numpy()).get_yticklabels()[0].get_text() == "<script>"
    )


def test_several_targets_get_a_part_each_and_one_export():
    model = AutoPipe(**LINEAR).fit(X, targets := pd.DataFrame({"<i>y": Y, "label": LABELS}))
    page, shown = pickle.loads(pickle.dumps(model)).report(), model._repr_html_()
    assert page.count("A saved model keeps no rows") == targets.shape[1]
    assert "A model for each of 2 targets" in page
    assert re.findall(r"autopipe · (.*)</p>", page) == ["regression of &lt;i&gt;y", "classification of label"]
    assert re.findall(r"<h3>(Residuals|Confusion matrix)", page) == ["Residuals", "Confusion matrix"]
    assert page.count("def fit(X, Y, ") == 1 and "estimators_[1].export(row=" in page
    assert re.findall(r"AutoPipe for (.*?):", shown) == ["&lt;i&gt;y", "label"]
    assert "<i>" not in page + shown
