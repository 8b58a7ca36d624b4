"""A scikit-learn selector that evolves a column mask around one model."""

from collections.abc import Collection, Hashable
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from autopipe.base import BaseSearch, collector_paused
from autopipe.feature_selection.parameters import SelectorParameters
from autopipe.parameters import SearchParameters, with_parameters_of
from autopipe.records import FitPlan
from autopipe.refitting import Refittable

if TYPE_CHECKING:  # `fit` imports these; see base.py
    from autopipe.data.define import Training
    from autopipe.engine.context import FitContext
    from autopipe.ensemble.fitting import SearchResult
    from autopipe.steps.frames import Table


@with_parameters_of(SelectorParameters, SearchParameters, BaseSearch)
@dataclass(kw_only=True, eq=False, repr=False)
class GeneticSelector(SelectorMixin, SelectorParameters, Refittable):
    """Find the fewest columns that serve one model, with a genetic algorithm.

    It takes a raw table, where a category or a date is one column. By default it stops
    when it has converged. It also predicts, with the model refitted on those columns.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    support_ : ndarray of bool
        Which of X's columns were chosen.
    selected_columns_ : list
        Their names.
    n_features_ : int
        How many they are.
    best_score_ : float
        Their score on the folds, which is optimistic. `holdout` gives an honest one.
    estimator_ : estimator
        The model, refitted on what `transform` gives. If the table needed encoding, it
        is a pipeline that does that first.
    history_ : DataFrame
        A row for each generation: `min`, `mean`, `max` and `std` of the scores,
        `best_mask`, its `n_features`, and its `gain` over the last.
    scores_by_size_ : DataFrame
        The best score and mask at each size.
    column_frequency_ : Series
        For each column, the share of all generations' masks that held it.
    {attributes}

    See Also
    --------
    AutoPipe : Evolves the whole pipeline.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from autopipe import GeneticSelector
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = GeneticSelector(Ridge(alpha=0.1), max_features=2, random_state=0).fit(X, y)
    >>> selector.selected_columns_
    ['bmi', 's5']
    """

    def transform(self, X: "Table") -> "Table":
        """Keep the chosen columns, with their values as they are.

        Parameters
        ----------
        X : table
            Columns are matched by name, and only the chosen ones are needed.

        Returns
        -------
        ndarray, sparse matrix or DataFrame
            A DataFrame if `set_output` asks for one.
        """
        from autopipe.private_apis import transform_output

        check_is_fitted(self)
        if sparse.issparse(X) or self._reader is None:
            return self._mask.transform(X)
        table = self._reader.table(X)
        return table.to_numpy() if transform_output(self) == "default" else table

    def fit_transform(
        self, X: "Table", y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> "Table":
        """Search, and keep the chosen columns of X. See `fit` and `transform`."""
        return self.fit(X, y, sample_weight, groups).transform(X)

    def _search(self, training: "Training", params: "GeneticSelector", context: "FitContext") -> None:
        with collector_paused():
            from autopipe.feature_selection.search import MaskSearch

        result, selection = MaskSearch(training, params, context).run()
        self._store(result, "mask")
        self.support_ = selection.support
        self.selected_columns_ = selection.columns
        self.n_features_ = len(selection.columns)
        self.best_score_ = self.optimistic_score_
        self.estimator_ = selection.estimator
        self.history_ = selection.history
        self.scores_by_size_ = selection.scores_by_size
        self.column_frequency_ = selection.frequency
        self._reader = selection.reader
        self._mask = selection.mask

    def _store_refit(self, result: "SearchResult", earlier: "GeneticSelector") -> None:
        from autopipe.feature_selection.results import behind_transform

        for name in (
            "support_",
            "selected_columns_",
            "n_features_",
            "history_",
            "scores_by_size_",
            "column_frequency_",
        ):
            setattr(self, name, copy(getattr(earlier, name)))
        self.best_score_ = self.optimistic_score_
        was_bare = not isinstance(earlier.estimator_, Pipeline) or isinstance(self.estimator, Pipeline)
        are_plain_numbers = was_bare and set(self.selected_columns_).isdisjoint(result.problem.converted)
        self.estimator_ = behind_transform(self.fitted_pipeline_, self.selected_columns_, are_plain_numbers)

    def _rebuild(self, serialized: object, plan: FitPlan) -> tuple[Pipeline, Collection[Hashable]]:
        from autopipe.feature_selection.builder import rebuild_mask

        return rebuild_mask(self._recipes.shared, str(serialized), plan)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def _will_have(self, method: str) -> bool:
        is_named = self.estimator is None or isinstance(self.estimator, str)
        return super()._will_have(method) if is_named else hasattr(self.estimator, method)

    def _tagged_task(self) -> str | None:
        # Scorers ask, so that it can be cross-validated as a model too.
        model = getattr(self, "fitted_pipeline_", self.estimator)
        if not hasattr(model, "__sklearn_tags__") or isinstance(model, type):
            return self.task
        if is_classifier(model):
            return "classification"
        return "regression" if is_regressor(model) else self.task

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
