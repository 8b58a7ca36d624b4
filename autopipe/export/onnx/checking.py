"""Check with onnxruntime that an ONNX model predicts as its pipeline does."""

from collections.abc import Mapping

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from autopipe.export.onnx.inputs import feed_of, reader_of
from autopipe.messages import quietly, warn
from autopipe.steps import ReadTable
from autopipe.steps.frames import Table, as_frame, column_index, has_names
from autopipe.steps.sampling import random_rows

_TOLERANCE = 1e-3  # of a probability, or of the predictions' spread
_MOST_DIFFERING = 0.005  # of the rows; rounding can put one on the other side of a tree's split
_CHECKED_ROWS = 500
_VARIED_ROWS = 60  # of each kind
_WILD_NUMBERS = (0.0, -1.0, 1e9, -1e9, 1e300, np.inf, -np.inf)
_NEW_LEVEL = "a level that training did not have"

Feed = Mapping[str, np.ndarray]


def check_model(model: onnx.ModelProto, pipeline: Pipeline, rows: Table) -> None:
    """Compare the two on a sample of the rows and on unusual variants, and raise a ValueError if they differ."""
    reader = reader_of(pipeline)
    cells = as_frame(rows)
    if not len(cells):
        raise ValueError("The ONNX model cannot be checked without rows.")
    sample = cells.iloc[random_rows(len(cells), _CHECKED_ROWS)]
    with quietly():  # the reader warns of the variants
        table = _with_variants(reader.transform(sample if has_names(rows) else sample.to_numpy()), reader)
        # A reader that goes by position also needs the columns that it does not use.
        raw = table if reader.named_ else table.reindex(columns=column_index(reader.names_))
        expected = {"label" if is_classifier(pipeline) else "prediction": pipeline.predict(raw)}
        if hasattr(pipeline, "predict_proba"):
            expected["probabilities"] = pipeline.predict_proba(raw)

    feed = feed_of(reader, table)
    session = _session(model)
    names = [output.name for output in model.graph.output]
    found = dict(zip(names, session.run(names, feed), strict=True))
    differing = np.flatnonzero(_differ(found, expected))
    n_tied = sum(_has_tied_neighbours(session, feed, row) for row in differing.tolist())
    counted = f"{len(differing)} of {len(table)} checked rows"
    if len(differing) - n_tied > _MOST_DIFFERING * len(table):
        raise ValueError(f"The ONNX model was not written, since it differs from the pipeline on {counted}.")
    if n_tied:
        warn(f"The ONNX model differs on {counted}, since it chooses otherwise among equally near neighbours.")


def _with_variants(table: pd.DataFrame, reader: ReadTable) -> pd.DataFrame:
    """Append copies of rows that have missing values, and copies with new levels, wild numbers and far dates."""
    rng = np.random.default_rng(0)
    n_rows, n_columns = table.shape
    longer = table.iloc[np.append(np.arange(n_rows), rng.integers(n_rows, size=2 * _VARIED_ROWS))]
    # Each copy has one cell changed, and by chance a few more.
    is_changed = rng.random(longer.shape) < min(0.2, 1 / n_columns)
    is_changed[np.arange(len(longer)), rng.integers(n_columns, size=len(longer))] = True
    is_changed[:n_rows] = False
    is_emptied = np.arange(len(longer)) < n_rows + _VARIED_ROWS

    columns = {}
    unusual: object
    for place, (name, column) in enumerate(longer.reset_index(drop=True).items()):
        if name in reader.levels_:
            column, unusual = column.astype(object), _NEW_LEVEL
        elif column.dtype.kind == "M":
            unusual = column + pd.to_timedelta(rng.integers(-500_000, 500_000, len(column)), unit="h")
        else:
            unusual = rng.choice(_WILD_NUMBERS, len(column))
        columns[place] = column.mask(is_changed[:, place], unusual).mask(is_changed[:, place] & is_emptied)
    return pd.DataFrame(columns).set_axis(table.columns, axis=1)


def _session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """Load the model, with the distances to each row's nearest neighbours as further outputs."""
    distances = [node.output[0] for node in model.graph.node if node.op_type == "TopK"]
    extras = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, None) for name in distances]
    # Protocol buffers that are put end to end are merged.
    addition = onnx.ModelProto(graph=onnx.GraphProto(output=extras))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString() + addition.SerializeToString(), options)


def _has_tied_neighbours(session: onnxruntime.InferenceSession, feed: Feed, row: int) -> bool:
    """Tell whether a row's last neighbour is as near as the next, so that either is a right choice."""
    names = [output.name for output in session.get_outputs() if output.name.endswith("_values")]
    distances = session.run(names, {name: values[[row]] for name, values in feed.items()}) if names else []
    return any(np.isclose(nearest[:, -1], nearest[:, -2], rtol=1e-9, atol=1e-6).any() for nearest in distances)


def _differ(found: Feed, expected: Feed) -> np.ndarray:
    """Mark the rows whose outputs differ."""
    if "prediction" in expected:
        predictions = np.ravel(expected["prediction"])
        spread = np.abs(predictions - np.median(predictions)).mean()
        return ~np.isclose(found["prediction"], predictions, rtol=1e-9, atol=_TOLERANCE * spread)
    labels = expected["label"]
    differs = found["label"] != (np.array(list(map(str, labels))) if found["label"].dtype == object else labels)
    runner_up, best = np.sort(found["probabilities"], axis=1)[:, -2:].T
    differs &= best - runner_up > 1e-9  # rounding decides a tie
    if "probabilities" in expected:
        differs |= ~np.isclose(found["probabilities"], expected["probabilities"], rtol=0, atol=_TOLERANCE).all(axis=1)
    return differs
