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
    def __getitem__(self, name: str) -> ArrayLike: ...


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
        return X.to_pandas(integer_object_nulls=_has_long_integers(X))
    if isinstance(X, Mapping):
        is_one_row = not all(map(pd.api.types.is_list_like, X.values()))
        return pd.DataFrame([X] if is_one_row else X)
    if has_names(X):
        return pd.DataFrame(X)
    rows = X if isinstance(X, list) else np.asarray(X)
    if (shape := np.shape(np.asarray(rows, dtype=object) if isinstance(rows, list) else rows)) and len(shape) == 2:
        return pd.DataFrame(rows, copy=False).infer_objects()
    raise ValueError(
        f"X must have rows and columns, but its shape is {shape}. "
        "Reshape your data: X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
    )


def _has_long_integers(X: OtherFrame) -> bool:
    """Beside a missing value, integers become floats, which cannot tell the longest ones apart."""
    schema = getattr(X, "schema", {})
    types = schema.items() if isinstance(schema, Mapping) else zip(schema.names, schema.types, strict=True)
    integers = (np.asarray(X[name]) for name, dtype in types if str(dtype).lower().endswith("int64"))
    return any(values.dtype.kind == "f" and (np.abs(values) >= 2**53).any() for values in integers)


def without_arrow_type(column: pd.Series) -> pd.Series:
    """Give Arrow's dates, decimals, lists and dictionaries pandas' own types. Numbers and strings need none."""
    if not isinstance(column.dtype, pd.ArrowDtype) or column.dtype.kind in "biufU":
        return column
    return column.array.__arrow_array__().to_pandas().rename(column.name)


def column_index(names: Iterable[Hashable]) -> pd.Index:
    """Make an index in which a tuple is one name."""
    return pd.Index(names, dtype=object, tupleize_cols=False)
