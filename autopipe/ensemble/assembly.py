"""Put the steps that take the user's table around a pipeline, or a vote of several."""

from collections.abc import Callable, Collection
from copy import copy
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from autopipe.steps import InTimeOrder, ReadAsGiven, ReadTable, Thresholded, Vote
from autopipe.steps.base import fit_rows


def assemble(
    reader: Any,
    clock: ReadTable | None,
    guarded: Callable[..., Pipeline],
    columns: Collection[Any],
    members: list[tuple[str, Any]],
    weights: list[float] | None = None,
    threshold: float | None = None,
) -> Pipeline:
    """The result reads only `columns`, or all if there are none. It is fitted if the members are.

    `guarded` chains a list of steps with their guards.
    """
    steps, sharpness = list(members[0][1].steps), None
    if weights is not None and len(members) == 1 and threshold is None:
        [sharpness] = weights
    elif weights is not None:
        steps = [("vote", _vote_of([(name, guarded(member.steps)) for name, member in members], weights))]
    if threshold is not None:
        steps[-1] = steps[-1][0], around(steps[-1][1], Thresholded, threshold)
    reader = _reading_only(reader, set(columns)) if columns else reader
    pipeline = guarded([("read", reader), *steps], sharpness=sharpness)
    if clock is None:
        return pipeline
    return Pipeline([("in_time_order", around(pipeline, InTimeOrder, clock))])


def with_threshold(pipeline: Pipeline, threshold: float | None) -> Pipeline:
    """Give a fitted pipeline of two classes another threshold, or with None the likeliest class."""
    name, last = pipeline.steps[-1]
    if len(pipeline) == 1:  # a wrapper that sorts or samples the rows holds the real one
        last = copy(last)
        last.estimator_ = with_threshold(last.estimator_, threshold)
        return with_steps(pipeline, [(name, last.set_params(estimator=clone(last.estimator_)))])
    last = last.estimator_ if isinstance(last, Thresholded) else last
    if sharpness := getattr(pipeline, "sharpness", None):  # the threshold must see the final probabilities
        last, pipeline = _vote_of([(name, last)], [sharpness]), copy(pipeline).set_params(sharpness=None)
    last = last if threshold is None else around(last, Thresholded, threshold)
    return with_steps(pipeline, [*pipeline.steps[:-1], (name, last)])


def _vote_of(members: list[tuple[str, BaseEstimator]], weights: list[float]) -> Vote:
    """It is fitted if the members are."""
    vote = Vote([(name, clone(member)) for name, member in members], weights)
    vote.members_ = [member for _, member in members]
    return vote


def fit_behind_reader(pipeline: Pipeline, *training: Any) -> Pipeline:
    """A fitted copy, from a table that the pipeline's reader has already read, and that is in time order if need be."""
    if isinstance(first := pipeline[0], InTimeOrder):
        return Pipeline(
            [("in_time_order", around(fit_behind_reader(first.estimator_, *training), InTimeOrder, first.clock))]
        )
    with threadpool_limits(1):
        return with_steps(pipeline, [pipeline.steps[0], *fit_rows(clone(pipeline[1:]), *training).steps])


def with_steps(pipeline: Pipeline, steps: list[tuple[str, BaseEstimator]]) -> Pipeline:
    """Give a pipeline with the same guards, and other steps."""
    return copy(pipeline).set_params(steps=steps)


def around(inner: Any, wrapper: type, *arguments: Any) -> Any:
    """A wrapper that is fitted if `inner` is."""
    outer = wrapper(clone(inner), *arguments)
    outer.estimator_ = inner
    return outer


def _reading_only(reader: Any, columns: set[Any]) -> Any:
    reader = copy(reader)
    if isinstance(reader, ReadAsGiven):
        reader.columns = tuple(name for name in reader.columns if name in columns)
    if isinstance(reader, ReadTable):
        for kind in ("numbers", "categories", "texts"):
            setattr(reader, kind, tuple(name for name in getattr(reader, kind) if name in columns))
        reader.dates = {name: form for name, form in (reader.dates or {}).items() if name in columns} or None
        reader.spellings = {name: how for name, how in (reader.spellings or {}).items() if name in columns} or None
        reader.levels_ = {name: levels for name, levels in reader.levels_.items() if name in columns}
    return reader
