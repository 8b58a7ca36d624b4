"""Print objects as the Python expressions that make them."""

import datetime
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

WIDTH = 100


@dataclass(frozen=True)
class Expression:
    """`opening`, then any items between commas, then `closing`."""

    opening: str
    items: list["Expression"] = field(default_factory=list)
    closing: str = ""

    def behind(self, prefix: str) -> "Expression":
        return Expression(prefix + self.opening, self.items, self.closing)

    def flat(self) -> str:
        return self.opening + ", ".join(item.flat() for item in self.items) + self.closing

    def lines(self, indent: int = 0) -> list[str]:
        """On one line if it fits; else an item to a line, or as many as fit if they are all plain values."""
        margin, flat = " " * indent, self.flat()
        if indent + len(flat) < WIDTH or not self.items:
            return [margin + flat]
        lines = [margin + self.opening]
        packed = self.opening.endswith("[") and not any(item.items for item in self.items)
        for item in self.items:
            *first, last = item.lines(indent + 4)
            if packed and len(lines) > 1 and len(lines[-1]) + len(item.opening) + 2 <= WIDTH:
                lines[-1] += f" {item.opening},"
            else:
                lines += [*first, f"{last},"]
        return [*lines, margin + self.closing.lstrip(",")]


class Printer:
    """`refer` gives the name of a class or function, and `variables` those of objects printed elsewhere."""

    def __init__(self, refer: Callable[[Any], str]) -> None:
        self.refer = refer
        self.variables: dict[int, str] = {}

    def assign(self, name: str, value: Any, shown_as: Any = None) -> Expression:
        expression = self.expression(value if shown_as is None else shown_as).behind(f"{name} = ")
        self.variables[id(value)] = name
        return expression

    def expression(self, value: Any) -> Expression:
        if id(value) in self.variables:
            return Expression(self.variables[id(value)])
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return Expression(f"float({str(value)!r})")
        if type(value) is str and not {"'", '"'} & set(value):
            return Expression(repr(value).replace("'", '"'))
        if value is None or type(value) in (bool, int, float, str, bytes, range, slice):
            return Expression(repr(value))
        if isinstance(value, list):
            return Expression("[", [self.expression(item) for item in value], "]")
        if isinstance(value, tuple):
            return Expression("(", [self.expression(item) for item in value], ",)" if len(value) == 1 else ")")
        if isinstance(value, dict):
            items = [self.expression(v).behind(f"{self.expression(key).flat()}: ") for key, v in value.items()]
            return Expression("{", items, "}")
        if isinstance(value, np.ndarray):
            return self._call(np.array, [value.tolist()], {})
        if isinstance(value, datetime.date):
            maker = pd.Timestamp if isinstance(value, datetime.datetime) else datetime.date
            return self._call(maker, [str(value)] if maker is pd.Timestamp else list(value.timetuple()[:3]), {})
        if isinstance(value, partial):
            return self._call(partial, [value.func, *value.args], value.keywords)
        if inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, np.ufunc):
            return Expression(self.refer(value))
        return self._constructor(value)

    def _constructor(self, value: Any) -> Expression:
        """Estimators, splitters and kernels all keep their arguments as attributes."""
        signature = inspect.signature(type(value)).parameters
        if hasattr(value, "get_params"):
            params = value.get_params(deep=False)
        elif signature and all(hasattr(value, name) for name in signature):
            params = {name: getattr(value, name) for name in signature}
        else:
            raise ValueError(f"The pipeline holds {value!r}, which cannot be written as code.")
        params = {name: params[name] for name in [*signature, *params] if name in params}
        changed = {
            name: v for name, v in params.items() if name not in signature or _differs(v, signature[name].default)
        }
        first = next(iter(signature.values()), None)
        if first and first.default is first.empty and first.kind is first.POSITIONAL_OR_KEYWORD:
            return self._call(type(value), [changed.pop(first.name)], changed)
        return self._call(type(value), [], changed)

    def _call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Expression:
        items = [self.expression(argument) for argument in arguments]
        items += [self.expression(value).behind(f"{name}=") for name, value in keywords.items()]
        if len(items) == 1 and items[0].opening == "[":
            return Expression(f"{self.refer(function)}([", items[0].items, "])")
        return Expression(f"{self.refer(function)}(", items, ")")


def _differs(value: Any, default: Any) -> bool:
    return type(value) is not type(default) or repr(value) != repr(default)
