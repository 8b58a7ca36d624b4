"""Put conformal intervals around a regression's predictions. `calibration.py` learns what they are made from."""

from collections.abc import Hashable, Sequence
from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import ndtri

from autopipe.inspection.fitted_search import FittedSearch, evidence_of
from autopipe.inspection.predictor import Predictor, Rows, index_of
from autopipe.inspection.summaries import as_values, columns_of
from autopipe.messages import warn
from autopipe.records import Calibration, TableSummary
from autopipe.steps.frames import Table
from autopipe.steps.history import as_numbers
from autopipe.steps.quantiles import weighted_quantile


def interval_table(model: FittedSearch, X: Table, coverage: float) -> pd.DataFrame:
    """Give each row's lower and upper end."""
    if model._summary.task != "regression":
        raise ValueError("predict_interval needs a regression. For classes, predict_proba says how sure the model is.")
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise ValueError(f"coverage must be between 0 and 1, such as 0.9; got {coverage!r}.")
    evidence = evidence_of(model, "predict_interval")
    if (calibration := evidence.calibration) is None:
        raise ValueError("The search was cut short, and kept no errors to calibrate on. Try a larger max_time_mins.")

    predictor = Predictor(model.fitted_pipeline_)
    rows = predictor.read(X)
    predictions = predictor(rows)
    sizes = np.ones(len(predictions))
    if calibration.size_model is not None:
        features = size_features(evidence.table, rows, predictions[:, 0], calibration.columns)
        sizes = calibration.size_model.predict(features, num_threads=1)
    if (growth := calibration.growth) is not None:
        sizes = sizes * growth.factors(as_numbers(rows[growth.time_column]) - growth.last_time)
    reaches = np.outer(sizes, score_range(calibration, coverage))
    summary = model._summary
    if summary.timeline or not summary.grouped:  # or else the errors were measured on new groups already
        doubts = ndtri((1 + coverage) / 2) * _spread_over_levels(predictor, rows)
        reaches = np.where(doubts[:, None] > 0, np.hypot(reaches, doubts[:, None]) * [-1, 1], reaches)
    ends = predictions + reaches
    ends = np.clip(ends, *(summary.target_range or (-np.inf, np.inf)))
    return pd.DataFrame(ends, index_of(X), ["lower", "upper"])


def _spread_over_levels(predictor: Predictor, rows: Rows) -> np.ndarray:
    """Give the standard deviation of each row's prediction over the known levels, in the columns where it is new."""
    variances = np.zeros(rows.shape[0])
    for name, levels in getattr(predictor.reader, "levels_", {}).items():
        if levels.stand_ins and (is_new := levels.are_new(rows[name].array)).any():
            copies, predictions = rows[is_new], {}
            for level in set(levels.stand_ins):
                copies.isetitem(rows.columns.get_loc(name), pd.Categorical([level or None] * len(copies)))
                predictions[level] = predictor(copies)[:, 0]
            variances[is_new] += np.var([predictions[level] for level in levels.stand_ins], axis=0)
    return np.sqrt(variances)


def score_range(calibration: Calibration, coverage: float) -> tuple[float, float]:
    """Give the scores between which a new row's falls that often, allowing for how few there are to tell by."""
    scores, weights, n_units = calibration.scores, calibration.weights, calibration.n_units
    if coverage > n_units / (n_units + 1):
        warn(
            f"{n_units:,} independent validation rows or groups are too few for coverage={coverage}. The intervals "
            f"reach the largest error that was seen, which covers about {n_units / (n_units + 1):.1%}."
        )

    def upper(values: np.ndarray, share: float) -> float:
        return weighted_quantile(values, min(1.0, share * (n_units + 1) / n_units), weights)

    if calibration.is_symmetric:
        reach = upper(np.abs(scores), coverage)
        return -reach, reach
    return -upper(-scores, (1 + coverage) / 2), upper(scores, (1 + coverage) / 2)


def size_features(table: TableSummary, rows: Rows, predictions: np.ndarray, columns: Sequence[Hashable]) -> np.ndarray:
    """Give what an error's size may depend on: the prediction and some columns."""
    named = zip(columns, columns_of(rows, columns), strict=True)
    return np.column_stack([predictions, *(as_values(column, table.columns[name]) for name, column in named)])
