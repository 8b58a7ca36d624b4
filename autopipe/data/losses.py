"""Row-by-row losses, which racing compares and ensemble selection minimizes.

A metric gives one number for a fold, which says nothing about noise. A loss gives a number for each
row, so the race can tell a real gap from luck, and the ensemble's weights have a gradient to follow.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from autopipe.steps.vote import log_probabilities

_SMOOTHING_ROWS = 0.1  # enough to bound certainty; a whole row blurs a model that seldom errs


class Loss(ABC):
    """A loss, and the scale on which members are added up under it.

    `predictions` are rows by outputs, as models give them. `values` are the same on the additive
    scale, and outputs by rows, which is the faster way round for numpy.
    """

    weights_sum_to_one: ClassVar[bool] = True  # or else their sum calibrates the ensemble

    def link(self, predictions: np.ndarray) -> np.ndarray:
        """Bring predictions to the additive scale."""
        return predictions

    def inverse_link(self, sums: np.ndarray) -> np.ndarray:
        return sums

    @abstractmethod
    def per_row(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        """Give each row's loss."""

    @abstractmethod
    def gradient(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        """Give the slope of each row's loss by each of its values."""

    def smoothing(self, values: np.ndarray, y_true: np.ndarray, weights: np.ndarray) -> float:
        """Give what label smoothing adds to the mean loss. It is linear in the values."""
        return 0.0


@dataclass(frozen=True)
class LogLoss(Loss):
    """The loss of classes. Members add their log probabilities ahead of a softmax."""

    weights_sum_to_one = False

    def link(self, predictions: np.ndarray) -> np.ndarray:
        return log_probabilities(np.maximum(predictions, 0))

    def inverse_link(self, sums: np.ndarray) -> np.ndarray:
        return softmax(sums, axis=1)

    def per_row(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        return np.log(np.exp(values).sum(axis=0)) - values[y_true, np.arange(len(y_true))]

    def gradient(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        errors = np.exp(values)
        errors /= errors.sum(axis=0)
        errors[y_true, np.arange(len(y_true))] -= 1
        return errors

    def smoothing(self, values: np.ndarray, y_true: np.ndarray, weights: np.ndarray) -> float:
        """Count a small part of one more row, of a random class."""
        margins = values[y_true, np.arange(len(y_true))] - values.mean(axis=0)
        return _SMOOTHING_ROWS * float(weights @ margins) / len(y_true)


@dataclass(frozen=True)
class SquaredError(Loss):
    def per_row(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        return (values[0] - y_true) ** 2

    def gradient(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        return 2 * (values - y_true)
