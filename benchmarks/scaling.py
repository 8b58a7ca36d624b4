"""Measure how busy the workers are, what a second core adds, and time and memory on a million rows."""

import argparse
import contextlib
import threading
import time

import psutil
from tables import TASKS

from autopipe import AutoPipe

# Every candidate here costs the same, so folds are a fair count of work. In the default space they are not.
ALIKE = {
    "sklearn.ensemble.ExtraTreesClassifier": {"n_estimators": 30, "min_impurity_decrease": {"log": [1e-30, 1e-12]}}
}


def search(task_name: str, seconds: float, cores: int, **settings):
    X, _, y, _ = TASKS[task_name].split(0)
    psutil.Process().cpu_affinity(list(range(cores)))
    return AutoPipe(max_time_mins=seconds / 60, cv=5, n_jobs=cores, random_state=0, **settings).fit(X, y).leaderboard_


def worker_time(task_name: str, seconds: float) -> None:
    for cores in (1, 2):
        busy = search(task_name, seconds, cores)["seconds"].sum() / (seconds * cores)
        print(f"{task_name}, {cores} core(s): workers {busy:.0%} busy", flush=True)


def second_core(seconds: float) -> None:
    one, two = (search("cells", seconds, n, config_dict=ALIKE, template="Classifier")["folds"].sum() for n in (1, 2))
    print(f"Folds of equal cost: {one} on one core and {two} on two, {two / one:.2f} times as many", flush=True)


def million_rows(seconds: float) -> None:
    X, y = TASKS["million"].load()
    X, y = X[:1_000_000].copy(), y[:1_000_000].copy()
    sizes, done = [], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            with contextlib.suppress(psutil.NoSuchProcess):
                sizes.append(sum(p.memory_info().rss for p in [psutil.Process(), *psutil.Process().children()]))

    threading.Thread(target=watch, daemon=True).start()
    psutil.Process().cpu_affinity([0])
    started = time.perf_counter()
    AutoPipe(max_time_mins=seconds / 60, n_jobs=1, random_state=0).fit(X, y)
    done.set()
    data, peak = X.memory_usage().sum() / 1e9, max(sizes) / 1e9
    print(f"A million rows ({data:.2f} GB): {time.perf_counter() - started:.1f} s, {peak:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--task", default="cells")
    options = parser.parse_args()
    worker_time(options.task, options.seconds)
    second_core(options.seconds / 3)
    million_rows(options.seconds)
