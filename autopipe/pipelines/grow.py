"""Grow random trees and steps."""

from random import Random

from autopipe.pipelines.grammar import Grammar, Prediction
from autopipe.pipelines.tree import INPUT, UNION, Step, Tree

MAX_HEIGHT = 3
_UNION_WEIGHT = 0.5
_STACKED_WEIGHT = 0.15  # there are many models, and a stacked one is fitted four times
_ATTEMPTS = 200


def grow(grammar: Grammar, rng: Random) -> Tree | None:
    """Grow a tree of random height, or of the template's shape. Return None if the types allow none."""
    for _ in range(_ATTEMPTS):
        if slots := grammar.space.template:
            names = [pick([op.name for op in slot], grammar, rng, root=slot is slots[-1]) for slot in reversed(slots)]
            steps = [*(new_step(name, grammar, rng) for name in names), Step(INPUT)]
        else:
            steps = _grow_branch(Prediction, rng.randint(1, min(MAX_HEIGHT, grammar.space.max_operators)), grammar, rng)
        if tree := grammar.assemble(steps):
            return tree
    return None


def pick(names: list[str], grammar: Grammar, rng: Random, *, root: bool) -> str:
    """Draw the name of an operator, or of the union, by weight."""

    def weight(name: str) -> float:
        if name == UNION:
            return _UNION_WEIGHT
        operator = grammar.operators[name]
        return operator.weight * (_STACKED_WEIGHT if operator.is_model and not root else 1)

    return rng.choices(names, [weight(name) for name in names])[0]


def new_step(name: str, grammar: Grammar, rng: Random) -> Step:
    """Make a step with a third of its genes drawn at random, and the rest at their starting values."""
    if name == UNION:
        return Step(name)
    operator = grammar.operators[name]
    if operator.traits.kind == "Mask":
        width = len(grammar.profile.columns)
        dropped = max(1, round(width * rng.uniform(0, 0.5) ** 1.5))
        return grammar.mask_step(name, grammar.mask_bounds.random(width - dropped, rng))
    genes = list(operator.start)
    for position, values in operator.free:
        if rng.random() < 1 / 3:
            genes[position] = values.sample(rng)
    return Step(name, tuple(genes))


def _grow_branch(wanted: type, height: int, grammar: Grammar, rng: Random) -> list[Step]:
    producers = grammar.producers(wanted)
    # A branch grows past its height only where the input's type doesn't suit, such as sparse for dense.
    if (height <= 0 and issubclass(grammar.leaf.ret, wanted)) or height < -1 or not producers:
        return [Step(INPUT)]
    name = pick(list(producers), grammar, rng, root=wanted is Prediction)
    steps = [new_step(name, grammar, rng)]
    for branch, input_type in enumerate(rng.choice(producers[name]).args):
        shorter_by = branch * rng.randint(0, 1)  # a union's second branch may be shorter
        steps += _grow_branch(input_type, height - 1 - shorter_by, grammar, rng)
    return steps
