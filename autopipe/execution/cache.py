"""A cache of preprocessed folds, bounded in bytes, so that candidates share their first steps."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse


@dataclass(frozen=True, slots=True)
class Prepared:
    """A fold after some steps of a pipeline."""

    train: Any
    test: Any
    steps: tuple[tuple[str, Any], ...] = ()  # fitted
    seconds: float = 0.0

    @property
    def n_bytes(self) -> int:
        matrices = (self.train, self.test)
        return 20_000 + sum(12 * m.nnz if sparse.issparse(m) else 8 * np.size(m) for m in matrices)


class FoldCache:
    """Forgets the least recently used entry first. An entry has `train`, `test` and `n_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.n_bytes = 0
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, key: Hashable) -> Any:
        if key in self._entries:
            self._entries.move_to_end(key)
        return self._entries.get(key)

    def put(self, key: Hashable, prepared: Any) -> None:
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
            self.n_bytes -= self._entries.popitem(last=False)[1].n_bytes
