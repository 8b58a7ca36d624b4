"""Time each path that users call, at two sizes, each in a fresh process on one core. It prints a Markdown table."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import psutil
from environments import ONE_THREAD, python_for
from memory import peak_gigabytes
from summary import markdown
from tables import HERE

# A function of time_one.py: its title, its sizes and their unit.
PATHS = {
    "importing": ("Import", [1], ""),
    "first_model": ("The first usable model", [1000, 10_000], "rows"),
    "predicting": ("`predict`", [5000], "training rows"),
    "predicting_by_autogluon": ("AutoGluon's best preset, `predict`", [5000], "training rows"),
    "transforming": ("The selector's `fit` and `transform`", [5000, 50_000], "rows"),
    "pipeline_records": ("A search of pipelines, without the fits", [2000, 20_000], "records"),
    "mask_records": ("A search of masks, without the fits", [2000, 20_000], "records"),
    "wide": ("Wide", [2000, 20_000], "columns"),
    "counts": ("Sparse", [10_000, 100_000], "rows"),
    "many_classes": ("Many classes", [10, 100], "classes"),
    "text_and_dates": ("Text and dates", [2000, 20_000], "rows"),
    "reading": ("The command line's reading", [50, 500], "MB"),
}


def measure(name: str, size: int) -> tuple[str, float]:
    python = python_for("autogluon" if name.endswith("autogluon") else None)
    with tempfile.TemporaryDirectory() as folder:
        command = [python, HERE / "time_one.py", name, str(size), answer := Path(folder, "answer.txt")]
        if name == "reading":  # made apart, so that it does not count as the command's memory
            subprocess.run([*command[:2], "writing", *command[3:]], cwd=folder, check=True)
        gigabytes = peak_gigabytes(process := psutil.Popen(command, cwd=folder, env=os.environ | ONE_THREAD))
        return "failed" if process.returncode else answer.read_text(), gigabytes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paths", nargs="+", choices=PATHS, default=list(PATHS))
    parser.add_argument("--sizes", nargs="+", type=int, help="only these")
    options = parser.parse_args()
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
    print(markdown(["Path", "Size", "Measured", "Peak (GB)"], []), end="")
    for name in options.paths:
        title, sizes, unit = PATHS[name]
        for size in [size for size in sizes if size in (options.sizes or sizes)]:
            figures, gigabytes = measure(name, size)
            print(f"| {title} | {f'{size:,} {unit}' * bool(unit)} | {figures} | {gigabytes:.2f} |", flush=True)
