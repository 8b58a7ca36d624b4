"""scikit-learn's own checks, on each public estimator and each step."""

import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from autopipe import AutoPipe, AutoPipeClassifier, AutoPipeRegressor, GeneticSelector, steps

TINY = {"generations": 0, "population_size": 1, "cv": 2, "random_state": 0}
LINEAR = {"config_dict": {Ridge: {}, LogisticRegression: {}}, **TINY}
SEARCHES = {"AutoPipe", "AutoPipeClassifier", "AutoPipeRegressor", "GeneticSelector"}
# Each reason, with its checks and the classes that it holds for.
EXEMPT = {
    "It splits or samples rows, or scales columns unweighted, so a weight of two is not the row twice.": (
        ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
        SEARCHES
        | {"ArithmeticFeatures", "Calibrated", "EarlyStopped", "ImportanceWeights", "KernelMetric", "KernelRegressor"}
        | {"NetworkClassifier", "NetworkRegressor", "QuantileShift", "Stacked", "TableEncoder"},
    ),
    "A y of one column is common with tables, and is taken without a warning.": (["check_supervised_y_2d"], SEARCHES),
    "The check reads classifier tags from before fit, when the task is not yet known.": (
        ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
        {"AutoPipe"},
    ),
    "Its fit only notes the columns' names. Values are checked as they are read, with the column's name.": (
        ["check_complex_data", "check_estimators_empty_data_messages", "check_dtype_object"],
        {"ReadAsGiven", "ReadTable", "InTimeOrder"},
    ),
    "Like any Pipeline, it fits its steps in place.": (
        ["check_dont_overwrite_parameters", "check_estimators_overwrite_params"],
        {"GuardedPipeline"},
    ),
    "Its job is to take labels that scikit-learn would not.": (
        ["check_classifiers_regression_target"],
        {"CodedLabels"},
    ),
    "The training rows get out-of-fold predictions, so fit_transform differs from transform.": (
        ["check_transformer_general", "check_transformer_data_not_an_array"],
        {"Stacked"},
    ),
}

ESTIMATORS = [
    AutoPipe(**LINEAR),
    AutoPipeClassifier(**LINEAR),
    AutoPipeRegressor(**LINEAR),
    GeneticSelector(Ridge(), **TINY | {"population_size": 2}),
    steps.ArithmeticFeatures(n_features=2),
    steps.Calibrated(LinearSVC(random_state=0)),
    steps.CodedLabels(LogisticRegression()),
    steps.ColumnMask([0]),
    steps.CombineDFs(StandardScaler(), StandardScaler(with_mean=False)),
    steps.EarlyStopped(LGBMRegressor(min_child_samples=2, num_leaves=4, verbose=-1, n_jobs=1)),
    steps.GuardedPipeline([("model", Ridge())], bounds="auto"),
    steps.ImportanceWeights(),
    steps.LinearSplines(StandardScaler()),
    steps.Monotone(HistGradientBoostingRegressor(max_iter=10, min_samples_leaf=2, learning_rate=0.5), signs=[0]),
    steps.NormalScores(),
    steps.NumberRange(),
    steps.InTimeOrder(Ridge(), steps.ReadTable([0])),
    steps.KernelMetric(),
    steps.KernelRegressor(),
    steps.NetworkClassifier(width=16, rounds=20, learning_rate=0.02, random_state=0),
    steps.NetworkRegressor(width=16, rounds=20, learning_rate=0.02, random_state=0),
    steps.OwnPipeline(Ridge()),
    steps.Preprocessed(StandardScaler()),
    steps.ReadAsGiven([0]),
    steps.ReadSparse(),
    steps.ReadTable([0]),
    steps.RecencyWeighted(Ridge()),
    steps.RowSample(Ridge()),
    steps.QuantileShift(Ridge()),
    steps.ScaledTarget(Ridge()),
    steps.Stacked(Ridge()),
    steps.TableEncoder(),
    steps.Thresholded(LogisticRegression()),
    steps.CategoricalSelector(),
    steps.ContinuousSelector(threshold=0),
    steps.FeatureSetSelector({"first": [0]}),
    steps.OneHotEncoder(),
    steps.ZeroCount(),
    steps.Vote([("a", LogisticRegression()), ("b", LogisticRegression(fit_intercept=False))], [0.7, 0.3]),
]


def test_every_step_is_checked():
    """The checks have no text, dates or categories to give."""
    unchecked = {"TextEncoder", "DateParts", "LevelCodes", "LevelIndicators", "TargetMeans", "feature_sources"}
    unchecked |= {"LevelCounts", "PairMeans"}
    unchecked |= {
        "Forecaster",
        "SparseRidge",
        "AdditiveClassifier",
        "AdditiveRegressor",
    }  # they take the table as it is read
    unchecked.add("PerTarget")  # nor a y of as many columns as it has models
    assert set(steps.__all__) - unchecked <= {type(estimator).__name__ for estimator in ESTIMATORS}


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_estimator_checks(inline, estimator):
    name = type(estimator).__name__
    exempt = {check: reason for reason, (checks, names) in EXEMPT.items() if name in names for check in checks}
    results = check_estimator(estimator, expected_failed_checks=exempt, on_skip=None, on_fail=None)
    assert {r["check_name"]: repr(r["exception"])[:300] for r in results if r["status"] == "failed"} == {}
    assert sum(r["status"] == "passed" for r in results) > 20
