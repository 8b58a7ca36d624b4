"""Find columns and labels whatever their letter case and spacing."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


def plain(name: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def find(name: str, columns: Iterable[str], where: str) -> str:
    if name in (columns := list(columns)):
        return name
    matches = [column for column in columns if plain(column) == plain(name)]
    if len(matches) > 1:
        raise ValueError(f"{name!r} could be any of the columns {matches} of {where}.")
    if not matches:
        known = {plain(column): column for column in columns}
        nearest = ", ".join(repr(known[key]) for key in get_close_matches(plain(name), known, 3, 0))
        raise ValueError(f"{where} has no column {name!r}. The nearest are {nearest}.")
    return matches[0]
