"""The models that the presets draw on. To add one, give it an entry here; `default.py` lists where the search starts.

An entry maps each parameter to its values. Keys that start with @ are metadata:

@family     Models of one family race each other.
@cost       A first guess at a fit: (seconds for 1,000 rows by 20 columns, then the powers of rows, columns, classes).
@weight     How often it is picked.
@columns    The widths of table that it suits.
@wrappers   Classes that take it as their `estimator`, innermost first.
@objective  How a regressor follows the metric. Without it, the model minimizes its own loss under every metric.
@needs      The meta-feature without which it is left out. A wrapper may have one too.
@only_if    {parameter: meta-feature}: without that meta-feature, the parameter stays at its start.
"""

from sklearn.linear_model import LogisticRegression

Config = dict[str, object]


def logistic_penalty(C: float) -> Config:
    """Give logistic regression's penalty as this scikit-learn takes it: 1.10 replaces C with alpha = 1 / C."""
    return {"alpha": float(f"{1 / C:.3g}")} if "alpha" in LogisticRegression().get_params() else {"C": C}


[(_PENALTY, _USUAL_PENALTY)] = logistic_penalty(C=0.3).items()
STRONG_PENALTY = logistic_penalty(C=0.02)

_BALANCING = {"class_weight": [None, "balanced"], "@only_if": {"class_weight": "label_metric"}}
_CALIBRATED: Config = {"@wrappers": {"autopipe.steps.Calibrated": {}}}
_SCALED_TARGET = {
    "@wrappers": {"autopipe.steps.ScaledTarget": {"scale": ["linear", "sqrt", "log"]}},
    "@only_if": {"ScaledTarget__scale": "positive_target"},
    "@objective": "mean",
}

# Trees and PLS lose the digits of a target that is far from zero, or tiny.
_STANDARDIZED: Config = {"@wrappers": {"autopipe.steps.ScaledTarget": {}}, "@objective": "mean"}

_RECENCY = {"autopipe.steps.RecencyWeighted": {"half_life": [None, 0.5, 0.25, 0.1], "@needs": "ordered"}}

_BOOSTER = {
    "learning_rate": {"log": [0.01, 0.3], "start": 0.08},
    "num_leaves": {"log": [2, 256], "start": 16},
    "min_child_samples": {"log": [1, 200], "start": 10},
    "colsample_bytree": {"log": [0.05, 1.0], "start": 0.6},
    "subsample": {"uniform": [0.4, 1.0], "start": 0.8},
    "reg_lambda": {"log": [0.001, 100.0], "start": 1.0},
    "extra_trees": {"choice": [False, True], "start": False},
    "max_bin": {"choice": [31, 63, 255, 1023], "start": 255},
    "n_estimators": 10_000,
    "subsample_freq": 1,
    "force_col_wise": True,  # LightGBM would choose by a timing test, and the two ways round differently
    "deterministic": True,
    "verbose": -1,
    "@wrappers": {"autopipe.steps.EarlyStopped": {}, **_RECENCY},
    "@family": "booster",
    "@cost": (0.05, 0.9, 0.85, 0.9),
    "@weight": 2,
}
_FOREST = {
    "max_features": {"log": [0.03, 1.0], "start": 0.35},
    "min_samples_leaf": {"log": [1, 40], "start": 1},
    "n_estimators": {"choice": [60, 150, 300], "start": 150},
    "@family": "forest",
}
_NETWORK = {
    "width": {"choice": [16, 32, 64, 128, 192, 256, 384], "start": 128},
    "depth": {"uniform": [1, 4], "start": 2},
    "learning_rate": {"log": [0.0005, 0.03], "start": 0.004},
    "weight_decay": {"log": [0.003, 3.0], "start": 0.1},
    "dropout": {"choice": [0.0, 0.05, 0.15, 0.3, 0.5], "start": 0.0},
    "batch_size": {"choice": [32, 64, 128, 256], "start": 64},
    "@family": "network",
    "@cost": (0.09, 0.8, 0.6, 0.2),
    "@weight": 2,
}
_KERNEL_RIDGE = {
    "kernel": ["rbf", "matern", "laplace"],
    "gamma": {"log": [0.03, 20.0], "start": 1.0},
    "alpha": {"log": [1e-7, 100.0], "start": 0.1},
    "@family": "kernel",
    "@cost": (0.025, 2.2, 0.3, 0.05),
    "@weight": 2,
}
_SUPPORT_VECTORS = {
    "C": {"log": [0.03, 1000.0], "start": 3.0},
    "gamma": ["scale", 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0],
    "@family": "svm",
    "@cost": (0.03, 1.9, 0.6, 0),
}
_NEIGHBOURS = {
    "n_neighbors": {"log": [1, 100], "start": 10},
    "weights": {"choice": ["uniform", "distance"], "start": "distance"},
    "p": [1, 2],
    "algorithm": "brute",
    "@family": "neighbours",
    "@cost": (0.004, 1.5, 0.6, 0),
    "@weight": 0.5,
}
_PLS = {
    "n_components": {"log": [1, 30], "start": 4},
    "scale": False,
    "@family": "pls",
    "@cost": (0.003, 1, 1, 1),
    "@weight": 0.3,
}
_TREE = {"max_depth": {"log": [1, 16], "start": 6}, "min_samples_leaf": {"log": [1, 50], "start": 5}, "@family": "tree"}
_SPARSE_RIDGE = {
    "alpha": {"log": [0.03, 300.0], "start": 3.0},
    "pairs": {"choice": [0.0, 0.2, 0.4, 0.8], "start": 0.0},
    "trend": {"choice": [0.0, 0.3, 1.0, 6.0], "start": 6.0},
    "entity_trend": {"choice": [0.0, 0.5, 1.5, 3.0], "start": 0.0},
    "half_life": {"choice": [0.03, 0.1, 0.3, 1.0, None], "start": 0.3},
    "@needs": "levels",
    "@family": "sparse",
    "@cost": (0.018, 1, 0.5, 0.8),
    "@weight": 1.5,
}
_WITH_TIME = dict.fromkeys(["trend", "entity_trend", "half_life"], "time")
_FORECASTER = {
    "half_life": {"choice": [0.1, 0.3, 1.0, None], "start": 0.3},
    "alpha": {"log": [1e-4, 1.0], "start": 0.01},
    "rounds": {"choice": [0, 15, 30, 60, 120, 250], "start": 60},
    "num_leaves": {"log": [2, 64], "start": 15},
    "@needs": "time",
    "@family": "history",
    "@cost": (0.04, 0.8, 0.5, 0),
    "@weight": 2,
}
ADDITIVE = {
    "n_pairs": {"choice": [0, 3, 10, 25, 50], "start": 10},
    "roughness": {"choice": [0.003, 0.03, 0.2, 0.8], "start": 0.8},
    "alpha": {"log": [0.01, 10.0], "start": 0.5},
    "@family": "additive",
    "@cost": (0.08, 0.85, 0.6, 0.7),
}
_LINEAR = {"@family": "linear", "@cost": (0.003, 1, 1, 0.7)}

CLASSIFIERS: Config = {
    "sklearn.linear_model.LogisticRegression": {
        _PENALTY: {"log": [1e-4, 1e4], "start": _USUAL_PENALTY},
        "max_iter": 300,
        **_LINEAR,
        **_BALANCING,
    },
    "lightgbm.LGBMClassifier": _BOOSTER | _BALANCING,
    "sklearn.ensemble.RandomForestClassifier": _FOREST | _BALANCING | {"@cost": (0.3, 1.15, 0.7, 0.2)},
    "sklearn.ensemble.ExtraTreesClassifier": _FOREST | _BALANCING | {"@cost": (0.12, 1, 0.6, 0.2)},
    "autopipe.steps.NetworkClassifier": _NETWORK,
    "autopipe.steps.KernelRegressor": _KERNEL_RIDGE
    | _CALIBRATED
    | {"leave_one_out": True, "@cost": (0.045, 2.2, 0.3, 0.05)},
    "autopipe.steps.SparseRidge": _SPARSE_RIDGE | _CALIBRATED | {"@only_if": _WITH_TIME},
    "autopipe.steps.AdditiveClassifier": ADDITIVE | {"@columns": (0, 3000)},
    "sklearn.svm.SVC": _SUPPORT_VECTORS | _CALIBRATED,
    "sklearn.neighbors.KNeighborsClassifier": _NEIGHBOURS,
    "sklearn.discriminant_analysis.LinearDiscriminantAnalysis": {
        "shrinkage": {"log": [1e-5, 1.0], "start": 0.1},
        "solver": "lsqr",
        "@family": "discriminant",
        "@cost": (0.002, 0.8, 1.7, 0.5),
        "@weight": 0.5,
        "@columns": (0, 2000),
    },
    "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis": {
        "shrinkage": {"log": [1e-4, 1.0], "start": 0.05},
        "solver": "eigen",
        "tol": 1e-12,
        "@family": "discriminant",
        "@cost": (0.002, 0.8, 1.8, 0.7),
        "@weight": 0.5,
        "@columns": (0, 300),
    },
    "sklearn.cross_decomposition.PLSRegression": _PLS | _CALIBRATED,
    "sklearn.naive_bayes.GaussianNB": {
        "var_smoothing": {"log": [1e-6, 1.0], "start": 0.01},
        "@family": "bayes",
        "@cost": (0.001, 1, 1, 0.5),
        "@weight": 0.3,
    },
}

REGRESSORS: Config = {
    "sklearn.linear_model.Ridge": {"alpha": {"log": [1e-6, 1e5], "start": 3.0}, **_LINEAR, **_SCALED_TARGET},
    "sklearn.linear_model.BayesianRidge": {**_LINEAR, **_SCALED_TARGET, "@columns": (0, 2000), "@weight": 0.5},
    "sklearn.linear_model.ElasticNet": {
        "alpha": {"log": [1e-4, 0.5], "start": 0.01},
        "l1_ratio": {"uniform": [0.05, 1.0], "start": 0.7},
        "tol": 0.001,
        **_LINEAR,
        **_SCALED_TARGET,
    },
    "lightgbm.LGBMRegressor": _BOOSTER
    | {"objective": {"choice": ["l2", "tweedie"], "start": "l2"}, "@only_if": {"objective": "positive_target"}}
    | {"@wrappers": {"autopipe.steps.EarlyStopped": {}, **_RECENCY, "autopipe.steps.ScaledTarget": {}}}
    | {"@objective": "lightgbm"},
    "sklearn.ensemble.RandomForestRegressor": _FOREST | _STANDARDIZED | {"@cost": (0.3, 1.15, 0.8, 0)},
    "sklearn.ensemble.ExtraTreesRegressor": _FOREST | _STANDARDIZED | {"@cost": (0.15, 1.05, 0.7, 0)},
    "autopipe.steps.NetworkRegressor": _NETWORK | _SCALED_TARGET | {"@objective": "quantile"},
    "autopipe.steps.KernelRegressor": _KERNEL_RIDGE | _SCALED_TARGET,
    "autopipe.steps.SparseRidge": _SPARSE_RIDGE
    | _SCALED_TARGET
    | {"rounds": [0, 40, 120], "@only_if": {"ScaledTarget__scale": "positive_target", **_WITH_TIME}},
    "autopipe.steps.Forecaster": _FORECASTER | _SCALED_TARGET,
    "autopipe.steps.AdditiveRegressor": ADDITIVE | _SCALED_TARGET | {"@columns": (0, 3000)},
    "sklearn.svm.SVR": _SUPPORT_VECTORS | _SCALED_TARGET | {"epsilon": {"log": [0.005, 0.5], "start": 0.1}},
    "sklearn.neighbors.KNeighborsRegressor": _NEIGHBOURS | {"@objective": "mean"},
    "sklearn.cross_decomposition.PLSRegression": _PLS | _STANDARDIZED,
}

SIMPLE_CLASSIFIERS: Config = {
    "sklearn.tree.DecisionTreeClassifier": _TREE | _BALANCING,
    "sklearn.naive_bayes.BernoulliNB": {"alpha": {"log": [0.001, 100.0]}, "@family": "bayes"},
    "sklearn.naive_bayes.MultinomialNB": {"alpha": {"log": [0.001, 100.0]}, "@family": "bayes"},
    "sklearn.svm.LinearSVC": {"C": {"log": [0.001, 100.0], "start": 0.3}, **_CALIBRATED, **_LINEAR},
}
SIMPLE_REGRESSORS: Config = {"sklearn.tree.DecisionTreeRegressor": _TREE | _STANDARDIZED}


def only(config: Config, *names: str) -> Config:
    """Pick entries by the last part of their paths. "Classifier" or "Regressor" may be left off a name."""
    endings = tuple(f".{name}{role}" for name in names for role in ("", "Classifier", "Regressor"))
    return {path: entry for path, entry in config.items() if path.endswith(endings)}
