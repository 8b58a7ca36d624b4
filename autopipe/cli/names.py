"""Find columns and labels whatever their letter case and spacing."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


def plain(name: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


class Names:
    def __init__(self, columns: Iterable[str], where: str) -> None:
        self.where = where
        self._columns: dict[str, list[str]] = defaultdict(list)
        for column in columns:
            self._columns[plain(column)].append(column)

    def find(self, name: str) -> str:
        if name in (matches := self._columns.get(plain(name), [])):
            return name
        if len(matches) > 1:
            raise ValueError(f"{name!r} could be any of the columns {matches} of {self.where}.")
        if not matches:
            nearest = ", ".join(
                repr(self._columns[key][0]) for key in get_close_matches(plain(name), self._columns, 3, 0)
            )
            raise ValueError(f"{self.where} has no column {name!r}. The nearest are {nearest}.")
        return matches[0]
