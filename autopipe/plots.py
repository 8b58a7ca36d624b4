"""Plots of a fitted search. Each takes matplotlib axes, or makes them, and returns them."""

from typing import Any

_COLOUR, _MUTED = "#1f6f8b", "#b4bcc2"


def plot_fitness(selector: Any, ax: Any = None) -> Any:
    """A selector's best and mean score in each generation, and the range of the population."""
    ax, history = _axes(ax), selector.history_
    ax.fill_between(history["generation"], history["min"], history["max"], color=_COLOUR, alpha=0.15, label="range")
    ax.plot(history["generation"], history["max"], color=_COLOUR, marker="o" * (len(history) < 30), label="best")
    ax.plot(history["generation"], history["mean"], color=_COLOUR, linestyle="--", label="mean")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel="Generation", ylabel=f"Score (optimistic; constant {selector.constant_score_:.3g})")
    ax.legend(frameon=False)
    return ax


def plot_column_frequency(selector: Any, ax: Any = None, top: int = 30) -> Any:
    """The share of all generations' masks that held each column. The winner's columns are coloured."""
    ax, shares = _axes(ax), selector.column_frequency_
    order = (-shares.to_numpy()).argsort(kind="stable")[:top]
    ax.barh(
        range(len(order)), shares.iloc[order], color=[_COLOUR if kept else _MUTED for kept in selector.support_[order]]
    )
    ax.set_yticks(range(len(order)), [str(name) for name in shares.index[order]], parse_math=False)
    ax.set(xlabel="Share of masks with the column", xlim=(0, 1), ylim=(len(order) - 0.5, -0.5))
    return ax


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
