"""The values that one parameter may take.

A gene is plain data: the number itself for an interval, and the position for a list of
choices, which may hold any objects.
"""

import math
from dataclasses import dataclass
from numbers import Real
from random import Random
from typing import Any

_STEP = 0.13  # a usual step, as a share of the range


@dataclass(frozen=True, slots=True)
class Choice:
    values: tuple[Any, ...]
    start: int = 0

    @property
    def varies(self) -> bool:
        return len(self.values) > 1

    def value(self, gene: Any) -> Any:
        return self.values[gene]

    def gene(self, value: Any) -> int | None:
        alike = (type(option) is type(value) and repr(option) == repr(value) for option in self.values)
        return next((position for position, same in enumerate(alike) if same), None)

    def sample(self, rng: Random) -> int:
        return rng.randrange(len(self.values))

    def step(self, gene: Any, rng: Random) -> int:
        """Another choice; among numbers, usually a near one."""
        others = [position for position in range(len(self.values)) if position != gene]
        if not all(isinstance(value, Real) for value in self.values):
            return rng.choice(others)
        reach = max(1.0, _STEP * len(self.values))
        return rng.choices(others, [math.exp(-abs(position - gene) / reach) for position in others])[0]


@dataclass(frozen=True, slots=True)
class Interval:
    """Whole numbers if both ends are `int`; otherwise floats of a few digits, so that they read well."""

    low: float
    high: float
    log: bool
    start: float
    varies = True

    def value(self, gene: Any) -> float:
        return gene

    def gene(self, value: Any) -> float | None:
        inside = isinstance(value, int | float) and not isinstance(value, bool) and self.low <= value <= self.high
        return self._tidy(value) if inside else None

    def sample(self, rng: Random) -> float:
        return self.at(rng.random())

    def step(self, gene: Any, rng: Random) -> float:
        scale = math.log if self.log else float
        share = (scale(gene) - scale(self.low)) / (scale(self.high) - scale(self.low))
        spread = _STEP
        while (moved := self.at(share + rng.gauss(0, spread))) == gene:
            spread *= 1.3
        return moved

    def at(self, share: float) -> float:
        share = min(max(share, 0), 1)
        linear = self.low + share * (self.high - self.low)
        return self._tidy(self.low * (self.high / self.low) ** share if self.log else linear)

    def _tidy(self, value: float) -> float:
        if isinstance(self.low, int) and isinstance(self.high, int):
            return round(value)
        digits = 2 - math.floor(math.log10(min(value if self.log else math.inf, self.high - self.low)))
        return float(min(max(round(value, digits), self.low), self.high))


Range = Choice | Interval


def parse_choice(values: Any, default: Any, where: str) -> Choice:
    """The search starts from the class's own default if it is listed, and otherwise from the middle."""
    values = tuple(values.tolist() if hasattr(values, "tolist") else values)
    if not values:
        raise ValueError(f"{where} is empty. List at least one value.")
    start = Choice(values).gene(default)
    return Choice(values, (len(values) - 1) // 2 if start is None else start)


def parse_range(spec: dict[str, Any], default: Any, where: str) -> Range:
    """{"uniform": [low, high]}, {"log": [low, high]} or {"choice": [...]}, each with an optional "start"."""
    kinds = set(spec) - {"start"}
    if len(kinds) != 1 or not kinds <= {"uniform", "log", "choice"}:
        raise ValueError(f"{where} must have one of the keys 'uniform', 'log' and 'choice', got {spec!r}.")
    kind, default = kinds.pop(), spec.get("start", default)
    parsed: Range
    if kind == "choice":
        parsed = parse_choice(spec[kind], default, where)
    else:
        ends = spec[kind]
        are_numbers = isinstance(ends, list | tuple) and len(ends) == 2 and all(isinstance(end, Real) for end in ends)
        if not are_numbers or not (0 if kind == "log" else -math.inf) < ends[0] < ends[1] < math.inf:
            above_zero = ", both above zero" if kind == "log" else ""
            raise ValueError(f"{where} needs [low, high] with low < high{above_zero}, got {ends!r}.")
        unstarted = Interval(ends[0], ends[1], kind == "log", ends[0])
        start = unstarted.gene(default)
        parsed = Interval(ends[0], ends[1], kind == "log", unstarted.at(0.5) if start is None else start)
    if "start" in spec and parsed.gene(spec["start"]) is None:
        raise ValueError(f"{where} starts at {spec['start']!r}, which is outside {spec[kind]!r}.")
    return parsed
