"""The one table of what particular classes do, where scikit-learn's tags cannot tell.

A subclass counts as its base. Nothing is imported here: a class can only be a subclass of one whose module is loaded.
"""

import sys

Capability = dict[str, str]  # for each module, the names of its classes that have it

TREES = {
    "sklearn.tree": "BaseDecisionTree",
    "sklearn.ensemble": "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor "
    "GradientBoostingClassifier GradientBoostingRegressor AdaBoostClassifier AdaBoostRegressor "
    "HistGradientBoostingClassifier HistGradientBoostingRegressor",
    "lightgbm": "LGBMModel",
    "xgboost": "XGBModel",
    "catboost": "CatBoost",
}
IGNORES_SCALE = {**TREES, "autopipe.steps": "ArithmeticFeatures"}
RESCALES = {
    "sklearn.preprocessing": "StandardScaler MinMaxScaler MaxAbsScaler RobustScaler QuantileTransformer "
    "PowerTransformer",
}
MAKES_NON_NEGATIVE = {
    "sklearn.preprocessing": "MinMaxScaler Binarizer KBinsDiscretizer OneHotEncoder SplineTransformer",
    "sklearn.decomposition": "NMF",
    "autopipe.steps": "CategoricalSelector",
}
MAKES_SIGNED = {
    "sklearn.preprocessing": "StandardScaler RobustScaler PowerTransformer",
    "autopipe.steps": "ArithmeticFeatures KernelMetric",
}
PROJECTS = {  # the result is dense, and signed unless listed above
    "sklearn.decomposition": "PCA IncrementalPCA KernelPCA SparsePCA MiniBatchSparsePCA TruncatedSVD FastICA "
    "FactorAnalysis NMF MiniBatchNMF DictionaryLearning MiniBatchDictionaryLearning SparseCoder "
    "LatentDirichletAllocation",
    "sklearn.kernel_approximation": "Nystroem RBFSampler AdditiveChi2Sampler SkewedChi2Sampler PolynomialCountSketch",
}
PAIRS_ROWS = {  # they hold a matrix of all pairs of rows
    "sklearn.kernel_ridge": "KernelRidge",
    "sklearn.gaussian_process": "GaussianProcessClassifier GaussianProcessRegressor",
    "sklearn.decomposition": "KernelPCA",
    "sklearn.manifold": "Isomap",
}
QUADRATIC_TIME = {**PAIRS_ROWS, "sklearn.svm": "SVC SVR NuSVC NuSVR"}  # in the number of rows
FITS_CURVES = {  # which go anywhere beyond the training range
    "autopipe.steps": "KernelRegressor KernelMetric NetworkClassifier NetworkRegressor",
    "sklearn.kernel_ridge": "KernelRidge",
    "sklearn.neural_network": "MLPClassifier MLPRegressor",
    "sklearn.preprocessing": "PolynomialFeatures",
    "sklearn.svm": "SVC SVR NuSVC NuSVR",
}
TAKES_TABLE = {
    "autopipe.steps": "OwnPipeline SparseRidge Forecaster AdditiveClassifier AdditiveRegressor"
}  # as it was read, and not encoded
LEARNS_LEVELS = {"autopipe.steps": "SparseRidge Forecaster"}  # each from its own few rows
MONOTONE = {  # they can be held monotone in chosen features
    "autopipe.steps": "AdditiveClassifier AdditiveRegressor",
    "lightgbm": "LGBMModel",
    "sklearn.ensemble": "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor "
    "HistGradientBoostingClassifier HistGradientBoostingRegressor",
    "sklearn.tree": "BaseDecisionTree",
}
KEEPS_ORDER = {
    "autopipe.steps": "EarlyStopped RecencyWeighted ScaledTarget QuantileShift"
}  # of its model's predictions
MAKES_POLYNOMIALS = {"sklearn.preprocessing": "PolynomialFeatures"}
MAY_CENTER = {"sklearn.preprocessing": "StandardScaler"}  # and then refuses sparse input, whatever its tags say
NEEDS_CODED_LABELS = {"xgboost": "XGBModel"}  # the classes must be 0, 1, 2 and so on
SCORES_COUNTS = {"sklearn.feature_selection": "chi2"}  # score functions that refuse negative numbers


def has(subject: object, capability: Capability) -> bool:
    """Tell whether an estimator, a class or a function is listed for a capability, or derives from a class that is."""
    lineage = (subject if isinstance(subject, type) else type(subject)).__mro__
    for module, names in capability.items():
        for name in names.split():
            listed = getattr(sys.modules.get(module), name, None)
            if listed is not None and (listed is subject or listed in lineage):
                return True
    return False
