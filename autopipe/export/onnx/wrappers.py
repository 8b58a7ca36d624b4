"""Convert the steps that hold other steps: pipelines and their guards, ensembles, and wrappers of a model."""

from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from autopipe.export.onnx.converters import (
    Features,
    Prediction,
    as_matrix,
    predict,
    predicts,
    refuse,
    transform,
    transforms,
)
from autopipe.export.onnx.functions import clip, exp, expm1, fill_nan, log, log1p, maximum, row_count, softmax
from autopipe.export.onnx.table import Lookup, SymbolicTable
from autopipe.export.onnx.tensors import Tensor, hstack, node, where
from autopipe.steps import (
    Calibrated,
    CodedLabels,
    CombineDFs,
    EarlyStopped,
    GuardedPipeline,
    InTimeOrder,
    Monotone,
    QuantileShift,
    ReadTable,
    RecencyWeighted,
    RowSample,
    ScaledTarget,
    Stacked,
    Thresholded,
    Vote,
)
from autopipe.steps.base import Wrapper


@transforms(ReadTable)
def read_table(step: ReadTable, table: SymbolicTable) -> SymbolicTable:
    return table  # the graph's inputs have been read already


@transforms(Pipeline)
def transformers(pipeline: Pipeline, X: Features) -> Features:
    for _, step in pipeline.steps:
        is_identity = step in (None, "passthrough") or (type(step) is FunctionTransformer and step.func is None)
        X = X if is_identity else transform(step, X)
    return X


@predicts(Pipeline)
def pipeline(pipeline: Pipeline, X: Features) -> Prediction:
    return predict(pipeline[-1], transformers(Pipeline(pipeline.steps[:-1]), X))


@predicts(GuardedPipeline)
def guarded_pipeline(guarded: GuardedPipeline, X: Features) -> Prediction:
    reader = guarded[0]
    if isinstance(X, SymbolicTable) and isinstance(reader, ReadTable):
        prediction = _mean_over_stand_ins(guarded, reader, X)
    else:
        prediction = pipeline(guarded, X)
    if guarded.bounds is not None:
        return Prediction(clip(prediction.values, *guarded.bounds_))
    if guarded.sharpness is not None:
        return Prediction(softmax(guarded.sharpness * _log_probabilities(prediction.values, guarded)))
    return prediction


def _mean_over_stand_ins(model: Pipeline, reader: ReadTable, table: SymbolicTable) -> Prediction:
    """Predict, and give each row with a new level the mean over copies of it that have stand-ins.

    The copies are appended to the batch. So the graph holds the model once, and other rows cost no more.
    """
    n_draws = max((len(levels.stand_ins) for levels in reader.levels_.values()), default=0)
    if not n_draws:
        return pipeline(model, table)
    stand_ins = np.full((n_draws, len(table.levels)), -1)  # -1 leaves a level as it is
    lookups = []
    for place, (column, names) in enumerate(table.levels.items()):
        levels = reader.levels_[column]
        codes = {name: code for code, name in enumerate(["", *names])}
        stand_ins[:, place] = [-1 if name is None else codes[name] for name in levels.stand_ins] or -1
        is_new = np.array([*(name not in levels.known for name in codes), True])
        lookups.append(Lookup(column, names, is_new & bool(levels.stand_ins)))
    marks = table.look_up(lookups)
    new_rows = node("NonZero", marks.sum(keepdims=False) > 0, dtype=np.int64).reshape(-1, 1)

    def copies(X: Tensor) -> Tensor:
        return node("Gather", X, node("Expand", new_rows, [1, n_draws]))

    def with_copies(X: Tensor, by_draw: Tensor) -> Tensor:
        return node("Concat", X, node("Flatten", by_draw, axis=2), axis=0)

    replaced = where(copies(marks) & (stand_ins >= 0), stand_ins, copies(table.codes))
    longer = replace(
        table, values=with_copies(table.values, copies(table.values)), codes=with_copies(table.codes, replaced)
    )
    prediction = pipeline(model, longer)
    n_rows, width = row_count(table.codes), len(model.classes_) if is_classifier(model) else 1
    means = prediction.values.rows(start=n_rows).reshape(-1, n_draws, width).sum(keepdims=False) / n_draws
    values = node("ScatterND", prediction.values.rows(stop=n_rows), new_rows, means)
    return Prediction(values, threshold=prediction.threshold)


@predicts(Vote)
def vote(model: Vote, X: Features) -> Prediction:
    members = [predict(member, X).values for member in model.members_]

    def weighted_sum(values: list[Tensor]) -> Tensor:
        return node("Sum", *(value * float(weight) for value, weight in zip(values, model.weights, strict=True)))

    if is_classifier(model):
        return Prediction(softmax(weighted_sum([_log_probabilities(values, model) for values in members])))
    if model.scale == "log1p":
        logs = [log1p(maximum(values, np.finfo(float).eps - 1)) for values in members]
        return Prediction(expm1(weighted_sum(logs) + model.offset))
    return Prediction(weighted_sum(members) + model.offset)


def _log_probabilities(probabilities: Tensor, model: BaseEstimator) -> Tensor:
    return log(probabilities + 1e-3 / len(model.classes_))


@predicts(CodedLabels, EarlyStopped, InTimeOrder, Monotone, RecencyWeighted, RowSample)
def only_changes_training(wrapper: Wrapper, X: Features) -> Prediction:
    return predict(wrapper.estimator_, X)


@predicts(Thresholded)
def thresholded(wrapper: Thresholded, X: Features) -> Prediction:
    return predict(wrapper.estimator_, X)._replace(threshold=wrapper.threshold)


@predicts(QuantileShift)
def quantile_shift(wrapper: QuantileShift, X: Features) -> Prediction:
    return Prediction(predict(wrapper.estimator_, X).values + wrapper.shift_)


@predicts(ScaledTarget)
def scaled_target(wrapper: ScaledTarget, X: Features) -> Prediction:
    y = predict(wrapper.estimator_, X).values * wrapper.spread_ + wrapper.centre_
    if wrapper.scale == "linear":
        return Prediction(y)
    y = clip(y, *wrapper.range_)
    root = maximum(y, 0)
    return Prediction({"sqrt": root * root, "log": exp(y), "log1p": expm1(y)}[wrapper.scale])


@predicts(Calibrated)
def calibrated(wrapper: Calibrated, X: Features) -> Prediction:
    prediction = predict(wrapper.estimator_, X)
    scores = prediction.scores if is_classifier(wrapper.estimator_) else prediction.values
    if scores is None:
        refuse(wrapper.estimator_, "its decision function has no converter.")
    return Prediction(softmax(scores * wrapper.scale_ + wrapper.offsets_))


@transforms(Stacked)
def stacked(step: Stacked, X: Features) -> Tensor:
    values = predict(step.estimator_, X).values
    if hasattr(step.estimator_, "predict_proba") and len(step.estimator_.classes_) == 2:
        values = values.columns(1)
    return hstack([fill_nan((values - step.centre_) / step.spread_, 0), as_matrix(X)])


@transforms(CombineDFs)
def combined(step: CombineDFs, X: Features) -> Tensor:
    return hstack([as_matrix(transform(branch, X)) for branch in step.branches_])
