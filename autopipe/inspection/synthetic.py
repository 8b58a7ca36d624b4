"""Make up plausible rows from the summaries that a model keeps of its training table."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from autopipe.inspection.fitted_search import FittedSearch, Unavailable, evidence_of
from autopipe.inspection.predictor import Predictor
from autopipe.inspection.summaries import MADE_UP_ROWS, midpoints
from autopipe.messages import describe_error
from autopipe.records import ColumnSummary, TableSummary
from autopipe.steps.frames import column_index
from autopipe.steps.reading import ReadAsGiven


def synthetic_rows(model: FittedSearch, n: int) -> pd.DataFrame:
    """Make up `n` rows that the model can predict, the same on each call.

    Each column follows its training values, missing ones included, and the columns' ranks are correlated as they
    were. Text is empty, since none is kept. Columns that the model does not use are NaN, or zero for a sparse matrix.
    """
    predictor = Predictor(model.fitted_pipeline_)
    rows = made_up_rows(evidence_of(model, "synthetic_rows").table, n)
    table = rows.reindex(columns=column_index(predictor.all_columns), fill_value=0.0 if predictor.is_sparse else np.nan)
    return table.set_axis(predictor.all_columns, axis=1)


def typical_rows(model: FittedSearch, n: int, name: str) -> pd.DataFrame:
    """Make up rows for the method `name`, and check that a preprocessor of the user's takes them."""
    rows, predictor = made_up_rows(evidence_of(model, name).table, n), Predictor(model.fitted_pipeline_)
    if isinstance(predictor.reader, ReadAsGiven):
        try:
            predictor(rows)
        except Exception as error:
            raise Unavailable(
                f"{name} needs made-up rows, in which a column of ever different strings is empty, and your own "
                f"steps refuse those. Convert such a column before fit. {describe_error(error)}"
            ) from error
    return rows


def made_up_rows(table: TableSummary, n: int) -> pd.DataFrame:
    """Make rows as the model's reader gives them. Each column takes `n` evenly spaced quantiles, once each."""
    ranks = table.ranks[np.arange(n) % MADE_UP_ROWS].astype(float)
    if n > MADE_UP_ROWS:  # the ranks are used again, and this parts the repeats
        ranks += np.random.default_rng(0).normal(0, 4, ranks.shape)
    return rows_at(table.columns, midpoints(n)[ranks.argsort(axis=0).argsort(axis=0)])


def rows_at(columns: Mapping[Hashable, ColumnSummary], shares: np.ndarray) -> pd.DataFrame:
    """Make a table from each cell's place in its column's distribution, from 0 to 1. Missing values come first."""
    cells = {position: _cells_at(summary, shares[:, position]) for position, summary in enumerate(columns.values())}
    return pd.DataFrame(cells).set_axis(column_index(columns), axis=1)


def as_cells(values: np.ndarray, summary: ColumnSummary) -> pd.Series | np.ndarray:
    """Turn numbers back into a column, as the reverse of `as_values`. Text is empty."""
    if summary.dtype == "float64":
        return values
    if summary.kind == "text":
        return pd.Series([""] * len(values), dtype=object)
    if summary.kind == "date":
        dates = pd.Series(pd.to_datetime(np.round(values * 86_400), unit="s").as_unit("us"))
        zone = getattr(pd.api.types.pandas_dtype(summary.dtype), "tz", None)
        return dates.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else dates
    if summary.kind == "category":
        levels = np.array([*summary.levels, np.nan, None], dtype=object)
        return pd.Series(levels[np.nan_to_num(values, nan=len(summary.levels)).astype(int)]).astype(summary.dtype)
    return pd.Series(values).astype(summary.dtype)


def _cells_at(summary: ColumnSummary, shares: np.ndarray) -> pd.Series | np.ndarray:
    missing = summary.missing / summary.rows
    is_known = shares >= missing
    among_known = (shares[is_known] - missing) / (1 - missing or 1)
    values = np.full(len(shares), np.nan)
    if summary.levels:
        ends = np.cumsum(list(summary.levels.values()))
        values[is_known] = np.searchsorted(ends, among_known * ends[-1])
    else:
        values[is_known] = summary.quantiles[(among_known * len(summary.quantiles)).astype(int)]
    return as_cells(values, summary)
