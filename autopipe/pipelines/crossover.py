"""Crossover between two trees that share an operator."""

from collections.abc import Iterator
from random import Random

from autopipe.pipelines.grammar import Grammar
from autopipe.pipelines.tree import Step, Tree
from autopipe.space import masks

_ATTEMPTS = 10


def eligible(first: Tree, second: Tree) -> bool:
    """Tell whether two trees differ, and share an operator."""
    return first.key != second.key and not set(first.operators).isdisjoint(second.operators)


def crosses(first: Tree, second: Tree, grammar: Grammar, rng: Random) -> Iterator[Tree]:
    """Yield copies of `first` in which a shared operator has a parameter, its input or some mask bits from `second`."""
    shared = [
        (mine, theirs)
        for mine, operator in first.by_position.items()
        for theirs, other in second.by_position.items()
        if operator is other
    ]
    for _ in range(_ATTEMPTS if shared else 0):
        mine, theirs = rng.choice(shared)
        name, genes = first.steps[mine]
        other_genes = second.steps[theirs].genes
        differing = [i for i, gene in enumerate(genes) if gene != other_genes[i]]
        if first.by_position[mine].traits.kind == "Mask":
            parents = masks.from_text(first.steps[mine].bits), masks.from_text(second.steps[theirs].bits)
            mask = masks.cross(*parents, grammar.mask_bounds, rng.choice(list(masks.CROSSOVERS)), rng)
            steps = first.with_step(mine, grammar.mask_step(name, mask))
        elif differing and rng.random() < 0.5:
            i = rng.choice(differing)
            steps = first.with_step(mine, Step(name, (*genes[:i], other_genes[i], *genes[i + 1 :])))
        else:
            steps = first.with_branch(mine + 1, second.branch(theirs + 1))
        child = grammar.assemble(steps)
        if child and child.key not in (first.key, second.key):
            yield child
