"""Read categories and text. A category that is spelled in a new way takes its only match among the known levels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from autopipe.steps.cells import MISSING_MARKERS, distinct_texts
from autopipe.steps.read_numbers import BOOLEANS

_STAND_INS = 20
_AMPLE_SINGLETONS = 15  # from so many levels of one row, a model learns what a new level is like


class Levels:
    """Matches cells to the levels that a category had in training. The level "" is a missing value."""

    def __init__(self, counts: Mapping[str, int]) -> None:
        self.known = frozenset(counts)
        keys = {level: _match_key(level) for level in counts}
        rivals = Counter(keys.values())
        only_matches = {key: level for level, key in keys.items() if rivals[key] == 1}
        self.matches = {"": ""} | only_matches

        self.n_singletons = sum(count == 1 for count in counts.values())
        # How often a new row can be expected to have no known level.
        self.unknown_share = (self.n_singletons + counts.get("", 0)) / max(1, sum(counts.values()))
        self.stand_ins = [] if self.n_singletons >= _AMPLE_SINGLETONS else _stand_ins(counts)

    def respelled(self, text: str) -> str:
        """Give the known level that `text` stands for, or else itself."""
        return text if text in self.known else self.matches.get(_match_key(text), text)

    def are_new(self, column: pd.Categorical) -> np.ndarray:
        """Mark the rows whose level did not occur in training."""
        is_new = [level not in self.known for level in [*column.categories.tolist(), ""]]
        return np.array(is_new)[column.codes]


def count_levels(column: pd.Series, fold_case: bool = False) -> Counter[str]:
    """Count each level's rows. With `fold_case`, the commonest spelling of a level counts for all."""
    codes, texts = distinct_texts(column)
    counts = Counter[str]()
    for text, count in zip(["", *texts], np.bincount(codes + 1, minlength=len(texts) + 1).tolist(), strict=True):
        counts[text] += count
    if not fold_case:
        return +counts
    merged, usual = Counter[str](), usual_spellings(counts)
    for text, count in counts.items():
        merged["" if text in MISSING_MARKERS else usual[text]] += count
    return +merged


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Map texts that differ only in letter case or spacing to the commonest of them. Single letters stay apart."""
    keys = {text: folded(text) if sum(map(str.isalpha, text)) > 1 else text for text in counts}
    commonest = {keys[text]: text for text in sorted(counts, key=lambda text: (counts[text], text))}
    return {text: commonest[key] for text, key in keys.items()}


def read_category(column: pd.Series, levels: Levels | None) -> pd.Categorical:
    """Read a column as a category, in the spellings of the known `levels`."""
    codes, cells = distinct_texts(column)
    texts: Iterable[str] = [*cells, ""]  # a missing value has the code -1
    if levels is not None:
        texts = list(map(levels.respelled, texts))
    names = sorted(set(texts) - {""})
    positions = {name: position for position, name in enumerate(names)}
    new_codes = np.array([positions.get(text, -1) for text in texts])
    return pd.Categorical.from_codes(new_codes[codes], pd.Index(names, dtype=object), validate=False)


def read_text(column: pd.Series, serial: int = 0) -> pd.Series:
    """Read a column as strings, with "" for a missing value. A `serial` number would only tell the rows' order."""
    codes, texts = distinct_texts(column)
    if serial:
        number = re.compile(rf"[\d#]+(?=(?:[^\d#]+[\d#]+){{{serial - 1}}}[^\d#]*$)")
        texts = [number.sub("#", text, count=1) for text in texts]
    return pd.Series(np.array([*texts, ""], dtype=object)[codes], dtype=object)


def folded(text: str) -> str:
    """Give a text without its letter case and extra spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def _match_key(text: str) -> str:
    """Give what all spellings of a level share. A spreadsheet makes 007 into 7, and pandas reads "None" as missing."""
    if text in MISSING_MARKERS or text.lower() == "none":
        return ""
    key = folded(text)
    if key in BOOLEANS:
        return str(int(BOOLEANS[key]))
    if number := re.fullmatch(r"0*(\d+)(?:[.,](\d*?)0*)?", key):
        return f"{number[1]}.{number[2]}" if number[2] else number[1]
    return key


def _stand_ins(counts: Mapping[str, int]) -> list[str]:
    """Pick levels in proportion to their rows, whose mean prediction a new level gets."""
    levels = sorted(counts, key=lambda level: (level == "", level))
    ends = np.cumsum([counts[level] for level in levels])
    rows = np.arange(1, 2 * _STAND_INS, 2) * ends[-1] // (2 * _STAND_INS)  # evenly spaced in the sorted column
    return [levels[i] for i in np.searchsorted(ends, rows, side="right")]
