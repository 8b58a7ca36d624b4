"""Fast, simple operators: no boosters, forests, networks or polynomials."""

from operator_configs.models import CLASSIFIERS, REGRESSORS, SIMPLE_CLASSIFIERS, SIMPLE_REGRESSORS, only
from operator_configs.transformers import FOR_CLASSES, FOR_REGRESSION, SCALERS

_PREPROCESSING = ("ColumnMask", "TableEncoder", "PCA", "Normalizer", "SelectPercentile", "SelectKBest")

CLASSIFIER = (
    only(CLASSIFIERS, "LogisticRegression", "KNeighbors", "LinearDiscriminantAnalysis", "GaussianNB", "SVC")
    | SIMPLE_CLASSIFIERS
    | only(FOR_CLASSES, *_PREPROCESSING)
    | SCALERS
)
REGRESSOR = (
    only(REGRESSORS, "Ridge", "BayesianRidge", "ElasticNet", "KNeighbors", "SVR")
    | SIMPLE_REGRESSORS
    | only(FOR_REGRESSION, *_PREPROCESSING)
    | SCALERS
)
