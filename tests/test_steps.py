import time

import numpy as np
import pandas as pd
import pytest
from helpers import problem_of
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_iris, make_blobs, make_friedman1
from sklearn.decomposition import NMF
from sklearn.ensemble import BaggingRegressor, StackingRegressor, VotingRegressor
from sklearn.feature_selection import RFE, RFECV, SequentialFeatureSelector
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LarsCV, LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC

from autopipe import steps
from autopipe.steps.base import fit_rows, takes_weights
from autopipe.steps.sampling import sample_rows
from autopipe.steps.splitting import inner_splits

X, Y = make_friedman1(600, 10, noise=0.3, random_state=0)
X, Y = (X - 0.5) * 3.5, (Y - Y.mean()) / Y.std()


def held_out_r2(model):
    return model.fit(X[:400], Y[:400]).score(X[400:], Y[400:])


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 7)), min_size=6, max_size=60), st.booleans(), st.booleans())
def test_inner_splits_honour_groups_and_keep_every_class(rows, grouped, ordered):
    y, groups = np.transpose([*rows, (0, 8)])
    for train, test in inner_splits(y, groups if grouped else None, 3, ordered=ordered, classify=True):
        assert set(y[train]) == set(y)
        assert not set(train) & set(test)
        assert ordered or not (grouped and set(groups[train]) & set(groups[test]))


def test_ordered_splits_and_samples_respect_time():
    splits = list(inner_splits(Y, None, 4, ordered=True, classify=False))
    assert all(train.max() < test.min() for train, test in splits)
    assert splits[0][1][-1] == len(Y) - 1
    assert sample_rows(Y, 3, ordered=True, classify=False).tolist() == [597, 598, 599]


def test_ordered_splits_part_groups_unless_they_last_through_time():
    visits, shops = np.arange(600) // 7, np.arange(600) % 7
    train, test = next(inner_splits(Y, visits, 4, ordered=True, classify=False))
    assert not set(visits[train]) & set(visits[test])
    train, test = next(inner_splits(Y, shops, 4, ordered=True, classify=False))
    assert (train.max(), test.min(), len(test)) == (479, 480, 120)


def test_a_sample_holds_every_class():
    y = np.array([0] * 999 + [1])
    assert set(y[sample_rows(y, 10, ordered=False, classify=True)]) == {0, 1}


def test_stacked_predictions_and_target_means_do_not_leak_through_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), 5)
    y = rng.normal(size=200)[groups]
    position, name = groups[:, None] + 0.0, pd.DataFrame({"name": pd.Categorical(groups.astype(str))})
    for step, table in [(steps.Stacked(KNeighborsRegressor(1)), position), (steps.TableEncoder(), name)]:
        assert np.corrcoef(step.fit_transform(table, y)[:, 0], y)[0, 1] > 0.9
        assert abs(np.cov(step.fit_transform(table, y, groups=groups)[:, 0], y)[0, 1]) < 0.2


@pytest.mark.parametrize("numbers", ["raw", "standard", "normal", "unit"])
@pytest.mark.parametrize("categories", ["one_hot", "codes", "target"])
def test_a_rows_encoding_is_finite_and_independent_of_its_batch(raw, numbers, categories):
    table, y = raw[0].drop(columns="note"), raw[1]
    problem = problem_of(table, y)
    encoder = steps.TableEncoder(numbers, categories, knots=3).fit(problem.X, y)
    new = table.head(4).assign(age=[np.nan, np.inf, 1e300, 30], colour=["mauve", None, "red", 7], joined=None)
    together = encoder.transform(problem.reader.transform(new))
    alone = [encoder.transform(problem.reader.transform(new[i : i + 1]))[0] for i in range(4)]
    assert np.isfinite(together).all()
    np.testing.assert_array_equal(together, alone)
    assert numbers != "unit" or together.min() >= 0


def test_a_missing_value_first_seen_in_predict_becomes_the_median():
    table = pd.DataFrame({"whole": [1.0, 2.0, 9.0], "partial": [1.0, np.nan, 3.0]})
    encoder = steps.TableEncoder("raw", keep_missing=True).fit(table, [0, 1, 0])
    np.testing.assert_array_equal(encoder.transform(table.head(1) * np.nan), [[2, np.nan]])


def test_a_date_gives_its_weekday_and_place_in_the_year():
    table = pd.DataFrame({"day": pd.to_datetime(["2024-02-03 06:00", "1970-01-02 00:00"])})
    assert steps.TableEncoder("raw").fit_transform(table, [0, 1]).tolist() == [[19756.25, 5, 34, 3, 6], [1, 4, 2, 2, 0]]


def test_the_reader_matches_by_name_and_refuses_what_it_cannot_read(raw):
    table, problem = raw[0], problem_of(*raw)
    shuffled = table.iloc[:, ::-1].drop(columns="country").assign(extra=1)
    pd.testing.assert_frame_equal(problem.reader.transform(shuffled), problem.X)
    with pytest.raises(ValueError, match=r"lacks columns that the model uses: \['age'\]"):
        problem.reader.transform(table.drop(columns="age"))
    with pytest.raises(ValueError, match="'price' holds '1,5', which is not a number"):
        problem.reader.transform(table.assign(price="1,5"))
    with pytest.raises(ValueError, match="'joined' holds '12/31/2023', which is not a date"):
        problem.reader.transform(table.assign(joined="12/31/2023"))


def test_iso_dates_and_date_objects_are_read_whatever_the_format_in_fit(raw):
    problem, table = problem_of(*raw), raw[0].head(3)
    days = problem.X["joined"].head(3)
    for column in (days, days.dt.date, days.dt.strftime("%Y-%m-%d")):
        assert problem.reader.transform(table.assign(joined=column))["joined"].tolist() == days.tolist()


def test_a_code_is_the_same_category_as_integer_float_or_text():
    reader = steps.ReadTable(categories=["shop"]).fit(pd.DataFrame({"shop": [7]}))
    assert [reader.transform(pd.DataFrame({"shop": [value]}))["shop"][0] for value in (7, 7.0, " 7")] == ["7"] * 3


def test_kernel_ridge_matches_scikit_learn_with_weights():
    weights = np.linspace(0.5, 2, 100)
    ours = steps.KernelRegressor("rbf", 1.3, 0.2).fit(X[:100], Y[:100], weights)
    theirs = KernelRidge(0.2, kernel="rbf", gamma=(1.3 / ours.spread_) ** 2)
    theirs.fit(X[:100], Y[:100] - ours.intercept_, weights)
    np.testing.assert_allclose(ours.predict(X[100:]), theirs.predict(X[100:]) + ours.intercept_, atol=1e-8)


def test_leave_one_out_matches_refitting():
    ours = steps.KernelRegressor("rbf", 1.3, 0.2, leave_one_out=True).fit(X[:40], Y[:40])
    theirs = KernelRidge(0.2, kernel="rbf", gamma=(1.3 / ours.spread_) ** 2)
    expected = cross_val_predict(theirs, X[:40], Y[:40] - ours.intercept_, cv=LeaveOneOut()) + ours.intercept_
    np.testing.assert_allclose(ours.leave_one_out_, expected, atol=1e-8)


def test_nystroem_is_nearly_exact_for_a_smooth_kernel():
    weights = np.linspace(0.5, 2, 600)
    exact, approximate = (
        steps.KernelRegressor(gamma=0.5, n_centres=n).fit(X, Y, weights).predict(X) for n in (600, 239)
    )
    np.testing.assert_allclose(approximate, exact, atol=0.05)


def test_learned_weights_favour_the_columns_that_matter():
    stretch = steps.KernelMetric(rounds=3).fit(X, Y).map_
    assert stretch[:5].min() > 3 * stretch[5:].max()
    assert steps.ImportanceWeights(keep=0.93).fit(X, Y).columns_.tolist() == [0, 1, 2, 3, 4]


def test_arithmetic_features_find_a_ratio():
    positive = np.abs(X) + 1
    step = steps.ArithmeticFeatures(n_features=1, n_columns=3).fit(positive, positive[:, 2] / positive[:, 5])
    assert step.formulas_ in ([(2, "/", 5)], [(5, "/", 2)])


def test_the_network_learns_what_a_line_cannot():
    assert held_out_r2(LinearRegression()) < 0.8
    assert held_out_r2(steps.NetworkRegressor(dropout=0.05, random_state=0)) > 0.93


@pytest.mark.parametrize(
    "model",
    [
        steps.NetworkRegressor(width=16, random_state=0),
        steps.EarlyStopped(LGBMRegressor(n_estimators=5000, learning_rate=0.01, verbose=-1, n_jobs=1)),
    ],
)
def test_a_fit_that_the_clock_stopped_can_be_repeated_exactly(model):
    model.set_params(deadline=time.monotonic() + 0.02).fit(X, Y)
    np.testing.assert_array_equal(model.with_rounds(model.rounds_, stop=True).fit(X, Y).predict(X), model.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        steps.Calibrated(SVC()),
        steps.Calibrated(steps.KernelRegressor(leave_one_out=True)),
        steps.NetworkClassifier(random_state=0),
        steps.EarlyStopped(LGBMClassifier(verbose=-1, min_child_samples=3, n_jobs=1)),
    ],
)
def test_classifiers_give_good_probabilities_and_the_labels_back(model):
    flowers, codes = load_iris(return_X_y=True)
    names = np.array(["setosa", "versicolor", "virginica"])[codes]
    model.fit(flowers[::2], names[::2])
    assert (model.predict(flowers[1::2]) == names[1::2]).mean() > 0.9
    assert log_loss(names[1::2], model.predict_proba(flowers[1::2])) < 0.3


def test_a_log_target_is_undone_and_kept_in_bounds():
    x = np.linspace(0, 3, 50)[:, None]
    model = steps.ScaledTarget(LinearRegression(), "log").fit(x, np.exp(x[:, 0]))
    np.testing.assert_allclose(model.predict(x), np.exp(x[:, 0]))
    assert model.predict([[1e4]])[0] < 30


def test_a_booster_capped_at_its_best_round_is_the_same_even_if_some_rounds_found_no_split():
    rng = np.random.default_rng(0)
    settings = {"subsample": 0.4, "subsample_freq": 1, "min_child_samples": 8, "n_estimators": 2000, "verbose": -1}
    for _ in range(5):
        table, noise = rng.normal(size=(44, 2)), rng.normal(size=44)
        first = steps.EarlyStopped(LGBMRegressor(n_jobs=1, **settings)).fit(table, table[:, 0] + noise / 3)
        capped = first.with_rounds(first.rounds_, stop=True).fit(table, table[:, 0] + noise / 3)
        np.testing.assert_array_equal(capped.predict(table), first.predict(table))


def reviews(rows, seed):
    rng = np.random.default_rng(seed)
    words = rng.integers(300, size=(rows, 10))
    return pd.Series([" ".join(f"word{i}" for i in row) for row in words]), (words < 100).sum(axis=1)


def test_the_text_encoder_scores_words_and_the_training_rows_do_not_see_their_own_target():
    (texts, tone), (new_texts, new_tone) = reviews(1000, 0), reviews(300, 1)
    assert np.corrcoef(steps.TextEncoder().fit(texts, tone).transform(new_texts)[:, 0], new_tone)[0, 1] > 0.9
    groups = np.arange(1000) % 200
    noise = np.random.default_rng(0).normal(size=200)[groups]
    assert (
        abs(np.corrcoef(steps.TextEncoder().fit_transform(texts[groups], noise, None, groups)[:, 0], noise)[0, 1]) < 0.2
    )


@pytest.mark.parametrize("texts", [[""] * 6, list("abcdef"), ["one word", "two", "", "three", "four", "five"]])
def test_the_text_encoder_takes_texts_with_hardly_a_word(texts):
    encoder = steps.TextEncoder(classify=True)
    encoded = encoder.fit_transform(pd.Series(texts), [0, 1, 2] * 2)
    assert np.isfinite(encoded).all()
    assert encoder.transform(pd.Series(["new words"])).shape == (1, encoded.shape[1])


def test_early_stopping_follows_a_rising_metric_and_class_weights():
    labels = np.where(Y > 1, "rare", "usual")

    def fitted(**params):
        return steps.EarlyStopped(LGBMClassifier(n_estimators=500, verbose=-1, n_jobs=1, **params)).fit(X, labels)

    assert fitted(metric="auc").rounds_ > 5
    weights = {"rare": 9, "usual": 1}
    by_rows = steps.EarlyStopped(fitted().estimator).fit(X, labels, pd.Series(labels).map(weights))
    np.testing.assert_allclose(fitted(class_weight=weights).predict_proba(X), by_rows.predict_proba(X))


@pytest.mark.parametrize(("rows", "columns"), [(26_280, 2), (400, 10_000)])
def test_scales_do_not_depend_on_a_repeating_order_of_rows(rows, columns):
    table = np.tile(np.arange(rows)[:, None] % 2, columns)
    assert np.abs(steps.TableEncoder().fit_transform(table, table[:, 0])).max() == pytest.approx(1, abs=0.2)


def test_inner_splits_of_groups_do_not_follow_a_repeating_order_of_rows():
    _, test = next(inner_splits(np.zeros(800), np.arange(800), 8, ordered=False, classify=False))
    assert set(test % 4) == {0, 1, 2, 3}


class KeywordMean(RegressorMixin, BaseEstimator):
    def fit(self, X, y, **fit_params):
        self.mean_ = np.average(y, weights=fit_params.get("sample_weight"))
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


SCALED_RIDGE = make_pipeline(MinMaxScaler(), Ridge())


@pytest.mark.parametrize(
    "model",
    [
        KeywordMean(),
        SCALED_RIDGE,
        make_pipeline(MinMaxScaler(), TransformedTargetRegressor()),
        BaggingRegressor(KNeighborsRegressor(), max_samples=600, random_state=0),
        VotingRegressor([("a", Ridge()), ("b", KeywordMean()), ("c", "drop")]),
        StackingRegressor([("a", Ridge())]),
        TransformedTargetRegressor(Ridge(), transformer=MinMaxScaler()),
        TransformedTargetRegressor(SCALED_RIDGE),
        GridSearchCV(Ridge(), {"alpha": [1, 2]}),
        GridSearchCV(SCALED_RIDGE, {"ridge__alpha": [1, 2]}),
        RFE(Ridge()),
        steps.ScaledTarget(SCALED_RIDGE),
    ],
    ids=lambda model: type(model).__name__,
)
def test_weights_change_the_fit_of_a_model_that_takes_them(model):
    is_high = np.arange(len(Y)) % 2
    assert takes_weights(model)
    assert fit_rows(clone(model), X, is_high).predict(X).mean() == pytest.approx(0.5, abs=0.05)
    assert fit_rows(clone(model), X, is_high, 1 + 8 * is_high).predict(X).mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(LogisticRegression()),
        FixedThresholdClassifier(LogisticRegression()),
        RFECV(Ridge()),
        SequentialFeatureSelector(Ridge(), n_features_to_select=1),
        LarsCV(),
        make_column_transformer((StandardScaler(), [0])),
        make_pipeline(NMF(1, tol=0.1), "passthrough"),
        make_pipeline(StandardScaler(), KNeighborsRegressor()),
        TransformedTargetRegressor(KNeighborsRegressor()),
        GridSearchCV(TransformedTargetRegressor(KNeighborsRegressor()), {}),
        VotingRegressor([("a", Ridge()), ("b", KNeighborsRegressor())]),
        VotingRegressor([("a", SCALED_RIDGE)]),
        StackingRegressor([("a", Ridge())], KNeighborsRegressor()),
        steps.ScaledTarget(KNeighborsRegressor()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_that_cannot_take_weights_is_fitted_without_them(model):
    assert not takes_weights(model)
    fit_rows(clone(model), np.abs(X), (Y > 0).astype(int), np.linspace(0.5, 2, len(Y)))


def test_calibration_hands_groups_to_its_model():
    groups = np.repeat(np.arange(200), 3)
    labels = np.random.default_rng(0).integers(2, size=200)[groups]
    model = steps.Calibrated(make_pipeline(steps.Stacked(KNeighborsRegressor(1)), SVC()))
    calibrated = model.fit(groups[:, None], labels, groups=groups).estimator_
    alone = fit_rows(clone(model.estimator), groups[:, None], labels, groups=groups)
    np.testing.assert_array_equal(calibrated[-1].dual_coef_, alone[-1].dual_coef_)


def test_a_booster_stops_soon_on_classes_that_separate():
    booster = LGBMClassifier(n_estimators=5000, min_child_samples=3, reg_lambda=1.0, n_jobs=1, verbose=-1)
    table = np.r_[-100:-20, 20:100].reshape(-1, 1)
    model = steps.EarlyStopped(booster).fit(table, table[:, 0] > 0)
    assert model.rounds_ < 100
    assert model.predict_proba([[50]])[0, 1] > 0.98


def test_calibration_survives_a_class_that_weighs_nothing():
    X, y = make_blobs(150, centers=[[0, 0], [8, 0], [0, 8]], random_state=0)
    model = steps.Calibrated(LinearSVC(random_state=0)).fit(X, y, sample_weight=y != 0)
    assert np.array_equal(model.predict(X[y != 0]), y[y != 0])
