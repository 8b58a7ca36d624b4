"""Every scorer means what it means in scikit-learn, and works with the ensemble, the baseline and the holdout."""

import numpy as np
import pytest
from helpers import assert_export_agrees, problem_of
from sklearn import metrics
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import cross_val_score

from autopipe import AutoPipe
from autopipe.data.metric import task_of

pytestmark = pytest.mark.usefixtures("inline")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 3))
NOISY = X[:, 0] + RNG.normal(size=150)
QUICK = {"generations": 0, "population_size": 6, "cv": 3, "config_dict": "light", "random_state": 0}


def test_an_interval_holds_a_score_above_one():
    search = AutoPipe(scoring="mutual_info_score", holdout=0.2, include=["GaussianNB"], **QUICK)
    low, high = search.fit(*load_digits(return_X_y=True)).holdout_interval_
    assert 1 < low < search.holdout_score_ < high


def test_a_scorer_that_calls_score_gets_an_ensemble_and_a_baseline():
    y = X[:, 0] + np.sin(3 * X[:, 1])
    by_name, by_call = (AutoPipe(scoring=s, **QUICK).fit(X, y) for s in ("r2", lambda model, X, y: model.score(X, y)))
    assert by_call.constant_score_ == pytest.approx(by_name.constant_score_)
    assert (by_call.leaderboard_["weight"] > 0).sum() > 1


@pytest.mark.parametrize(
    "scorer",
    [
        lambda model, X, y: -len(model),
        lambda model, X, y: model[-1].coef_.sum(),
        lambda model, X, y: len(model.named_steps),
        lambda model, X, y: model.predict(X + 1).mean(),
        metrics.make_scorer(metrics.hinge_loss, response_method="decision_function"),
    ],
)
def test_a_scorer_that_needs_the_model_is_told_from_a_faulty_one(scorer):
    assert not problem_of(X, NOISY > 0, scoring=scorer).scores_predictions


def test_a_faulty_scorer_is_refused_whatever_its_error_says():
    def faulty(model, X, y):
        raise ValueError(f"cannot score {type(model).__name__}")

    with pytest.raises(ValueError, match="cannot score this classification target"):
        problem_of(X, NOISY > 0, scoring=faulty)


@pytest.mark.parametrize("name", [name for name in metrics.get_scorer_names() if not name.endswith("_samples")])
def test_every_named_scorer_is_scikit_learns(name):
    """scikit-learn gets the labels 0 and 1. We get words, and the first of them as the positive class."""
    if task_of(name) == "regression":
        y = theirs = np.exp(NOISY)
        model, settings = PoissonRegressor(), {}
    elif name.startswith(("top_k", "roc_auc_")):
        theirs = np.digitize(NOISY, [-1, 0, 1])
        y, model, settings = np.array(list("abcd"))[theirs], LogisticRegression(), {}
    else:
        theirs = (NOISY > 0.5).astype(int)
        y, model, settings = np.where(theirs, "ill", "well"), LogisticRegression(), {"pos_label": "ill"}
    problem = problem_of(X, y, cv=2, scoring=name, **settings)
    train, test = problem.folds[0]
    expected = metrics.get_scorer(name)(model.fit(X[train], theirs[train]), X[test], theirs[test])
    model.fit(X[train], y[train])
    outputs = model.predict(X[test])[:, None] if problem.task.classes is None else model.predict_proba(X[test])
    assert problem.score_rows(outputs, test) == pytest.approx(expected, rel=1e-4)
    assert problem.metric(model, X[test], y[test]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("settings", [{"scoring": "f1"}, {"time_column": 1}, {"ensemble_size": 1}])
def test_setting_the_threshold_takes_effect_in_the_export_too(settings, tmp_path):
    # With a gap between the classes, the single pipeline's folds hold no mistake.
    table = X + np.sign(X) * [3, 0, 0] * ("ensemble_size" in settings)
    y = table[:, 0] > 0 if "ensemble_size" in settings else NOISY > 1
    model = AutoPipe(include=["LogisticRegression", "GaussianNB"], **QUICK | settings).fit(table, y)
    probabilities = model.predict_proba(X)[:, 1]
    model.threshold_ = 0.1
    assert model.predict(X).tolist() == (probabilities >= 0.1).tolist()
    assert_export_agrees(model, tmp_path, (table, y), X)
    model.threshold_ = None
    assert model.predict(X).tolist() == (probabilities > 0.5).tolist()
    with pytest.raises(ValueError, match="threshold_ must be a number from 0 to 1"):
        model.threshold_ = 30


def test_scoring_classes_that_fit_never_saw_names_the_cause():
    search = AutoPipe(include=["GaussianNB"], **QUICK)
    with pytest.raises(ValueError, match=r"fit saw none of the classes in y.*AutoPipeClassifier"):
        cross_val_score(search, *load_iris(return_X_y=True), cv=3, error_score="raise")
    assert cross_val_score(search.set_params(task="classification"), *load_iris(return_X_y=True), cv=3).min() > 0.85
