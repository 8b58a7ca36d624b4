"""A pipeline as a DEAP tree in prefix order: the model first, `input_matrix` at the leaves.

Only data flows along the edges; each node carries its own genes. Trees are never changed
in place.
"""

import json
from functools import cached_property
from typing import Any, NamedTuple

from deap import gp

from autopipe.space.operator import Genes, Operator

INPUT = "input_matrix"
UNION = "CombineDFs"


class Step(NamedTuple):
    """A node without its types. A mask's one gene is its bits, as text."""

    name: str
    genes: Genes = ()


class Node(gp.Primitive):
    """One typed form of an operator, with genes. A union has no operator.

    `forced` holds the values that its place in the tree puts in place of some genes.
    """

    def __init__(
        self, form: gp.Primitive, operator: Operator | None, step: Step, forced: dict[str, object] | None = None
    ) -> None:
        super().__init__(step.name, form.args, form.ret)
        self.operator = operator
        self.step = step
        self.forced = forced or {}

    def format(self, *inputs: str) -> str:
        if self.operator is None:
            params: dict[str, object] = {}
        elif self.operator.traits.kind == "Mask":
            params = {"keep": _mask_label(self.step.genes[0])}
        else:
            params = self.operator.values(self.step.genes) | self.forced
        shown = [f"{self.name}__{name}={getattr(v, '__name__', v)}" for name, v in sorted(params.items())]
        return f"{self.name}({', '.join([*inputs, *shown])})"


class Tree(gp.PrimitiveTree):
    """`str(tree)` is TPOT's pipeline string, which is for display only."""

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return tuple(getattr(node, "step", Step(INPUT)) for node in self)

    @cached_property
    def key(self) -> str:
        """Identifies it within its space."""
        return json.dumps(self.steps)

    @cached_property
    def operators(self) -> list[Operator]:
        return [node.operator for node in self if getattr(node, "operator", None)]

    @property
    def size(self) -> int:
        return len(self.operators)

    @property
    def shape(self) -> tuple[str, ...]:
        return tuple(step.name for step in self.steps)

    @property
    def parts(self) -> set[str]:
        return {operator.name for operator in self.operators}

    @property
    def family(self) -> str:
        """The model's family, unless a transformer has its own (splines make a linear model another thing)."""
        root, *others = self.operators
        named = [op.family for op in others if op.family and not op.is_model and root.family == "linear"]
        return named[0] if named else root.family or root.name

    def inputs(self, position: int) -> list[int]:
        """The positions of the nodes that feed this one."""
        positions, following = [], position + 1
        for _ in range(self[position].arity):
            positions.append(following)
            following = self.searchSubtree(following).stop
        return positions

    def branch(self, position: int) -> tuple[Step, ...]:
        return self.steps[self.searchSubtree(position)]

    def operator_at(self, position: int) -> Any:
        return getattr(self[position], "operator", None)

    def with_branch(self, position: int, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        span = self.searchSubtree(position)
        return (*self.steps[: span.start], *steps, *self.steps[span.stop :])

    def with_step(self, position: int, step: Step) -> tuple[Step, ...]:
        return (*self.steps[:position], step, *self.steps[position + 1 :])


def _mask_label(bits: str) -> str:
    return bits if len(bits) <= 40 else f"{bits.count('1')} of {len(bits)}"
