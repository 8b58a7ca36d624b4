"""Operators that take a sparse matrix as it is."""

from operator_configs.models import CLASSIFIERS, REGRESSORS, SIMPLE_CLASSIFIERS, STRONG_PENALTY, Config, only
from operator_configs.transformers import FOR_CLASSES, FOR_REGRESSION, FOR_SPARSE

_PREPROCESSING = ("Normalizer", "SelectPercentile")
_SELECTED = {"SelectPercentile": {"percentile": 5}}
_SMALL = {"@rows": (0, 10_000)}


def _portfolio(role: str, linear: str, strong: Config) -> list[Config]:
    """List the starting pipelines, linear models first: trees are slow on many columns, however few their values."""
    booster = {f"LGBM{role}": {"learning_rate": 0.2, "max_bin": 31, "min_child_samples": 20}}
    return [
        {linear: {}, "@gain": 10},
        {linear: strong, "@gain": 10},
        {"TfidfTransformer": {}, linear: {}, "@gain": 10},
        {"MaxAbsScaler": {}, linear: {}, "@gain": 5},
        {**_SELECTED, linear: {}, "@gain": 10},
        {**_SELECTED, **booster, "@gain": 10},
        {**booster, "@gain": 5},
        {"TruncatedSVD": {}, **booster, "@gain": 1},
        {f"RandomForest{role}": {"max_features": 0.03}, "@gain": 1, **_SMALL},
        {"Normalizer": {}, f"KNeighbors{role}": {}, "@gain": 0.1, **_SMALL},
    ]


CLASSIFIER = (
    only(CLASSIFIERS, "LogisticRegression", "LGBM", "RandomForest", "KNeighbors")
    | only(SIMPLE_CLASSIFIERS, "BernoulliNB", "MultinomialNB", "LinearSVC")
    | only(FOR_CLASSES, *_PREPROCESSING)
    | FOR_SPARSE
)
CLASSIFIER["@starts"] = [
    *_portfolio("Classifier", "LogisticRegression", STRONG_PENALTY),
    {"BernoulliNB": {}, "@gain": 1},
    {"MultinomialNB": {}, "@gain": 1},
    {"TfidfTransformer": {}, "LinearSVC": {}, "@gain": 2},
]
REGRESSOR = (
    only(REGRESSORS, "Ridge", "ElasticNet", "LGBM", "RandomForest", "KNeighbors")
    | only(FOR_REGRESSION, *_PREPROCESSING)
    | FOR_SPARSE
)
REGRESSOR["@starts"] = [*_portfolio("Regressor", "Ridge", {"alpha": 100.0}), {"ElasticNet": {}, "@gain": 2}]
