"""Time each path that users call, each case in a fresh process on one core. It prints a Markdown table."""

import argparse
import contextlib
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from environments import ONE_THREAD, python_for
from summary import markdown
from tables import HERE

# Each title has a function of time_one.py, and its arguments.
CASES = {
    "Import": ("importing",),
    **{f"First usable model, {n:,} rows": ("first_model", n) for n in (1000, 10_000)},
    "`predict`, trained on 5,000 rows": ("predicting", 5000),
    "The same by AutoGluon's best preset": ("predicting_by_autogluon", 5000),
    "`predict_proba`, two million rows by 30 columns": ("predicting_many", 2_000_000),
    **{f"Each method, {n:,} rows": ("methods", n) for n in (5000, 50_000)},
    **{f"Each command, {n:,} rows": ("commands", n) for n in (5000, 50_000)},
    **{f"Selector and `transform`, {n:,} rows": ("transforming", n) for n in (5000, 50_000)},
    **{f"Own work, {n:,} {kind}s": ("searching", kind, n) for kind in ("pipeline", "mask") for n in (2000, 20_000)},
    "Wide, 2,000 columns": ("fitting", "wide", 2000, 10),
    "Wide, 20,000 columns": ("fitting", "wide", 20_000, 60),
    "Sparse, 10,000 by 5,000": ("fitting", "counts", 10_000, 10),
    "Sparse, 100,000 by 50,000": ("fitting", "counts", 100_000, 60),
    "10 classes": ("fitting", "many_classes", 10, 10),
    "100 classes": ("fitting", "many_classes", 100, 60),
    "Text and dates, 2,000 rows": ("fitting", "text_and_dates", 2000, 10),
    "Text and dates, 20,000 rows": ("fitting", "text_and_dates", 20_000, 60),
    "A million rows by 30 columns": ("many_rows", 1_000_000, 60),
    "Ten million rows by 30 columns": ("many_rows", 10_000_000, 180),
    **{f"Reading a CSV of {n} MB": ("reading", n, False) for n in (50, 500)},
    "The same with an identifier and a time in each row": ("reading", 500, True),
}


def peak_gigabytes(process: psutil.Popen) -> float:
    """The most that it and its children held at once, until it ended. A shared page counts once."""
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_full_info().pss for p in [process, *process.children(recursive=True)]))
        time.sleep(0.5)
    return peak / 1e9


def run(function: str, arguments: list, folder: str) -> tuple[str, float]:
    python, answer = python_for("autogluon" if function.endswith("autogluon") else None), Path(folder, function)
    command = [python, HERE / "time_one.py", function, json.dumps(arguments), answer]
    process = psutil.Popen(command, cwd=folder, env=os.environ | ONE_THREAD, stdout=subprocess.DEVNULL)
    gigabytes = peak_gigabytes(process)
    return "failed" if process.returncode else answer.read_text(), gigabytes


def measure(function: str, *arguments) -> tuple[str, float]:
    """Making the file, and fitting the baselines, do not count towards the memory."""
    with tempfile.TemporaryDirectory() as folder:
        if function == "reading":
            run("writing", arguments, folder)
        figures, gigabytes = run(function, arguments, folder)
        if function == "fitting":
            figures += run("fitting_baselines", arguments, folder)[0]
        return figures, gigabytes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("starts", nargs="*", default=[""], help="only the cases whose titles start with one of these")
    starts = tuple(parser.parse_args().starts)
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
    print(markdown(["Path", "Measured", "Peak (GB)"], []), end="")
    for title, case in CASES.items():
        if title.startswith(starts):
            figures, gigabytes = measure(*case)
            print(f"| {title} | {figures} | {gigabytes:.2f} |", flush=True)
