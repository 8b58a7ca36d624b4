"""Race autopipe against an early-stopped LightGBM that has the metric's own objective, on the tuning regressions.

Each pair runs in a fresh process on one core, on the race's split.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from environments import ONE_THREAD
from sklearn import metrics
from sklearn.model_selection import train_test_split
from tables import TASKS, install_data, read_tasks

# The metric, its arguments, LightGBM's parameters for it, and whether it needs a positive target.
METRICS = {
    "pinball-0.1": (metrics.mean_pinball_loss, {"alpha": 0.1}, {"objective": "quantile", "alpha": 0.1}, False),
    "pinball-0.9": (metrics.mean_pinball_loss, {"alpha": 0.9}, {"objective": "quantile", "alpha": 0.9}, False),
    "mae": (metrics.mean_absolute_error, {}, {"objective": "l1"}, False),
    "mape": (metrics.mean_absolute_percentage_error, {}, {"objective": "mape"}, True),
    "rmsle": (metrics.root_mean_squared_log_error, {}, {"objective": "l2"}, True),  # on log(1 + y)
    "poisson": (metrics.mean_poisson_deviance, {}, {"objective": "poisson"}, True),
    "gamma": (metrics.mean_gamma_deviance, {}, {"objective": "gamma"}, True),
    "tweedie": (metrics.mean_tweedie_deviance, {"power": 1.5}, {"objective": "tweedie"}, True),
}


def lightgbm_predictions(name: str, X_train, y_train, X_test, seed: int) -> np.ndarray:
    """Stop on a tenth of the rows, after 100 rounds without a gain, and train for that long on all of them."""
    import lightgbm

    X = pd.concat([X_train, X_test]).set_axis([f"x{i}" for i in range(X_train.shape[1])], axis=1)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X_train, X_test = X[: len(X_train)], X[len(X_train) :]
    y = np.log1p(y_train) if name == "rmsle" else y_train
    booster = partial(lightgbm.LGBMRegressor, random_state=seed, n_jobs=1, verbose=-1, **METRICS[name][2])
    X_fit, X_stop, y_fit, y_stop = train_test_split(X_train, y, test_size=0.1, random_state=seed)
    stopping = [lightgbm.early_stopping(100, verbose=False)]
    stopped = booster(n_estimators=2000).fit(X_fit, y_fit, eval_X=X_stop, eval_y=y_stop, callbacks=stopping)
    predictions = booster(n_estimators=stopped.best_iteration_).fit(X_train, y).predict(X_test)
    return np.expm1(predictions) if name == "rmsle" else predictions


def measure(run: tuple[str, str, int], seconds: float, free_cores) -> dict | None:
    os.sched_setaffinity(0, [core := free_cores.get()])
    try:
        from autopipe import AutoPipeRegressor

        name, task, seed = run
        metric, arguments, _, needs_positive = METRICS[name]
        X_train, X_test, y_train, y_test = TASKS[task].split(seed)
        if needs_positive and min(y_train.min(), y_test.min()) <= 0:
            return None
        scorer = metrics.make_scorer(metric, greater_is_better=False, **arguments)
        model = AutoPipeRegressor(max_time_mins=seconds / 60, scoring=scorer, n_jobs=1, random_state=seed)
        ours = model.fit(X_train, y_train).predict(X_test)
        theirs = lightgbm_predictions(name, X_train, y_train, X_test, seed)
    finally:
        free_cores.put(core)
    ratio = metric(y_test, ours, **arguments) / metric(y_test, theirs, **arguments)
    covered = {"covered": np.mean(y_test <= ours), "covered by LightGBM": np.mean(y_test <= theirs)}
    row = {"metric": name, "task": task, "seed": seed, "loss ratio": ratio} | (covered if "alpha" in arguments else {})
    print(*(f"{value:.3f}" if isinstance(value, float) else value for value in row.values()), flush=True)
    return row


def main() -> None:
    regressions = [task.name for task in read_tasks("tune") if task.kind == "regression"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metrics", nargs="+", choices=METRICS, default=list(METRICS))
    parser.add_argument("--tasks", nargs="+", default=regressions)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--seconds", type=float, default=15)
    options = parser.parse_args()
    install_data()
    os.environ |= ONE_THREAD
    runs = [(name, task, seed) for seed in options.seeds for name in options.metrics for task in options.tasks]
    cores, context = os.sched_getaffinity(0), multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(cores), context, max_tasks_per_child=1) as pool:
        free_cores = manager.Queue()
        for core in cores:
            free_cores.put(core)
        rows = pool.map(partial(measure, seconds=options.seconds, free_cores=free_cores), runs)
        table = pd.DataFrame([row for row in rows if row])
    print(table.pivot_table("loss ratio", "metric", "task", _geometric_mean, margins=True).round(3).to_string())
    if "covered" in table:
        print(table.dropna().pivot_table(["covered", "covered by LightGBM"], "task", "metric", margins=True).round(3))


def _geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


if __name__ == "__main__":
    main()
