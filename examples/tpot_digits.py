"""A TPOT script in which only the import has changed."""

import argparse

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from autopipe.tpot import TPOTClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, default=120)
minutes = parser.parse_args().seconds / 60

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), test_size=0.25, random_state=0)

tpot = TPOTClassifier(
    verbosity=2,
    max_time_mins=minutes,
    config_dict="TPOT light",
    population_size=10,
    mutation_rate=0.9,
    crossover_rate=0.1,
)
tpot.fit(X_train, y_train)
print(f"Test accuracy: {tpot.score(X_test, y_test):.3f}")
tpot.export("tpot_digits_pipeline.py")
