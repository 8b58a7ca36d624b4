"""Copies of a row stay on one side of every split, and rows that repeat by nature are left alone."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_export_agrees, problem_of
from scipy import sparse
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.preprocessing import StandardScaler

from autopipe.steps.copies import find_copies

RNG = np.random.default_rng(0)
ORIGINAL = RNG.permutation(np.r_[np.arange(300), RNG.choice(np.arange(0, 300, 6), 200)])  # the positives oversampled
X = pd.DataFrame(RNG.normal(size=(300, 5)), columns=list("abcde")).iloc[ORIGINAL].reset_index(drop=True)
Y = ORIGINAL % 6 == 0


@pytest.mark.filterwarnings("ignore:cv puts copies")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cv": 4},
        {"cv": KFold(3, shuffle=True, random_state=0)},
        {"cv": TimeSeriesSplit(3)},
        {"time_column": "a"},
        {"groups": np.arange(500) // 2},
        {"groups": np.arange(500) % 4},
        {"preprocessor": StandardScaler()},
        {"X": X.assign(row_id=np.arange(500), key=[f"{n:x}" for n in RNG.integers(2**60, size=500)])},
        {"X": X.assign(position=np.arange(500))},
        {"X": X.assign(key=np.arange(500)), "preprocessor": StandardScaler()},
        {"X": sparse.csr_matrix(X)},
        {"X": pd.DataFrame({"review": [f"thing {i} was word{i**2 % 97} and fine" for i in ORIGINAL]})},
        {"y": np.sin(ORIGINAL)},
    ],
    ids=lambda settings: "".join(settings),
)
def test_no_split_parts_a_row_from_its_copy(settings):
    problem = problem_of(**{"X": X, "y": Y, "holdout": 0.25} | settings)
    original = ORIGINAL if problem.order is None else ORIGINAL[problem.order]
    assert problem.copied_rows == 200
    for train, test in [*problem.folds, problem.holdout]:
        assert len(test) and not set(original[train]) & set(original[test])


def test_each_fold_gets_its_share_of_the_copied_class():
    assert [len(set(ORIGINAL[test][Y[test]])) for _, test in problem_of(X, Y, cv=5).folds] == [10] * 5


def test_the_holdout_of_oversampled_noise_is_at_chance_and_the_export_agrees(searcher, tmp_path):
    searcher.set_params(scoring="roc_auc", holdout=0.4).fit(X, Y)
    assert 0.25 < searcher.holdout_score_ < 0.75
    assert_export_agrees(searcher, tmp_path, (X, Y), X)


@pytest.mark.parametrize("is_noisy", [False, True])
def test_a_narrow_table_is_left_alone(is_noisy):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (2000, 5)))
    table["same_as_first"] = table[0]
    assert find_copies(table, table[0] + table[1] + is_noisy * RNG.normal(size=2000) > 3) is None


def test_copies_are_found_in_a_wide_table():
    wide = np.random.default_rng(0).integers(0, 2, (40, 20_000))[np.arange(60) % 40]
    assert find_copies(wide, np.arange(60) % 2).tolist() == (np.arange(60) % 40).tolist()


def test_copies_are_found_however_many_there_are():
    assert len(set(find_copies(np.tile(X, (25, 1)), np.tile(Y, 25)))) == 300
