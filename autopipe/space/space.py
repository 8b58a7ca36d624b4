"""The search space for one problem."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from autopipe.messages import did_you_mean
from autopipe.records import Profile
from autopipe.space.operator import Genes, Operator, parse_operator
from autopipe.space.template import parse_template
from operator_configs import PRESETS


@dataclass(frozen=True)
class Start:
    """A hand-set pipeline, first step first, and how much good it is expected to do."""

    steps: tuple[tuple[Operator, Genes], ...]
    gain: float


@dataclass(frozen=True)
class Space:
    operators: list[Operator]
    starts: list[Start]
    template: list[list[Operator]] | None
    left_out: dict[str, str]  # operator name -> why it does not suit this problem

    @property
    def modules(self) -> set[str]:
        """What a worker should import before its first timed fit."""
        return {op.core.factory.__module__ for op in self.operators if op.core.importable}


def parse_space(config: Any, template: Any, profile: Profile) -> Space:
    config = _find_config(config, profile)
    operators: dict[str, Operator] = {}
    left_out: dict[str, str] = {}
    for path, entry in config.items():
        if path == "@starts":
            continue
        operator = parse_operator(path, entry, profile.facts)
        while operator.name in operators:  # classes from two modules may share a name
            operator = replace(operator, name=f"{operator.name}_")
        if reason := _unsuitable(operator, profile):
            left_out[operator.name] = reason
        else:
            operators[operator.name] = operator
    models = [operator for operator in operators.values() if operator.is_model]
    if not models:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in left_out.items())
        raise ValueError(f"config_dict has no model for this {profile.task}.{reasons}")
    slots = None if template is None else parse_template(template, list(operators.values()), left_out)
    if "@starts" in config:
        starts = list(_parse_starts(config["@starts"], operators, left_out, profile))
    else:
        starts = [Start(((model, model.start),), 1.0) for model in models]
    return Space(list(operators.values()), starts, slots, left_out)


def _find_config(config: Any, profile: Profile) -> Mapping[Any, Any]:
    if config is None:
        config = "sparse" if "sparse" in profile.facts else "default"
    if isinstance(config, str):
        if config not in PRESETS:
            raise ValueError(f"config_dict={config!r} is not one of {list(PRESETS)}.{did_you_mean(config, PRESETS)}")
        return PRESETS[config][profile.task]
    if not isinstance(config, Mapping):
        raise TypeError(f"config_dict must be a dict or a preset's name, got {config!r}.")
    return config


def _unsuitable(operator: Operator, profile: Profile) -> str | None:
    traits, facts = operator.traits, profile.facts
    if operator.is_model:
        if (traits.kind == "Classifier") != (profile.task == "classification"):
            return f"it is a {traits.kind.lower()}"
        if "probability_metric" in facts and not traits.gives_scores:
            return "the metric needs probabilities, and it has none; try scoring='accuracy'"
        if "weights" in facts and not traits.takes_weights:
            return "it cannot take sample_weight"
    if traits.splits_rows_blindly and facts & {"groups", "ordered"}:
        return "it splits rows inside itself, ignoring groups and time order"
    if traits.kind in ("Mask", "Encoder") and len(profile.columns) < (2 if traits.kind == "Mask" else 1):
        return "it needs a table with several columns"
    low, high = operator.columns
    if not low <= profile.width <= high:
        return f"it is for at least {low} columns" if profile.width < low else f"it is for at most {high} columns"
    return None


def _parse_starts(
    entries: Any, operators: dict[str, Operator], left_out: dict[str, str], profile: Profile
) -> Iterator[Start]:
    for number, entry in enumerate(entries):
        where = f"config_dict['@starts'][{number}]"
        names = [name for name in entry if not name.startswith("@")]
        for name in set(names) - set(operators) - set(left_out):
            raise ValueError(f"{where} names {name!r}, which is not in the config.{did_you_mean(name, operators)}")
        sizes = {"@rows": profile.rows, "@columns": profile.width}
        fits = all(low <= size <= high for key, size in sizes.items() for low, high in [entry.get(key, (0, inf))])
        if fits and set(entry.get("@only_if", ())) <= profile.facts and set(names) <= set(operators):
            steps = tuple((operators[name], _start_genes(operators[name], entry[name], where)) for name in names)
            yield Start(steps, entry.get("@gain", 1.0))


def _start_genes(operator: Operator, values: Mapping[str, Any], where: str) -> Genes:
    genes = dict(zip(operator.ranges, operator.start, strict=True))
    for name, value in values.items():
        gene = operator.ranges[name].gene(value) if name in genes else None
        if gene is None:
            raise ValueError(f"{where} sets {operator.name}'s {name}={value!r}, which is outside the config's ranges.")
        genes[name] = genes[name] if name in operator.pinned else gene
    return tuple(genes.values())
