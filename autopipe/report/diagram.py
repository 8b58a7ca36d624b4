"""A pipeline as nested boxes."""

import inspect
from dataclasses import dataclass, field
from typing import Any

from sklearn.pipeline import Pipeline

from autopipe.steps import CombineDFs, ReadSparse, ReadTable, Stacked, TableEncoder, Vote
from autopipe.steps.reading import Reader

_MAX_SETTINGS = 6
_PLUMBING = {
    *("random_state", "n_jobs", "verbose", "deterministic", "force_col_wise", "subsample_freq", "max_iter", "tol"),
    *("classify", "ordered", "keep_missing", "trend", "leave_one_out", "stop", "estimator", "clock", "subsets"),
}


@dataclass
class Box:
    title: str
    notes: list[str] = field(default_factory=list)
    is_model: bool = False
    branches: list[tuple[str, list["Box"]]] = field(default_factory=list)  # they run side by side, and end in this box


def boxes(step: Any) -> list[Box]:
    """First step first."""
    name = type(step).__name__
    if isinstance(step, Pipeline):
        return [box for _, part in step.steps if hasattr(part, "get_params") for box in boxes(part)]
    if isinstance(step, Vote):
        total = sum(step.weights) or 1
        members = zip(step.members, step.weights, strict=True)
        return [Box("Weighted vote", branches=[(f"{w / total:.0%} · {label}", boxes(m)) for (label, m), w in members])]
    if isinstance(step, CombineDFs):
        return [Box("Join the columns", branches=[("", boxes(step.left)), ("", boxes(step.right))])]
    if isinstance(step, Reader | ReadSparse):
        return [Box("Your table", _columns(step))]
    if type(step).__module__.startswith("autopipe.") and hasattr(step, "estimator"):
        inner = boxes(step.estimator)
        inner[-1].notes.append(
            "adds its predictions as columns" if isinstance(step, Stacked) else " ".join([name, *_settings(step)])
        )
        return inner
    if name == "FunctionTransformer" and step.func is None:
        return [Box("Unchanged")]
    return [Box("Encode" if isinstance(step, TableEncoder) else name, _settings(step), hasattr(step, "predict"))]


def _columns(reader: Any) -> list[str]:
    kinds = ("numbers", "categories", "dates", "texts") if isinstance(reader, ReadTable) else ("columns",)
    return [f"{kind}: {len(names):,}" for kind in kinds if (names := getattr(reader, kind, None))]


def _settings(step: Any) -> list[str]:
    """Those that differ from the class's defaults."""
    defaults = {name: parameter.default for name, parameter in inspect.signature(type(step)).parameters.items()}
    params = {name: value for name, value in step.get_params(deep=False).items() if name not in _PLUMBING}
    changed = [f"{name}={_brief(value)}" for name, value in params.items() if repr(value) != repr(defaults.get(name))]
    if len(changed) > _MAX_SETTINGS:
        changed[_MAX_SETTINGS:] = [f"and {len(changed) - _MAX_SETTINGS} more"]
    return changed


def _brief(value: Any) -> str:
    if isinstance(value, list | tuple) and len(value) > 3:
        return f"{len(value)} of them"
    text = (
        type(value).__name__
        if hasattr(value, "get_params")
        else getattr(getattr(value, "func", value), "__name__", None)
    )
    text = text or (f"{value:.4g}" if isinstance(value, float) else str(value))
    return text if len(text) <= 40 else text[:39] + "…"
