"""Print objects as the Python expressions that make them."""

import datetime
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

WIDTH = 100


@dataclass(frozen=True)
class Expression:
    """Code that can be wrapped over lines: `opening`, then any items between commas, then `closing`."""

    opening: str
    items: list["Expression"] = field(default_factory=list)
    closing: str = ""

    def behind(self, prefix: str) -> "Expression":
        """Put `prefix` in front."""
        return Expression(prefix + self.opening, self.items, self.closing)

    def flat(self) -> str:
        return self.opening + ", ".join(item.flat() for item in self.items) + self.closing

    def lines(self, indent: int = 0) -> list[str]:
        """Lay it out on one line if it fits, or else an item to a line. A list of plain values fills its lines."""
        margin = " " * indent
        flat = self.flat()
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
    """Turns objects into expressions. `refer` gives the name by which the code knows a class or function."""

    def __init__(self, refer: Callable[[Callable[..., object]], str]) -> None:
        self.refer = refer
        self.variables: dict[int, str] = {}  # by the id of the value

    def assign(self, name: str, value: object, shown_as: object) -> Expression:
        """Print `name = shown_as`, and from now on print `value` as that name."""
        expression = self.expression(shown_as).behind(f"{name} = ")
        self.variables[id(value)] = name
        return expression

    def expression(self, value: object) -> Expression:
        """Print a value, or raise a ValueError if no code would make it."""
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
        if isinstance(value, datetime.datetime):
            return self._call(pd.Timestamp, [str(value)], {})
        if isinstance(value, datetime.date):
            return self._call(datetime.date, [value.year, value.month, value.day], {})
        if isinstance(value, partial):
            return self._call(partial, [value.func, *value.args], value.keywords)
        if inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, np.ufunc):
            return Expression(self.refer(value))
        return self._constructor(value)

    def _constructor(self, value: object) -> Expression:
        """Print the call that makes an estimator, a splitter or a kernel, which keep their arguments as attributes."""
        signature = inspect.signature(type(value)).parameters
        if hasattr(value, "get_params"):
            params = value.get_params(deep=False)
        elif signature and all(hasattr(value, name) for name in signature):
            params = {name: getattr(value, name) for name in signature}
        else:
            raise ValueError(f"The pipeline holds {value!r}, which cannot be written as code.")
        names = [name for name in [*signature, *params] if name in params]  # in the signature's order
        changed = {name: params[name] for name in names if not _is_default(params[name], signature.get(name))}
        first = next(iter(signature.values()), None)
        if first and first.default is first.empty and first.kind is first.POSITIONAL_OR_KEYWORD:
            return self._call(type(value), [changed.pop(first.name)], changed)
        return self._call(type(value), [], changed)

    def _call(
        self, function: Callable[..., object], arguments: list[object], keywords: dict[str, object]
    ) -> Expression:
        items = [self.expression(argument) for argument in arguments]
        items += [self.expression(value).behind(f"{name}=") for name, value in keywords.items()]
        if len(items) == 1 and items[0].opening == "[":  # a lone list shares the call's lines
            return Expression(f"{self.refer(function)}([", items[0].items, "])")
        return Expression(f"{self.refer(function)}(", items, ")")


def _is_default(value: object, parameter: inspect.Parameter | None) -> bool:
    return parameter is not None and type(value) is type(parameter.default) and repr(value) == repr(parameter.default)
