"""Gather what the page shows from a fitted estimator. The templates escape all of it."""

import base64
import io
import math
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import jinja2
import pandas as pd

from autopipe import plots
from autopipe.export.code import STEPS_FOLLOW
from autopipe.messages import quietly
from autopipe.records import FAILURES, UNUSED
from autopipe.report.diagram import boxes

_TOP_ROWS = 15
_MAX_ANCESTORS = 12
_MAX_CAUSES = 10


def report_page(model: Any, X: Any) -> str:
    try:
        code, no_code = model.export(), None
    except ValueError as error:
        code, no_code = "", str(error)
    board = model.leaderboard_
    failed = board[board["status"].isin(FAILURES)].astype({"error": str}).groupby(["status", "error"]).size()
    head, _, rest = code.partition(STEPS_FOLLOW)
    return _template("page.html").render(
        **_overview(model, _TOP_ROWS),
        in_plain_terms=_in_plain_terms(model),
        diagram=boxes(model.fitted_pipeline_),
        code=head.strip(),
        rest_of_code=STEPS_FOLLOW + rest,
        no_code=no_code,
        model_figures=list(_model_figures(model, X)),
        search_figures=list(_search_figures(model)),
        lineages=[(member, _lineage(board, member.pipeline)) for member in model._summary.members],
        failures=list(failed.sort_values(ascending=False, kind="stable").items())[:_MAX_CAUSES],
        n_failed=failed.sum(),
        n_dropped=(board["status"] == "dropped").sum(),
        left_out=[(name, kind) for name, kind in model.column_kinds_.items() if kind in UNUSED],
    )


def notebook_summary(model: Any) -> str:
    return _template("notebook.html").render(**_overview(model, 5))


def _overview(model: Any, n_rows: int) -> dict[str, Any]:
    board, summary = model.leaderboard_, model._summary
    is_selector, weights = "mask" in board, {member.pipeline: member.weight for member in summary.members}
    board = board.rename(columns={"mask": "pipeline", "n_features": "operator_count"})
    shown = board[(board.index < n_rows) | board["pipeline"].isin(weights)]
    return {
        "name": type(model).__name__,
        "summary": summary,
        "is_selector": is_selector,
        "noun": "mask" if is_selector else "pipeline",
        "columns": model.selected_columns_,
        "n_columns": model.n_features_in_,
        "tried": len(board),
        "seconds": board["elapsed"].max() if len(board) else 0,
        "rows": [
            {**row, "place": place, "wins": row["pipeline"] in weights} for place, row in shown.to_dict("index").items()
        ],
    }


def _in_plain_terms(model: Any) -> tuple[str, str, str] | None:
    """The two default metrics mean little to most readers."""
    summary, answers = model._summary, model._diagnostics
    judged, note = summary.holdout or summary, "On the holdout." if summary.holdout else "Optimistic."
    if summary.metric == "neg_mean_squared_error":
        ours, constant = (_number(abs(score) ** 0.5) for score in (judged.score, judged.baseline_score))
        return "Root mean squared error", ours, f"{note} A constant's is {constant}."
    if answers is None or answers.confusion is None or summary.metric == "accuracy":
        return None
    shares = answers.confusion / answers.confusion.sum()
    return (
        "Rows predicted right",
        f"{shares.trace():.1%}",
        f"{note} The commonest class has {shares.sum(axis=1).max():.1%}.",
    )


def _model_figures(model: Any, X: Any) -> Iterator[tuple[str, str, str]]:
    if X is not None or model._sample is not None:
        caption = "1 would be as large a change as shuffling every column together."
        yield "Columns that it leans on", caption, _image(partial(plots.plot_importances, X=X), model)
    if answers := model._diagnostics:
        rows = "the holdout's rows" if answers.on_holdout else "the folds' validation rows, which the search chose by"
        if answers.confusion is not None:
            yield "Confusion matrix", f"On {rows}.", _image(plots.plot_confusion, model)
        else:
            yield "Residuals", f"On {rows}.", _image(plots.plot_residuals, model)


def _search_figures(model: Any) -> Iterator[tuple[str, str, str]]:
    yield (
        "Best score over time",
        "A dot for each that finished every fold; the poorest are off the axis.",
        _image(plots.plot_progress, model),
    )
    yield "Score against size", "What a smaller one would cost.", _image(plots.plot_score_by_size, model)
    if hasattr(model, "history_"):
        yield (
            "Fitness by generation",
            "Pruning follows the last generation." if model.guided else "",
            _image(plots.plot_fitness, model),
        )
        yield (
            "How often each column was chosen",
            "The winner's come first, in colour.",
            _image(plots.plot_column_frequency, model),
        )


def _image(plot: Callable[..., Any], model: Any) -> str:
    """Text stays text, so that the browser's fonts draw any script."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with quietly(), rc_context({"svg.fonttype": "none", "font.size": 10, "axes.edgecolor": "#8a949c"}):
        figure, svg = Figure(figsize=(5, 3.4), layout="constrained"), io.BytesIO()
        plot(model, figure.add_subplot())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _lineage(board: pd.DataFrame, label: str) -> list[dict[str, Any] | None]:
    """Oldest first, along each one's first parent. None stands for those that are skipped."""
    rows, line = board.set_index(board.columns[0]), list[dict[str, Any] | None]()
    while label in rows.index and len(line) < len(rows):
        row = rows.loc[label]
        parents = row["predecessor"]
        how = "start" if parents == ("ROOT",) else "crossover" if len(parents) > 1 else "mutation"
        line.append({"label": label, "how": how, "generation": row["generation"], "score": row["optimistic_score"]})
        if how == "start":
            break
        label = parents[0]
    line.reverse()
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
    if not math.isfinite(value):
        return "none"
    return (f"{value:,.0f}" if 1e4 <= abs(value) < 1e8 else f"{value:.4g}").replace("-", "\u2212")


def _short(label: str) -> str:
    """A pipeline's string without its repeats."""
    return re.sub(r"\b(\w+?__)+(?=\w+=)|input_matrix(, )?", "", label)
