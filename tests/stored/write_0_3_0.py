"""How the folder `0.3.0` was written, by autopipe 0.3.0 itself. It is a record: never run it with a later version.

Each saved model lies beside its predictions for `new_rows()`. Between them they hold every class of `autopipe.steps`.
"""

import json
import os
import sys
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

FOLDER = Path(__file__).parent / "0.3.0"
LIBRARIES = ("scikit-learn", "pandas", "numpy", "scipy", "lightgbm")
ROWS = 150
QUICK = {"generations": 0, "cv": 2, "random_state": 0, "n_jobs": 1}
RESUMED = {"config_dict": "light", "generations": 1, "population_size": 6, "cv": 2, "random_state": 0, "holdout": 0.2}
FLAGS = ["--target", "Sold", "--generations", "0", "--seed", "0", "--jobs", "1"]


def table(rows):
    """Every kind of column, from arithmetic alone, so that it is the same with any library."""
    i = np.asarray(rows)
    return pd.DataFrame(
        {
            "size": np.where(i % 11 == 3, np.nan, i**2 % 89 / 10),
            "age": i**2 % 83,
            "rooms": i**2 % 79 % 4,
            "colour": np.array(["red", "green", "blue", None])[i**2 % 73 % 4],
            "town": [f"town {n}" for n in i**2 % 71],
            "day": (pd.Timestamp("2024-01-13") + pd.to_timedelta(3 * i, "D")).strftime("%d/%m/%Y"),
            "note": [f"the word{n % 5} and word{n**2 % 67} here" for n in i],
        }
    )


def target(X):
    return 10 + X["size"].fillna(4) + X["age"] / 20 + 3 * (X["colour"] == "red") + np.arange(len(X)) % 7 / 4


def new_rows():
    """With missing values where training had none, and new categories."""
    rows = table(range(200, 230))
    return rows.assign(age=rows["age"].mask(rows.index == 1), colour=rows["colour"].mask(rows.index == 2, "mauve"))


def numbers(X):
    return X[["size", "age", "rooms"]]


def as_sparse(X):
    return sparse.csr_matrix(numbers(X).fillna(0))


INPUTS = {
    "sparse": as_sparse,
    "sparse_selector": as_sparse,
    "preprocessed": numbers,
    "tpot": numbers,
    "tpot_builtins": numbers,
}


def searches():
    from autopipe import AutoPipe, GeneticSelector, steps
    from autopipe.tpot import TPOTClassifier, TPOTRegressor

    y = target(table(range(ROWS)))
    labels = np.where(y > 18, "high", "low")
    small = {"width": 8, "rounds": 20}
    booster = {"n_estimators": 30, "num_leaves": 4, "verbose": -1, "@wrappers": {"autopipe.steps.EarlyStopped": {}}}
    chain = {
        "autopipe.steps.TableEncoder": {"numbers": ["normal"], "categories": ["target"], "knots": [1]},
        "autopipe.steps.ArithmeticFeatures": {"n_features": 2},
        "autopipe.steps.ImportanceWeights": {"keep": 0.9},
        "autopipe.steps.KernelMetric": {},
        "autopipe.steps.NetworkRegressor": small,
        "autopipe.steps.KernelRegressor": {"@wrappers": {"autopipe.steps.ScaledTarget": {"scale": ["log"]}}},
    }
    builtins = ["FeatureSetSelector", "ZeroCount", "OneHotEncoder", "ContinuousSelector"]
    (subsets := Path("subsets.csv")).write_text("Subset,Size,Features\nall,3,size;age;rooms\n")
    classic = {f"tpot.builtins.{name}": {} for name in builtins} | {"sklearn.linear_model.Ridge": {}}
    classic["tpot.builtins.FeatureSetSelector"] = {"subset_list": [str(subsets)], "sel_subset": ["all"]}
    own = make_pipeline(make_column_transformer((SimpleImputer(), ["size", "age"])), Ridge())
    levels = make_pipeline(SimpleImputer(), steps.CategoricalSelector(), Ridge())
    calibrated = {"sklearn.svm.LinearSVC": {"@wrappers": {"autopipe.steps.Calibrated": {}}}}
    network = {"autopipe.steps.NetworkClassifier": small}
    return {
        "ensemble": (AutoPipe(include=["Ridge", "LGBMRegressor", "KNeighborsRegressor"], **QUICK), y),
        "chain": (AutoPipe(config_dict=chain, template="-".join(p.split(".")[-1] for p in chain), **QUICK), y),
        "booster": (AutoPipe(config_dict={"lightgbm.LGBMRegressor": booster}, time_column="day", **QUICK), y),
        "threshold": (AutoPipe(config_dict=calibrated, scoring="f1", **QUICK), y + np.arange(ROWS) % 9 > 26),
        "odd_labels": (AutoPipe(config_dict=network, task="classification", **QUICK), (y > 18) + 0.5),
        "own": (AutoPipe(include=["PCA"], initial_pipelines=[own], **QUICK), y),
        "levels": (AutoPipe(include=["PCA"], initial_pipelines=[levels], population_size=1, **QUICK), y),
        "preprocessed": (AutoPipe(include=["Ridge"], preprocessor=SimpleImputer(), **QUICK), y),
        "sparse": (AutoPipe(include=["Ridge"], **QUICK), y),
        "sparse_selector": (GeneticSelector(Ridge(), max_features=2, **QUICK), y),
        "selector": (GeneticSelector("linear", always_keep=["colour", "note"], population_size=6, **QUICK), labels),
        "warm_start": (AutoPipe(warm_start=True, **RESUMED), y),
        "tpot": (TPOTClassifier(population_size=4, config_dict="TPOT light", subsample=0.8, **QUICK), labels),
        "tpot_builtins": (TPOTRegressor(config_dict=classic, template="-".join([*builtins, "Ridge"]), **QUICK), y),
    }


def write_sales(path, rows):
    """As a continental spreadsheet saves it."""
    X = table(rows)
    X["colour"] = X["colour"].mask(X.index % 5 == 0, X["colour"].str.upper())
    X.assign(size=(X["size"] * 500).map("{:,.2f}".format).str.translate(str.maketrans(",.", ".,"))).assign(
        Sold=target(X)
    ).drop(columns="note").to_csv(path, sep=";", decimal=",", index=False)


def main():
    from autopipe import AutoPipe, GeneticSelector
    from autopipe.cli import main as command

    assert version("autopipe") == "0.3.0"
    X, predictions = table(range(ROWS)), {}
    os.chdir(FOLDER)
    for name, (model, y) in searches().items():
        given = INPUTS.get(name, lambda rows: rows)
        joblib.dump(model.fit(given(X), y), FOLDER / f"{name}.joblib", compress=("xz", 9))
        methods = [method for method in ("predict", "predict_proba") if hasattr(model, method)]
        predictions[name] = {method: getattr(model, method)(given(new_rows())).tolist() for method in methods}
    AutoPipe(periodic_checkpoint_folder="pipelines", **RESUMED).fit(X, target(X))
    GeneticSelector(Ridge(), periodic_checkpoint_folder="masks", **QUICK).fit(X, target(X))
    write_sales(FOLDER / "sales.csv", range(ROWS))
    write_sales(FOLDER / "new_sales.csv", range(200, 230))
    assert command(["fit", "sales.csv", *FLAGS, "--out", "run"]) == 0
    assert command(["predict", "run", "new_sales.csv", "--out", "run_predictions.csv"]) == 0
    versions = {name: version(name) for name in LIBRARIES} | {"python": "{}.{}".format(*sys.version_info)}
    (FOLDER / "expected.json").write_text(json.dumps({"versions": versions, "predictions": predictions}))


if __name__ == "__main__":
    main()
