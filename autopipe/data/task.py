"""The task: what the target is, what a prediction looks like, which are valid, and how they are judged and blended."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import type_of_target

from autopipe.data.losses import LogLoss, Loss, SquaredError
from autopipe.messages import quietly
from autopipe.records import TaskName
from autopipe.steps import CodedLabels, GuardedPipeline, Vote
from autopipe.steps.base import Matrix
from autopipe.steps.guards import Bounds, guarded, target_range

Steps = list[tuple[str, BaseEstimator]]

MAX_CLASSES = 1000


class Task(ABC):
    """Classification or regression. Predictions are a matrix: a probability for each class, or one column."""

    name: ClassVar[TaskName]
    has_classes: ClassVar[bool]  # splits and samples are then stratified
    classes: np.ndarray | None
    loss: Loss
    bounds: Bounds = None
    trend: bool = False  # the table has a time, along which the target may leave its range

    @staticmethod
    @abstractmethod
    def check_target(y: np.ndarray) -> np.ndarray:
        """Give the target in the type that models get, or refuse it."""

    @property
    def n_outputs(self) -> int:
        """How many numbers a model must find for each row."""
        return 1

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Give the target as numbers, with classes as their positions."""
        return y

    @abstractmethod
    def predict(self, model: BaseEstimator, X: Matrix) -> np.ndarray:
        """Give a fitted model's predictions as a matrix."""

    @abstractmethod
    def baseline_model(self, y: np.ndarray, weights: np.ndarray | None) -> BaseEstimator:
        """Make the model that ignores X."""

    @abstractmethod
    def baseline_prediction(self, y_true: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Give what that model predicts for any row, after training on this encoded target."""

    def blend(self, predictions: Sequence[np.ndarray], weights: Sequence[float], offset: float) -> np.ndarray:
        """Give what an ensemble predicts, from what each of its members does."""
        sums = np.tensordot(weights, self.loss.link(np.array(predictions)), axes=1)
        return self.loss.inverse_link(sums + offset)

    def ensemble(self, members: Steps, weights: list[float], offset: float) -> Vote:
        """Make the estimator that blends fitted members in that way."""
        return Vote.around(members, weights).set_params(offset=offset, scale=self.loss.vote_scale)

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
    name = "classification"
    has_classes = True
    classes: np.ndarray
    loss: Loss = field(default_factory=LogLoss)

    @staticmethod
    def check_target(y: np.ndarray) -> np.ndarray:
        try:
            classes = np.sort(pd.unique(y))
        except TypeError:
            types = sorted({type(value).__name__ for value in y})
            raise ValueError(f"y mixes labels of the types {types}. Convert them to one type.") from None
        if len(classes) == 1:
            only = classes.tolist()[0]
            raise ValueError(f"y has only one class, {only!r}, in all {len(y)} rows. It needs at least two.")
        if len(classes) > MAX_CLASSES or len(classes) > max(2, 0.9 * len(y)):
            raise ValueError(
                f"y has {len(classes)} different labels in {len(y)} rows: too many to be classes (at most "
                f"{MAX_CLASSES}, and they must repeat). If y is a continuous quantity, use regression."
            )
        # Fixed-width strings sort several times faster than objects, and every fit sorts the labels.
        are_short_strings = isinstance(classes[0], str) and max(map(len, classes)) <= 32
        return y.astype(str) if are_short_strings else y

    @property
    def n_outputs(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    @property
    def has_odd_labels(self) -> bool:
        """Whether scikit-learn would refuse the labels as classes."""
        with quietly():
            is_usual_type = self.classes.dtype.kind in "biufUO"
            return not is_usual_type or type_of_target(self.classes) not in ("binary", "multiclass")

    def encode(self, y: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.classes, y)

    def predict(self, model: BaseEstimator, X: Matrix) -> np.ndarray:
        """Give probabilities, or the nearest thing that the model has."""
        known = None
        if hasattr(model, "predict_proba"):
            known = model.predict_proba(X)
        elif hasattr(model, "decision_function"):
            known = probabilities_from(model.decision_function(X))
        if known is None or known.shape[1] != len(model.classes_):
            return self.indicators(model.predict(X))
        # The training rows of a fold may lack a class.
        probabilities = np.zeros((X.shape[0], len(self.classes)))
        probabilities[:, self.encode(model.classes_)] = known
        return probabilities

    def indicators(self, labels: np.ndarray) -> np.ndarray:
        """Give labels as probabilities of 0 and 1."""
        return (np.reshape(labels, (-1, 1)) == self.classes).astype(float)

    def baseline_model(self, y: np.ndarray, weights: np.ndarray | None) -> BaseEstimator:
        return CodedLabels(DummyClassifier()) if self.has_odd_labels else DummyClassifier()

    def baseline_prediction(self, y_true: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        counts = np.bincount(y_true, weights, len(self.classes))
        return counts / counts.sum()


@dataclass(frozen=True)
class Regression(Task):
    name = "regression"
    has_classes = False
    classes = None
    loss: Loss = field(default_factory=SquaredError)
    bounds: Bounds = "auto"
    trend: bool = False

    @staticmethod
    def check_target(y: np.ndarray) -> np.ndarray:
        try:
            y = y.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Regression needs numbers in y ({error}). Is this a classification?") from None
        if y.min() == y.max():
            raise ValueError(f"y is {y[0]} in all {len(y)} rows, so there is nothing to learn.")
        return y

    def predict(self, model: BaseEstimator, X: Matrix) -> np.ndarray:
        return np.asarray(model.predict(X), dtype=float).reshape(X.shape[0], 1)

    def baseline_model(self, y: np.ndarray, weights: np.ndarray | None) -> BaseEstimator:
        if self.loss == SquaredError():
            return DummyRegressor()
        return DummyRegressor(strategy="constant", constant=self.loss.best_constant(y, weights))

    def baseline_prediction(self, y_true: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return np.array([self.loss.best_constant(y_true, weights)])


def probabilities_from(margins: np.ndarray) -> np.ndarray:
    """Turn margins into uncalibrated probabilities. Large ones are squeezed, so that rounding makes no ties."""
    margins = np.arcsinh(margins.reshape(len(margins), -1))
    if margins.shape[1] == 1:
        margins = np.hstack([-margins, margins])
    return softmax(margins, axis=1)


def check_bounds(given: object, y: np.ndarray) -> Bounds:
    """Check the `target_bounds` parameter. Either end of a pair may be None."""
    if given is None:
        return None
    if isinstance(given, str) and given == "auto":
        return "auto"
    ends = list(given) if isinstance(given, tuple | list) else []
    if len(ends) != 2 or not all(end is None or isinstance(end, Real) for end in ends):
        raise ValueError(f'target_bounds must be "auto", None or (low, high); got {given!r}.')
    low = -np.inf if ends[0] is None else float(ends[0])
    high = np.inf if ends[1] is None else float(ends[1])
    if not low <= y.min() <= y.max() <= high:
        raise ValueError(f"target_bounds={given!r} does not hold y, which runs from {y.min():g} to {y.max():g}.")
    return low, high
