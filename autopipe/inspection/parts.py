"""Find the parts of a finished pipeline."""

from typing import Any

from sklearn.pipeline import Pipeline

from autopipe.steps import InTimeOrder, RowSample


def inner_pipeline(pipeline: Pipeline, *, fitted: bool = False) -> Pipeline:
    """The one that starts with the reader, from inside a wrapper that sorts or samples the rows."""
    if not isinstance(first := pipeline[0], InTimeOrder | RowSample):
        return pipeline
    return first.estimator_ if fitted else first.estimator


def reader_of(pipeline: Pipeline) -> Any:
    return inner_pipeline(pipeline, fitted=True)[0]
