"""Operators that take a sparse matrix as it is."""

from operator_configs.models import CLASSIFIERS, REGRESSORS, SIMPLE_CLASSIFIERS, only
from operator_configs.transformers import FOR_CLASSES, FOR_REGRESSION, FOR_SPARSE

_PREPROCESSING = ("Normalizer", "SelectPercentile")

CLASSIFIER = (
    only(CLASSIFIERS, "LogisticRegression", "LGBM", "RandomForest", "KNeighbors")
    | only(SIMPLE_CLASSIFIERS, "BernoulliNB", "MultinomialNB", "LinearSVC")
    | only(FOR_CLASSES, *_PREPROCESSING)
    | FOR_SPARSE
)
REGRESSOR = (
    only(REGRESSORS, "Ridge", "ElasticNet", "LGBM", "RandomForest", "KNeighbors")
    | only(FOR_REGRESSION, *_PREPROCESSING)
    | FOR_SPARSE
)
