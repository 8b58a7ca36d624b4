"""What the plots share: colours, axes, bars and labels."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from autopipe.wording import format_number

if TYPE_CHECKING:  # matplotlib is slow to import, and a notebook's summary does without it
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

COLOUR, MUTED, ACCENT = "#1f6f8b", "#aab4bc", "#c2571a"
PALETTE = (COLOUR, ACCENT, "#5b8c3a", "#8a5aa8", "#c9a227", "#5b6770")  # one for each class
_MAX_LABEL = 26


def styled_axes(ax: Axes | None) -> Axes:
    """Style the given axes, or new ones."""
    if ax is None:
        from matplotlib import pyplot  # which picks a backend, so only when it is needed

        _, ax = pyplot.subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def largest_positions(values: np.ndarray, at_most: int) -> np.ndarray:
    """Give the sorted positions of the largest values. Of equal ones, the earlier is taken."""
    return np.sort(np.argsort(-values, kind="stable")[:at_most])


def draw_bars(ax: Axes, values: pd.Series, colours: str | list[str]) -> None:
    """Draw a labelled bar for each value, from the top down."""
    ax.barh(range(len(values)), values, color=colours, height=0.7)
    ax.set_yticks(range(len(values)), short_labels(values.index), parse_math=False)
    ax.set_ylim(max(len(values), 5) - 0.5, -0.6)
    ax.tick_params("y", length=0)


def short_labels(names: Iterable[object], longest: int = _MAX_LABEL) -> list[str]:
    """Make users' names short and printable."""
    texts = ("".join(c if c.isprintable() else " " for c in str(name)) for name in names)
    return [text if len(text) <= longest else text[: longest - 1] + "…" for text in texts]


def plain_text(name: object) -> str:
    """Make a user's name fit for an axis or a legend, where matplotlib would take dollar signs for mathematics."""
    return short_labels([name], 36)[0].replace("$", r"\$")


def cell_text(cell: object) -> str:
    """Write one cell of a table."""
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return "missing"
    if isinstance(cell, pd.Timestamp):
        return f"{cell:%Y-%m-%d}" if cell == cell.normalize() else f"{cell:%Y-%m-%d %H:%M}"
    if isinstance(cell, float | np.floating):
        number = float(cell)
        return str(int(number)) if number.is_integer() and abs(number) < 1e4 else format_number(number)  # as a year
    return str(cell)


def number_ticks(*axes: Axis, n_ticks: int = 5) -> None:
    """Give axes a few ticks, written out in full."""
    from matplotlib.ticker import MaxNLocator

    for axis in axes:
        axis.set_major_locator(MaxNLocator(n_ticks, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(lambda value, _: f"{value:,.10g}" if abs(value) >= 1e4 else f"{value + 0.0:.6g}")


def value_ticks(ax: Axes, values: pd.Index, *, is_category: bool) -> None:
    """Mark the x axis for a column's values. A category's levels are drawn at 0, 1, 2 and so on."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    if is_category:
        labels = short_labels(map(cell_text, values), 18)
        rotation, alignment = (35, "right") if len(labels) * max(map(len, labels)) > 40 else (0, "center")
        ax.set_xticks(range(len(labels)), labels, parse_math=False, rotation=rotation, ha=alignment)
        ax.set_xlim(-0.5, len(labels) - 0.5)
    elif values.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        number_ticks(ax.xaxis)


def legend_above(ax: Axes) -> None:
    """Put the classes' legend where it hides no line."""
    labels = ax.get_legend_handles_labels()[1]
    n_columns = max(2, 48 // (max(map(len, labels)) + 5))
    ax.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), ncols=n_columns, frameon=False, fontsize="small", columnspacing=1
    )
