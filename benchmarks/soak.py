"""Run many short fits on awkward tables and settings, while workers are killed at random.

Each must end on time and leave nothing behind, with a model whose export agrees or with a refusal.
"""

import argparse
import contextlib
import faulthandler
import os
import random
import runpy
import sys
import tempfile
import threading
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy import sparse
from sklearn.model_selection import TimeSeriesSplit

from autopipe import AutoPipe, GeneticSelector


def awkward_table(rng: np.random.Generator):
    """X, and a number that depends on it."""
    rows, width = rng.choice([6, 12, 40, 300, 3000], p=[0.05, 0.1, 0.25, 0.45, 0.15]), rng.choice([1, 3, 12, 400])
    numbers = rng.normal(size=(rows, width))
    signal = numbers[:, 0] + rng.normal(0, 0.5, rows)
    if rng.random() < 0.1:
        return sparse.csr_matrix(numbers * (np.abs(numbers) > 1)), signal
    numbers[rng.random(numbers.shape) < rng.choice([0, 0.02, 0.5])] = rng.choice([np.nan, np.inf, 1e300])
    if rng.random() < 0.15:
        return numbers * 10.0 ** rng.integers(-8, 8), signal
    days = pd.Series(pd.Timestamp("2020-01-13") + pd.to_timedelta(rng.integers(0, 900, rows), "D"))
    extras = {
        "empty": np.nan,
        "constant": "same",
        "row_id": np.arange(rows),
        'it\'s "{odd}"\n<b>': rng.choice(["a", "b", None], rows),
        7: pd.Categorical(rng.integers(0, 60, rows)),
        "flag": pd.array(rng.choice([True, False, None], rows), "boolean"),
        "as text": [f"{value:.2f}" if value > -1 else "n/a" for value in signal + rng.normal(size=rows)],
        "zoned": days.dt.tz_localize("Asia/Tokyo").where(rng.random(rows) < 0.8),
        "note": [" ".join(rng.choice(list("abcdefg"), 5) + rng.choice(["x", "yy"], 5)) for _ in range(rows)],
    }
    chosen = {name: column for name, column in extras.items() if rng.random() < 0.4}
    table = pd.DataFrame(numbers).add_prefix("x")
    return pd.concat([table, pd.DataFrame({"day": days, **chosen})], axis=1), signal


def awkward_case(seed: int, folder: Path):
    rng, choose = np.random.default_rng(seed), random.Random(seed).choice
    X, signal = awkward_table(rng)
    rows, ranks = len(signal), signal.argsort().argsort()
    y, metrics = choose(
        [
            (signal, [None, "r2", "neg_mean_absolute_error"]),
            (np.exp(4 * signal), [None]),
            (np.where(signal > 0, "yes", "no"), [None, "f1", "roc_auc"]),
            (ranks > 0.93 * rows - 1, ["balanced_accuracy", "f1", "average_precision"]),
            (np.where(ranks == 0, -5, ranks * 4 // rows * 1000), [None, "accuracy", "f1_macro"]),
        ]
    )
    weights = choose([None, None, rng.integers(0, 4, rows)])
    groups = choose([None, None, rng.integers(0, choose([2, 30]), rows)])
    settings = {
        "max_time_mins": choose([1, 1.5, 2, 3]) / 60,
        "scoring": choose(metrics),
        "cv": choose([None, None, None, 2, TimeSeriesSplit(2)]),
        "holdout": choose([None, None, 0.25]),
        "time_column": choose([None, None, None, "day"]) if isinstance(X, pd.DataFrame) else None,
        "periodic_checkpoint_folder": choose([None, folder / "checkpoint"]),
        "n_jobs": choose([1, min(2, len(os.sched_getaffinity(0)))]),
        "random_state": seed,
    }
    if seed % 3:
        model = AutoPipe(ensemble_size=choose([None, 1]), max_operators=choose([None, 2]), **settings)
    else:
        model = GeneticSelector(choose([None, "linear", "random_forest"]), pooled=choose([True, False]), **settings)
    return model, (X, y, weights, groups)


def workers() -> list[psutil.Process]:
    found = []
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] if "resource_tracker" not in str(child.cmdline()) else []
    return found


def run_case(seed: int, folder: Path, tally: Counter) -> list[str]:
    """What went wrong."""
    model, training = awkward_case(seed, folder)
    budget, rng, faults = 60 * model.max_time_mins, random.Random(seed), []

    def kill_one() -> None:
        for worker in workers()[:1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.kill()
                tally["workers killed"] += 1

    killers = [threading.Timer(rng.uniform(0.1, budget), kill_one) for _ in range(rng.choice([0, 1, 1, 2]))]
    threads, started = threading.active_count(), time.perf_counter()
    for killer in killers:
        killer.start()
    try:
        model.fit(*training)
    except ValueError as error:
        if time.perf_counter() - started > 0.7:
            faults.append(f"a late refusal: {error}")
        tally["refusals"] += 1
        print(f"{seed}: refused: {error}", flush=True)
    except Exception as error:
        faults.append(repr(error))
    late = time.perf_counter() - started - budget
    tally["most milliseconds late"] = max(tally["most milliseconds late"], round(1000 * late))
    for killer in killers:
        killer.cancel()
        killer.join()
    faults += [f"{late:.1f} s late"] * (late > 3) + ["a stray process"] * bool(workers())
    faults += ["a stray file"] * any(Path(tempfile.gettempdir()).iterdir())
    time.sleep(0.1 * (threading.active_count() > threads))
    faults += ["a stray thread"] * (threading.active_count() > threads)
    if hasattr(model, "fitted_pipeline_"):
        tally["models"] += 1
        tally["of which baselines"] += not model._summary.members
        model.export(folder / "exported.py")
        exported = runpy.run_path(folder / "exported.py")["fit"](*training)
        ours, theirs = (getattr(m, "predict_proba", m.predict)(training[0]) for m in (model, exported))
        agrees = np.allclose(ours, theirs, rtol=1e-5, atol=1e-5)
        faults += ["the export differs"] * bool(
            not agrees
            or (model.task_ == "classification" and (model.predict(training[0]) != exported.predict(training[0])).any())
        )
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(200))
    warnings.simplefilter("ignore")
    tally: Counter = Counter()
    with tempfile.TemporaryDirectory() as root:
        (scratch := Path(root, "scratch")).mkdir()
        tempfile.tempdir = str(scratch)
        for seed in parser.parse_args().seeds:
            faulthandler.dump_traceback_later(120, exit=True)  # a hang
            (folder := Path(root, str(seed))).mkdir()
            for fault in run_case(seed, folder, tally):
                tally["faults"] += 1
                print(f"{seed}: FAULT: {fault}", flush=True)
    print(dict(tally))
    sys.exit(tally["faults"] > 0)


if __name__ == "__main__":
    main()
