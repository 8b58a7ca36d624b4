"""Plots of a fitted search. Each takes matplotlib axes, or makes them, and returns them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from autopipe.inspection.importance import column_importances
from autopipe.steps.sampling import random_rows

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


def plot_progress(model: Any, ax: Any = None) -> Any:
    """Each finished candidate's score against time, and the best so far."""
    ax, scored = _axes(ax), _scored(model).sort_values("elapsed")
    times, scores = scored["elapsed"], scored["optimistic_score"]
    _points(ax, times, scores)
    ends, bests = list(times), list(scores.cummax())
    if ends:  # carry the line on to the end of the search
        ends.append(model.leaderboard_["elapsed"].max())
        bests.append(bests[-1])
    ax.step(ends, bests, where="post", color=_COLOUR, label="best so far")
    ax.set_xlabel("Seconds")
    ax.set_xlim(left=0)
    return _score_axis(ax, model, scores)


def plot_score_by_size(model: Any, ax: Any = None) -> Any:
    """Scores against the number of operators, or of a mask's columns, and the best at each size."""
    ax, scored = _axes(ax), _scored(model)
    is_masks = "n_features" in scored
    sizes, scores = scored["n_features" if is_masks else "operator_count"], scored["optimistic_score"]
    _points(ax, sizes, scores)
    best = scores.groupby(sizes).max()
    ax.plot(best.index, best, color=_COLOUR, marker=_marker(best), markersize=4, label="best of its size")
    ax.set_xlabel("Columns" if is_masks else "Operators")
    ax.locator_params("x", integer=True, min_n_ticks=1)
    return _score_axis(ax, model, scores)


def plot_importances(model: Any, ax: Any = None, X: Any = None, top: int = 15) -> Any:
    """How far the predictions move when a column is shuffled. A saved model needs `X`."""
    if (rows := model._sample if X is None else X) is None:
        raise ValueError("A saved model has no training rows. Pass some as X.")
    ax, shares = _axes(ax), column_importances(model.fitted_pipeline_, rows, model.selected_columns_)
    _bars(ax, shares.iloc[:top], [_COLOUR] * min(top, len(shares)))
    used = len(model.selected_columns_) or model.n_features_in_
    ax.set_xlabel("Change when shuffled" + (f" ({len(shares)} of {used:,} tried)" if len(shares) < used else ""))
    return ax


def plot_confusion(model: Any, ax: Any = None) -> Any:
    """The winner's predictions for rows that it was not fitted on, for the commonest classes."""
    ax, counts = _axes(ax), _answers(model, "confusion", "classes")
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MAX_CLASSES])
    shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[np.ix_(shown, shown)]
    ax.pcolormesh(*[np.arange(len(shown) + 1) - 0.5] * 2, shares, cmap="GnBu", vmin=0, vmax=1, edgecolors="white")
    for (row, column), count in np.ndenumerate(counts[np.ix_(shown, shown)]):
        if count or len(shown) < 5:
            colour = "white" if shares[row, column] > 0.6 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=11 - len(shown) / 3)
    labels = _labels(model.classes_[shown])
    slant = {"rotation": 35, "ha": "right"} if len(labels) * max(map(len, labels)) > 40 else {}
    ax.set_xticks(range(len(labels)), labels, parse_math=False, **slant)
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set(xlabel="Predicted", ylabel="True", ylim=(len(labels) - 0.5, -0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def plot_residuals(model: Any, ax: Any = None) -> Any:
    """The winner's errors on rows that it was not fitted on."""
    ax, pairs = _axes(ax), _answers(model, "residuals", "a regression")
    ax.axhline(0, color=_MUTED, linewidth=1)
    ax.plot(*pairs.T, ".", color=_COLOUR, alpha=0.5, markeredgewidth=0, markersize=7)
    ax.set(xlabel="Predicted", ylabel="True minus predicted")
    ax.locator_params(nbins=6)
    return ax


def plot_fitness(selector: Any, ax: Any = None) -> Any:
    """A selector's best and mean score in each generation, and the range of the population."""
    ax, history = _axes(ax), selector.history_
    generation, low, mean, high = (history[name].astype(float) for name in ("generation", "min", "mean", "max"))
    ax.plot(generation, high, color=_COLOUR, marker=_marker(history), markersize=4, label="best")
    ax.plot(generation, mean, color=_COLOUR, linestyle="--", label="mean")
    ax.fill_between(generation, low, high, color=_COLOUR, alpha=0.12, linewidth=0, label="range")
    ax.locator_params("x", integer=True, min_n_ticks=1)
    ax.set(xlabel="Generation", ylabel=_score_label(selector))
    ax.legend(frameon=False, loc="lower right")
    return ax


def plot_column_frequency(selector: Any, ax: Any = None, top: int = 15) -> Any:
    """The share of all generations' masks that held each column. The winner's come first, in colour."""
    ax, shares = _axes(ax), selector.column_frequency_
    order = np.lexsort([-shares.to_numpy(), ~selector.support_])[:top]
    _bars(ax, shares.iloc[order], [_COLOUR if kept else _MUTED for kept in selector.support_[order]])
    ax.set(xlabel="Share of masks with the column", xlim=(0, 1))
    return ax


def _axes(ax: Any) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _scored(model: Any) -> pd.DataFrame:
    return model.leaderboard_.dropna(subset="optimistic_score")


def _answers(model: Any, name: str, needed: str) -> np.ndarray:
    if (values := getattr(model._diagnostics, name, None)) is None:
        raise ValueError(f"The {name} plot needs {needed}, and a winner that finished every fold.")
    return values


def _points(ax: Any, x: pd.Series, y: pd.Series) -> None:
    shown = random_rows(len(x), _MAX_POINTS)
    ax.plot(x.iloc[shown], y.iloc[shown], ".", color=_MUTED, markeredgewidth=0, markersize=7, clip_on=True)


def _score_axis(ax: Any, model: Any, scores: pd.Series) -> Any:
    """A few very poor scores would flatten the rest, so the axis leaves them out."""
    ax.axhline(model.optimistic_score_, color=_WINNER, linestyle=":", label="the winner")
    if len(scores):
        top = max(scores.max(), model.optimistic_score_)
        reach = min(top - scores.min(), 3 * (top - scores.quantile(0.3)) or np.inf)
        if reach > 0:
            ax.set_ylim(top - 1.1 * reach, top + 0.08 * reach)
    ax.set_ylabel(_score_label(model))
    ax.legend(frameon=True, framealpha=0.85, edgecolor="none", loc="lower right")
    return ax


def _marker(points: Any) -> str:
    return "o" if len(points) < 30 else ""


def _score_label(model: Any) -> str:
    return f"Optimistic score (constant: {model.constant_score_:.3g})"


def _bars(ax: Any, values: pd.Series, colours: list[str]) -> None:
    ax.barh(range(len(values)), values, color=colours, height=0.7)
    ax.set_yticks(range(len(values)), _labels(values.index), parse_math=False)
    ax.set_ylim(max(len(values), 5) - 0.5, -0.6)
    ax.tick_params("y", length=0)


def _labels(names: Iterable[Any]) -> list[str]:
    texts = ("".join(c if c.isprintable() else " " for c in str(name)) for name in names)
    return [text if len(text) <= _MAX_LABEL else text[: _MAX_LABEL - 1] + "…" for text in texts]
