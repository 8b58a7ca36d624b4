"""The export is short, of stock steps where it can be, and trimming it changes no prediction."""

import ast
import sys
from pathlib import Path
from random import Random
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from helpers import assert_passes_ruff, problem_of, trees_with_every_operator
from sklearn.datasets import load_iris

from autopipe import AutoPipe, steps
from autopipe.ensemble.assembly import assemble
from autopipe.export.code import export_code
from autopipe.pipelines.builder import Builder
from autopipe.pipelines.species import TreeSpecies
from autopipe.records import FitPlan
from autopipe.space import parse_space
from autopipe.steps.base import fit_rows, relative_weights
from autopipe.tpot import TPOTClassifier

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
ONE = {"generations": 0, "population_size": 1, "cv": 2, "random_state": 0}


def load(code, monkeypatch):
    monkeypatch.setitem(sys.modules, "exported", module := ModuleType("exported"))
    exec(code, vars(module))
    return module


def n_lines(code):
    """Apart from the lists of column names."""
    lists = [node for node in ast.parse(code).body if isinstance(getattr(node, "value", None), ast.List)]
    return code.count("\n") - sum(node.end_lineno - node.lineno + 1 for node in lists)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def plain_table(n=150):
    """Training rows, their target, and rows with wild numbers, new missing values and new levels."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "age": rng.integers(18, 80, n),
            "member": rng.random(n) < 0.5,
            "colour": rng.choice(["red", "green", "blue", None], n),
            "shop": [*rng.choice(list("pqrst"), n - 2), "once", "another"],
        }
    )
    y = X["size"].fillna(0) + (X["colour"] == "red") + X["age"] / 40 + rng.normal(0, 0.3, n) + 5
    new = X.assign(age=X["age"].mask(X.index % 5 == 0) * 3, shop=X["shop"].mask(X.index % 7 == 0, "new"))
    new.loc[::4, "colour"] = "mauve"
    new.loc[::11, "shop"] = np.nan
    new["colour"] = new["colour"].astype(object).where(new["colour"].notna(), None)  # as JSON's nulls come
    return X, y, new[::-1]


@pytest.mark.parametrize("name", ["LinearDiscriminantAnalysis", "RandomForestClassifier"])
def test_a_stock_model_on_iris_takes_40_lines(name, inline, monkeypatch):
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = AutoPipe(include=[name], ensemble_size=1, **ONE).fit(X, y)
    code = model.export()
    assert n_lines(code) <= 40
    np.testing.assert_allclose(outputs(load(code, monkeypatch).fit(X, y), 3 * X), outputs(model, 3 * X))


def test_so_does_one_through_tpots_interface(inline):
    X, y = load_iris(return_X_y=True)
    config = {"sklearn.linear_model.LogisticRegression": {"C": [1.0]}}
    assert n_lines(TPOTClassifier(config_dict=config, template="Classifier", **ONE).fit(X, y).export()) <= 40


@pytest.mark.parametrize("name", ["LGBMRegressor", "LGBMClassifier", "Ridge", "LogisticRegression"])
def test_one_model_on_numbers_and_categories_takes_90_lines(name, inline, monkeypatch):
    X, y, new = plain_table()
    y = y if name in ("LGBMRegressor", "Ridge") else np.where(y > 6.5, "high", "low")
    model = AutoPipe(include=[name], ensemble_size=1, **ONE).fit(X, y)
    code = model.export()
    assert n_lines(code) <= 90
    assert_passes_ruff(code)
    exported = load(code, monkeypatch).fit(X, y)
    np.testing.assert_allclose(outputs(exported, new), outputs(model, new))
    assert model.task_ == "regression" or list(exported.predict(new)) == list(model.predict(new))


@pytest.mark.parametrize("classify", [False, True])
def test_each_operator_alone_is_trimmed_to_the_same_model(classify, monkeypatch):
    X, y, new = plain_table()
    y = np.digitize(y, [6, 7]) if classify else y.to_numpy()
    rng = Random(0)
    plain = problem_of(X, y)
    species = TreeSpecies(parse_space(None, None, plain.profile), plain.profile)
    weighted = problem_of(X, y, np.linspace(0, 2, len(y)), np.arange(len(y)) % 9)
    for number, tree in enumerate(trees_with_every_operator(species)):
        problem = weighted if number % 4 == 3 else plain
        builder = Builder(problem.profile, 0)
        plan = FitPlan(rounds=5, stop=rng.random() < 0.3, rows=120 if number % 7 == 6 else None)
        built = builder.build(tree, plan).steps
        pipeline = assemble(problem.reader, None, problem.guarded, builder.columns(tree), built)
        code = export_code(pipeline, problem.summary())
        training = X, y, relative_weights(problem.weights), problem.groups
        expected = outputs(fit_rows(pipeline, *training), new)
        np.testing.assert_allclose(
            outputs(load(code, monkeypatch).fit(*training), new), expected, atol=1e-7, err_msg=code
        )
        assert "class ReadTable" not in code


@pytest.mark.parametrize("classify", [False, True])
def test_an_ensembles_members_are_reached_with_set_params(classify, inline, monkeypatch):
    X, y, new = plain_table()
    y = y > 6.5 if classify else y
    names = ["LGBMClassifier", "LogisticRegression"] if classify else ["LGBMRegressor", "Ridge"]
    problem = problem_of(X, y)
    species = TreeSpecies(parse_space(None, None, problem.profile, include=names), problem.profile)
    trees = {tree.family: tree for tree, _ in species.portfolio()[::-1]}
    members = [(name, Builder(problem.profile, 0).build(tree, FitPlan(rounds=9))) for name, tree in trees.items()]
    pipeline = problem.guarded([("read", problem.reader), ("vote", steps.Vote(members, [0.4, 0.6]))])
    exported = load(export_code(pipeline, problem.summary()), monkeypatch)
    before = outputs(exported.fit(X, y), new)
    np.testing.assert_allclose(before, outputs(pipeline.fit(X, y), new))

    for model, inner in [(exported.exported_pipeline, "regressor__"), (pipeline, "estimator__")]:
        model.set_params(**{f"vote__booster__model__{'' if classify else inner}n_estimators": 1})
    after = outputs(exported.fit(X, y), new)
    assert np.abs(after - before).max() > 0.01
    np.testing.assert_allclose(after, outputs(pipeline.fit(X, y), new))


@pytest.mark.parametrize(
    ("column", "has_reader"),
    [
        (pd.date_range("2024-01-01", periods=150), False),
        (pd.date_range("2024-01-01", periods=150).strftime("%d/%m/%Y"), False),
        ([f"word{i % 13} and word{i % 17} with some more of word{i % 7}" for i in range(150)], False),
        (np.linspace(0, 1, 150, dtype=np.float32), False),
        ([f"{i / 7:.2f}" for i in range(150)], False),
        ([f"town {i % 50}" for i in range(150)], False),
        ([f"${i},000" for i in range(150)], True),
        ([np.inf, *np.linspace(0, 1, 149)], True),
        (pd.Series(["a", None, "b"] * 50, dtype=object), True),
        ([" a", "b", "a"] * 50, True),
        (pd.Categorical([2, 10, 7] * 50), True),
    ],
)
def test_the_reader_comes_along_only_for_a_column_that_needs_it(column, has_reader, inline, monkeypatch):
    X, y, _ = plain_table()
    X["other"] = column
    model = AutoPipe(include=["LGBMRegressor"], ensemble_size=1, **ONE).fit(X, y)
    assert "other" in model.selected_columns_
    code = model.export()
    assert ("class ReadTable" in code) == has_reader
    np.testing.assert_allclose(load(code, monkeypatch).fit(X, y).predict(X), model.predict(X))


def test_code_without_weights_refuses_them(inline, monkeypatch):
    X, y, _ = plain_table()
    exported = load(AutoPipe(include=["NetworkRegressor"], **ONE).fit(X, y).export(), monkeypatch)
    with pytest.raises(ValueError, match="The search had no sample_weight"):
        exported.fit(X, y, np.ones(len(y)))


def test_the_steps_can_share_one_module():
    paths = Path(steps.__file__).parent.glob("[a-z]*.py")
    statements = [node for path in paths for node in ast.parse(path.read_text(encoding="utf-8")).body]
    names = [node.name for node in statements if hasattr(node, "name")]
    names += [ast.unparse(node.targets[0]) for node in statements if isinstance(node, ast.Assign)]
    assert sorted(names) == sorted(set(names))
