"""A scikit-learn selector that evolves a column mask around one model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import is_classifier, is_regressor
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from autopipe.base import BaseSearch
from autopipe.records import TaskName


@dataclass(kw_only=True, eq=False, repr=False)
class GeneticSelector(SelectorMixin, BaseSearch):
    """Find the fewest columns that serve `estimator`. By default it stops when it has converged.

    docs/selector.md lists the parameters and the fitted attributes.
    """

    estimator: Any = field(default=None, kw_only=False)
    task: TaskName | None = None
    pooled: bool = False
    guided: bool = True
    min_features: int = 1
    max_features: int | None = None
    always_keep: Any = None
    initial_size: tuple[int, int] | None = None
    selection: str = "tournament"
    tournament_size: int = 3
    crossover: str = "uniform"
    crossover_rate: float = 0.5
    mutation_rate: float = 0.9
    bit_flip_rate: float | None = None
    elitism: int = 1
    tol: float | None = None

    def transform(self, X: Any) -> Any:
        """The chosen columns, with their values as they are. They are matched by name, and no others are needed."""
        check_is_fitted(self)
        if sparse.issparse(X) or self._reader is None:
            return self._mask.transform(X)
        table = self._reader.table(X)
        wanted = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        return table.to_numpy() if wanted == "default" else table

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Any:
        return self.fit(X, y, sample_weight, groups).transform(X)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def _keep(self, result: Any) -> None:
        from autopipe.feature_selection.results import mask_findings

        super()._keep(result)
        found = mask_findings(result)
        self.support_ = found.support
        self.selected_columns_ = found.columns
        self.n_features_ = len(found.columns)
        self.best_score_ = self.optimistic_score_
        self.estimator_ = found.estimator
        self.history_ = found.history
        self.scores_by_size_ = found.scores_by_size
        self.column_frequency_ = found.frequency
        self._reader, self._mask = found.reader, found.mask

    def _optimizer(self) -> Any:
        from autopipe.feature_selection.search import MaskOptimizer

        return MaskOptimizer

    def _given_task(self) -> TaskName | None:
        return self.task

    def _will_have(self, method: str) -> bool:
        is_named = self.estimator is None or isinstance(self.estimator, str)
        return super()._will_have(method) if is_named else hasattr(self.estimator, method)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        # Scorers ask, so that it can be cross-validated as a model too.
        model = getattr(self, "fitted_pipeline_", self.estimator)
        if (
            hasattr(model, "__sklearn_tags__")
            and not isinstance(model, type)
            and (is_classifier(model) or is_regressor(model))
        ):
            self._tag_task(tags, "classification" if is_classifier(model) else "regression")
        else:
            self._tag_task(tags, self.task)
        return tags
