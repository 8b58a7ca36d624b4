"""From a file to the arguments of `fit` or `predict`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from autopipe.cli.amounts import as_numbers, refuse_nearly_numbers
from autopipe.cli.cells import Cells
from autopipe.cli.dates import as_dates
from autopipe.cli.files import Sheet, read_sheet
from autopipe.cli.labels import as_known, in_one_case, target_labels
from autopipe.cli.names import Names
from autopipe.messages import warn
from autopipe.problem.columns import most_levels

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
    table = sheet.table.loc[y.index] if len(y) < len(sheet.table) else sheet.table
    conventions = Conventions(sheet.marks.shown)
    columns = {n: _column(Cells(table[n]), kinds.get(n), sheet, options, conventions) for n in table if n != target}
    features = {name: column for name, column in columns.items() if name == clock or name not in (weight, group)}
    X = pd.DataFrame(features, copy=False)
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
        cells = Cells(sheet.table[names.find(name)])
        if kind == "number":
            read = as_numbers(cells, sheet.marks, forced=True)
        elif kind == "date":
            dates = as_dates(cells, [options.date_format, conventions.date_formats.get(name)])
            read = dates[0] if dates else None
        else:
            read = as_known(cells, conventions.levels.get(name, []))
        if read is None:  # it is left to the model's reader, which names the value
            read = cells.spread(cells.texts()) if cells.is_text else cells.column
        columns[name] = read
    return pd.DataFrame(columns)


def _read(options: Any, wanted: list[str], as_text: list[str], earlier_mark: str | None = None) -> Sheet:
    sheet = read_sheet(options, wanted, as_text, None if earlier_mark == "," else ".")
    if not options.encoding and not (sheet.encoding or "utf").lower().startswith(("utf", "ascii")):
        warn(f"{options.data.name} is not Unicode, and is read as {sheet.encoding}. --encoding overrides that.")
    return sheet


def _target(column: pd.Series, kind: str | None, sheet: Sheet) -> pd.Series:
    """Without the rows that lack it. As a "category", every cell that is not empty is a label."""
    cells = Cells(column)
    y = cells.spread(cells.texts([""])) if kind == "category" else as_numbers(cells, sheet.marks, strict=True)
    if y is None:
        refuse_nearly_numbers(cells, labels := target_labels(cells))
        y = cells.spread(in_one_case(cells, labels))
    if (gaps := y.isna().sum()) == len(y):
        raise ValueError(f"The target {y.name!r} is empty in every row.")
    if gaps:
        words = [word for word in column[y.isna()].dropna().unique().tolist() if str(word).strip()]
        hint = (
            f" If {words[0]!r} is a class, give the target the kind category." if words and y.dtype.kind == "O" else ""
        )
        warn(f"{gaps:,} of {len(y):,} rows have no {y.name!r}, and are left out.{hint}")
        y = y.dropna()
    is_total = y.dtype.kind in "iuf" and y.iloc[-1] and np.isclose(y.iloc[:-1].sum(), y.iloc[-1], rtol=1e-4, atol=0)
    if is_total and y.nunique() > 5:
        warn(f"The last row's {y.name!r} is the total of the others, so that row is left out.")
        y = y.iloc[:-1]
    return y.astype("int64") if y.dtype.kind == "f" and y.eq(y.round()).all() and y.abs().max() < 2**53 else y


def _column(cells: Cells, kind: str | None, sheet: Sheet, options: Any, conventions: Conventions) -> pd.Series:
    column, is_category = cells.column, isinstance(cells.column.dtype, pd.CategoricalDtype)
    if kind == "ignore":
        return column
    if kind in (None, "number") and not is_category:
        numbers = as_numbers(cells, sheet.marks, forced=kind is not None)
        if numbers is not None:
            return numbers
    if kind in (None, "date") and (found := as_dates(cells, [options.date_format])):
        conventions.date_formats |= {column.name: found[1]} if found[1] else {}
        return found[0]
    if not cells.is_text:
        return column
    texts = cells.texts()
    if kind is None and not is_category:
        refuse_nearly_numbers(cells, texts)
    if texts.head(10 * _MAX_LEVELS).nunique() <= min(_MAX_LEVELS, most_levels(len(column))):
        texts = texts if kind else in_one_case(cells, texts)
        conventions.levels[column.name] = sorted(texts.unique())
    return cells.spread(texts).astype("category") if is_category else cells.spread(texts)
