"""The TPOT example's accuracy with a 12 s budget, over five splits of the digits."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from autopipe.tpot import TPOTClassifier

scores = []
for seed in range(5):
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), test_size=0.25, random_state=seed)
    model = TPOTClassifier(max_time_mins=0.2, config_dict="TPOT light", population_size=10, random_state=seed)
    scores.append(model.fit(X, y).score(X_test, y_test))
    print(f"{scores[-1]:.4f} {model.leaderboard_['pipeline'][0]}", flush=True)
print(f"Mean accuracy: {np.mean(scores):.4f}")
