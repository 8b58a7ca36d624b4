"""Find columns and labels whatever their letter case and spacing."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches


def plain(name: object) -> str:
    """Give the form in which names are compared."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


class Names:
    """Looks up the columns of the file `where` by the names that the user typed."""

    def __init__(self, columns: Iterable[str], where: str) -> None:
        self.where = where
        self._columns: dict[str, list[str]] = defaultdict(list)
        for column in columns:
            self._columns[plain(column)].append(column)

    def find(self, name: str) -> str:
        """Give the column's own name, or raise a ValueError that lists the nearest."""
        matches = self._columns.get(plain(name), [])
        if name in matches:
            return name
        if len(matches) > 1:
            raise ValueError(f"{name!r} could be any of the columns {matches} of {self.where}.")
        if not matches:
            keys = get_close_matches(plain(name), self._columns, n=3, cutoff=0)
            nearest = ", ".join(repr(self._columns[key][0]) for key in keys)
            raise ValueError(f"{self.where} has no column {name!r}. The nearest are {nearest}.")
        return matches[0]
