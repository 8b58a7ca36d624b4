"""Print a pipeline as a module that runs without autopipe.

It is printed from the estimator itself, so the two cannot drift. Users' text enters only
through `repr`.
"""

import builtins
import keyword
import re
import sys

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from autopipe.export.definitions import Definitions
from autopipe.export.expressions import Printer
from autopipe.inspection.parts import columns_by_kind, inner_pipeline
from autopipe.records import Summary
from autopipe.steps import Thresholded, Vote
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
    """Write a module with the unfitted `exported_pipeline`, and a `fit` that trains it as the search did."""
    definitions = Definitions()
    sections = _model_sections(pipeline, summary, definitions)
    header = _comment([*_scores(summary), _libraries(definitions), *_frozen_values(summary)])
    top = "\n\n".join([_DOCSTRING.format(task=summary.task), header, "\n".join(definitions.import_lines())])
    end = [STEPS_FOLLOW, *definitions.sources, "exported_pipeline = build_pipeline()\n"]
    return "\n\n\n".join([top, *sections, *end])


def _model_sections(pipeline: Pipeline, summary: Summary, definitions: Definitions) -> list[str]:
    """Write a model's lists of columns, the function that builds it and the one that trains it."""
    printer = Printer(definitions.refer)
    # A first pass takes every name, so that the variables can avoid them. `fit_rows` brings numpy.
    printer.expression([fit_rows, relative_weights, pipeline, clone, threadpool_limits])
    preparation = [_target_line(summary, printer), *_copies_lines(summary, printer)]
    inner = inner_pipeline(pipeline)
    columns = []
    for kind, names in columns_by_kind(inner[0]).items():
        columns += printer.assign(kind.upper(), names, shown_as=names if kind == "dates" else list(names)).lines()
    build = ["def build_pipeline():"]
    model = inner[-1].estimator if isinstance(inner[-1], Thresholded) else inner[-1]
    if isinstance(model, Vote):
        for name, member in model.members:
            build += printer.assign(_variable(name, definitions), member, shown_as=member).lines(4)
    build += printer.expression(pipeline).behind("return ").lines(4)
    functions = ["\n".join(build), _FIT.format(preparation="\n".join(preparation))]
    return ["\n".join(["# The columns that it needs.", *columns]), *functions] if columns else functions


def _target_line(summary: Summary, printer: Printer) -> str:
    """Write the line that gives `y` the form that it had in the search."""
    if summary.target_spelling is not None:
        arguments = "".join(f", {name}={value!r}" for name, value in summary.target_spelling.items())
        return f"    y = {printer.refer(read_numbers)}(pd.Series(np.ravel(y)){arguments})"
    # `y` may come as objects, which scikit-learn takes for classes only if they are strings.
    is_typed = summary.label_type.startswith(("bool", "int", "uint", "float"))
    return "    y = np.ravel(y)" + (f'.astype("{summary.label_type}")' if is_typed else "")


def _copies_lines(summary: Summary, printer: Printer) -> list[str]:
    """Write the lines that group duplicated rows, if the search did."""
    if summary.copies_reader is None:
        return []
    join, find = printer.refer(groups_with_copies), printer.refer(find_copies)
    return [
        "    # Copies of a row stay together wherever a step splits its training rows.",
        *printer.expression(summary.copies_reader).behind("reader = ").lines(4),
        f"    groups = {join}({find}(reader.fit_transform(X), y), groups)",
    ]


def _variable(name: str, definitions: Definitions) -> str:
    """Turn a member's name into that of a variable which hides nothing."""
    name = re.sub(r"\W|^(?=\d)", "_", name.lower(), flags=re.ASCII)
    is_taken = keyword.iskeyword(name) or definitions.has(name) or hasattr(builtins, name)
    return f"{name}_member" if is_taken else name


def _comment(lines: list[str]) -> str:
    return "\n".join(f"# {line}" for line in lines)


def _libraries(definitions: Definitions) -> str:
    packages = sorted(definitions.packages - sys.stdlib_module_names)
    versions = [f"{name} {version}" for name in packages if (version := getattr(sys.modules[name], "__version__", ""))]
    return f"Libraries: {', '.join(versions)}."


def _scores(summary: Summary) -> list[str]:
    """Say how the model scored, and what range its predictions have."""
    score = (
        f"Search score by {summary.metric!r}: {summary.score:.5g}. That is optimistic, since the search chose by it."
    )
    if not np.isfinite(summary.score):
        score = f"It has no score by {summary.metric!r}, since it did not finish every fold."
    lines = [score, f"The baseline scores {summary.baseline_score:.5g}. Rows: {summary.rows}; folds: {summary.folds}."]
    if summary.holdout:
        lines.append(f"Holdout score: {summary.holdout}.")
    if summary.target_range:
        lines.append(f"Predictions stay {summary.within_range}.")
    return lines


def _frozen_values(summary: Summary) -> list[str]:
    """List the values that were fitted in the search, and are now constants."""
    lines = []
    for member in summary.members:
        values = [f"weight {member.weight:g}"] if len(summary.members) > 1 or member.weight != 1 else []
        if member.plan.rounds:
            values.append(f"{'at most ' if member.plan.stop else ''}{member.plan.rounds} rounds")
        if member.plan.rows:
            values.append(f"a sample of {member.plan.rows} rows")
        if values:
            lines.append(f"  {member.name!r}: {', '.join(values)}")
    if summary.threshold is not None:
        lines.append(f"  'threshold': {summary.threshold:g}")
    return ["Values that the search froze:", *lines] if lines else []
