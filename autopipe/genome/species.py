"""Trees as the search sees them: things to start from, grow, mutate, cross and put a price on."""

from collections.abc import Iterator
from random import Random

from autopipe.genome import cross, mutate
from autopipe.genome.grammar import Grammar
from autopipe.genome.grow import grow
from autopipe.genome.tree import INPUT, UNION, Step, Tree
from autopipe.records import Profile
from autopipe.space import Space

_STACKED_FITS = 3  # one on every row and three on two thirds


class TreeSpecies:
    def __init__(self, space: Space, profile: Profile) -> None:
        self.grammar = Grammar(space, profile)
        if grow(self.grammar, Random(0)) is None:
            what = "template" if space.template else "config_dict"
            raise ValueError(
                f"No pipeline from this {what} can take X: its steps need dense or non-negative input that neither X "
                "nor an earlier step gives, or a mask follows a step other than the input."
            )

    def starts(self) -> list[tuple[Tree, float]]:
        """The hand-set pipelines that suit the data and the template, each with its expected gain."""
        trees: dict[str, tuple[Tree, float]] = {}
        for start in self.grammar.space.starts:
            steps = [Step(operator.name, genes) for operator, genes in reversed(start.steps)]
            if tree := self.grammar.assemble([*steps, Step(INPUT)]):
                trees.setdefault(tree.key, (tree, start.gain))
        return list(trees.values())

    def grow(self, rng: Random) -> Tree | None:
        return grow(self.grammar, rng)

    def mutants(self, tree: Tree, rng: Random) -> Iterator[Tree]:
        return mutate.mutants(tree, self.grammar, rng)

    def eligible(self, first: Tree, second: Tree) -> bool:
        return cross.eligible(first, second)

    def crosses(self, first: Tree, second: Tree, rng: Random) -> Iterator[Tree]:
        return cross.crosses(first, second, self.grammar, rng)

    def seconds(self, tree: Tree, rows: int) -> float:
        """A first guess at one fit's time."""
        profile = self.grammar.profile
        width, total = float(profile.width), 2e-8 * rows * profile.width
        for position, step in reversed(list(enumerate(tree.steps))):
            if operator := tree.operator_at(position):
                fits = _STACKED_FITS if position and operator.is_model else 1
                total += fits * operator.seconds(rows, width, profile.outputs)
                if operator.traits.kind == "Selector" and UNION not in tree.shape:
                    values = operator.values(step.genes)
                    kept = values["k"] if isinstance(values.get("k"), int) else width
                    width = min(kept, width * values.get("percentile", 100) / 100)
        return total

    def stops_itself(self, tree: Tree) -> bool:
        """Whether its model can be told to stop after so many seconds."""
        root = tree.operators[0]
        return any(hasattr(component.factory, "with_rounds") for component in (root.core, *root.wrappers))
