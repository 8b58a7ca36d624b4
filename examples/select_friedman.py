"""Five of these 30 columns make the target. Find them with a forest, by roulette selection and uniform crossover."""

import argparse

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import ShuffleSplit

from autopipe import GeneticSelector

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--small", action="store_true", help="fewer masks and trees")
small = parser.parse_args().small

X, y = make_friedman1(500, 10, noise=1, random_state=0)
rng = np.random.default_rng(0)
table = pd.DataFrame(np.hstack([X, rng.normal(size=(500, 20))])).add_prefix("x")
table = table[rng.permutation(table.columns)]

selector = GeneticSelector(
    RandomForestRegressor(15 if small else 50),
    cv=ShuffleSplit(3, test_size=0.25, random_state=0),
    selection="roulette",
    crossover="uniform",
    elitism=2,
    population_size=8 if small else 30,
    generations=30,
    early_stop=2 if small else 4,
    tol=0.01,
    random_state=0,
).fit(table, y)

print(selector.history_.drop(columns="best_mask").round(3).to_string(index=False))
print("Chosen:", sorted(selector.selected_columns_))
print(f"Score: {selector.best_score_:.3g} (optimistic; baseline: {selector.constant_score_:.3g})")
