"""Turn a plot into an image that a page can hold."""

import base64
import io
from collections.abc import Callable
from typing import NamedTuple

from autopipe.messages import quietly
from autopipe.plots.style import styled_axes


class Figure(NamedTuple):
    """An image, with the words around it."""

    title: str
    image: str
    note: str


def image(draw: Callable[..., object]) -> str:
    """Call `draw` with new axes, and give an SVG in a data URL. Text stays text, so that any script can be shown."""
    import matplotlib.figure

    svg = io.BytesIO()
    with quietly(), matplotlib.rc_context({"svg.fonttype": "none", "font.size": 10, "axes.edgecolor": "#8a949c"}):
        figure = matplotlib.figure.Figure(figsize=(5, 3.4), layout="constrained")
        draw(styled_axes(figure.add_subplot()))
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
