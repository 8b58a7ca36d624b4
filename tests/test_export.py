"""The export, fitted where autopipe cannot be imported, is the model."""

import runpy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import answers_of_export, assert_passes_ruff, budget_seconds, problem_of, trees_with_every_operator
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import Pipeline

from autopipe import AutoPipe
from autopipe.export.code import export_code, export_targets
from autopipe.export.expressions import Printer
from autopipe.pipelines.builder import Builder
from autopipe.pipelines.species import TreeSpecies
from autopipe.records import FitPlan
from autopipe.space import parse_space
from autopipe.steps import Vote
from autopipe.steps.base import fit_rows

QUICK = {"generations": 0, "population_size": 10, "cv": 3, "n_jobs": 2, "random_state": 0}


def assert_same(code, model, folder, training):
    X = training[0]
    predictions, answers, first_answer = answers_of_export(code, folder, training, X)
    expected = model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)
    np.testing.assert_allclose(answers, expected, atol=1e-7, rtol=0)
    np.testing.assert_allclose(first_answer, expected[:1], atol=1e-7, rtol=0)
    assert expected.ndim == 1 or list(predictions) == list(model.predict(X))


def test_with_weights_groups_and_hostile_names(raw, tmp_path):
    names = {"size": '"""\nraise SystemExit #', "age": 7, "colour": "{x}'\\", "joined": "<b>é\r", "price": ("a", 1)}
    X, labels = raw[0].rename(columns=names), np.where(raw[1] > 13, "it's\n", '"no"')
    training = X, labels, np.linspace(0.5, 2, len(X)), [f"group {i % 12}" for i in range(len(X))]
    model = AutoPipe(**QUICK).fit(*training)
    model.export(tmp_path / "written.py")
    assert_same((tmp_path / "written.py").read_text(encoding="utf-8"), model, tmp_path, training)


def test_under_a_time_budget_with_time_ordered_folds(raw, tmp_path):
    model = AutoPipe(max_time_mins=budget_seconds(6) / 60, cv=TimeSeriesSplit(3), random_state=0).fit(*raw)
    assert_same(model.export(), model, tmp_path, raw)


def test_a_booster_that_the_clock_stopped_and_that_used_both_cores(tmp_path):
    # With many columns a tree takes far longer to grow than to predict by, and only the growing can be stopped.
    X = np.random.default_rng(0).normal(size=(3000, 60))
    y = np.sin(3 * X[:, :5]).sum(axis=1)
    slow = {"learning_rate": 1e-4, "n_estimators": 10**6, "verbose": -1, "force_col_wise": True, "deterministic": True}
    config = {"lightgbm.LGBMRegressor": slow | {"@wrappers": {"autopipe.steps.EarlyStopped": {}}}}
    model = AutoPipe(
        config_dict=config, template="Regressor", max_time_mins=budget_seconds(6) / 60, n_jobs=2, cv=2
    ).fit(X, y)
    assert "at most" in model.export()
    assert_same(model.export(), model, tmp_path, (X, y))


def test_a_sparse_matrix(tmp_path):
    X = sparse.random(200, 300, density=0.05, random_state=0, format="csr")
    y = np.asarray(X[:, :100].sum(axis=1)).ravel()
    model = AutoPipe(**QUICK).fit(X, y)
    assert_same(model.export(), model, tmp_path, (X, y))


@pytest.mark.parametrize("labels", [np.array([0.5, 1.5]), np.array([3, 70], dtype=object)])
def test_labels_that_scikit_learn_refuses(tmp_path, labels):
    X = np.random.default_rng(0).normal(size=(80, 3))
    y = labels[(X[:, 0] > 0).astype(int)]
    model = AutoPipe(task="classification", config_dict="light", **QUICK).fit(X, y)
    assert (model.predict(X) == y).mean() > 0.9
    assert_same(model.export(), model, tmp_path, (X, y))


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("classify", [False, True])
def test_every_operator_exports_as_clean_code(raw, tmp_path, classify):
    X, y = raw[0].drop(columns=["note", "town"]), raw[1] > 13 if classify else raw[1]
    problem = problem_of(X, y)
    species = TreeSpecies(parse_space(None, None, problem.profile), problem.profile)
    trees = trees_with_every_operator(species)
    builder = Builder(problem.profile, 0)
    members = [(f"m{i}", builder.build(tree, FitPlan(rows=None if i else 150))) for i, tree in enumerate(trees)]
    vote = Pipeline([("read", problem.reader), ("vote", Vote(members, [0.1] * len(members)))])
    code = export_code(vote, problem.summary())
    assert_same(code, fit_rows(vote, X, y), tmp_path, (X, y))
    assert_passes_ruff(code)


SCRIPT = """
import numpy as np
from sklearn.linear_model import Ridge
from autopipe import AutoPipe

SHIFT: float = 3.0

if __name__ == "__main__":
    class Shifted(Ridge):
        def predict(self, X):
            return super().predict(np.asarray(X)) + SHIFT

X = np.arange(60.0).reshape(30, 2) ** 0.5
model = AutoPipe(config_dict={Shifted: {}}, template="Regressor", generations=0, n_jobs=1).fit(X, X[:, 0])
model.export("exported.py")
import exported
assert np.allclose(exported.fit(X, X[:, 0]).predict(X), model.predict(X))
"""


def test_a_class_from_a_script_with_no_main_guard_is_copied_in(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    assert "SHIFT: float = 3.0\n" in (tmp_path / "exported.py").read_text()


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner)
)


@given(values)
def test_printed_values_read_back(value):
    assert eval(Printer(str, bool).expression(value)) == value


def test_column_names_that_are_dates_are_printed():
    printer = Printer(lambda maker: f"pd.{maker.__name__}", bool)
    assert eval(printer.expression(pd.Timestamp("2024-01-02"))) == pd.Timestamp("2024-01-02")


RETRAIN_TARGETS = """
import pickle, sys
sys.modules["autopipe"] = None
import exported, pandas as pd
training = pd.read_pickle("training.pickle")
model = pickle.loads(pickle.dumps(exported.fit(*training)))
pd.to_pickle(model.predict(training[0]), "predictions.pickle")
"""


def test_several_targets_make_one_module_that_gives_each_ones_model(raw, inline, tmp_path):
    X, amount = (pd.concat([part, part[:60]], ignore_index=True) for part in raw)  # with copies
    Y = pd.DataFrame(
        {
            '"""\nraise SystemExit # {x}': [f"${1000 * value:,.2f}" for value in amount],
            ("a", 1): np.where(amount > 13, "high", "low"),
            7: (X["age"] > 40).astype(int),
        }
    )
    weights = np.linspace(0.5, 2, len(X))
    tables = [X, X[["size", "colour", "price", "town"]], X[["age", "size"]]]
    settings = QUICK | {"config_dict": "light", "population_size": 4}
    models = [AutoPipe(**settings).fit(table, y, weights) for table, (_, y) in zip(tables, Y.items(), strict=True)]
    code = export_targets([(name, m.fitted_pipeline_, m._summary) for name, m in zip(Y, models, strict=True)])
    assert "find_copies(reader" in code
    assert_passes_ruff(code)

    (tmp_path / "exported.py").write_text(code, encoding="utf-8")
    pd.to_pickle((X, Y.iloc[:, ::-1], weights), tmp_path / "training.pickle")
    subprocess.run([sys.executable, "-c", RETRAIN_TARGETS], cwd=tmp_path, check=True)
    by_name = pd.read_pickle(tmp_path / "predictions.pickle")
    exported = runpy.run_path(tmp_path / "exported.py")
    by_position = exported["fit"](X, Y.to_numpy(), weights).predict(X)
    for predictions in (by_name, by_position):
        np.testing.assert_allclose(predictions[:, 0].astype(float), models[0].predict(X))
        assert predictions[:, 1:].T.tolist() == [model.predict(X).tolist() for model in models[1:]]
    assert [name for name, _ in exported["exported_pipeline"].models] == list(Y)
    with pytest.raises(ValueError, match=r"lacks the targets \[7\]"):
        exported["fit"](X, Y.rename(columns={7: "other"}))
    with pytest.raises(ValueError, match="needs a column for each"):
        exported["fit"](X, Y.to_numpy()[:, :2])
