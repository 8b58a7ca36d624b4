"""A column's cells as people write them. Each distinct text is read once, however many rows hold it."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd

from autopipe.steps.reading import distinct_texts

GAPS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "#n/a", "?", "-", "--", "\u2013", "\u2014", ".", r"\n"}
)
GAP_SPELLINGS = sorted({spelling for gap in GAPS for spelling in (gap, gap.upper())} | {"NaN"})
_LONGEST_GAP = 8


class Cells:
    def __init__(self, column: pd.Series) -> None:
        self.column = column
        self.name = column.name
        self.is_text = column.dtype.kind == "O"

    def texts(self, gaps: Collection[str] = GAPS) -> pd.Series:
        """The distinct ones that are not gaps. Their index is what `counts` and `spread` go by."""
        return self._coded[1].drop(self._short.index[self._short.isin(gaps)])

    def counts(self, texts: pd.Series) -> pd.Series:
        return pd.Series(np.bincount(self._coded[0] + 1)[texts.index + 1], texts.index)

    def spread(self, values: pd.Series) -> pd.Series:
        """From a value for some of the distinct cells to one for each row. The others are gaps."""
        codes, texts = self._coded
        with_gap = values.reindex(range(len(texts) + 1))
        return pd.Series(with_gap.to_numpy()[codes], self.column.index, with_gap.dtype, self.name, copy=False)

    @cached_property
    def _coded(self) -> tuple[np.ndarray, pd.Series]:
        return distinct_texts(self.column)

    @cached_property
    def _short(self) -> pd.Series:
        """Those that could mark a gap, in lower case."""
        texts = self._coded[1]
        return texts[np.fromiter(map(len, texts.to_numpy()), int) <= _LONGEST_GAP].str.lower()
