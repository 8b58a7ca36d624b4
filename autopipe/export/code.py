"""Print a pipeline as a module that runs without autopipe.

It is printed from the estimator itself, so the two cannot drift. Users' text enters only
through `repr`.
"""

import builtins
import keyword
import re
import sys
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from autopipe.export.definitions import Definitions
from autopipe.export.expressions import Printer
from autopipe.inspection.parts import inner_pipeline
from autopipe.records import Member, Summary
from autopipe.steps import ReadAsGiven, ReadTable, Thresholded, Vote
from autopipe.steps.base import fit_rows, relative_weights
from autopipe.steps.copies import find_copies, groups_with_copies
from autopipe.steps.read_numbers import read_numbers

STEPS_FOLLOW = "# The rest defines the steps that scikit-learn does not have."
_DOCSTRING = '''"""A {task} pipeline found by autopipe. It runs without autopipe.

    model = fit(X, y)
    model.predict(new_rows)

`exported_pipeline` is the same pipeline, unfitted.
"""'''

_FIT = '''def fit(X, y, sample_weight=None, groups=None):
    """Train a new copy of the pipeline. On the search's rows, that gives the search's model."""
{preparation}
    with threadpool_limits(1):  # as in the search: more threads would add numbers in another order
        return fit_rows(clone(exported_pipeline), X, y, relative_weights(sample_weight), groups)'''


def export_code(pipeline: Pipeline, summary: Summary) -> str:
    definitions = Definitions()
    printer = Printer(definitions.refer)
    # A first pass takes every name, so that the variables can avoid them. `fit_rows` brings numpy.
    printer.expression([fit_rows, relative_weights, pipeline, clone, threadpool_limits])
    preparation = [_target_line(summary, printer), *_copies_lines(summary, printer)]
    inner = inner_pipeline(pipeline)
    columns = _column_lists(inner[0], printer)
    body: list[str] = []
    last = inner[-1].estimator if isinstance(inner[-1], Thresholded) else inner[-1]
    if isinstance(last, Vote):
        for name, member in last.members:
            body += printer.assign(_variable(name, definitions), member).lines(4)
    body += printer.expression(pipeline).behind("return ").lines(4)
    top = [_DOCSTRING.format(task=summary.task), _header(summary, definitions), "\n".join(definitions.import_lines())]
    sections = [
        "\n\n".join(top + columns),
        "\n".join(["def build_pipeline():", *body]),
        _FIT.format(preparation="\n".join(preparation)),
        STEPS_FOLLOW,
        *definitions.sources,
        "exported_pipeline = build_pipeline()",
    ]
    return "\n\n\n".join(sections) + "\n"


def _target_line(summary: Summary, printer: Printer) -> str:
    if (spelling := summary.target_spelling) is not None:
        arguments = "".join(f", {name}={value!r}" for name, value in spelling.items())
        return f"    y = {printer.refer(read_numbers)}(pd.Series(np.ravel(y)){arguments})"
    # `y` may come as objects, which scikit-learn takes for classes only if they are strings.
    is_typed = summary.label_type.startswith(("bool", "int", "uint", "float"))
    return "    y = np.ravel(y)" + (f'.astype("{summary.label_type}")' if is_typed else "")


def _copies_lines(summary: Summary, printer: Printer) -> list[str]:
    if summary.copies_reader is None:
        return []
    join, find = printer.refer(groups_with_copies), printer.refer(find_copies)
    return [
        "    # Copies of a row stay together wherever a step splits its training rows.",
        *printer.expression(summary.copies_reader).behind("reader = ").lines(4),
        f"    groups = {join}({find}(reader.fit_transform(X), y), groups)",
    ]


def _column_lists(reader: Any, printer: Printer) -> list[str]:
    if not isinstance(reader, ReadTable | ReadAsGiven):
        return []
    lines = ["# The columns that it needs."]
    for kind in ("numbers", "categories", "dates", "texts", "columns"):
        if names := getattr(reader, kind, None):
            lines += printer.assign(kind.upper(), names, names if kind == "dates" else list(names)).lines()
    return ["\n".join(lines)]


def _variable(name: str, definitions: Definitions) -> str:
    name = re.sub(r"\W|^(?=\d)", "_", name.lower(), flags=re.ASCII)
    return f"{name}_member" if keyword.iskeyword(name) or definitions.has(name) or hasattr(builtins, name) else name


def _header(summary: Summary, definitions: Definitions) -> str:
    packages = sorted(definitions.packages - sys.stdlib_module_names)
    versions = [f"{name} {version}" for name in packages if (version := getattr(sys.modules[name], "__version__", ""))]
    lines = [
        f"Search score by {summary.metric!r}: {summary.score:.5g}. That is optimistic, since the search chose by it."
        if np.isfinite(summary.score)
        else f"It has no score by {summary.metric!r}, since it did not finish every fold.",
        f"A constant predictor scores {summary.baseline_score:.5g}. Rows: {summary.rows}; folds: {summary.folds}.",
        *([f"Holdout score: {summary.holdout}."] if summary.holdout else []),
        *([f"Predictions stay {summary.within_range}."] if summary.target_range else []),
        f"Libraries: {', '.join(versions)}.",
    ]
    frozen = [(member.name, _frozen(member, len(summary.members) > 1)) for member in summary.members]
    frozen += [("threshold", f"{summary.threshold:g}")] if summary.threshold is not None else []
    if any(values for _, values in frozen):
        lines += ["Values that the search froze:", *(f"  {name!r}: {values}" for name, values in frozen if values)]
    return "\n".join(f"# {line}" for line in lines)


def _frozen(member: Member, in_vote: bool) -> str:
    plan = member.plan
    values = [
        (in_vote or member.weight != 1) and f"weight {member.weight:g}",
        plan.rounds and f"{'at most ' if plan.stop else ''}{plan.rounds} rounds",
        plan.rows and f"a sample of {plan.rows} rows",
    ]
    return ", ".join(value for value in values if isinstance(value, str))
