"""Decide, once for every route, what each column is and how it is spelled.

The kinds are listed in `steps/reading.py`, which says how to add one. Its detection goes in `_describe`.
"""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from autopipe.data.cells import Cells
from autopipe.data.date_spelling import date_format_of, zone_spelling
from autopipe.data.hints import Hints
from autopipe.data.number_spelling import number_spelling
from autopipe.data.strings import case_spelling, serial_spelling, string_kind
from autopipe.messages import did_you_mean
from autopipe.records import LEFT_OUT, UNUSED
from autopipe.steps import ReadTable
from autopipe.steps.cells import Spelling
from autopipe.steps.read_numbers import read_numbers
from autopipe.steps.reading import KINDS, reader_for

_KIND_NAMES = (*(kind.name for kind in KINDS), "ignore")
_ROW_COUNTER = r"Unnamed: 0(\.\d+)?|level_0|(?i:index|row[ _.]?(names?|number|num|no|nr)?)"
_IDENTIFIER_NAME = re.compile(rf"(^|[\W_])(id|ID|Id)$|[a-z](Id|ID)$|^({_ROW_COUNTER})$")
_EXACT_INTEGERS = 2**53  # a float holds those below


@dataclass
class Schema:
    """Each column's kind, by its name in KINDS or LEFT_OUT, and its spelling.

    `doubtful` are the identifiers whose letters may yet turn out to tell something of the target.
    """

    kinds: dict[Hashable, str]
    date_formats: dict[Hashable, str] = field(default_factory=dict)
    spellings: dict[Hashable, Spelling] = field(default_factory=dict)
    doubtful: list[Hashable] = field(default_factory=list)

    def reader(self) -> ReadTable:
        """Make the step that reads the columns in use. It carries the schema into the pipeline."""
        reader = reader_for(self.kinds, self.date_formats)
        spellings = {name: how.copy() for name, how in self.spellings.items() if self.kinds[name] not in UNUSED}
        marks = {spellings.get(name, {}).get("decimal") for name in reader.numbers}
        decimal = marks.pop() if len(marks) == 1 else None
        if decimal:  # said once for all
            for name in reader.numbers:
                del spellings[name]["decimal"]
        spellings = {name: how for name, how in spellings.items() if how}
        return reader.set_params(decimal=decimal, spellings=spellings or None)


def infer_schema(
    table: pd.DataFrame, overrides: Mapping[Hashable, str] | None, hints: Hints
) -> tuple[Schema, pd.DataFrame]:
    """Give the schema, and the table with the numbers that it had to read on the way."""
    overrides = _checked_overrides(table, overrides)
    described = {
        name: Cells(table.iloc[:, position])
        for position, (name, dtype) in enumerate(table.dtypes.items())
        if overrides.get(name) not in UNUSED and (dtype.kind not in "biuf" or overrides.get(name) == "date")
    }
    decimal = hints.with_decimal_of(table.loc[:, [name in described for name in table.columns]]).decimal
    schema = Schema(dict.fromkeys(table.columns, "number") | overrides)
    numbers = {}
    for name, cells in described.items():
        _describe(cells, overrides.get(name), decimal, hints, schema)
        if schema.kinds[name] == "number":
            spelling = schema.spellings[name]
            numbers[name] = read_numbers(cells.column, spelling.get("decimal"), spelling.get("unit"))
    table = _with_columns(table, numbers)
    inferred = [kind == "number" and name not in overrides for name, kind in schema.kinds.items()]
    schema.kinds |= _kinds_of_numbers(table.loc[:, inferred])
    return schema, table


def _checked_overrides(table: pd.DataFrame, overrides: Mapping[Hashable, str] | None) -> dict[Hashable, str]:
    if table.columns.has_duplicates:
        repeated = list(table.columns[table.columns.duplicated()].unique())
        raise ValueError(f"X has more than one column named {repeated}. Rename or drop the copies.")
    if overrides is None:
        return {}
    if not isinstance(overrides, Mapping):
        raise TypeError(f"column_kinds must be a dict from column to kind, got {overrides!r}.")
    for name, kind in overrides.items():
        if name not in table.columns:
            raise ValueError(f"column_kinds names {name!r}, which is not in X.{did_you_mean(name, table.columns)}")
        if kind not in _KIND_NAMES + LEFT_OUT:
            hint = did_you_mean(kind, _KIND_NAMES)
            raise ValueError(f"column_kinds[{name!r}] is {kind!r}, not one of {_KIND_NAMES}.{hint}")
    return dict(overrides)


def _describe(cells: Cells, given: str | None, decimal: str | None, hints: Hints, schema: Schema) -> None:
    """Enter a column in the schema. The first kind that fits is its own, unless one is `given`."""
    name, dtype = cells.name, cells.column.dtype
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} holds complex numbers.")
    if given is None and not cells.probe and cells.column.nunique(dropna=False) <= 1:
        schema.kinds[name] = "empty"
        return
    may_be_numbers = dtype.kind != "M" and not isinstance(dtype, pd.CategoricalDtype) and bool(cells.probe)
    if given == "number" or (given is None and may_be_numbers):
        spelling = number_spelling(cells, decimal, forced=given is not None)
        if spelling is not None:
            schema.kinds[name] = "number"
            schema.spellings[name] = spelling
            return
    if given in (None, "date") and (form := date_format_of(cells, [hints.date_format], forced=given is not None)):
        schema.kinds[name] = "date"
        schema.spellings[name] = zone_spelling(cells)
        schema.date_formats[name] = form
        return
    kind = schema.kinds[name] = given or string_kind(cells)
    if kind == "category" and hints.fold_case and given is None:
        schema.spellings[name] = case_spelling(cells)
    elif kind in ("identifier", "text") and given is None:
        serial = serial_spelling(cells)
        if serial is None:
            schema.kinds[name] = "identifier"
        else:
            schema.spellings[name] = serial
            if kind == "identifier":
                schema.doubtful.append(name)


def _with_columns(table: pd.DataFrame, new: dict[Hashable, np.ndarray]) -> pd.DataFrame:
    """Replace some columns, without copying the others."""
    if not new:
        return table
    columns = {i: new[name] if name in new else table.iloc[:, i].array for i, name in enumerate(table.columns)}
    return pd.DataFrame(columns, copy=False).set_axis(table.columns, axis=1)


def _kinds_of_numbers(numbers: pd.DataFrame) -> dict[Hashable, str]:
    """Tell which numeric columns are empty, constant, codes or identifiers: all at once, as there may be thousands."""
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    known = np.isfinite(values)
    is_constant = known.all(axis=0) & (values == values[0]).all(axis=0)
    found = np.select([~known.any(axis=0), is_constant], ["empty", "constant"], "number")
    kinds = dict(zip(numbers.columns, found.tolist(), strict=True))

    # As floats, long integers that differ may be equal. Those that repeat are codes.
    is_long = (np.fmax.reduce(values) >= _EXACT_INTEGERS) | (np.fmin.reduce(values) <= -_EXACT_INTEGERS)
    for position in np.flatnonzero(is_long):
        column = numbers.iloc[:, position]
        if column.dtype.kind in "iu" and (kind := string_kind(Cells(column))) != "identifier":
            kinds[numbers.columns[position]] = kind
    suspects = [name for name, kind in kinds.items() if kind == "number" and _IDENTIFIER_NAME.search(str(name))]
    return kinds | {name: "identifier" for name in suspects if numbers[name].is_unique}
