"""From a file to the arguments of `fit` or `predict`."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from autopipe.cli import cells
from autopipe.cli.files import Sheet, read_sheet
from autopipe.cli.names import find
from autopipe.messages import warn

_MAX_LEVELS = 10_000


@dataclass
class Conventions:
    """How the training file wrote things. A later file falls back on them."""

    date_formats: dict[str, str] = field(default_factory=dict)
    levels: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainingTable:
    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series | None
    groups: pd.Series | None
    kinds: dict[str, str]
    conventions: Conventions


def training_table(options: Any) -> TrainingTable:
    given_kinds, roles = dict(options.kind or ()), [options.target, options.weight, options.group]
    as_text = [name for name, kind in given_kinds.items() if kind in ("category", "text", "date")]
    sheet = _read(options, [name for name in (*roles, options.time_column, *given_kinds) if name], as_text)
    table, where = sheet.table, options.data.name
    target, weight, group = (name and find(name, table, where) for name in roles)
    if target in (weight, group):
        raise ValueError(f"{target!r} is the target, so it cannot also be the weight or the group.")
    kinds = {find(name, table, where): kind for name, kind in given_kinds.items()}
    y = _target(table[target], sheet)
    if y.isna().all():
        raise ValueError(f"The target {target!r} is empty in every row.")
    if gaps := y.isna().sum():
        warn(f"{gaps:,} of {len(y):,} rows have no {target!r}, and are left out.")
        table, y = table[y.notna()], y.dropna()
    if y.dtype.kind == "f" and y.eq(y.round()).all() and y.abs().max() < 2**53:
        y = y.astype("int64")
    conventions = Conventions()
    columns = {
        name: _column(table[name], kinds.get(name), sheet, options, conventions) for name in table if name != target
    }
    weights, groups = columns.pop(weight, None), columns.pop(group, None) if group != options.time_column else None
    if not columns:
        raise ValueError(f"{where} has no column besides the target. If it should, pass --delimiter.")
    return TrainingTable(pd.DataFrame(columns), y, weights, groups, kinds, conventions)


def new_rows(options: Any, kinds: dict[str, str], conventions: Conventions) -> pd.DataFrame:
    """`kinds` has the columns that the model needs, and each keeps its kind."""
    sheet = _read(options, list(kinds), [name for name, kind in kinds.items() if kind != "number"])
    columns = {}
    for name, kind in kinds.items():
        column = sheet.table[find(name, sheet.table, options.data.name)]
        if kind == "number":
            read = cells.as_numbers(column, sheet.decimal, sheet.usual_decimal, forced=True)
        elif kind == "date":
            dates = cells.as_dates(column, [options.date_format, conventions.date_formats.get(name)])
            read = dates[0] if dates else None
        else:
            read = cells.as_known(cells.as_texts(column), conventions.levels.get(name, []))
        # What could not be read is left to the model's reader, which names the value.
        columns[name] = read if read is not None else cells.as_texts(column) if column.dtype.kind == "O" else column
    return pd.DataFrame(columns)


def _read(options: Any, wanted: list[str], as_text: list[str]) -> Sheet:
    sheet = read_sheet(options, wanted, as_text)
    if not options.encoding and not (sheet.encoding or "utf").lower().startswith(("utf", "ascii")):
        warn(f"{options.data.name} is not Unicode, and is read as {sheet.encoding}. --encoding overrides that.")
    return sheet


def _target(column: pd.Series, sheet: Sheet) -> pd.Series:
    numbers = cells.as_numbers(column, sheet.decimal, sheet.usual_decimal)
    if numbers is not None:
        return numbers
    labels = cells.as_labels(column)
    is_number = pd.to_numeric(labels.drop_duplicates().dropna().str.replace(",", "."), errors="coerce").notna()
    if is_number.sum() > 20 and 0.9 < is_number.mean() < 1:
        raise ValueError(f"The target {column.name!r} holds numbers, but also {labels[is_number.idxmin()]!r}.")
    return cells.in_one_case(labels)


def _column(column: pd.Series, kind: str | None, sheet: Sheet, options: Any, conventions: Conventions) -> pd.Series:
    if kind == "ignore":
        return column
    if kind in (None, "number") and not isinstance(column.dtype, pd.CategoricalDtype):
        numbers = cells.as_numbers(column, sheet.decimal, sheet.usual_decimal, forced=kind is not None)
        if numbers is not None:
            return numbers
    if kind in (None, "date") and (found := cells.as_dates(column, [options.date_format])):
        conventions.date_formats |= {column.name: found[1]} if found[1] else {}
        return found[0]
    if column.dtype.kind != "O":
        return column
    texts = cells.as_texts(column)
    if texts.nunique() <= min(_MAX_LEVELS, max(20, 0.95 * len(texts))):
        texts = texts if kind else cells.in_one_case(texts)
        conventions.levels[column.name] = sorted(texts.dropna().unique())
    return texts.astype("category") if isinstance(column.dtype, pd.CategoricalDtype) else texts
