"""Choose columns for logistic regression by pooled F1, on data with noise, a redundant column and two copies."""

import argparse

from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from autopipe import GeneticSelector

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--small", action="store_true", help="fewer masks and generations")
small = parser.parse_args().small

X, y = make_classification(1000, 15, n_informative=4, n_redundant=1, n_repeated=2, random_state=1)

selector = GeneticSelector(
    LogisticRegression(),
    scoring="f1",
    cv=5,
    pooled=True,
    selection="tournament",
    tournament_size=3,
    crossover="two_point",
    crossover_rate=0.5,
    mutation_rate=0.2,
    bit_flip_rate=0.1,
    population_size=20 if small else 100,
    generations=3 if small else 10,
    random_state=0,
).fit(X, y)

print(selector.scores_by_size_.to_string(index=False))
print("Chosen:", selector.selected_columns_)
print(f"F1: {selector.best_score_:.3f} (optimistic; baseline: {selector.constant_score_:.3f})")

# Unshuffled, the same data has its seven related columns first.
ordered, _ = make_classification(1000, 15, n_informative=4, n_redundant=1, n_repeated=2, random_state=1, shuffle=False)
related = {tuple(sorted(column)) for column in ordered.T[:7]}
kept = [tuple(sorted(column)) for column in selector.transform(X).T]
print("Noise columns kept:", sum(column not in related for column in kept))
print("Copies kept:", len(kept) - len(set(kept)))
