"""Find the converter of a step.

Converters go by the exact class, since a subclass may predict in another way.
"""

from collections.abc import Callable
from typing import NamedTuple, NoReturn, TypeAlias, TypeVar

from sklearn.base import BaseEstimator

from autopipe.export.onnx.table import SymbolicTable
from autopipe.export.onnx.tensors import Tensor
from autopipe.steps import OwnPipeline


class Prediction(NamedTuple):
    """What a model gives for a batch."""

    values: Tensor  # a regressor's predictions; a classifier's probabilities, or else the indicators of its labels
    scores: Tensor | None = None  # of `decision_function`, with a column for each class
    threshold: float | None = None  # from which the second class is predicted; None is the likeliest class


Features: TypeAlias = Tensor | SymbolicTable
Converter = TypeVar("Converter", bound=Callable[..., object])

_TRANSFORMERS: dict[type, Callable[..., Features]] = {}
_MODELS: dict[type, Callable[..., Prediction]] = {}


def transforms(*classes: type) -> Callable[[Converter], Converter]:
    """Register a function of a fitted transformer and its input as the converter of these classes."""
    return lambda converter: _register(_TRANSFORMERS, classes, converter)


def predicts(*classes: type) -> Callable[[Converter], Converter]:
    """Register a function of a fitted model and its input as the converter of these classes."""
    return lambda converter: _register(_MODELS, classes, converter)


def _register(registry: dict, classes: tuple[type, ...], converter: Converter) -> Converter:
    registry.update(dict.fromkeys(classes, converter))
    return converter


def can_convert(estimator_class: type) -> bool:
    """Tell whether a class of transformer or model has a converter. Some refuse settings that no preset uses."""
    return estimator_class in _TRANSFORMERS or estimator_class in _MODELS


def transform(step: BaseEstimator, X: Features) -> Features:
    if type(step) not in _TRANSFORMERS:
        refuse_unknown(step)
    return _TRANSFORMERS[type(step)](step, X)


def transform_to_matrix(step: BaseEstimator, X: Features) -> Tensor:
    return as_matrix(transform(step, X))


def as_matrix(X: Features) -> Tensor:
    return X if isinstance(X, Tensor) else X.numbers(X.columns)


def predict(model: BaseEstimator, X: Features) -> Prediction:
    if type(model) not in _MODELS:
        refuse_unknown(model)
    return _MODELS[type(model)](model, X)


def refuse(step: object, reason: str) -> NoReturn:
    raise ValueError(f"The step {type(step).__name__} cannot be converted to ONNX: {reason}")


def refuse_unknown(step: object) -> NoReturn:
    if isinstance(step, OwnPipeline):
        refuse(step.estimator, "it is your own, and takes the raw table.")
    refuse(step, "it has no converter. Fit with onnx=True to keep the search to the steps that have one.")


def refuse_stored(step: object) -> NoReturn:
    refuse(step, "version 0.3.0 fitted it. Call refit(X, y), and convert the model that it gives.")


def refuse_text(step: object, columns: list[object]) -> NoReturn:
    refuse(step, f"it reads the words or letters of {columns}. Fit with onnx=True to do without them.")


def require(step: BaseEstimator, **allowed: tuple[object, ...]) -> None:
    """Refuse a step that has another value for one of these parameters."""
    for name, values in allowed.items():
        if (value := getattr(step, name)) not in values:
            refuse(step, f"{name}={value!r} is not one of {values}.")
