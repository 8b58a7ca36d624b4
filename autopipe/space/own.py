"""Turn the user's own pipelines into operators, so that they can start the search and evolve."""

from collections.abc import Mapping
from dataclasses import replace
from inspect import signature

from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from autopipe.fingerprints import describe
from autopipe.records import Profile
from autopipe.space.column_lists import for_columns, starts_with_columns
from autopipe.space.component import parse_component
from autopipe.space.operator import Operator, make_operator
from autopipe.space.ranges import Choice, Range
from autopipe.steps import InTimeOrder, OwnPipeline
from autopipe.steps.reading import Reader

_WEIGHT = 0.02  # they are seldom picked at random, since the space has their like already


def own_operators(
    pipeline: BaseEstimator, known: Mapping[str, Operator], profile: Profile, where: str
) -> list[Operator]:
    """Make an operator of each step, first step first.

    Each starts at the user's values, and varies the parameters that the space's operator of that class does.
    """
    if isinstance(pipeline, type) or not hasattr(pipeline, "get_params") or not hasattr(pipeline, "predict"):
        raise TypeError(f"{where} must be a scikit-learn model, or a Pipeline that ends in one; got {pipeline!r}.")
    steps = _flat(pipeline)
    if isinstance(steps[0], InTimeOrder):
        pipeline = steps[0].estimator
        steps = _flat(pipeline)
    if starts_with_columns(pipeline) and profile.columns:
        pipeline = for_columns(pipeline, profile.given_columns, profile.columns)
    if isinstance(steps[0], ColumnTransformer | Reader):
        steps = [OwnPipeline(pipeline)]
    return [_operator(step, known, profile.meta_features, where) for step in steps]


def _flat(step: BaseEstimator | str | None) -> list[BaseEstimator]:
    """List the estimators in nested pipelines, without "passthrough" steps."""
    if isinstance(step, Pipeline):
        return [inner for _, part in step.steps for inner in _flat(part)]
    return [] if step is None or isinstance(step, str) else [step]


def _operator(
    step: BaseEstimator, known: Mapping[str, Operator], meta_features: frozenset[str], where: str
) -> Operator:
    like = next((operator for operator in known.values() if operator.core.factory is type(step)), None)
    defaults = {name: parameter.default for name, parameter in signature(type(step)).parameters.items()}
    params = step.get_params(deep=False)
    ranges = {}
    if like is not None:
        varied = [name for name in like.core.ranges if name in params and name not in like.pinned]
        ranges = {name: _starting_at(like.core.ranges[name], params[name]) for name in varied}
    changed = [name for name, value in params.items() if describe(value) != describe(defaults.get(name, ...))]
    fixed = {name: params[name] for name in changed if name not in ranges}
    core = replace(parse_component(type(step), {}, where), fixed=fixed, ranges=ranges)
    metadata = {} if like is None else {"@family": like.family, "@cost": like.cost}
    return replace(make_operator(core, metadata, meta_features, where, literal=True), own=True, weight=_WEIGHT)


def _starting_at(values: Range, value: object) -> Range:
    """Start a range at the user's value. A list of choices gains it; an interval that lacks it gives way to it."""
    if isinstance(values, Choice):
        position = values.gene(value)
        if position is None:
            return Choice((*values.values, value), start=len(values.values))
        return replace(values, start=position)
    if isinstance(value, int | float) and values.gene(value) is not None:
        return replace(values, start=value)
    return Choice((value,))
