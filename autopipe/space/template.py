"""A template fixes a pipeline's shape: "Selector-Transformer-Classifier", "PCA-SVC"."""

from autopipe.messages import did_you_mean
from autopipe.space.operator import Operator, operator_name

MOST_OPERATORS = 30  # in any tree
_KINDS = {
    "Selector": ("Selector", "Mask", "ColumnSet"),
    "Transformer": ("Transformer",),
    "Classifier": ("Classifier",),
    "Regressor": ("Regressor",),
}


def parse_template(template: object, operators: list[Operator], left_out: dict[str, str]) -> list[list[Operator]]:
    """List the operators allowed at each step, first step first."""
    if not isinstance(template, str):
        raise TypeError(f"template must be a string such as 'Selector-Classifier', got {template!r}.")
    steps = [step.strip() for step in template.split("-")]
    if len(steps) > MOST_OPERATORS:
        raise ValueError(f"template has {len(steps):,} steps, and the limit is {MOST_OPERATORS}.")
    slots = [_slot(step, number, operators, left_out) for number, step in enumerate(steps, 1)]
    if not slots[-1][0].is_model:
        raise ValueError(f"The last step of a template must be a model, but {steps[-1]!r} is not.")
    return slots


def _slot(step: str, number: int, operators: list[Operator], left_out: dict[str, str]) -> list[Operator]:
    where = f"template step {number}, {step!r},"
    name = operator_name(step)
    if allowed := [op for op in operators if op.name == name or op.traits.kind in _KINDS.get(step, ())]:
        return allowed
    if name in left_out:
        raise ValueError(f"{where} cannot be used here: {left_out[name]}.")
    if step in _KINDS:
        raise ValueError(f"{where} matches nothing: the search space has no {step} for this task and data.")
    raise ValueError(
        f"{where} is neither a step kind nor an operator in the search space."
        f"{did_you_mean(step, [*_KINDS, *(op.name for op in operators)])} The kinds are {', '.join(_KINDS)}."
    )
