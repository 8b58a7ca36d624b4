"""What a search of masks found, by the user's own column names."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from autopipe.engine.candidate import Candidate
from autopipe.ensemble.assembly import with_steps
from autopipe.ensemble.fitting import SearchResult
from autopipe.feature_selection.evolution import MaskEvolution
from autopipe.feature_selection.species import Subset
from autopipe.space.masks import positions
from autopipe.steps import ColumnMask, ReadAsGiven, ReadTable, TableEncoder
from autopipe.steps.frames import column_index
from autopipe.steps.reading import NUMBER, Reader
from autopipe.steps.sources import inner_pipeline

Population = list[Candidate[Subset]]


@dataclass(frozen=True)
class Selection:
    support: np.ndarray
    columns: list[Hashable]
    reader: ReadAsGiven | None  # of those columns, unless X was sparse
    mask: ColumnMask  # of their positions
    estimator: BaseEstimator
    history: pd.DataFrame
    scores_by_size: pd.DataFrame
    frequency: pd.Series


def selection_of(
    result: SearchResult[Subset], evolution: MaskEvolution, names: Sequence[Hashable], always_kept: list[Hashable]
) -> Selection:
    """`names` are all of the user's columns. If no mask was fitted, as many are chosen as the bounds allow."""
    problem, species = result.problem, evolution.species
    if result.model.members:
        winner = result.model.members[0].genome
    else:
        winner = species.subset(species.bounds.first_of(range(species.bounds.width), species.bounds.high))
    chosen = {*winner.columns, *always_kept}
    support = np.array([name in chosen for name in names])
    columns = [name for name in names if name in chosen]
    are_plain_numbers = chosen <= set(species.names) - set(problem.converted)
    populations = evolution.populations()
    return Selection(
        support=support,
        columns=columns,
        reader=ReadAsGiven(tuple(columns)).fit_like(problem.reader) if isinstance(problem.reader, Reader) else None,
        mask=ColumnMask(np.flatnonzero(support)).fit(np.empty((1, len(names)), bool)),
        estimator=behind_transform(result.model.pipeline, columns, are_plain_numbers),
        history=_history(populations),
        scores_by_size=_scores_by_size(result.candidates),
        frequency=_frequency(populations, species.names, names),
    )


def behind_transform(pipeline: Pipeline, columns: list[Hashable], are_plain_numbers: bool) -> BaseEstimator:
    """Give the fitted model as it takes what `transform` gives: alone, if it was fitted on those very numbers."""
    pipeline = inner_pipeline(pipeline, fitted=True)
    reader, *between, model = (step for _, step in pipeline.steps)
    if not isinstance(reader, Reader):
        return model
    reads_only_numbers = isinstance(reader, ReadTable) and set(reader.columns_by_kind()) <= {NUMBER}
    if are_plain_numbers and reads_only_numbers and all(map(_changes_nothing, between)):
        return model
    return with_steps(pipeline, [("read", reader.expecting(columns)), *pipeline.steps[1:]])


def _changes_nothing(step: BaseEstimator) -> bool:
    """Tell whether it left the training rows as they were. Missing values would have been filled and flagged."""
    is_raw = isinstance(step, TableEncoder) and step.numbers == "raw"
    return is_raw and [part.name for part in step.parts_] == ["numbers"]


def _history(populations: list[Population]) -> pd.DataFrame:
    rows = []
    earlier_best = np.nan
    for generation, population in enumerate(populations):
        if population:
            scores = np.array([candidate.score for candidate in population])
            best = population[0].genome
            statistics = scores.min(), scores.mean(), scores.max(), scores.std()
            rows.append((generation, *statistics, best.columns, best.size, scores.max() - earlier_best))
            earlier_best = scores.max()
    return pd.DataFrame(rows, columns=["generation", "min", "mean", "max", "std", "best_mask", "n_features", "gain"])


def _scores_by_size(candidates: Population) -> pd.DataFrame:
    best = {c.genome.size: c for c in sorted(candidates, key=lambda c: c.score) if c.status == "ok"}
    rows = [(size, candidate.score, candidate.genome.columns) for size, candidate in sorted(best.items())]
    return pd.DataFrame(rows, columns=["n_features", "score", "best_mask"])


def _frequency(populations: list[Population], genes: Sequence[Hashable], names: Sequence[Hashable]) -> pd.Series:
    masks = [candidate.genome.key for population in populations for candidate in population]
    counts = np.zeros(len(genes))
    for mask in masks:
        counts[positions(mask)] += 1
    shares = dict(zip(genes, counts / max(1, len(masks)), strict=True))
    return pd.Series([shares.get(name, 0.0) for name in names], column_index(names), name="frequency")
