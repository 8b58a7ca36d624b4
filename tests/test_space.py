import sys
from importlib import import_module
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import problem_of, trees_with_every_operator
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import chi2, mutual_info_classif
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import ExtraTreeClassifier

from autopipe import AutoPipe
from autopipe.execution.evaluator import Evaluator
from autopipe.pipelines.builder import Builder, with_fitting_labels
from autopipe.pipelines.species import TreeSpecies
from autopipe.records import FitPlan, Profile, Stage
from autopipe.space import capabilities, parse_space
from autopipe.space.operator import parse_operator
from autopipe.space.ranges import parse_range
from autopipe.steps import CodedLabels

SVC = "sklearn.svm.SVC"


def space_of(config, template=None, facts=()):
    return parse_space(config, template, Profile("classification", 100, 4, 1, tuple("abcd"), frozenset(facts)))


@pytest.mark.parametrize(
    ("config", "template", "message"),
    [
        ("TPOT lite", None, "Did you mean 'TPOT light'"),
        ({"C": [1, 2]}, None, "'C' is not an import path.*level missing"),
        ({SVC: ["C"]}, None, r"config_dict\['sklearn.svm.SVC'\] must be a dict"),
        ({"sklearn.svm.SVCC": {}}, None, "Did you mean 'SVC'"),
        ({"sklaern.svm.SVC": {}}, None, "cannot import 'sklaern.svm'"),
        ({SVC: {"kernal": ["rbf"]}}, None, "no parameter 'kernal'. Did you mean 'kernel'"),
        ({SVC: {"C": []}}, None, r"\['C'\] is empty"),
        ({SVC: {"C": {"log": [0, 1]}}}, None, "both above zero"),
        ({SVC: {"C": {"uniform": [2, 1]}}}, None, "low < high"),
        ({SVC: {"C": {"log": [1, 2], "start": 5}}}, None, "starts at 5"),
        ({SVC: {"C": {"lgo": [1, 2]}}}, None, "one of the keys"),
        ({SVC: {"@famly": "x"}}, None, "Did you mean '@family'"),
        ({SVC: {}, "@starts": [{"SVM": {}}]}, None, "Did you mean 'SVC'"),
        ({"sklearn.feature_selection.RFE": {}, SVC: {}}, None, "RFE.*not a usable"),
        ({"sklearn.decomposition.PCA": {}}, None, "no model"),
        ({"sklearn.svm.SVR": {}}, None, "SVR: it is a regressor"),
        (None, "Selecter-Classifier", "step 1, 'Selecter'.*Did you mean 'Selector'"),
        (None, "Classifier-PCA", "last step.*must be a model"),
        (None, "Selector-Regressor", "no Regressor for this task"),
    ],
)
def test_a_broken_config_or_template_is_refused_with_the_cause(config, template, message):
    with pytest.raises(ValueError, match=message):
        space_of(config, template)


def test_a_template_that_no_tree_can_follow_is_refused():
    profile = Profile("classification", 100, 4, 1, tuple("abcd"), frozenset())
    with pytest.raises(ValueError, match="No pipeline from this template"):
        TreeSpecies(parse_space("light", "PCA-MultinomialNB", profile), profile)


def test_tpots_format_nests_estimators_and_callables():
    config = {
        "sklearn.feature_selection.RFE": {"estimator": {"sklearn.svm.LinearSVC": {"C": np.array([3.0])}}},
        "sklearn.feature_selection.SelectKBest": {
            "score_func": {"sklearn.feature_selection.chi2": None},
            "k": range(2, 3),
        },
        "sklearn.ensemble.RandomForestClassifier": {"n_jobs": [-1]},
    }
    rfe, best, forest = (op.create(op.start, {"random_state": 7}) for op in space_of(config).operators)
    assert (rfe.estimator.C, rfe.estimator.random_state) == (3.0, 7)
    assert (best.score_func, best.k) == (chi2, 2)
    assert forest.n_jobs == 1


def test_functions_and_instances_in_a_config_are_seeded():
    config = {
        "sklearn.feature_selection.SelectKBest": {"score_func": [mutual_info_classif]},
        "sklearn.ensemble.BaggingClassifier": {"estimator": [ExtraTreeClassifier()]},
    }
    best, bagging = (op.create(op.start, {"random_state": 7}) for op in space_of(config).operators)
    assert best.score_func.keywords["random_state"] == bagging.estimator.random_state == 7


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        return 2 * X


@pytest.mark.parametrize(
    ("base", "trait"),
    [
        (RandomForestClassifier, "ignores_scale"),
        (StandardScaler, "rescales"),
        (PolynomialFeatures, "makes_polynomials"),
        (KernelRidge, "pairs_rows"),
    ],
)
def test_a_subclass_is_treated_like_its_base_and_a_namesake_is_not(base, trait):
    subclass = parse_operator(type("Mine", (base,), {}), {}, frozenset(), "here")
    namesake = parse_operator(type(base.__name__, (Doubler,), {}), {}, frozenset(), "here")
    assert getattr(subclass.traits, trait) is True
    assert getattr(namesake.traits, trait) is False
    assert subclass.cost == parse_operator(base, {}, frozenset(), "here").cost


def test_tpots_one_hot_encoder_keeps_the_signs_of_the_columns_that_it_passes_on():
    config = {"sklearn.preprocessing.OneHotEncoder": {}, "autopipe.steps.OneHotEncoder": {}, SVC: {}}
    assert [operator.traits.signs for operator in space_of(config).operators[:2]] == ["non_negative", "kept"]


def test_every_class_in_the_table_of_capabilities_exists():
    tables = [table for name, table in vars(capabilities).items() if name.isupper()]
    listed = [(module, name) for table in tables for module, names in table.items() for name in names.split()]
    installed = [(module, name) for module, name in listed if module not in ("xgboost", "catboost")]
    assert [name for module, name in installed if not hasattr(import_module(module), name)] == []


def test_a_subclass_of_an_xgboost_model_gets_coded_labels(monkeypatch):
    base = type("XGBModel", (BaseEstimator,), {})
    model = type("Mine", (base,), {})()
    profile = Profile("classification", 100, 4, 1, tuple("abcd"), frozenset())
    assert with_fitting_labels(model, profile) is model
    monkeypatch.setitem(sys.modules, "xgboost", SimpleNamespace(XGBModel=base))
    assert isinstance(with_fitting_labels(model, profile), CodedLabels)


@pytest.mark.parametrize("name", ["CombineDFs", "input_matrix", "Model"])
def test_a_users_step_may_have_a_name_that_trees_and_pipelines_use(name, inline):
    step = type(name, (Doubler,), {})
    X = np.random.default_rng(0).normal(size=(60, 3))
    config = {step: {}, LogisticRegression: {}, "@starts": [{name: {}, "LogisticRegression": {}}]}
    for settings in (
        {"config_dict": config, "template": f"{name}-Classifier", "include": [name, LogisticRegression]},
        {"config_dict": {LogisticRegression: {}}, "initial_pipelines": [make_pipeline(step(), LogisticRegression())]},
    ):
        model = AutoPipe(generations=1, population_size=4, cv=2, random_state=0, **settings).fit(X, X[:, 0] > 0)
        label = rf"LogisticRegression_?\({name}_?\(input_matrix\)\)"
        assert model.leaderboard_.query("status == 'ok'")["pipeline"].str.fullmatch(label).any()


def test_a_narrow_range_still_moves():
    values = parse_range({"log": [0.9996, 0.9999]}, None, "here")
    assert 0.9996 <= values.step(values.start, Random(0)) != values.start


def test_operators_that_would_ignore_weights_or_groups_are_left_out():
    config = {SVC: {}, "sklearn.neighbors.KNeighborsClassifier": {}, "sklearn.linear_model.RidgeClassifierCV": {}}
    assert list(space_of(config).left_out) == []
    assert list(space_of(config, facts=["weights"]).left_out) == ["KNeighborsClassifier"]
    assert list(space_of(config, facts=["groups"]).left_out) == ["RidgeClassifierCV"]
    assert list(space_of(config, facts=["ordered"]).left_out) == ["RidgeClassifierCV"]


def test_a_model_that_passes_weights_on_through_keywords_is_kept():
    def left_out(inner):
        config = {"sklearn.svm.SVR": {}, "sklearn.compose.TransformedTargetRegressor": {"regressor": {inner: {}}}}
        profile = Profile("regression", 100, 4, 1, tuple("abcd"), frozenset(["weights"]))
        return parse_space(config, None, profile).left_out

    assert left_out("sklearn.linear_model.Ridge") == {}
    refused = {"TransformedTargetRegressor": "it cannot take sample_weight"}
    assert left_out("sklearn.neighbors.KNeighborsRegressor") == refused


@given(
    st.sampled_from(["log", "uniform"]),
    st.integers(1, 50) | st.floats(1e-9, 1e6),
    st.integers(2, 1000),
    st.integers(0, 2**32).map(Random),
)
def test_a_step_moves_and_stays_in_range(kind, low, factor, rng):
    values = parse_range({kind: [low, low * factor]}, None, "here")
    gene = values.sample(rng)
    moved = values.step(gene, rng)
    assert moved != gene
    assert all(low <= value <= low * factor and type(value) is type(low) for value in (gene, moved, values.start))


def test_a_log_range_is_even_across_decades():
    values, rng = parse_range({"log": [1e-3, 1e3]}, None, "here"), Random(0)
    assert np.mean([values.sample(rng) < 1 for _ in range(1000)]) == pytest.approx(0.5, abs=0.05)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("preset", ["default", "light", "sparse"])
def test_every_start_and_operator_of_a_preset_fits_with_no_deprecation(raw, preset, task):
    X, y = raw
    X = sparse.random(240, 300, density=0.1, random_state=0) if preset == "sparse" else X.drop(columns=["note", "town"])
    problem = problem_of(X, y if task == "regression" else np.digitize(y, [12, 14]).astype(str))
    space = parse_space(preset, None, problem.profile)
    species = TreeSpecies(space, problem.profile)
    trees = [tree for tree, _ in species.portfolio()] + trees_with_every_operator(species)
    evaluator, builder = Evaluator(problem), Builder(problem.profile, 0)
    outcomes = {str(tree): evaluator.evaluate(builder.build(tree, FitPlan()), Stage(0)) for tree in trees}
    assert {label: outcome.error for label, outcome in outcomes.items() if outcome.error} == {}


def test_a_model_whose_starts_are_all_for_other_tables_starts_alone():
    profile = Profile("classification", 100, 5000, 1, (), frozenset())
    species = TreeSpecies(parse_space(None, None, profile, include=["SVC"]), profile)
    assert [tree.shape for tree, _ in species.portfolio()] == [("SVC", "input_matrix")]


@pytest.mark.parametrize("penalty", ["C", "alpha"])
def test_the_presets_follow_scikit_learns_name_for_the_logistic_penalty(penalty, monkeypatch):
    monkeypatch.setattr(LogisticRegression, "get_params", lambda self: {penalty: 1.0})
    for name in [name for name in sys.modules if name.startswith("operator_configs")]:
        monkeypatch.delitem(sys.modules, name)
    presets = import_module("operator_configs").PRESETS
    starts = [start for preset in presets.values() for start in preset["classification"].get("@starts", ())]
    assert {name for start in starts for name in start.get("LogisticRegression", ())} == {penalty}
