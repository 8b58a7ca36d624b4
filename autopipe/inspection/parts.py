"""Find the parts of a finished pipeline."""

from collections.abc import Collection, Hashable

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from autopipe.steps import InTimeOrder, RowSample
from autopipe.steps.reading import ReadAsGiven, ReadTable


def inner_pipeline(pipeline: Pipeline, *, fitted: bool = False) -> Pipeline:
    """Give the pipeline that starts with the reader, from inside any wrapper that sorts or samples the rows."""
    first = pipeline[0]
    if not isinstance(first, InTimeOrder | RowSample):
        return pipeline
    return first.estimator_ if fitted else first.estimator


def reader_of(pipeline: Pipeline) -> BaseEstimator:
    """Give the fitted step that takes the user's table."""
    return inner_pipeline(pipeline, fitted=True)[0]


def columns_by_kind(reader: BaseEstimator) -> dict[str, Collection[Hashable]]:
    """Give those of a reader's parameters that name columns, unless they are empty."""
    if isinstance(reader, ReadTable):
        return {kind.parameter: names for kind, names in reader.columns_by_kind().items()}
    return {"columns": reader.columns} if isinstance(reader, ReadAsGiven) and reader.columns else {}
