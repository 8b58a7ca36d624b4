"""One entry of a config: a class, its wrappers, its ranges and its metadata (the keys that start with @)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

from sklearn.base import BaseEstimator

from autopipe.messages import describe_error, did_you_mean
from autopipe.records import FACTS
from autopipe.space import capabilities
from autopipe.space.component import Component, parse_component
from autopipe.space.ranges import Gene, Range
from autopipe.space.traits import MODEL_KINDS, Traits, read_traits

Genes = tuple[Gene, ...]

# The names of a tree's leaf and of its union, which no operator may have.
INPUT = "input_matrix"
UNION = "CombineDFs"

_METADATA_KEYS = ("@family", "@wrappers", "@cost", "@only_if", "@columns", "@weight", "@objective", "@needs")


_LINEAR_COST = (0.01, 1, 1, 0)
_QUADRATIC_COST = (0.03, 2, 0.5, 0)


@dataclass(frozen=True, eq=False)
class Operator:
    """A step that the search can put in a pipeline. Its genes, one for each range, choose its parameters."""

    name: str
    core: Component
    wrappers: tuple[Component, ...]  # innermost first
    pinned: frozenset[str]  # genes that stay at their start, because they cannot matter for this data
    family: str | None
    weight: float  # how often it is picked
    columns: tuple[float, float]  # the widths of table that it suits
    cost: tuple[float, float, float, float]  # seconds for 1,000 rows by 20 columns; powers of rows, columns, classes
    needs: str | None = None  # the meta-feature without which it is left out
    literal: bool = False  # it gets numbers as they are, with no scaling
    own: bool = False  # it comes from one of the user's pipelines

    @cached_property
    def ranges(self) -> dict[str, Range]:
        """The range of each gene, by name."""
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
        return self.traits.kind in MODEL_KINDS

    def values(self, genes: Genes) -> dict[str, object]:
        """Give the parameter values that these genes stand for."""
        return {name: values.value(gene) for (name, values), gene in zip(self.ranges.items(), genes, strict=True)}

    def create(self, genes: Genes, context: Mapping[str, object]) -> BaseEstimator:
        """Make the unfitted estimator, inside its wrappers."""
        values = self.values(genes)
        estimator = self.core.create(values, context)
        for wrapper in self.wrappers:
            estimator = wrapper.create(values, context, f"{wrapper.name}__", estimator=estimator)
        return estimator

    def seconds(self, rows: int, width: float, outputs: int) -> float:
        """Guess the time of one fit."""
        seconds, by_rows, by_columns, by_classes = self.cost
        columns = (width + 10) / 30
        return 0.002 + seconds * (rows / 1000) ** by_rows * columns**by_columns * outputs**by_classes


def operator_name(class_name: str) -> str:
    """Name an operator after its class, with an underscore if a tree has its own use for that name."""
    return f"{class_name}_" if class_name in (INPUT, UNION) else class_name


def parse_operator(
    path: object, entry: object, meta_features: frozenset[str], where: str, *, literal: bool = False
) -> Operator:
    """Check one entry of a config. `where` is its place, for error messages."""
    return make_operator(parse_component(path, entry, where), entry, meta_features, where, literal=literal)


def make_operator(
    core: Component, entry: object, meta_features: frozenset[str], where: str, *, literal: bool
) -> Operator:
    """Add an entry's wrappers and metadata to its component, and check that the result can be built."""
    assert isinstance(entry, Mapping)
    for key in entry:
        if key.startswith("@") and key not in _METADATA_KEYS:
            raise ValueError(f"{where} has an unknown key, {key!r}.{did_you_mean(key, _METADATA_KEYS)}")
    conditions = entry.get("@only_if", {})
    check_meta_features(conditions.values(), where)
    is_quadratic = capabilities.has(core.factory, capabilities.QUADRATIC_TIME)
    wrappers = entry.get("@wrappers", {}).items()
    needs = [
        part["@needs"] for part in (entry, *dict(wrappers).values()) if isinstance(part, Mapping) and "@needs" in part
    ]
    check_meta_features(needs, where)
    operator = Operator(
        name=operator_name(core.name),
        core=core,
        wrappers=tuple(
            parse_component(key, params, f"{where}['@wrappers'][{key!r}]")
            for key, params in wrappers
            if _applies(params, meta_features)
        ),
        pinned=frozenset(gene for gene, needed in conditions.items() if needed not in meta_features),
        family=entry.get("@family"),
        weight=entry.get("@weight", 1.0),
        columns=entry.get("@columns", (0, inf)),
        cost=entry.get("@cost", _QUADRATIC_COST if is_quadratic else _LINEAR_COST),
        needs=entry.get("@needs"),
        literal=literal,
    )
    try:
        _ = operator.traits
    except Exception as error:
        raise ValueError(f"{where} is not a usable scikit-learn estimator: {describe_error(error)}") from error
    return operator


def _applies(entry: object, meta_features: frozenset[str]) -> bool:
    return not isinstance(entry, Mapping) or "@needs" not in entry or entry["@needs"] in meta_features


def check_meta_features(names: Iterable[str], where: str) -> None:
    for name in names:
        if name not in FACTS:
            raise ValueError(f"{where}['@only_if'] names an unknown meta-feature, {name!r}.{did_you_mean(name, FACTS)}")
