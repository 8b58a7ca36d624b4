import numpy as np
import pytest
from helpers import problem_of
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from autopipe.execution.cache import FoldCache, Prepared
from autopipe.execution.evaluator import Evaluator
from autopipe.records import Stage
from autopipe.steps import NumberRange, TableEncoder

X = np.random.default_rng(0).normal(size=(90, 4))
LABELS = np.where(X[:, 0] + X[:, 1] ** 2 > 1, "yes", "no")


class Counting(StandardScaler):
    fitted_on = []  # noqa: RUF012

    def fit(self, X, y=None):
        Counting.fitted_on.append(len(X))
        return super().fit(X)


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (LogisticRegression(), "neg_log_loss"),
        (LogisticRegression(), "roc_auc"),
        (LogisticRegression(), "balanced_accuracy"),
        (LinearSVC(), "roc_auc"),
        (LinearSVC(), lambda model, X, y: model.score(X, y) + X[:, 0].mean()),
    ],
)
def test_fold_scores_are_scikit_learns(model, scoring):
    problem = problem_of(X, LABELS, cv=3, scoring=scoring)
    pipeline, evaluator = make_pipeline(TableEncoder(), model), Evaluator(problem)
    plain = make_pipeline(NumberRange(), StandardScaler(), model)
    expected = cross_val_score(plain, X, LABELS, cv=problem.folds, scoring=scoring)
    assert [evaluator.evaluate(clone(pipeline), Stage(i)).score for i in range(3)] == pytest.approx(expected)


def test_preprocessing_is_fitted_once_a_fold_and_on_training_rows_only():
    evaluator = Evaluator(problem_of(X, X[:, 0], cv=3))
    for alpha, split in [(1, 0), (2, 0), (2, 1), (3, 1)]:
        assert evaluator.evaluate(make_pipeline(TableEncoder(), Counting(), Ridge(alpha)), Stage(split)).status == "ok"
    assert Counting.fitted_on == [60, 60]


def test_a_step_that_works_in_place_does_not_spoil_the_cache():
    evaluator = Evaluator(problem_of(X + 5, X[:, 0], cv=3))
    plain = make_pipeline(TableEncoder("raw"), Ridge(fit_intercept=False))
    before = evaluator.evaluate(clone(plain), Stage(0)).score
    evaluator.evaluate(make_pipeline(TableEncoder("raw"), StandardScaler(copy=False), Ridge()), Stage(0))
    assert evaluator.evaluate(clone(plain), Stage(0)).score == before


def test_the_cache_forgets_the_least_recently_used():
    entry = Prepared(np.zeros(1000), np.zeros(1000))
    cache = FoldCache(2 * entry.n_bytes)
    cache.put("a", entry)
    cache.put("b", entry)
    cache.get("a")
    cache.put("c", entry)
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]


def test_an_error_becomes_an_outcome():
    outcome = Evaluator(problem_of(X, X[:, 0])).evaluate(make_pipeline(TableEncoder(), Ridge(alpha=-1)), Stage(0))
    assert outcome.status == "failed"
    assert "'alpha' parameter" in outcome.error
