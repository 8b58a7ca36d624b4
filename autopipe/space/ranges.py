"""The values that one parameter may take.

A gene is plain data: the number itself for an interval, and the position for a list of
choices, which may hold any objects.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real
from random import Random

Gene = float | str  # only a mask's is text

_STEP = 0.13  # a usual step, as a share of the range


@dataclass(frozen=True, slots=True)
class Choice:
    """A list of values, of any type."""

    values: tuple[object, ...]
    start: int = 0

    @property
    def varies(self) -> bool:
        return len(self.values) > 1

    def value(self, gene: Gene) -> object:
        return self.values[int(gene)]

    def gene(self, value: object) -> int | None:
        """Find a value's position. 1, 1.0 and True are three values."""
        for position, option in enumerate(self.values):
            if type(option) is type(value) and repr(option) == repr(value):
                return position
        return None

    def sample(self, rng: Random) -> int:
        return rng.randrange(len(self.values))

    def step(self, gene: Gene, rng: Random) -> int:
        """Pick another choice; among numbers, usually a near one."""
        others = [position for position in range(len(self.values)) if position != gene]
        if not all(isinstance(value, Real) for value in self.values):
            return rng.choice(others)
        reach = max(1.0, _STEP * len(self.values))
        return rng.choices(others, [math.exp(-abs(position - int(gene)) / reach) for position in others])[0]


@dataclass(frozen=True, slots=True)
class Interval:
    """A range of numbers: whole if both ends are `int`, and otherwise of a few digits, so that they read well."""

    low: float
    high: float
    log: bool
    start: float
    varies = True

    def value(self, gene: Gene) -> object:
        return gene

    def gene(self, value: object) -> float | None:
        """Round a value to a gene, or return None if it is not a number in the range."""
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        return self._tidy(value) if self.low <= value <= self.high else None

    def sample(self, rng: Random) -> float:
        return self.at(rng.random())

    def step(self, gene: Gene, rng: Random) -> float:
        """Move by a random amount, which grows until the rounded value changes."""
        scale = math.log if self.log else float
        share = (scale(float(gene)) - scale(self.low)) / (scale(self.high) - scale(self.low))
        spread = _STEP
        while (moved := self.at(share + rng.gauss(0, spread))) == gene:
            spread *= 1.3
        return moved

    def at(self, share: float) -> float:
        """Return the value that lies this share of the way from `low` to `high`."""
        share = min(max(share, 0), 1)
        linear = self.low + share * (self.high - self.low)
        return self._tidy(self.low * (self.high / self.low) ** share if self.log else linear)

    def _tidy(self, value: float) -> float:
        if isinstance(self.low, int) and isinstance(self.high, int):
            return round(value)
        span = self.high - self.low
        magnitude = min(value, span) if self.log else span
        digits = 2 - math.floor(math.log10(magnitude))
        return float(min(max(round(value, digits), self.low), self.high))


Range = Choice | Interval


def parse_choice(values: object, default: object, where: str) -> Choice:
    """Check a list of choices. It starts at the class's own default if that is listed, and otherwise in the middle."""
    if hasattr(values, "tolist"):
        values = values.tolist()
    if not isinstance(values, Iterable):
        raise ValueError(f"{where} needs a list of choices, got {values!r}.")
    choice = Choice(tuple(values))
    if not choice.values:
        raise ValueError(f"{where} is empty. List at least one value.")
    start = choice.gene(default)
    return replace(choice, start=(len(choice.values) - 1) // 2 if start is None else start)


def parse_range(spec: dict[str, object], default: object, where: str) -> Range:
    """Check {"uniform": [low, high]}, {"log": [low, high]} or {"choice": [...]}, each with an optional "start"."""
    kinds = set(spec) - {"start"}
    if len(kinds) != 1 or not kinds <= {"uniform", "log", "choice"}:
        raise ValueError(f"{where} must have one of the keys 'uniform', 'log' and 'choice', got {spec!r}.")
    kind = kinds.pop()
    start = spec.get("start", default)
    if kind == "choice":
        parsed: Range = parse_choice(spec[kind], start, where)
    else:
        parsed = _parse_interval(spec[kind], kind == "log", start, where)
    if "start" in spec and parsed.gene(start) is None:
        raise ValueError(f"{where} starts at {start!r}, which is outside {spec[kind]!r}.")
    return parsed


def _parse_interval(ends: object, log: bool, default: object, where: str) -> Interval:
    floor = 0 if log else -math.inf
    if isinstance(ends, list | tuple) and len(ends) == 2 and all(isinstance(end, Real) for end in ends):
        low, high = ends
        if floor < low < high < math.inf:
            interval = Interval(low, high, log, start=low)
            start = interval.gene(default)
            return replace(interval, start=interval.at(0.5) if start is None else start)
    above_zero = ", both above zero" if log else ""
    raise ValueError(f"{where} needs [low, high] with low < high{above_zero}, got {ends!r}.")
