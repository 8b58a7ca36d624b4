"""What a search of masks found, by the user's own column names."""

from collections.abc import Hashable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from autopipe.engine.candidate import Candidate
from autopipe.ensemble.assembly import with_steps
from autopipe.ensemble.fitting import Result
from autopipe.inspection.parts import inner_pipeline
from autopipe.space.masks import positions
from autopipe.steps import ColumnMask, ReadAsGiven, TableEncoder
from autopipe.steps.frames import column_index
from autopipe.steps.reading import Reader


@dataclass(frozen=True)
class MaskFindings:
    support: np.ndarray
    columns: list[Hashable]
    reader: ReadAsGiven | None  # of those columns, unless X was sparse
    mask: ColumnMask  # of their positions
    estimator: Any
    history: pd.DataFrame
    scores_by_size: pd.DataFrame
    frequency: pd.Series


def mask_findings(result: Result) -> MaskFindings:
    optimizer, problem = result.optimizer, result.optimizer.problem
    species, names = optimizer.species, optimizer.all_columns
    unsearched = species.subset(species.bounds.first_of(range(species.bounds.width), species.bounds.high))
    chosen = {
        *(result.winner.members[0].genome if result.winner.members else unsearched).columns,
        *optimizer.always_kept,
    }
    support = np.array([name in chosen for name in names])
    columns = [name for name in names if name in chosen]
    mask, reader = ColumnMask(np.flatnonzero(support)), None
    mask.n_features_in_ = len(names)
    if isinstance(problem.reader, Reader):
        reader = ReadAsGiven(tuple(columns))
        reader.names_, reader.named_ = problem.reader.names_, problem.reader.named_
    populations = optimizer.evolution.populations()
    return MaskFindings(
        support=support,
        columns=columns,
        reader=reader,
        mask=mask,
        estimator=_behind_transform(
            result.winner.pipeline, columns, is_plain=chosen <= set(species.names) - set(problem.converted)
        ),
        history=_history(populations),
        scores_by_size=_scores_by_size(result.candidates),
        frequency=_frequency(populations, species.names, names),
    )


def _behind_transform(pipeline: Pipeline, columns: list[Hashable], *, is_plain: bool) -> Any:
    """The fitted model, as it takes what `transform` gives: alone, if it was fitted on those very numbers."""
    pipeline = inner_pipeline(pipeline, fitted=True)
    reader, *between, model = (step for _, step in pipeline.steps)
    if not isinstance(reader, Reader) or (is_plain and all(map(_changes_nothing, between)) and _reads_numbers(reader)):
        return model
    reader = copy(reader)
    reader.names_ = column_index(columns)
    return with_steps(pipeline, [("read", reader), *pipeline.steps[1:]])


def _reads_numbers(reader: Any) -> bool:
    return not isinstance(reader, ReadAsGiven) and not (reader.categories or reader.dates or reader.texts)


def _changes_nothing(step: Any) -> bool:
    """On the training rows. Missing values would have been filled and flagged."""
    return (
        isinstance(step, TableEncoder) and step.numbers == "raw" and [part.name for part in step.parts_] == ["numbers"]
    )


def _history(populations: list[list[Candidate]]) -> pd.DataFrame:
    rows, earlier = [], np.nan
    for generation, population in enumerate(populations):
        if population:
            scores, best = np.array([candidate.score for candidate in population]), population[0].genome
            summary = scores.min(), scores.mean(), scores.max(), scores.std()
            rows.append((generation, *summary, best.columns, best.size, scores.max() - earlier))
            earlier = scores.max()
    return pd.DataFrame(rows, columns=["generation", "min", "mean", "max", "std", "best_mask", "n_features", "gain"])


def _scores_by_size(candidates: list[Candidate]) -> pd.DataFrame:
    best = {c.genome.size: c for c in sorted(candidates, key=lambda c: c.score) if c.status == "ok"}
    rows = [(size, candidate.score, candidate.genome.columns) for size, candidate in sorted(best.items())]
    return pd.DataFrame(rows, columns=["n_features", "score", "best_mask"])


def _frequency(populations: list[list[Candidate]], genes: Any, names: Any) -> pd.Series:
    members = [candidate.genome.key for population in populations for candidate in population]
    counts = np.zeros(len(genes))
    for mask in members:
        counts[positions(mask)] += 1
    shares = dict(zip(genes, counts / max(1, len(members)), strict=True))
    return pd.Series([shares.get(name, 0.0) for name in names], column_index(names), name="frequency")
