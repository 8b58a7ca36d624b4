"""The default space's portfolio of starting pipelines. Its operators are in `models.py` and `transformers.py`."""

from math import inf

from operator_configs.learned import CLASSIFIER_STARTS, REGRESSOR_STARTS
from operator_configs.models import CLASSIFIERS, REGRESSORS, STRONG_PENALTY, Config
from operator_configs.transformers import FOR_CLASSES, FOR_REGRESSION

_SMALL, _LARGE = {"@rows": (0, 10_000)}, {"@rows": (10_001, inf)}
_NARROW, _NOT_WIDE = {"@columns": (0, 300)}, {"@columns": (0, 3000)}
_BY_RANK = {"TableEncoder": {"numbers": "normal"}}
_SPLINES = {"TableEncoder": {"numbers": "normal", "knots": 3}}
_WEIGHTED: Config = {"ImportanceWeights": {}}
_WHITENED = {"PCA": {"n_components": 0.99999, "whiten": True}}


def _learned(starts: list[Config]) -> list[Config]:
    """Apply the starts that were learned on small tables to such tables."""
    return [start | _SMALL | _NARROW for start in starts]


def _portfolio(role: str, linear: Config) -> list[Config]:
    """List the starts that were set by hand. A gain is what one added to the ensemble, on the tuning tables."""
    booster, network = f"LGBM{role}", f"Network{role}"
    cautious = {"num_leaves": 7, "min_child_samples": 5, "reg_lambda": 5.0, "subsample": 0.6, "max_bin": 63}
    randomized = {"extra_trees": True, "num_leaves": 40, "min_child_samples": 2, "colsample_bytree": 0.8}
    deep = {"num_leaves": 63, "colsample_bytree": 0.8, "learning_rate": 0.1, "min_child_samples": 20}
    laplace = {"KernelRegressor": {"kernel": "laplace", "gamma": 0.5, "alpha": 0.05}}
    matern = {"KernelRegressor": {"kernel": "matern", "gamma": 1.5, "alpha": 0.05}}
    brisk = {"width": 64, "learning_rate": 0.01, "weight_decay": 0.3}
    slow = {"learning_rate": 0.002, "weight_decay": 1.0, "dropout": 0.3}
    return [
        {**linear, "@gain": 3},
        {**_SPLINES, **linear, "@gain": 2, **_NARROW},
        {"SplineTransformer": {}, **linear, "@gain": 0.3},
        {booster: {}, "@gain": 10, **_SMALL, **_NOT_WIDE},
        {booster: cautious, "@gain": 3, **_SMALL},
        {booster: randomized, "@gain": 1.5, **_SMALL, **_NOT_WIDE},
        {booster: deep, "@gain": 30, **_LARGE},
        {booster: {"num_leaves": 12, "learning_rate": 0.12}, "@gain": 4, **_LARGE},
        {"ArithmeticFeatures": {}, booster: {"colsample_bytree": 0.4}, "@gain": 4, **_NOT_WIDE},
        {**_SPLINES, **_WEIGHTED, **laplace, "@gain": 6, **_NARROW},
        {**_WEIGHTED, **matern, "@gain": 3, **_NOT_WIDE},
        {**_BY_RANK, **matern, "@gain": 1, **_NOT_WIDE},
        {**laplace, "@gain": 0.7},
        {"KernelMetric": {"rotate": True}, **laplace, "@gain": 3},
        {"KernelMetric": {"rounds": 3}, **matern, "@gain": 1.5},
        {"ArithmeticFeatures": {}, **_WEIGHTED, **matern, "@gain": 1.5, **_NOT_WIDE},
        {**_WHITENED, "KernelRegressor": {"gamma": 0.4, "alpha": 0.003}, "@gain": 0.5, **_NARROW},
        {network: {}, "@gain": 4, **_SMALL, **_NOT_WIDE},
        {network: brisk, "@gain": 2, **_SMALL, **_NOT_WIDE},
        {network: {"batch_size": 128, "depth": 3}, "@gain": 12, **_LARGE},
        {**_SPLINES, **_WEIGHTED, network: {**brisk, "dropout": 0.05}, "@gain": 5, **_NARROW},
        {"TableEncoder": {"knots": 3}, network: slow, "@gain": 2, **_NARROW, **_SMALL},
        {"TableEncoder": {"numbers": "normal", "knots": 7}, network: {"dropout": 0.15}, "@gain": 2, **_NARROW},
        {f"ExtraTrees{role}": {}, "@gain": 7, **_NOT_WIDE},
        {f"RandomForest{role}": {"min_samples_leaf": 3, "max_features": 0.2}, "@gain": 1, **_NOT_WIDE},
        {**_WEIGHTED, f"KNeighbors{role}": {}, "@gain": 0.3, **_NOT_WIDE},
        {"SelectKBest": {"k": 15}, **linear, "@gain": 10},
        {"SelectKBest": {"k": 200}, **_WEIGHTED, **linear, "@gain": 8},
        {"SelectKBest": {"k": 200}, booster: cautious, "@gain": 8},
        {"SelectKBest": {"k": 30}, **_WEIGHTED, **matern, "@gain": 6},
        {"SelectKBest": {"k": 30}, network: brisk, "@gain": 3},
        {"SelectKBest": {"k": 100}, f"ExtraTrees{role}": {}, "@gain": 4},
        {"SelectKBest": {"k": 1000}, **laplace, "@gain": 2},
        {f"Additive{role}": {}, "@gain": 1.5, **_NARROW},
        {"TableEncoder": {"pairs": 2}, booster: deep, "@gain": 25, "@only_if": ["many_levels", "categories"]},
        {"SparseRidge": {}, "@gain": 1},
        {"SparseRidge": {"alpha": 10.0, "pairs": 0.4}, "@gain": 8, "@only_if": ["many_levels"]},
        {"SparseRidge": {"alpha": 1.0}, "@gain": 8, "@only_if": ["many_levels"]},
        {booster: {"RecencyWeighted__half_life": 0.25}, "@gain": 8, "@only_if": ["ordered"], **_NOT_WIDE},
        {"PLSRegression": {}, "@gain": 0.2, "@columns": (30, inf)},
    ]


CLASSIFIER: Config = CLASSIFIERS | FOR_CLASSES
CLASSIFIER["@starts"] = [
    *_learned(CLASSIFIER_STARTS),
    *_portfolio("Classifier", {"LogisticRegression": {}}),
    {"LogisticRegression": STRONG_PENALTY, "@gain": 0.7},
    {"LinearDiscriminantAnalysis": {}, "@gain": 0.3},
    {"QuadraticDiscriminantAnalysis": {}, "@gain": 0.5},
    {"GaussianNB": {}, "@gain": 0.2},
    {"SVC": {}, "@gain": 0.5, **_NOT_WIDE},
]

_OWN_OBJECTIVE = {"@only_if": ["own_objective"]}
_TIME = {"@only_if": ["time"]}
_LOG_TARGET = {"ScaledTarget__scale": "log"}
REGRESSOR: Config = REGRESSORS | FOR_REGRESSION
REGRESSOR["@starts"] = [
    *_learned(REGRESSOR_STARTS),
    *_portfolio("Regressor", {"Ridge": {}}),
    {"BayesianRidge": {}, "@gain": 0.7},
    {"ElasticNet": {}, "@gain": 0.5},
    {"SVR": {}, "@gain": 0.5, **_NOT_WIDE},
    {**_BY_RANK, "BayesianRidge": _LOG_TARGET, "@gain": 1, "@only_if": ["positive_target"]},
    {
        **_BY_RANK,
        "KernelRegressor": {"gamma": 0.4, **_LOG_TARGET},
        "@gain": 1,
        "@only_if": ["positive_target"],
        **_NOT_WIDE,
    },
    {"LGBMRegressor": {"objective": "tweedie"}, "@gain": 4, "@only_if": ["positive_target"]},
    {"SparseRidge": {"rounds": 120}, "@gain": 8, "@only_if": ["many_levels"]},
    {"SparseRidge": {"alpha": 1.0}, "@gain": 30, **_TIME},
    {"SparseRidge": {"alpha": 1.0, **_LOG_TARGET}, "@gain": 30, **_TIME},
    {"SparseRidge": {"alpha": 1.0, "half_life": 0.1, "trend": 0.0}, "@gain": 30, **_TIME},
    {"Forecaster": {}, "@gain": 30, **_TIME},
    {"Forecaster": _LOG_TARGET, "@gain": 20, **_TIME},
    {"Forecaster": {"rounds": 0, "alpha": 0.03, **_LOG_TARGET}, "@gain": 10, **_TIME},
    # Each is the same as one above, unless the metric's objective offers that option.
    {"LGBMRegressor": {"objective": "l2"}, "@gain": 8, **_OWN_OBJECTIVE},
    {"LGBMRegressor": _LOG_TARGET, "@gain": 6, **_OWN_OBJECTIVE},
    {"LGBMRegressor": {"ScaledTarget__relative": True}, "@gain": 4, **_OWN_OBJECTIVE},
    {"NetworkRegressor": {"quantile": None}, "@gain": 2, **_OWN_OBJECTIVE, **_NOT_WIDE},
]
