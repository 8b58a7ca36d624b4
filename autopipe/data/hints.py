"""What the user says of how the table is spelled, where the table itself cannot show it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import pandas as pd

from autopipe.data.cells import Cells
from autopipe.data.number_spelling import EITHER, shown_decimal
from autopipe.messages import did_you_mean


@dataclass(frozen=True)
class Hints:
    """The `spelling` parameter, checked."""

    decimal: str | None = None
    date_format: str | None = None
    fold_case: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ",", EITHER):
            raise ValueError(f"spelling['decimal'] must be '.', ',' or {EITHER!r}; got {self.decimal!r}.")
        if self.date_format is not None and "%" not in str(self.date_format):
            raise ValueError(f"The date format must be one such as '%d/%m/%Y'; got {self.date_format!r}.")

    def with_decimal_of(self, table: pd.DataFrame) -> Self:
        """Take the decimal mark that the table's numbers show, unless the user has named one."""
        if self.decimal in (".", ","):
            return self
        columns = (Cells(table.iloc[:, i]) for i, dtype in enumerate(table.dtypes) if dtype.kind in "OU")
        return replace(self, decimal=shown_decimal(columns) or self.decimal)


def check_hints(spelling: object) -> Hints:
    """Check the `spelling` parameter."""
    if spelling is None:
        return Hints()
    names = [field.name for field in fields(Hints)]
    if not isinstance(spelling, Mapping):
        raise TypeError(f"spelling must be a dict with some of the keys {names}, or None; got {spelling!r}.")
    for key in spelling:
        if key not in names:
            raise ValueError(f"spelling has the key {key!r}, which is not one of {names}.{did_you_mean(key, names)}")
    return Hints(**spelling)
