"""Plots of how the search went."""

from __future__ import annotations

from collections.abc import Sized
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from autopipe.inspection.fitted_search import FittedSearch, FittedSelector
from autopipe.plots.style import ACCENT, COLOUR, MUTED, draw_bars, plain_text, styled_axes
from autopipe.steps.sampling import random_rows
from autopipe.wording import format_score, metric_name

if TYPE_CHECKING:  # matplotlib is slow to import, and a notebook's summary does without it
    from matplotlib.axes import Axes

_MAX_POINTS = 1500


def plot_progress(model: FittedSearch, ax: Axes | None = None) -> Axes:
    """Plot each finished candidate's score against time, and the best score so far.

    Parameters
    ----------
    model : AutoPipe or GeneticSelector
        A fitted search. With several targets, pass one of its `estimators_`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from autopipe import GeneticSelector
    >>> from autopipe.plots import plot_progress
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = GeneticSelector(Ridge(), random_state=0, verbosity=0).fit(X, y)
    >>> ax = plot_progress(selector)
    >>> ax.get_xlabel()
    'Seconds'
    """
    ax = styled_axes(ax)
    scored = model.leaderboard_.dropna(subset="optimistic_score").sort_values("elapsed")
    times, bests = list(scored["elapsed"]), list(scored["optimistic_score"].cummax())
    if times:  # carry the line on to the end of the search
        times.append(model.leaderboard_["elapsed"].max())
        bests.append(bests[-1])
    _points(ax, scored["elapsed"], scored["optimistic_score"])
    ax.step(times, bests, where="post", color=COLOUR, label="best so far")
    ax.set(xlabel="Seconds", xlim=(0, None))
    return _score_axis(ax, model, scored["optimistic_score"])


def plot_score_by_size(model: FittedSearch, ax: Axes | None = None) -> Axes:
    """Plot the candidates' scores against their size, and the best score at each size.

    The size is a pipeline's number of operators, or the number of columns in a selector's mask.

    Parameters
    ----------
    model : AutoPipe or GeneticSelector
        A fitted search. With several targets, pass one of its `estimators_`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from autopipe import GeneticSelector
    >>> from autopipe.plots import plot_score_by_size
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = GeneticSelector(Ridge(), random_state=0, verbosity=0).fit(X, y)
    >>> ax = plot_score_by_size(selector)
    >>> ax.get_xlabel()
    'Columns'
    """
    ax = styled_axes(ax)
    scored = model.leaderboard_.dropna(subset="optimistic_score")
    size, label = ("n_features", "Columns") if "n_features" in scored else ("operator_count", "Operators")
    best = scored.groupby(size)["optimistic_score"].max()
    _points(ax, scored[size], scored["optimistic_score"])
    ax.plot(best.index, best, color=COLOUR, marker=_marker(best), markersize=4, label="best of its size")
    ax.set_xlabel(label)
    ax.locator_params("x", integer=True, min_n_ticks=1)
    return _score_axis(ax, model, scored["optimistic_score"])


def plot_fitness(selector: FittedSelector, ax: Axes | None = None) -> Axes:
    """Plot a selector's best and mean score in each generation, and the range of the population.

    Parameters
    ----------
    selector : GeneticSelector
        A fitted selector.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from autopipe import GeneticSelector
    >>> from autopipe.plots import plot_fitness
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = GeneticSelector(Ridge(), random_state=0, verbosity=0).fit(X, y)
    >>> ax = plot_fitness(selector)
    >>> ax.get_xlabel()
    'Generation'
    """
    ax = styled_axes(ax)
    generation, low, mean, high = selector.history_[["generation", "min", "mean", "max"]].to_numpy(dtype=float).T
    ax.plot(generation, high, color=COLOUR, marker=_marker(generation), markersize=4, label="best")
    ax.plot(generation, mean, color=COLOUR, linestyle="--", label="mean")
    ax.fill_between(generation, low, high, color=COLOUR, alpha=0.12, linewidth=0, label="range")
    ax.locator_params("x", integer=True, min_n_ticks=1)
    ax.set_xlabel("Generation")
    _label_scores(ax, selector)
    ax.legend(frameon=False, loc="lower right")
    return ax


def plot_column_frequency(selector: FittedSelector, ax: Axes | None = None, top: int = 15) -> Axes:
    """Plot the share of all generations' masks that held each column.

    The winner's columns come first, in colour.

    Parameters
    ----------
    selector : GeneticSelector
        A fitted selector.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.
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
    >>> from autopipe.plots import plot_column_frequency
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = GeneticSelector(Ridge(), random_state=0, verbosity=0).fit(X, y)
    >>> ax = plot_column_frequency(selector)
    >>> len(ax.patches)
    10
    """
    ax = styled_axes(ax)
    shares = selector.column_frequency_
    order = np.lexsort([-shares.to_numpy(), ~selector.support_])[:top]
    draw_bars(ax, shares.iloc[order], [COLOUR if kept else MUTED for kept in selector.support_[order]])
    ax.set(xlabel="Share of masks with the column", xlim=(0, 1))
    return ax


def _points(ax: Axes, x: pd.Series, y: pd.Series) -> None:
    """Draw a dot for each candidate, or for a sample of very many."""
    shown = random_rows(len(x), _MAX_POINTS)
    ax.plot(x.iloc[shown], y.iloc[shown], ".", color=MUTED, markeredgewidth=0, markersize=7, clip_on=True)


def _score_axis(ax: Axes, model: FittedSearch, scores: pd.Series) -> Axes:
    """Mark the winner's score, and scale the axis without the very poor scores, which would flatten the rest."""
    ax.axhline(model._summary.score, color=ACCENT, linestyle=":", label="the winner")
    if len(scores):
        top = max(scores.max(), model._summary.score)
        reach = min(top - scores.min(), 3 * (top - scores.quantile(0.3)) or np.inf)
        if reach > 0:
            ax.set_ylim(top - 1.1 * reach, top + 0.08 * reach)
    _label_scores(ax, model)
    ax.legend(frameon=True, framealpha=0.85, edgecolor="none", loc="lower right")
    return ax


def _marker(points: Sized) -> str:
    return "o" if len(points) < 30 else ""


def _label_scores(ax: Axes, model: FittedSearch) -> None:
    """Mark the y axis as people read the metric, with errors as positive numbers. Higher up is still better."""
    metric = model._summary.metric
    baseline = format_score(metric, model._summary.baseline_score)
    ax.set_ylabel(f"{plain_text(metric_name(metric))} (baseline: {baseline})")
    ax.yaxis.set_major_formatter(lambda score, _: format_score(metric, round(score, 12)))
