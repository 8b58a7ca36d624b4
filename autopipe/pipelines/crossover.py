"""Crossover between two trees that share an operator."""

from collections.abc import Iterator
from random import Random

from autopipe.pipelines.grammar import Grammar
from autopipe.pipelines.tree import Step, Tree
from autopipe.space import masks

_ATTEMPTS = 10


def eligible(first: Tree, second: Tree) -> bool:
    return first.key != second.key and not set(first.operators).isdisjoint(second.operators)


def crosses(first: Tree, second: Tree, grammar: Grammar, rng: Random) -> Iterator[Tree]:
    """Copies of `first` in which a shared operator has a parameter, its input or some mask bits from `second`."""
    shared = [
        (mine, theirs)
        for mine in range(len(first))
        for theirs in range(len(second))
        if first.operator_at(mine) and first.operator_at(mine) is second.operator_at(theirs)
    ]
    for _ in range(_ATTEMPTS if shared else 0):
        mine, theirs = rng.choice(shared)
        (name, genes), other_genes = first.steps[mine], second.steps[theirs].genes
        differing = [i for i, gene in enumerate(genes) if gene != other_genes[i]]
        if first.operator_at(mine).traits.kind == "Mask":
            parents = masks.from_text(genes[0]), masks.from_text(other_genes[0])
            mask = masks.cross(*parents, grammar.mask_bounds, rng.choice(list(masks.CROSSOVERS)), rng)
            steps = first.with_step(mine, Step(name, (masks.to_text(mask, len(genes[0])),)))
        elif differing and rng.random() < 0.5:
            i = rng.choice(differing)
            steps = first.with_step(mine, Step(name, (*genes[:i], other_genes[i], *genes[i + 1 :])))
        else:
            steps = first.with_branch(mine + 1, second.branch(theirs + 1))
        child = grammar.assemble(steps)
        if child and child.key not in (first.key, second.key):
            yield child
