"""Train a fitted search's model again on new rows."""

import time
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from autopipe.base import BaseSearch
from autopipe.engine.budget import Budget
from autopipe.engine.interrupts import InterruptedTwice
from autopipe.messages import recorded_warnings

if TYPE_CHECKING:  # `refit` imports these; see base.py
    from autopipe.data.define import Training
    from autopipe.data.problem import Problem
    from autopipe.engine.context import FitContext
    from autopipe.ensemble.fitting import SearchResult
    from autopipe.steps.frames import Table


class Refittable(BaseSearch):
    """Adds `refit` to a search."""

    def refit(
        self, X: "Table", y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Train the same pipeline on new rows, with no search and no time budget.

        What was estimated out of fold is estimated again: the ensemble's weights, the boosting
        rounds, the threshold, the scores and the intervals. This model stays as it is.

        Parameters
        ----------
        X : table
            All the rows to learn from, spelled as in `fit`. Only the columns in use are needed.
        y, sample_weight, groups
            As for `fit`.

        Returns
        -------
        estimator
            A new fitted model. Its `leaderboard_` has only the members.
        """
        from autopipe.data.define import Training

        check_is_fitted(self)
        try:
            return self._refit(Training(X, y, sample_weight, groups))
        except InterruptedTwice:
            raise KeyboardInterrupt from None

    def _refit(self, training: "Training") -> Self:
        from autopipe.engine.context import FitContext
        from autopipe.engine.history import History
        from autopipe.engine.saving import Saver
        from autopipe.ensemble.retraining import Kept, retrain
        from autopipe.export.code import checkpoint_code

        summary, recipes = self._summary, self._recipes
        if not summary.members:
            raise ValueError("This model ignores X, since no pipeline finished in time. Search again with fit.")
        params = self._resolved_parameters(training.X)._with_values(
            task=self.task_,
            scoring=self._scoring() or summary.metric,
            # A list of splits is of the earlier rows.
            cv=self.cv if isinstance(self.cv, Integral) or hasattr(self.cv, "split") else None,
            max_time_mins=None,
            generations=0,
        )
        params._check_parameters()
        context = FitContext(
            params, Budget(None, time.monotonic()), History(None, None), Saver(None, checkpoint_code), self._tuning
        )
        board = self.leaderboard_.set_index(self.leaderboard_.columns[0])
        sizes = board["operator_count" if "operator_count" in board else "n_features"]
        members = [Kept(each, recipes.rows[each.pipeline][0], int(sizes[each.pipeline])) for each in summary.members]

        with recorded_warnings() as messages:
            problem = self._problem_again(training, params, context)
            recipe = recipes.shared | ({"timeline": problem.timeline} if "timeline" in recipes.shared else {})
            model = self._with_values(_recipes=replace(recipes, shared=recipe))
            has_probabilities = self.task_ == "regression" or hasattr(self, "predict_proba")
            tune = getattr(params, "_tunes_predictions", False) and has_probabilities
            noun = str(board.index.name)
            result = retrain(
                members, model._rebuild, recipe, problem, context, noun=noun, threshold=summary.threshold, tune=tune
            )
        model._store(result, noun)
        model._snapshot, model.warnings_ = None, messages
        model._store_refit(result, self)
        return model

    def _problem_again(self, training: "Training", params: Self, context: "FitContext") -> "Problem":
        """Define the problem on new rows, which are read as the earlier ones were."""
        from autopipe.data.define import define_problem
        from autopipe.data.table import EarlierReading, like_earlier_table
        from autopipe.inspection.parts import reader_of

        earlier = EarlierReading(reader_of(self.fitted_pipeline_), self._recipes.clock, self.column_kinds_)
        preprocessor: BaseEstimator | None = getattr(params, "preprocessor", None)
        problem = define_problem(
            training._replace(X=like_earlier_table(training.X, earlier)),
            params,
            seed=context.seed,
            core_seconds=context.core_seconds,
            preprocessor=preprocessor,
            pooled=bool(getattr(params, "pooled", False)),
            repeat_folds=False,
            earlier=earlier,
        )
        if problem.timeline and self._summary.timeline:
            return replace(problem, timeline=replace(self._summary.timeline, horizon=problem.timeline.horizon))
        return problem

    def _store_refit(self, result: "SearchResult", earlier: Self) -> None:
        """Set the attributes that `_store` does not."""
        raise NotImplementedError
