"""Measure explanations, prediction intervals and drift checks.

    pip install shap mapie
    python benchmarks/judging.py --models FOLDER [--parts shares explain intervals drift] [--tasks NAME ...]

FOLDER holds a joblib file of (model, X, X_test, y, y_test) for each task. One that is absent is fitted and stored.
Times are processor seconds of this one process.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from systems import SCORING
from tables import TASKS, Task, read_tasks
from threadpoolctl import threadpool_limits

from autopipe import AutoPipeClassifier, AutoPipeRegressor
from autopipe.inspection.synthetic import synthetic_rows

COVERAGE = 0.9
TIMED_ROWS = 100
RACED = ("credit", "churn", "hpc", "vehicle", "concrete", "diamonds")
RACED_ROWS = 10  # beside shap, which takes as long for each row
RACED_COLUMNS = 40  # beyond so many, the exact values that errors are measured by take too long
REFERENCE_ROWS = 256
# shap's settings, from the cheapest: background rows, and orders that are walked in both directions.
SHAP_SETTINGS = ((8, 1), (16, 1), (32, 1), (64, 1), (128, 1), (256, 1), (256, 2))
BATCH_ROWS = 200


def fitted(task: Task, folder: Path, seconds: float) -> tuple:
    path = folder / f"{task.name}.joblib"
    if not path.exists():
        X, X_test, y, y_test = task.split(0)
        kind = AutoPipeRegressor if task.kind == "regression" else AutoPipeClassifier
        settings = {"scoring": SCORING[task.kind], "time_column": task.time or None, "random_state": 0, "verbosity": 0}
        folder.mkdir(parents=True, exist_ok=True)
        joblib.dump((kind(max_time_mins=seconds / 60, **settings).fit(X, y), X, X_test, y, y_test), path)
    return joblib.load(path)


def timed(work: Callable[[], object]) -> tuple:
    started = time.process_time()
    return work(), time.process_time() - started


def relative_error(shares: np.ndarray, true: np.ndarray) -> float:
    return float(np.sqrt(((shares - true) ** 2).mean() / (true**2).mean()))


def known_shares(seconds: float) -> dict[str, float]:
    """Explain a model of a generated additive target. Its own error bounds how well the shares can match."""
    rng, n_rows = np.random.default_rng(0), 5000
    X = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 8))).add_prefix("x")
    X["colour"] = rng.choice(["red", "green", "blue"], n_rows, p=[0.6, 0.3, 0.1])
    terms = {"x0": 2 * X["x0"], "x1": np.sin(3 * X["x1"]), "x2": 3 * X["x2"] ** 2, "x3": 1.5 * (X["x3"] > 0.5)}
    terms = pd.DataFrame(terms | {"colour": X["colour"].map({"red": 0.0, "green": 1.0, "blue": -2.0})})
    true, signal = (terms - terms.mean()).reindex(columns=X.columns, fill_value=0), terms.sum(axis=1)
    y = signal + rng.normal(0, 0.1, n_rows)
    model = AutoPipeRegressor(max_time_mins=seconds / 60, random_state=0, verbosity=0)
    model.fit(X[TIMED_ROWS:], y[TIMED_ROWS:])
    rows = X[:TIMED_ROWS]
    return {
        "error of the shares": relative_error(model.explain(rows)[X.columns].to_numpy(), true[:TIMED_ROWS].to_numpy()),
        "error of the model": relative_error(model.predict(rows) - signal.mean(), signal[:TIMED_ROWS] - signal.mean()),
    }


def explanations(model, X_test: pd.DataFrame, race: bool) -> dict[str, object]:
    """Time 100 rows, and find how long shap takes for them at the same error.

    Both estimate the same values: those against the model's 256 made-up rows, of which shap gets a random sample.
    Errors are measured from a walk with each of the 256, in an order of its own.
    """
    label = None if model.task_ == "regression" else model.classes_[-1]
    model.explain(X_test[:1], label)  # imports are timed for neither
    explained, seconds = timed(lambda: model.explain(X_test[:TIMED_ROWS], label))
    columns = model.selected_columns_
    result = {"columns": len(columns), "seconds": seconds * TIMED_ROWS / len(explained)}
    if not race or len(columns) > RACED_COLUMNS:
        return result
    rows = X_test[:RACED_ROWS]
    true = model.explain(rows, label, n_background=REFERENCE_ROWS)[columns].to_numpy()
    result["error"] = relative_error(explained[columns][:RACED_ROWS].to_numpy(), true)
    explain_by_shap = shap_explainer(model, rows[columns], synthetic_rows(model, REFERENCE_ROWS)[columns])
    for setting in SHAP_SETTINGS:
        shares, shap_seconds = explain_by_shap(*setting)
        if (shap_error := relative_error(shares, true)) <= result["error"]:
            break
        result["shap's seconds, one setting short"] = shap_seconds * TIMED_ROWS / RACED_ROWS
    shap_seconds *= TIMED_ROWS / RACED_ROWS
    return result | {"shap's error": shap_error, "shap's seconds": shap_seconds, "sooner": shap_seconds / seconds}


def shap_explainer(model, rows: pd.DataFrame, reference: pd.DataFrame) -> Callable[[int, int], tuple]:
    """Prepare shap's permutation explainer. It takes only numbers, so it gets each cell's code."""
    import shap

    table = pd.concat([rows.astype(object), reference.astype(object)], ignore_index=True)
    factorized = [pd.factorize(table[name], use_na_sentinel=False) for name in table]
    codes = np.column_stack([each for each, _ in factorized]).astype(float)
    cells = [pd.Series(values).infer_objects().array for _, values in factorized]

    def predict(coded: np.ndarray) -> np.ndarray:
        decoded = pd.DataFrame({name: cells[i][coded[:, i].astype(int)] for i, name in enumerate(table)})
        return model.predict(decoded) if model.task_ == "regression" else model.predict_proba(decoded)[:, -1]

    def explain(n_background: int, n_orders: int, n_rows: int = len(rows)) -> tuple:
        background = shap.utils.sample(codes[len(rows) :], n_background, random_state=0)
        explainer = shap.PermutationExplainer(predict, shap.maskers.Independent(background, n_background), seed=0)
        max_evals = n_orders * (2 * table.shape[1] + 1)
        return timed(lambda: explainer(codes[:n_rows], max_evals=max_evals, batch_size=max_evals, silent=True).values)

    explain(2, 1, n_rows=1)  # it compiles on first use
    return explain


def interval_score(ends: np.ndarray, y: np.ndarray) -> float:
    """Winkler's score: the width, and a penalty for each miss. Lower is better."""
    lower, upper = ends.T
    misses = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return float(np.mean(upper - lower + 2 / (1 - COVERAGE) * misses))


def intervals(model, X, X_test, y, y_test, is_ordered: bool) -> dict[str, object]:
    """Set the intervals beside two kinds of MAPIE's.

    `split` trains the same pipeline on three quarters of the rows and calibrates on the rest. `prefit` takes the
    final model itself, and so needs more rows: it calibrates on each half of the test rows for the other half.
    """
    from mapie.regression import SplitConformalRegressor

    def by_mapie(pipeline, X_calibration, y_calibration, rows) -> np.ndarray:
        # MAPIE tries a pipeline's last step on bare numbers, so it gets the predictions and a model that repeats them.
        mapie = SplitConformalRegressor(LinearRegression().fit([[0], [1]], [0, 1]), COVERAGE, prefit=True)
        mapie.conformalize(pipeline.predict(X_calibration)[:, None], y_calibration)
        return mapie.predict_interval(pipeline.predict(rows)[:, None])[1][:, :, 0]

    X_test, y_test = X_test[:20_000], y_test.to_numpy(dtype=float)[:20_000]
    ends = model.predict_interval(X_test, COVERAGE).to_numpy()
    X_fit, X_rest, y_fit, y_rest = train_test_split(X, y, test_size=0.25, shuffle=not is_ordered, random_state=0)
    split = by_mapie(clone(model.fitted_pipeline_).fit(X_fit, y_fit), X_rest, y_rest, X_test)
    prefit, is_odd = np.zeros_like(ends), np.arange(len(y_test)) % 2 == 1
    for half in (is_odd, ~is_odd):
        prefit[half] = by_mapie(model.fitted_pipeline_, X_test[~half], y_test[~half], X_test[half])
    score = interval_score(ends, y_test)
    return {
        "test rows": len(y_test),
        "coverage": np.mean((ends[:, 0] <= y_test) & (y_test <= ends[:, 1])),
        "by chance, ±": norm.ppf(0.975) * np.sqrt(COVERAGE * (1 - COVERAGE) / len(y_test)),
        "score over split's": score / interval_score(split, y_test),
        "score over prefit's": score / interval_score(prefit, y_test),
    }


def drift(model, X: pd.DataFrame, X_test: pd.DataFrame, time_column: str) -> dict[str, int]:
    """Count the flags on batches of unchanged rows, and on 200 rows in which every column has had one change."""
    if time_column:  # later rows do differ, so only the time column is known to be fine
        return {
            "time columns": 1,
            "time columns flagged": int(model.check_drift(X_test)["drifted"].get(time_column, 0)),
        }
    counts = {"unchanged": 0, "unchanged flagged": 0}
    for size in (20, BATCH_ROWS, len(X_test)):
        for start in range(0, min(len(X_test) - size + 1, 5 * size), size):
            flags = model.check_drift(X_test[start : start + size])["drifted"]
            counts["unchanged"] += len(flags)
            counts["unchanged flagged"] += flags.sum()

    if len(X_test) < BATCH_ROWS:
        return counts

    rows, kinds = X_test[:BATCH_ROWS], model.column_kinds_
    numbers = [name for name in flags.index if kinds[name] == "number" and X[name].dtype.kind in "iuf"]
    categories = [name for name in flags.index if kinds[name] == "category"]
    is_tenth = np.arange(len(rows)) % 10 == 0
    changes = {
        "unit": {name: rows[name] * 2.54 for name in numbers},
        "shift": {name: rows[name] + X[name].std() / 2 for name in numbers},
        "levels": {name: rows[name].astype(object).mask(is_tenth, "something new") for name in categories},
        "missing": dict.fromkeys(flags.index, np.nan),
    }
    for change, columns in changes.items():
        found = model.check_drift(rows.assign(**columns))["drifted"][list(columns)]
        counts |= {change: len(found), f"{change} found": found.sum()}
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = ["shares", "explain", "intervals", "drift"]
    parser.add_argument("--models", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, metavar="NAME", help="by default, the tuning list")
    parser.add_argument("--race", nargs="*", metavar="NAME", default=RACED, help="the tasks on which shap is run")
    parser.add_argument("--seconds", type=float, default=8, help="the budget of each fit")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    if "shares" in options.parts:
        print(known_shares(options.seconds), flush=True)
    results: dict[str, dict[str, dict]] = {part: {} for part in options.parts if part != "shares"}
    tasks = [TASKS[name] for name in options.tasks] if options.tasks else read_tasks("tune")
    for task in tasks if results else ():
        model, X, X_test, y, y_test = fitted(task, options.models, options.seconds)
        with threadpool_limits(1):
            if "explain" in results:
                results["explain"][task.name] = explanations(model, X_test, task.name in options.race)
            if "intervals" in results and task.kind == "regression":
                results["intervals"][task.name] = intervals(model, X, X_test, y, y_test, bool(task.time))
            if "drift" in results:
                results["drift"][task.name] = drift(model, X, X_test, task.time)
    for part, by_task in results.items():
        table = pd.DataFrame.from_dict(by_task, orient="index")
        total = table.sum().rename("all") if part == "drift" else table.median().rename("median")
        print(f"\n{part}\n{pd.concat([table, total.to_frame().T]).to_string(float_format='{:.4g}'.format, na_rep='')}")


if __name__ == "__main__":
    main()
