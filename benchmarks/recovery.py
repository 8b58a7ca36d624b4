"""Does GeneticSelector, with its default search, find the columns that made the target? One core."""

import argparse
import os
import resource
import time

import numpy as np
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import ShuffleSplit

from autopipe import GeneticSelector


def timed(selector: GeneticSelector, X, y, seed: int) -> tuple[set[int], float]:
    """The columns are shuffled for it, and come back as positions in X."""
    order, started = np.random.default_rng(seed).permutation(X.shape[1]), time.perf_counter()
    selector.set_params(n_jobs=1, random_state=seed).fit(X[:, order], y)
    return set(order[selector.support_].tolist()), time.perf_counter() - started


def wide(seed: int, **budget) -> tuple[bool, str, float]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 5000))
    y = X[:, :12] @ (rng.uniform(0.5, 2, 12) * rng.choice([-1, 1], 12)) + rng.normal(size=400)
    chosen, seconds = timed(GeneticSelector(Ridge(), **budget), X, y, seed)
    found, peak = len(chosen & set(range(12))), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return found == 12 and len(chosen) <= 15, f"{found} of 12 and {len(chosen) - found} others, {peak:.2f} GB", seconds


def friedman(seed: int) -> tuple[bool, str, float]:
    X, y = make_friedman1(500, 10, noise=1, random_state=seed)
    X = np.hstack([X, np.random.default_rng(seed).normal(size=(500, 20))])
    selector = GeneticSelector(RandomForestRegressor(50), cv=ShuffleSplit(3, test_size=0.25, random_state=seed))
    chosen, seconds = timed(selector, X, y, seed)
    return chosen == set(range(5)), str(sorted(chosen)), seconds


def copies(seed: int) -> tuple[bool, str, float]:
    """The seed is the search's; the data is the example's."""
    settings = {"n_informative": 4, "n_redundant": 1, "n_repeated": 2, "random_state": 1}
    X, y = make_classification(1000, 15, **settings)
    related = {tuple(sorted(column)) for column in make_classification(1000, 15, shuffle=False, **settings)[0].T[:7]}
    chosen, seconds = timed(GeneticSelector(LogisticRegression(), scoring="f1", cv=5, pooled=True), X, y, seed)
    kept = {tuple(sorted(X[:, i])) for i in chosen}
    return kept <= related and len(kept) == len(chosen), str(sorted(chosen)), seconds


PROBLEMS = {
    "wide": (wide, 10),
    "wide-30s": (lambda seed: wide(seed, max_time_mins=0.5), 1),
    "friedman": (friedman, 10),
    "copies": (copies, 10),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for name in parser.parse_args().problems:
        problem, n_seeds = PROBLEMS[name]
        right, details, seconds = zip(*map(problem, range(n_seeds)), strict=True)
        print(
            f"{name}: right for {sum(right)} of {n_seeds} seeds, in at most {max(seconds):.1f} s: {details}", flush=True
        )
