"""Check single parameters."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real

import numpy as np

from autopipe.messages import did_you_mean


class Checks:
    """Refuse a bad attribute of `owner`, with a message that names it, what is needed and what it is."""

    def __init__(self, owner: object) -> None:
        self._owner = owner

    def whole(self, name: str, low: int, high: float = inf, *, optional: bool = True) -> None:
        self._number(name, Integral, low, high, optional=optional)

    def real(self, name: str, low: float, high: float = inf, *, optional: bool = True) -> None:
        self._number(name, Real, low, high, optional=optional)

    def positive(self, name: str) -> None:
        self._number(name, Real, 0, inf, optional=True, allow_low=False)

    def flag(self, name: str) -> None:
        value = getattr(self._owner, name)
        if not isinstance(value, bool | np.bool_):
            raise TypeError(f"{name} must be True or False; got {value!r}.")

    def one_of(self, name: str, options: Collection[str]) -> None:
        value = getattr(self._owner, name)
        if not isinstance(value, str) or value not in options:
            raise ValueError(f"{name}={value!r} is not one of {list(options)}.{did_you_mean(value, options)}")

    def _number(
        self, name: str, kind: type, low: float, high: float, *, optional: bool, allow_low: bool = True
    ) -> None:
        value = getattr(self._owner, name)
        if value is None and optional:
            return
        wanted = "whole number" if kind is Integral else "number"
        if high < inf:
            wanted += f" from {low} to {high:,}"
        else:
            wanted += f" of at least {low}" if allow_low else f" above {low}"
        message = f"{name} must be a {wanted}{', or None' if optional else ''}; got {value!r}."
        if not issubclass(type(value), kind) or isinstance(value, bool):
            raise TypeError(message)
        if not low <= value <= high or value == inf or (value == low and not allow_low):
            raise ValueError(message)
