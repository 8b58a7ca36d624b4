"""Fit one system on one task and write its loss and time as JSON. `race.py` starts this."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from systems import SYSTEMS
from tables import TASKS


def main(system: str, task_name: str, seconds: str, seed: str, answer_file: str, model_file: str = "") -> None:
    task = TASKS[task_name]
    X_train, X_test, y_train, y_test = task.split(int(seed))
    settings = {"time_column": task.time} if task.time and SYSTEMS[system].takes_time else {}
    fit = SYSTEMS[system].prepare(task.kind, float(seconds), int(seed), **settings)
    started = time.perf_counter()
    predict = fit(X_train, y_train)
    fit_seconds = time.perf_counter() - started
    loss = task.loss(y_test, np.asarray(predict(X_test)))
    Path(answer_file).write_text(json.dumps({"loss": f"{loss:.6g}", "fit_seconds": f"{fit_seconds:.2f}"}))
    if model_file and system == "autopipe":
        import joblib

        joblib.dump((predict.__self__, X_train, X_test, y_train, y_test), model_file)


if __name__ == "__main__":
    main(*sys.argv[1:])
