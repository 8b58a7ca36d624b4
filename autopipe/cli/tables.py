"""From a file's cells and the flags to the arguments of `fit` or `predict`. The library reads the cells."""

from argparse import Namespace
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from autopipe.base import BaseSearch
from autopipe.cli.folder import Run
from autopipe.cli.names import Names, plain
from autopipe.cli.sheets import Sheet, read_sheet
from autopipe.cli.targets import read_targets
from autopipe.data.hints import Hints
from autopipe.data.number_spelling import EITHER
from autopipe.data.respelling import respell
from autopipe.data.schema import infer_schema
from autopipe.messages import warn
from autopipe.records import TaskName
from autopipe.steps import ReadTable
from autopipe.steps.cells import MISSING_MARKERS
from autopipe.steps.read_numbers import BOOLEANS, is_word


@dataclass(frozen=True)
class TrainingTable:
    """What a file and the flags give to the estimator and its `fit`."""

    X: pd.DataFrame
    Y: pd.DataFrame  # a column for each target
    task: TaskName | None
    weights: pd.Series | None
    groups: pd.Series | None
    time_column: str | None
    kinds: dict[str, str]
    hints: Hints
    encoding: str | None

    @property
    def y(self) -> pd.Series | pd.DataFrame:
        """The one target, or the table of several."""
        return self.Y.squeeze(axis="columns")


def training_table(options: Namespace, *, as_numbers: bool = False) -> TrainingTable:
    """Part the file's columns by the roles that the flags give them, and drop the rows that lack a target."""
    if options.command == "select" and len(options.targets) > 1:
        raise ValueError(f"select takes one --target, but was given {options.targets}. Only fit takes several.")
    given_kinds = dict(options.kind or ())
    roles = [options.weight, options.group, options.time_column]
    sheet = _read(options, [name for name in (*options.targets, *roles, *given_kinds) if name])
    names = Names(sheet.table, options.data.name)
    targets = list(map(names.find, options.targets))
    weight, group, time_column = (names.find(name) if name else None for name in roles)
    for target in targets:
        if targets.count(target) > 1:
            raise ValueError(f"--target names the column {target!r} twice.")
        if target in (weight, group, time_column):
            raise ValueError(
                f"{target!r} is the target, so it cannot also be the weight, the group or the time column."
            )
    kinds = {names.find(name): kind for name, kind in given_kinds.items()}
    hints = _hints(options, sheet).with_decimal_of(sheet.table)

    Y, task = read_targets(sheet.table[targets], kinds, options, hints, as_numbers=as_numbers)
    table = sheet.table.loc[Y.index] if len(Y) < len(sheet.table) else sheet.table
    X = table.drop(columns=[name for name in (*targets, weight, group) if name and name != time_column])
    if X.empty:
        raise ValueError(f"{names.where} has no column to learn from. If it should, pass --delimiter.")
    weights = _read_alone(table, weight, "number", hints) if weight else None
    groups = _read_alone(table, group, None, hints) if group else None
    return TrainingTable(X, Y, task, weights, groups, time_column, kinds, hints, sheet.encoding)


def labelled_rows(
    options: Namespace, run: Run, models: Mapping[str, BaseSearch], readers: list[ReadTable], *, needs_roles: bool
) -> TrainingTable:
    """Read a file with a run's targets for its `models`, by target. Without `needs_roles`, it may lack the weights."""
    flags = Namespace(**{"metric": None, "weight": None, "group": None} | run["options"] | vars(options))
    flags.targets, flags.time_column = run["targets"], None
    tasks = {model.task_ for model in models.values()}
    flags.task = tasks.pop() if len(tasks) == 1 else None
    flags.kind = [pair for pair in getattr(flags, "kind", None) or () if plain(pair[0]) in map(plain, flags.targets)]
    if not needs_roles and (flags.weight or flags.group):
        present = set(map(plain, _read(options, flags.targets).table))
        flags.weight, flags.group = (name if plain(name) in present else None for name in (flags.weight, flags.group))
    data = training_table(flags, as_numbers=True)
    Y = data.Y.set_axis(list(models), axis=1)
    for target, model in models.items():
        if model.task_ == "classification":  # in the spelling of training
            known = {plain(label): label for label in model.classes_.tolist()}
            labels = {
                label: known.get(plain(label), label) for label in Y[target].unique() if label not in known.values()
            }
            Y[target] = Y[target].map(lambda label, labels=labels: labels.get(label, label))
    cells = _needed_cells(data.X, readers, options)
    for reader in readers:
        respell(reader, cells, data.hints)
    return replace(data, X=cells, Y=Y)


def new_rows(options: Namespace, readers: list[ReadTable], keep: Collection[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the cells that the `readers` need and those to `keep`, and tell the readers how this file is spelled."""
    sheet = _read(options, [*_needed_names(readers), *keep])
    cells = _needed_cells(sheet.table, readers, options)
    numbers_and_dates = {name for reader in readers for name in (*reader.numbers, *(reader.dates or ()))}
    if _starts_with_units(cells[[name for name in cells if name in numbers_and_dates]]):
        warn("The row below the header holds words where the others hold numbers, so it gets no prediction.")
        cells = cells.iloc[1:]
    if sheet.skipped:
        warn(f"{sheet.skipped:,} rows are empty, notes or repeats of the header, and get no prediction.")
    hints = _hints(options, sheet).with_decimal_of(sheet.table)
    for reader in readers:
        respell(reader, cells, hints)
    kept = list(dict.fromkeys(map(Names(sheet.table, options.data.name).find, keep)))
    return cells, sheet.table[kept].iloc[len(sheet.table) - len(cells) :]


def _needed_names(readers: list[ReadTable]) -> list[str]:
    return list(dict.fromkeys(str(name) for reader in readers for name in reader.needed_columns()))


def _needed_cells(table: pd.DataFrame, readers: list[ReadTable], options: Namespace) -> pd.DataFrame:
    """Pick the columns that the readers need, under the names that they had in training."""
    needed = _needed_names(readers)
    return table[list(map(Names(table, options.data.name).find, needed))].set_axis(needed, axis=1)


def _starts_with_units(numbers: pd.DataFrame) -> bool:
    """Tell whether the first row has words, such as units, and no number, while the next row has numbers."""
    first, second = ([str(cell).strip() for cell in numbers.iloc[i : i + 1].stack().dropna()] for i in (0, 1))
    words = [text for text in first if text not in MISSING_MARKERS and text.lower() not in BOOLEANS]
    return len(words) > numbers.shape[1] / 2 and all(map(is_word, first)) and not all(map(is_word, second))


def _read(options: Namespace, wanted: Collection[str]) -> Sheet:
    sheet = read_sheet(
        options.data, wanted, encoding=options.encoding, delimiter=options.delimiter, sheet=options.sheet
    )
    if not options.encoding and not (sheet.encoding or "utf").lower().startswith(("utf", "ascii")):
        warn(
            f"{options.data.name} is not Unicode, and is read as {sheet.encoding}, which is Western. "
            "For another code page pass --encoding: cp1250 is Central European and cp1251 Cyrillic."
        )
    return sheet


def _hints(options: Namespace, sheet: Sheet) -> Hints:
    """Say how the file is spelled. One with semicolons comes from a place where a point may mark thousands."""
    return Hints(options.decimal or (EITHER if sheet.delimiter == ";" else None), options.date_format, fold_case=True)


def _read_alone(table: pd.DataFrame, name: str, kind: str | None, hints: Hints) -> pd.Series:
    """Read a column that the model does not get. Unless it has a `kind`, only which cells are equal matters."""
    column = table[[name]]
    schema, _ = infer_schema(column, {name: kind or "category"}, hints)
    if kind is None:
        schema.spellings[name] = {"fold_case": True}
    return schema.reader().fit_transform(column)[name].set_axis(table.index)
