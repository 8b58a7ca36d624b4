"""The starting pipelines that `benchmarks/portfolio.py` learned. It writes this file."""

from operator_configs.models import Config, logistic_penalty

CLASSIFIER_STARTS: list[Config] = [
    {"LogisticRegression": {}, "@gain": 50.0},
    {"QuadraticDiscriminantAnalysis": {"shrinkage": 0.12}, "@gain": 12.0},
    {"ImportanceWeights": {}, "KNeighborsClassifier": {}, "@gain": 14.0},
    {
        "TableEncoder": {"numbers": "normal"},
        "KernelRegressor": {"kernel": "matern", "gamma": 1.5, "alpha": 0.05},
        "@gain": 16.0,
    },
    {"LinearDiscriminantAnalysis": {"shrinkage": 0.00697}, "@gain": 5.0},
    {"ImportanceWeights": {}, "KernelRegressor": {"gamma": 2.25, "alpha": 0.00269}, "@gain": 15.0},
    {"TableEncoder": {"numbers": "normal", "knots": 3}, "LogisticRegression": {}, "@gain": 4.8},
    {
        "PCA": {"n_components": 0.99999, "whiten": True},
        "KernelRegressor": {"gamma": 0.4, "alpha": 0.003},
        "@gain": 12.0,
    },
    {"QuadraticDiscriminantAnalysis": {}, "@gain": 4.1},
    {"ExtraTreesClassifier": {"max_features": 0.412, "min_samples_leaf": 2, "n_estimators": 60}, "@gain": 2.4},
    {
        "TableEncoder": {"numbers": "normal", "knots": 3},
        "ImportanceWeights": {},
        "NetworkClassifier": {"width": 32, "depth": 3, "learning_rate": 0.00633, "weight_decay": 0.116},
        "@gain": 2.8,
    },
    {"GaussianNB": {}, "@gain": 0.31},
    {"LogisticRegression": logistic_penalty(C=3.67), "@gain": 1.6},
    {
        "TableEncoder": {"knots": 3},
        "ImportanceWeights": {},
        "KernelRegressor": {"gamma": 1.01, "alpha": 0.013},
        "@gain": 5.9,
    },
    {"ArithmeticFeatures": {}, "LGBMClassifier": {"colsample_bytree": 0.4}, "@gain": 2.8},
    {"TableEncoder": {"numbers": "normal", "knots": 3}, "LogisticRegression": logistic_penalty(C=1620.0), "@gain": 2.4},
    {"SVC": {}, "@gain": 0.75},
    {"ExtraTreesClassifier": {}, "@gain": 2.8},
    {
        "PCA": {"whiten": True},
        "NetworkClassifier": {"width": 64, "depth": 3, "learning_rate": 0.00729, "weight_decay": 0.3, "dropout": 0.05},
        "@gain": 1.5,
    },
    {"ExtraTreesClassifier": {"max_features": 0.0669, "min_samples_leaf": 3, "n_estimators": 60}, "@gain": 1.7},
]

REGRESSOR_STARTS: list[Config] = [
    {"Ridge": {}, "@gain": 50.0},
    {
        "TableEncoder": {"knots": 7},
        "Ridge": {"alpha": 0.119, "ScaledTarget__scale": "log"},
        "@gain": 29.0,
        "@only_if": ["positive_target"],
    },
    {"ImportanceWeights": {}, "KernelRegressor": {"kernel": "matern", "gamma": 1.5, "alpha": 0.05}, "@gain": 11.0},
    {"BayesianRidge": {}, "@gain": 8.9},
    {
        "ArithmeticFeatures": {},
        "LGBMRegressor": {
            "learning_rate": 0.13,
            "colsample_bytree": 0.4,
            "subsample": 0.795,
            "reg_lambda": 1.27,
            "max_bin": 63,
        },
        "@gain": 5.1,
    },
    {"PCA": {"n_components": 0.99999, "whiten": True}, "KernelRegressor": {"gamma": 0.4, "alpha": 0.003}, "@gain": 6.0},
    {"AdditiveRegressor": {}, "@gain": 2.5},
    {
        "LGBMRegressor": {"num_leaves": 7, "min_child_samples": 5, "subsample": 0.6, "reg_lambda": 5.0, "max_bin": 63},
        "@gain": 1.7,
    },
    {
        "NetworkRegressor": {"depth": 1, "learning_rate": 0.0155, "dropout": 0.5, "ScaledTarget__scale": "log"},
        "@gain": 1.1,
        "@only_if": ["positive_target"],
    },
    {
        "TableEncoder": {"numbers": "normal"},
        "KernelRegressor": {"kernel": "matern", "gamma": 1.5, "alpha": 0.05},
        "@gain": 1.8,
    },
    {
        "TableEncoder": {"numbers": "normal", "knots": 3},
        "ImportanceWeights": {"keep": 0.95},
        "KernelRegressor": {"gamma": 0.5, "alpha": 0.0155, "ScaledTarget__scale": "log"},
        "@gain": 2.4,
        "@only_if": ["positive_target"],
    },
    {
        "TableEncoder": {"numbers": "normal", "knots": 3},
        "ImportanceWeights": {},
        "KernelRegressor": {"kernel": "laplace", "gamma": 0.5, "alpha": 0.05},
        "@gain": 2.4,
    },
    {
        "KernelMetric": {"rotate": True},
        "KernelRegressor": {"kernel": "laplace", "gamma": 0.434, "alpha": 9.24e-07, "ScaledTarget__scale": "log"},
        "@gain": 2.3,
        "@only_if": ["positive_target"],
    },
]
