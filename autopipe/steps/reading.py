"""The kinds of column, and the steps that take the user's table as it comes. They never see the target.

`KINDS` is the only list of the kinds. To add one:

1. Here, give it an entry in `KINDS`, which reads it as a dtype that no other kind has, and a parameter of `ReadTable`.
2. Detect it in `_describe` of `data/schema.py`.
3. Give it a step in `TableEncoder._all_parts`.

The search, the selector, the report and the export follow from the entry.
"""

import warnings
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from copy import copy
from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.extensions import ExtensionDtype
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import Matrix
from autopipe.steps.cells import MISSING_MARKERS, Spelling
from autopipe.steps.frames import Table, as_frame, column_index, has_names, without_arrow_type
from autopipe.steps.names import Names, as_names, feature_name, input_names
from autopipe.steps.read_dates import read_dates
from autopipe.steps.read_numbers import read_numbers
from autopipe.steps.read_strings import Levels, count_levels, folded, read_category, read_text

_LARGEST_NUMBER = 3e38  # that float32 holds
_MANY_CELLS = 20_000_000
_TELLING_ROWS = 10  # in a smaller batch, a column may be missing by chance


class Kind(NamedTuple):
    """Describes a kind of column. Once a column is read, its dtype tells its kind."""

    name: str  # in `column_kinds`
    parameter: str  # of `ReadTable`, which lists the columns
    dtype_kinds: str  # the values of `dtype.kind` that mean it
    width: int  # about how many features a column becomes
    read: Callable[["ReadTable", pd.Series], tuple[ArrayLike, np.ndarray]]  # gives the values, and which are unknown


def _as_number(reader: "ReadTable", column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    spelling = reader.spelling(column.name)
    numbers = read_numbers(column, spelling.get("decimal", reader.decimal), spelling.get("unit"))
    return numbers, np.isnan(numbers)


def _as_category(reader: "ReadTable", column: pd.Series) -> tuple[pd.Categorical, np.ndarray]:
    levels = reader.levels_.get(column.name)
    category = read_category(column, levels)
    return category, (category.codes < 0) | (levels is not None and levels.are_new(category))


def _as_date(reader: "ReadTable", column: pd.Series) -> tuple[pd.Series, np.ndarray]:
    dates = read_dates(column, (reader.dates or {})[column.name], reader.spelling(column.name).get("zone"))
    return dates, dates.isna().to_numpy()


def _as_text(reader: "ReadTable", column: pd.Series) -> tuple[pd.Series, np.ndarray]:
    texts = read_text(column, reader.spelling(column.name).get("serial", 0))
    return texts, (texts.to_numpy() == "") | (column.dtype.kind in "bfM")


NUMBER = Kind("number", "numbers", "biuf", 1, _as_number)
CATEGORY = Kind("category", "categories", "", 32, _as_category)  # pandas gives its dtype no letter of its own
DATE = Kind("date", "dates", "M", 5, _as_date)
TEXT = Kind("text", "texts", "OU", 32, _as_text)
KINDS = (NUMBER, CATEGORY, DATE, TEXT)  # in the order of `ReadTable`'s output, which starts with the numbers


def kind_of(dtype: np.dtype | ExtensionDtype) -> Kind | None:
    """Tell the kind of a column that has been read. None for a dtype that no kind is read as."""
    if isinstance(dtype, pd.CategoricalDtype):
        return CATEGORY
    return next((kind for kind in KINDS if dtype.kind in kind.dtype_kinds), None)


def width_of(dtype: np.dtype | ExtensionDtype) -> int:
    """Estimate how many features a column that has been read becomes."""
    if isinstance(dtype, pd.CategoricalDtype):
        return min(len(dtype.categories), CATEGORY.width)
    kind = kind_of(dtype)
    return kind.width if kind else 0


class Reader(TransformerMixin, BaseEstimator):
    """Find columns by name, or by position if the table had no names in `fit` or has none now."""

    def fit(self, X: Table, y: ArrayLike | None = None) -> Self:
        self.names_ = as_frame(X).columns
        self.named_ = has_names(X)
        return self

    def fit_like(self, other: "Reader") -> Self:
        """Expect the table that another reader was fitted on."""
        self.names_ = other.names_
        self.named_ = other.named_
        return self

    def expecting(self, columns: Sequence[Hashable]) -> Self:
        """Give a copy for a table that has just these columns."""
        reader = copy(self)
        reader.names_ = column_index(columns)
        return reader

    def only(self, columns: Collection[Hashable]) -> Self:
        """Give a copy that reads no other columns than these."""
        raise NotImplementedError

    @property
    def n_features_in_(self) -> int:
        return len(self.names_)

    def needed_columns(self) -> list[Hashable]:
        """List the columns that it reads, in the order in which it gives them."""
        raise NotImplementedError

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        names = dict(zip(self.names_, input_names(self, input_features), strict=True))
        return as_names(names[column] for column in self.needed_columns())

    def _needed_table(self, X: Table) -> pd.DataFrame:
        check_is_fitted(self, "names_")
        table = as_frame(X)
        needed = column_index(self.needed_columns())
        if not (self.named_ and has_names(X)):
            check_width(self, table)
            table = table.set_axis(self.names_, axis=1)
        if len(missing := needed.difference(table.columns, sort=False)):
            wanted = {folded(str(name)) for name in missing}
            near = [name for name in table.columns if folded(str(name)) in wanted]
            hint = f" Names must match exactly, and it has {near}." if near else ""
            raise ValueError(f"X lacks columns that the model uses: {list(missing)}.{hint}")
        if len(repeated := needed.intersection(table.columns[table.columns.duplicated()])):
            raise ValueError(f"X has more than one column named {list(repeated)}.")
        return table.loc[:, needed]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def check_width(step: BaseEstimator, X: Matrix) -> None:
    """Refuse a matrix that has another number of columns than `step` was fitted on."""
    if X.shape[1] != step.n_features_in_:
        expected = f"{type(step).__name__} is expecting {step.n_features_in_} features as input"
        raise ValueError(f"X has {X.shape[1]} features, but {expected}.")


class ReadAsGiven(Reader):
    """Pick columns by name and leave their values alone. What came as an array stays one.

    Parameters
    ----------
    columns : sequence of column names, default=()
        The columns to pick.
    """

    def __init__(self, columns: Sequence[Hashable] = ()) -> None:
        self.columns = columns

    def needed_columns(self) -> list[Hashable]:
        return list(self.columns)

    def only(self, columns: Collection[Hashable]) -> Self:
        return copy(self).set_params(columns=tuple(name for name in self.columns if name in columns))

    def transform(self, X: Table) -> pd.DataFrame | np.ndarray:
        return self.table(X) if self.named_ else self.table(X).to_numpy()

    def table(self, X: Table) -> pd.DataFrame:
        return self._needed_table(X)


class ReadTable(Reader):
    """Read each column as its kind: floats, categories, dates or strings. Its parameters are the table's schema.

    Infinities and numbers too large for float32 become missing values. A column that is now mostly missing or
    unknown gets a warning.

    Parameters
    ----------
    numbers, categories, texts : sequence of column names, default=()
        The columns of each kind.
    dates : dict, default=None
        Maps each column of dates to its format.
    decimal : {".", ","}, default=None
        The decimal mark of numbers that come as text.
    spellings : dict, default=None
        Maps a column to its `Spelling`, if that is not the plain one.
    """

    # A reader that was stored without these has none.
    decimal: str | None = None
    spellings: Mapping[Hashable, Spelling] | None = None
    levels_: Mapping[Hashable, Levels] = MappingProxyType({})
    unknown_shares_: Mapping[Hashable, float] = MappingProxyType({})
    # The columns that an export can take without this reader: "as is", or after a "cast" to float.
    plain_: Mapping[Hashable, str] = MappingProxyType({})

    def __init__(
        self,
        numbers: Sequence[Hashable] = (),
        categories: Sequence[Hashable] = (),
        dates: Mapping[Hashable, str] | None = None,
        texts: Sequence[Hashable] = (),
        decimal: str | None = None,
        spellings: Mapping[Hashable, Spelling] | None = None,
    ) -> None:
        self.numbers = numbers
        self.categories = categories
        self.dates = dates
        self.texts = texts
        self.decimal = decimal
        self.spellings = spellings

    def columns_by_kind(self) -> dict[Kind, Collection[Hashable]]:
        """Give the columns of each kind that has some."""
        given = {kind: getattr(self, kind.parameter) for kind in KINDS}
        return {kind: names for kind, names in given.items() if names is not None and len(names)}

    def needed_columns(self) -> list[Hashable]:
        return [name for names in self.columns_by_kind().values() for name in names]

    def only(self, columns: Collection[Hashable]) -> Self:
        reader = copy(self)
        for kind, names in self.columns_by_kind().items():
            setattr(reader, kind.parameter, tuple(name for name in names if name in columns))
        reader.dates = {name: form for name, form in (self.dates or {}).items() if name in columns} or None
        reader.spellings = {name: how for name, how in (self.spellings or {}).items() if name in columns} or None
        reader.levels_ = {name: levels for name, levels in self.levels_.items() if name in columns}
        return reader

    def spelling(self, name: Hashable) -> Spelling:
        return (self.spellings or {}).get(name, {})

    def fit(self, X: Table, y: ArrayLike | None = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Table, y: ArrayLike | None = None) -> pd.DataFrame:
        """Learn the categories' levels, and how often each column is missing."""
        cells = as_frame(X)
        self.names_ = cells.columns
        self.named_ = has_names(X)
        cells = self._needed_table(cells)
        self.levels_ = {
            name: Levels(count_levels(without_arrow_type(cells[name]), self.spelling(name).get("fold_case", False)))
            for name in self.categories
        }
        table, shares = self._read(cells)
        self.unknown_shares_ = dict(zip(table.columns, shares.tolist(), strict=True))
        self.unknown_shares_ |= {name: levels.unknown_share for name, levels in self.levels_.items()}
        return table

    def transform(self, X: Table) -> pd.DataFrame:
        cells = self._needed_table(X)
        table, shares = self._read(cells)
        changed = [
            name
            for name, share in zip(table.columns[shares > 0.5], shares[shares > 0.5], strict=True)
            if share > self.unknown_shares_.get(name, 1) + 0.4 and self._is_telling(cells[name])
        ]
        percentages = (name for name, spelling in (self.spellings or {}).items() if spelling.get("unit") == "%")
        changed += [name for name in percentages if cells[name].dtype.kind in "iuf" and cells[name].abs().median() > 1]
        if changed:
            warnings.warn(
                f"Unlike in training, most values of the columns {changed[:10]} are missing, unknown or of another "
                "type, so the predictions can make little use of them.",
                stacklevel=2,
            )
        return table

    def _read(self, cells: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """Give the table, and for each column the share of its values that are missing or unknown."""
        table = self._read_numbers(cells.iloc[:, : len(self.numbers)])
        n_missing = np.isnan(table.to_numpy()).sum(axis=0)
        others, unknown = {}, []
        kinds = [kind for kind, names in self.columns_by_kind().items() if kind is not NUMBER for _ in names]
        for position, kind in enumerate(kinds, len(self.numbers)):
            others[position], is_unknown = kind.read(self, without_arrow_type(cells.iloc[:, position]))
            unknown.append(is_unknown.sum())
        if others:
            table = pd.concat([table, pd.DataFrame(others, copy=False)], axis=1)
        shares = np.append(n_missing, unknown) / max(1, len(cells))
        return table.set_axis(column_index(cells.columns), axis=1), shares

    def _read_numbers(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Read the numbers as one block, since there may be thousands of columns."""
        if cells.size > _MANY_CELLS and (cells.dtypes == np.float64).all():
            values = cells.to_numpy()
            if not max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > _LARGEST_NUMBER:
                # Nothing would change, so a large table is not held twice, unless its columns lie apart.
                return (pd.DataFrame(values, copy=False) if values.flags.writeable else cells).reset_index(drop=True)
        is_typed = np.array([dtype.kind in NUMBER.dtype_kinds for dtype in cells.dtypes], dtype=bool)
        if is_typed.all():
            values = cells.to_numpy(dtype=float, na_value=np.nan, copy=True)
        else:
            values = np.empty(cells.shape, order="F")
            values[:, is_typed] = cells.loc[:, is_typed].to_numpy(dtype=float, na_value=np.nan)
        for position in np.flatnonzero(~is_typed):
            values[:, position], _ = NUMBER.read(self, without_arrow_type(cells.iloc[:, position]))
        values[(values > _LARGEST_NUMBER) | (values < -_LARGEST_NUMBER)] = np.nan
        return pd.DataFrame(values, copy=False)

    def _is_telling(self, column: pd.Series) -> bool:
        """Tell whether a column can show a change. In a few rows, only a word in place of a number or a date can."""
        if len(column) >= _TELLING_ROWS:
            return True
        has_word = any(isinstance(cell, str) and cell.strip() not in MISSING_MARKERS for cell in column)
        return has_word and column.name not in self.levels_


def reader_for(kinds: Mapping[Hashable, str], date_formats: Mapping[Hashable, str]) -> ReadTable:
    """Make a reader from each column's kind, by its name. A column whose kind is not in `KINDS` is left out."""
    columns = {kind.parameter: tuple(name for name in kinds if kinds[name] == kind.name) for kind in KINDS}
    dates = {name: date_formats[name] for name in columns.pop(DATE.parameter)}
    return ReadTable(dates=dates or None).set_params(**columns)


class ReadSparse(TransformerMixin, BaseEstimator):
    """Keep a matrix sparse, as CSR. Missing values, infinities and numbers too large for float32 become zeros."""

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        self.n_features_in_ = self._matrix(X).shape[1]
        return self

    def transform(self, X: Matrix) -> sparse.csr_matrix:
        check_is_fitted(self)
        matrix = sparse.csr_matrix(self._matrix(X), dtype=float, copy=True)
        check_width(self, matrix)
        matrix.sum_duplicates()
        matrix.data[~(np.abs(matrix.data) <= _LARGEST_NUMBER)] = 0
        return matrix

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        return as_names(input_names(self, input_features))

    def _matrix(self, X: Matrix) -> Matrix:
        return X if sparse.issparse(X) else check_array(X, ensure_all_finite=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class ColumnMask(TransformerMixin, BaseEstimator):
    """Keep some columns: a table's by name, a matrix's by position.

    Parameters
    ----------
    columns : sequence, default=()
        The names or positions to keep.
    """

    by_name_ = False

    def __init__(self, columns: Sequence[Hashable] | np.ndarray = ()) -> None:
        self.columns = columns

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        self.n_features_in_ = self._indexable(X).shape[1]
        self.by_name_ = isinstance(X, pd.DataFrame)
        return self

    def transform(self, X: Matrix) -> Matrix:
        X = self._indexable(X)
        if isinstance(X, pd.DataFrame):
            return X.loc[:, column_index(self.kept())]
        check_width(self, X)
        return X[:, np.asarray(self.kept(), dtype=int)]

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        if self.by_name_:
            return as_names(map(feature_name, self.kept()))
        return as_names(input_names(self, input_features))[np.asarray(self.kept(), dtype=int)]

    def kept(self) -> Sequence[Hashable] | np.ndarray:
        return self.columns

    def _indexable(self, X: Matrix) -> Matrix:
        return X if isinstance(X, pd.DataFrame) else check_array(X, "csr", dtype=None, ensure_all_finite=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags
