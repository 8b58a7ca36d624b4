"""Make a config's regressors train for the metric's loss. An entry's "@objective" says how it can."""

from collections.abc import Mapping

from autopipe.messages import did_you_mean
from autopipe.records import Objective

OBJECTIVE_KINDS = ("lightgbm", "quantile", "mean")
OBJECTIVE_GENES = ("objective", "quantile", "ScaledTarget__scale", "ScaledTarget__relative")
_SCALED_TARGET = "autopipe.steps.ScaledTarget"


def with_objective(entry: object, objective: Objective, where: str) -> object:
    """Give an entry the parameters and wrappers that train it for the objective."""
    if not isinstance(entry, Mapping) or (kind := entry.get("@objective")) is None:
        return entry
    if kind not in OBJECTIVE_KINDS:
        hint = did_you_mean(kind, OBJECTIVE_KINDS)
        raise ValueError(f"{where}['@objective'] is {kind!r}, which is not one of {OBJECTIVE_KINDS}.{hint}")
    if objective == Objective():
        return entry
    entry = dict(entry)
    wrappers = dict(entry.get("@wrappers", {}))
    scaling = dict(wrappers.pop(_SCALED_TARGET, {}))
    if kind == "lightgbm" and objective.lightgbm:
        entry |= {"objective": _options(objective.lightgbm), **dict(objective.lightgbm_params)}
        entry["@only_if"] = {gene: fact for gene, fact in entry.get("@only_if", {}).items() if gene != "objective"}
    if kind == "quantile" and objective.quantiles:
        entry["quantile"] = _options(objective.quantiles)
    if kind == "mean" and objective.shift_to is not None:
        wrappers["autopipe.steps.QuantileShift"] = {"quantile": objective.shift_to}
    if objective.scales:
        scaling["scale"] = _options(objective.scales)
    if objective.relative:
        scaling["relative"] = _options(objective.relative)
    return entry | {"@wrappers": wrappers | {_SCALED_TARGET: scaling}}


def _options(values: tuple[object, ...]) -> dict[str, object]:
    return {"choice": list(values), "start": values[0]}
