"""The fast path and the shared encoding give the scores of a plain fit on the mask's columns."""

import numpy as np
import pytest
from helpers import problem_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import Lasso, LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from autopipe.data.formulas import formula_for
from autopipe.data.replay import Replay
from autopipe.feature_selection.evaluator import MaskEvaluator
from autopipe.feature_selection.gram import LeastSquares
from autopipe.pipelines.encoders import table_encoder
from autopipe.records import Stage
from autopipe.steps import ColumnMask, TableEncoder
from autopipe.steps.base import fit_params

MODELS = [
    LinearRegression(),
    LinearRegression(fit_intercept=False),
    Ridge(3.0),
    Ridge(0.01, fit_intercept=False),
    make_pipeline(StandardScaler(), Ridge(5.0)),
    RidgeClassifier(2.0),
]


@given(st.sampled_from(MODELS), st.sampled_from([6, 80]), st.booleans(), st.integers(2, 3), st.integers(0, 999))
def test_gram_scores_are_scikit_learns(model, width, weighted, n_classes, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, width)) * rng.uniform(0.1, 30, width) + rng.normal(0, 20, width)
    X[:, 1] = X[:, 0]
    y, scoring = X[:, 0] + rng.normal(size=60), "r2"
    if isinstance(model, RidgeClassifier):
        y, scoring = np.argsort(np.argsort(y)) * n_classes // 60, ["roc_auc", "accuracy"][n_classes - 2]
    weights = rng.uniform(0.2, 3, 60) if weighted else np.ones(60)
    problem = problem_of(X, y, weights if weighted else None, cv=3, scoring=scoring, target_bounds=None)
    weights = problem.weights if weighted else weights
    evaluator = MaskEvaluator(problem, TableEncoder("raw"), LeastSquares.behind(model))
    columns = np.sort(rng.permutation(width)[: rng.integers(1, width + 1)])
    train, test = problem.folds[0]
    fitted = clone(model).fit(X[train][:, columns], y[train], **fit_params(model, weights[train]))
    expected = metrics.get_scorer(scoring)(fitted, X[test][:, columns], y[test], sample_weight=weights[test])
    assert evaluator.evaluate_mask(model, columns, Stage(0)).score == pytest.approx(expected, rel=1e-6, abs=1e-8)


def test_folds_that_do_not_all_fit_in_the_cache_score_the_same():
    X = np.random.default_rng(0).normal(size=(40, 300))
    problem = problem_of(X, X[:, :9].sum(axis=1), cv=4)
    roomy, tight = (MaskEvaluator(problem, TableEncoder("raw"), LeastSquares.behind(Ridge())) for _ in range(2))
    tight.cache.max_bytes = 2 * X.nbytes
    scores = [evaluator.evaluate_mask(None, np.arange(3, 9), Stage(1)).score for evaluator in (roomy, tight)]
    assert (scores[0], tight.cache.n_bytes) == (pytest.approx(scores[1]), 0)


def test_the_fast_path_fits_no_estimator_and_holds_no_whole_gram_of_a_wide_table():
    X = np.random.default_rng(0).normal(size=(40, 3000))
    evaluator = MaskEvaluator(
        problem_of(X, X[:, :9].sum(axis=1), cv=2), TableEncoder("raw"), LeastSquares.behind(Ridge())
    )
    assert evaluator.evaluate_mask("not an estimator", np.arange(2000), Stage(0)).status == "ok"
    assert evaluator.cache.n_bytes < 2 * X.nbytes


@pytest.mark.parametrize(
    "model", [Lasso(), Ridge(positive=True), Ridge(solver="sag"), RidgeClassifier(class_weight="balanced"), Ridge(-1)]
)
def test_other_models_do_not_take_the_fast_path(model):
    assert LeastSquares.behind(model) is None


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("columns", [[0], [4, 5], [1, 6, 7], list(range(8))])
def test_masking_after_encoding_is_encoding_after_masking(raw, columns, fast):
    problem, model = problem_of(*raw, cv=2, target_bounds=None), Ridge(100.0)
    encoder = table_encoder(problem.profile)
    evaluator = MaskEvaluator(problem, encoder, LeastSquares.behind(model) if fast else None)
    plain = make_pipeline(ColumnMask(problem.X.columns[columns]), encoder, model)
    expected = cross_val_score(plain, problem.X, problem.y, cv=problem.folds, scoring="neg_mean_squared_error")
    assert [evaluator.evaluate_mask(model, np.array(columns), Stage(i)).score for i in range(2)] == pytest.approx(
        expected
    )


FORMULAS = [
    (name, 0) for name in ("neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error", "r2")
]
FORMULAS += [(name, n) for name in ("neg_log_loss", "accuracy", "balanced_accuracy") for n in (2, 3)]
FORMULAS += [("roc_auc", 2), ("f1", 2)]


@pytest.mark.parametrize(("name", "n_classes"), FORMULAS)
@pytest.mark.parametrize("seed", range(3))
def test_formulas_are_scikit_learns_metrics(name, n_classes, seed):
    rng = np.random.default_rng(seed)
    weights, classes = rng.integers(0, 4, 40).astype(float), np.arange(n_classes) if n_classes else None
    y = np.arange(40) % n_classes if n_classes else rng.normal(size=40)
    outputs = rng.integers(1, 5, (40, n_classes or 1)).astype(float)  # with ties
    outputs /= outputs.sum(axis=1, keepdims=True) if n_classes else 3
    expected = metrics.get_scorer(name)(Replay(outputs, classes, None), None, y, sample_weight=weights)
    assert formula_for(name, n_classes, 1)(y, outputs, weights / weights.sum()) == pytest.approx(expected)
