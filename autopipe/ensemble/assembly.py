"""Put the steps that take the user's table around a model. Each result is fitted if its parts are."""

from collections.abc import Callable, Collection, Hashable
from copy import copy

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from autopipe.data.define import Training
from autopipe.data.task import Steps
from autopipe.steps import InTimeOrder, ReadTable, Thresholded, Vote
from autopipe.steps.base import fit_rows
from autopipe.steps.reading import Reader


def assemble(
    reader: BaseEstimator,
    time_reader: ReadTable | None,
    guarded: Callable[[Steps], Pipeline],
    columns: Collection[Hashable],
    steps: Steps,
) -> Pipeline:
    """Put a reader of `columns`, or of all if there are none, before the steps. `guarded` chains them with guards."""
    if columns and isinstance(reader, Reader):
        reader = reader.only(set(columns))
    pipeline = guarded([("read", reader), *steps])
    return pipeline if time_reader is None else Pipeline([("in_time_order", InTimeOrder.around(pipeline, time_reader))])


def with_threshold(pipeline: Pipeline, threshold: float | None) -> Pipeline:
    """Give a fitted pipeline of two classes another threshold, or with None the likeliest class."""
    name, last = pipeline.steps[-1]
    if len(pipeline) == 1:  # a wrapper that sorts or samples the rows holds the real one
        params = last.get_params(deep=False)
        del params["estimator"]
        return with_steps(pipeline, [(name, last.around(with_threshold(last.estimator_, threshold), **params))])
    if isinstance(last, Thresholded):
        last = last.estimator_
    if sharpness := getattr(pipeline, "sharpness", None):  # the threshold must see the final probabilities
        last = Vote.around([(name, last)], [sharpness])
        pipeline = copy(pipeline).set_params(sharpness=None)
    if threshold is not None:
        last = Thresholded.around(last, threshold)
    return with_steps(pipeline, [*pipeline.steps[:-1], (name, last)])


def fit_behind_reader(pipeline: Pipeline, training: Training) -> Pipeline:
    """Fit a copy on a table that the pipeline's reader has already read, and that is in time order if need be."""
    if isinstance(first := pipeline[0], InTimeOrder):
        fitted = fit_behind_reader(first.estimator_, training)
        return Pipeline([("in_time_order", InTimeOrder.around(fitted, first.clock))])
    with threadpool_limits(1):
        fitted = fit_rows(clone(pipeline[1:]), *training)
    return with_steps(pipeline, [pipeline.steps[0], *fitted.steps])


def with_steps(pipeline: Pipeline, steps: Steps) -> Pipeline:
    """Give a pipeline with the same guards, and other steps."""
    return copy(pipeline).set_params(steps=steps)
