"""Run autopipe and its peers on the same splits, each run in a fresh process on one core.

Each finished run is appended to a file in `results/` and never repeated, so the same
command resumes a race that was cut off. To measure a system again, delete its file.
At the end it prints the tables and draws the plot.
"""

import argparse
import contextlib
import csv
import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from environments import ONE_THREAD, python_for
from summary import summarize
from systems import SYSTEMS
from tables import HERE, LISTS, install_data, read_tasks

COLUMNS = ["task", "budget", "seed", "loss", "fit_seconds"]


class Run(NamedTuple):
    system: str
    task: str
    budget: int
    seed: int


def measure(run: Run, python: Path, core: int, models: Path | None) -> dict[str, str]:
    """The run's loss and time; both are missing if it failed."""
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "log"), "w+") as log:
        answer = Path(folder, "answer.json")
        command = ["taskset", "-c", core, python, HERE / "run_one.py", *run, answer]
        command += [models.resolve() / f"{run.task}.joblib"] if models and run.seed == 0 else []
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            env=os.environ | ONE_THREAD | {"TMPDIR": folder},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(3 * run.budget + 40)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        if answer.exists():
            return json.loads(answer.read_text())
        log.seek(0)
        print(f"{run} failed with exit code {process.returncode}:\n{log.read()[-1000:]}", file=sys.stderr)
        return {}


def finished_runs(results: Path) -> set[Run]:
    return {
        Run(file.stem, row["task"], int(row["budget"]), int(row["seed"]))
        for file in results.glob("*.csv")
        for row in csv.DictReader(file.read_text().splitlines())
    }


def record(run: Run, answer: dict[str, str], results: Path) -> None:
    with (results / f"{run.system}.csv").open("a", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore", lineterminator="\n")
        if file.tell() == 0:
            writer.writeheader()
        writer.writerow(run._asdict() | answer)
    print(*run, *answer.values(), flush=True)


def race(runs: list[Run], cores: list[int], results: Path, models: Path | None) -> None:
    for folder in filter(None, [results, models]):
        folder.mkdir(parents=True, exist_ok=True)
    install_data()
    finished = finished_runs(results)
    runs = [run for run in runs if run not in finished]
    pythons = {system: python_for(SYSTEMS[system].environment) for system in {run.system for run in runs}}
    free_cores: queue.SimpleQueue[int] = queue.SimpleQueue()
    for core in cores:
        free_cores.put(core)

    def run_on_free_core(run: Run) -> None:
        core = free_cores.get()
        try:
            record(run, measure(run, pythons[run.system], core, models), results)
        finally:
            free_cores.put(core)

    with ThreadPoolExecutor(len(cores)) as pool:
        list(pool.map(run_on_free_core, runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--lists", nargs="+", choices=LISTS, default=list(LISTS))
    parser.add_argument("--tasks", nargs="+", help="only these tasks")
    parser.add_argument("--budgets", nargs="+", type=int, help="in seconds; by default each system's own")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--cores", nargs="+", type=int, default=sorted(os.sched_getaffinity(0)))
    parser.add_argument("--results", type=Path, default=HERE / "results")
    parser.add_argument("--models", type=Path, help="a folder in which to keep autopipe's last model of each task")
    options = parser.parse_args()
    list_of = {task.name: name for name in options.lists for task in read_tasks(name)}
    runs = [
        Run(system, task, budget, seed)
        for seed, task, system in itertools.product(options.seeds, options.tasks or list_of, options.systems)
        if options.tasks or list_of[task] in SYSTEMS[system].lists
        for budget in options.budgets or SYSTEMS[system].budgets
    ]
    race(runs, options.cores, options.results, options.models)
    summarize(options.results)


if __name__ == "__main__":
    main()
