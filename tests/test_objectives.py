"""The metric chooses what models minimize, how they are raced and how they are blended."""

import time

import numpy as np
import pandas as pd
import pytest
from helpers import assert_export_agrees, problem_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.metrics import make_scorer

from autopipe import AutoPipe, GeneticSelector
from autopipe.data.losses import PercentageError, PinballLoss, SquaredError, SquaredLogError, TweedieDeviance
from autopipe.pipelines.builder import Builder
from autopipe.pipelines.species import TreeSpecies
from autopipe.records import FitPlan
from autopipe.space import parse_space
from operator_configs.models import REGRESSORS, only

# Each loss, with the metric and the arguments that it stands for.
LOSSES = [
    (SquaredError(), metrics.mean_squared_error, {}),
    (PinballLoss(0.5), metrics.mean_pinball_loss, {}),
    (PinballLoss(0.85), metrics.mean_pinball_loss, {"alpha": 0.85}),
    (PercentageError(), metrics.mean_absolute_percentage_error, {}),
    (SquaredLogError(), metrics.mean_squared_log_error, {}),
    (TweedieDeviance(1), metrics.mean_poisson_deviance, {}),
    (TweedieDeviance(1.4), metrics.mean_tweedie_deviance, {"power": 1.4}),
    (TweedieDeviance(2), metrics.mean_gamma_deviance, {}),
]
each_loss = pytest.mark.parametrize(("loss", "metric", "arguments"), LOSSES, ids=[str(loss) for loss, *_ in LOSSES])

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.uniform(size=3000), "b": RNG.normal(size=3000)})
MEDIAN = np.exp(2 + 2 * X["a"])
Y = MEDIAN * RNG.lognormal(0, 0.8, 3000)
QUICK = {"generations": 0, "max_operators": 1, "cv": 3, "random_state": 0}


def scorer(metric, **arguments):
    return make_scorer(metric, greater_is_better=False, **arguments)


def search(*models, **params):
    return AutoPipe(config_dict=only(REGRESSORS, *models), population_size=len(models) + 1, **QUICK | params)


@each_loss
@given(seed=st.integers(0, 1000))
def test_a_loss_is_its_metric_and_has_the_right_gradient_and_baseline(loss, metric, arguments, seed):
    y, predictions, weights = np.random.default_rng(seed).lognormal(size=(3, 21))
    values = loss.link(predictions)[None]
    mean_loss = np.average(loss.per_row(values, y), weights=weights)
    assert mean_loss == pytest.approx(metric(y, predictions, sample_weight=weights, **arguments))
    slopes = (loss.per_row(values + 1e-7, y) - loss.per_row(values - 1e-7, y)) / 2e-7
    np.testing.assert_allclose(loss.gradient(values, y)[0], slopes, rtol=1e-4, atol=1e-5)
    best, *others = (
        metric(y, np.full(21, factor * loss.best_constant(y, weights)), sample_weight=weights, **arguments)
        for factor in (1, 0.99, 1.01)
    )
    assert best <= min(others)


@each_loss
def test_the_metric_picks_the_loss_also_as_a_function_of_your_own(loss, metric, arguments):
    assert problem_of(X, Y, scoring=scorer(metric, **arguments)).task.loss == loss
    own = problem_of(X, Y, scoring=lambda model, X, y: -3 * metric(y, model.predict(X), **arguments))
    assert own.task.loss == loss or "power" in arguments


def test_uneven_costs_are_a_quantile_and_an_unknown_metric_is_squared_error():
    def cost(y, predictions):
        return np.where(predictions > y, 1 * (predictions - y), 4 * (y - predictions)).sum()

    assert problem_of(X, Y, scoring=scorer(cost)).task.loss == PinballLoss(0.8)
    correlation = make_scorer(lambda y, predictions: np.mean((y > 20) == (predictions > 20)))
    assert problem_of(X, Y, scoring=correlation).task.loss == SquaredError()


def test_an_error_that_would_be_maximized_is_refused():
    with pytest.raises(ValueError, match=r"worst mean_pinball_loss\. Pass greater_is_better=False"):
        AutoPipe(scoring=make_scorer(metrics.mean_pinball_loss, alpha=0.9)).fit(X, Y)


@each_loss
@pytest.mark.parametrize("preset", ["default", "light", "sparse"])
def test_every_starting_pipeline_can_be_built(loss, metric, arguments, preset):
    problem = problem_of(X[:100], Y[:100], scoring=scorer(metric, **arguments))
    space = parse_space(preset, None, problem.profile, objective=problem.objective)
    trees = [tree for tree, _ in TreeSpecies(space, problem.profile).portfolio()]
    assert len({repr(Builder(problem.profile, 0).build(tree, FitPlan()).get_params()) for tree in trees}) == len(trees)


@pytest.mark.parametrize("model", ["LGBM", "Network", "Ridge", "KernelRegressor", "KNeighbors"])
@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_each_kind_of_model_covers_its_quantile(inline, model, quantile):
    fitted = search(model, scoring=scorer(metrics.mean_pinball_loss, alpha=quantile)).fit(X[:1000], Y[:1000])
    assert np.mean(Y[1000:] <= fitted.predict(X[1000:])) == pytest.approx(quantile, abs=0.035)


def test_a_model_of_your_own_gets_the_offset_that_covers(inline):
    scoring = scorer(metrics.mean_pinball_loss, alpha=0.9)
    fitted = AutoPipe(config_dict={"sklearn.linear_model.Ridge": {}}, scoring=scoring, **QUICK).fit(X[:1500], Y[:1500])
    assert np.mean(Y[1500:] <= fitted.predict(X[1500:])) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    ("scoring", "factor"),  # the best prediction of a lognormal target, over its median
    [
        ("neg_mean_absolute_error", 1),
        ("neg_mean_absolute_percentage_error", np.exp(-0.64)),
        ("neg_root_mean_squared_log_error", 1),
        ("neg_mean_poisson_deviance", np.exp(0.32)),
        ("neg_mean_gamma_deviance", np.exp(0.32)),
    ],
)
def test_predictions_are_what_the_metric_asks_for(inline, scoring, factor):
    fitted = search("LGBM", "Ridge", scoring=scoring).fit(X, Y)
    assert np.median(fitted.predict(X) / MEDIAN) == pytest.approx(factor, rel=0.12)


@pytest.mark.parametrize("scoring", [scorer(metrics.mean_pinball_loss, alpha=0.9), "neg_mean_squared_log_error"])
def test_the_export_is_the_model(inline, scoring, tmp_path):
    fitted = search("LGBM", "Ridge", scoring=scoring, holdout=0.2).fit(X[:600], Y[:600])
    assert_export_agrees(fitted, tmp_path, (X[:600], Y[:600]), X[600:700])
    assert fitted.holdout_interval_[0] < fitted.holdout_score_ < fitted.holdout_interval_[1] <= 0
    compile(fitted.export(row=1), "row", "exec")


def test_counts_with_zeros_are_a_regression_under_a_deviance(inline):
    counts = RNG.poisson(np.exp(2 * X["a"] - 2))
    fitted = search("LGBM", "Ridge", scoring=scorer(metrics.mean_tweedie_deviance, power=1.2)).fit(X, counts)
    assert fitted.task_ == "regression"
    assert fitted.predict(X).min() > 0
    assert fitted.optimistic_score_ > fitted.constant_score_


@pytest.mark.parametrize("model", [None, "linear"])
def test_the_selectors_own_models_follow_the_metric(inline, model):
    selector = GeneticSelector(model, scoring=scorer(metrics.mean_pinball_loss, alpha=0.9), random_state=0)
    assert np.mean(Y[1500:] <= selector.fit(X[:1500], Y[:1500]).predict(X[1500:])) == pytest.approx(0.9, abs=0.04)


def test_a_scorer_too_slow_for_the_budget_is_not_probed():
    calls = []

    def slow(model, X, y):
        calls.append(time.sleep(0.1))
        return -metrics.mean_absolute_error(y, model.predict(X))

    with pytest.warns(UserWarning, match="too slow to find its loss"):
        problem_of(X[:300], Y[:300], scoring=slow, cv=2, max_time_mins=0.05)
    assert len(calls) == 2
