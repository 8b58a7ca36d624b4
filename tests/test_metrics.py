"""Every scorer means what it means in scikit-learn, and works with the ensemble, the baseline and the holdout."""

import numpy as np
import pytest
from helpers import assert_export_agrees, problem_of
from sklearn import metrics
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import cross_val_score

from autopipe import AutoPipe

pytestmark = pytest.mark.usefixtures("inline")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 3))
NOISY = X[:, 0] + RNG.normal(size=150)
QUICK = {"generations": 0, "population_size": 6, "cv": 3, "config_dict": "light", "random_state": 0}


def test_an_interval_holds_a_score_above_one():
    search = AutoPipe(scoring="mutual_info_score", holdout=0.2, include=["GaussianNB"], **QUICK)
    low, high = search.fit(*load_digits(return_X_y=True)).holdout_interval_
    assert 1 < low < search.holdout_score_ < high
