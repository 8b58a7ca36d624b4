"""Write the function by which an export trains its pipeline."""

import textwrap

from sklearn.pipeline import Pipeline

from autopipe.export.expressions import Printer
from autopipe.export.stock import estimators_in, is_ours, splits_rows
from autopipe.records import Summary
from autopipe.steps.base import fit_params, relative_weights, takes_weights
from autopipe.steps.copies import find_copies, groups_with_copies
from autopipe.steps.read_numbers import read_numbers

_DOCSTRING = '"""Train a copy. On the rows of the search, that gives the model it found."""'
_REFUSAL = """if {given}:
    raise ValueError("The search had no {what}, so this code takes none.")"""


def fit_function(name: str, unfitted: str, pipeline: Pipeline, summary: Summary, printer: Printer) -> str:
    """Write the function `name`, which trains a copy of `pipeline`. The code knows that as `unfitted`."""
    own_steps = [step for step in estimators_in(pipeline) if is_ours(step) and not isinstance(step, Pipeline)]
    is_stock = not any(fit_params(step, [1], [1]) for step in own_steps)
    lines = [_DOCSTRING, _target_line(summary, printer), *_copies_lines(summary, printer)]

    # Our steps lose their code for weights and groups if the search had neither.
    had_either = summary.weighted or summary.grouped
    passes_weights = had_either or (is_stock and takes_weights(pipeline))
    refused = [] if passes_weights else ["sample_weight"]
    refused += ["groups"] if splits_rows(pipeline) and not had_either else []
    if refused:
        given = " or ".join(f"{argument} is not None" for argument in refused)
        lines.append(_REFUSAL.format(given=given, what=" or ".join(refused)))
    if had_either:
        lines.append(f"sample_weight = {printer.refer(relative_weights)}(sample_weight)")
    keys = fit_params(pipeline, [1] if passes_weights else None, [1] if had_either else None)
    arguments = "".join(f", {key}={key.rpartition('__')[2]}" for key in keys)

    call = f"return clone({unfitted}).fit(X, y{arguments})"
    lines += (
        [call] if is_stock else ["with threadpool_limits(1):  # more threads would round differently", f"    {call}"]
    )
    return f"def {name}(X, y, sample_weight=None, groups=None):\n" + textwrap.indent("\n".join(lines), "    ")


def _target_line(summary: Summary, printer: Printer) -> str:
    """Write the line that gives `y` the form that it had in the search."""
    if summary.target_spelling is not None:
        arguments = "".join(f", {name}={value!r}" for name, value in summary.target_spelling.items())
        return f"y = {printer.refer(read_numbers)}(pd.Series(np.ravel(y)){arguments})"
    # `y` may come as objects, which scikit-learn takes for classes only if they are strings.
    is_typed = summary.label_type.startswith(("bool", "int", "uint", "float"))
    return "y = np.ravel(y)" + (f'.astype("{summary.label_type}")' if is_typed else "")


def _copies_lines(summary: Summary, printer: Printer) -> list[str]:
    """Write the lines that group duplicated rows, if the search did."""
    if summary.copies_reader is None:
        return []
    join, find = printer.refer(groups_with_copies), printer.refer(find_copies)
    return [
        "# Copies of a row stay together wherever a step splits its training rows.",
        f"reader = {printer.expression(summary.copies_reader)}",
        f"groups = {join}({find}(reader.fit_transform(X), y), groups)",
    ]
