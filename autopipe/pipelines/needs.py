"""What the operators of a tree ask of the table's encoding."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from autopipe.pipelines.tree import Tree
from autopipe.space import Operator


@dataclass(frozen=True, slots=True)
class Needs:
    """What the operators downstream of one branch need."""

    scaled: bool = False
    finite: bool = False
    non_negative: bool = False
    held_time: bool = False  # one of them fits curves, which must not be followed into the future
    literal: bool = False
    takes_missing: bool = False  # the next step is the user's, and takes missing values

    def behind(self, operator: Operator) -> "Needs":
        """Give the needs one step further upstream."""
        traits = operator.traits
        return Needs(
            scaled=self.scaled or not traits.ignores_scale,
            finite=self.finite or not traits.takes_missing,
            non_negative=traits.needs_non_negative or (self.non_negative and traits.signs == "kept"),
            held_time=self.held_time or traits.fits_curves,
            literal=operator.literal,
            takes_missing=operator.own and traits.takes_missing,
        )

    @property
    def forced(self) -> dict[str, object]:
        """The encoder's options that the search cannot choose here."""
        if self.literal:
            return {}
        if self.non_negative:
            return {"numbers": "unit"}
        return {} if self.scaled else {"numbers": "raw", "knots": 0}

    def options(self, evolved: Mapping[str, object]) -> dict[str, object]:
        """Give the encoder's options, with those that the search chose."""
        usual = {
            "numbers": "raw" if self.literal else "standard",
            "categories": "one_hot" if self.scaled or self.non_negative else "codes",
            "knots": 0,
            "pairs": 0,
        }
        return {**usual, **evolved, **self.forced}


def encoders_in(tree: Tree, position: int = 0, needs: Needs | None = None) -> Iterator[tuple[int, Needs]]:
    """Yield the position of each encoder that the search chose, and what is needed of it."""
    operator = tree.operator_at(position)
    needs = needs or Needs()
    if operator is not None and operator.traits.kind == "Encoder":
        yield position, needs
        return
    for feeder in tree.inputs(position):
        yield from encoders_in(tree, feeder, needs if operator is None else needs.behind(operator))
