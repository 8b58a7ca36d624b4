"""A tree as plain data that still means the same if the space or the table has changed.

Each step is its name, its operator's fingerprint and its parameters' values as text.
"""

from functools import cache

from autopipe.fingerprints import describe, fingerprint
from autopipe.pipelines.grammar import Grammar
from autopipe.pipelines.tree import INPUT, UNION, Step, Tree
from autopipe.space import Operator, masks
from autopipe.space.ranges import Choice, Gene

PlainTree = list[list[object]]


def keeps_values(stored: PlainTree, rebuilt: PlainTree) -> bool:
    """Tell whether a tree has all of a stored one's steps and values. Its operators may have gained parameters."""

    def facts(plain: PlainTree) -> set[tuple[object, ...]]:
        values = [(i, *pair) for i, step in enumerate(plain) if isinstance(step[-1], dict) for pair in step[-1].items()]
        return {*enumerate(step[0] for step in plain), *values}

    return facts(stored) <= facts(rebuilt)


class PlainTrees:
    """Turns the trees of one grammar into plain data, and back."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self._choices = cache(_choices)
        self._fingerprint = cache(_fingerprint)

    def serialize(self, tree: Tree) -> PlainTree:
        return [self._plain_step(step, tree.operator_at(position)) for position, step in enumerate(tree.steps)]

    def deserialize(self, plain: PlainTree, moved: list[int | None] | None) -> Tree | None:
        """Rebuild a tree as nearly as this space allows, or return None if it lacks an operator."""
        steps: list[Step | None] = []
        for plain_step in plain:
            match plain_step:
                case [str(name)] if name in (INPUT, UNION):
                    steps.append(Step(name))
                case [str(name), _, dict(values)] if name in self.grammar.operators:
                    steps.append(self._step(self.grammar.operators[name], values, moved))
                case _:
                    return None
        return self.grammar.assemble([step for step in steps if step], literally=True)

    def _plain_step(self, step: Step, operator: Operator | None) -> list[object]:
        if operator is None:
            return [step.name]
        if operator.traits.kind == "Mask":
            return [step.name, self._fingerprint(operator), {"keep": step.bits}]
        values = dict(zip(operator.ranges, step.genes, strict=True))
        values |= {param: texts[int(values[param])] for param, texts in self._choices(operator).items()}
        return [step.name, self._fingerprint(operator), values]

    def _step(self, operator: Operator, values: dict[str, Gene], moved: list[int | None] | None) -> Step | None:
        """Rebuild one step. A value that the space no longer has gets its start, and an empty mask is left out."""
        if operator.traits.kind == "Mask":
            mask = masks.move(masks.from_text(str(values["keep"])), moved)
            return self.grammar.mask_step(operator.name, mask) if mask else None
        genes = dict(zip(operator.ranges, operator.start, strict=True))
        choices = self._choices(operator)
        for param in (values.keys() & genes.keys()) - operator.pinned:
            value = values[param]
            if value in choices.get(param, ()):
                genes[param] = choices[param].index(str(value))
            elif param not in choices and operator.ranges[param].gene(value) is not None:
                genes[param] = value
        return Step(operator.name, tuple(genes.values()))


def _choices(operator: Operator) -> dict[str, list[str]]:
    """Describe the values of each parameter that has a list of them."""
    lists = {param: allowed for param, allowed in operator.ranges.items() if isinstance(allowed, Choice)}
    return {param: [describe(value) for value in choice.values] for param, choice in lists.items()}


def _fingerprint(operator: Operator) -> str:
    return fingerprint(operator.core, operator.wrappers, operator.literal)
