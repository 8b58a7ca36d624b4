"""Check single parameters."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

from autopipe.messages import did_you_mean


class Checks:
    """Each method gives a parameter's value, or refuses it."""

    def __init__(self, params: dict[str, Any]) -> None:
        self.params = params

    def whole(self, name: str, low: int, high: float = inf, *, optional: bool = True) -> Any:
        return self._number(name, int, low, high, optional)

    def positive(self, name: str) -> Any:
        return self._number(name, float, 0, inf, True, above=True)

    def real(self, name: str, low: float, high: float = inf, *, optional: bool = True) -> Any:
        return self._number(name, float, low, high, optional)

    def flag(self, name: str) -> bool:
        if not isinstance(value := self.params[name], bool | np.bool_):
            raise TypeError(f"{name} must be True or False; got {value!r}.")
        return bool(value)

    def one_of(self, name: str, options: Collection[str]) -> str:
        if not isinstance(value := self.params[name], str) or value not in options:
            raise ValueError(f"{name}={value!r} is not one of {list(options)}.{did_you_mean(value, options)}")
        return value

    def _number(self, name: str, kind: type, low: float, high: float, optional: bool, above: bool = False) -> Any:
        value = self.params[name]
        if value is None and optional:
            return None
        bounds = f"from {low} to {high:,}" if high < inf else f"above {low}" if above else f"of at least {low}"
        noun = "whole number" if kind is int else "number"
        wanted = f"{name} must be a {noun} {bounds}{', or None' if optional else ''}"
        if not isinstance(value, Integral if kind is int else Real) or isinstance(value, bool):
            raise TypeError(f"{wanted}; got {value!r}.")
        if not (low <= kind(value) <= high and kind(value) < inf) or (above and value == low):
            raise ValueError(f"{wanted}; got {value!r}.")
        return kind(value)
