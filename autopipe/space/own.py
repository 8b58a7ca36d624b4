"""Turn the user's own pipelines into operators, so that they can start the search and evolve."""

from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from autopipe.fingerprints import describe
from autopipe.records import Profile
from autopipe.space.column_lists import for_columns, starts_with_columns
from autopipe.space.operator import Operator, parse_operator
from autopipe.space.ranges import Choice, Range
from autopipe.steps import InTimeOrder, OwnPipeline
from autopipe.steps.reading import Reader

_WEIGHT = 0.02  # they are seldom picked at random, since the space has their like already


def own_operators(pipeline: Any, known: Mapping[str, Operator], profile: Profile, where: str) -> list[Operator]:
    """First step first. Each starts at the user's values, and varies what the space's operator of that class does."""
    if isinstance(pipeline, type) or not hasattr(pipeline, "get_params") or not hasattr(pipeline, "predict"):
        raise TypeError(f"{where} must be a scikit-learn model, or a Pipeline that ends in one; got {pipeline!r}.")
    steps = _flat(pipeline)
    if isinstance(steps[0], InTimeOrder):
        steps = _flat(pipeline := steps[0].estimator)
    if starts_with_columns(pipeline) and profile.columns:
        pipeline = for_columns(pipeline, profile.given_columns, profile.columns)
    if isinstance(steps[0], ColumnTransformer | Reader):
        steps = [OwnPipeline(pipeline)]
    return [_operator(step, known, profile.meta_features, where) for step in steps]


def _flat(step: Any) -> list[Any]:
    if isinstance(step, Pipeline):
        return [inner for _, part in step.steps for inner in _flat(part)]
    return [] if step is None or isinstance(step, str) else [step]


def _operator(step: Any, known: Mapping[str, Operator], facts: frozenset[str], where: str) -> Operator:
    like = next((operator for operator in known.values() if operator.core.factory is type(step)), None)
    defaults = {name: parameter.default for name, parameter in signature(type(step)).parameters.items()}
    params = step.get_params(deep=False)
    ranges = {} if like is None else {name: r for name, r in like.core.ranges.items() if name not in like.pinned}
    ranges = {name: _starting_at(values, params[name]) for name, values in ranges.items() if name in params}
    fixed = {
        name: v for name, v in params.items() if name not in ranges and describe(v) != describe(defaults.get(name, ...))
    }
    bare = parse_operator(type(step), {}, facts, where, fixed=fixed, ranges=ranges)
    notes: dict[str, Any] = {} if like is None else {"family": like.family, "cost": like.cost}
    return replace(bare, literal=True, own=True, weight=_WEIGHT, **notes)


def _starting_at(values: Range, value: Any) -> Range:
    if isinstance(values, Choice):
        values = values if values.gene(value) is not None else Choice((*values.values, value))
        return replace(values, start=values.gene(value) or 0)
    return Choice((value,)) if values.gene(value) is None else replace(values, start=value)
