"""Gather what the page shows from a fitted estimator. The templates escape all of it."""

import html
import math
import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Protocol, TypeGuard

import jinja2
import pandas as pd
from numpy.typing import ArrayLike

from autopipe import plots
from autopipe.export.code import STEPS_FOLLOW
from autopipe.inspection.fitted_search import FittedSearch, FittedSelector, FittedTargets, searches_of
from autopipe.records import FAILURES, UNUSED
from autopipe.report.diagram import boxes
from autopipe.report.figures import Figure, image
from autopipe.report.model import model_part
from autopipe.steps.frames import Table
from autopipe.steps.per_target import split_targets
from autopipe.wording import format_interval, format_number, format_score, is_error, metric_name

_PAGE_ROWS = 15
_NOTEBOOK_ROWS = 5
_MAX_ANCESTORS = 12
_MAX_CAUSES = 10


class Page(str):
    """A page's HTML, which a notebook displays."""

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and the notebook's leave each other alone.
        style = "width: 100%; height: 80vh; border: 1px solid #d9dfe3"
        return f'<iframe title="autopipe report" sandbox style="{style}" srcdoc="{html.escape(self)}"></iframe>'

    def _repr_pretty_(self, printer: "Printer", is_cycle: bool) -> None:
        printer.text(f"<autopipe report: {len(self):,} characters of HTML>")  # or a notebook would store it twice


class Printer(Protocol):
    """IPython's printer of plain text."""

    def text(self, text: str) -> None: ...


def report_page(
    model: FittedSearch | FittedTargets, X: Table | None, y: ArrayLike | None, deadline: float = math.inf
) -> Page:
    """Render the report, on new rows and their targets if there are any. The `deadline` is by `time.monotonic`."""
    try:
        code, why_no_code = model.export() or "", None
    except ValueError as error:
        code, why_no_code = "", str(error)
    head, marker, rest = code.partition(STEPS_FOLLOW)
    targets = [y] * len(searches_of(model))
    if isinstance(model, FittedTargets) and y is not None:
        targets = list(split_targets(y, model.target_names_))
    searches = [
        {"target": name, **model_part(search, X, its_y, deadline), **_search_part(search)}
        for (name, search), its_y in zip(searches_of(model), targets, strict=True)
    ]
    page = _template("page.html").render(
        searches=searches, code=head.strip(), rest_of_code=marker + rest, why_no_code=why_no_code
    )
    return Page(page)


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


def _search_part(model: FittedSearch) -> dict[str, object]:
    """Gather all that the page shows of one search."""
    board = model.leaderboard_
    failed = board[board["status"].isin(FAILURES)].astype({"error": str}).groupby(["status", "error"]).size()
    return _overview(model, _PAGE_ROWS) | {
        "diagram": boxes(model.fitted_pipeline_),
        "search_figures": list(_search_figures(model)),
        "lineages": [(member, _lineage(board, member.pipeline)) for member in model._summary.members],
        "failures": list(failed.sort_values(ascending=False, kind="stable").items())[:_MAX_CAUSES],
        "n_failed": failed.sum(),
        "n_dropped": (board["status"] == "dropped").sum(),
        "left_out": [(name, kind) for name, kind in model.column_kinds_.items() if kind in UNUSED],
    }


def _search_figures(model: FittedSearch) -> Iterator[Figure]:
    note = "A dot for each that finished every fold; the poorest are off the axis."
    yield Figure("Best score over time", image(partial(plots.plot_progress, model)), note)
    yield Figure(
        "Score against size", image(partial(plots.plot_score_by_size, model)), "What a smaller one would cost."
    )
    if _is_selector(model):
        note = "Pruning follows the last generation." if model.guided else ""
        yield Figure("Fitness by generation", image(partial(plots.plot_fitness, model)), note)
        note = "The winner's come first, in colour."
        yield Figure("How often each column was chosen", image(partial(plots.plot_column_frequency, model)), note)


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
    environment.filters |= {"number": _number, "count": "{:,}".format, "short": _short, "percent": _percent}
    environment.globals |= {
        "score": _score,
        "interval": format_interval,
        "is_error": is_error,
        "metric_name": metric_name,
    }
    return environment.get_template(name)


def _number(value: float) -> str:
    """Format a number, with a true minus sign."""
    return format_number(value).replace("-", "\u2212") if math.isfinite(value) else "none"


def _score(metric: str, score: float) -> str:
    return format_score(metric, score).replace("-", "\u2212") if math.isfinite(score) else "none"


def _percent(share: float) -> str:
    return f"{share:.1%}" if math.isfinite(share) else "none"


def _short(label: str) -> str:
    """Drop what a pipeline's label repeats: the operator's name before each setting, and `input_matrix`."""
    return re.sub(r"\b(\w+?__)+(?=\w+=)|input_matrix(, )?", "", label)
