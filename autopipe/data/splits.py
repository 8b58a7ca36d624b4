"""Make the holdout and the folds, with copied rows on one side of each."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from autopipe.data.folds import Split, are_ordered, make_folds, only_rows
from autopipe.data.holdout import hold_out
from autopipe.messages import warn
from autopipe.steps.base import take


@dataclass(frozen=True)
class Splitter:
    """The rows as splits see them. If there are `times`, the rows are sorted by them."""

    y: np.ndarray
    stratify: bool
    seed: int
    groups: np.ndarray | None = None  # the user's, joined where they share copies
    times: np.ndarray | None = None
    copies: np.ndarray | None = None  # equal for an original and its copies
    horizon: float = np.inf  # how far ahead in `times` a fold validates

    def holdout(self, share: float) -> Split:
        rows = self._originals(np.arange(len(self.y)))
        kept, held = hold_out(share, *self._of(rows), self.stratify, self.seed)
        return self._with_copies([(rows[kept], rows[held])], f"holdout={share}")[0]

    def folds(self, n_folds: int | None, search_rows: np.ndarray, *, effort: float, repeat: bool) -> list[Split]:
        rows = self._originals(search_rows)
        folds = make_folds(
            n_folds, *self._of(rows), self.horizon, stratify=self.stratify, effort=effort, repeat=repeat, seed=self.seed
        )
        return self._with_copies([(rows[train], rows[test]) for train, test in folds], "cv")

    def own_folds(self, folds: list[Split], holdout: Split | None) -> list[Split]:
        """Fit the user's splits to the holdout and the copies."""
        folds = only_rows(folds, holdout[0]) if holdout else folds
        if self.copies is None or not any(self._leaks(*fold).any() for fold in folds):
            return folds
        warn("cv puts copies of a row on both sides of a split, so its splits were changed to keep them together.")
        originals = self._originals(np.arange(len(self.y)))
        return self._with_copies(only_rows(folds, originals), "cv")

    def in_order_of(self, folds: list[Split] | None) -> Self:
        """If the user's splits always train on earlier rows, take the rows to be in time order."""
        if self.times is None and folds and are_ordered(folds):
            return replace(self, times=np.arange(len(self.y)))
        return self

    @property
    def _moves_copies(self) -> bool:
        """Only where no group or time says where a copy belongs."""
        return self.copies is not None and self.groups is None and self.times is None

    def _of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        return self.y[rows], take(self.groups, rows), take(self.times, rows)

    def _originals(self, rows: np.ndarray) -> np.ndarray:
        return without_copies(rows, self.copies) if self._moves_copies else rows

    def _leaks(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        return np.isin(take(self.copies, test), take(self.copies, train))

    def _with_copies(self, splits: list[Split], name: str) -> list[Split]:
        """Let each copy follow its original, or else validate on no row whose copy trains."""
        if (copies := self.copies) is None:
            return splits
        if self._moves_copies:
            return [
                (np.flatnonzero(np.isin(copies, copies[train])), np.flatnonzero(np.isin(copies, copies[test])))
                for train, test in splits
            ]
        splits = [(train, test[~self._leaks(train, test)]) for train, test in splits]
        if not (splits := [(train, test) for train, test in splits if len(test)]):
            raise ValueError(f"Every row that {name} validates on is a copy of one that trains. Drop the copies.")
        return splits


def without_copies(rows: np.ndarray, copies: np.ndarray | None) -> np.ndarray:
    """Keep the first of each set of equal rows."""
    return rows if copies is None else rows[~pd.Index(copies[rows]).duplicated()]
