"""Gather what the page says of the model: how good it is, what drives it, and how it explains three rows."""

import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from autopipe import plots
from autopipe.inspection.drift import drift_table
from autopipe.inspection.evidence import LiveEvidence
from autopipe.inspection.explanation import explain_rows
from autopipe.inspection.fitted_search import FittedSearch, Unavailable, evidence_of
from autopipe.inspection.importance import feature_importances
from autopipe.inspection.metrics import metric_table, threshold_table
from autopipe.inspection.predictor import Predictor
from autopipe.inspection.scored import class_position, has_probabilities, scored_rows, validation_rows
from autopipe.inspection.terms import additive_model
from autopipe.plots import errors
from autopipe.plots.columns import draw_row
from autopipe.plots.terms import draw_term, point_labels
from autopipe.records import Scored
from autopipe.report.figures import Figure, image
from autopipe.steps.base import take
from autopipe.steps.frames import Table
from autopipe.steps.sampling import random_rows
from autopipe.wording import format_number, metric_name

_MAX_EFFECTS = 5
_ROWS_TO_CHOOSE_FROM = 200
_FLAGGED_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
# For each of `evaluate`'s metrics: its name, whether it is a share, and what it means.
_METRICS = {
    "rmse": ("RMSE", False, "Root mean squared error, in the target's units."),
    "mae": ("MAE", False, "Mean absolute error, in the target's units."),
    "mape": ("MAPE", True, "Mean error as a share of the target."),
    "mean_error": ("Mean error", False, "Above zero if the predictions are too high."),
    "r2": ("R²", False, "The share of the variance that is explained."),
    "roc_auc": ("ROC AUC", False, "How often a row of the class scores above another."),
    "average_precision": ("Average precision", False, "The area under the precision and recall curve."),
    "log_loss": ("Log loss", False, "The error of the probabilities. Lower is better."),
    "brier": ("Brier score", False, "Their squared error. Lower is better."),
    "accuracy": ("Accuracy", True, "The share of rows that get the right class."),
    "balanced_accuracy": ("Balanced accuracy", True, "The same, with every class counting equally."),
    "precision": ("Precision", True, "The share of flagged rows that are of the class."),
    "recall": ("Recall", True, "The share of the class that is flagged."),
    "f1": ("F1", False, "The harmonic mean of precision and recall."),
    "f1_macro": ("Macro F1", False, "The mean of the classes' F1."),
}
_HEADLINES = ("rmse", "mae", "r2", "roc_auc", "precision", "recall")
_HEADLINES_OF_MANY_CLASSES = ("accuracy", "balanced_accuracy", "log_loss")


class MetricRow(NamedTuple):
    """One metric, in words."""

    name: str
    value: str
    interval: str
    baseline: str
    meaning: str
    is_headline: bool


def model_part(model: FittedSearch, X: Table | None, y: ArrayLike | None, deadline: float) -> dict[str, object]:
    """Gather the part of the page that comes before the search. From the `deadline`, slow figures are left out."""
    scored = validation_rows(model) if X is None or y is None else scored_rows(model, X, y)
    is_binary = model._summary.task == "classification" and len(model.classes_) == 2
    drivers, why_no_drivers = _drivers(model, X, deadline)
    try:
        _check_time(deadline)
        explained, why_none_explained = list(_explained_rows(model, X)), ""
    except Unavailable as error:
        explained, why_none_explained = [], str(error)
    return {
        "warnings": getattr(model, "warnings_", []),
        "judged_on": "new" if y is not None else "holdout" if model._summary.holdout else "folds",
        "n_judged": 0 if scored is None else len(scored.y_true),
        "positive": model.classes_[class_position(model)] if is_binary else None,
        "metrics": [] if scored is None else _metric_rows(model, scored),
        "error_figures": list(_kept_figures(model) if scored is None else _error_figures(model, scored)),
        "thresholds": _thresholds(model, scored) if scored and is_binary and has_probabilities(model) else [],
        "drivers": drivers,
        "why_no_drivers": why_no_drivers,
        "additive": _additive_part(model),
        "explained": explained,
        "why_none_explained": why_none_explained,
        "drift": drift_table(model, X) if X is not None and model._evidence is not None else None,
    }


def _metric_rows(model: FittedSearch, scored: Scored) -> list[MetricRow]:
    table = metric_table(model, scored)
    headlines = _HEADLINES_OF_MANY_CLASSES if "f1_macro" in table.index else _HEADLINES
    rows = []
    for key, numbers in table.iterrows():
        name, is_share, meaning = _METRICS.get(key, (metric_name(model._summary.metric), False, "The search's metric."))
        numbers = numbers.mask(numbers.abs() < 1e-9 * numbers.abs().max(), 0)  # zero, but for rounding
        value, lower, upper, baseline = (_measure(number, is_share) for number in numbers)
        interval = f"{lower} to {upper}" if np.isfinite(numbers["lower"]) else "none"
        rows.append(MetricRow(name, value, interval, baseline, meaning, key in headlines))
    return rows


def _measure(value: float, is_share: bool) -> str:
    if not np.isfinite(value):
        return "none"
    if is_share:
        return f"{value:.1%}"
    return format_number(float(f"{value:.3g}") if abs(value) < 1 else value).replace("-", "\u2212")


def _error_figures(model: FittedSearch, scored: Scored) -> Iterator[Figure]:
    if model._summary.task == "regression":
        kinds = [
            ("Predicted against true", errors.draw_predicted, "A perfect model's dots would lie on the line."),
            ("Residuals", errors.draw_residuals, "Above the line, the prediction was too low."),
        ]
    else:
        is_binary = len(model.classes_) == 2
        of_each = "" if is_binary else " Each of up to six classes is set against the rest."
        kinds = [
            ("ROC curve", errors.draw_roc, f"Guessing would follow the dotted line.{of_each}"),
            ("Precision and recall", errors.draw_precision_recall, "A lower threshold moves to the right."),
        ]
        if has_probabilities(model):
            kinds.append(
                ("Calibration", errors.draw_calibration, "Probabilities on the dotted line mean what they say.")
            )
        if is_binary:
            kinds.append(("Lift", errors.draw_lift, "How many times as common the class is among the highest scores."))
        kinds.append(
            ("Confusion matrix", errors.draw_confusion, "Counts of rows, shaded by their share of the true class.")
        )
    return (Figure(title, image(partial(draw, model, scored)), note) for title, draw, note in kinds)


def _kept_figures(model: FittedSearch) -> Iterator[Figure]:
    """Draw the little that a model of 0.3.0 kept."""
    if (kept := model._diagnostics) is not None:
        note = "On the holdout's rows." if kept.on_holdout else "On the folds' validation rows."
        if kept.confusion is not None:
            yield Figure("Confusion matrix", image(partial(plots.plot_confusion, model)), note)
        else:
            yield Figure("Residuals", image(partial(plots.plot_residuals, model)), note)


def _thresholds(model: FittedSearch, scored: Scored) -> list[dict[str, object]]:
    """Tabulate thresholds that flag from few to most of the rows, and the model's own."""
    position, own = class_position(model), model._summary.threshold
    own = 0.5 if own is None else own if position == 1 else round(1 - own, 9)
    quantiles = np.quantile(scored.predictions[:, position], 1 - np.array(_FLAGGED_SHARES))
    rounded = [float(f"{each:.2g}") if each < 0.5 else round(1 - float(f"{1 - each:.2g}"), 9) for each in quantiles]
    table = threshold_table(scored, position, np.unique([*rounded, own])[::-1]).reset_index()
    table["is_own"] = table["threshold"] == own
    return table[table["is_own"] | (table["flagged"] > 0)].to_dict("records")


def _check_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise Unavailable("More was left out, to end on time. The saved model's report(X=...) has it all.")


def _drivers(model: FittedSearch, X: Table | None, deadline: float) -> tuple[list[Figure], str]:
    """Draw the importances and the main columns' effects, or say why they cannot be."""
    try:
        importances = feature_importances(model)
    except Unavailable as error:
        if X is None:
            return [], str(error)
        note = "How far shuffling a column moves the predictions. 1 would be as far as shuffling them all."
        return [Figure("Feature importance", image(partial(plots.plot_importances, model, X=X)), note)], str(error)
    if not importances.any():
        return [], "No column clearly lowers the loss on rows that the model did not train on."
    note = "Measured on rows that the model did not train on. Columns that are alike share their credit."
    figures = [Figure("Feature importance", image(partial(plots.plot_importances, model)), note)]
    if additive_model(model.fitted_pipeline_) is None:  # whose own curves follow
        summaries = evidence_of(model, "report").table.columns
        ranked = importances[importances > 0].sort_values(ascending=False, kind="stable").index
        names = [name for name in ranked if name in summaries and summaries[name].kind != "text"]
        try:
            for name in names[:_MAX_EFFECTS]:
                _check_time(deadline)
                figures.append(Figure(f"Effect of {name}", image(partial(plots.plot_effect, model, name)), ""))
        except Unavailable as error:
            return figures, str(error)
    return figures, ""


def _additive_part(model: FittedSearch) -> dict[str, object] | None:
    """Draw and tabulate every term of an additive model, the strongest first."""
    if (additive := additive_model(model.fitted_pipeline_)) is None:
        return None
    terms = []
    for table in sorted(additive.terms.values(), key=lambda table: (table.index.nlevels, -table.std().max())):
        levels = [point_labels(table.index.get_level_values(level)) for level in range(table.index.nlevels)]
        figure = Figure(
            " and ".join(map(str, table.index.names)), image(partial(draw_term, model, table)), _term_note(table)
        )
        rows = list(zip(zip(*levels, strict=True), table.to_numpy().tolist(), strict=True))
        terms.append({"figure": figure, "names": table.index.names, "outputs": list(table.columns), "rows": rows})
    return {"terms": terms, "intercepts": list(pd.Series(additive.intercept).items()), "ignored": additive.ignored}


def _term_note(table: pd.DataFrame) -> str:
    """Say what a term's figure leaves out."""
    notes = ["Day 0 is Monday."] if any(str(name).endswith("(day of week)") for name in table.index.names) else []
    if table.index.dtype != object and table.shape[1] == 1:
        notes.append(f"A missing value adds {_measure(table.iloc[-1, 0], is_share=False)}.")
    return " ".join(notes)


def _explained_rows(model: FittedSearch, X: Table | None) -> Iterator[Figure]:
    """Explain a high, a middling and a low prediction, among the rows of X or else the training rows."""
    evidence, predictor = evidence_of(model, "explain"), Predictor(model.fitted_pipeline_)
    if X is not None:
        rows = predictor.read(X)
        positions = random_rows(rows.shape[0], _ROWS_TO_CHOOSE_FROM)
        rows = take(rows, positions)
    elif isinstance(evidence, LiveEvidence):
        sample = random_rows(len(evidence.problem.y), _ROWS_TO_CHOOSE_FROM)
        rows, positions = evidence.rows(sample), evidence.given_positions(sample)
    else:
        raise Unavailable("A saved model keeps no rows. Pass some to report as X.")
    predictions = predictor(rows)
    titles = ["A high prediction", "A middling prediction", "A low prediction"]
    heights = predictions[:, class_position(model)]
    if predictor.task.n_outputs > 1:
        titles, heights = (
            ["A sure prediction", "A middling prediction", "An unsure prediction"],
            predictions.max(axis=1),
        )
    chosen = np.argsort(heights, kind="stable")[(np.array([0.97, 0.5, 0.03]) * len(heights)).astype(int)]
    explained = explain_rows(model, take(rows, chosen))
    for title, row, shares, base_value, output in zip(titles, chosen, *explained, strict=True):
        draw = partial(draw_row, model, take(rows, [row]), pd.Series(shares, predictor.all_columns), base_value, output)
        yield Figure(title, image(draw), f"Row {positions[row]:,} of {'the training rows' if X is None else 'X'}.")
