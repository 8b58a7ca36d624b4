"""What an operator needs and gives, read from its scikit-learn tags where they can tell."""

from dataclasses import dataclass
from typing import Any, Literal

from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from autopipe.steps import ArithmeticFeatures, ColumnMask, FeatureSetSelector, OwnPipeline, TableEncoder

Kind = Literal["Classifier", "Regressor", "Selector", "Transformer", "Mask", "ColumnSet", "Encoder"]

_TREE_MODULES = ("sklearn.tree", "lightgbm", "xgboost", "catboost")
_TREE_ENSEMBLES = ("RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting", "AdaBoost")
_RESCALERS = {
    "StandardScaler",
    "MinMaxScaler",
    "MaxAbsScaler",
    "RobustScaler",
    "QuantileTransformer",
    "PowerTransformer",
}
_MAKE_NON_NEGATIVE = {"MinMaxScaler", "Binarizer", "KBinsDiscretizer", "OneHotEncoder", "SplineTransformer", "NMF"}
_MAKE_SIGNED = {"StandardScaler", "RobustScaler", "PowerTransformer", "ArithmeticFeatures", "KernelMetric"}
_PAIR_ROWS = ("KernelRidge", "GaussianProcess", "KernelPCA", "Isomap")
KERNEL_MODELS = (*_PAIR_ROWS, "SVC", "SVR", "NuSV")
_PROJECTION_MODULES = ("sklearn.decomposition", "sklearn.kernel_approximation")


@dataclass(frozen=True, slots=True)
class Traits:
    kind: Kind
    takes_sparse: bool
    takes_missing: bool
    takes_weights: bool
    gives_scores: bool  # probabilities, or margins that can be made into them
    needs_non_negative: bool
    ignores_scale: bool
    rescales: bool
    makes_dense: bool
    pairs_rows: bool  # it holds a matrix of all pairs of rows
    takes_table: bool  # as it was read, and not encoded
    signs: Literal["kept", "non_negative", "signed"]  # an unknown class counts as "kept"; the pre-test will tell
    splits_rows_blindly: bool  # inside itself, without regard to groups or time


def read_traits(core: Any, wrapped: Any) -> Traits:
    """`wrapped` is `core` inside its wrappers, if it has any."""
    name, module, tags = type(core).__name__, type(core).__module__, get_tags(core).input_tags
    kind, params = _kind(wrapped), core.get_params()
    inner = [value for value in params.values() if hasattr(value, "fit")]
    projects = module.startswith(_PROJECTION_MODULES)
    signed = projects or name in _MAKE_SIGNED or kind in ("Classifier", "Regressor")
    neutral = kind in ("Selector", "Mask", "ColumnSet", "Encoder") or isinstance(core, ArithmeticFeatures)
    return Traits(
        kind=kind,
        takes_sparse=tags.sparse and not (name == "StandardScaler" and core.with_mean),
        takes_missing=tags.allow_nan and not hasattr(core, "score_func"),
        takes_weights=has_fit_parameter(_last_step(core), "sample_weight"),
        gives_scores=hasattr(wrapped, "predict_proba") or hasattr(wrapped, "decision_function"),
        needs_non_negative=tags.positive_only or getattr(params.get("score_func"), "__name__", "") == "chi2",
        ignores_scale=(_is_trees(core) or neutral) and all(map(_is_trees, inner)),
        rescales=name in _RESCALERS,
        makes_dense=projects,
        pairs_rows=pairs_rows(core),
        takes_table=isinstance(core, OwnPipeline),
        signs="non_negative" if name in _MAKE_NON_NEGATIVE else "signed" if signed else "kept",
        splits_rows_blindly=any(
            key.split("__")[-1] == "cv" or (key.endswith("early_stopping") and value) for key, value in params.items()
        ),
    )


def pairs_rows(estimator: Any) -> bool:
    return any(type(part).__name__.startswith(_PAIR_ROWS) for part in (estimator, *estimator.get_params().values()))


def _last_step(estimator: Any) -> Any:
    return estimator.estimator[-1] if isinstance(estimator, OwnPipeline) else estimator


def _is_trees(estimator: Any) -> bool:
    return type(estimator).__module__.startswith(_TREE_MODULES) or type(estimator).__name__.startswith(_TREE_ENSEMBLES)


def _kind(estimator: Any) -> Kind:
    if isinstance(estimator, FeatureSetSelector):
        return "ColumnSet"
    if isinstance(estimator, ColumnMask):
        return "Mask"
    if isinstance(estimator, TableEncoder):
        return "Encoder"
    if hasattr(estimator, "get_support"):
        return "Selector"
    if is_classifier(estimator):
        return "Classifier"
    if is_regressor(estimator):
        return "Regressor"
    if hasattr(estimator, "transform"):
        return "Transformer"
    raise TypeError("it needs ClassifierMixin or RegressorMixin, listed before BaseEstimator, or a transform method")
