"""What `monotonic_cst` and `onnx` ask of a search: their checks, and the operators that they rule out."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace

from sklearn.base import BaseEstimator

from autopipe.data.problem import Problem
from autopipe.messages import did_you_mean
from autopipe.records import UNUSED, Objective
from autopipe.space import Operator, capabilities
from autopipe.space.component import Component
from autopipe.steps import Monotone

Signs = dict[Hashable, int]
CanConvert = Callable[[type], bool]  # to ONNX


def monotone_signs(given: Mapping[Hashable, int] | None, pos_label: Hashable, problem: Problem) -> Signs:
    """Check `monotonic_cst`. Give the sign of each constrained column in use, for classes as of the last one."""
    if not given:
        return {}
    if problem.preprocessor is not None or not problem.kinds:
        raise ValueError("monotonic_cst needs a table whose columns reach the models: no preprocessor or sparse X.")
    if problem.task.n_outputs > 1:
        raise ValueError(f"monotonic_cst needs a regression or two classes, but y has {problem.task.n_outputs}.")
    for name in given:
        if name not in problem.kinds:
            raise ValueError(f"monotonic_cst names {name!r}, which is not in X.{did_you_mean(name, problem.kinds)}")
        if problem.kinds[name] not in ("number", *UNUSED):
            raise ValueError(f"monotonic_cst is for numbers, but {name!r} is read as a {problem.kinds[name]}.")
    classes = problem.task.classes
    flip = -1 if classes is not None and pos_label == classes.tolist()[0] else 1
    return {name: flip * int(sign) for name, sign in given.items() if sign and problem.kinds[name] == "number"}


def monotone_objective(objective: Objective) -> Objective:
    """Leave out the objectives that LightGBM cannot constrain. The final model's offset then finds a quantile."""
    if not {"l1", "quantile"} & {*objective.lightgbm}:
        return objective
    return replace(objective, lightgbm=("l2",), lightgbm_params=())


def held_monotone(model: BaseEstimator, signs: Signs) -> BaseEstimator:
    """Constrain a model whose first features are these columns. An additive model takes them by name itself."""
    core, path = model, ""
    while not capabilities.has(core, capabilities.MONOTONE):
        core, path = core.estimator, f"{path}estimator__"
    if capabilities.has(core, capabilities.TAKES_TABLE):
        return model.set_params(**{f"{path}monotonic_cst": signs})
    parameter = "monotonic_cst" if "monotonic_cst" in core.get_params() else "monotone_constraints"
    return Monotone(model, parameter, list(signs.values()))


def ruled_out(operator: Operator, *, monotonic: bool, can_convert: CanConvert | None) -> str | None:
    """Say why the constraints leave an operator out, or return None if they do not."""
    if monotonic and operator.traits.kind != "Encoder":
        keeps_order = all(capabilities.has(wrapper.factory, capabilities.KEEPS_ORDER) for wrapper in operator.wrappers)
        if not (keeps_order and capabilities.has(operator.core.factory, capabilities.MONOTONE)):
            return "it cannot be held to monotonic_cst"
    if can_convert:
        parts = [part for component in (operator.core, *operator.wrappers) for part in _classes(component)]
        if not all(map(can_convert, parts)):
            return "it cannot be converted to ONNX"
    return None


def _classes(component: Component) -> Iterator[type]:
    yield component.factory
    for inner in component.nested.values():
        yield from _classes(inner)
