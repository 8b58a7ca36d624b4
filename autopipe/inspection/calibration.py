"""Learn how large a regression's errors are, from its predictions for rows that it did not train on.

A small booster predicts the size of each error. The errors are divided by sizes that were predicted without
them, which makes them the scores of normalized conformal prediction.
"""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import lightgbm
import numpy as np
import pandas as pd

from autopipe.data.holdout import independent_units
from autopipe.inspection.intervals import size_features
from autopipe.inspection.predictor import Rows
from autopipe.inspection.screening import strengths
from autopipe.records import Calibration, Growth
from autopipe.steps.history import as_numbers
from autopipe.steps.keys import row_keys
from autopipe.steps.sampling import random_rows

if TYPE_CHECKING:
    from autopipe.inspection.evidence import LiveEvidence

_MOST_ROWS = 10_000
_MOST_COLUMNS = 30
_LEAST_ROWS = 60  # to learn sizes from
_LEAST_SKEWED_UNITS = 500  # with fewer, one quantile is steadier than two
_FOLDS = 4
_STRETCHES = 6
_MOST_ROUNDS = 150
_FLOOR = 0.02  # of the mean error, so that an exact prediction has a logarithm


def calibrate(evidence: "LiveEvidence") -> Calibration:
    """Calibrate on every split. A row that several validate counts in each, since they look differently far ahead."""
    problem = evidence.problem
    splits = [problem.split(split) for split in evidence.predictions]
    positions = np.concatenate([test for _, test in splits])
    last_trained = np.concatenate([np.full(len(test), train.max()) for train, test in splits])
    predictions = np.concatenate(list(evidence.predictions.values()))[:, 0]

    kept = np.flatnonzero(problem.y_true_and_weights(positions)[1] > 0)
    kept = kept[random_rows(len(kept), evidence.affordable_rows(_MOST_ROWS))]
    positions, last_trained, predictions = positions[kept], last_trained[kept], predictions[kept]
    y_true, weights = problem.y_true_and_weights(positions)
    errors = y_true - predictions
    distinct, places = np.unique(positions, return_inverse=True)
    units = independent_units(distinct, problem.groups, problem.is_ordered)[places]

    rows, growth = evidence.rows(positions), None
    time_column = problem.timeline and problem.timeline.time_column
    if time_column is not None and time_column in evidence.table.columns:
        times = as_numbers(problem.X[time_column])
        leads = times[positions] - times[last_trained]
        growth = _growth(time_column, float(times[-1]), leads, np.abs(errors))
        errors = errors if growth is None else errors / growth.factors(leads)
    columns = () if evidence.predictor.is_sparse else _likely_columns(rows, predictions, time_column)
    features = size_features(evidence.table, rows, predictions, columns)
    if problem.timeline and (entities := problem.timeline.entities) and set(entities) <= set(evidence.table.columns):
        # An entity's forecast errs alike all through one fold, which says little about its next forecast.
        units = pd.factorize(row_keys(rows, entities))[0]
    size_model, sizes = _learn_sizes(features, np.abs(errors), weights, units)

    n_units = len(distinct) if problem.is_ordered else int(units.max()) + 1
    # In time, a stretch of errors on one side says little about the side of the next.
    is_symmetric = problem.is_ordered or n_units < _LEAST_SKEWED_UNITS
    return Calibration(errors / sizes, weights, n_units, is_symmetric, columns, size_model, growth)


def _growth(time_column: Hashable, last_time: float, leads: np.ndarray, errors: np.ndarray) -> Growth | None:
    """Fit a power law to the mean error in stretches of the lead. Unlike a booster, it goes on beyond them."""
    ahead = pd.DataFrame({"lead": leads, "error": errors})[leads > 0]
    if not ahead["error"].any():
        return None
    stretches = (ahead["lead"].rank(method="min") - 1) * _STRETCHES // len(ahead)
    means = ahead.groupby(stretches).mean()
    power = 0.5  # that of a random walk, if there is only one lead to judge by
    if len(means) > 1:
        power = np.polyfit(np.log(means["lead"]), np.log(means["error"] + _FLOOR * errors.mean()), 1)[0]
    return Growth(time_column, last_time, float(means["lead"].min()), float(np.clip(power, 0, 1)))


def _likely_columns(rows: Rows, predictions: np.ndarray, time_column: Hashable) -> tuple[Hashable, ...]:
    """Choose the columns that the predictions follow most. New rows are later than all of the time column's values."""
    order = np.argsort(-strengths(rows, predictions[:, None]), kind="stable")[:_MOST_COLUMNS]
    return tuple(name for name in rows.columns[np.sort(order)].tolist() if name != time_column)


def _learn_sizes(
    features: np.ndarray, errors: np.ndarray, weights: np.ndarray, units: np.ndarray
) -> tuple[lightgbm.Booster | None, np.ndarray]:
    """Give a model of the errors' relative size, and its cross-validated predictions. None if it does not help."""
    if len(errors) < _LEAST_ROWS or units.max() + 1 < _FOLDS or not errors.any():
        return None, np.ones(len(errors))
    params = {
        "objective": "gamma",  # sizes multiply, and the largest do not drown the rest
        "learning_rate": 0.08,
        "num_leaves": int(np.clip(len(errors) // 300, 3, 16)),
        "min_data_in_leaf": int(np.clip(len(errors) // 50, 15, 100)),
        "feature_fraction_bynode": 0.6,
        "extra_trees": True,
        "max_bin": 63,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "seed": 0,
        "verbose": -1,
    }
    target = errors / errors.mean() + _FLOOR
    data = lightgbm.Dataset(features, target, weight=weights, params=params, free_raw_data=False)
    fold_of = np.random.default_rng(0).permutation(units.max() + 1)[units] % _FOLDS
    folds = [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(_FOLDS)]
    stop = lightgbm.early_stopping(10, verbose=False)
    boosters = lightgbm.cv(params, data, _MOST_ROUNDS, folds, callbacks=[stop], return_cvbooster=True)["cvbooster"]
    assert isinstance(boosters, lightgbm.CVBooster)

    sizes = np.ones(len(errors))
    for (_, test), booster in zip(folds, boosters.boosters, strict=True):
        sizes[test] = booster.predict(features[test], num_iteration=boosters.best_iteration, num_threads=1)
    # The gain in likelihood over one size for all must be clear of its noise.
    gains = pd.Series(np.log(target.mean() / sizes) + target / target.mean() - target / sizes).groupby(units).sum()
    if gains.mean() <= gains.sem():
        return None, np.ones(len(errors))
    rounds = boosters.best_iteration if boosters.best_iteration > 0 else _MOST_ROUNDS
    return lightgbm.train(params, data, rounds), sizes
