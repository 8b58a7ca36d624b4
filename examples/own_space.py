"""Search your own operators in a fixed shape, then score an edited winner on the same folds."""

import argparse

from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score

from autopipe import AutoPipeClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, default=20)
seconds = parser.parse_args().seconds

config = {
    "sklearn.feature_selection.SelectKBest": {"k": range(2, 13)},
    "sklearn.linear_model.RidgeClassifier": {"alpha": {"log": [0.01, 100.0]}},
    "sklearn.neighbors.KNeighborsClassifier": {"n_neighbors": [3, 5, 9, 15]},
}
X, y = load_wine(return_X_y=True, as_frame=True)
model = AutoPipeClassifier(
    config_dict=config, template="Selector-Classifier", scoring="accuracy", max_time_mins=seconds / 60, random_state=0
).fit(X, y)
print(model.leaderboard_["pipeline"][0])
print(f"Search accuracy: {model.optimistic_score_:.3f} (optimistic; baseline: {model.constant_score_:.3f})")

edited = clone(model.fitted_pipeline_).set_params(select_kbest__k=3)
print(f"With three columns: {cross_val_score(edited, X, y, cv=model.cv_).mean():.3f}")
