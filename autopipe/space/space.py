"""The search space for one problem."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from autopipe.messages import did_you_mean
from autopipe.records import Profile
from autopipe.space.operator import Genes, Operator, check_facts, parse_operator
from autopipe.space.own import own_operators
from autopipe.space.template import MOST_OPERATORS, parse_template
from operator_configs import PRESETS

DEFAULT_MAX_OPERATORS = 6


@dataclass(frozen=True)
class Start:
    """A hand-set pipeline, first step first, and how much good it is expected to do."""

    steps: tuple[tuple[Operator, Genes], ...]
    gain: float


@dataclass(frozen=True)
class Space:
    operators: list[Operator]
    starts: list[Start]
    own_starts: list[Start]  # the user's
    template: list[list[Operator]] | None
    max_operators: int
    left_out: dict[str, str]  # operator name -> why it does not suit this problem

    @property
    def modules(self) -> set[str]:
        """What a worker should import before its first timed fit. scikit-learn's parts are quick, and can wait."""
        modules = {op.core.factory.__module__ for op in self.operators if op.core.importable}
        return {module for module in modules if not module.startswith("sklearn.")}


def parse_space(
    config: Any,
    template: Any,
    profile: Profile,
    *,
    include: Any = None,
    exclude: Any = None,
    initial_pipelines: Any = None,
    max_operators: int | None = None,
    literal: bool = False,
) -> Space:
    config = _find_config(config, profile)
    parsed: dict[str, Operator] = {}
    for path, entry in config.items():
        if path != "@starts":
            _add(parse_operator(path, entry, profile.meta_features, f"config_dict[{path!r}]", literal=literal), parsed)
    left_out = {name: reason for name, operator in parsed.items() if (reason := _unsuitable(operator, profile))}
    if include is not None:
        left_out |= dict.fromkeys(parsed.keys() - _names(include, "include", parsed), "it is not in include")
    if exclude is not None:
        left_out |= dict.fromkeys(_names(exclude, "exclude", parsed), "it is in exclude")
    left_out = {name: left_out[name] for name in parsed if name in left_out}
    operators = {name: operator for name, operator in parsed.items() if name not in left_out}
    starts = list(_parse_starts(config.get("@starts", ()), operators, left_out, profile))
    own_starts = list(_own_starts(initial_pipelines, parsed, profile, max_operators or MOST_OPERATORS))
    usable = [operator for name, operator in parsed.items() if name not in left_out]
    if not any(operator.is_model for operator in usable):
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in left_out.items())
        raise ValueError(f"config_dict has no model for this {profile.task}.{reasons}")
    slots = None if template is None else parse_template(template, usable, left_out)
    if slots and max_operators and len(slots) > max_operators:
        raise ValueError(f"template has {len(slots)} steps, which is more than max_operators={max_operators}.")
    return Space(usable, starts, own_starts, slots, max_operators or DEFAULT_MAX_OPERATORS, left_out)


def _add(operator: Operator, operators: dict[str, Operator]) -> Operator:
    while operator.name in operators:  # two may have one class, or classes of one name
        operator = replace(operator, name=f"{operator.name}_")
    operators[operator.name] = operator
    return operator


def _names(given: Any, parameter: str, operators: dict[str, Operator]) -> list[str]:
    if not isinstance(given, str | Collection):
        raise TypeError(f"{parameter} must be a list of operator names, got {given!r}.")
    names: list[Any] = [given] if isinstance(given, str) else [getattr(name, "__name__", name) for name in given]
    for name in names:
        if name not in operators:
            hint = did_you_mean(name, operators) or f" It has {', '.join(operators)}."
            raise ValueError(f"{parameter} names {name!r}, which is not in the search space for this task.{hint}")
    return names


def _own_starts(pipelines: Any, operators: dict[str, Operator], profile: Profile, most: int) -> Iterator[Start]:
    """Their operators are added to `operators`."""
    if not isinstance(pipelines := [] if pipelines is None else pipelines, list | tuple):
        raise TypeError(f"initial_pipelines must be a list of models or pipelines, got {pipelines!r}.")
    for number, pipeline in enumerate(pipelines):
        where = f"initial_pipelines[{number}]"
        own = own_operators(pipeline, operators, profile, where)
        if len(own) > most:
            raise ValueError(f"{where} has {len(own)} steps, and the limit on operators is {most}.")
        for operator in own:
            if reason := _unsuitable(operator, profile):
                raise ValueError(f"{where} cannot be used, because of its {operator.name}: {reason}.")
        yield Start(tuple((_add(operator, operators), operator.start) for operator in own), 1.0)


def _find_config(config: Any, profile: Profile) -> Mapping[Any, Any]:
    if config is None:
        config = "sparse" if "sparse" in profile.meta_features else "default"
    if isinstance(config, str):
        if config not in PRESETS:
            raise ValueError(f"config_dict={config!r} is not one of {list(PRESETS)}.{did_you_mean(config, PRESETS)}")
        return PRESETS[config][profile.task]
    if not isinstance(config, Mapping):
        raise TypeError(f"config_dict must be a dict or a preset's name, got {config!r}.")
    return config


def _unsuitable(operator: Operator, profile: Profile) -> str | None:
    traits, facts = operator.traits, profile.meta_features
    if operator.is_model:
        if (traits.kind == "Classifier") != (profile.task == "classification"):
            return f"it is a {traits.kind.lower()}"
        if "probability_metric" in facts and not traits.gives_scores:
            return "the metric needs probabilities, and it has none; try scoring='accuracy'"
        if "weights" in facts and not traits.takes_weights:
            return "it cannot take sample_weight"
    if traits.splits_rows_blindly and facts & {"groups", "ordered"}:
        return "it splits rows inside itself, ignoring groups and time order"
    if traits.kind == "Mask" and len(profile.columns) < 2:
        return "it needs a table with several columns, and no preprocessor"
    if (traits.kind in ("Encoder", "ColumnSet") or traits.takes_table) and "sparse" in facts:
        return "it needs a table, not a sparse matrix"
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
        for name in names:
            if name not in operators and name not in left_out:
                raise ValueError(f"{where} names {name!r}, which is not in the config.{did_you_mean(name, operators)}")
        check_facts(entry.get("@only_if", ()), where)
        (fewest, most), (narrowest, widest) = entry.get("@rows", (0, inf)), entry.get("@columns", (0, inf))
        fits = fewest <= profile.rows <= most and narrowest <= profile.width <= widest
        if fits and set(entry.get("@only_if", ())) <= profile.meta_features and set(names) <= set(operators):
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
