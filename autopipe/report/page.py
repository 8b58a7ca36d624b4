"""Gather what the page shows from a fitted estimator. The templates escape all of it."""

import base64
import io
import math
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple, TypeGuard

import jinja2
import pandas as pd

from autopipe import plots
from autopipe.export.code import STEPS_FOLLOW
from autopipe.inspection.fitted_search import FittedSearch, FittedSelector, FittedTargets, searches_of
from autopipe.messages import quietly
from autopipe.records import FAILURES, UNUSED
from autopipe.report.diagram import boxes
from autopipe.steps.frames import Table

_PAGE_ROWS = 15
_NOTEBOOK_ROWS = 5
_MAX_ANCESTORS = 12
_MAX_CAUSES = 10


class Card(NamedTuple):
    """A number or an image, with the words around it."""

    title: str
    content: str
    note: str


def report_page(model: FittedSearch | FittedTargets, X: Table | None) -> str:
    """Render the whole report. `X` has rows for the feature importance, if the model's own are not to be used."""
    try:
        code, why_no_code = model.export() or "", None
    except ValueError as error:
        code, why_no_code = "", str(error)
    head, _, rest = code.partition(STEPS_FOLLOW)
    searches = [{"target": target, **_details(search, X)} for target, search in searches_of(model)]
    return _template("page.html").render(
        searches=searches, code=head.strip(), rest_of_code=STEPS_FOLLOW + rest, why_no_code=why_no_code
    )


def notebook_summary(model: FittedSearch | FittedTargets) -> str:
    """Render the winner, its scores and the top of the leaderboard, for each target."""
    searches = [{"target": target, **_overview(search, _NOTEBOOK_ROWS)} for target, search in searches_of(model)]
    return _template("notebook.html").render(name=type(model).__name__, searches=searches)


def _is_selector(model: FittedSearch) -> TypeGuard[FittedSelector]:
    return hasattr(model, "support_")


def _overview(model: FittedSearch, n_rows: int) -> dict[str, object]:
    """Gather what both the page and a notebook show. The winner's members are always among the leaderboard's rows."""
    board = model.leaderboard_.rename(columns={"mask": "pipeline", "n_features": "operator_count"})
    board["wins"] = board["pipeline"].isin([member.pipeline for member in model._summary.members])
    return {
        "summary": model._summary,
        "is_selector": _is_selector(model),
        "noun": "mask" if _is_selector(model) else "pipeline",
        "columns": model.selected_columns_,
        "n_columns": model.n_features_in_,
        "tried": len(board),
        "seconds": board["elapsed"].max() if len(board) else 0,
        "rows": board[(board.index < n_rows) | board["wins"]].reset_index(names="place").to_dict("records"),
    }


def _details(model: FittedSearch, X: Table | None) -> dict[str, object]:
    """Gather all that the page shows of one search."""
    board = model.leaderboard_
    failed = board[board["status"].isin(FAILURES)].astype({"error": str}).groupby(["status", "error"]).size()
    return _overview(model, _PAGE_ROWS) | {
        "familiar_score": _familiar_score(model),
        "diagram": boxes(model.fitted_pipeline_),
        "model_figures": list(_model_figures(model, X)),
        "search_figures": list(_search_figures(model)),
        "lineages": [(member, _lineage(board, member.pipeline)) for member in model._summary.members],
        "failures": list(failed.sort_values(ascending=False, kind="stable").items())[:_MAX_CAUSES],
        "n_failed": failed.sum(),
        "n_dropped": (board["status"] == "dropped").sum(),
        "left_out": [(name, kind) for name, kind in model.column_kinds_.items() if kind in UNUSED],
    }


def _familiar_score(model: FittedSearch) -> Card | None:
    """Give the root mean squared error or the accuracy, since the default metrics mean little to most readers."""
    summary, diagnostics = model._summary, model._diagnostics
    note = "On the holdout." if summary.holdout else "Optimistic."
    if summary.metric == "neg_mean_squared_error":
        scores = summary.holdout or summary
        error, baseline = (_number(abs(score) ** 0.5) for score in (scores.score, scores.baseline_score))
        return Card("Root mean squared error", error, f"{note} The baseline's is {baseline}.")
    if diagnostics is None or diagnostics.confusion is None or summary.metric == "accuracy":
        return None
    shares = diagnostics.confusion / diagnostics.confusion.sum()
    return Card("Accuracy", f"{shares.trace():.1%}", f"{note} The commonest class has {shares.sum(axis=1).max():.1%}.")


def _model_figures(model: FittedSearch, X: Table | None) -> Iterator[Card]:
    if X is not None or model._sample is not None:
        note = "1 would be as large a change as shuffling every column together."
        yield Card("Feature importance", _image(partial(plots.plot_importances, X=X), model), note)
    if diagnostics := model._diagnostics:
        note = "On the folds' validation rows, which the search chose by."
        if diagnostics.on_holdout:
            note = "On the holdout's rows."
        if diagnostics.confusion is not None:
            yield Card("Confusion matrix", _image(plots.plot_confusion, model), note)
        else:
            yield Card("Residuals", _image(plots.plot_residuals, model), note)


def _search_figures(model: FittedSearch) -> Iterator[Card]:
    note = "A dot for each that finished every fold; the poorest are off the axis."
    yield Card("Best score over time", _image(plots.plot_progress, model), note)
    yield Card("Score against size", _image(plots.plot_score_by_size, model), "What a smaller one would cost.")
    if _is_selector(model):
        note = "Pruning follows the last generation." if model.guided else ""
        yield Card("Fitness by generation", _image(plots.plot_fitness, model), note)
        note = "The winner's come first, in colour."
        yield Card("How often each column was chosen", _image(plots.plot_column_frequency, model), note)


def _image(plot: Callable[..., object], model: FittedSearch) -> str:
    """Draw a plot as an SVG in a data URL. Text stays text, so that the browser's fonts draw any script."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    with quietly(), rc_context({"svg.fonttype": "none", "font.size": 10, "axes.edgecolor": "#8a949c"}):
        figure = Figure(figsize=(5, 3.4), layout="constrained")
        plot(model, figure.add_subplot())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _lineage(board: pd.DataFrame, label: str) -> list[dict[str, object] | None]:
    """List a candidate's ancestors along each one's first parent, the oldest first. None stands for skipped ones."""
    rows = board.set_index(board.columns[0])
    line: list[dict[str, object] | None] = []
    while label in rows.index and len(line) < len(rows):
        row = rows.loc[label]
        parents = row["predecessor"]
        how = "crossover" if len(parents) > 1 else "mutation"
        if parents == ("ROOT",):  # which is no row, so the loop ends
            how = "start"
        line.insert(0, {"label": label, "how": how, "generation": row["generation"], "score": row["optimistic_score"]})
        label = parents[0]
    return line if len(line) <= _MAX_ANCESTORS else [*line[:2], None, *line[3 - _MAX_ANCESTORS :]]


@cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("autopipe.report", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": _number, "count": "{:,}".format, "short": _short}
    return environment.get_template(name)


def _number(value: float) -> str:
    """Format a score, with a true minus sign."""
    if not math.isfinite(value):
        return "none"
    return (f"{value:,.0f}" if 1e4 <= abs(value) < 1e8 else f"{value:.4g}").replace("-", "\u2212")


def _short(label: str) -> str:
    """Drop what a pipeline's label repeats: the operator's name before each setting, and `input_matrix`."""
    return re.sub(r"\b(\w+?__)+(?=\w+=)|input_matrix(, )?", "", label)
