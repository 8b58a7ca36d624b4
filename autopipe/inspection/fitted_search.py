"""What the plots and the report read from a fitted estimator, whose class they may not import."""

from collections.abc import Hashable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from autopipe.records import Diagnostics, Summary
from autopipe.steps.frames import Table


class FittedSearch(Protocol):
    """A fitted `AutoPipe` or `GeneticSelector`, for one target."""

    fitted_pipeline_: Pipeline
    leaderboard_: pd.DataFrame
    selected_columns_: list[Hashable]
    column_kinds_: dict[Hashable, str]
    n_features_in_: int
    _summary: Summary
    _diagnostics: Diagnostics | None  # None if the winner did not finish every fold
    _sample: Table | None  # some training rows; None in a saved model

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
