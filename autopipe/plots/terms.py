"""Plots of an additive model's terms."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from autopipe.inspection.fitted_search import FittedSearch, one_target
from autopipe.inspection.terms import additive_model
from autopipe.messages import did_you_mean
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

if TYPE_CHECKING:  # matplotlib is slow to import, and a notebook's summary does without it
    from matplotlib.axes import Axes

_MAX_LEVELS = 15


def plot_term(model: FittedSearch, term: Hashable, ax: Axes | None = None) -> Axes:
    """Plot one of an additive model's `terms_`: a curve, bars for a category's levels, or a map of a pair.

    Of many levels it shows the 15 with the largest effects, and for a pair the class that the pair moves most.

    Parameters
    ----------
    model : AutoPipe
        A fitted search that has `terms_`.
    term : column name or pair of them
        A key of `terms_`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.
    """
    if (additive := additive_model(one_target(model, "plot_term").fitted_pipeline_)) is None:
        raise ValueError("plot_term needs a final model that is one additive model. plot_effect suits any.")
    if term not in additive.terms:
        raise ValueError(f"{term!r} is not a key of terms_.{did_you_mean(term, additive.terms)}")
    return draw_term(model, additive.terms[term], styled_axes(ax))


def draw_term(model: FittedSearch, table: pd.DataFrame, ax: Axes) -> Axes:
    unit = _unit(model)
    if isinstance(table.index, pd.MultiIndex):
        output = table.std().idxmax()
        firsts, seconds = (table.index.get_level_values(level).unique() for level in (0, 1))
        grid = pd.DataFrame(table[output].to_numpy().reshape(len(firsts), -1), firsts, seconds)
        return _draw_map(grid, unit if table.shape[1] == 1 else f"Logit of {plain_text(output)}", ax)
    if table.index.dtype != object:
        return _draw_curves(table, unit, ax)
    if table.shape[1] > 1:
        return _draw_map(table.rename_axis(columns="Class"), unit, ax)
    effects = _strongest(table).iloc[:, 0].sort_values(ascending=False)
    draw_bars(ax, effects.set_axis(point_labels(effects.index)), [ACCENT if each > 0 else COLOUR for each in effects])
    number_ticks(ax.xaxis, n_ticks=4)
    ax.set_xlabel(unit)
    return ax


def point_labels(points: pd.Index) -> list[str]:
    """Write a term's points. A category's last place is also for the levels that are not listed."""
    return ["other or missing" if points.dtype == object and pd.isna(point) else cell_text(point) for point in points]


def _unit(model: FittedSearch) -> str:
    if model._summary.task == "regression":
        return f"Added to {'the prediction' if model._summary.target is None else plain_text(model._summary.target)}"
    return f"Log odds of {plain_text(model.classes_[1])}" if len(model.classes_) == 2 else "Logit"


def _draw_curves(table: pd.DataFrame, unit: str, ax: Axes) -> Axes:
    curves = table.iloc[:-1]  # the last place is for a missing value
    ax.axhline(0, color=MUTED, linewidth=1)
    for (output, curve), colour in zip(curves.items(), cycle(PALETTE)):
        ax.plot(curves.index, curve, ".-" if len(curve) < 30 else "-", color=colour, label=f" {plain_text(output)}")
    if 1 < table.shape[1] <= len(PALETTE):
        legend_above(ax)
    value_ticks(ax, curves.index, is_category=False)
    number_ticks(ax.yaxis)
    ax.set(xlabel=plain_text(table.index.name), ylabel=unit)
    return ax


def _draw_map(grid: pd.DataFrame, unit: str, ax: Axes) -> Axes:
    grid = _strongest(_strongest(grid).T).T
    reach = np.abs(grid.to_numpy()).max() or 1
    mesh = ax.pcolormesh(grid.to_numpy(), cmap="RdBu_r", vmin=-reach, vmax=reach)
    ax.figure.colorbar(mesh, ax=ax, label=unit).outline.set_visible(False)
    across, upwards = (short_labels(point_labels(points), 16) for points in (grid.columns, grid.index))
    ax.set_xticks(np.arange(len(across)) + 0.5, across, parse_math=False, rotation=45, ha="right", size="small")
    ax.set_yticks(np.arange(len(upwards)) + 0.5, upwards, parse_math=False, size="small")
    ax.set(xlabel=plain_text(grid.columns.name), ylabel=plain_text(grid.index.name))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def _strongest(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows with the largest effects, in their order."""
    return table.iloc[largest_positions(table.abs().max(axis=1).to_numpy(), _MAX_LEVELS)]
