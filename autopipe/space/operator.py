"""One entry of a config: a class, its wrappers, its ranges and its notes (the keys that start with @)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from autopipe.messages import describe_error, did_you_mean
from autopipe.records import FACTS
from autopipe.space.component import Component, parse_component
from autopipe.space.ranges import Range
from autopipe.space.traits import KERNEL_MODELS, Traits, read_traits

Genes = tuple[Any, ...]

_NOTES = ("@family", "@wrappers", "@cost", "@only_if", "@columns", "@weight")


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    core: Component
    wrappers: tuple[Component, ...]  # innermost first
    pinned: frozenset[str]  # genes that stay at their start, because they cannot matter for this data
    family: str | None
    weight: float  # how often it is picked
    columns: tuple[float, float]  # the widths of table that it suits
    cost: tuple[float, float, float, float]  # seconds for 1,000 rows by 20 columns; powers of rows, columns, classes
    literal: bool = False  # it gets numbers as they are, with no scaling
    own: bool = False  # it comes from one of the user's pipelines

    @cached_property
    def ranges(self) -> dict[str, Range]:
        ranges = dict(self.core.genes())
        for wrapper in self.wrappers:
            ranges |= wrapper.genes(f"{wrapper.name}__")
        return ranges

    @cached_property
    def start(self) -> Genes:
        return tuple(values.start for values in self.ranges.values())

    @cached_property
    def free(self) -> list[tuple[int, Range]]:
        """The position and range of each gene that can change."""
        genes = enumerate(self.ranges.items())
        return [(i, values) for i, (name, values) in genes if values.varies and name not in self.pinned]

    @cached_property
    def traits(self) -> Traits:
        traits = read_traits(self.core.create(self.values(self.start), {}), self.create(self.start, {}))
        stopping = self.ranges.get("early_stopping")
        return replace(traits, splits_rows_blindly=True) if stopping and stopping.varies else traits

    @property
    def is_model(self) -> bool:
        return self.traits.kind in ("Classifier", "Regressor")

    def values(self, genes: Genes) -> dict[str, Any]:
        return {name: values.value(gene) for (name, values), gene in zip(self.ranges.items(), genes, strict=True)}

    def create(self, genes: Genes, context: Mapping[str, Any]) -> Any:
        values = self.values(genes)
        estimator = self.core.create(values, context)
        for wrapper in self.wrappers:
            estimator = wrapper.create(values, context, f"{wrapper.name}__", estimator=estimator)
        return estimator

    def seconds(self, rows: int, width: float, outputs: int) -> float:
        """A first guess at one fit's time."""
        seconds, by_rows, by_columns, by_classes = self.cost
        columns = (width + 10) / 30
        return 0.002 + seconds * (rows / 1000) ** by_rows * columns**by_columns * outputs**by_classes


def parse_operator(
    path: Any, entry: Any, facts: frozenset[str], where: str, *, literal: bool = False, **parsed: Any
) -> Operator:
    """`parsed` replaces fields of its component."""
    core = replace(parse_component(path, entry, where), **parsed)
    for note in entry:
        if note.startswith("@") and note not in _NOTES:
            raise ValueError(f"{where} has an unknown note, {note!r}.{did_you_mean(note, _NOTES)}")
    conditions = entry.get("@only_if", {})
    check_facts(conditions.values(), where)
    wrappers = entry.get("@wrappers", {}).items()
    operator = Operator(
        name=core.name,
        core=core,
        wrappers=tuple(parse_component(key, params, f"{where}['@wrappers'][{key!r}]") for key, params in wrappers),
        pinned=frozenset(gene for gene, fact in conditions.items() if fact not in facts),
        family=entry.get("@family"),
        weight=entry.get("@weight", 1.0),
        columns=entry.get("@columns", (0, float("inf"))),
        cost=entry.get("@cost", (0.03, 2, 0.5, 0) if core.name.startswith(KERNEL_MODELS) else (0.01, 1, 1, 0)),
        literal=literal,
    )
    try:
        _ = operator.traits
    except Exception as error:
        raise ValueError(f"{where} is not a usable scikit-learn estimator: {describe_error(error)}") from error
    return operator


def check_facts(facts: Iterable[str], where: str) -> None:
    for fact in facts:
        if fact not in FACTS:
            raise ValueError(f"{where}['@only_if'] names an unknown fact, {fact!r}.{did_you_mean(fact, FACTS)}")
