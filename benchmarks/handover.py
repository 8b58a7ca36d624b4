"""Measure the three forms in which a model is handed over, on the models that `race.py --models FOLDER` kept.

The trained packages are run in a fresh environment that has their requirements, and no autopipe.
"""

import argparse
import ast
import pickle
import subprocess
import sys
import tempfile
import venv
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import onnxruntime
from summary import markdown
from systems import autopipe_model
from tables import CACHE, read_tasks
from time_one import in_turn

from autopipe.export.onnx import onnx_inputs
from autopipe.records import UNUSED

PREDICT = """
import importlib, importlib.util, pathlib, pickle
assert importlib.util.find_spec("autopipe") is None
for rows in pathlib.Path().glob("*.rows"):
    model = importlib.import_module(rows.stem).load()
    predictions = getattr(model, "predict_proba", model.predict)(pickle.loads(rows.read_bytes()))
    rows.with_suffix(".predictions").write_bytes(pickle.dumps(predictions))
"""


def n_lines(code):
    """Apart from the lists of column names."""
    lists = [node for node in ast.parse(code).body if isinstance(getattr(node, "value", None), ast.List)]
    return code.count("\n") - sum(node.end_lineno - node.lineno + 1 for node in lists)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def through_onnx(model, X_test, y_test, path):
    """The share of rows that agree within 1e-3, one row's milliseconds, and the file's megabytes."""
    model.to_onnx(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    name, spread = ("prediction", y_test.std()) if model.task_ == "regression" else ("probabilities", 1)
    feeds = [onnx_inputs(model.fitted_pipeline_, X_test[i : i + 500]) for i in range(0, len(X_test), 500)]
    errors = np.concatenate([session.run([name], feed)[0] for feed in feeds]) - outputs(model, X_test)
    agrees = np.abs(errors).reshape(len(X_test), -1).max(axis=1) <= 1e-3 * spread
    [seconds] = in_turn([partial(session.run, [name], onnx_inputs(model.fitted_pipeline_, X_test[:1]))], 50)
    return agrees.mean(), 1000 * seconds, path.stat().st_size / 1e6


def fresh_python(folder):
    """An environment with the packages' pinned requirements, and nothing else."""
    home = CACHE / "scorers"
    venv.create(home, with_pip=True, clear=True)
    requirements = [word for path in folder.glob("*/requirements.txt") for word in ("-r", path)]
    subprocess.run([home / "bin/python", "-m", "pip", "install", "-q", *requirements], check=True)
    return home / "bin/python"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument(
        "--seconds", type=float, default=10, help="for a new search with onnx=True, where one is needed"
    )
    options = parser.parse_args()
    rows, expected = {}, {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for task in [*read_tasks("tune"), *read_tasks("field")]:
            model, X, X_test, y, y_test = joblib.load(options.models / f"{task.name}.joblib")
            X_test, y_test = X_test[:5000], y_test[:5000]
            model.export_model(folder / task.name)
            (folder / f"{task.name}.rows").write_bytes(pickle.dumps(X_test))
            expected[task.name] = outputs(model, X_test)
            size = sum(path.stat().st_size for path in (folder / task.name).iterdir()) / 1e6
            [seconds] = in_turn([partial(model.predict, X_test[:1])], 15)
            row = [n_lines(model.export()), 1000 * seconds, size]
            rows[task.name] = [*row, *[np.nan] * 3]
            kinds = set(model.column_kinds_.values()) - set(UNUSED)
            if kinds != {"text"}:  # or else nothing would be left to convert
                if "text" in kinds or model._recipes.shared["encoding"].get("spelled"):
                    model = autopipe_model(task.kind, options.seconds, 0, onnx=True, time_column=task.time or None)
                    model.fit(X, y)
                rows[task.name] = [*row, *through_onnx(model, X_test, y_test, folder / "model.onnx")]
            print(task.name, rows[task.name], file=sys.stderr, flush=True)
        subprocess.run([fresh_python(folder), "-E", "-c", PREDICT], cwd=folder, check=True)
        for task, row in rows.items():
            row.append(np.abs(pickle.loads((folder / f"{task}.predictions").read_bytes()) - expected[task]).max())

    header = ["Lines", "`predict` (ms)", "Package (MB)", "ONNX agrees", "ONNX (ms)", "ONNX (MB)", "Package differs"]
    table = []
    for list_name in ("tune", "field"):
        columns = list(zip(*(rows[task.name] for task in read_tasks(list_name)), strict=True))
        for title, statistic in {"least": np.nanmin, "median": np.nanmedian, "most": np.nanmax}.items():
            table.append([f"{list_name}, {title}", *(f"{statistic(column):.4g}" for column in columns)])
    print(markdown(["", *header], table))


if __name__ == "__main__":
    main()
