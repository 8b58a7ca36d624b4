"""Measure two promises on the tuning list, with default settings: on time, and the export is the model."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tables import HERE, TASKS, read_tasks

from autopipe import AutoPipe

sys.path.append(str(HERE.parent / "tests"))
from helpers import answers_of_export

TROUBLE = {
    "troublemakers.HangsInNativeCode": {},
    "troublemakers.Segfaults": {},
    "sklearn.linear_model.Ridge": {"alpha": {"log": [0.01, 100.0]}},
}


def measure(name: str, task_name: str, seconds: float, weighted: bool = False, **settings) -> None:
    X, new_rows, y, _ = TASKS[task_name].split(0)
    rng = np.random.default_rng(0)
    training = (X, y, rng.uniform(0.5, 2, len(y)), rng.integers(0, 50, len(y))) if weighted else (X, y)
    started = time.perf_counter()
    model = AutoPipe(max_time_mins=seconds / 60, **settings).fit(*training)
    took = time.perf_counter() - started
    with tempfile.TemporaryDirectory() as folder:
        _, answers, _ = answers_of_export(model.export(), Path(folder), training, new_rows)
    difference = np.abs(answers - getattr(model, "predict_proba", model.predict)(new_rows)).max()
    scores = f"{model.optimistic_score_:.4g} | {model.constant_score_:.4g}"
    print(f"| {name} | {model.task_} | {took:.2f} | {difference:.1g} | {scores} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    seconds = parser.parse_args().seconds
    print("| Table | Task | Seconds | Export's largest difference | Optimistic score | Baseline |\n" + "|-" * 6 + "|")
    for task in read_tasks("tune"):
        measure(task.name, task.name, seconds)
    measure("churn, with weights and groups", "churn", seconds, weighted=True)
    measure("concrete, with a hang and a segfault", "concrete", seconds, config_dict=TROUBLE)
    measure("the same, on one core", "concrete", seconds, config_dict=TROUBLE, n_jobs=1)


if __name__ == "__main__":
    main()
