"""Convert a pipeline, check the result and write it."""

import json
from os import PathLike
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from autopipe.export.onnx.checking import check_model
from autopipe.export.onnx.converters import predict
from autopipe.export.onnx.inputs import read_inputs, reader_of
from autopipe.export.onnx.protobuf import Shape, build_model
from autopipe.export.onnx.tensors import Tensor, take
from autopipe.records import Summary
from autopipe.steps.frames import Table
from autopipe.writing import write_whole

_LABEL_TYPES = {"boolean": bool, "integer": np.int64, "floating": float, "mixed-integer-float": float}


def write_onnx(pipeline: Pipeline, summary: Summary, rows: Table, path: str | PathLike[str]) -> None:
    """Write a fitted pipeline as an ONNX model, once onnxruntime has given the same predictions.

    Parameters
    ----------
    pipeline : Pipeline
        A model's `fitted_pipeline_`.
    summary : Summary
        The summary of its search.
    rows : table
        Raw rows that the pipeline can predict. The check uses a sample of them, and unusual variants.
    path : str or path
        The file to write. If the conversion fails, an earlier file stays as it is.

    Raises
    ------
    ValueError
        If a step cannot be converted, or the ONNX model does not agree with the pipeline.
    """
    model = convert(pipeline, summary)
    check_model(model, pipeline, rows)
    if is_classifier(pipeline) and not hasattr(pipeline, "predict_proba"):
        del model.graph.output[-1]  # only shares of votes, by which the check tells ties
    write_whole(Path(path), lambda file: file.write_bytes(model.SerializeToString()))


def convert(pipeline: Pipeline, summary: Summary) -> onnx.ModelProto:
    """Build the ONNX model of a fitted pipeline, unchecked."""
    inputs, table = read_inputs(reader_of(pipeline))
    values, _, threshold = predict(pipeline, table)
    metadata = {} if summary.target is None else {"target": str(summary.target)}
    outputs: dict[str, tuple[Tensor, Shape]]
    if not is_classifier(pipeline):
        outputs = {"prediction": (values.reshape(-1), ["rows"])}
    else:
        labels = _labels(pipeline.classes_)
        choice = values.argmax() if threshold is None else values.columns(1) >= threshold
        outputs = {"label": (take(labels, choice.reshape(-1)), ["rows"])}
        outputs["probabilities"] = values, ["rows", len(labels)]
        metadata["classes"] = json.dumps(labels.tolist())
    model = build_model(inputs, outputs)
    onnx.helper.set_model_props(model, metadata)
    return model


def _labels(classes: np.ndarray) -> np.ndarray:
    """Give the classes as booleans, integers or doubles if they are such, and else as strings."""
    dtype = _LABEL_TYPES.get(pd.api.types.infer_dtype(classes))
    return np.array(list(map(str, classes)), dtype=object) if dtype is None else classes.astype(dtype)
