"""Trace each feature of a pipeline back to the user's columns."""

import re
from collections.abc import Hashable
from itertools import chain

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer

from autopipe.steps.combining import CombineDFs
from autopipe.steps.names import Names
from autopipe.steps.ordering import InTimeOrder
from autopipe.steps.own import Preprocessed
from autopipe.steps.reading import ColumnMask, Reader
from autopipe.steps.sampling import RowSample
from autopipe.steps.targets import Thresholded
from autopipe.steps.vote import Vote

Sources = list[tuple[Hashable, ...]]


def feature_sources(pipeline: Pipeline) -> dict[str, tuple[Hashable, ...]]:
    """Map each feature of a fitted pipeline to the columns that it came from.

    The features are those that its model gets, or that its last transformer gives. In an ensemble, each
    name starts with its member's.
    """
    first = inner_pipeline(pipeline, fitted=True)[0]
    columns = getattr(first, "names_", range(first.n_features_in_))
    return _features(pipeline, None, [(column,) for column in columns])


def inner_pipeline(pipeline: Pipeline, *, fitted: bool = False) -> Pipeline:
    """Give the pipeline that starts with the reader, from inside any wrappers that sort or sample the rows."""
    first = pipeline[0]
    if not isinstance(first, InTimeOrder | RowSample):
        return pipeline
    return inner_pipeline(first.estimator_ if fitted else first.estimator, fitted=fitted)


def _features(model: BaseEstimator, names: Names, inputs: Sources) -> dict[str, tuple[Hashable, ...]]:
    """Follow names and sources through the steps and wrappers, down to each final model."""
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            if hasattr(step, "predict"):
                return _features(step, names, inputs)
            names, inputs = step.get_feature_names_out(names), _sources(step, inputs)
    if isinstance(model, InTimeOrder | RowSample | Thresholded):
        return _features(model.estimator_, names, inputs)
    if isinstance(model, Vote):
        members = zip(model.members, model.members_, strict=True)
        return {
            f"{member}__{name}": columns
            for (member, _), fitted in members
            for name, columns in _features(fitted, names, inputs).items()
        }
    return dict(zip(() if names is None else names, inputs, strict=True))


def source_positions(step: BaseEstimator) -> list[list[int]]:
    """List, for each feature that a fitted step gives, the positions of the inputs that it was made from.

    The inputs get marked names. A feature whose name has no mark, such as a principal component, uses them all.
    """
    everything = list(range(step.n_features_in_))
    names = step.get_feature_names_out([f"\ue000{i}\ue001" for i in everything])
    return [list(map(int, re.findall("\ue000(\\d+)\ue001", name))) or everything for name in names]


def _sources(step: BaseEstimator, inputs: Sources) -> Sources:
    """Trace each output of a transformer to the user's columns, given those of its inputs."""
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            inputs = _sources(inner, inputs)
        return inputs
    if isinstance(step, CombineDFs):
        return [source for branch in step.branches_ for source in _sources(branch, inputs)]
    if isinstance(step, Reader):
        return [(column,) for column in step.needed_columns()]
    if isinstance(step, ColumnMask) and step.by_name_:
        return [(column,) for column in step.kept()]
    if isinstance(step, Normalizer):  # it keeps the names, but divides each row by all of its values
        return [tuple(dict.fromkeys(chain(*inputs)))] * len(inputs)
    positions = _by_real_names(step, inputs) if isinstance(step, Preprocessed) else source_positions(step)
    return [tuple(dict.fromkeys(column for i in some for column in inputs[i])) for some in positions]


def _by_real_names(step: Preprocessed, inputs: Sources) -> list[list[int]]:
    """Find each feature's inputs by their real names, since the user's transformer refuses marked ones."""
    columns = [column if isinstance(column, str) else f"x{column}" for [column] in inputs]
    position = {column: i for i, column in enumerate(columns)}
    longest_first = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![^\W_])(?:{longest_first})(?![^\W_])")
    found = (pattern.findall(name.rpartition("__")[2]) for name in step.get_feature_names_out())
    return [[position[column] for column in some] or list(position.values()) for some in found]
