"""One class of a config, with the ranges of its parameters."""

import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import clone

from autopipe.messages import describe_error, did_you_mean
from autopipe.space.ranges import Range, parse_choice, parse_range


@dataclass(frozen=True)
class Fixed:
    """In a config: a list or dict that is the value itself."""

    value: Any


@dataclass(frozen=True)
class Component:
    factory: type
    accepted: frozenset[str] = field(compare=False)
    ranges: dict[str, Range] = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=dict)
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
        """Every range in it, named as TPOT does: "C", or "LinearSVC__C" when nested."""
        for param, values in self.ranges.items():
            yield prefix + param, values
        for inner in self.nested.values():
            yield from inner.genes(f"{prefix}{inner.name}__")

    def create(self, values: Mapping[str, Any], context: Mapping[str, Any], prefix: str = "", **given: Any) -> Any:
        """`context` fills parameters that the config leaves open, such as the seed."""
        own = self.factory.__module__.startswith("autopipe.")
        params = {key: v for key, v in context.items() if key in self.accepted and (own or key == "random_state")}
        listed = self.fixed | {param: values[prefix + param] for param in self.ranges}
        params |= {param: seeded(value, context.get("random_state")) for param, value in listed.items()}
        for param, inner in self.nested.items():
            params[param] = inner.create(values, context, f"{prefix}{inner.name}__")
        if "n_jobs" in params or ("n_jobs" in self.accepted and _takes_every_core(self.factory)):
            params["n_jobs"] = 1
        return self.factory(**params | given)


def _takes_every_core(factory: type) -> bool:
    """By default, whereas each worker has one. scikit-learn's own default is one thread."""
    return not factory.__module__.startswith("sklearn.")


def seeded(value: Any, seed: int | None) -> Any:
    """An estimator or function given as a value would otherwise draw from the global generator, or take every core."""
    if hasattr(value, "get_params") and not inspect.isclass(value):
        params = value.get_params()
        changes: dict[str, Any] = {key: seed for key, v in params.items() if key.endswith("random_state") and v is None}
        for key in (key for key in params if key.endswith("n_jobs")):
            owner = params.get(key.rpartition("__")[0], value)
            changes |= {key: 1} if params[key] or _takes_every_core(type(owner)) else {}
        return clone(value).set_params(**changes)
    if inspect.isfunction(value) and "random_state" in inspect.signature(value).parameters:
        return partial(value, random_state=seed)
    return value


def resolve(path: Any, where: str) -> Any:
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


def parse_component(path: Any, params: Any, where: str) -> Component:
    factory = resolve(path, where)
    if not inspect.isclass(factory) or not hasattr(factory, "fit"):
        raise ValueError(f"{where}: {path!r} is not an estimator class.")
    if not isinstance(params, Mapping):
        raise ValueError(f"{where} must be a dict from parameter to values, or {{}} for the defaults; got {params!r}.")
    signature = inspect.signature(factory).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.values())
    component = Component(factory, frozenset(signature))
    for param, spec in params.items():
        if str(param).startswith("@"):
            continue
        if param not in signature and not takes_any:
            raise ValueError(f"{where}: {factory.__name__} has no parameter {param!r}.{did_you_mean(param, signature)}")
        default = signature[param].default if param in signature else None
        _parse_param(component, param, spec, default, f"{where}[{param!r}]")
    return component


def _parse_param(component: Component, param: str, spec: Any, default: Any, where: str) -> None:
    if isinstance(spec, Mapping):
        if len(spec) == 1 and (callable(path := next(iter(spec))) or "." in str(path)):
            if spec[path] is None:
                component.fixed[param] = resolve(path, where)
            else:
                component.nested[param] = parse_component(path, spec[path], f"{where}[{path!r}]")
        else:
            component.ranges[param] = parse_range(dict(spec), default, where)
    elif isinstance(spec, Sequence | np.ndarray) and not isinstance(spec, str):
        component.ranges[param] = parse_choice(spec, default, where)
    else:
        component.fixed[param] = spec.value if isinstance(spec, Fixed) else spec
