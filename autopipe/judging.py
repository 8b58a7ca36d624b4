"""The methods that judge and explain a fitted model. They import what they need; see base.py."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from autopipe.handover import FileName, deliver
from autopipe.records import Diagnostics, Evidence

if TYPE_CHECKING:
    import pandas as pd

    from autopipe.inspection.evidence import LiveEvidence
    from autopipe.inspection.explanation import Explanation
    from autopipe.inspection.fitted_search import FittedSearch
    from autopipe.inspection.terms import AdditiveModel
    from autopipe.steps.frames import Table

_COSTLY_ATTRIBUTES = ("feature_importances_", "pareto_front_fitted_pipelines_")


class Judging(BaseEstimator):
    """Says how good a fitted search's model is, why it predicts what it does, and whether new rows suit it."""

    # A model that 0.3.0 saved has only the second.
    _evidence: "Evidence | LiveEvidence | None" = None
    _diagnostics: Diagnostics | None = None

    def evaluate(
        self, X: "Table", y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> "pd.DataFrame":
        """Measure the task's usual metrics on rows that the model did not train on.

        Parameters
        ----------
        X : table
            As for `predict`.
        y : array-like
            The true targets.
        sample_weight : array-like or None, default=None
            Each row's weight.
        groups : array-like or None, default=None
            Rows of one group err together, so the intervals resample whole groups. Without
            them, a model with a time column resamples stretches of time.

        Returns
        -------
        DataFrame
            A row for each metric. Its columns are `value`, the `lower` and `upper` end of a
            95% interval, and `baseline`, the value for a model that ignores X. Errors are
            positive, and in the target's units.
        """
        from autopipe.inspection.metrics import metric_table
        from autopipe.inspection.scored import scored_rows
        from autopipe.messages import warn

        model = self._one_target("evaluate")
        table = metric_table(model, scored_rows(model, X, y, sample_weight, groups))
        if self._evidence is None:
            warn("A model saved by autopipe 0.3.0 lacks the baseline. model.refit(X, y) gives one that has it.")
        return table

    def explain(self, X: "Table", label: Hashable = None, *, n_background: int | None = None) -> "Explanation":
        """Share each prediction out among the columns, as Shapley values.

        A column's share is how far its value moves the prediction from that of a typical row.

        Parameters
        ----------
        X : table
            As for `predict`.
        label : class or None, default=None
            The class whose probability is explained. By default it is the positive one of
            two, or with more classes each row's predicted one.
        n_background : int or None, default=None
            How many made-up typical rows each row is compared with, up to 256. More are
            slower and more exact. By default there are 32, or fewer for over 25 columns.

        Returns
        -------
        DataFrame
            It has X's index, a column for each that `fit` got, and `base_value`. Each row sums
            to the prediction or the probability. Its `to_shap(X)` gives a `shap.Explanation`.
        """
        from autopipe.inspection.explanation import explain

        return explain(self._one_target("explain"), X, label, n_background)

    def predict_interval(self, X: "Table", coverage: float = 0.9) -> "pd.DataFrame":
        """Give a range for each row's target, which is wider where the model is less sure. Regression only.

        The ranges are conformal, from the errors on the folds and the holdout. They hold on
        average over new rows that are like those.

        Parameters
        ----------
        X : table
            As for `predict`.
        coverage : float, default=0.9
            The share of targets that should fall in their ranges.

        Returns
        -------
        DataFrame
            It has X's index, and the columns `lower` and `upper`.
        """
        from autopipe.inspection.intervals import interval_table

        return interval_table(self._one_target("predict_interval"), X, coverage)

    def check_drift(self, X: "Table") -> "pd.DataFrame":
        """Find the columns that are not as they were in training.

        It looks for missing values, new levels, other shares of levels, and numbers that have
        shifted or changed their unit. Dates and the time column may move on.

        Parameters
        ----------
        X : table
            New rows. From about 200, a shift of half a standard deviation shows.

        Returns
        -------
        DataFrame
            A row for each column that the model uses, with `drifted` and its `reason`, which
            is "" if there is none.
        """
        from autopipe.inspection.drift import drift_table

        return drift_table(self._one_target("check_drift"), X)

    def report(
        self, output_file_name: FileName = "", X: "Table | None" = None, y: ArrayLike | None = None
    ) -> str | None:
        """Write one self-contained HTML page: how good the model is, what drives it, and how it was found.

        Parameters
        ----------
        output_file_name : path, default=""
            Where to write it. With no name, the page is returned, and a notebook displays it.
        X : table or None, default=None
            New rows. They are checked for drift, and three of them are explained. Without
            them it explains three training rows, unless the model was saved and loaded.
        y : array-like or None, default=None
            Their true targets, to judge the model by. Without them, it is judged on the
            holdout or else on the folds.

        Returns
        -------
        str or None
            The page, if there is no file name.
        """
        from autopipe.report import report_page

        check_is_fitted(self)
        if y is not None and X is None:
            raise ValueError("report got y without X. Pass the rows that these targets belong to.")
        return deliver(report_page(self, X, y), output_file_name)

    @property
    def feature_importances_(self) -> "pd.Series":
        """Each column's share of the loss that shuffling it adds, on rows that the model did not train on.

        The first use trains a copy of the model on one fold, and so does saving.
        """
        from autopipe.inspection.importance import feature_importances

        return feature_importances(self._one_target("feature_importances_"))

    @property
    def oof_predictions_(self) -> "pd.DataFrame | None":
        """The final model's predictions for the folds' validation rows, by their positions in X."""
        from autopipe.inspection.scored import kept_predictions

        return kept_predictions(self._one_target("oof_predictions_"), on_holdout=False)

    @property
    def holdout_predictions_(self) -> "pd.DataFrame | None":
        """The final model's predictions for the holdout, by the rows' positions in X. None without a holdout."""
        from autopipe.inspection.scored import kept_predictions

        return kept_predictions(self._one_target("holdout_predictions_"), on_holdout=True)

    @property
    def terms_(self) -> "dict[Hashable, pd.DataFrame]":
        """An additive model's curves and tables, by column or pair of columns.

        With `intercept_` they sum to the prediction, the log odds of the last of two classes, or each class's logit.
        """
        return self._additive_model("terms_").terms

    @property
    def intercept_(self) -> "float | pd.Series":
        """What an additive model's `terms_` are added to."""
        return self._additive_model("intercept_").intercept

    def _additive_model(self, name: str) -> "AdditiveModel":
        from autopipe.inspection.terms import additive_model

        if (model := additive_model(self._one_target(name).fitted_pipeline_)) is None:
            raise AttributeError(f'{name} needs one additive model, such as config_dict="interpretable" searches for.')
        return model

    def _one_target(self, name: str) -> "FittedSearch":
        from autopipe.inspection.fitted_search import one_target

        return one_target(self, name)

    def _html_repr(self) -> str:
        """Give what a notebook shows."""
        if not hasattr(self, "fitted_pipeline_"):
            return BaseEstimator._html_repr(self)
        from autopipe.report import notebook_summary

        return notebook_summary(self)

    def __dir__(self) -> list[str]:
        # scikit-learn's notebook display reads every listed attribute, and these would train models.
        return [name for name in object.__dir__(self) if name not in _COSTLY_ATTRIBUTES and hasattr(self, name)]
