"""Trace how the prediction follows one column, while the others stay as they are."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import sparse

from autopipe.inspection.fitted_search import FittedSearch, evidence_of
from autopipe.inspection.predictor import Predictor
from autopipe.inspection.summaries import midpoints
from autopipe.inspection.synthetic import as_cells, typical_rows
from autopipe.messages import did_you_mean

_ROWS = 40
_POINTS = 24
_MOST_LEVELS = 12


def effect(model: FittedSearch, column: Hashable) -> tuple[pd.Series, np.ndarray]:
    """Give some values of the column, and the predictions of made-up rows at each: values by rows by outputs."""
    table, predictor = evidence_of(model, "plot_effect").table, Predictor(model.fitted_pipeline_)
    if column not in table.columns:
        if column in predictor.all_columns:
            raise ValueError(f"The model does not use the column {column!r}, or it was nearly always zero.")
        raise ValueError(f"{column!r} is not a column of X.{did_you_mean(column, table.columns)}")
    summary = table.columns[column]
    if summary.kind == "text" or summary.missing == summary.rows:
        raise ValueError(f"The column {column!r} is text or empty, and so has no values to plot an effect along.")

    if summary.kind == "category":
        points = np.arange(min(len(summary.levels), _MOST_LEVELS), dtype=float)
    else:
        points = np.unique(summary.quantiles[(midpoints(_POINTS) * len(summary.quantiles)).astype(int)])
        points = points if len(points) > 2 else np.unique(summary.limits)
    values = pd.Series(as_cells(points, summary))
    rows = typical_rows(model, _ROWS, "plot_effect")
    rows = rows.iloc[np.tile(np.arange(_ROWS), len(values))].reset_index(drop=True)
    rows.isetitem(rows.columns.get_loc(column), values.repeat(_ROWS).reset_index(drop=True))
    if predictor.is_sparse:
        cells = sparse.coo_matrix(rows.to_numpy())
        places = cells.row, np.array(list(table.columns))[cells.col]
        rows = sparse.csr_matrix((cells.data, places), (len(rows), len(predictor.columns)))
    return values, predictor(rows).reshape(len(values), _ROWS, -1)
