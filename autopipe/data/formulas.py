"""The common metrics, straight from stored predictions.

On a small fold, scikit-learn's checks cost more than a linear fit.
A formula takes y_true (class positions, for classes), the predictions and weights that sum to one.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

Formula = Callable[[np.ndarray, np.ndarray, np.ndarray], float]
ON_PROBABILITIES = ("neg_log_loss", "roc_auc")  # the others read only the likeliest class, or a number


def formula_for(name: str, n_classes: int, positive: int) -> Formula | None:
    formulas: dict[str, Formula]
    if not n_classes:
        formulas = {
            "neg_mean_squared_error": _neg_squared_error,
            "neg_root_mean_squared_error": lambda y, predictions, w: -np.sqrt(-_neg_squared_error(y, predictions, w)),
            "neg_mean_absolute_error": lambda y, predictions, w: -(w @ np.abs(predictions[:, 0] - y)),
            "r2": _r2,
        }
    else:
        formulas = {"neg_log_loss": _neg_log_loss, "accuracy": _accuracy, "balanced_accuracy": _balanced_accuracy}
        formulas |= {"roc_auc": _auc, "f1": partial(_f1, positive=positive)} if n_classes == 2 else {}
    return formulas.get(name)


def _neg_squared_error(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> float:
    return -(weights @ (predictions[:, 0] - y) ** 2)


def _r2(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> float:
    if len(y) < 2:
        return np.nan
    error = -_neg_squared_error(y, predictions, weights)
    return 1 - error / (weights @ (y - weights @ y) ** 2) if np.ptp(y[weights > 0]) else float(error == 0)


def _neg_log_loss(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> float:
    return weights @ np.log(np.maximum(predictions[np.arange(len(y)), y], np.finfo(float).eps))


def _accuracy(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> float:
    # Rounded, so that equal counts tie whichever rows were right.
    return round(weights @ (predictions.argmax(axis=1) == y), 12)


def _balanced_accuracy(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> float:
    right, totals = np.bincount(y, weights * (predictions.argmax(axis=1) == y)), np.bincount(y, weights)
    return float(np.mean(right[totals > 0] / totals[totals > 0]))


def _f1(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray, positive: int) -> float:
    said, true = predictions.argmax(axis=1) == positive, y == positive
    return round(2 * (weights @ (said & true)) / (weights @ said + weights @ true or 1), 12)


def _auc(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> float:
    levels = np.unique(predictions[:, 1], return_inverse=True)[1]
    positives, negatives = np.bincount(levels, weights * y), np.bincount(levels, weights * (1 - y))
    pairs = positives.sum() * negatives.sum()
    return round(positives @ (np.cumsum(negatives) - negatives / 2) / pairs, 12) if pairs else np.nan
