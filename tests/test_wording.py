"""Scores and pipelines as people see them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.metrics import make_scorer

from autopipe import wording

pytestmark = pytest.mark.fast


def cost(y_true, y_pred):
    return abs(y_true - y_pred).sum()


@pytest.mark.parametrize(
    ("metric", "score", "text"),
    [
        ("neg_mean_squared_error", -(11031.0**2), "RMSE 11,030"),
        ("neg_root_mean_squared_error", -11031.0, "RMSE 11,030"),
        ("neg_mean_absolute_error", 0.0, "MAE 0"),
        ("neg_mean_absolute_percentage_error", -0.125, "MAPE 12.5%"),
        ("neg_log_loss", -0.31234, "log loss 0.3123"),
        ("roc_auc", 0.8, "ROC AUC 0.8"),
        ("r2", -0.25, "R2 -0.25"),
        ("f1_macro", 0.5, "F1 macro 0.5"),
        ("profit", -2500000.0, "profit -2,500,000"),
        ("<lambda>", 3.0, "your metric 3"),
        (make_scorer(metrics.mean_squared_error, greater_is_better=False), -9.0, "RMSE 3"),
        (make_scorer(metrics.mean_pinball_loss, greater_is_better=False, alpha=0.9), -2, "pinball loss (alpha=0.9) 2"),
        (make_scorer(metrics.fbeta_score, beta=2), 0.5, "fbeta (beta=2) 0.5"),
        (make_scorer(cost, greater_is_better=False), -40.0, "cost 40"),
        (make_scorer(lambda y_true, y_pred: 1, greater_is_better=False), -1.0, "your metric 1"),
    ],
)
def test_a_score_is_shown_by_its_usual_name_and_sign(metric, score, text):
    assert wording.named_score(str(metric), score) == text


@pytest.mark.parametrize("metric", metrics.get_scorer_names())
def test_every_negated_scorer_is_shown_as_a_positive_error(metric):
    is_negated = "greater_is_better=False" in repr(metrics.get_scorer(metric))
    assert wording.is_error(metric) == is_negated == (wording.shown_value(metric, -4.0) > 0)
    assert "_" not in wording.metric_name(metric)


def test_an_interval_of_errors_starts_at_the_smaller():
    assert wording.format_interval("neg_mean_squared_error", (-9.0, -4.0)) == "2 to 3"
    assert wording.format_interval("r2", (-0.5, 0.25)) == "-0.5 to 0.25"


@given(st.floats(-1e300, 1e300))
def test_a_number_keeps_four_digits(value):
    text = wording.format_number(value)
    assert float(text.replace(",", "")) == pytest.approx(value, rel=6e-4, abs=0)
    assert "e" not in text or not 1e-6 <= abs(value) < 1e15


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("Ridge(input_matrix, Ridge__alpha=3.0)", "Ridge"),
        ("SVC(PCA(Scaler(input_matrix), PCA__n=(1, 2)), SVC__kernel=RBF(length=1))", "Scaler > PCA > SVC"),
        (
            "SVC(CombineDFs(PCA(Scaler(input_matrix), PCA__n=2), input_matrix), SVC__C=1)",
            "(Scaler > PCA + input) > SVC",
        ),
        ("input_matrix, age", "input_matrix, age"),
    ],
)
def test_a_pipeline_is_named_by_its_steps(label, name):
    assert wording.short_pipeline(label) == name
