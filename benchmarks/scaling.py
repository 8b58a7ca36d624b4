"""Measure how busy the workers are, what a second core adds, and time and memory on a million rows."""

import argparse
import contextlib
import threading
import time

import numpy as np
import psutil
from tables import TASKS

from autopipe import AutoPipe


def worker_time(task_name: str, seconds: float) -> None:
    X, _, y, _ = TASKS[task_name].split(0)
    for cores in (1, 2):
        psutil.Process().cpu_affinity(list(range(cores)))
        board = AutoPipe(max_time_mins=seconds / 60, cv=5, n_jobs=cores, random_state=0).fit(X, y).leaderboard_
        busy = board["seconds"].sum() / (seconds * cores)
        print(f"{task_name}, {cores} core(s): {board['folds'].sum()} folds fitted, workers {busy:.0%} busy", flush=True)


def million_rows(seconds: float) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 30))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:10].sum(axis=1) / 3 + rng.normal(size=len(X)) > 0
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
    print(f"A million rows ({X.nbytes / 1e9:.2f} GB): {time.perf_counter() - started:.1f} s, {max(sizes) / 1e9:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--task", default="cells")
    options = parser.parse_args()
    worker_time(options.task, options.seconds)
    million_rows(options.seconds)
