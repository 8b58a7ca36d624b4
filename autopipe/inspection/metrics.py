"""The usual metrics of a task, each with a bootstrap interval and the baseline's value."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer_names

from autopipe.data.formulas import formula_for
from autopipe.data.metric import Metric, choose_metric
from autopipe.data.replay import Replay
from autopipe.inspection.fitted_search import FittedSearch
from autopipe.inspection.scored import class_position, has_probabilities, labels_of
from autopipe.messages import quietly
from autopipe.records import Scored
from autopipe.steps.base import take
from autopipe.steps.sampling import random_rows

# Takes each row's weight, and a generator if they are a bootstrap's draw.
Measure = Callable[[np.ndarray, np.random.Generator | None], dict[str, float]]

_DRAWS = 200
_DRAWN_ROWS = 10_000
_MOST_RANKED_CLASSES = 30
# The scorers' names for the rows that every table has.
_USUAL_SCORERS = {
    *("neg_root_mean_squared_error", "neg_mean_absolute_error", "neg_mean_absolute_percentage_error", "r2"),
    *("neg_mean_squared_error", "neg_log_loss", "neg_brier_score", "roc_auc", "roc_auc_ovr", "average_precision"),
    *("accuracy", "balanced_accuracy", "precision", "recall", "f1", "f1_macro"),
}


def metric_table(model: FittedSearch, scored: Scored) -> pd.DataFrame:
    """Tabulate the usual metrics, and the search's own if that is another of scikit-learn's."""
    measure = partial(_measure, model, _unusual_metric(model))
    with quietly():
        table = pd.DataFrame({"value": measure(scored)(scored.weights, None)}).rename_axis("metric")
        table["lower"], table["upper"] = _interval(measure, scored, table["value"])
        table["baseline"] = np.nan
        if model._evidence is not None:
            constant = np.broadcast_to(model._evidence.baseline, scored.predictions.shape)
            table["baseline"] = pd.Series(
                measure(replace(scored, predictions=constant, labels=None))(scored.weights, None)
            )
    return table


def _unusual_metric(model: FittedSearch) -> Metric | None:
    summary = model._summary
    if summary.metric in _USUAL_SCORERS or summary.metric not in get_scorer_names():
        return None
    return choose_metric(summary.metric, None if summary.task == "regression" else model.classes_, summary.pos_label)


def _interval(measure: Callable[[Scored], Measure], scored: Scored, values: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Give 95% intervals by the Bayesian bootstrap, which gives each unit a random weight and so loses no class."""
    n_units = scored.units.max() + 1
    if n_units < 2:
        return values * np.nan, values * np.nan
    # Very many rows are sampled by whole units, and the interval is narrowed to match.
    n_kept = min(n_units, max(_DRAWS, n_units * _DRAWN_ROWS // len(scored.units)))
    rows = np.flatnonzero(np.isin(scored.units, random_rows(n_units, n_kept)))
    units, weights = pd.factorize(scored.units[rows])[0], scored.weights[rows]
    on_sample = measure(
        Scored(scored.y_true[rows], scored.predictions[rows], weights, units, take(scored.labels, rows))
    )
    rng = np.random.default_rng(0)
    draws = pd.DataFrame([on_sample(weights * rng.exponential(size=n_kept)[units], rng) for _ in range(_DRAWS)])
    offsets = (draws - pd.Series(on_sample(weights, None))) * np.sqrt(n_kept / n_units)
    return values + offsets.quantile(0.025).clip(upper=0), values + offsets.quantile(0.975).clip(lower=0)


def _measure(model: FittedSearch, own_metric: Metric | None, scored: Scored) -> Measure:
    """Prepare the metrics of these rows, so that each set of weights is quick."""
    parts: list[Measure]
    if model._summary.task == "regression":
        parts = [partial(_of_numbers, scored.y_true, scored.predictions)]
    else:
        labels, n_classes = labels_of(model, scored), len(model.classes_)
        positive = class_position(model) if n_classes == 2 else None
        parts = [partial(_of_labels, scored.y_true, labels, n_classes, positive)]
        if has_probabilities(model):
            parts.insert(0, _of_probabilities(scored))
        if has_probabilities(model) or hasattr(model.fitted_pipeline_, "decision_function"):
            parts.insert(0, _of_ranks(scored, positive))
    if own_metric is not None:
        parts.append(partial(_of_own_metric, model, own_metric, scored))
    return lambda weights, rng: {name: value for part in parts for name, value in part(weights, rng).items()}


def _of_numbers(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray, rng: object) -> dict[str, float]:
    shares = weights / weights.sum()

    def score(name: str) -> float:
        formula = formula_for(name, 0, 0)
        assert formula is not None
        return formula(y, predictions, shares)

    errors = predictions[:, 0] - y
    metrics = {"rmse": -score("neg_root_mean_squared_error"), "mae": -score("neg_mean_absolute_error")}
    if y.min() > 0:
        metrics["mape"] = shares @ np.abs(errors / y)
    return metrics | {"mean_error": shares @ errors, "r2": score("r2")}


def _of_labels(
    y: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    positive: int | None,
    weights: np.ndarray,
    rng: np.random.Generator | None,
) -> dict[str, float]:
    is_right = y == labels
    hits = np.bincount(y, weights * is_right, n_classes)
    misses = np.bincount(y, weights * ~is_right, n_classes)
    false_alarms = np.bincount(labels, weights * ~is_right, n_classes)
    is_present = hits + misses > 0
    is_seen = is_present | (false_alarms > 0)
    if rng is not None:  # add one row that is right and one that is wrong, or no mistake would mean no doubt
        more_hits, more_misses = rng.gamma(1 / n_classes, size=(2, n_classes))
        hits, misses, false_alarms = hits + more_hits, misses + more_misses, false_alarms + np.roll(more_misses, 1)
    recall = hits / (hits + misses)
    f1 = 2 * hits / (2 * hits + misses + false_alarms)
    metrics = {"accuracy": hits.sum() / (hits + misses).sum(), "balanced_accuracy": recall[is_present].mean()}
    if positive is None:
        return metrics | {"f1_macro": f1[is_seen].mean()}
    precision = hits / (hits + false_alarms)
    return metrics | {"precision": precision[positive], "recall": recall[positive], "f1": f1[positive]}


def _of_probabilities(scored: Scored) -> Measure:
    likelihoods = scored.predictions[np.arange(len(scored.y_true)), scored.y_true]
    losses = {"log_loss": -np.log(np.maximum(likelihoods, np.finfo(float).eps))}
    if scored.predictions.shape[1] == 2:
        losses["brier"] = (1 - likelihoods) ** 2
    return lambda weights, rng: {name: weights @ each / weights.sum() for name, each in losses.items()}


def _of_ranks(scored: Scored, positive: int | None) -> Measure:
    """Prepare the areas under the curves. With more than two classes, the commonest are each set against the rest."""
    counts = np.bincount(scored.y_true)
    commonest = np.argsort(-counts, kind="stable")[: min(_MOST_RANKED_CLASSES, np.count_nonzero(counts))]
    curves = [Ranking(scored, position) for position in (commonest if positive is None else [positive])]

    def measure(weights: np.ndarray, rng: object) -> dict[str, float]:
        totals = [curve.totals(weights) for curve in curves]
        areas = [np.trapezoid(hits / hits[-1], false_alarms / false_alarms[-1]) for hits, false_alarms in totals]
        if positive is None:
            return {"roc_auc": float(np.mean(areas))}
        [(hits, false_alarms)] = totals
        precision = np.nan_to_num(hits / (hits + false_alarms))
        return {"roc_auc": float(areas[0]), "average_precision": np.diff(hits) @ precision[1:] / hits[-1]}

    return measure


class Ranking:
    """Rows in falling order of one class's probability, from which every curve of thresholds follows."""

    def __init__(self, scored: Scored, position: int) -> None:
        negated, places = np.unique(-scored.predictions[:, position], return_inverse=True)
        self.thresholds = np.append(np.inf, -negated)
        self._bins = 2 * (places + 1) + (scored.y_true == position)

    def totals(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weigh the rows at or above each threshold: those of the class, and the others."""
        others, members = np.bincount(self._bins, weights, 2 * len(self.thresholds)).reshape(-1, 2).T
        return np.cumsum(members), np.cumsum(others)


def _of_own_metric(
    model: FittedSearch, metric: Metric, scored: Scored, weights: np.ndarray, rng: np.random.Generator | None
) -> dict[str, float]:
    """Score by one of scikit-learn's scorers, with errors as positive numbers."""
    classes = None if model._summary.task == "regression" else model.classes_
    y = scored.y_true if classes is None else classes[scored.y_true]
    rows = np.arange(len(y))
    if rng is not None and not metric.takes_weights:
        rows = rng.choice(rows, len(rows), p=scored.weights / scored.weights.sum())
    try:
        replay = Replay(scored.predictions[rows], classes, None)
        score = metric(replay, None, y[rows], weights[rows])
        if classes is not None and not replay.asked_for_probabilities:
            decided = (labels_of(model, scored)[rows, None] == np.arange(len(classes))).astype(float)
            score = metric(Replay(decided, classes, None), None, y[rows], weights[rows])
    except ValueError:  # such as rows that lack a class
        score = np.nan
    name = metric.name.removeprefix("neg_")
    return {name: score if name == metric.name else -score}


def threshold_table(scored: Scored, position: int, thresholds: np.ndarray) -> pd.DataFrame:
    """Tabulate what follows if the class is predicted from each of these probabilities."""
    ranking = Ranking(scored, position)
    hits, false_alarms = ranking.totals(scored.weights)
    at = np.searchsorted(-ranking.thresholds, -thresholds, "right") - 1
    flagged, total = (hits + false_alarms)[at], scored.weights.sum()
    with np.errstate(invalid="ignore", divide="ignore"):
        precision = hits[at] / flagged
        columns = {"flagged": flagged / total, "precision": precision, "recall": hits[at] / hits[-1]}
        columns |= {"f1": 2 * hits[at] / (flagged + hits[-1]), "lift": precision / (hits[-1] / total)}
    return pd.DataFrame(columns, pd.Index(thresholds, name="threshold"))
