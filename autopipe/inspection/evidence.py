"""Work out what it takes to judge and explain a model, from the training rows that an unsaved model still holds.

None of it is done in `fit`, where it would count against the budget. Each part is worked out on first use, and
all of them when the model is saved: a pickle holds the plain `Evidence` record in place of this object.
"""

from collections.abc import Mapping
from dataclasses import fields
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from autopipe.data.holdout import independent_units
from autopipe.data.problem import Problem
from autopipe.inspection.predictor import Predictor, Rows, cells_per_row
from autopipe.messages import describe_error
from autopipe.records import HOLDOUT, Calibration, Evidence, Scored, TableSummary
from autopipe.steps.base import take
from autopipe.steps.frames import as_frame, column_index
from autopipe.steps.reading import ReadAsGiven
from autopipe.steps.sampling import random_rows

_SUMMARIZED_ROWS = 50_000
_SCORED_ROWS = 20_000
_LEAST_ROWS = 200
_MOST_CELLS = 5_000_000  # in a sample of the table
_SAVED_PREDICTIONS = 2_000_000  # numbers


class LiveEvidence:
    """Has the attributes of `Evidence`. `predictions` are the final model's for each split's validation rows."""

    def __init__(self, problem: Problem, pipeline: Pipeline, predictions: Mapping[int, np.ndarray]) -> None:
        self.problem = problem
        self.predictions = predictions
        self._pipeline = pipeline

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self._pipeline)

    def rows(self, positions: np.ndarray) -> Rows:
        """Give some training rows as the final model's reader gives them."""
        rows = take(self.problem.X, positions)
        if self.predictor.is_sparse:
            return rows
        if isinstance(rows, np.ndarray):
            rows = as_frame(rows).set_axis(self.predictor.all_columns, axis=1)
        return rows.loc[:, column_index(self.predictor.columns)].reset_index(drop=True)

    def given_positions(self, positions: np.ndarray) -> np.ndarray:
        """Give the positions that rows had in the user's X, before any sort by time."""
        return positions if self.problem.order is None else self.problem.order[positions]

    def affordable_rows(self, at_most: int) -> int:
        """Limit the size of a sample, if the table is wide."""
        width = cells_per_row(self.problem.X) if self.predictor.is_sparse else len(self.predictor.columns)
        return min(at_most, max(_LEAST_ROWS, _MOST_CELLS // width))

    @cached_property
    def table(self) -> TableSummary:
        from autopipe.inspection.summaries import summarize

        problem = self.problem
        sample = random_rows(len(problem.y), self.affordable_rows(_SUMMARIZED_ROWS))
        as_given = isinstance(self.predictor.reader, ReadAsGiven)
        return summarize(self.rows(sample), take(problem.groups, sample), as_given=as_given)

    @cached_property
    def baseline(self) -> np.ndarray:
        return self.problem.task.baseline_prediction(self.problem.y_true, self.problem.weights)

    @cached_property
    def scored(self) -> Scored | None:
        problem = self.problem
        if (found := self._on_holdout() or self._out_of_fold()) is None:
            return None
        rows, predictions = found
        sample = random_rows(len(rows), min(_SCORED_ROWS, _SAVED_PREDICTIONS // predictions.shape[1]))
        y_true, weights = problem.y_true_and_weights(rows[sample])
        units = independent_units(rows[sample], problem.groups, problem.is_ordered)
        return Scored(y_true, predictions[sample], weights, units)

    @cached_property
    def oof(self) -> tuple[np.ndarray, np.ndarray] | None:
        return self._in_given_order(self._out_of_fold())

    @cached_property
    def holdout(self) -> tuple[np.ndarray, np.ndarray] | None:
        return self._in_given_order(self._on_holdout())

    @cached_property
    def calibration(self) -> Calibration | None:
        from autopipe.inspection.calibration import calibrate

        return None if self.problem.task.has_classes or not self.predictions else calibrate(self)

    @cached_property
    def importances(self) -> pd.Series | str:
        from autopipe.inspection.importance import importances_by_loss

        try:
            return importances_by_loss(self)
        except Exception as error:  # it trains the user's models, and their failure must not stop a save
            return describe_error(error)

    def _out_of_fold(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Give the rows that any fold validated, each with the first such fold's prediction."""
        splits = [split for split in self.predictions if split != HOLDOUT]
        if not splits:
            return None
        rows, first = np.unique(np.concatenate([self.problem.split(split)[1] for split in splits]), return_index=True)
        return rows, np.concatenate([self.predictions[split] for split in splits])[first]

    def _on_holdout(self) -> tuple[np.ndarray, np.ndarray] | None:
        return (self.problem.split(HOLDOUT)[1], self.predictions[HOLDOUT]) if HOLDOUT in self.predictions else None

    def _in_given_order(self, found: tuple[np.ndarray, np.ndarray] | None) -> tuple[np.ndarray, np.ndarray] | None:
        if found is None:
            return None
        rows = self.given_positions(found[0])
        return np.sort(rows), found[1][np.argsort(rows)]

    def __reduce__(self) -> tuple[type[Evidence], tuple[object, ...]]:
        values = {field.name: getattr(self, field.name) for field in fields(Evidence)}
        for name in ("oof", "holdout"):
            if values[name] is not None and values[name][1].size > _SAVED_PREDICTIONS:
                values[name] = "was too large to be saved with the model. Read it before saving."
        return Evidence, tuple(values.values())
