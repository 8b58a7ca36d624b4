"""Call a fitted pipeline on made-up mixtures of rows, which is how every method here looks into it."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_batches

from autopipe.data.task import Classification, Regression, Task
from autopipe.ensemble.assembly import with_steps
from autopipe.messages import quietly
from autopipe.steps.frames import Table, column_index
from autopipe.steps.reading import ReadAsGiven, Reader
from autopipe.steps.sources import inner_pipeline

Rows: TypeAlias = pd.DataFrame | sparse.csr_matrix  # as a model's reader gives them

_BATCH_ROWS = 10_000
_BATCH_CELLS = 4_000_000


class Predictor:
    """A fitted pipeline that takes rows as its own reader gives them: only the columns that it uses."""

    def __init__(self, pipeline: Pipeline) -> None:
        inner = inner_pipeline(pipeline, fitted=True)
        name, self.reader = inner.steps[0]
        self.task: Task = Classification(inner.classes_) if is_classifier(inner) else Regression()
        self.pipeline = inner
        self.columns: Sequence[Hashable] = range(self.reader.n_features_in_)
        self.all_columns = pd.RangeIndex(self.reader.n_features_in_)
        self.is_sparse = not isinstance(self.reader, Reader)
        if not self.is_sparse:
            self.columns = self.reader.needed_columns()
            self.all_columns = self.reader.names_
            self.pipeline = with_steps(inner, [(name, self.reader.expecting(self.columns)), *inner.steps[1:]])

    def read(self, X: Table) -> Rows:
        """Read the user's table."""
        with config_context(transform_output="default"):
            rows = self.reader.table(X) if isinstance(self.reader, ReadAsGiven) else self.reader.transform(X)
        if not rows.shape[0]:
            raise ValueError("X has no rows.")
        return rows if self.is_sparse else rows.reset_index(drop=True)

    def __call__(self, rows: Rows) -> np.ndarray:
        """Predict a matrix: one column of values, or each class's probability or the nearest thing to it."""
        return _in_batches(partial(self.task.predict, self.pipeline), rows)

    def labels(self, rows: Rows) -> np.ndarray:
        """Predict classes, as their positions."""
        return self.task.encode(_in_batches(self.pipeline.predict, rows))

    def for_every_column(self, values: np.ndarray) -> np.ndarray:
        """Widen values for the columns that it uses, along the last axis, to all of X's, with zeros for the rest."""
        if self.is_sparse:
            return values
        widened = np.zeros((*values.shape[:-1], len(self.all_columns)))
        widened[..., column_index(self.all_columns).get_indexer(column_index(self.columns))] = values
        return widened


def _in_batches(predict: Callable[[Rows], np.ndarray], rows: Rows) -> np.ndarray:
    with quietly(), config_context(transform_output="default"):
        return np.concatenate([predict(rows[batch]) for batch in gen_batches(rows.shape[0], batch_size(rows))])


def batch_size(rows: Rows) -> int:
    """Give how many such rows to predict at once."""
    return int(np.clip(_BATCH_CELLS // cells_per_row(rows), 1, _BATCH_ROWS))


def cells_per_row(rows: Rows) -> int:
    return max(1, rows.nnz // rows.shape[0] if sparse.issparse(rows) else rows.shape[1])


def stacked(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Put one table below another. Categories stay categories, whatever levels each has."""
    both = pd.concat([first, second], ignore_index=True)
    for position in np.flatnonzero([isinstance(dtype, pd.CategoricalDtype) for dtype in first.dtypes]):
        both.isetitem(position, both.iloc[:, position].astype("category"))
    return both


def mixed(pool: Rows, first: np.ndarray, second: np.ndarray, from_first: np.ndarray, group_of: np.ndarray) -> Rows:
    """Make each new row from two rows of `pool`, whose positions are in `first` and `second`.

    Columns go together in groups, and `group_of` has each one's. `from_first` is new rows by groups.
    """
    if sparse.issparse(pool):
        parts = pool[first].tocoo(), pool[second].tocoo()
        for part, wanted in zip(parts, (True, False), strict=True):
            part.data[from_first[part.row, group_of[part.col]] != wanted] = 0
        return sparse.csr_matrix(parts[0] + parts[1])

    # Floats are mixed as one block, since there may be thousands of columns.
    is_float = (pool.dtypes == np.float64).to_numpy()
    floats = pool.loc[:, is_float].to_numpy()
    block = np.where(from_first[:, group_of[is_float]], floats[first], floats[second])
    table = pd.DataFrame(block, columns=np.flatnonzero(is_float), copy=False)
    if not is_float.all():
        others = {
            position: pool.iloc[np.where(from_first[:, group_of[position]], first, second), position].set_axis(
                table.index
            )
            for position in np.flatnonzero(~is_float)
        }
        table = pd.concat([table, pd.DataFrame(others)], axis=1).sort_index(axis=1)
    return table.set_axis(pool.columns, axis=1)


def index_of(X: Table) -> pd.Index | None:
    """Give the index for a result with a row for each of X's."""
    return X.index if isinstance(X, pd.DataFrame) else None
