"""Print a pipeline as a module that runs without autopipe.

It is printed from the estimator itself, so the two cannot drift. Users' text enters only through `repr`.
"""

import ast
import textwrap
from collections.abc import Callable, Hashable

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from autopipe.export.definitions import Definitions
from autopipe.export.expressions import Printer
from autopipe.export.fit_function import fit_function
from autopipe.export.formatting import formatted
from autopipe.export.header import describe, library_versions
from autopipe.export.stock import is_ours, stock_model
from autopipe.export.syntax import mentions
from autopipe.export.trimming import Trimmer
from autopipe.records import Summary
from autopipe.steps import Forecaster, RecencyWeighted, ScaledTarget, SparseRidge
from autopipe.steps.per_target import PerTarget, split_targets
from autopipe.steps.plain import Guarded

STEPS_FOLLOW = "# The rest defines the steps that scikit-learn does not have."
_FEW_LINES = 60  # of copied steps; more of them go below the pipeline
# The command line asks for one model's code three times: for the checkpoint, the file and the report.
_latest_trimming: dict[tuple[str, bool], tuple[dict[str, str], dict[type, set[str]]]] = {}

_TARGETS_FIT = '''def fit(X, Y, sample_weight=None, groups=None):
    """Train a copy of each target's pipeline. `Y`'s columns go by name, or by position."""
    names = [name for name, _ in exported_pipeline.models]
    pairs = zip([{functions}], split_targets(Y, names))
    models = [train(X, y, sample_weight, groups) for train, y in pairs]
    return PerTarget.from_fitted(list(zip(names, models)))'''


def export_code(pipeline: Pipeline, summary: Summary, script: str = "", trim: bool = True) -> str:
    """Write a module with the unfitted `exported_pipeline`, and a `fit` that trains it as the search did.

    A `script` starts with its imports, and goes at the end.
    """
    stock, summary = stock_model(pipeline, summary)

    def functions(printer: Printer) -> list[str]:
        return [fit_function("fit", "exported_pipeline", stock, summary, printer)]

    return _module(stock, [summary], functions, describe(summary), script, trim)


def checkpoint_code(pipeline: Pipeline, summary: Summary) -> str:
    """Write the code that a checkpoint keeps. While the search runs, no time is spent on trimming it."""
    return export_code(pipeline, summary, trim=summary.stop_reason is not None)


def export_targets(models: list[tuple[Hashable, Pipeline, Summary]]) -> str:
    """Write one such module for several targets, each given as (name, pipeline, summary)."""
    names = [name for name, _, _ in models]
    stock = [stock_model(pipeline, summary) for _, pipeline, summary in models]
    header = []
    for number, (name, _, summary) in enumerate(models, 1):
        header += [f"Target {number}, {name!r}: {summary.task}.", *describe(summary)]

    def functions(printer: Printer) -> list[str]:
        printer.expression(split_targets)  # takes in its source
        fits = {f"fit_{i + 1}": f"exported_pipeline.models[{i}][1]" for i in range(len(models))}
        each = [fit_function(*fit, *model, printer) for fit, model in zip(fits.items(), stock, strict=True)]
        return [*each, _TARGETS_FIT.format(functions=", ".join(fits))]

    joined = PerTarget([(name, pipeline) for name, (pipeline, _) in zip(names, stock, strict=True)])
    return _module(joined, [summary for _, summary in stock], functions, header)


def _module(
    model: BaseEstimator,
    summaries: list[Summary],
    functions: Callable[[Printer], list[str]],
    header: list[str],
    script: str = "",
    trim: bool = True,
) -> str:
    """Put a module together. `functions` prints those that train the model."""
    definitions = Definitions()
    # A first pass takes every name, so that the variables can avoid them, and shows what the steps are used for.
    draft = Printer(definitions.refer, definitions.has)
    draft_code = [draft.expression([model, clone, threadpool_limits]), *functions(draft), *draft.variables]
    printer = Printer(definitions.refer, definitions.has)
    has_row_values = any(each.weighted or each.grouped for each in summaries)
    if not trim:
        sources = [*definitions.ours.values(), *definitions.theirs.values()]
    else:
        sources = _copied_code(definitions, draft_code, draft.estimators, has_row_values, printer)

    last = printer.expression(model)
    # Members that share a step would otherwise change together under `set_params`.
    last = f"clone({last})" if printer.has_shared_steps else last
    steps = [f"{name} = {text}" for text, name in printer.variables.items()]
    if sum(source.count("\n") + 3 for source in sources) <= _FEW_LINES:
        body = [*sources, "\n".join([*steps, f"exported_pipeline = {last}"]), *functions(printer)]
    else:
        build = "def build_pipeline():\n" + textwrap.indent("\n".join([*steps, f"return {last}"]), "    ")
        body = [build, *functions(printer), STEPS_FOLLOW, *sources, "exported_pipeline = build_pipeline()"]

    script_imports, _, script = script.partition("\n\n")
    imports = [*definitions.imports, "import numpy as np", "from dataclasses import dataclass", script_imports]
    constants = [f"{name} = {text}" for text, name in printer.constants.items()]
    top = "\n\n".join(["\n".join(imports), "\n".join(constants)])
    code = formatted("\n".join([top, "\n\n".join([*body, script])]))
    comments = [f"# {line}\n" for line in [f"Found by autopipe, with {library_versions(code)}.", *header]]
    return "".join([*comments, "\n", code])


def _copied_code(
    definitions: Definitions, code: list[str], estimators: list[BaseEstimator], has_row_values: bool, printer: Printer
) -> list[str]:
    """Give our constants, our steps trimmed to what `code` uses of them, and then the user's own definitions."""
    ours, theirs = definitions.ours, list(definitions.theirs.values())

    for step in estimators:
        if isinstance(step, Guarded) and step.categories:  # the trimmed class may name this list
            printer.columns("categories", step.categories)

    # There is no telling what a user's subclass needs of a step.
    if all(type(each).__name__ in ours for each in estimators if is_ours(each)):
        whole_code = "\n".join([*code, *theirs])
        has_row_values = has_row_values or any(map(_makes_weights, estimators))
        key = whole_code, has_row_values
        if (trimmed := _latest_trimming.get(key)) is None:
            roots = mentions(ast.parse(whole_code))
            names = set(roots.names)
            trimmer = Trimmer(
                ours, definitions.values, estimators, names, roots.attributes, has_row_values, printer.expression
            )
            trimmed = trimmer.run()
            _latest_trimming.clear()
        ours, printer.omitted = _latest_trimming[key] = trimmed
    constants = [source for name, source in ours.items() if isinstance(definitions.values[name], int | float | str)]
    others = [source for source in ours.values() if source not in constants]
    return [*filter(None, ["\n".join(constants)]), *others, *theirs]


def _makes_weights(step: BaseEstimator) -> bool:
    is_relative = isinstance(step, ScaledTarget) and step.relative
    return is_relative or isinstance(step, RecencyWeighted | SparseRidge | Forecaster)
