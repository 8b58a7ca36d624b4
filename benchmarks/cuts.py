"""Forecast earlier cuts of the field list's time-ordered tables, beside the last value and the training mean."""

import argparse
import warnings

import numpy as np
from systems import autopipe_model
from tables import read_tasks

ENDS = (0.6, 0.8)  # the shares of the rows that are kept, before the usual split


def last_values(X, y, X_test, time_column, entities):
    """Each entity's mean at its last moment, or that of all rows for a new entity."""
    overall = y[X[time_column] == X[time_column].max()].mean()
    if not entities:
        return np.full(len(X_test), overall)
    is_last = X[time_column] == X.groupby(entities, dropna=False)[time_column].transform("last")
    last = y[is_last].groupby([X[name][is_last] for name in entities]).mean().rename("last value")
    return X_test.join(last, on=entities)["last value"].fillna(overall).to_numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--ends", nargs="+", type=float, default=ENDS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Task | Rows kept | Over the last value | Over the mean |\n|-|-|-|-|")
    for task in [task for task in read_tasks("field") if task.time]:
        for end in options.ends:
            X, X_test, y, y_test = task.split(0, end)
            if X[task.time].nunique() < 2:  # no fold can look ahead
                continue
            model = autopipe_model(task.kind, options.seconds, 0, time_column=task.time).fit(X, y)
            loss = task.loss(y_test, model.predict(X_test))
            rivals = last_values(X, y, X_test, task.time, model.entities_), np.full(len(y_test), y.mean())
            ratios = " | ".join(f"{loss / task.loss(y_test, rival):.2f}" for rival in rivals)
            print(f"| {task.name} | {end:.0%} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
