"""The default space: every model family, and the pipelines to start from."""

from operator_configs.models import CLASSIFIERS, REGRESSORS, Config
from operator_configs.transformers import FOR_CLASSES, FOR_REGRESSION

_SMALL, _LARGE = {"@rows": (0, 10_000)}, {"@rows": (10_001, 10**12)}
_BY_RANK = {"TableEncoder": {"numbers": "normal"}}
_WHITENED = {"PCA": {"n_components": 0.99999, "whiten": True}}


def _starts(role: str, linear: Config) -> list[Config]:
    booster, network = f"LGBM{role}", f"Network{role}"
    shallow = {"num_leaves": 4, "colsample_bytree": 0.3, "learning_rate": 0.1}
    randomized = {"extra_trees": True, "min_child_samples": 3, "learning_rate": 0.1}
    deep = {"num_leaves": 63, "colsample_bytree": 0.8, "learning_rate": 0.1, "min_child_samples": 20}
    laplace = {"KernelRegressor": {"kernel": "laplace", "gamma": 0.5, "alpha": 0.02}}
    matern = {"KernelRegressor": {"kernel": "matern", "gamma": 1.5, "alpha": 0.05}}
    return [
        {**linear, "@gain": 3},
        {"TableEncoder": {"numbers": "normal", "knots": 3}, **linear, "@gain": 1.5, "@columns": (0, 300)},
        {"SplineTransformer": {}, **linear, "@gain": 0.5},
        {booster: {}, "@gain": 8, **_SMALL},
        {booster: shallow, "@gain": 3, **_SMALL},
        {booster: randomized, "@gain": 3, **_SMALL},
        {booster: deep, "@gain": 30, **_LARGE},
        {booster: {"num_leaves": 12, "learning_rate": 0.12}, "@gain": 4, **_LARGE},
        {"ArithmeticFeatures": {}, booster: {"colsample_bytree": 0.4}, "@gain": 3},
        {**laplace, "@gain": 3},
        {"KernelRegressor": {"gamma": 1.0, "alpha": 0.3}, "@gain": 1.5},
        {**_BY_RANK, **matern, "@gain": 1},
        {"ImportanceWeights": {}, **matern, "@gain": 2},
        {"KernelMetric": {"rounds": 3}, **matern, "@gain": 4},
        {"KernelMetric": {"rotate": True}, **laplace, "@gain": 3},
        {**_WHITENED, "KernelRegressor": {"gamma": 0.4, "alpha": 0.003}, "@gain": 1, "@columns": (0, 300)},
        {network: {}, "@gain": 5, **_SMALL},
        {network: {"batch_size": 128, "depth": 3}, "@gain": 8, **_LARGE},
        {
            "TableEncoder": {"numbers": "normal", "knots": 7},
            network: {"dropout": 0.15},
            "@gain": 3,
            "@columns": (0, 300),
        },
        {"KernelMetric": {}, network: {"width": 64, "learning_rate": 0.01}, "@gain": 2},
        {f"ExtraTrees{role}": {}, "@gain": 2},
        {f"RandomForest{role}": {"min_samples_leaf": 3, "max_features": 0.2}, "@gain": 1},
        {"ImportanceWeights": {}, f"KNeighbors{role}": {}, "@gain": 0.3},
        {"PLSRegression": {}, "@gain": 0.2, "@columns": (30, 10**12)},
    ]


CLASSIFIER: Config = CLASSIFIERS | FOR_CLASSES
CLASSIFIER["@starts"] = [
    *_starts("Classifier", {"LogisticRegression": {}}),
    {"LogisticRegression": {"C": 0.02}, "@gain": 0.7},
    {"LinearDiscriminantAnalysis": {}, "@gain": 0.3},
    {"QuadraticDiscriminantAnalysis": {}, "@gain": 0.5},
    {"GaussianNB": {}, "@gain": 0.2},
    {"SVC": {}, "@gain": 0.5},
]

_LOG_TARGET = {"ScaledTarget__scale": "log"}
REGRESSOR: Config = REGRESSORS | FOR_REGRESSION
REGRESSOR["@starts"] = [
    *_starts("Regressor", {"Ridge": {}}),
    {"BayesianRidge": {}, "@gain": 0.7},
    {"ElasticNet": {}, "@gain": 0.5},
    {"SVR": {}, "@gain": 0.5},
    {**_BY_RANK, "BayesianRidge": _LOG_TARGET, "@gain": 1, "@only_if": ["positive_target"]},
    {**_BY_RANK, "KernelRegressor": {"gamma": 0.4, **_LOG_TARGET}, "@gain": 1, "@only_if": ["positive_target"]},
    {"LGBMRegressor": {"objective": "tweedie"}, "@gain": 4, "@only_if": ["positive_target"]},
]
