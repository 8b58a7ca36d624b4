"""Run one selector with one model on one task, and print the result as JSON. `selection.py` starts this."""

import json
import random
import sys
import time

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import ShuffleSplit
from sklearn.preprocessing import StandardScaler
from systems import SCORING
from tables import TASKS

REFITS = 20  # a forest's held-out loss is averaged over this many seeds


def new_model(name: str, kind: str, seed: int = 0):
    if name == "ridge":
        return Ridge() if kind == "regression" else RidgeClassifier()
    return (RandomForestRegressor if kind == "regression" else RandomForestClassifier)(50, random_state=seed)


def genetic_opt(model, **settings):
    from sklearn_genetic import GAFeatureSelectionCV

    random.seed(0)
    np.random.seed(0)
    # It runs in this one process, so processor time is the least that it could take.
    return GAFeatureSelectionCV(model, population_size=50, generations=10, verbose=False, **settings), time.process_time


def autopipe(model, **settings):
    # Imports are timed for neither.
    import autopipe.engine.checkpoint
    import autopipe.export.code
    import autopipe.feature_selection.search
    import autopipe.inspection.evidence
    import autopipe.inspection.tables

    return autopipe.GeneticSelector(model, random_state=0, **settings), time.perf_counter


def held_out_loss(task, model_name: str, X_train, X_test, y_train, y_test) -> float:
    losses = []
    for seed in range(REFITS if model_name == "forest" else 1):
        model = new_model(model_name, task.kind, seed).fit(X_train, y_train)
        if task.kind == "regression":
            output = model.predict(X_test)
        elif model_name == "ridge":
            output = np.outer(model.decision_function(X_test), [-1, 1])
        else:
            output = model.predict_proba(X_test)
        losses.append(task.loss(y_test, output))
    return float(np.mean(losses))


def main(system: str, task_name: str, model_name: str) -> None:
    task = TASKS[task_name]
    X_train, X_test, y_train, y_test = task.split(0)
    scaler = StandardScaler().fit(X_train)
    X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)
    y_train = y_train.to_numpy() if task.kind == "regression" else np.unique(y_train, return_inverse=True)[1]
    support, seconds = np.ones(X_train.shape[1], dtype=bool), 0.0
    if system != "all columns":
        settings = {"cv": ShuffleSplit(3, test_size=0.25, random_state=0), "scoring": SCORING[task.kind], "n_jobs": 1}
        make = {"autopipe": autopipe, "genetic-opt": genetic_opt}[system]
        selector, clock = make(new_model(model_name, task.kind), **settings)
        started = clock()
        support = selector.fit(X_train, y_train).support_
        seconds = clock() - started
    loss = held_out_loss(task, model_name, X_train[:, support], X_test[:, support], y_train, y_test)
    print(json.dumps({"loss": float(f"{loss:.5g}"), "columns": int(support.sum()), "seconds": round(seconds, 3)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
