"""Plots of how good the predictions are. Each `draw_` function does the work of its `plot_` on rows already scored."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Literal, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from autopipe.inspection.fitted_search import FittedSearch, evidence_of, one_target
from autopipe.inspection.metrics import Ranking
from autopipe.inspection.scored import (
    class_position,
    has_probabilities,
    labels_of,
    scored_rows,
    validation_rows,
)
from autopipe.plots.style import (
    COLOUR,
    MUTED,
    PALETTE,
    largest_positions,
    number_ticks,
    plain_text,
    short_labels,
    styled_axes,
    value_ticks,
)
from autopipe.records import Scored
from autopipe.steps.frames import Table
from autopipe.steps.sampling import random_rows

if TYPE_CHECKING:  # matplotlib is slow to import, and a notebook's summary does without it
    from matplotlib.axes import Axes

Plot = TypeVar("Plot", bound=Callable[..., object])

_MAX_CLASSES = 15
_MAX_DOTS = 1000
_CURVE_POINTS = 300
_SHARED_SECTIONS = """

Parameters
----------
model : AutoPipe or GeneticSelector
    A fitted search. With several targets, pass one of its `estimators_`.
ax : matplotlib.axes.Axes, default=None
    Where to draw. By default, in a new figure.
X, y : table and array-like, default=None
    Rows to judge by, and their true targets. By default, the holdout or else the folds' validation rows.

Returns
-------
ax : matplotlib.axes.Axes
    The axes that hold the plot.

Raises
------
ValueError
    If the plot does not suit the task, or there are no rows to judge by.
"""


def _with_shared_sections(plot: Plot) -> Plot:
    plot.__doc__ = inspect.cleandoc(plot.__doc__ or "") + _SHARED_SECTIONS
    return plot


@_with_shared_sections
def plot_roc(model: FittedSearch, ax: Axes | None = None, X: Table | None = None, y: ArrayLike | None = None) -> Axes:
    """Plot the ROC curve of the positive class, or of the commonest classes each against the rest."""
    return draw_roc(model, _rows(model, X, y, "plot_roc", "classification"), styled_axes(ax))


@_with_shared_sections
def plot_precision_recall(
    model: FittedSearch, ax: Axes | None = None, X: Table | None = None, y: ArrayLike | None = None
) -> Axes:
    """Plot precision against recall for the positive class, or for the commonest classes each against the rest."""
    scored = _rows(model, X, y, "plot_precision_recall", "classification")
    return draw_precision_recall(model, scored, styled_axes(ax))


@_with_shared_sections
def plot_lift(model: FittedSearch, ax: Axes | None = None, X: Table | None = None, y: ArrayLike | None = None) -> Axes:
    """Plot how many times as common a class is among the rows that score highest for it as among all."""
    return draw_lift(model, _rows(model, X, y, "plot_lift", "classification"), styled_axes(ax))


@_with_shared_sections
def plot_calibration(
    model: FittedSearch, ax: Axes | None = None, X: Table | None = None, y: ArrayLike | None = None
) -> Axes:
    """Plot how often a class occurs against its predicted probability: the positive class, or the predicted one."""
    scored = _rows(model, X, y, "plot_calibration", "classification")
    if not has_probabilities(model):
        raise ValueError("plot_calibration needs a model that gives probabilities.")
    return draw_calibration(model, scored, styled_axes(ax))


@_with_shared_sections
def plot_confusion(
    model: FittedSearch, ax: Axes | None = None, X: Table | None = None, y: ArrayLike | None = None
) -> Axes:
    """Plot the confusion matrix, for the 15 commonest classes."""
    kept = one_target(model, "plot_confusion")._diagnostics
    if X is None and kept is not None and kept.confusion is not None:
        return _draw_counts(model, kept.confusion, styled_axes(ax))
    return draw_confusion(model, _rows(model, X, y, "plot_confusion", "classification"), styled_axes(ax))


@_with_shared_sections
def plot_predicted(
    model: FittedSearch, ax: Axes | None = None, X: Table | None = None, y: ArrayLike | None = None
) -> Axes:
    """Plot a regression's true targets against its predictions, for up to 1,000 rows."""
    return draw_predicted(model, _rows(model, X, y, "plot_predicted", "regression"), styled_axes(ax))


@_with_shared_sections
def plot_residuals(
    model: FittedSearch, ax: Axes | None = None, X: Table | None = None, y: ArrayLike | None = None
) -> Axes:
    """Plot a regression's errors against its predictions, for up to 1,000 rows."""
    kept = one_target(model, "plot_residuals")._diagnostics
    if X is None and kept is not None and kept.residuals is not None:
        return _draw_errors(kept.residuals[:, 0], kept.residuals[:, 1], styled_axes(ax))
    return draw_residuals(model, _rows(model, X, y, "plot_residuals", "regression"), styled_axes(ax))


def _rows(model: FittedSearch, X: Table | None, y: ArrayLike | None, name: str, task: str) -> Scored:
    if one_target(model, name)._summary.task != task:
        raise ValueError(f"{name} needs a {task}, and this model is a {model._summary.task}.")
    if (X is None) != (y is None):
        raise ValueError(f"{name} needs both X and y, or neither.")
    if X is not None and y is not None:
        return scored_rows(model, X, y)
    evidence_of(model, f"Without X and y, {name}")
    if (scored := validation_rows(model)) is None:
        raise ValueError(f"The search was cut short, and kept no predictions. Pass X and y to {name}.")
    return scored


def draw_roc(model: FittedSearch, scored: Scored, ax: Axes) -> Axes:
    ax.plot([0, 1], [0, 1], color=MUTED, linestyle=":")
    for hits, false_alarms, style in _curves(model, scored):
        ax.plot(false_alarms / false_alarms[-1], hits / hits[-1], **style)
    ax.set(xlabel="False positive rate", ylabel="True positive rate (recall)", xlim=(-0.02, 1), ylim=(0, 1.02))
    return _with_legend(ax, "lower right")


def draw_precision_recall(model: FittedSearch, scored: Scored, ax: Axes) -> Axes:
    for hits, false_alarms, style in _curves(model, scored):
        precision = hits[1:] / (hits + false_alarms)[1:]
        ax.plot(hits / hits[-1], np.append(precision[0], precision), drawstyle="steps-pre", **style)
        if len(model.classes_) == 2:
            ax.axhline(precision[-1], color=MUTED, linestyle=":")
    ax.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
    return _with_legend(ax, "lower left")


def draw_lift(model: FittedSearch, scored: Scored, ax: Axes) -> Axes:
    ax.axhline(1, color=MUTED, linestyle=":")
    shares = np.linspace(0.02, 1, 50)  # the very first rows would be mostly noise
    for hits, false_alarms, style in _curves(model, scored):
        flagged = hits + false_alarms
        ax.plot(shares, np.interp(shares, flagged / flagged[-1], hits / hits[-1]) / shares, **style)
    ax.set(xlabel="Share of the rows, highest scores first", ylabel="Lift", xlim=(0, 1), ylim=(0, None))
    ax.xaxis.set_major_formatter("{x:.0%}")
    return _with_legend(ax, "upper right")


def _curves(model: FittedSearch, scored: Scored) -> Iterator[tuple[np.ndarray, np.ndarray, dict]]:
    """Yield each shown class's running totals of hits and false alarms, and how to draw its line."""
    totals = np.bincount(scored.y_true, scored.weights, len(model.classes_))
    commonest = largest_positions(totals, len(PALETTE))
    for position, colour in zip([class_position(model)] if len(totals) == 2 else commonest, PALETTE, strict=False):
        if 0 < totals[position] < totals.sum():
            hits, false_alarms = Ranking(scored, position).totals(scored.weights)
            _, steps = np.unique(hits + false_alarms, return_index=True)  # rows without weight make none
            shown = steps[np.unique(np.linspace(0, len(steps) - 1, _CURVE_POINTS).astype(int))]
            # A label that starts with an underscore would be left out of the legend.
            yield (
                hits[shown],
                false_alarms[shown],
                {"color": colour, "label": f" {plain_text(model.classes_[position])}"},
            )


def _with_legend(ax: Axes, place: Literal["lower left", "lower right", "upper right"]) -> Axes:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc=place, framealpha=0.85, edgecolor="none", fontsize="small")
    return ax


def draw_calibration(model: FittedSearch, scored: Scored, ax: Axes) -> Axes:
    is_binary = len(model.classes_) == 2
    classes = np.full(len(scored.y_true), class_position(model)) if is_binary else scored.predictions.argmax(axis=1)
    probabilities = scored.predictions[np.arange(len(classes)), classes]
    # Bins of equal width would be empty for a rare class, and bins of equal count would all be near zero.
    ranks = np.searchsorted(np.sort(probabilities), probabilities) / len(classes)
    bins = ((ranks + probabilities) / 2 * np.clip(len(classes) // 30, 3, 10)).astype(int)
    totals = np.bincount(bins, scored.weights)
    predicted, observed = (
        np.bincount(bins, scored.weights * each)[totals > 0] / totals[totals > 0]
        for each in (probabilities, scored.y_true == classes)
    )
    ax.plot([0, 1], [0, 1], color=MUTED, linestyle=":")
    ax.plot(predicted, observed, color=COLOUR, marker="o", markersize=5, clip_on=False)
    top = min(1, 1.15 * max(predicted.max(), observed.max())) or 1
    of = plain_text(model.classes_[classes[0]]) if is_binary else "the predicted class"
    ax.set(xlabel=f"Probability of {of}", ylabel="How often it is true", xlim=(0, top), ylim=(0, top))
    return ax


def draw_predicted(model: FittedSearch, scored: Scored, ax: Axes) -> Axes:
    predicted, true = _dots(scored)
    ends = [min(predicted.min(), true.min()), max(predicted.max(), true.max())]
    ax.plot(ends, ends, color=MUTED, linewidth=1)
    return _draw_dots(predicted, true, "True", ax)


def draw_residuals(model: FittedSearch, scored: Scored, ax: Axes) -> Axes:
    predicted, true = _dots(scored)
    return _draw_errors(predicted, true - predicted, ax)


def _dots(scored: Scored) -> tuple[np.ndarray, np.ndarray]:
    counted = np.flatnonzero(scored.weights)
    shown = counted[random_rows(len(counted), _MAX_DOTS)]
    return scored.predictions[shown, 0], scored.y_true[shown]


def _draw_errors(predicted: np.ndarray, errors: np.ndarray, ax: Axes) -> Axes:
    ax.axhline(0, color=MUTED, linewidth=1)
    return _draw_dots(predicted, errors, "True minus predicted", ax)


def _draw_dots(predicted: np.ndarray, values: np.ndarray, label: str, ax: Axes) -> Axes:
    ax.plot(predicted, values, ".", color=COLOUR, alpha=0.5, markeredgewidth=0, markersize=7)
    ax.set(xlabel="Predicted", ylabel=label)
    number_ticks(ax.xaxis, ax.yaxis)
    return ax


def draw_confusion(model: FittedSearch, scored: Scored, ax: Axes) -> Axes:
    n = len(model.classes_)
    cells = scored.y_true * n + labels_of(model, scored)
    return _draw_counts(model, np.bincount(cells[scored.weights > 0], minlength=n * n).reshape(n, n), ax)


def _draw_counts(model: FittedSearch, confusion: np.ndarray, ax: Axes) -> Axes:
    totals = confusion.sum(axis=1)
    shown = largest_positions(totals, _MAX_CLASSES)
    counts = confusion[np.ix_(shown, shown)]
    shares = counts / np.maximum(totals[shown, None], 1)
    edges = np.arange(len(shown) + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap="GnBu", vmin=0, vmax=1, edgecolors="white")
    for (row, column), count in np.ndenumerate(counts):
        if count or len(shown) < 5:
            colour = "white" if shares[row, column] > 0.6 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=11 - len(shown) / 3)
    labels = short_labels(model.classes_[shown])
    value_ticks(ax, pd.Index(labels), is_category=True)
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set(xlabel="Predicted", ylabel="True", ylim=(len(labels) - 0.5, -0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax
