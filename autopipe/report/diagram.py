"""Describe a pipeline as nested boxes, which the page draws."""

import inspect
from dataclasses import dataclass, field
from functools import partial

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from autopipe.inspection.parts import columns_by_kind
from autopipe.steps import Calibrated, CombineDFs, ReadSparse, Stacked, TableEncoder, Vote
from autopipe.steps.base import Wrapper
from autopipe.steps.reading import Reader

_MAX_SETTINGS = 6
_HIDDEN_SETTINGS = {
    *("random_state", "n_jobs", "verbose", "deterministic", "force_col_wise", "subsample_freq", "max_iter", "tol"),
    *("classify", "ordered", "keep_missing", "trend", "leave_one_out", "stop", "estimator", "clock", "subsets"),
}


@dataclass
class Box:
    """One step. Its `branches`, each with a label, run side by side and end in it."""

    title: str
    notes: list[str] = field(default_factory=list)
    is_model: bool = False
    branches: list[tuple[str, list["Box"]]] = field(default_factory=list)


def boxes(step: BaseEstimator) -> list[Box]:
    """List the boxes of a step or a pipeline, in the order in which the data passes them."""
    if isinstance(step, Pipeline):
        return [box for _, part in step.steps if hasattr(part, "get_params") for box in boxes(part)]
    if isinstance(step, Vote):
        total = sum(step.weights) or 1
        members = zip(step.members, step.weights, strict=True)
        branches = [(f"{weight / total:.0%} · {name}", boxes(member)) for (name, member), weight in members]
        return [Box("Weighted ensemble", branches=branches)]
    if isinstance(step, CombineDFs):
        return [Box("Join the columns", branches=[("", boxes(step.left)), ("", boxes(step.right))])]
    if isinstance(step, Reader | ReadSparse):
        return [Box("Your table", [f"{kind}: {len(names):,}" for kind, names in columns_by_kind(step).items()])]
    if isinstance(step, FunctionTransformer) and step.func is None:
        return [Box("Unchanged")]
    title = "Encode" if isinstance(step, TableEncoder) else type(step).__name__
    if isinstance(step, Wrapper | Calibrated | Stacked):  # shown as a note on the model inside
        note = "adds its predictions as columns" if isinstance(step, Stacked) else " ".join([title, *_settings(step)])
        inner = boxes(step.estimator)
        inner[-1].notes.append(note)
        return inner
    return [Box(title, _settings(step), is_model=hasattr(step, "predict"))]


def _settings(step: BaseEstimator) -> list[str]:
    """List the settings that differ from the class's defaults."""
    defaults = {name: parameter.default for name, parameter in inspect.signature(type(step)).parameters.items()}
    params = {name: value for name, value in step.get_params(deep=False).items() if name not in _HIDDEN_SETTINGS}
    changed = [f"{name}={_brief(value)}" for name, value in params.items() if repr(value) != repr(defaults.get(name))]
    if len(changed) > _MAX_SETTINGS:
        changed[_MAX_SETTINGS:] = [f"and {len(changed) - _MAX_SETTINGS} more"]
    return changed


def _brief(value: object) -> str:
    """Show a setting's value in a few letters."""
    if isinstance(value, list | tuple) and len(value) > 3:
        return f"{len(value)} of them"
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, partial):
        return _brief(value.func)
    text = type(value).__name__ if isinstance(value, BaseEstimator) else getattr(value, "__name__", str(value))
    return text if len(text) <= 40 else text[:39] + "…"
