"""Mutate trees. Each kind of mutation makes one attempt, and gives None if it does not apply or is not well typed."""

from collections.abc import Callable, Iterator
from random import Random

from autopipe.pipelines.grammar import Grammar
from autopipe.pipelines.grow import new_step, pick
from autopipe.pipelines.tree import INPUT, UNION, Step, Tree
from autopipe.space import masks

_ATTEMPTS = 10


def replace_parameter(tree: Tree, grammar: Grammar, rng: Random) -> Tree | None:
    """Move one to three parameters of one operator, mostly by a small step."""
    # The model, at position 0, is picked more often.
    weights = {i: len(operator.free) + 2 * (i == 0) for i, operator in tree.by_position.items() if operator.free}
    if not weights:
        return None
    [position] = rng.choices(list(weights), list(weights.values()))
    step, free = tree.steps[position], tree.by_position[position].free
    genes = list(step.genes)
    for i, values in rng.sample(free, min(len(free), rng.choice((1, 1, 2, 2, 3)))):
        genes[i] = values.step(genes[i], rng) if rng.random() < 0.9 else values.sample(rng)
    return grammar.assemble(tree.with_step(position, Step(step.name, tuple(genes))))


def replace_operator(tree: Tree, grammar: Grammar, rng: Random) -> Tree | None:
    """Swap one operator, the root included, for another."""
    position, old = rng.choice(list(tree.by_position.items()))
    others = [op.name for op in grammar.space.operators if op is not old and (position > 0 or op.is_model)]
    if not others:
        return None
    name = pick(others, grammar, rng, root=position == 0)
    return grammar.assemble(tree.with_step(position, new_step(name, grammar, rng)))


def insert(tree: Tree, grammar: Grammar, rng: Random) -> Tree | None:
    """Put a new operator on one edge, at times in a union that keeps the old columns too."""
    position = rng.randrange(1, len(tree))
    name = pick([*grammar.operators, UNION], grammar, rng, root=False)
    branch = tree.branch(position)
    if name == UNION:
        added = new_step(pick(list(grammar.operators), grammar, rng, root=False), grammar, rng)
        return grammar.assemble(tree.with_branch(position, (Step(UNION), *branch, added, Step(INPUT))))
    return grammar.assemble(tree.with_branch(position, (new_step(name, grammar, rng), *branch)))


def shrink(tree: Tree, grammar: Grammar, rng: Random) -> Tree | None:
    """Remove one node other than the root; a union keeps one of its branches."""
    positions = [i for i in range(1, len(tree)) if tree[i].arity]
    if not positions:
        return None
    position = rng.choice(positions)
    return grammar.assemble(tree.with_branch(position, tree.branch(rng.choice(tree.inputs(position)))))


def flip_mask(tree: Tree, grammar: Grammar, rng: Random) -> Tree | None:
    """Flip a few bits of one column mask."""
    positions = [i for i, operator in tree.by_position.items() if operator.traits.kind == "Mask"]
    if not positions:
        return None
    position = rng.choice(positions)
    step = tree.steps[position]
    flipped = masks.flip_bits(masks.from_text(step.bits), grammar.mask_bounds, max(1 / len(step.bits), 0.02), rng)
    return grammar.assemble(tree.with_step(position, grammar.mask_step(step.name, flipped)))


Mutation = Callable[[Tree, Grammar, Random], Tree | None]
MUTATIONS: dict[Mutation, float] = {replace_parameter: 6, insert: 2.5, replace_operator: 0.7, shrink: 0.7, flip_mask: 3}


def mutants(tree: Tree, grammar: Grammar, rng: Random) -> Iterator[Tree]:
    """Yield children to choose from until one is new: several of one kind, then of the next."""
    for mutation in sorted(MUTATIONS, key=lambda kind: rng.expovariate(MUTATIONS[kind])):
        for _ in range(_ATTEMPTS):
            child = mutation(tree, grammar, rng)
            if child and child.key != tree.key:
                yield child
