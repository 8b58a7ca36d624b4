"""A tree as plain data that still means the same if the space or the table has changed.

Each step is its name, its operator's fingerprint and its parameters' values as text.
"""

from functools import cache
from typing import Any

from autopipe.fingerprints import describe, fingerprint
from autopipe.pipelines.grammar import Grammar
from autopipe.pipelines.tree import INPUT, UNION, Step, Tree
from autopipe.space import masks
from autopipe.space.ranges import Choice, Range


def without_fingerprints(plain: list[list[object]]) -> list[list[object]]:
    """Keep each step's name and values."""
    return [[name, *rest[1:]] for name, *rest in plain]


class PlainTrees:
    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self._choices = cache(self._choices)  # type: ignore[method-assign]
        self._fingerprint = cache(self._fingerprint)  # type: ignore[method-assign]

    def serialize(self, tree: Tree) -> list[Any]:
        return [[name] if name in (INPUT, UNION) else self._plain_step(name, genes) for name, genes in tree.steps]

    def deserialize(self, plain: list[Any], moved: list[int | None] | None) -> Tree | None:
        """As near as this space allows. None if it lacks an operator."""
        if any(name not in (INPUT, UNION, *self.grammar.operators) for name, *_ in plain):
            return None
        steps = [self._step(name, rest[1], moved) if rest else Step(name) for name, *rest in plain]
        return self.grammar.assemble([step for step in steps if step], literally=True)

    def _plain_step(self, name: str, genes: tuple) -> list[Any]:
        operator = self.grammar.operators[name]
        if operator.traits.kind == "Mask":
            return [name, self._fingerprint(name), {"keep": genes[0]}]
        values = zip(operator.ranges.items(), genes, strict=True)
        texts = {param: self._choices(name, param)[g] if isinstance(r, Choice) else g for (param, r), g in values}
        return [name, self._fingerprint(name), texts]

    def _step(self, name: str, values: dict[str, Any], moved: list[int | None] | None) -> Step | None:
        operator = self.grammar.operators[name]
        if operator.traits.kind == "Mask":
            mask = masks.move(masks.from_text(values["keep"]), moved)
            return Step(name, (masks.to_text(mask, len(self.grammar.profile.columns)),)) if mask else None
        genes = []
        for param, allowed in operator.ranges.items():
            genes.append(
                allowed.start if param in operator.pinned else self._gene(name, param, allowed, values.get(param))
            )
        return Step(name, tuple(genes))

    def _gene(self, name: str, param: str, allowed: Range, value: Any) -> Any:
        if isinstance(allowed, Choice):
            return self._choices(name, param).index(value) if value in self._choices(name, param) else allowed.start
        return allowed.start if allowed.gene(value) is None else value

    def _choices(self, name: str, param: str) -> list[str]:
        allowed: Any = self.grammar.operators[name].ranges[param]
        return [describe(value) for value in allowed.values]

    def _fingerprint(self, name: str) -> str:
        operator = self.grammar.operators[name]
        return fingerprint(operator.core, operator.wrappers, operator.literal)
