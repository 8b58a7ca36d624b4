"""Permutation importance of the user's columns."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.utils import gen_batches

from autopipe.data.define import Training
from autopipe.ensemble.assembly import fit_behind_reader
from autopipe.inspection.fitted_search import FittedSearch, Unavailable, evidence_of
from autopipe.inspection.predictor import Predictor, Rows, batch_size, cells_per_row, mixed
from autopipe.inspection.screening import column_groups, shared_out
from autopipe.messages import quietly
from autopipe.records import HOLDOUT
from autopipe.steps.base import take
from autopipe.steps.frames import Table
from autopipe.steps.sampling import random_rows, sample_rows

if TYPE_CHECKING:
    from autopipe.inspection.evidence import LiveEvidence

_TRAINING_ROWS = 20_000
_ENOUGH_ROWS = 250  # to validate on; a small table needs several folds for so many
_MOST_SPLITS = 3
_PREDICTED_ROWS = 16_000  # in all
_PREDICTED_CELLS = 20_000_000
_LEAST_ROWS = 100  # for each column
_MOST_ROWS = 2000
_MOST_REPEATS = 4


def importances_by_loss(evidence: "LiveEvidence") -> pd.Series:
    """Give columns' shares of the loss that shuffling adds, by their positions among those that the model reads.

    The final model has seen every row, so a copy of it is trained without the holdout or a fold's validation rows.
    """
    problem, loss = evidence.problem, evidence.problem.task.loss
    splits = [*([HOLDOUT] if problem.holdout else []), *range(len(problem.folds))]
    sizes = np.cumsum([len(problem.split(split)[1]) for split in splits])
    splits = splits[: min(_MOST_SPLITS, int(np.searchsorted(sizes, _ENOUGH_ROWS)) + 1)]

    sample = evidence.rows(random_rows(len(problem.y), evidence.affordable_rows(_MOST_ROWS)))
    group_of = _groups(evidence.predictor, sample)
    n_rows = _rows_for_each_group(sample, group_of) // len(splits)
    rises, all_weights, shuffled_columns = [], [], []
    for split in splits:
        train, test = problem.split(split)
        twin = _trained_on(train, evidence)
        test = test[random_rows(len(test), n_rows)]
        rows, (y_true, weights) = evidence.rows(test), problem.y_true_and_weights(test)

        def losses(predictions: np.ndarray, y_true: np.ndarray = y_true, twin: Predictor = twin) -> np.ndarray:
            if problem.task.classes is not None:  # the training rows may have lacked a class
                predictions = predictions @ (twin.pipeline.classes_[:, None] == problem.task.classes)
            return loss.per_row(loss.link(predictions).T, y_true)

        repeats = range(min(_MOST_REPEATS, n_rows // len(test)))
        shuffled = [[losses(each) for each in _shuffled(twin, rows, group_of, seed)] for seed in repeats]
        rises.append(np.mean(shuffled, axis=0) - losses(twin(rows)))
        all_weights.append(weights)
        shuffled_columns.append(rows.indices if sparse.issparse(rows) else np.arange(rows.shape[1]))

    positions = np.unique(np.concatenate(shuffled_columns))
    shares = shared_out(_beyond_chance(np.hstack(rises), np.concatenate(all_weights)), group_of[positions])
    return pd.Series(shares / (shares.sum() or 1), positions)


def feature_importances(model: FittedSearch) -> pd.Series:
    """Give the importances that a model keeps, for all of X's columns."""
    importances = evidence_of(model, "feature_importances_").importances
    if isinstance(importances, str):
        raise Unavailable(f"Feature importances could not be measured on a copy of the model. {importances}")
    predictor = Predictor(model.fitted_pipeline_)
    shares = np.zeros(len(predictor.columns))
    shares[importances.index] = importances
    return pd.Series(predictor.for_every_column(shares), predictor.all_columns, name="importance")


def importances_by_prediction(predictor: Predictor, X: Table) -> pd.Series:
    """Measure how far shuffling each column moves the predictions, as a share of what shuffling whole rows does."""
    rows = predictor.read(X)
    rows = take(rows, random_rows(rows.shape[0], 2 * _LEAST_ROWS))
    group_of = _groups(predictor, rows)
    before = predictor(rows)
    changes = np.array([np.abs(after - before).mean() for after in _shuffled(predictor, rows, group_of, 0)])
    whole_rows = np.abs(before[_partners(len(before), 0)] - before).mean()
    return pd.Series(
        predictor.for_every_column(shared_out(changes, group_of)) / (whole_rows or 1), predictor.all_columns
    )


def _trained_on(train: np.ndarray, evidence: "LiveEvidence") -> Predictor:
    """Train a copy of the final model on these rows, or on a sample of very many."""
    problem, pipeline = evidence.problem, evidence.predictor.pipeline
    n_rows = evidence.affordable_rows(_TRAINING_ROWS)
    train = train[sample_rows(problem.y[train], n_rows, ordered=problem.is_ordered, classify=problem.task.has_classes)]
    with quietly(), config_context(transform_output="default"):
        X = pipeline[0].transform(evidence.rows(train))
        training = Training(X, problem.y[train], take(problem.weights, train), take(problem.groups, train))
        return Predictor(fit_behind_reader(pipeline, training))


def _groups(predictor: Predictor, rows: Rows) -> np.ndarray:
    """Shuffle as many columns by themselves as is cheap."""
    affordable = min(_PREDICTED_ROWS, _PREDICTED_CELLS // cells_per_row(rows)) // _LEAST_ROWS
    return column_groups(predictor, rows, max(20, affordable))


def _rows_for_each_group(rows: Rows, group_of: np.ndarray) -> int:
    affordable = min(_PREDICTED_ROWS, _PREDICTED_CELLS // cells_per_row(rows)) // (group_of.max() + 1)
    return int(np.clip(affordable, _LEAST_ROWS, _MOST_ROWS))


def _shuffled(predictor: Predictor, rows: Rows, group_of: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """Yield the predictions with each group of columns shuffled in turn."""
    n_rows, n_groups = rows.shape[0], group_of.max() + 1
    partners = _partners(n_rows, seed)
    for batch in gen_batches(n_groups, max(1, batch_size(rows) // n_rows)):
        groups = np.arange(n_groups)[batch]
        is_kept = np.repeat(groups, n_rows)[:, None] != np.arange(n_groups)
        copies = mixed(rows, np.tile(np.arange(n_rows), len(groups)), np.tile(partners, len(groups)), is_kept, group_of)
        yield from np.split(predictor(copies), len(groups))


def _partners(n_rows: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(n_rows)


def _beyond_chance(rises: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average each group's rises over the rows. A mean that is within its standard error of zero counts as zero."""
    weights = weights / weights.sum()
    means = rises @ weights
    errors = np.sqrt((rises - means[:, None]) ** 2 @ weights**2)
    return np.where(means > errors, means, 0)
