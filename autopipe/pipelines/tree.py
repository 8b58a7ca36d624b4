"""A pipeline as a DEAP tree in prefix order: the model first, `input_matrix` at the leaves.

Only data flows along the edges; each node carries its own genes. Trees are never changed
in place.
"""

import json
from functools import cached_property
from typing import NamedTuple

from deap import gp

from autopipe.space.operator import INPUT, UNION, Genes, Operator

__all__ = ["INPUT", "UNION", "Node", "Step", "Tree"]


class Step(NamedTuple):
    """A node without its types. A mask's one gene is its bits, as text."""

    name: str
    genes: Genes = ()

    @property
    def bits(self) -> str:
        """A mask's "1" or "0" for each column."""
        return str(self.genes[0])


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
        """Write the node as TPOT does, around the text of its inputs."""
        if self.operator is None:
            params: dict[str, object] = {}
        elif self.operator.traits.kind == "Mask":
            params = {"keep": _mask_label(self.step.bits)}
        else:
            params = self.operator.values(self.step.genes) | self.forced
        shown = [f"{self.name}__{name}={getattr(v, '__name__', v)}" for name, v in sorted(params.items())]
        return f"{self.name}({', '.join([*inputs, *shown])})"


class Tree(gp.PrimitiveTree):
    """A pipeline's nodes, in prefix order. `str(tree)` is TPOT's pipeline string, which is for display only."""

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return tuple(getattr(node, "step", Step(INPUT)) for node in self)

    @cached_property
    def key(self) -> str:
        """The text that identifies it within its space."""
        return json.dumps(self.steps)

    @cached_property
    def by_position(self) -> dict[int, Operator]:
        """The operator at each position that is neither a leaf nor a union."""
        return {i: node.operator for i, node in enumerate(self) if isinstance(node, Node) and node.operator}

    @cached_property
    def operators(self) -> list[Operator]:
        return list(self.by_position.values())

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
        """List the positions of the nodes that feed this one."""
        positions, following = [], position + 1
        for _ in range(self[position].arity):
            positions.append(following)
            following = self.searchSubtree(following).stop
        return positions

    def branch(self, position: int) -> tuple[Step, ...]:
        """Return the steps of a node and of all that feeds it."""
        return self.steps[self.searchSubtree(position)]

    def operator_at(self, position: int) -> Operator | None:
        return self.by_position.get(position)

    def with_branch(self, position: int, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        span = self.searchSubtree(position)
        return (*self.steps[: span.start], *steps, *self.steps[span.stop :])

    def with_step(self, position: int, step: Step) -> tuple[Step, ...]:
        return (*self.steps[:position], step, *self.steps[position + 1 :])


def _mask_label(bits: str) -> str:
    return bits if len(bits) <= 40 else f"{bits.count('1')} of {len(bits)}"
