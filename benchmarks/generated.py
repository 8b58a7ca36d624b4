"""Made-up tables of awkward shapes. Each function takes a size, and gives X and a target."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import make_classification


def mixed(rows: int, seed: int = 7):
    """What a usual table has: numbers, missing values, categories and a date."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 12)).round(4)).add_prefix("x")
    signal = X["x0"] * X["x1"] + np.sin(2 * X["x2"]) + X["x3"] + X["x4"] / 2
    for name, levels in {"colour": 4, "shop": 12, "town": 200}.items():
        codes = rng.integers(levels, size=rows)
        X[name] = np.array([f"{name} {level}" for level in range(levels)], dtype=object)[codes]
        signal += np.sin(codes) * 0.7
    X["count"] = rng.poisson(3, rows)
    X["x5"] = X["x5"].mask(rng.random(rows) < 0.1)
    X["day"] = np.array(pd.date_range("2020-01-01", periods=1500).strftime("%Y-%m-%d"))[rng.integers(1500, size=rows)]
    return X, pd.Series(np.where(signal + rng.logistic(size=rows) / 2 > 0, "yes", "no"), name="target")


def prices(rows: int, seed: int = 7):
    """The usual table, with a number as its target."""
    X, _ = mixed(rows, seed)
    noise = np.random.default_rng(seed).normal(size=rows)
    return X, 100 * np.exp(0.2 * X["x0"] + 0.1 * X["x1"] * X["x2"] + 0.3 * (X["shop"] == "shop 3") + 0.1 * noise)


def numbers(rows: int, seed: int = 7):
    """30 columns, of which ten matter."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 30))
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:10].sum(axis=1) / 3
    return pd.DataFrame(X, columns=[f"x{i}" for i in range(30)], copy=False), signal + rng.normal(size=rows) > 0


def wide(columns: int, seed: int = 7):
    """1,000 rows, in which 30 columns matter."""
    X, y = make_classification(1000, columns, n_informative=10, n_redundant=20, random_state=seed)
    return pd.DataFrame(X).add_prefix("x"), y


def counts(rows: int, seed: int = 7):
    """Sparse word counts, 60 to a row, with half as many columns as rows."""
    rng, columns = np.random.default_rng(seed), rows // 2
    frequencies = 1 / np.arange(10, columns + 10)
    words = rng.choice(columns, (rows, 60), p=frequencies / frequencies.sum())
    X = sparse.csr_matrix((np.ones(words.size), (np.repeat(np.arange(rows), 60), words.ravel())), (rows, columns))
    signal = X @ (rng.normal(size=columns) * (rng.random(columns) < 0.1))
    return X, (signal - np.median(signal) + rng.logistic(size=rows) > 0).astype(int)


def many_classes(classes: int, seed: int = 7):
    """200 rows to a class, and 40 columns."""
    settings = {"n_informative": 20, "n_clusters_per_class": 1, "class_sep": 1.5, "random_state": seed}
    X, y = make_classification(200 * classes, 40, n_classes=classes, **settings)
    return pd.DataFrame(X).add_prefix("x"), y


def text_and_dates(rows: int, seed: int = 7):
    """Reviews whose words, weekday and season all matter."""
    rng = np.random.default_rng(seed)
    vocabulary = np.array(["".join(letters) for letters in rng.choice(list("abcdefghilmnoprstu"), (5000, 6))])
    frequencies = 1 / np.arange(10, 5010)
    words = rng.choice(5000, (rows, 25), p=frequencies / frequencies.sum())
    moments = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(3 * 365 * 24, size=rows), unit="h")
    X = pd.DataFrame({"review": [" ".join(row) for row in vocabulary[words]], "price": rng.lognormal(size=rows)})
    X["written"] = moments.strftime("%Y-%m-%d %H:%M")
    tone = (rng.normal(size=5000) * (rng.random(5000) < 0.15))[words].sum(axis=1)
    signal = tone + (moments.day_of_week > 4) + np.sin(moments.day_of_year / 58) - np.log(X["price"]).to_numpy() / 2
    return X, np.asarray(signal - np.median(signal) + rng.logistic(size=rows) > 0, dtype=int)
