"""The masks, selectors and preprocessors that the presets draw on."""

from math import inf

from operator_configs.models import Config

_TRANSFORMERS: Config = {
    "autopipe.steps.ColumnMask": {"@weight": 1.5, "@cost": (0, 0, 0, 0)},
    "autopipe.steps.TableEncoder": {
        "numbers": ["standard", "normal"],
        "categories": ["one_hot", "target"],
        "knots": [0, 1, 3, 7],
        "pairs": [0, 2, 6],
        "@only_if": {"categories": "categories", "pairs": "categories"},
        "@cost": (0.002, 1, 1, 0),
        "@weight": 3,
    },
    "autopipe.steps.ImportanceWeights": {
        "power": {"choice": [0.0, 0.15, 0.25, 0.35, 0.5], "start": 0.25},
        "keep": {"choice": [0.6, 0.8, 0.9, 0.95, 0.99, 1.0], "start": 0.99},
        "@cost": (0.015, 0.6, 0.9, 0.4),
        "@weight": 1.5,
    },
    "autopipe.steps.KernelMetric": {
        "rounds": {"uniform": [1, 5], "start": 2},
        "rotate": [False, True],
        "alpha": [0.0001, 0.01, 0.3],
        "@cost": (0.07, 0.6, 0.5, 0.2),
        "@columns": (0, 1000),
        "@weight": 1.5,
    },
    "autopipe.steps.ArithmeticFeatures": {
        "n_features": {"choice": [2, 5, 10, 20, 40], "start": 10},
        "n_columns": {"choice": [3, 5, 8, 12, 16], "start": 8},
        "@cost": (0.05, 0.6, 0.6, 0.4),
        "@weight": 1.5,
    },
    "sklearn.decomposition.PCA": {
        "n_components": {"choice": [0.8, 0.9, 0.97, 0.99, 0.999, 0.99999, 0.9999999], "start": 0.99},
        "whiten": [False, True],
        "@cost": (0.002, 1, 1.5, 0),
        "@weight": 0.7,
    },
    "sklearn.preprocessing.SplineTransformer": {
        "n_knots": {"uniform": [3, 8], "start": 4},
        "degree": {"choice": [2, 3], "start": 2},
        "include_bias": False,
        "@family": "spline",
        "@cost": (0.015, 1, 1.3, 0.5),
        "@columns": (0, 200),
        "@weight": 0.4,
    },
    "sklearn.preprocessing.PolynomialFeatures": {
        "include_bias": False,
        "@cost": (0.03, 1, 2.5, 0.5),
        "@columns": (0, 40),
        "@weight": 0.3,
    },
    "sklearn.preprocessing.Normalizer": {"@cost": (0.001, 1, 1, 0), "@weight": 0.2},
}


def _selectors(score_function: str) -> Config:
    shared = {"score_func": {f"sklearn.feature_selection.{score_function}": None}, "@cost": (0.001, 1, 1, 0)}
    return {
        "sklearn.feature_selection.SelectPercentile": {
            "percentile": {"log": [5, 95], "start": 60},
            **shared,
            "@weight": 0.7,
        },
        "sklearn.feature_selection.SelectKBest": {"k": {"log": [2, 1000]}, **shared, "@columns": (1000, inf)},
    }


FOR_CLASSES = _TRANSFORMERS | _selectors("f_classif")
FOR_REGRESSION = _TRANSFORMERS | _selectors("f_regression")

SCALERS: Config = {
    "sklearn.preprocessing.MinMaxScaler": {"clip": True, "@cost": (0.001, 1, 1, 0), "@weight": 0.5},
    "sklearn.preprocessing.RobustScaler": {"@cost": (0.003, 1, 1, 0), "@weight": 0.3},
}
FOR_SPARSE: Config = {
    "sklearn.preprocessing.MaxAbsScaler": {"@cost": (0.001, 1, 1, 0)},
    "sklearn.feature_extraction.text.TfidfTransformer": {"@cost": (0.001, 1, 1, 0)},
    "sklearn.decomposition.TruncatedSVD": {"n_components": {"log": [2, 200], "start": 50}, "@cost": (0.05, 1, 1, 0)},
}
