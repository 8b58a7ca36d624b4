"""Put the reader in front of a pipeline, or of a vote of several."""

from copy import copy
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from autopipe.steps import ReadTable, Vote
from autopipe.steps.base import fit_rows


def assemble(reader: Any, columns: set[Any], members: list[tuple[str, Any]], weights: list[float] | None) -> Pipeline:
    """The result reads only `columns`. A vote's members must be fitted."""
    if weights is None:
        return Pipeline([("read", _reading_only(reader, columns)), *members[0][1].steps])
    vote = Vote([(name, clone(member)) for name, member in members], weights)
    vote.members_ = [member for _, member in members]
    return Pipeline([("read", _reading_only(reader, columns)), ("vote", vote)])


def fit_behind_reader(pipeline: Pipeline, *training: Any) -> Pipeline:
    """A fitted copy, from a table that the pipeline's first step, its reader, has already read."""
    with threadpool_limits(1):
        return Pipeline([pipeline.steps[0], *fit_rows(clone(pipeline[1:]), *training).steps])


def _reading_only(reader: Any, columns: set[Any]) -> Any:
    reader = copy(reader)
    if isinstance(reader, ReadTable):
        for kind in ("numbers", "categories", "texts"):
            setattr(reader, kind, tuple(name for name in getattr(reader, kind) if name in columns))
        reader.dates = {name: form for name, form in (reader.dates or {}).items() if name in columns} or None
    return reader
