"""From a file to the arguments of `fit` or `predict`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from autopipe.cli import cells
from autopipe.cli.files import Sheet, read_sheet
from autopipe.cli.names import Names
from autopipe.messages import warn

_MAX_LEVELS = 10_000


@dataclass
class Conventions:
    """How the training file wrote things. A later file falls back on them."""

    decimal: str | None = None
    date_formats: dict[str, str] = field(default_factory=dict)
    levels: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainingTable:
    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series | None
    groups: pd.Series | None
    time_column: str | None
    kinds: dict[str, str]
    conventions: Conventions


def training_table(options: Any) -> TrainingTable:
    given_kinds, roles = dict(options.kind or ()), [options.target, options.weight, options.group, options.time_column]
    as_text = [name for name, kind in given_kinds.items() if kind in ("category", "text", "date")]
    sheet = _read(options, [name for name in (*roles, *given_kinds) if name], as_text)
    names = Names(sheet.table, options.data.name)
    target, weight, group, clock = (name and names.find(name) for name in roles)
    if target in (weight, group, clock):
        raise ValueError(f"{target!r} is the target, so it cannot also be the weight, the group or the time column.")
    kinds = {names.find(name): kind for name, kind in given_kinds.items()}
    y = _target(sheet.table[target], kinds.get(target), sheet)
    table, conventions = (
        sheet.table.loc[y.index] if len(y) < len(sheet.table) else sheet.table,
        Conventions(sheet.marks.shown),
    )
    columns = {n: _column(table[n], kinds.get(n), sheet, options, conventions) for n in table if n != target}
    X = pd.DataFrame({name: column for name, column in columns.items() if name == clock or name not in (weight, group)})
    if X.empty:
        raise ValueError(f"{names.where} has no column to learn from. If it should, pass --delimiter.")
    return TrainingTable(X, y, columns.get(weight), columns.get(group), clock, kinds, conventions)


def new_rows(options: Any, kinds: dict[str, str], conventions: Conventions) -> pd.DataFrame:
    """`kinds` has the columns that the model needs, and each keeps its kind."""
    sheet = _read(options, list(kinds), [name for name, kind in kinds.items() if kind != "number"], conventions.decimal)
    if sheet.skipped:
        warn(f"{sheet.skipped:,} rows are empty or repeat the header, and get no prediction.")
    names, columns = Names(sheet.table, options.data.name), {}
    for name, kind in kinds.items():
        column = sheet.table[names.find(name)]
        if kind == "number":
            read = cells.as_numbers(column, sheet.marks, forced=True)
        elif kind == "date":
            dates = cells.as_dates(column, [options.date_format, conventions.date_formats.get(name)])
            read = dates[0] if dates else None
        else:
            read = cells.as_known(cells.as_texts(column), conventions.levels.get(name, []))
        # What could not be read is left to the model's reader, which names the value.
        columns[name] = read if read is not None else cells.as_texts(column) if column.dtype.kind == "O" else column
    return pd.DataFrame(columns)


def _read(options: Any, wanted: list[str], as_text: list[str], earlier_mark: str | None = None) -> Sheet:
    sheet = read_sheet(options, wanted, as_text, None if earlier_mark == "," else ".")
    if not options.encoding and not (sheet.encoding or "utf").lower().startswith(("utf", "ascii")):
        warn(f"{options.data.name} is not Unicode, and is read as {sheet.encoding}. --encoding overrides that.")
    return sheet


def _target(column: pd.Series, kind: str | None, sheet: Sheet) -> pd.Series:
    """Without the rows that lack it. As a "category", every cell that is not empty is a label."""
    y = cells.as_texts(column, [""]) if kind == "category" else cells.as_numbers(column, sheet.marks, strict=True)
    y = _labels(column) if y is None else y
    if y.isna().all():
        raise ValueError(f"The target {y.name!r} is empty in every row.")
    if gaps := y.isna().sum():
        words = [word for word in column[y.isna()].dropna().unique().tolist() if str(word).strip()]
        hint = (
            f" If {words[0]!r} is a class, give the target the kind category." if words and y.dtype.kind == "O" else ""
        )
        warn(f"{gaps:,} of {len(y):,} rows have no {y.name!r}, and are left out.{hint}")
        y = y.dropna()
    if y.dtype.kind in "iuf" and y.nunique() > 5 and y.iloc[-1] and np.isclose(y.iloc[:-1].sum(), y.iloc[-1], 1e-4, 0):
        warn(f"The last row's {y.name!r} is the total of the others, so that row is left out.")
        y = y.iloc[:-1]
    return y.astype("int64") if y.dtype.kind == "f" and y.eq(y.round()).all() and y.abs().max() < 2**53 else y


def _labels(column: pd.Series) -> pd.Series:
    cells.refuse_nearly_numbers(labels := cells.as_labels(column))
    return cells.in_one_case(labels)


def _column(column: pd.Series, kind: str | None, sheet: Sheet, options: Any, conventions: Conventions) -> pd.Series:
    if kind == "ignore":
        return column
    if kind in (None, "number") and not isinstance(column.dtype, pd.CategoricalDtype):
        numbers = cells.as_numbers(column, sheet.marks, forced=kind is not None)
        if numbers is not None:
            return numbers
    if kind in (None, "date") and (found := cells.as_dates(column, [options.date_format])):
        conventions.date_formats |= {column.name: found[1]} if found[1] else {}
        return found[0]
    if column.dtype.kind != "O":
        return column
    texts = cells.as_texts(column)
    if kind is None and not isinstance(column.dtype, pd.CategoricalDtype):
        cells.refuse_nearly_numbers(texts)
    if texts.nunique() <= min(_MAX_LEVELS, max(20, 0.95 * len(texts))):
        texts = texts if kind else cells.in_one_case(texts)
        conventions.levels[column.name] = sorted(texts.dropna().unique())
    return texts.astype("category") if isinstance(column.dtype, pd.CategoricalDtype) else texts
