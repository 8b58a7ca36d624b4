"""Read the whole content of an additive model, in the units of the user's columns and target."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from autopipe.inspection.parts import reader_of
from autopipe.steps import (
    CodedLabels,
    ColumnMask,
    InTimeOrder,
    QuantileShift,
    RecencyWeighted,
    RowSample,
    ScaledTarget,
    Thresholded,
    Vote,
)
from autopipe.steps.additive import Additive
from autopipe.steps.axes import Axis
from autopipe.steps.reading import ReadTable

_PASS_THROUGH = CodedLabels, InTimeOrder, RecencyWeighted, RowSample, Thresholded


class AdditiveModel(NamedTuple):
    """An additive model's terms and intercept, and the text columns that it ignores."""

    terms: dict[Hashable, pd.DataFrame]
    intercept: float | pd.Series
    ignored: list[Hashable]


def additive_model(pipeline: Pipeline) -> AdditiveModel | None:
    """Read a fitted pipeline's terms. None unless its prediction, or its logit, is just their sum."""
    if (found := _unwrapped(pipeline)) is None:
        return None
    model, factor, offset = found
    reader = reader_of(pipeline)
    intercepts = factor * model.intercept_ + offset
    outputs = ["effect"] if len(intercepts) == 1 else pipeline.classes_.tolist()
    terms, largest = {}, max(np.abs(term.values).max() for term in model.terms_)
    for axes, values in model.terms_:
        indexes = [_index(axis, reader) for axis in axes]
        index = indexes[0] if len(axes) == 1 else pd.MultiIndex.from_product(indexes)
        key = index.name if len(axes) == 1 else tuple(index.names)
        if np.abs(values).max() > 1e-12 * largest:  # not one such as the hour of dates that have none
            terms[key] = pd.DataFrame(factor * values.reshape(len(index), -1), index, outputs)
    intercept = float(intercepts[0]) if len(outputs) == 1 else pd.Series(intercepts, outputs)
    return AdditiveModel(terms, intercept, list(reader.texts))


def _unwrapped(step: BaseEstimator) -> tuple[Additive, float, float] | None:
    """Find the additive model inside a step, with the factor and the offset that the layers around it apply."""
    if isinstance(step, Additive):
        return step, 1.0, 0.0
    factor, offset = 1.0, 0.0
    if isinstance(step, Pipeline) and all(isinstance(part, ReadTable | ColumnMask) for _, part in step.steps[:-1]):
        inner, factor = step[-1], getattr(step, "sharpness", None) or 1.0
    elif isinstance(step, Vote) and len(step.members_) == 1 and step.scale == "linear":
        inner, factor, offset = step.members_[0], step.weights[0], step.offset
    elif isinstance(step, ScaledTarget) and step.scale == "linear":
        inner, factor, offset = step.estimator_, step.spread_, step.centre_
    elif isinstance(step, QuantileShift):
        inner, offset = step.estimator_, step.shift_
    elif isinstance(step, _PASS_THROUGH):
        inner = step.estimator_
    else:
        return None
    if (found := _unwrapped(inner)) is None:
        return None
    model, inner_factor, inner_offset = found
    return model, factor * inner_factor, factor * inner_offset + offset


def _index(axis: Axis, reader: ReadTable) -> pd.Index:
    """Give an axis's points in real units. The last place, for a missing or other value, is NaN."""
    if axis.part is not None:
        return pd.Index([*axis.points, np.nan], name=f"{axis.column} ({axis.part.replace('_', ' ')})")
    if axis.column in (reader.dates or {}):
        seconds = np.round(86_400 * np.append(axis.points.to_numpy(), np.nan))
        return pd.to_datetime(seconds, unit="s").rename(axis.column)
    return pd.Index([*axis.points, np.nan], dtype=float if axis.is_numeric else object, name=axis.column)
