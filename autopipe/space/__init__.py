"""Parse a config and a template into checked operators and ranges."""

from autopipe.space.operator import Operator
from autopipe.space.space import Space, Start, parse_space

__all__ = ["Operator", "Space", "Start", "parse_space"]
