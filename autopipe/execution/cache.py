"""A cache of preprocessed folds, bounded in bytes, so that candidates share their first steps."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from autopipe.steps.base import Matrix


@dataclass(frozen=True, slots=True)
class Prepared:
    """A fold after some steps of a pipeline."""

    train: Matrix
    test: Matrix
    steps: tuple[tuple[str, BaseEstimator], ...] = ()  # fitted
    seconds: float = 0.0

    @property
    def n_bytes(self) -> int:
        """Estimate its size, with an allowance for the fitted steps."""
        per_value = 12 if sparse.issparse(self.train) else 8
        return 20_000 + per_value * int(np.size(self.train) + np.size(self.test))  # of a sparse matrix: those stored


class Fold(Protocol):
    """What the cache needs of an entry."""

    @property
    def train(self) -> Matrix: ...
    @property
    def test(self) -> Matrix: ...
    @property
    def n_bytes(self) -> int: ...


Entry = TypeVar("Entry", bound=Fold)


class FoldCache(Generic[Entry]):
    """Holds folds up to `max_bytes`, and forgets the least recently used first."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.n_bytes = 0
        self._entries: OrderedDict[Hashable, Entry] = OrderedDict()

    def get(self, key: Hashable) -> Entry | None:
        if key in self._entries:
            self._entries.move_to_end(key)
        return self._entries.get(key)

    def put(self, key: Hashable, prepared: Entry) -> None:
        if prepared.n_bytes > self.max_bytes:
            return
        for matrix in (prepared.train, prepared.test):
            # A step that works in place must copy, or it would spoil the fold for the next candidate.
            values = matrix.data if sparse.issparse(matrix) else matrix
            if isinstance(values, np.ndarray):
                values.flags.writeable = False
        self._entries[key] = prepared
        self.n_bytes += prepared.n_bytes
        while self.n_bytes > self.max_bytes and self._entries:
            _, oldest = self._entries.popitem(last=False)
            self.n_bytes -= oldest.n_bytes
