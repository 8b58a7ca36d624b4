"""Sum up the training table without keeping any row of it."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri
from scipy.stats import rankdata

from autopipe.inspection.predictor import Rows
from autopipe.records import ColumnSummary, TableSummary
from autopipe.steps.cells import distinct_cells
from autopipe.steps.frames import column_index, without_arrow_type
from autopipe.steps.history import as_numbers
from autopipe.steps.sampling import random_rows

MADE_UP_ROWS = 256

_WIDE = 1000  # columns; a wider table gets fewer quantiles, and a sparse matrix only so many summaries
_CORRELATED_ROWS = 2000
_LEAST_LEVEL_ROWS = 5  # in a column that was given as it is, a rarer value may be somebody's text


def summarize(rows: Rows, groups: np.ndarray | None, *, as_given: bool) -> TableSummary:
    """Sum up each column, and how they go together. With `as_given`, no schema has said which are categories."""
    names: Sequence[Hashable]
    if sparse.issparse(rows):
        used, counts = np.unique(rows.indices, return_counts=True)
        names = np.sort(used[np.argsort(-counts, kind="stable")[:_WIDE]]).tolist()
    else:
        names = list(rows.columns)
    n_quantiles = MADE_UP_ROWS if len(names) <= _WIDE else 32
    groups = None if groups is None else pd.factorize(groups)[0]
    sample = random_rows(rows.shape[0], _CORRELATED_ROWS)
    summaries, numbers = {}, np.zeros((len(sample), len(names)))
    for position, (name, column) in enumerate(zip(names, columns_of(rows, names), strict=True)):
        summary, values = _summarize_column(column, groups, n_quantiles, as_given)
        values = np.where(np.isnan(values), -np.inf, values)  # missing values rank first
        summaries[name] = summary if groups is None else replace(summary, clustering=_clustering(values, groups))
        numbers[:, position] = values[sample]
    return TableSummary(summaries, _correlated_ranks(numbers))


def columns_of(rows: Rows, names: Sequence[Hashable]) -> Iterator[pd.Series]:
    """Yield these columns in turn, with pandas' own types."""
    if sparse.issparse(rows):
        matrix = rows[:, list(names)].tocsc()
        return (pd.Series(matrix[:, position].toarray().ravel()) for position in range(len(names)))
    return (without_arrow_type(column) for _, column in rows.loc[:, column_index(names)].items())


def as_values(column: pd.Series, summary: ColumnSummary) -> np.ndarray:
    """Give a number for each cell, or NaN if it is missing.

    That is a date's days since 1970, a text's length, or a level's place among the known ones. New levels come last.
    """
    if summary.kind == "number":
        column = column if column.dtype.kind in "biuf" else pd.to_numeric(column, errors="coerce")
        values = column.to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)
    if summary.kind == "date":
        return as_numbers(pd.to_datetime(column, errors="coerce", utc=True).dt.tz_localize(None))
    codes, cells = distinct_cells(column)
    if summary.kind == "text":
        numbers = [len(str(cell)) or np.nan for cell in cells]
    else:
        places = {level: place for place, level in enumerate(summary.levels)}
        numbers = [places.get(cell, len(places)) for cell in cells]
    return np.array([*numbers, np.nan])[codes]


def _summarize_column(
    column: pd.Series, groups: np.ndarray | None, n_quantiles: int, as_given: bool
) -> tuple[ColumnSummary, np.ndarray]:
    """Give a column's summary, and its cells as `as_values` has them."""
    kind = {"M": "date", **dict.fromkeys("biuf", "number")}.get(column.dtype.kind, "text")
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    levels: dict[Hashable, int] = {}
    rare_rows = 0
    if is_category or (as_given and kind == "text"):
        levels, rare_rows = _count_levels(column, groups, _LEAST_LEVEL_ROWS if as_given else 1)
        kind = "category" if not as_given or 2 * sum(levels.values()) > column.count() else "text"
    levels = levels if kind == "category" else {}
    summary = ColumnSummary(
        kind, str(column.dtype), len(column), 0, np.zeros(0), (np.nan, np.nan), levels, rare_rows, 1
    )
    values = as_values(column, summary)
    known = np.sort(values[~np.isnan(values)])
    summary = replace(summary, missing=len(values) - len(known))
    if kind != "category" and len(known):
        quantiles = known[(midpoints(n_quantiles) * len(known)).astype(int)]
        summary = replace(summary, quantiles=quantiles, limits=(float(known[0]), float(known[-1])))
    return summary, values


def midpoints(n: int) -> np.ndarray:
    """Give the middles of `n` equal parts of the range from 0 to 1."""
    return (np.arange(n) + 0.5) / n


def _count_levels(column: pd.Series, groups: np.ndarray | None, least_rows: int) -> tuple[dict[Hashable, int], int]:
    """Count the levels that have `least_rows`. Also count the rows whose level has fewer, or is in only one group."""
    codes, cells = distinct_cells(column)
    is_known = codes >= 0
    counts = np.bincount(codes[is_known], minlength=len(cells))
    n_groups = counts if groups is None else pd.Series(groups[is_known]).groupby(codes[is_known]).nunique().to_numpy()
    levels = {cells[i]: int(counts[i]) for i in np.argsort(-counts, kind="stable") if counts[i] >= least_rows}
    # A level of just `least_rows` would be unknown to any one of its rows.
    return levels, int(counts[(n_groups == 1) | (counts <= least_rows)].sum())


def _clustering(values: np.ndarray, groups: np.ndarray) -> float:
    """Give the design effect: how many times the groups multiply the variance of the column's mean rank."""
    ranks = rankdata(values) - (len(values) + 1) / 2
    return max(1.0, float((np.bincount(groups, ranks) ** 2).sum() / ((ranks**2).sum() or 1)))


def _correlated_ranks(numbers: np.ndarray) -> np.ndarray:
    """Rank random sums of all the rows' normal scores. They have the columns' correlations, and are no row."""
    scores = ndtri(rankdata(numbers, axis=0) / (len(numbers) + 1))
    sums = np.random.default_rng(0).normal(size=(MADE_UP_ROWS, len(scores))) @ (scores - scores.mean(axis=0))
    return sums.argsort(axis=0).argsort(axis=0).astype(np.uint8)
