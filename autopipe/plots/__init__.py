"""Plots of a fitted model and its search. Each takes matplotlib axes, or makes them, and returns them."""

from autopipe.plots.columns import plot_effect, plot_importances, plot_row
from autopipe.plots.errors import (
    plot_calibration,
    plot_confusion,
    plot_lift,
    plot_precision_recall,
    plot_predicted,
    plot_residuals,
    plot_roc,
)
from autopipe.plots.search import plot_column_frequency, plot_fitness, plot_progress, plot_score_by_size
from autopipe.plots.terms import plot_term

__all__ = [
    "plot_calibration",
    "plot_column_frequency",
    "plot_confusion",
    "plot_effect",
    "plot_fitness",
    "plot_importances",
    "plot_lift",
    "plot_precision_recall",
    "plot_predicted",
    "plot_progress",
    "plot_residuals",
    "plot_roc",
    "plot_row",
    "plot_score_by_size",
    "plot_term",
]
__test__ = {name: globals()[name] for name in __all__}  # doctest then runs their examples as this module's
