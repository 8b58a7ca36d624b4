"""Steps that take the user's table as it comes. They learn nothing from its values."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "columns"):
        return pd.DataFrame({name: X[name].to_numpy() for name in X.columns})
    if sparse.issparse(X):
        return pd.DataFrame(X.toarray())
    if np.ndim(X) != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {np.shape(X)}. "
            "Reshape your data: X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        )
    return pd.DataFrame(X if isinstance(X, list) else np.asarray(X), copy=False).infer_objects()


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's code (-1 for a gap) and the distinct values as text, so that 7, 7.0 and " 7" are alike."""
    codes, values = pd.factorize(column)
    whole = (int(v) if isinstance(v, float | np.floating) and v.is_integer() else v for v in values.tolist())
    return codes, pd.Series([str(value).strip() for value in whole], dtype=object)


def parse_texts(texts: pd.Series, date_format: str | None) -> tuple[pd.Series, pd.Series]:
    """Texts as numbers, or as UTC dates, and the unreadable ones. A text with no digit is a gap."""
    if date_format is None:
        parsed = pd.to_numeric(texts.str.lower().replace({"true": "1", "false": "0"}), errors="coerce")
    else:
        parsed = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True).dt.as_unit("us")
        standard = pd.to_datetime(texts[parsed.isna()], format="ISO8601", errors="coerce", utc=True)
        parsed = parsed.fillna(standard.dt.as_unit("us"))
    unread = texts[parsed.isna()]
    return parsed, unread[unread.str.contains(r"\d")]


class ReadTable(TransformerMixin, BaseEstimator):
    """Pick columns by name and give each its kind. `dates` maps a column to its format.

    Infinities and numbers too large for float32 become gaps.
    """

    def __init__(self, numbers: Any = (), categories: Any = (), dates: Any = None, texts: Any = ()) -> None:
        self.numbers = numbers
        self.categories = categories
        self.dates = dates
        self.texts = texts

    def fit(self, X: Any, y: Any = None) -> Self:
        self.names_ = as_frame(X).columns
        self.named_ = hasattr(X, "columns")
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        table = as_frame(X)
        if not (self.named_ and hasattr(X, "columns")):
            if table.shape[1] != len(self.names_):
                raise ValueError(f"X has {table.shape[1]} features, but the model is expecting {len(self.names_)}.")
            table = table.set_axis(self.names_, axis=1)
        dates = self.dates or {}
        needed = pd.Index([*self.numbers, *self.categories, *dates, *self.texts], dtype=object, tupleize_cols=False)
        if len(missing := needed.difference(table.columns, sort=False)):
            raise ValueError(f"X lacks columns that the model uses: {list(missing)}.")
        if len(repeated := needed.intersection(table.columns[table.columns.duplicated()])):
            raise ValueError(f"X has more than one column named {list(repeated)}.")
        others = [self._read_category(table[name]) for name in self.categories]
        others += [self._read_date(table[name], date_format) for name, date_format in dates.items()]
        others += [self._read_category(table[name]).astype(object).fillna("") for name in self.texts]
        numbers = self._read_numbers(table.loc[:, list(self.numbers)])
        return pd.concat([numbers, *others], axis=1).set_axis(needed, axis=1)

    def _read_numbers(self, table: pd.DataFrame) -> pd.DataFrame:
        for position in [i for i, dtype in enumerate(table.dtypes) if dtype.kind not in "biuf"]:
            column = table.iloc[:, position]
            numbers = column / pd.Timedelta(seconds=1) if column.dtype.kind == "m" else self._parse(column)
            table.isetitem(position, numbers.to_numpy(dtype=float, na_value=np.nan))
        values = table.to_numpy(dtype=float, na_value=np.nan, copy=True)
        values[(values > 3e38) | (values < -3e38)] = np.nan
        return pd.DataFrame(values, copy=False)

    def _read_category(self, column: pd.Series) -> pd.Series:
        codes, texts = distinct_texts(column)
        return pd.Series(pd.Categorical(texts.mask(texts == "")).take(codes, allow_fill=True))

    def _read_date(self, column: pd.Series, date_format: str) -> pd.Series:
        dates = column.reset_index(drop=True) if column.dtype.kind == "M" else self._parse(column, date_format)
        return pd.to_datetime(dates, utc=True).dt.tz_localize(None)

    def _parse(self, column: pd.Series, date_format: str | None = None) -> pd.Series:
        codes, texts = distinct_texts(column)
        parsed, unreadable = parse_texts(texts, date_format)
        if len(unreadable):
            wanted = f"a date in the format {date_format!r}" if date_format else "a number"
            raise ValueError(f"Column {column.name!r} holds {unreadable.iloc[0]!r}, which is not {wanted}.")
        return parsed.reindex(codes).reset_index(drop=True)


class ReadSparse(TransformerMixin, BaseEstimator):
    """Keep a matrix sparse, as CSR. Gaps, infinities and numbers too large for float32 become zeros."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.n_features_in_ = np.shape(X)[1]
        return self

    def transform(self, X: Any) -> sparse.csr_matrix:
        matrix = sparse.csr_matrix(X, dtype=float, copy=True)
        if matrix.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {matrix.shape[1]} features, but the model is expecting {self.n_features_in_}.")
        matrix.sum_duplicates()
        matrix.data[~(np.abs(matrix.data) <= 3e38)] = 0
        return matrix


class ColumnMask(TransformerMixin, BaseEstimator):
    """Keep the named columns of a table."""

    def __init__(self, columns: Any = ()) -> None:
        self.columns = columns

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.iloc[:, X.columns.get_indexer(pd.Index(self.columns, dtype=object, tupleize_cols=False))]
