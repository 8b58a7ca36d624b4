"""Build the pipeline that a mask stands for: its columns, their encoding and the one model."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from autopipe.genome import masks
from autopipe.genome.subsets import Subset
from autopipe.records import FitPlan
from autopipe.steps import ColumnMask, RowSample, TableEncoder


@dataclass(frozen=True)
class MaskBuilder:
    model: Any
    encoder: TableEncoder | None
    places: np.ndarray  # each gene's position in the table that the model's pipeline gets
    table_columns: Sequence[Hashable]  # of that table
    given_columns: Sequence[Hashable]  # of the user's; a range for a sparse matrix
    ordered: bool

    def places_of(self, subset: Subset) -> np.ndarray:
        return np.sort(self.places[masks.positions(subset.key)])

    def columns(self, subset: Subset) -> tuple[Hashable, ...]:
        return tuple(self.table_columns[i] for i in self.places_of(subset).tolist())

    def build(self, subset: Subset, plan: FitPlan) -> Pipeline:
        steps = [] if self.encoder is None else [("table_encoder", clone(self.encoder))]
        steps.append(("model", clone(self.model_for(subset))))
        if plan.rows is not None:
            steps = [("model", RowSample(Pipeline(steps), plan.rows, self.ordered))]
        return Pipeline([("column_mask", ColumnMask(self.columns(subset))), *steps])

    def behind_reader(self, pipeline: Pipeline) -> Pipeline:
        """A table's reader picks the columns itself."""
        return pipeline if isinstance(self.given_columns, range) else pipeline[1:]

    def model_for(self, subset: Subset) -> Any:
        """A leading ColumnTransformer is told only of the columns that are left."""
        if not isinstance(self.model, Pipeline) or not isinstance(self.model[0], ColumnTransformer):
            return self.model
        model, kept = clone(self.model), {name: i for i, name in enumerate(self.columns(subset))}
        model[0].transformers = [
            (name, step, self._left(columns, kept)) for name, step, columns in model[0].transformers
        ]
        return model

    def _left(self, columns: Any, kept: dict[Hashable, int]) -> Any:
        if callable(columns):
            return columns
        given = np.fromiter(self.given_columns, object)
        if isinstance(columns, slice) and any(isinstance(end, str) for end in (columns.start, columns.stop)):
            first, last = (None if end is None else list(given).index(end) for end in (columns.start, columns.stop))
            columns = slice(first, None if last is None else last + 1)
        listed = given[columns].tolist() if isinstance(columns, slice) else np.ravel(columns).tolist()
        names = listed if isinstance(columns, slice) or all(isinstance(c, str) for c in listed) else given[listed]
        left = [name if isinstance(name, str) else kept[name] for name in names if name in kept]
        return left[0] if left and isinstance(columns, str | int) else left
