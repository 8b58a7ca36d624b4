"""The search space for one problem."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from math import inf

from autopipe.messages import did_you_mean
from autopipe.records import FACTS, Objective, Profile
from autopipe.space.objective import OBJECTIVE_GENES, with_objective
from autopipe.space.operator import Genes, Operator, check_meta_features, operator_name, parse_operator
from autopipe.space.own import own_operators
from autopipe.space.template import MOST_OPERATORS, parse_template
from operator_configs import PRESETS

DEFAULT_MAX_OPERATORS = 6


@dataclass(frozen=True)
class Start:
    """A pipeline that the search starts from, first step first, and how much good it is expected to do."""

    steps: tuple[tuple[Operator, Genes], ...]
    gain: float


@dataclass(frozen=True)
class Space:
    """The operators that suit one problem, the pipelines to start from, and the limits on a pipeline's shape."""

    operators: list[Operator]
    portfolio: list[Start]  # the config's "@starts"
    initial_pipelines: list[Start]  # the user's
    template: list[list[Operator]] | None  # the operators allowed at each step
    max_operators: int
    left_out: dict[str, str]  # operator name -> why it does not suit this problem

    @property
    def modules(self) -> set[str]:
        """What a worker should import before its first timed fit. scikit-learn's parts are quick, and can wait."""
        modules = {op.core.factory.__module__ for op in self.operators if op.core.importable}
        return {module for module in modules if not module.startswith("sklearn.")}


def parse_space(
    config: object,
    template: object,
    profile: Profile,
    *,
    include: object = None,
    exclude: object = None,
    initial_pipelines: object = None,
    max_operators: int | None = None,
    literal: bool = False,
    objective: Objective | None = None,
    ruled_out: Callable[[Operator], str | None] = lambda operator: None,
) -> Space:
    """Check the user's settings, and keep the operators that suit the data.

    With `literal`, nothing is scaled. `ruled_out` gives any further reason to leave an operator out.
    """

    def unsuitable(operator: Operator) -> str | None:
        return _unsuitable(operator, profile) or ruled_out(operator)

    entries = _find_config(config, profile)
    parsed: dict[str, Operator] = {}
    for path, entry in entries.items():
        if path != "@starts":
            where = f"config_dict[{path!r}]"
            entry = with_objective(entry, objective or Objective(), where)
            _add(parse_operator(path, entry, profile.meta_features, where, literal=literal), parsed)
    left_out = {name: reason for name, operator in parsed.items() if (reason := unsuitable(operator))}
    if include is not None:
        left_out |= dict.fromkeys(parsed.keys() - _names(include, "include", parsed), "it is not in include")
    if exclude is not None:
        left_out |= dict.fromkeys(_names(exclude, "exclude", parsed), "it is in exclude")
    left_out = {name: left_out[name] for name in parsed if name in left_out}
    portfolio = list(_parse_portfolio(entries.get("@starts", ()), parsed, left_out, profile))
    initial = list(
        _parse_initial_pipelines(initial_pipelines, parsed, profile, max_operators or MOST_OPERATORS, unsuitable)
    )
    usable = [operator for name, operator in parsed.items() if name not in left_out]
    if not any(operator.is_model for operator in usable):
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in left_out.items())
        raise ValueError(f"config_dict has no model for this {profile.task}.{reasons}")
    slots = None if template is None else parse_template(template, usable, left_out)
    if slots and max_operators and len(slots) > max_operators:
        raise ValueError(f"template has {len(slots)} steps, which is more than max_operators={max_operators}.")
    return Space(usable, portfolio, initial, slots, max_operators or DEFAULT_MAX_OPERATORS, left_out)


def _add(operator: Operator, operators: dict[str, Operator]) -> Operator:
    """Add an operator under a name that is still free, and return it with that name."""
    while operator.name in operators:  # two may have one class, or classes of one name
        operator = replace(operator, name=f"{operator.name}_")
    operators[operator.name] = operator
    return operator


def _names(given: object, parameter: str, operators: dict[str, Operator]) -> list[str]:
    """Find the operators that `include` or `exclude` lists, by name or by class."""
    if not isinstance(given, Collection):
        raise TypeError(f"{parameter} must be a list of operator names, got {given!r}.")
    names = []
    for item in [given] if isinstance(given, str) else given:
        found = [name for name, op in operators.items() if op.core.factory is item or name == operator_name(str(item))]
        if not found:
            hint = did_you_mean(item, operators) or f" It has {', '.join(operators)}."
            raise ValueError(f"{parameter} names {item!r}, which is not in the search space for this task.{hint}")
        names += found
    return names


def _parse_initial_pipelines(
    pipelines: object,
    operators: dict[str, Operator],
    profile: Profile,
    most: int,
    unsuitable: Callable[[Operator], str | None],
) -> Iterator[Start]:
    """Check the user's pipelines, and add their steps to `operators`."""
    if not isinstance(pipelines, list | tuple | None):
        raise TypeError(f"initial_pipelines must be a list of models or pipelines, got {pipelines!r}.")
    for number, pipeline in enumerate(pipelines or ()):
        where = f"initial_pipelines[{number}]"
        own = own_operators(pipeline, operators, profile, where)
        if len(own) > most:
            raise ValueError(f"{where} has {len(own)} steps, and the limit on operators is {most}.")
        for operator in own:
            if reason := unsuitable(operator):
                raise ValueError(f"{where} cannot be used, because of its {operator.name}: {reason}.")
        yield Start(tuple((_add(operator, operators), operator.start) for operator in own), 1.0)


def _find_config(config: object, profile: Profile) -> Mapping[str, object]:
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
    """Say why an operator does not suit the problem, or return None if it does."""
    traits, meta_features = operator.traits, profile.meta_features
    if operator.needs is not None and operator.needs not in meta_features:
        return f"it is only for when {FACTS[operator.needs]}"
    if operator.is_model:
        if (traits.kind == "Classifier") != (profile.task == "classification"):
            return f"it is a {traits.kind.lower()}"
        if "probability_metric" in meta_features and not traits.gives_scores:
            return "the metric needs probabilities, and it has none; try scoring='accuracy'"
        if "weights" in meta_features and not traits.takes_weights:
            return "it cannot take sample_weight"
    if traits.splits_rows_blindly and meta_features & {"groups", "ordered"}:
        return "it splits rows inside itself, ignoring groups and time order"
    if traits.kind == "Mask" and len(profile.columns) < 2:
        return "it needs a table with several columns, and no preprocessor"
    if (traits.kind in ("Encoder", "ColumnSet") or traits.takes_table) and "sparse" in meta_features:
        return "it needs a table, not a sparse matrix"
    low, high = operator.columns
    if not low <= profile.width <= high:
        return f"it is for at least {low} columns" if profile.width < low else f"it is for at most {high} columns"
    return None


def _parse_portfolio(
    entries: object, operators: dict[str, Operator], left_out: dict[str, str], profile: Profile
) -> Iterator[Start]:
    """Check the entries of "@starts", and yield those that apply to this problem."""
    if not isinstance(entries, Iterable):
        raise TypeError(f"config_dict['@starts'] must be a list of pipelines, got {entries!r}.")
    for number, entry in enumerate(entries):
        where = f"config_dict['@starts'][{number}]"
        steps = {operator_name(name): values for name, values in entry.items() if not name.startswith("@")}
        for name in steps:
            if name not in operators:
                raise ValueError(f"{where} names {name!r}, which is not in the config.{did_you_mean(name, operators)}")
        needed = entry.get("@only_if", ())
        check_meta_features(needed, where)
        fewest, most = entry.get("@rows", (0, inf))
        narrowest, widest = entry.get("@columns", (0, inf))
        fits = fewest <= profile.rows <= most and narrowest <= profile.width <= widest
        if fits and profile.meta_features.issuperset(needed) and left_out.keys().isdisjoint(steps):
            if "own_objective" in profile.meta_features:
                steps = {name: _allowed_by_objective(operators[name], values) for name, values in steps.items()}
            chain = tuple((operators[name], _start_genes(operators[name], steps[name], where)) for name in steps)
            yield Start(chain, entry.get("@gain", 1.0))


def _allowed_by_objective(operator: Operator, values: Mapping[str, object]) -> dict[str, object]:
    """Drop a start's values for those parameters that the objective has set otherwise."""
    ranges = operator.ranges
    return {
        name: value
        for name, value in values.items()
        if name not in OBJECTIVE_GENES or (name in ranges and ranges[name].gene(value) is not None)
    }


def _start_genes(operator: Operator, values: Mapping[str, object], where: str) -> Genes:
    genes = dict(zip(operator.ranges, operator.start, strict=True))
    for name, value in values.items():
        gene = operator.ranges[name].gene(value) if name in genes else None
        if gene is None:
            raise ValueError(f"{where} sets {operator.name}'s {name}={value!r}, which is outside the config's ranges.")
        if name not in operator.pinned:
            genes[name] = gene
    return tuple(genes.values())
