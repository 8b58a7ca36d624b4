"""The task: what the target is, what a prediction looks like, and which predictions are valid."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import type_of_target

from autopipe.messages import quietly
from autopipe.records import TaskName
from autopipe.steps import CodedLabels, GuardedPipeline
from autopipe.steps.guards import Bounds, guarded, target_range

Steps = list[tuple[str, BaseEstimator]]


class Task(ABC):
    """Predictions are a matrix: a probability for each class, or one column of numbers."""

    name: ClassVar[TaskName]
    classes: np.ndarray | None
    bounds: Bounds = None
    trend: bool = False  # the table has a time, along which the target may leave its range

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """How many numbers a model must find for each row."""

    @abstractmethod
    def encode(self, y: np.ndarray) -> np.ndarray:
        """Give the target as numbers, with classes as their positions."""

    @abstractmethod
    def baseline_model(self) -> BaseEstimator:
        """Make the model that ignores X."""

    @abstractmethod
    def baseline_prediction(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Give what that model predicts for any row, after training on these encoded targets."""

    def bounded(self, predictions: np.ndarray, y_train: np.ndarray) -> np.ndarray:
        """Bring predictions into the valid range, as `pipeline` would after training on `y_train`."""
        return predictions if self.bounds is None else np.clip(predictions, *self.valid_range(y_train))

    def valid_range(self, y_train: np.ndarray) -> tuple[float, float]:
        return target_range(y_train, self.bounds, self.trend)

    def pipeline(self, steps: Steps, y_train: np.ndarray, sharpness: float | None = None) -> Pipeline:
        """Chain steps with the guards that they need. The result is fitted if they are."""
        pipeline = guarded(steps, self.bounds, self.trend, sharpness)
        return pipeline.fit_bounds(y_train) if isinstance(pipeline, GuardedPipeline) else pipeline


@dataclass(frozen=True, eq=False)
class Classification(Task):
    name: ClassVar[TaskName] = "classification"
    classes: np.ndarray

    @property
    def n_outputs(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    def encode(self, y: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.classes, y)

    def baseline_model(self) -> BaseEstimator:
        return CodedLabels(DummyClassifier()) if has_odd_labels(self.classes) else DummyClassifier()

    def baseline_prediction(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        counts = np.bincount(targets, weights, len(self.classes))
        return counts / counts.sum()


@dataclass(frozen=True)
class Regression(Task):
    name: ClassVar[TaskName] = "regression"
    bounds: Bounds = "auto"
    trend: bool = False
    classes = None

    @property
    def n_outputs(self) -> int:
        return 1

    def encode(self, y: np.ndarray) -> np.ndarray:
        return y

    def baseline_model(self) -> BaseEstimator:
        return DummyRegressor()

    def baseline_prediction(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return np.array([np.average(targets, weights=weights)])


def has_odd_labels(classes: np.ndarray) -> bool:
    """Tell whether scikit-learn would refuse these as classes."""
    with quietly():
        return classes.dtype.kind not in "biufUO" or type_of_target(classes) not in ("binary", "multiclass")


def check_bounds(given: object, y: np.ndarray) -> Bounds:
    """Check the `target_bounds` parameter. Either end of a pair may be None."""
    if given is None:
        return None
    if isinstance(given, str) and given == "auto":
        return "auto"
    ends = list(given) if isinstance(given, tuple | list) else []
    if len(ends) != 2 or not all(end is None or isinstance(end, Real) for end in ends):
        raise ValueError(f'target_bounds must be "auto", None or (low, high); got {given!r}.')
    low, high = (float(default if end is None else end) for end, default in zip(ends, (-np.inf, np.inf), strict=True))
    if not low <= y.min() <= y.max() <= high:
        raise ValueError(f"target_bounds={given!r} does not hold y, which runs from {y.min():g} to {y.max():g}.")
    return low, high
