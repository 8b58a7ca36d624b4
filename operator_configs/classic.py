"""Classes of TPOT's presets that ours lack. The TPOT estimators add those that a template names."""

from operator_configs.models import SIMPLE_CLASSIFIERS, SIMPLE_REGRESSORS, Config
from operator_configs.transformers import FOR_SPARSE, SCALERS

SCALING: Config = SCALERS | {"sklearn.preprocessing.StandardScaler": {"@cost": (0.001, 1, 1, 0), "@weight": 2}}

_BOOSTING = {"learning_rate": {"log": [0.01, 0.5]}, "max_depth": {"uniform": [1, 8]}, "subsample": [0.6, 0.8, 1.0]}
_DESCENT = {"alpha": {"log": [1e-6, 0.1]}, "penalty": ["l2", "elasticnet"]}
_TRANSFORMERS: Config = {
    **FOR_SPARSE,
    "sklearn.preprocessing.Binarizer": {"threshold": {"uniform": [0.0, 1.0]}},
    "sklearn.preprocessing.PolynomialFeatures": {"include_bias": False},
    "sklearn.decomposition.FastICA": {"tol": {"log": [1e-4, 0.5]}},
    "sklearn.cluster.FeatureAgglomeration": {"n_clusters": {"log": [2, 50]}, "linkage": ["ward", "average"]},
    "sklearn.kernel_approximation.Nystroem": {"gamma": {"log": [1e-3, 1.0]}, "n_components": [10, 30, 100]},
    "sklearn.kernel_approximation.RBFSampler": {"gamma": {"log": [1e-3, 1.0]}},
    "sklearn.feature_selection.VarianceThreshold": {"threshold": {"log": [1e-4, 0.2]}},
    "autopipe.steps.ZeroCount": {},
    "autopipe.steps.OneHotEncoder": {"minimum_fraction": [0.05, 0.1, 0.2]},
}


def _for_task(role: str, score_function: str) -> Config:
    trees = {"estimator": {f"sklearn.ensemble.ExtraTrees{role}": {"n_estimators": 50}}}
    score = {"score_func": {f"sklearn.feature_selection.{score_function}": None}}
    return _TRANSFORMERS | {
        f"sklearn.ensemble.GradientBoosting{role}": _BOOSTING,
        f"sklearn.ensemble.AdaBoost{role}": {"learning_rate": {"log": [0.01, 1.0]}},
        f"sklearn.linear_model.SGD{role}": _DESCENT,
        f"sklearn.neural_network.MLP{role}": {"alpha": {"log": [1e-4, 0.1]}, "learning_rate_init": [0.001, 0.01]},
        f"xgboost.XGB{role}": _BOOSTING,
        "sklearn.feature_selection.RFE": {"step": [0.1, 0.25, 0.5], **trees},
        "sklearn.feature_selection.SelectFromModel": {"threshold": ["0.5*mean", "mean", "median"], **trees},
        "sklearn.feature_selection.SelectFwe": {"alpha": {"log": [0.001, 0.05]}, **score},
    }


CLASSIC: dict[str, Config] = {
    "classification": SIMPLE_CLASSIFIERS | _for_task("Classifier", "f_classif"),
    "regression": SIMPLE_REGRESSORS
    | _for_task("Regressor", "f_regression")
    | {
        "sklearn.linear_model.ElasticNetCV": {"l1_ratio": {"uniform": [0.05, 1.0]}},
        "sklearn.linear_model.LassoLarsCV": {},
        "sklearn.linear_model.RidgeCV": {},
        "sklearn.svm.LinearSVR": {"C": {"log": [1e-3, 30.0]}},
    },
}
