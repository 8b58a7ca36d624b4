"""Steps that take the user's table as it comes. They learn nothing from its values."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "columns"):
        return pd.DataFrame({name: X[name].to_numpy() for name in X.columns})
    if sparse.issparse(X):
        return pd.DataFrame(X.toarray())
    X = X if isinstance(X, list) else np.asarray(X)
    if np.ndim(X) != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {np.shape(X)}. "
            "Reshape your data: X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        )
    return pd.DataFrame(X, copy=False).infer_objects()


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's code (-1 for a gap) and the distinct values as text, so that 7, 7.0 and " 7" are alike."""
    codes, values = pd.factorize(column)
    texts = values.tolist()
    if values.inferred_type != "string":
        texts = [str(int(v) if isinstance(v, float | np.floating) and v.is_integer() else v) for v in texts]
    return codes, pd.Series(list(map(str.strip, texts)), dtype=object)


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


def column_index(names: Any) -> pd.Index:
    return pd.Index(names, dtype=object, tupleize_cols=False)


class Reader(TransformerMixin, BaseEstimator):
    """Finds columns by name, or by position if the table had no names in `fit` or has none now."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.names_ = as_frame(X).columns
        self.named_ = hasattr(X, "columns")
        return self

    @property
    def n_features_in_(self) -> int:
        return len(self.names_)

    def _table_with(self, X: Any, needed: pd.Index) -> pd.DataFrame:
        check_is_fitted(self, "names_")
        table = as_frame(X)
        if not (self.named_ and hasattr(X, "columns")):
            check_width(self, table)
            table = table.set_axis(self.names_, axis=1)
        if len(missing := needed.difference(table.columns, sort=False)):
            raise ValueError(f"X lacks columns that the model uses: {list(missing)}.")
        if len(repeated := needed.intersection(table.columns[table.columns.duplicated()])):
            raise ValueError(f"X has more than one column named {list(repeated)}.")
        return table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def check_width(step: Any, X: Any) -> None:
    if X.shape[1] != step.n_features_in_:
        name, width = type(step).__name__, step.n_features_in_
        raise ValueError(f"X has {X.shape[1]} features, but {name} is expecting {width} features as input.")


class ReadAsGiven(Reader):
    """Pick columns by name and leave their values alone. What came as an array stays one."""

    def __init__(self, columns: Any = ()) -> None:
        self.columns = columns

    def transform(self, X: Any) -> Any:
        return self.table(X) if self.named_ else self.table(X).to_numpy()

    def table(self, X: Any) -> pd.DataFrame:
        return self._table_with(X, names := column_index(self.columns)).loc[:, names]


class ReadTable(Reader):
    """Pick columns by name and give each its kind. `dates` maps a column to its format.

    Infinities and numbers too large for float32 become gaps.
    """

    def __init__(self, numbers: Any = (), categories: Any = (), dates: Any = None, texts: Any = ()) -> None:
        self.numbers = numbers
        self.categories = categories
        self.dates = dates
        self.texts = texts

    def transform(self, X: Any) -> pd.DataFrame:
        dates = self.dates or {}
        needed = column_index([*self.numbers, *self.categories, *dates, *self.texts])
        table = self._table_with(X, needed)
        others = [self._read_category(table[name]) for name in self.categories]
        others += [self._read_date(table[name], date_format) for name, date_format in dates.items()]
        others += [self._read_category(table[name]).astype(object).fillna("") for name in self.texts]
        numbers = self._read_numbers(table.loc[:, list(self.numbers)])
        return (pd.concat([numbers, *others], axis=1) if others else numbers).set_axis(needed, axis=1)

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
        self.n_features_in_ = self._matrix(X).shape[1]
        return self

    def transform(self, X: Any) -> sparse.csr_matrix:
        check_is_fitted(self)
        matrix = sparse.csr_matrix(self._matrix(X), dtype=float, copy=True)
        check_width(self, matrix)
        matrix.sum_duplicates()
        matrix.data[~(np.abs(matrix.data) <= 3e38)] = 0
        return matrix

    def _matrix(self, X: Any) -> Any:
        return X if sparse.issparse(X) else check_array(X, ensure_all_finite=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class ColumnMask(TransformerMixin, BaseEstimator):
    """Keep some columns: a table's by name, a matrix's by position."""

    def __init__(self, columns: Any = ()) -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        self.n_features_in_ = self._indexable(X).shape[1]
        return self

    def transform(self, X: Any) -> Any:
        X = self._indexable(X)
        if isinstance(X, pd.DataFrame):
            return X.loc[:, column_index(self._kept())]
        check_width(self, X)
        return X[:, np.asarray(self._kept(), dtype=int)]

    def _kept(self) -> Any:
        return self.columns

    def _indexable(self, X: Any) -> Any:
        return X if isinstance(X, pd.DataFrame) else check_array(X, "csr", dtype=None, ensure_all_finite=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags
