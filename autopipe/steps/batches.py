"""Predict with a fitted model, in batches, so that memory beyond the result stays flat."""

from collections.abc import Callable
from math import ceil

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from autopipe.steps.frames import Table

_BATCH_CELLS = 1_000_000
_SMALLEST_BATCH = 2000
_LARGEST_BATCH = 25_000


class Scorer:
    """A trained model, which takes a frame, a dict or a list of dicts. `pipeline` is the scikit-learn estimator."""

    def __init__(self, pipeline: BaseEstimator) -> None:
        self.pipeline = pipeline

    @property
    def classes_(self) -> np.ndarray:
        return self.pipeline.classes_

    def predict(self, X: Table) -> np.ndarray:
        return self.call("predict", X)

    @available_if(lambda self: hasattr(self.pipeline, "predict_proba"))
    def predict_proba(self, X: Table) -> np.ndarray:
        return self.call("predict_proba", X)

    def call(self, method: str, X: Table) -> np.ndarray:
        """Call one of the pipeline's methods of prediction."""
        # The steps were fitted on arrays, whatever output the user's process asks of transformers.
        with config_context(transform_output="default"):
            return in_batches(getattr(self.pipeline, method), X)


def in_batches(predict: Callable[[Table], np.ndarray], X: Table) -> np.ndarray:
    """Give what `predict` gives for all of X: an array, or for several targets perhaps a list of them."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) != 2 or sparse.issparse(X):
        return predict(X)
    n_rows, n_columns = shape
    n_batches = ceil(n_rows / np.clip(_BATCH_CELLS // max(n_columns, 1), _SMALLEST_BATCH, _LARGEST_BATCH))
    if n_batches < 2:
        return predict(X)
    # Each batch has rows from all over the table. In a sorted one, a stretch could look to the reader like a change.
    rows = getattr(X, "iloc", X)
    batches = [predict(rows[start::n_batches]) for start in range(n_batches)]  # type: ignore[index]
    if isinstance(batches[0], list):
        return [_interleaved(of_target) for of_target in zip(*batches, strict=True)]
    return _interleaved(batches)


def _interleaved(batches: list[np.ndarray]) -> np.ndarray:
    result = np.empty((sum(map(len, batches)), *batches[0].shape[1:]), np.result_type(*batches))
    for start, batch in enumerate(batches):
        result[start :: len(batches)] = batch
    return result
