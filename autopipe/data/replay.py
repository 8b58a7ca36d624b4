"""Stand in for a fitted model before a scorer, so that it can score predictions that were made earlier."""

from typing import NoReturn

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import Tags, get_tags

from autopipe.steps.base import Model


class NeedsModel(LookupError):
    """A scorer asked a `Replay` for more than its stored predictions."""


class Replay(Model):
    """Give stored `predictions` when asked about the `X` that they belong to."""

    def __init__(self, predictions: np.ndarray, classes: np.ndarray | None, X: object) -> None:
        self.predictions = predictions
        self.classes = classes
        self.X = X
        self.asked_for_probabilities = False
        self.lacked_an_attribute = False

    @property
    def classes_(self) -> np.ndarray | None:
        return self.classes

    def predict(self, X: object) -> np.ndarray:
        predictions = self._predictions_for(X)
        return predictions[:, 0] if self.classes is None else self.classes[predictions.argmax(axis=1)]

    def predict_proba(self, X: object) -> np.ndarray:
        self.asked_for_probabilities = True
        return self._predictions_for(X)

    def fit(self, X: object, y: object) -> NoReturn:
        raise NeedsModel("Stored predictions cannot be fitted.")

    def is_to_blame(self, error: Exception) -> bool:
        """Tell whether a scorer failed because it wanted a real model, and not through a fault of its own."""
        return isinstance(error, NeedsModel) or (isinstance(error, AttributeError) and self.lacked_an_attribute)

    def _predictions_for(self, X: object) -> np.ndarray:
        if X is not self.X:
            raise NeedsModel("There are no stored predictions for other rows.")
        return self.predictions

    def __getattr__(self, name: str) -> NoReturn:
        if not name.startswith("_"):
            self.lacked_an_attribute = True
        raise AttributeError(f"Stored predictions have no attribute {name!r}.")

    def __getitem__(self, step: object) -> NoReturn:
        raise NeedsModel("Stored predictions have no steps.")

    def __len__(self) -> NoReturn:
        raise NeedsModel("Stored predictions have no steps.")

    def __bool__(self) -> bool:
        return True

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        return get_tags(DummyRegressor() if self.classes is None else DummyClassifier())
