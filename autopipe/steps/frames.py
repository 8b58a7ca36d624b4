"""Take a table in any container as a pandas DataFrame."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse


@runtime_checkable
class OtherFrame(Protocol):
    """A Polars DataFrame or an Arrow table."""

    def to_pandas(self, *, integer_object_nulls: bool) -> pd.DataFrame: ...


Table: TypeAlias = pd.DataFrame | OtherFrame | Mapping[Hashable, object] | list[Mapping[Hashable, object]] | ArrayLike


def has_names(X: Table) -> bool:
    """Tell whether the columns of `X` have names."""
    is_records = isinstance(X, list) and len(X) > 0 and isinstance(X[0], Mapping)
    return is_records or hasattr(X, "columns") or (isinstance(X, Mapping) and not sparse.issparse(X))


def as_frame(X: Table) -> pd.DataFrame:
    """Convert a frame, an array, a list of rows, a dict of columns or a dict of one row's values."""
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, sparse.spmatrix | sparse.sparray):
        return pd.DataFrame(X.toarray())
    if isinstance(X, OtherFrame) and has_names(X):
        table = X.to_pandas(integer_object_nulls=False)
        return X.to_pandas(integer_object_nulls=True) if _may_have_merged_integers(table) else table
    if isinstance(X, Mapping | list):
        is_one_row = isinstance(X, Mapping) and not all(map(pd.api.types.is_list_like, X.values()))
        rows = [X] if is_one_row else X
        if not has_names(X):
            _check_shape(np.asarray(rows, dtype=object).shape)
        table = pd.DataFrame(rows)
        return pd.DataFrame(rows, dtype=object) if _may_have_merged_integers(table) else table
    array = np.asarray(X)
    _check_shape(array.shape)
    return pd.DataFrame(array, copy=False).infer_objects()


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {shape}. "
            "Reshape your data: X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        )


def _may_have_merged_integers(table: pd.DataFrame) -> bool:
    """Tell whether long integers may have lost digits, by becoming floats beside a missing value."""
    floats = table.loc[:, (table.dtypes == np.float64).to_numpy()].to_numpy()
    sizes = np.abs(floats[:, np.isnan(floats).any(axis=0)])
    return bool(((sizes >= 2**53) & (sizes <= 2**64)).any())


def without_arrow_type(column: pd.Series) -> pd.Series:
    """Give Arrow's dates, decimals, lists and dictionaries pandas' own types. Numbers and strings need none."""
    if not isinstance(column.dtype, pd.ArrowDtype) or column.dtype.kind in "biufU":
        return column
    return column.array.__arrow_array__().to_pandas().rename(column.name)


def column_index(names: Iterable[Hashable]) -> pd.Index:
    """Make an index in which a tuple is one name."""
    return pd.Index(names, dtype=object, tupleize_cols=False)
