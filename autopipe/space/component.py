"""One class of a config, with the ranges of its parameters."""

import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import TypeVar

import numpy as np
from sklearn.base import BaseEstimator, clone

from autopipe.messages import describe_error, did_you_mean
from autopipe.space.ranges import Range, parse_choice, parse_range

T = TypeVar("T")


@dataclass(frozen=True)
class Fixed:
    """Marks a list or dict in a config as the value itself, and not as a range."""

    value: object


@dataclass(frozen=True)
class Component:
    """An estimator class. Each parameter that a config lists has a range, a fixed value or a nested component."""

    factory: type[BaseEstimator]
    accepted: frozenset[str] = field(compare=False)  # the names in its signature
    ranges: dict[str, Range] = field(default_factory=dict)
    fixed: dict[str, object] = field(default_factory=dict)
    nested: dict[str, "Component"] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.factory.__name__

    @property
    def importable(self) -> bool:
        """Whether another process can import its module; other classes travel by value."""
        module = sys.modules.get(self.factory.__module__)
        return getattr(module, "__spec__", None) is not None and self.factory.__module__ != "__main__"

    def genes(self, prefix: str = "") -> Iterator[tuple[str, Range]]:
        """Yield every range in it, named as TPOT does: "C", or "LinearSVC__C" when nested."""
        for param, values in self.ranges.items():
            yield prefix + param, values
        for inner in self.nested.values():
            yield from inner.genes(f"{prefix}{inner.name}__")

    def create(
        self, values: Mapping[str, object], context: Mapping[str, object], prefix: str = "", **given: object
    ) -> BaseEstimator:
        """Make the estimator. `context` fills what the config leaves open: the seed, and more for our own steps."""
        is_ours = any(base.__module__.startswith("autopipe.") for base in self.factory.__mro__)
        offered = context.keys() if is_ours else context.keys() & {"random_state"}
        params = {param: context[param] for param in offered if param in self.accepted}
        listed = self.fixed | {param: values[prefix + param] for param in self.ranges}
        params |= {param: seeded(value, context.get("random_state")) for param, value in listed.items()}
        for param, inner in self.nested.items():
            params[param] = inner.create(values, context, f"{prefix}{inner.name}__")
        if "n_jobs" in params or ("n_jobs" in self.accepted and _may_take_every_core(self.factory)):
            params["n_jobs"] = 1
        return self.factory(**params | given)


def _may_take_every_core(factory: type) -> bool:
    """Tell whether `n_jobs=None` may mean every core. Only scikit-learn promises that it means one."""
    return not factory.__module__.startswith("sklearn.")


def seeded(value: T, seed: object) -> T | partial[object]:
    """Copy an estimator or a function so that it uses this seed and one core. Other values are returned as they are."""
    if inspect.isfunction(value) and "random_state" in inspect.signature(value).parameters:
        return partial(value, random_state=seed)
    if isinstance(value, type) or not hasattr(value, "get_params"):
        return value
    params = value.get_params()
    changes = {key: seed for key in params if key.endswith("random_state") and params[key] is None}
    for key in params:
        owner = params.get(key.rpartition("__")[0], value)
        if key.endswith("n_jobs") and (params[key] or _may_take_every_core(type(owner))):
            changes[key] = 1
    return clone(value).set_params(**changes)


def resolve(path: object, where: str) -> object:
    """Import what a path such as "sklearn.svm.SVC" names. A class or a function stands for itself."""
    if callable(path):
        return path
    module_name, _, name = str(path).rpartition(".")
    if not module_name:
        raise ValueError(f"{where}: {path!r} is not an import path such as 'sklearn.svm.SVC'. Is a level missing?")
    try:
        module = import_module(module_name)
    except ImportError as error:
        raise ValueError(f"{where}: cannot import {module_name!r} ({describe_error(error)}).") from error
    if not hasattr(module, name):
        raise ValueError(f"{where}: {module_name} has no {name!r}.{did_you_mean(name, dir(module))}")
    return getattr(module, name)


def parse_component(path: object, params: object, where: str) -> Component:
    """Check one class of a config, and its parameters."""
    factory = resolve(path, where)
    if not inspect.isclass(factory) or not hasattr(factory, "fit"):
        raise ValueError(f"{where}: {path!r} is not an estimator class.")
    if not isinstance(params, Mapping):
        raise ValueError(f"{where} must be a dict from parameter to values, or {{}} for the defaults; got {params!r}.")
    signature = inspect.signature(factory).parameters
    ranges: dict[str, Range] = {}
    fixed, nested = {}, {}
    for param, spec in params.items():
        if str(param).startswith("@"):
            continue
        if param not in signature and not takes_any_parameter(factory):
            raise ValueError(f"{where}: {factory.__name__} has no parameter {param!r}.{did_you_mean(param, signature)}")
        default = signature[param].default if param in signature else None
        inside = f"{where}[{param!r}]"
        inner = nested_path(spec)
        if inner is not None and spec[inner] is None:
            fixed[param] = resolve(inner, inside)
        elif inner is not None:
            nested[param] = parse_component(inner, spec[inner], f"{inside}[{inner!r}]")
        elif isinstance(spec, Mapping):
            ranges[param] = parse_range(dict(spec), default, inside)
        elif isinstance(spec, Sequence | np.ndarray) and not isinstance(spec, str):
            ranges[param] = parse_choice(spec, default, inside)
        else:
            fixed[param] = spec.value if isinstance(spec, Fixed) else spec
    return Component(factory, frozenset(signature), ranges, fixed, nested)


def takes_any_parameter(factory: type) -> bool:
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in inspect.signature(factory).parameters.values())


def nested_path(spec: object) -> object:
    """Return the key of a value such as {"import.path": {...}}, or None for any other value."""
    if not isinstance(spec, Mapping) or len(spec) != 1:
        return None
    [path] = spec
    return path if callable(path) or "." in str(path) else None
