"""Find the parts of a finished pipeline."""

from collections.abc import Collection, Hashable

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from autopipe.steps.reading import ReadAsGiven, ReadTable
from autopipe.steps.sources import inner_pipeline


def reader_of(pipeline: Pipeline) -> BaseEstimator:
    """Give the fitted step that takes the user's table."""
    return inner_pipeline(pipeline, fitted=True)[0]


def columns_by_kind(reader: BaseEstimator) -> dict[str, Collection[Hashable]]:
    """Give those of a reader's parameters that name columns, unless they are empty."""
    if isinstance(reader, ReadTable):
        return {kind.parameter: names for kind, names in reader.columns_by_kind().items()}
    return {"columns": reader.columns} if isinstance(reader, ReadAsGiven) and reader.columns else {}
