"""Share each prediction out among the user's columns."""

from collections.abc import Hashable
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from autopipe.inspection.fitted_search import FittedSearch
from autopipe.inspection.predictor import Predictor, Rows, index_of
from autopipe.inspection.scored import class_position, predicted_classes
from autopipe.inspection.shapley import shapley_values, sparse_shapley_values
from autopipe.inspection.summaries import MADE_UP_ROWS
from autopipe.inspection.synthetic import typical_rows
from autopipe.steps.frames import Table, as_frame, column_index, has_names

if TYPE_CHECKING:
    import shap

BASE_VALUE = "base_value"

_STEPS = 800  # about how many columns are swapped for each row, in each direction
_REFERENCE_FACTOR = 16
_MOST_CELLS = 200_000_000


class Explanation(pd.DataFrame):
    """A DataFrame of Shapley values, whose last column is the base value."""

    @property
    def _constructor(self) -> type["Explanation"]:
        return Explanation

    def to_shap(self, X: Table | None = None) -> "shap.Explanation":
        """Convert to a `shap.Explanation`, for the plots of the shap package, which must be installed.

        Parameters
        ----------
        X : table or None, default=None
            The rows that were explained. The plots then show their values.

        Returns
        -------
        shap.Explanation
        """
        import shap

        if not str(self.columns[-1]).startswith(BASE_VALUE):
            raise ValueError(f"to_shap needs {BASE_VALUE!r} as the last column.")
        names, data = self.columns[:-1], None
        if X is not None:
            table = as_frame(X)
            if len(table) != len(self):
                raise ValueError(f"X has {len(table)} rows, but {len(self)} were explained.")
            is_by_name = has_names(X) and names.isin(table.columns).any()
            data = (table.reindex(columns=names) if is_by_name else table).to_numpy()
        values = self.to_numpy()
        return shap.Explanation(values[:, :-1], values[:, -1], data, feature_names=list(map(str, names)))


def explain(model: FittedSearch, X: Table, label: Hashable, n_background: int | None) -> Explanation:
    """Give what `Judging.explain` describes."""
    predictor = Predictor(model.fitted_pipeline_)
    rows = predictor.read(X)
    shares, base_values, _ = explain_rows(model, rows, label, n_background)
    name = BASE_VALUE
    while name in predictor.all_columns:
        name += "_"
    values = np.column_stack([shares, base_values])
    return Explanation(values, index_of(X), column_index([*predictor.all_columns, name]), copy=False)


def explain_rows(
    model: FittedSearch, rows: Rows, label: Hashable = None, n_background: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the shares of all X's columns for rows that have been read, their base values, and the explained classes."""
    predictor = Predictor(model.fitted_pipeline_)
    if rows.shape[0] * len(predictor.all_columns) > _MOST_CELLS:
        most = _MOST_CELLS // len(predictor.all_columns)
        raise ValueError(
            f"The shares of {rows.shape[0]:,} rows would be too large a table. Explain {most:,} at a time."
        )
    if n_background is None:
        n_background = 8 if sparse.issparse(rows) else int(np.clip(_STEPS // rows.shape[1], 2, 32))
    elif not isinstance(n_background, Integral) or not 1 <= n_background <= MADE_UP_ROWS:
        raise ValueError(f"n_background must be a whole number from 1 to {MADE_UP_ROWS}; got {n_background!r}.")

    outputs = _outputs(model, predictor, rows, label)
    if sparse.issparse(rows):
        return *sparse_shapley_values(predictor, rows, outputs, n_background), outputs
    n_reference = n_background * min(_REFERENCE_FACTOR, MADE_UP_ROWS // n_background)
    background, reference = (typical_rows(model, n, "explain") for n in (n_background, n_reference))
    shares, base_values = shapley_values(predictor, rows, outputs, background, reference)
    return predictor.for_every_column(shares), base_values, outputs


def _outputs(model: FittedSearch, predictor: Predictor, rows: Rows, label: Hashable) -> np.ndarray:
    """Choose which of its predictions to explain for each row."""
    if label is None and predictor.task.n_outputs > 1:
        return predicted_classes(model, predictor(rows))
    return np.full(rows.shape[0], class_position(model, label))
