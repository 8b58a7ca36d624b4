"""Trees as the search sees them: things to start from, grow, mutate, cross and put a price on."""

from collections.abc import Iterator
from random import Random

from autopipe.pipelines import costs, crossover, mutation
from autopipe.pipelines.grammar import Grammar
from autopipe.pipelines.grow import grow
from autopipe.pipelines.serialization import PlainTree, PlainTrees
from autopipe.pipelines.tree import INPUT, Step, Tree
from autopipe.records import Profile
from autopipe.space import Space, Start, capabilities


class TreeSpecies:
    """Gives the search all that it does with trees, for one space and one table."""

    def __init__(self, space: Space, profile: Profile) -> None:
        self.grammar = Grammar(space, profile)
        self._plain_trees = PlainTrees(self.grammar)
        if grow(self.grammar, Random(0)) is None:
            what = "template" if space.template else "config_dict"
            raise ValueError(
                f"No pipeline from this {what} can take X: its steps need dense or non-negative input that neither X "
                "nor an earlier step gives, or a mask follows a step other than the input."
            )

    def portfolio(self) -> list[tuple[Tree, float]]:
        """List the starting pipelines that suit the data and template, or else each model alone, with their gains."""
        space = self.grammar.space
        alone = [Start(((model, model.start),), 1.0) for model in space.operators if model.is_model and not model.own]
        return self._assembled(space.portfolio) or self._assembled(alone)

    def initial_pipelines(self) -> list[Tree]:
        """List the user's own pipelines as trees."""
        trees = [self.grammar.assemble(_steps(start), literally=True) for start in self.grammar.space.initial_pipelines]
        if None in trees:
            raise ValueError(
                f"initial_pipelines[{trees.index(None)}] is off the template, or one of its steps needs dense or "
                "non-negative input that neither X nor an earlier step gives."
            )
        return [tree for tree in trees if tree]

    def grow(self, rng: Random) -> Tree | None:
        return grow(self.grammar, rng)

    def mutants(self, tree: Tree, rng: Random) -> Iterator[Tree]:
        return mutation.mutants(tree, self.grammar, rng)

    def eligible(self, first: Tree, second: Tree) -> bool:
        return crossover.eligible(first, second)

    def crosses(self, first: Tree, second: Tree, rng: Random) -> Iterator[Tree]:
        return crossover.crosses(first, second, self.grammar, rng)

    def seconds(self, tree: Tree, rows: int) -> float:
        return costs.seconds(tree, self.grammar.profile, rows)

    def n_bytes(self, tree: Tree, rows: int) -> float:
        return costs.n_bytes(tree, self.grammar.profile, rows)

    def serialize(self, tree: Tree) -> PlainTree:
        return self._plain_trees.serialize(tree)

    def deserialize(self, plain: PlainTree, moved: list[int | None] | None) -> Tree | None:
        return self._plain_trees.deserialize(plain, moved)

    def stops_early(self, tree: Tree) -> bool:
        """Tell whether its model can be told to stop after so many seconds."""
        root = tree.operators[0]
        return any(hasattr(component.factory, "with_rounds") for component in (root.core, *root.wrappers))

    def needs_all_rows(self, tree: Tree) -> bool:
        """Tell whether its model learns each level or entity from the few rows that it has."""
        return capabilities.has(tree.operators[0].core.factory, capabilities.LEARNS_LEVELS)

    def _assembled(self, starts: list[Start]) -> list[tuple[Tree, float]]:
        trees: dict[str, tuple[Tree, float]] = {}
        for start in starts:
            if tree := self.grammar.assemble(_steps(start)):
                trees[tree.key] = tree, max(start.gain, trees.get(tree.key, (tree, 0.0))[1])
        return list(trees.values())


def _steps(start: Start) -> list[Step]:
    return [*(Step(operator.name, genes) for operator, genes in reversed(start.steps)), Step(INPUT)]
