import pickle

import numpy as np
import pandas as pd
import polars
import pytest
from helpers import assert_export_agrees, outcome_of
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from autopipe import AutoPipe, GeneticSelector, plots
from autopipe.feature_selection.selection import SELECTIONS
from autopipe.space.masks import CROSSOVERS

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 12)), columns=list("abcdefghijkl"))
Y = 3 * X["b"] - 2 * X["e"] + X["k"] + RNG.normal(0, 0.7, 200)
TRUE = ["b", "e", "k"]


def select(estimator=None, data=(X, Y), **settings):
    return GeneticSelector(Ridge() if estimator is None else estimator, **{"random_state": 0} | settings).fit(*data)


def test_the_defaults_find_the_true_columns_and_act_as_a_selector():
    selector = select()
    assert (
        selector.selected_columns_
        == list(selector.get_feature_names_out())
        == list(X.columns[selector.support_])
        == TRUE
    )
    assert selector.get_support(indices=True).tolist() == [1, 4, 10]
    np.testing.assert_array_equal(selector.transform(X[["k", "e", "b"]]), X[TRUE])
    np.testing.assert_allclose(selector.estimator_.coef_, [3, -2, 1], atol=0.2)
    np.testing.assert_allclose(selector.estimator_.predict(selector.transform(X)), selector.predict(X))
    scores = cross_val_score(Ridge(), X[TRUE], Y, cv=selector.cv_, scoring="neg_mean_squared_error")
    assert selector.best_score_ == pytest.approx(scores.mean())
    assert "did not improve" in selector.stop_reason_
    assert pickle.loads(pickle.dumps(selector)).export() == selector.export()
    with pytest.raises(ValueError, match=r"lacks columns that the model uses: \['e'\]"):
        selector.transform(X.drop(columns="e"))


def test_twelve_columns_are_found_among_five_thousand_however_long_it_looks():
    wide = np.random.default_rng(1).normal(size=(400, 5000))
    target = wide[:, :12] @ np.linspace(1, 2, 12) + np.random.default_rng(2).normal(size=400)
    assert select(data=(wide, target), generations=40).selected_columns_ == list(range(12))


def test_among_many_weak_columns_it_keeps_enough_to_serve_new_rows():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=1080)
    table, target = cause[:, None] + rng.normal(0, 4, (1080, 600)), cause + rng.normal(0, 0.3, 1080)
    selector = select(Ridge(1000), (table[:80], target[:80]))
    assert (
        selector.score(table[80:], target[80:])
        > Ridge(1000).fit(table[:80], target[:80]).score(table[80:], target[80:]) - 0.08
    )


def test_noise_and_copies_are_left_out_with_real_workers_and_for_any_n_jobs():
    data = make_classification(1000, 15, n_informative=4, n_redundant=1, n_repeated=2, random_state=1, shuffle=False)
    one, two = (select(LogisticRegression(), data, scoring="f1", pooled=True, cv=5, n_jobs=n) for n in (1, 2))
    assert max(one.selected_columns_) < 7
    assert np.linalg.matrix_rank(one.transform(data[0])) == one.n_features_
    assert outcome_of(one) == outcome_of(two)


@pytest.mark.parametrize("estimator", [None, "linear", "random_forest", Lasso(0.01)])
def test_a_raw_table_works_and_a_category_is_one_gene(inline, raw, estimator, tmp_path):
    table, target = raw
    selector = GeneticSelector(estimator, cv=3, generations=0, population_size=4, random_state=0).fit(table, target)
    assert selector.selected_columns_ == ["size", "colour", "price"]
    np.testing.assert_allclose(selector.estimator_.predict(selector.transform(table)), selector.predict(table))
    pd.testing.assert_frame_equal(
        selector.set_output(transform="pandas").transform(table), table[["size", "colour", "price"]]
    )
    if estimator is None:
        assert_export_agrees(selector, tmp_path, (table, target), table[["size", "colour", "price"]])


@pytest.mark.parametrize("columns", [(["size", "age"], ["colour"]), ([0, 1], slice(2, 3)), None])
def test_a_pipeline_that_does_its_own_encoding_gets_the_users_columns(inline, raw, columns, tmp_path):
    table, target = raw[0][["size", "age", "colour", "member"]].fillna({"colour": "none"}), raw[1]
    numbers, words = columns or (make_column_selector(dtype_include="number"), make_column_selector(pattern="colour"))
    encoding = make_column_transformer((SimpleImputer(), numbers), (OneHotEncoder(), words))
    selector = select(make_pipeline(encoding, Ridge()), (table, target))
    assert selector.selected_columns_ == ["size", "colour"]
    np.testing.assert_allclose(selector.estimator_.predict(selector.transform(table)), selector.predict(table))
    if columns == (["size", "age"], ["colour"]):
        assert_export_agrees(selector, tmp_path, (table, target), table)


def test_a_pipeline_is_narrowed_when_its_labels_need_coding(inline, raw):
    table = raw[0][["size", "age", "colour"]].fillna({"colour": "none"})
    labels = np.where(table["size"] > table["size"].median(), 1.5, 0.5)
    encoding = make_column_transformer((SimpleImputer(), ["size", "age"]), (OneHotEncoder(), ["colour"]))
    selector = select(make_pipeline(encoding, LogisticRegression(max_iter=1000)), (table, labels))
    assert selector.selected_columns_ == ["size"]
    assert set(selector.predict(table)) == {0.5, 1.5}


def test_a_pipeline_that_cannot_take_the_raw_table_gets_it_encoded(inline, raw):
    assert select(make_pipeline(StandardScaler(), Lasso(0.01)), raw).selected_columns_ == ["size", "colour", "price"]


def test_a_few_gaps_do_not_bar_a_column_from_a_pipeline(inline):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 3)))
    target, table.iloc[1500, 0] = table[0] + np.cos(np.arange(3000)), np.nan
    assert select(make_pipeline(StandardScaler(), Lasso(0.01)), (table, target)).selected_columns_ == [0]


def test_a_sparse_matrix_stays_sparse(inline):
    matrix = sparse.random(300, 400, density=0.2, random_state=0, format="csr")
    selector = select(Ridge(0.1), (matrix, matrix[:, [5, 70]] @ [4, -4] + RNG.normal(0, 0.2, 300)), cv=3)
    assert selector.selected_columns_ == [5, 70]
    assert (selector.transform(matrix) != matrix[:, [5, 70]]).nnz == 0
    np.testing.assert_allclose(selector.estimator_.predict(selector.transform(matrix)), selector.predict(matrix))


def test_other_containers_give_the_same_result():
    for table in (
        X.to_numpy(),
        X.to_numpy().tolist(),
        polars.from_pandas(X),
        X.convert_dtypes(dtype_backend="pyarrow"),
    ):
        assert select(data=(table, Y.to_numpy())).get_support(indices=True).tolist() == [1, 4, 10]
    assert select().set_output(transform="polars").transform(X).columns == TRUE


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("crossover", CROSSOVERS)
def test_the_textbook_algorithm_climbs_within_its_bounds(selection, crossover):
    settings = {"min_features": 2, "max_features": 5, "always_keep": ["a"], "population_size": 20, "generations": 8}
    selector = select(
        guided=False, selection=selection, crossover=crossover, cv=ShuffleSplit(2, random_state=0), **settings
    )
    history, board = selector.history_, selector.leaderboard_
    assert {"a", *TRUE} <= set(selector.selected_columns_)
    assert set(board["status"]) == {"ok"}
    assert board["n_features"].between(2, 5).all()
    assert board["mask"].str.startswith("a").all()
    assert history["generation"].tolist() == list(range(9))
    assert (history["gain"][1:] >= 0).all()
    assert history["mean"].iloc[-1] > history["mean"].iloc[0]
    assert selector.best_score_ == history["max"].iloc[-1] == board["optimistic_score"].max()
    assert selector.scores_by_size_.set_index("n_features")["score"].equals(
        board.groupby("n_features")["optimistic_score"].max().rename("score")
    )


@pytest.mark.parametrize("guided", [False, True])
def test_the_first_generation_has_its_own_sizes(guided):
    board = select(initial_size=(7, 9), generations=6, population_size=10, guided=guided).leaderboard_
    assert board["n_features"][board["generation"] == 0].between(7, 9).all()
    assert board["n_features"].min() < 7


def test_pruning_keeps_the_bounds_and_the_columns_that_must_stay():
    assert select(min_features=5).n_features_ == 5
    assert select(max_features=2).selected_columns_ == ["b", "e"]
    selector = select(data=(X.assign(row_id=range(200)), Y), always_keep=["row_id", 0], max_features=4)
    assert selector.selected_columns_ == ["a", "b", "e", "row_id"]
    assert selector.estimator_.predict(selector.transform(X.assign(row_id=0))).shape == (200,)


def test_each_way_to_stop():
    assert "no new" in select(data=(X[["a", "b"]], Y), guided=False, generations=10**9).stop_reason_
    assert len(select(generations=3).history_) == 4
    assert len(select(guided=False, early_stop=2, tol=1e9).history_) == 3
    assert select(data=(X[["a", "b"]], Y), max_time_mins=10).stop_reason_ == "no new masks were found"
    assert (
        select(max_time_mins=0.01, guided=False, crossover_rate=0, bit_flip_rate=0.5).stop_reason_
        == "the time budget was used"
    )


@pytest.mark.parametrize(
    ("model", "scoring", "cv"),
    [
        (LogisticRegression(), "f1", 4),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.2), "f1", 3),
        (LinearSVC(), "roc_auc", LeaveOneOut()),
    ],
)
def test_pooled_scores_are_those_of_the_out_of_fold_predictions(inline, model, scoring, cv):
    table, labels = X.iloc[:40, :5], Y[:40] > 1
    selector = select(model, (table, labels), scoring=scoring, cv=cv, pooled=True, generations=0, population_size=2)
    method, metric = ("predict", f1_score) if scoring == "f1" else ("decision_function", roc_auc_score)
    answers = cross_val_predict(model, selector.transform(table), labels, cv=selector.cv_, method=method)
    assert selector.best_score_ == pytest.approx(metric(labels, answers))


def test_a_scorer_that_looks_inside_the_model_and_groups(inline):
    def sparing(model, X, y):
        return model.score(X, y) - 0.1 * len(model[-1].coef_)

    groups = np.arange(200) // 10
    selector = select(data=(X, Y, None, groups), scoring=sparing, cv=GroupKFold(3))
    assert selector.selected_columns_ == ["b", "e"]
    assert all(not set(groups[train]) & set(groups[test]) for train, test in selector.cv_)


def test_it_works_inside_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(GeneticSelector(Ridge(), random_state=0), Ridge())
    search = GridSearchCV(pipeline, {"geneticselector__max_features": [1, 4]}, cv=2).fit(X, Y)
    assert search.best_estimator_[0].selected_columns_ == TRUE
    assert clone(search.best_estimator_[0]).estimator.alpha == 1


def test_a_mask_that_hangs_costs_only_itself():
    class HangsOnMany(Lasso):
        def fit(self, X, y):
            while X.shape[1] == 7:
                pass
            return super().fit(X, y)

    selector = select(
        HangsOnMany(0.01),
        guided=False,
        initial_size=(6, 7),
        population_size=4,
        generations=0,
        max_eval_time_mins=0.01,
        n_jobs=1,
    )
    assert selector.leaderboard_.groupby("n_features")["status"].unique().map(list).to_dict() == {
        6: ["ok"],
        7: ["timed_out"],
    }


def test_the_plots_show_the_history_and_the_columns_as_text():
    selector = select(data=(X.rename(columns={"b": r"$\oops{$"}), Y), generations=3)
    figure = Figure()
    fitness, frequency = (
        plots.plot_fitness(selector, figure.add_subplot(121)),
        plots.plot_column_frequency(selector, figure.add_subplot(122)),
    )
    figure.draw_without_rendering()
    assert list(fitness.lines[0].get_ydata()) == selector.history_["max"].tolist()
    assert {label.get_text() for label in frequency.get_yticklabels()[:3]} == {r"$\oops{$", "e", "k"}


def test_autopipe_reports_its_masks_columns_by_name(inline):
    model = AutoPipe(
        template="ColumnMask-KNeighborsRegressor", generations=6, population_size=10, cv=2, random_state=0
    ).fit(X, Y)
    assert {"b", "e"} <= set(model.selected_columns_) < set(X.columns)
    np.testing.assert_array_equal(model.predict(X[model.selected_columns_]), model.predict(X))


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"min_features": 5, "max_features": 3}, ValueError, "min_features=5 is above max_features=3"),
        ({"min_features": 13}, ValueError, "only 12 usable columns"),
        ({"min_features": 0}, ValueError, "min_features must be"),
        ({"always_keep": ["a", "b"], "max_features": 1}, ValueError, "always_keep has 2 columns"),
        ({"always_keep": ["bb"]}, ValueError, "Did you mean 'b'"),
        ({"initial_size": (5, 6), "max_features": 4}, ValueError, "holds no size from 1 to 4"),
        ({"selection": "tournement"}, ValueError, "Did you mean 'tournament'"),
        ({"crossover": "two-point"}, ValueError, "Did you mean 'two_point'"),
        ({"elitism": 12, "population_size": 12}, ValueError, "elitism must be a whole number from 0 to 11"),
        ({"estimator": "forest"}, ValueError, "Did you mean 'random_forest'"),
        ({"estimator": StandardScaler()}, TypeError, "classifier or regressor"),
        ({"estimator": Ridge}, TypeError, "an instance"),
        ({"estimator": PoissonRegressor()}, ValueError, "cannot fit this data: .*out of the valid range"),
        ({"estimator": Ridge(-1)}, ValueError, "cannot fit this data: .*'alpha' parameter"),
        ({"estimator": LogisticRegression()}, ValueError, "too many to be classes"),
        ({"estimator": LinearSVC(), "scoring": "neg_log_loss", "data": (X, Y > 0)}, ValueError, "needs predict_proba"),
        ({"estimator": KNeighborsRegressor(), "data": (X, Y, np.ones(200))}, ValueError, "cannot take it"),
    ],
)
def test_bad_input_is_refused_with_the_cause(inline, settings, error, message):
    with pytest.raises(error, match=message):
        select(**settings)
