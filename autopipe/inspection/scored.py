"""Put a model's predictions beside the true targets."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from autopipe.data.holdout import independent_units
from autopipe.data.target import as_column, check_weights, read_amounts
from autopipe.inspection.fitted_search import FittedSearch, Unavailable, evidence_of
from autopipe.inspection.predictor import Predictor
from autopipe.messages import did_you_mean
from autopipe.records import Scored
from autopipe.steps.frames import Table


def scored_rows(
    model: FittedSearch,
    X: Table,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Scored:
    """Predict new rows, and check what goes with them."""
    predictor = Predictor(model.fitted_pipeline_)
    rows = predictor.read(X)
    n_rows = rows.shape[0]
    y_true = _encoded(model, as_column(y, "y", X, n_rows))
    weights = None if sample_weight is None else check_weights(as_column(sample_weight, "sample_weight", X, n_rows))
    scored = Scored(y_true, predictor(rows), np.ones(n_rows) if weights is None else weights, np.arange(n_rows))
    if predictor.task.has_classes:  # the user's own model need not predict its likeliest class
        scored = replace(scored, labels=predictor.labels(rows))

    if groups is not None:
        return replace(scored, units=pd.factorize(as_column(groups, "groups", X, n_rows))[0])
    time_column = model._summary.timeline and model._summary.timeline.time_column
    if time_column is not None and not sparse.issparse(rows) and time_column in rows:
        blocks = independent_units(np.arange(n_rows), None, ordered=True)
        return replace(scored, units=blocks[np.argsort(np.argsort(rows[time_column].to_numpy(), kind="stable"))])
    return scored


def validation_rows(model: FittedSearch) -> Scored | None:
    """Give the holdout's rows or else the folds', if the model keeps any."""
    return None if model._evidence is None else model._evidence.scored


def has_probabilities(model: FittedSearch) -> bool:
    """Tell whether its predictions are probabilities. Those of other classifiers only rank the classes."""
    return hasattr(model.fitted_pipeline_, "predict_proba")


def predicted_classes(model: FittedSearch, predictions: np.ndarray) -> np.ndarray:
    """Give the position of each row's predicted class, by the model's threshold if it has one."""
    threshold = model._summary.threshold
    return predictions.argmax(axis=1) if threshold is None else (predictions[:, 1] >= threshold).astype(int)


def labels_of(model: FittedSearch, scored: Scored) -> np.ndarray:
    return predicted_classes(model, scored.predictions) if scored.labels is None else scored.labels


def class_position(model: FittedSearch, label: Hashable = None) -> int:
    """Find a class among the model's predictions. By default it is the positive class, or else the last."""
    if model._summary.task == "regression":
        if label is not None:
            raise ValueError(f"label={label!r} needs classes, and this model is a regression.")
        return 0
    labels = model.classes_.tolist()
    label = next(each for each in (label, model._summary.pos_label, model.pos_label, labels[-1]) if each is not None)
    if label not in labels:
        raise ValueError(f"label={label!r} is not one of the classes, {labels[:20]}.{did_you_mean(label, labels)}")
    return labels.index(label)


def kept_predictions(model: FittedSearch, *, on_holdout: bool) -> pd.DataFrame | None:
    """Tabulate the holdout's or the folds' predictions by row, with the probabilities if there are any."""
    name = "holdout_predictions_" if on_holdout else "oof_predictions_"
    evidence = evidence_of(model, name)
    if (kept := evidence.holdout if on_holdout else evidence.oof) is None:
        return None
    if isinstance(kept, str):
        raise Unavailable(f"{name} {kept}")
    rows, predictions = kept
    index = pd.Index(rows, name="row")
    if model._summary.task == "regression":
        return pd.DataFrame({"prediction": predictions[:, 0]}, index)
    table = pd.DataFrame({"prediction": model.classes_[predicted_classes(model, predictions)]}, index)
    if not has_probabilities(model):
        return table
    return table.join(pd.DataFrame(predictions, index, [f"p({label})" for label in model.classes_.tolist()]))


def _encoded(model: FittedSearch, y: pd.Series) -> np.ndarray:
    if model._summary.task == "regression":
        numbers = y if y.dtype.kind in "biuf" else read_amounts(y, model._summary.target_spelling)
        return numbers.to_numpy(dtype=float)
    codes, labels = pd.factorize(y)
    positions = {label: position for position, label in enumerate(pd.Index(model.classes_).tolist())}
    if unknown := [label for label in labels.tolist() if label not in positions]:
        raise ValueError(f"y holds classes that fit never saw: {unknown[:10]}. It saw {list(positions)[:20]}.")
    return np.array([positions[label] for label in labels.tolist()])[codes]
