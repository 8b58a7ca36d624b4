"""Open a run folder of format 1, whose model did not know how its file was spelled."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import TypedDict

import joblib
import pandas as pd

from autopipe.steps.read_strings import Levels
from autopipe.steps.reading import ReadTable


class Conventions(TypedDict):
    """The spellings of the training file, as `run.json` held them."""

    decimal: str | None
    date_formats: Mapping[Hashable, str]
    levels: Mapping[str, list[str]]


def targets_of(run: Mapping[str, object]) -> list[str]:
    """Give the run's one target as a list, which later formats have."""
    return [str(run["target"])]


def move_into_reader(conventions: Conventions, reader: ReadTable) -> None:
    """Give the model's reader the spellings that were kept beside it."""
    reader.decimal = conventions["decimal"]
    reader.dates = {name: conventions["date_formats"].get(name, form) for name, form in (reader.dates or {}).items()}
    known = {name: levels for name, levels in conventions["levels"].items() if name in reader.categories}
    reader.levels_ = {name: Levels(dict.fromkeys(levels, 1)) for name, levels in known.items()}
    reader.unknown_shares_ = dict.fromkeys(known, 0.5)  # it was not stored, so only a column of strangers is named


def is_same_table(model_file: Path, X: pd.DataFrame) -> bool:
    """Compare the columns and the number of rows, since the stored hash is of a table as 0.3.0 read it."""
    if not model_file.exists():
        return True  # no model can be lost, and every pipeline is scored again
    model = joblib.load(model_file)
    return list(model.column_kinds_) == list(X.columns) and model._summary.rows == len(X)
