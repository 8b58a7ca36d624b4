"""Row-by-row losses, which racing compares and ensemble selection minimizes.

A metric gives one number for a fold, which says nothing about noise. A loss gives a number for each
row, so the race can tell a real gap from luck, and the ensemble's weights have a gradient to follow.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import softmax, xlogy

from autopipe.records import Objective
from autopipe.steps.quantiles import weighted_quantile
from autopipe.steps.vote import log_probabilities

_TINY = float(np.finfo(float).eps)
_SMOOTHING_ROWS = 0.1  # enough to bound certainty; a whole row blurs a model that seldom errs


class Loss(ABC):
    """A loss, and the scale on which members are added up under it.

    `predictions` are rows by outputs, as models give them. `values` are the same on the additive
    scale, and outputs by rows, which is the faster way round for numpy.
    """

    weights_sum_to_one: ClassVar[bool] = True  # or else their sum calibrates the ensemble
    vote_scale: ClassVar[str] = "linear"  # the name that `Vote` has for a regression's additive scale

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

    def offset(self, values: np.ndarray, y_true: np.ndarray, weights: np.ndarray) -> float:
        """Give the constant that the final model should add, judged by its out-of-fold values."""
        return 0.0

    def best_constant(self, y_true: np.ndarray, weights: np.ndarray | None) -> float:
        """Give the one prediction that minimizes the loss, which is a regression's baseline."""
        return float(np.average(y_true, weights=weights))

    def objective(self, y_true: np.ndarray) -> Objective:
        """Say how to train regressors for this loss and this target."""
        return Objective()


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
        """Smooth the labels as if a tenth of one more row had a random class."""
        margins = values[y_true, np.arange(len(y_true))] - values.mean(axis=0)
        return _SMOOTHING_ROWS * float(weights @ margins) / len(y_true)


@dataclass(frozen=True)
class SquaredError(Loss):
    def per_row(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        return (values[0] - y_true) ** 2

    def gradient(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        return 2 * (values - y_true)


@dataclass(frozen=True)
class PinballLoss(Loss):
    """The loss of a quantile. At a half it is half the absolute error."""

    quantile: float = 0.5

    def per_row(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        return self.gradient(values, y_true)[0] * (values[0] - y_true)

    def gradient(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        return (values > y_true) - self.quantile

    def offset(self, values: np.ndarray, y_true: np.ndarray, weights: np.ndarray) -> float:
        """Make the predictions cover their share of the rows. A model of a tail overfits towards the middle."""
        return 0.0 if self.quantile == 0.5 else self.best_constant(y_true - values[0], weights)

    def best_constant(self, y_true: np.ndarray, weights: np.ndarray | None) -> float:
        return weighted_quantile(y_true, self.quantile, weights)

    def objective(self, y_true: np.ndarray) -> Objective:
        scales = ("linear", "sqrt", "log") if y_true.min() > 0 else ()  # a quantile is the same on any of them
        if self.quantile == 0.5:  # where the noise is even, the mean is the same and easier to learn
            return Objective(lightgbm=("l1", "l2"), quantiles=(0.5, None), scales=scales)
        return Objective(
            lightgbm=("quantile",),
            lightgbm_params=(("alpha", self.quantile),),
            quantiles=(self.quantile,),
            shift_to=self.quantile,
            scales=scales,
        )


@dataclass(frozen=True)
class PercentageError(Loss):
    """The absolute error over the target. It favours low predictions, which the sum of the weights can give."""

    weights_sum_to_one = False

    def per_row(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        return np.abs(values[0] - y_true) / np.maximum(np.abs(y_true), _TINY)

    def gradient(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        return np.sign(values - y_true) / np.maximum(np.abs(y_true), _TINY)

    def best_constant(self, y_true: np.ndarray, weights: np.ndarray | None) -> float:
        return weighted_quantile(y_true, 0.5, (1 if weights is None else weights) / np.maximum(np.abs(y_true), _TINY))

    def objective(self, y_true: np.ndarray) -> Objective:
        if y_true.min() > 0:
            scales = ("log", "sqrt", "linear")
            return Objective(lightgbm=("l1", "l2"), quantiles=(0.5, None), scales=scales, relative=(False, True))
        return Objective(lightgbm=("l1",), quantiles=(0.5,), relative=(True,))


@dataclass(frozen=True)
class SquaredLogError(SquaredError):
    """The squared error of log(1 + y). Members are added on that scale."""

    vote_scale = "log1p"

    def link(self, predictions: np.ndarray) -> np.ndarray:
        return np.log1p(np.maximum(predictions, _TINY - 1))

    def inverse_link(self, sums: np.ndarray) -> np.ndarray:
        return np.expm1(sums)

    def per_row(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        return super().per_row(values, self.link(y_true))

    def gradient(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        return super().gradient(values, self.link(y_true))

    def best_constant(self, y_true: np.ndarray, weights: np.ndarray | None) -> float:
        return float(np.expm1(super().best_constant(self.link(y_true), weights)))

    def objective(self, y_true: np.ndarray) -> Objective:
        return Objective(lightgbm=("l2",), scales=("log1p",))


@dataclass(frozen=True)
class TweedieDeviance(Loss):
    """The deviance of a target whose variance goes with its mean to a `power`: 1 is Poisson's, and 2 the gamma's."""

    power: float

    def link(self, predictions: np.ndarray) -> np.ndarray:
        return np.maximum(predictions, _TINY)

    def per_row(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        mean, power = values[0], self.power
        if power == 1:
            return 2 * (xlogy(y_true, y_true / mean) - y_true + mean)
        if power == 2:
            return 2 * (np.log(mean / y_true) + y_true / mean - 1)
        of_target = y_true ** (2 - power) / ((1 - power) * (2 - power))
        return 2 * (of_target - y_true * mean ** (1 - power) / (1 - power) + mean ** (2 - power) / (2 - power))

    def gradient(self, values: np.ndarray, y_true: np.ndarray) -> np.ndarray:
        return 2 * (values - y_true) / values**self.power

    def objective(self, y_true: np.ndarray) -> Objective:
        if 1 < self.power < 2:
            return Objective(lightgbm=("tweedie",), lightgbm_params=(("tweedie_variance_power", self.power),))
        return Objective(lightgbm=("poisson",) if self.power == 1 else ("gamma",))
