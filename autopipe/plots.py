"""Plots of a fitted search. Each takes matplotlib axes, or makes them, and returns them."""

from __future__ import annotations

from collections.abc import Iterable, Sized
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from autopipe.inspection.fitted_search import FittedSearch, FittedSelector
from autopipe.inspection.importance import feature_importances
from autopipe.steps.frames import Table
from autopipe.steps.sampling import random_rows

if TYPE_CHECKING:  # matplotlib is slow to import, and a notebook's summary does without it
    from matplotlib.axes import Axes

__all__ = [
    "plot_column_frequency",
    "plot_confusion",
    "plot_fitness",
    "plot_importances",
    "plot_progress",
    "plot_residuals",
    "plot_score_by_size",
]

_COLOUR, _MUTED, _WINNER = "#1f6f8b", "#aab4bc", "#c2571a"
_MAX_CLASSES = 15
_MAX_POINTS = 1500
_MAX_LABEL = 26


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
    ax = _axes(ax)
    scored = model.leaderboard_.dropna(subset="optimistic_score").sort_values("elapsed")
    times, bests = list(scored["elapsed"]), list(scored["optimistic_score"].cummax())
    if times:  # carry the line on to the end of the search
        times.append(model.leaderboard_["elapsed"].max())
        bests.append(bests[-1])
    _points(ax, scored["elapsed"], scored["optimistic_score"])
    ax.step(times, bests, where="post", color=_COLOUR, label="best so far")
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
    ax = _axes(ax)
    scored = model.leaderboard_.dropna(subset="optimistic_score")
    size, label = ("n_features", "Columns") if "n_features" in scored else ("operator_count", "Operators")
    best = scored.groupby(size)["optimistic_score"].max()
    _points(ax, scored[size], scored["optimistic_score"])
    ax.plot(best.index, best, color=_COLOUR, marker=_marker(best), markersize=4, label="best of its size")
    ax.set_xlabel(label)
    ax.locator_params("x", integer=True, min_n_ticks=1)
    return _score_axis(ax, model, scored["optimistic_score"])


def plot_importances(model: FittedSearch, ax: Axes | None = None, X: Table | None = None, top: int = 15) -> Axes:
    """Plot feature importance: how far the predictions move when a column is shuffled.

    1 is as large a change as shuffling every column together. It uses 200 rows, and tries the likeliest columns
    first: at most 60, for about a second and a half.

    Parameters
    ----------
    model : AutoPipe or GeneticSelector
        A fitted search. With several targets, pass one of its `estimators_`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.
    X : table, default=None
        The rows to predict. By default, a sample of the training rows.
    top : int, default=15
        The most columns to show.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Raises
    ------
    ValueError
        If `X` is None and the model was saved and loaded, which drops its training rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from autopipe import GeneticSelector
    >>> from autopipe.plots import plot_importances
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = GeneticSelector(Ridge(), random_state=0, verbosity=0).fit(X, y)
    >>> ax = plot_importances(selector)
    >>> ax.get_xlabel()
    'Change when shuffled'
    """
    rows = model._sample if X is None else X
    if rows is None:
        raise ValueError("A saved model has no training rows. Pass some as X.")
    ax = _axes(ax)
    shares = feature_importances(model.fitted_pipeline_, rows, model.selected_columns_)
    _bars(ax, shares.iloc[:top], _COLOUR)
    used = len(model.selected_columns_) or model.n_features_in_
    ax.set_xlabel("Change when shuffled" + (f" ({len(shares)} of {used:,} tried)" if len(shares) < used else ""))
    return ax


def plot_confusion(model: FittedSearch, ax: Axes | None = None) -> Axes:
    """Plot the winner's confusion matrix, for the 15 commonest classes.

    It counts predictions for the holdout, or else out of fold.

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

    Raises
    ------
    ValueError
        If the task is a regression, or the winner did not finish every fold.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import RidgeClassifier
    >>> from autopipe import GeneticSelector
    >>> from autopipe.plots import plot_confusion
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> selector = GeneticSelector(RidgeClassifier(), random_state=0, verbosity=0).fit(X, y)
    >>> ax = plot_confusion(selector)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['0', '1', '2']
    """
    if model._diagnostics is None or model._diagnostics.confusion is None:
        raise ValueError("The confusion plot needs classes, and a winner that finished every fold.")
    ax = _axes(ax)
    totals = model._diagnostics.confusion.sum(axis=1)
    shown = np.sort(np.argsort(-totals, kind="stable")[:_MAX_CLASSES])
    counts = model._diagnostics.confusion[np.ix_(shown, shown)]
    shares = counts / np.maximum(totals[shown, None], 1)
    edges = np.arange(len(shown) + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap="GnBu", vmin=0, vmax=1, edgecolors="white")
    for (row, column), count in np.ndenumerate(counts):
        if count or len(shown) < 5:
            colour = "white" if shares[row, column] > 0.6 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=11 - len(shown) / 3)
    labels = _labels(model.classes_[shown])
    rotation, alignment = (35, "right") if len(labels) * max(map(len, labels)) > 40 else (0, "center")
    ax.set_xticks(range(len(labels)), labels, parse_math=False, rotation=rotation, ha=alignment)
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set(xlabel="Predicted", ylabel="True", ylim=(len(labels) - 0.5, -0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def plot_residuals(model: FittedSearch, ax: Axes | None = None) -> Axes:
    """Plot the winner's errors against its predictions.

    It shows up to 1,000 rows of the holdout, or else predictions made out of fold.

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

    Raises
    ------
    ValueError
        If the task is a classification, or the winner did not finish every fold.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from autopipe import GeneticSelector
    >>> from autopipe.plots import plot_residuals
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = GeneticSelector(Ridge(), random_state=0, verbosity=0).fit(X, y)
    >>> ax = plot_residuals(selector)
    >>> ax.get_ylabel()
    'True minus predicted'
    """
    if model._diagnostics is None or model._diagnostics.residuals is None:
        raise ValueError("The residuals plot needs a regression, and a winner that finished every fold.")
    ax = _axes(ax)
    ax.axhline(0, color=_MUTED, linewidth=1)
    ax.plot(*model._diagnostics.residuals.T, ".", color=_COLOUR, alpha=0.5, markeredgewidth=0, markersize=7)
    ax.set(xlabel="Predicted", ylabel="True minus predicted")
    ax.locator_params(nbins=6)
    return ax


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
    ax = _axes(ax)
    generation, low, mean, high = selector.history_[["generation", "min", "mean", "max"]].to_numpy(dtype=float).T
    ax.plot(generation, high, color=_COLOUR, marker=_marker(generation), markersize=4, label="best")
    ax.plot(generation, mean, color=_COLOUR, linestyle="--", label="mean")
    ax.fill_between(generation, low, high, color=_COLOUR, alpha=0.12, linewidth=0, label="range")
    ax.locator_params("x", integer=True, min_n_ticks=1)
    ax.set(xlabel="Generation", ylabel=_score_label(selector))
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
    ax = _axes(ax)
    shares = selector.column_frequency_
    order = np.lexsort([-shares.to_numpy(), ~selector.support_])[:top]
    _bars(ax, shares.iloc[order], [_COLOUR if kept else _MUTED for kept in selector.support_[order]])
    ax.set(xlabel="Share of masks with the column", xlim=(0, 1))
    return ax


def _axes(ax: Axes | None) -> Axes:
    """Style the given axes, or new ones."""
    if ax is None:
        from matplotlib import pyplot  # which picks a backend, so only when it is needed

        _, ax = pyplot.subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _points(ax: Axes, x: pd.Series, y: pd.Series) -> None:
    """Draw a dot for each candidate, or for a sample of very many."""
    shown = random_rows(len(x), _MAX_POINTS)
    ax.plot(x.iloc[shown], y.iloc[shown], ".", color=_MUTED, markeredgewidth=0, markersize=7, clip_on=True)


def _score_axis(ax: Axes, model: FittedSearch, scores: pd.Series) -> Axes:
    """Mark the winner's score, and scale the axis without the very poor scores, which would flatten the rest."""
    ax.axhline(model._summary.score, color=_WINNER, linestyle=":", label="the winner")
    if len(scores):
        top = max(scores.max(), model._summary.score)
        reach = min(top - scores.min(), 3 * (top - scores.quantile(0.3)) or np.inf)
        if reach > 0:
            ax.set_ylim(top - 1.1 * reach, top + 0.08 * reach)
    ax.set_ylabel(_score_label(model))
    ax.legend(frameon=True, framealpha=0.85, edgecolor="none", loc="lower right")
    return ax


def _marker(points: Sized) -> str:
    return "o" if len(points) < 30 else ""


def _score_label(model: FittedSearch) -> str:
    return f"Optimistic score (baseline: {model._summary.baseline_score:.3g})"


def _bars(ax: Axes, values: pd.Series, colours: str | list[str]) -> None:
    """Draw a labelled bar for each value, from the top down."""
    ax.barh(range(len(values)), values, color=colours, height=0.7)
    ax.set_yticks(range(len(values)), _labels(values.index), parse_math=False)
    ax.set_ylim(max(len(values), 5) - 0.5, -0.6)
    ax.tick_params("y", length=0)


def _labels(names: Iterable[object]) -> list[str]:
    """Make users' names short and printable."""
    texts = ("".join(c if c.isprintable() else " " for c in str(name)) for name in names)
    return [text if len(text) <= _MAX_LABEL else text[: _MAX_LABEL - 1] + "…" for text in texts]
