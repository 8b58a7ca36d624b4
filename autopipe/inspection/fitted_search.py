"""What the inspection, the plots and the report read from a fitted estimator, whose class they may not import."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Protocol, cast, runtime_checkable

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from autopipe.records import Diagnostics, Evidence, Summary

if TYPE_CHECKING:
    from autopipe.inspection.evidence import LiveEvidence


class Unavailable(ValueError, AttributeError):
    """This model cannot give what was asked. It suits both a method and a property, which `hasattr` may try."""


class FittedSearch(Protocol):
    """A fitted `AutoPipe` or `GeneticSelector`, for one target."""

    fitted_pipeline_: Pipeline
    leaderboard_: pd.DataFrame
    selected_columns_: list[Hashable]
    column_kinds_: dict[Hashable, str]
    n_features_in_: int
    _summary: Summary
    pos_label: Hashable
    _evidence: "Evidence | LiveEvidence | None"  # None in a model that 0.3.0 saved
    _diagnostics: Diagnostics | None  # only in such a model

    @property
    def classes_(self) -> np.ndarray: ...

    def export(self) -> str | None: ...


class FittedSelector(FittedSearch, Protocol):
    """A fitted `GeneticSelector`."""

    guided: bool
    support_: np.ndarray
    history_: pd.DataFrame
    column_frequency_: pd.Series


@runtime_checkable
class FittedTargets(Protocol):
    """An `AutoPipe` that was fitted to several targets, with a search for each."""

    target_names_: list[Hashable]

    @property
    def estimators_(self) -> Sequence[FittedSearch]: ...

    def export(self) -> str | None: ...


def searches_of(model: FittedSearch | FittedTargets) -> list[tuple[Hashable, FittedSearch]]:
    """List each target's name and search. With one target, the model is that search, and the name may be None."""
    if isinstance(model, FittedTargets):
        return list(zip(model.target_names_, model.estimators_, strict=True))
    return [(model._summary.target, model)]


def one_target(model: object, name: str) -> FittedSearch:
    """Give a fitted model back, unless it has several targets. `name` is what was asked of it."""
    check_is_fitted(model)
    if isinstance(model, FittedTargets):
        raise Unavailable(f"{name} is for one target. Use it on one of estimators_, which follow target_names_.")
    return cast(FittedSearch, model)


def evidence_of(model: FittedSearch, name: str) -> "Evidence | LiveEvidence":
    """Give what a model keeps of its training, or say why it has nothing. `name` is what was asked of it."""
    if (evidence := one_target(model, name)._evidence) is None:
        raise Unavailable(
            f"{name} needs summaries of the training rows, which a model saved by autopipe 0.3.0 lacks. "
            "model.refit(X, y) gives the same pipeline with them."
        )
    return evidence
