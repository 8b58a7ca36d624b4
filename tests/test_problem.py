import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import problem_of
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import KFold, LeaveOneGroupOut, TimeSeriesSplit

ROWS = 60
X = np.random.default_rng(0).normal(size=(ROWS, 3))
LABELS = np.array(["no", "yes"] * (ROWS // 2))
DAYS = pd.Series(pd.date_range("2024-01-05", periods=ROWS))


def read(column):
    problem = problem_of(pd.DataFrame({"x": X[:, 0], "column": column}), LABELS)
    return problem.kinds["column"], problem.X.get("column")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": LABELS[1:]}, "X has 60 rows, but y has 59"),
        ({"y": [None, None, *LABELS[2:]]}, "y has 2 missing"),
        ({"y": [np.inf, *X[1:, 0]]}, "y has 1 missing"),
        ({"y": ["a"] * ROWS}, "only one class, 'a'"),
        ({"y": X[:, :2]}, "Only AutoPipe takes several"),
        ({"y": ["a", 1] * 30}, "mixes labels"),
        ({"y": X[:, 0], "task": "classification"}, "too many to be classes"),
        ({"task": "regression"}, "Regression needs numbers"),
        ({"task": "clasification"}, "Did you mean 'classification'"),
        ({"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        ({"scoring": "r2"}, "'r2' cannot score this classification"),
        ({"scoring": f1_score}, "make_scorer"),
        ({"y": X[:, 0], "scoring": "accuracy"}, "'accuracy' cannot score this regression"),
        ({"y": X[:, 0], "scoring": "neg_log_loss"}, "cannot score this regression"),
        ({"y": list("abc") * 20, "scoring": "roc_auc"}, "multi_class"),
        ({"y": list("abc") * 20, "scoring": "f1"}, "'f1' cannot score this classification target: ValueError"),
        ({"scoring": lambda model, X, y: 1 / 0}, "ZeroDivisionError"),
        ({"sample_weight": -np.ones(ROWS)}, "none negative"),
        ({"sample_weight": np.ones(3)}, "sample_weight has 3"),
        ({"groups": np.zeros(ROWS)}, "single value"),
        ({"cv": 1}, "between 2 and"),
        ({"cv": iter([])}, "no splits"),
        ({"cv": [([0, 1], [99])]}, "cannot split"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "validates on 1 of its own training rows"),
        ({"X": pd.DataFrame({"cost": [f"{i + 1},200" for i in range(ROWS)]})}, "'1,200', and nothing in the table"),
        ({"X": pd.DataFrame({"dose": ["<5", *X[1:, 0].round(3).astype(str)]})}, "holds numbers, but also '<5'"),
        ({"X": X[:, 0]}, "Reshape"),
        ({"X": np.ones((ROWS, 2))}, "no column to learn from"),
        ({"X": pd.DataFrame(X, columns=list("aab"))}, r"more than one column named \['a'\]"),
        ({"X": pd.DataFrame(X), "y": pd.Series(LABELS)[::-1]}, "another order"),
        ({"X": pd.DataFrame({"day": ["01/02/2024", "03/04/2024"] * 30})}, "read as both"),
        ({"X": pd.DataFrame({"size": X[:, 0]}), "column_kinds": {"sise": "number"}}, "Did you mean 'size'"),
    ],
)
def test_bad_input_is_refused_with_the_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        problem_of(**{"X": X, "y": LABELS} | arguments)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (LABELS, "classification"),
        (LABELS == "yes", "classification"),
        ([3.0, 70.0, 500.0] * 20, "classification"),
        (pd.Series([1, 2] * 30, dtype="category"), "classification"),
        (np.arange(ROWS) % 30, "regression"),
        ([0.5, 1.5, 2.5] * 20, "regression"),
    ],
)
def test_the_task_is_inferred(y, task):
    assert problem_of(X, y).profile.task == task


def test_a_columns_name_is_not_a_target():
    with pytest.raises(TypeError, match=r"Pass table\['price'\]"):
        problem_of(X, "price")


def test_a_named_metric_settles_what_whole_numbers_are():
    assert problem_of(X, [1, 2, 3] * 20, scoring="r2").profile.task == "regression"
    assert problem_of(X, np.arange(ROWS) % 20, scoring="accuracy").profile.task == "classification"


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_gets_the_groups_as_given_and_parting_them_is_reported():
    years = np.array([2025, 2023, 2024] * 20)
    [(_, test), *_] = problem_of(X, LABELS, groups=years, cv=LeaveOneGroupOut()).folds
    assert set(years[test]) == {2023}
    with pytest.warns(UserWarning, match="one group on both sides"):
        problem_of(X, LABELS, groups=years, cv=TimeSeriesSplit(2))


def test_stored_outputs_never_answer_for_other_rows():
    problem = problem_of(X, LABELS, cv=3, scoring=lambda model, X, y: (model.predict(X[::-1]) == y[::-1]).mean())
    with pytest.raises(LookupError):
        problem.score_rows(np.full((20, 2), 0.5), problem.folds[0][1])


def test_the_kinds_that_were_found_can_be_passed_back(raw):
    kinds = problem_of(*raw).kinds
    assert problem_of(*raw, column_kinds=kinds).kinds == kinds


def test_each_column_gets_its_kind(raw):
    kinds = "number number category category number date number text constant identifier"
    assert problem_of(*raw).kinds == dict(zip(raw[0], kinds.split(), strict=True))


def test_column_kinds_can_be_overridden(raw):
    table = problem_of(*raw, column_kinds={"age": "category", "size": "ignore", "row_id": "number"}).X
    assert table["age"].dtype == "category"
    assert "size" not in table
    assert table["row_id"].tolist() == list(range(len(table)))


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]
)
def test_dates_read_the_same_in_any_spelling(spelling):
    kind, column = read(DAYS.dt.strftime(spelling))
    assert (kind, column.tolist()) == ("date", DAYS.tolist())


@pytest.mark.parametrize("days", [DAYS.dt.date, DAYS.dt.tz_localize("Asia/Tokyo")])
def test_date_objects_and_zones_are_read(days):
    assert read(days)[1].tolist() == DAYS.tolist()


def test_numbers_stored_as_text_are_numbers_but_codes_are_not():
    kind, column = read([" 1.5", "n/a", "2e3"] * 20)
    assert kind == "number"
    np.testing.assert_array_equal(column[:3], [1.5, np.nan, 2000])
    assert read(["007", "012"] * 30)[0] == "category"
    assert read(["1", "2", "few", "many"] * 15)[0] == "category"


def test_every_container_reads_the_same(raw):
    table, y = raw[0].drop(columns="row_id"), raw[1]
    expected = problem_of(table, y).X
    variants = [table.convert_dtypes(), table.convert_dtypes(dtype_backend="pyarrow"), pl.from_pandas(table)]
    for variant in [*variants, table.astype({"colour": "category"}), table.to_numpy(), table.to_numpy().tolist()]:
        pd.testing.assert_frame_equal(problem_of(variant, y).X.set_axis(expected.columns, axis=1), expected)


def test_the_problem_keeps_its_own_copy():
    table, y = X.copy(), X[:, 0].copy()
    problem = problem_of(table, y)
    table[:] = y[:] = 0
    np.testing.assert_array_equal(problem.X, X)
    np.testing.assert_array_equal(problem.y, X[:, 0])


@pytest.mark.parametrize("cv", [None, 3])
def test_groups_stay_on_one_side_of_every_fold(cv):
    groups = np.array([f"patient {i // 5}" for i in range(ROWS)])
    for train, test in problem_of(X, LABELS, groups=groups, cv=cv).folds:
        assert not set(groups[train]) & set(groups[test])


def test_a_generator_of_splits_is_read_once_and_time_order_is_noticed():
    assert len(problem_of(X, LABELS, cv=KFold(4).split(X)).folds) == 4
    assert "ordered" in problem_of(X, LABELS, cv=TimeSeriesSplit(3)).profile.meta_features
    assert "ordered" not in problem_of(X, LABELS, cv=3).profile.meta_features


def test_a_class_with_one_row_always_trains():
    with pytest.warns(UserWarning, match=r"\['rare'\] have only one or two rows"):
        problem = problem_of(X, ["rare", *LABELS[1:]])
    assert all(0 in train for train, _ in problem.folds)


def test_a_large_table_gets_one_holdout():
    table = np.random.default_rng(0).normal(size=(120_000, 2))
    [(train, test)] = problem_of(table, table[:, 0]).folds
    assert (len(train), len(test)) == (110_000, 10_000)


def test_scores_match_scikit_learn():
    weights, probabilities = np.linspace(1, 3, ROWS), np.random.default_rng(0).dirichlet([1, 1], 20)
    by_loss, by_f1 = (problem_of(X, LABELS, weights, cv=3, scoring=scoring) for scoring in (None, "f1"))
    test = by_loss.folds[0][1]
    y, predicted = LABELS[test], np.where(probabilities[:, 1] > 0.5, "yes", "no")
    assert by_loss.score_rows(probabilities, test) == pytest.approx(
        -log_loss(y, probabilities, sample_weight=weights[test])
    )
    assert by_f1.score_rows(probabilities, test) == pytest.approx(
        f1_score(y, predicted, pos_label="yes", sample_weight=weights[test])
    )
    assert problem_of(X, LABELS, cv=3).baseline_score == pytest.approx(np.log(0.5))


def test_a_fold_whose_training_rows_weigh_nothing_is_left_out():
    weights = np.arange(60) >= 20
    assert [len(train) for train, _ in problem_of(X, LABELS, weights, cv=TimeSeriesSplit(3)).folds] == [30, 45]
    with pytest.raises(ValueError, match="zero for all the training rows"):
        problem_of(X, LABELS, np.arange(60) >= 50, cv=TimeSeriesSplit(3))
