"""The inputs of the graph, one for each column, and the feed that a raw table gives them."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from autopipe.export.onnx.converters import refuse, refuse_stored
from autopipe.export.onnx.functions import index_in
from autopipe.export.onnx.table import SymbolicTable
from autopipe.export.onnx.tensors import Tensor, hstack, node, placeholder, where
from autopipe.steps import InTimeOrder, OwnPipeline, Preprocessed, ReadSparse, ReadTable, RowSample
from autopipe.steps.frames import Table
from autopipe.steps.names import feature_name
from autopipe.steps.read_strings import Levels

_OUTPUT_NAMES = ("label", "probabilities", "prediction")
_LARGEST_NUMBER = 3e38  # as in `ReadTable`
_LARGEST_SECONDS = 9e12  # that a date in microseconds holds
_MICROSECONDS_A_DAY = 86_400e6


def onnx_inputs(pipeline: Pipeline, X: Table) -> dict[str, np.ndarray]:
    """Read a raw table as the pipeline does, and give the inputs of its ONNX model.

    Parameters
    ----------
    pipeline : Pipeline
        A model's `fitted_pipeline_`.
    X : table
        Anything that the pipeline can predict.

    Returns
    -------
    dict of str to ndarray
        A vector for each input, as `InferenceSession.run` takes them.
    """
    reader = reader_of(pipeline)
    return feed_of(reader, reader.transform(X))


def feed_of(reader: ReadTable, table: pd.DataFrame) -> dict[str, np.ndarray]:
    """Give the inputs for a table that has been read."""
    columns = dict(table.items())
    feed = {}
    for column, name in input_names(reader).items():
        values = columns[column]
        if column in reader.levels_:
            feed[name] = values.to_numpy(dtype=object, na_value="")
        elif values.dtype.kind == "M":
            feed[name] = (values.to_numpy("datetime64[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        else:
            feed[name] = np.ascontiguousarray(values, dtype=float)
    return feed


def reader_of(pipeline: Pipeline) -> ReadTable:
    """Find the step that reads the table, and refuse a pipeline that starts in another way."""
    first = pipeline
    while isinstance(first, Pipeline | InTimeOrder | RowSample):
        first = first[0] if isinstance(first, Pipeline) else first.estimator_
    if isinstance(first, ReadSparse):
        refuse(first, "a sparse matrix has no named columns to make inputs of.")
    if not isinstance(first, ReadTable):
        steps = pipeline.get_params().values()
        own = [step.transformer for step in steps if isinstance(step, Preprocessed)]
        own += [step.estimator for step in steps if isinstance(step, OwnPipeline)]
        refuse(own[0] if own else pipeline[-1], "it is your own, and takes the raw table.")
    if not {*first.categories} <= {*first.levels_}:
        refuse_stored(first)
    return first


def input_names(reader: ReadTable) -> dict[Hashable, str]:
    """Name the input of each column but text. A name that is taken, such as "label", gets an underscore."""
    names, taken = {}, {"", *_OUTPUT_NAMES}
    for column in [*reader.numbers, *reader.categories, *(reader.dates or ())]:
        name = feature_name(column)
        while name in taken:
            name += "_"
        names[column] = name
        taken.add(name)
    return names


def read_inputs(reader: ReadTable) -> tuple[list[Tensor], SymbolicTable]:
    """Make the graph's inputs, and the table that they stand for."""
    names = input_names(reader)
    if not names:
        refuse(reader, f"it reads only text, in {list(reader.texts)}.")
    inputs = {
        column: placeholder(name, object if column in reader.levels_ else float) for column, name in names.items()
    }
    columns = {column: vector.with_axis(1) for column, vector in inputs.items()}
    dates = list(reader.dates or ())
    levels = {column: sorted(reader.levels_[column].known - {""}) for column in reader.categories}

    values = []
    if len(reader.numbers):
        values.append(_missing_beyond(_LARGEST_NUMBER, hstack([columns[column] for column in reader.numbers])))
    if dates:
        seconds = _missing_beyond(_LARGEST_SECONDS, hstack([columns[column] for column in dates]))
        values.append(node("Round", seconds * 1e6) / _MICROSECONDS_A_DAY)
    codes = [_codes(columns[column], reader.levels_[column], levels[column]) for column in levels]
    nothing = (values or codes)[0].columns([])

    places = {column: place for some in ([*reader.numbers, *dates], levels) for place, column in enumerate(some)}
    matrices = hstack(values or [nothing.astype(float)]), hstack(codes or [nothing.astype(np.int64)])
    return list(inputs.values()), SymbolicTable(reader.needed_columns(), *matrices, places, levels)


def _missing_beyond(largest: float, X: Tensor) -> Tensor:
    return where(abs(X) <= largest, X, np.nan)


def _codes(texts: Tensor, known: Levels, levels: list[str]) -> Tensor:
    keys = ["", *levels]
    # A missing value may stand for a level such as "None".
    codes = [keys.index(known.respelled("")), *range(1, len(keys))]
    return index_in(keys, texts, default=len(keys), positions=codes)
