"""Build the pipeline that a mask stands for: its columns, their encoding and the one model."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from autopipe.engine.genome import BaseBuilder
from autopipe.execution.evaluator import WorkerCall, worker_call
from autopipe.feature_selection.evaluator import MaskEvaluator
from autopipe.feature_selection.species import Subset
from autopipe.records import FitPlan, Stage, State
from autopipe.space import masks
from autopipe.space.column_lists import for_columns, starts_with_columns
from autopipe.steps import CodedLabels, ColumnMask, RowSample, TableEncoder


@dataclass(frozen=True)
class MaskBuilder(BaseBuilder[Subset]):
    model: BaseEstimator
    encoder: TableEncoder | None
    places: np.ndarray  # each gene's position in the table that the model's pipeline gets
    table_columns: Sequence[Hashable]  # of that table
    given_columns: Sequence[Hashable]  # of the user's; a range for a sparse matrix
    ordered: bool
    evaluator: int = 0

    def columns(self, subset: Subset) -> tuple[Hashable, ...]:
        return tuple(self.table_columns[i] for i in self._places_of(subset).tolist())

    def build(self, subset: Subset, plan: FitPlan) -> Pipeline:
        steps = [] if self.encoder is None else [("table_encoder", clone(self.encoder))]
        steps.append(("model", clone(self._model_for(subset))))
        if plan.rows is not None:
            steps = [("model", RowSample(Pipeline(steps), plan.rows, self.ordered))]
        return Pipeline([("column_mask", ColumnMask(self.columns(subset))), *steps])

    def behind_reader(self, pipeline: Pipeline) -> Pipeline:
        """Drop the mask, since a table's reader picks the columns itself."""
        return pipeline if isinstance(self.given_columns, range) else pipeline[1:]

    def evaluation(self, subset: Subset, stage: Stage, plan: FitPlan, seconds: float | None) -> WorkerCall:
        model, places = self._model_for(subset), self._places_of(subset)
        return worker_call(self.evaluator, MaskEvaluator.evaluate_mask, model, places, stage)

    def _places_of(self, subset: Subset) -> np.ndarray:
        return np.sort(self.places[masks.positions(subset.key)])

    def _model_for(self, subset: Subset) -> BaseEstimator:
        """Give the model, with the column lists of a leading ColumnTransformer narrowed to the subset."""
        is_coded = isinstance(self.model, CodedLabels)
        pipeline = self.model.estimator if is_coded else self.model
        if not starts_with_columns(pipeline):
            return self.model
        narrowed = for_columns(pipeline, self.given_columns, self.columns(subset))
        return CodedLabels(narrowed) if is_coded else narrowed


def rebuild_mask(recipe: State, serialized: str, plan: FitPlan) -> tuple[Pipeline, Collection[Hashable]]:
    """Build a stored mask's pipeline again, as it follows the reader, and find the columns that it uses."""
    builder, subset = MaskBuilder(**recipe), Subset(int(serialized, 16), ())
    return builder.behind_reader(builder.build(subset, plan)), builder.columns(subset)
