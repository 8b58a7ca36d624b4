"""Plots of what the user's columns do to the predictions."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from autopipe.inspection.effects import effect
from autopipe.inspection.explanation import explain_rows
from autopipe.inspection.fitted_search import FittedSearch, evidence_of, one_target
from autopipe.inspection.importance import feature_importances, importances_by_prediction
from autopipe.inspection.predictor import Predictor, Rows
from autopipe.inspection.scored import class_position, has_probabilities
from autopipe.plots.style import (
    ACCENT,
    COLOUR,
    MUTED,
    PALETTE,
    cell_text,
    draw_bars,
    largest_positions,
    legend_above,
    number_ticks,
    plain_text,
    short_labels,
    styled_axes,
    value_ticks,
)
from autopipe.steps.frames import Table
from autopipe.wording import format_number

if TYPE_CHECKING:  # matplotlib is slow to import, and a notebook's summary does without it
    from matplotlib.axes import Axes


def plot_importances(model: FittedSearch, ax: Axes | None = None, X: Table | None = None, top: int = 15) -> Axes:
    """Plot `feature_importances_`: each column's share of the loss that shuffling it adds.

    Parameters
    ----------
    model : AutoPipe or GeneticSelector
        A fitted search. With several targets, pass one of its `estimators_`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.
    X : table, default=None
        Plot instead how far shuffling each column moves the predictions for 200 of these rows. 1 is as large a
        change as shuffling every column together.
    top : int, default=15
        The most columns to show.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from autopipe import GeneticSelector
    >>> from autopipe.plots import plot_importances
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = GeneticSelector(Ridge(), random_state=0, verbosity=0).fit(X, y)
    >>> plot_importances(selector).get_xlabel()
    'Share of the loss that shuffling adds'
    """
    predictor = Predictor(one_target(model, "plot_importances").fitted_pipeline_)
    shares = feature_importances(model) if X is None else importances_by_prediction(predictor, X)
    ax = styled_axes(ax)
    draw_bars(ax, shares[shares > 0].nlargest(top), COLOUR)
    ax.set_xlabel("Share of the loss that shuffling adds" if X is None else "Change when shuffled")
    ax.xaxis.set_major_formatter("{x:.0%}" if X is None else "{x:g}")
    return ax


def plot_effect(model: FittedSearch, column: Hashable, ax: Axes | None = None, label: Hashable = None) -> Axes:
    """Plot the mean prediction against one column, with the other columns held as they are: its partial dependence.

    The band holds the middle 80% of single rows' curves, each moved to the mean's level. It is wide where the
    effect depends on other columns. The rows are made up from the training table's summaries.

    Parameters
    ----------
    model : AutoPipe or GeneticSelector
        A fitted search. With several targets, pass one of its `estimators_`.
    column : column name
        A number, a date, or a category, whose 12 commonest levels are shown.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.
    label : class, default=None
        Whose probability to show. By default the positive one of two, or of more the six that move most.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from autopipe import GeneticSelector
    >>> from autopipe.plots import plot_effect
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = GeneticSelector(Ridge(), random_state=0, verbosity=0).fit(X, y)
    >>> plot_effect(selector, "bmi").get_xlabel()
    'bmi'
    """
    values, predictions = effect(one_target(model, "plot_effect"), column)
    means = predictions.mean(axis=1)
    outputs = np.array([class_position(model, label)])
    if label is None and means.shape[1] > 2:
        outputs = largest_positions(np.ptp(means, axis=0), len(PALETTE))
    ax = styled_axes(ax)
    is_category = values.dtype.kind not in "iufM"
    places = np.arange(len(values)) if is_category else values.to_numpy()
    for output, colour in zip(outputs, PALETTE, strict=False):
        name = f" {plain_text(model.classes_[output])}" if len(outputs) > 1 else None
        ax.plot(places, means[:, output], "o" if is_category else ".-", color=colour, label=name)

    if len(outputs) > 1:
        legend_above(ax)
    else:
        curves = predictions[:, :, outputs[0]]
        low, high = np.quantile(curves - curves.mean(axis=0) + curves.mean(), [0.1, 0.9], axis=1)
        if model._summary.task == "classification":
            low, high = np.clip([low, high], 0, 1)
        if is_category:
            ax.vlines(places, low, high, color=COLOUR, alpha=0.2, linewidth=8)
        else:
            ax.fill_between(places, low, high, color=COLOUR, alpha=0.15, linewidth=0)
    value_ticks(ax, pd.Index(values), is_category=is_category)
    number_ticks(ax.yaxis)
    ax.set(xlabel=plain_text(column), ylabel=_output_label(model, outputs[0] if len(outputs) == 1 else None))
    return ax


def plot_row(model: FittedSearch, X: Table, ax: Axes | None = None, label: Hashable = None, top: int = 8) -> Axes:
    """Plot how the columns take one row's prediction from the base value to where it is, as `explain` has it.

    Parameters
    ----------
    model : AutoPipe or GeneticSelector
        A fitted search. With several targets, pass one of its `estimators_`.
    X : table
        One row, such as `X.iloc[[7]]` or a dict.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.
    label : class, default=None
        As for `explain`.
    top : int, default=8
        The most columns to show by themselves.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from autopipe import GeneticSelector
    >>> from autopipe.plots import plot_row
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = GeneticSelector(Ridge(), max_features=2, random_state=0, verbosity=0).fit(X, y)
    >>> len(plot_row(selector, X.iloc[[7]]).patches)
    2
    """
    predictor = Predictor(one_target(model, "plot_row").fitted_pipeline_)
    row = predictor.read(X.to_frame().T.infer_objects() if isinstance(X, pd.Series) else X)
    if row.shape[0] != 1:
        raise ValueError(f"plot_row takes one row, such as X.iloc[[0]]; got {row.shape[0]}.")
    [shares], [base_value], [output] = explain_rows(model, row, label)
    return draw_row(model, row, pd.Series(shares, predictor.all_columns), base_value, output, styled_axes(ax), top)


def draw_row(
    model: FittedSearch, row: Rows, shares: pd.Series, base_value: float, output: int, ax: Axes, top: int = 8
) -> Axes:
    """Draw a waterfall of the shares of a row that has been read. It runs up from the base value."""
    shares = shares[shares != 0]
    shares = shares.iloc[np.argsort(-shares.abs().to_numpy(), kind="stable")]
    steps, labels = shares.iloc[:top].tolist(), [_cell_label(model, row, name) for name in shares.index[:top]]
    if len(shares) > top:
        steps.append(shares.iloc[top:].sum())
        labels.append(f"{len(shares) - top:,} more")
    prediction = base_value + sum(steps)
    starts = prediction - np.cumsum(steps)
    ax.use_sticky_edges = False
    bars = ax.barh(range(len(steps)), steps, 0.7, starts, color=[ACCENT if step > 0 else COLOUR for step in steps])
    signed = [("+" if step > 0 else "\u2212") + format_number(float(f"{abs(step):.2g}")) for step in steps]
    behind = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    for bar, start, step, text in zip(bars, starts, steps, signed, strict=True):
        place = max(start, start + step), bar.get_center()[1]
        ax.annotate(text, place, (3, 0), textcoords="offset points", va="center", size="small", bbox=behind)
    ax.axvline(base_value, color=MUTED, linestyle=":", zorder=0)
    ax.axvline(prediction, color=MUTED, linewidth=1, zorder=0)
    ax.set_yticks(range(len(steps)), labels, parse_math=False)
    ax.set_ylim(max(len(steps), 4) - 0.5, -0.6)
    low, high = ax.get_xlim()
    ax.set_xlim(low, high + 0.2 * (high - low))  # room for the last number
    ax.tick_params("y", length=0)
    number_ticks(ax.xaxis, n_ticks=3)
    ax.set_xlabel(
        f"{_output_label(model, output)}:\n{format_number(prediction)}, from a base of {format_number(base_value)}"
    )
    return ax


def _cell_label(model: FittedSearch, row: Rows, name: Hashable) -> str:
    """Name a column with its value. A text is too long to show, and may be private."""
    [short_name] = short_labels([name], 20)
    if sparse.issparse(row):
        return f"{short_name} = {cell_text(row[0, name])}"
    if evidence_of(model, "plot_row").table.columns[name].kind == "text":
        return f"{short_name} (text)"
    return f"{short_name} = {short_labels([cell_text(row.iloc[0, row.columns.get_loc(name)])], 14)[0]}"


def _output_label(model: FittedSearch, output: int | None) -> str:
    if model._summary.task == "regression":
        return "Prediction" if model._summary.target is None else f"Predicted {plain_text(model._summary.target)}"
    noun = "Probability" if has_probabilities(model) else "Score"
    return noun if output is None else f"{noun} of {plain_text(model.classes_[output])}"
