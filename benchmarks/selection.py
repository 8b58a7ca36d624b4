"""Run GeneticSelector beside sklearn-genetic-opt, each run in a fresh process on one core.

The peer's runs are kept in `results/selection.json`, and ours are measured each time.
"""

import argparse
import itertools
import json
import os
import subprocess

from environments import ONE_THREAD, python_for
from tables import HERE, install_data

SYSTEMS = {"all columns": None, "genetic-opt": "genetic-opt", "autopipe": None}  # each with its environment
RESULTS = HERE / "results" / "selection.json"


def measure(system: str, task: str, model: str) -> dict:
    core = str(min(os.sched_getaffinity(0)))
    command = ["taskset", "-c", core, python_for(SYSTEMS[system]), HERE / "select_one.py", system, task, model]
    return json.loads(subprocess.check_output(command, env=os.environ | ONE_THREAD))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--models", nargs="+", choices=["ridge", "forest"], default=["ridge", "forest"])
    parser.add_argument("--tasks", nargs="+", default=["friedman", "speech", "meats", "cells"])
    options = parser.parse_args()
    install_data()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for model, task, system in itertools.product(options.models, options.tasks, options.systems):
        run = f"{model}, {task}, {system}"
        if run not in results or system == "autopipe":
            results[run] = measure(system, task, model)
            RESULTS.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")
        print(run, results[run], flush=True)


if __name__ == "__main__":
    main()
