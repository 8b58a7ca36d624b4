"""Measure how busy the workers are, and what a second core adds."""

import argparse
from unittest.mock import patch

import psutil
from tables import TASKS

from autopipe import AutoPipe
from autopipe.ensemble.refit import Refitter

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
        with patch.object(Refitter, "_read", autospec=True, side_effect=Refitter._read) as read:
            searching = search(task_name, seconds, cores)["seconds"].sum() / (seconds * cores)
        refitting = sum(call.args[-1].seconds for call in read.call_args_list) / (seconds * cores)
        print(f"{task_name}, {cores} core(s): {searching:.1%} on candidates, {refitting:.1%} on refits", flush=True)


def second_core(seconds: float) -> None:
    one, two = (search("cells", seconds, n, config_dict=ALIKE, template="Classifier")["folds"].sum() for n in (1, 2))
    print(f"Folds of equal cost: {one} on one core and {two} on two, {two / one:.2f} times as many", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--task", default="cells")
    options = parser.parse_args()
    worker_time(options.task, options.seconds)
    second_core(options.seconds / 3)
