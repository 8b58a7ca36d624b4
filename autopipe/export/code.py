"""Print a pipeline as a module that runs without autopipe.

It is printed from the estimator itself, so the two cannot drift. Users' text enters only
through `repr`.
"""

import builtins
import keyword
import re
import sys
from collections.abc import Hashable

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from autopipe.export.definitions import Definitions
from autopipe.export.expressions import Expression, Printer
from autopipe.inspection.parts import columns_by_kind
from autopipe.records import Summary
from autopipe.steps import Thresholded, Vote
from autopipe.steps.base import fit_rows, relative_weights
from autopipe.steps.copies import find_copies, groups_with_copies
from autopipe.steps.per_target import PerTarget, split_targets
from autopipe.steps.read_numbers import read_numbers
from autopipe.steps.sources import inner_pipeline

STEPS_FOLLOW = "# The rest defines the steps that scikit-learn does not have."
_DOCSTRING = '''"""A {task} pipeline found by autopipe. It runs without autopipe.

    model = fit(X, y)
    model.predict(new_rows)

`exported_pipeline` is the same pipeline, unfitted.
"""'''

_FIT = '''def {name}(X, y, sample_weight=None, groups=None):
    """Train a new copy of the pipeline. On the search's rows, that gives the search's model."""
{preparation}
    with threadpool_limits(1):  # as in the search: more threads would add numbers in another order
        return fit_rows(clone({unfitted}), X, y, relative_weights(sample_weight), groups)'''

_TARGETS_DOCSTRING = '''"""A pipeline for each of {count} targets, found by autopipe. It runs without autopipe.

    model = fit(X, Y)
    model.predict(new_rows)  # a column for each target

`exported_pipeline` is the same model, unfitted.
"""'''

_TARGETS_FIT = '''def fit(X, Y, sample_weight=None, groups=None):
    """Train a new copy of each target's pipeline. The columns of `Y` are matched by name, or else by position."""
    names = [name for name, _ in exported_pipeline.models]
{functions}
    models = [train(X, y, sample_weight, groups) for train, y in zip(functions, split_targets(Y, names))]
    return PerTarget.from_fitted(list(zip(names, models)))'''


def export_code(pipeline: Pipeline, summary: Summary) -> str:
    """Write a module with the unfitted `exported_pipeline`, and a `fit` that trains it as the search did."""
    definitions = Definitions()
    sections = _model_sections(pipeline, summary, definitions)
    header = _comment([*_scores(summary), _libraries(definitions), *_frozen_values(summary)])
    return _module(_DOCSTRING.format(task=summary.task), header, sections, definitions)


def export_targets(models: list[tuple[Hashable, Pipeline, Summary]]) -> str:
    """Write one such module for several targets, each given as (name, pipeline, summary)."""
    definitions = Definitions()
    printer = Printer(definitions.refer)
    printer.expression([PerTarget, split_targets])  # takes in their source
    sections, pairs, functions = [], [], []
    for number, (name, pipeline, summary) in enumerate(models, 1):
        literal = printer.expression(name)
        title = f"Target {number}, {literal.flat()}: {summary.task}."
        sections.append(_comment([title, *_scores(summary), *_frozen_values(summary)]))
        sections += _model_sections(pipeline, summary, definitions, number)
        pairs.append(Expression("(", [literal, Expression(f"build_pipeline_{number}()")], ")"))
        functions.append(Expression(f"fit_{number}"))
    sections.append("\n".join(["def build_pipeline():", *Expression("return PerTarget([", pairs, "])").lines(4)]))
    sections.append(_TARGETS_FIT.format(functions="\n".join(Expression("functions = [", functions, "]").lines(4))))
    header = _comment([_libraries(definitions)])
    return _module(_TARGETS_DOCSTRING.format(count=len(models)), header, sections, definitions)


def _module(docstring: str, header: str, sections: list[str], definitions: Definitions) -> str:
    """Put the imports above the sections, and the copied definitions below them."""
    top = "\n\n".join([docstring, header, "\n".join(definitions.import_lines())])
    return "\n\n\n".join([top, *sections, STEPS_FOLLOW, *definitions.sources, "exported_pipeline = build_pipeline()\n"])


def _model_sections(pipeline: Pipeline, summary: Summary, definitions: Definitions, number: int = 0) -> list[str]:
    """Write a model's lists of columns, the function that builds it and the one that trains it.

    Among several targets, their names end in the target's `number`, which counts from 1.
    """
    suffix = f"_{number}" if number else ""
    unfitted = f"exported_pipeline.models[{number - 1}][1]" if number else "exported_pipeline"
    printer = Printer(definitions.refer)
    # A first pass takes every name, so that the variables can avoid them. `fit_rows` brings numpy.
    printer.expression([fit_rows, relative_weights, pipeline, clone, threadpool_limits])
    preparation = [_target_line(summary, printer), *_copies_lines(summary, printer)]
    inner = inner_pipeline(pipeline)
    columns = []
    for kind, names in columns_by_kind(inner[0]).items():
        shown_as = names if isinstance(names, dict) else list(names)
        columns += printer.assign(kind.upper() + suffix, names, shown_as).lines()
    build = [f"def build_pipeline{suffix}():"]
    model = inner[-1].estimator if isinstance(inner[-1], Thresholded) else inner[-1]
    if isinstance(model, Vote):
        for name, member in model.members:
            build += printer.assign(_variable(name, definitions), member, shown_as=member).lines(4)
    build += printer.expression(pipeline).behind("return ").lines(4)
    functions = [
        "\n".join(build),
        _FIT.format(name=f"fit{suffix}", unfitted=unfitted, preparation="\n".join(preparation)),
    ]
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
