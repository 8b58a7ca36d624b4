"""What an operator needs and gives, read from its scikit-learn tags and from the table in `capabilities`."""

from dataclasses import dataclass
from typing import Literal

from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.utils import get_tags

from autopipe.space import capabilities
from autopipe.space.capabilities import has
from autopipe.steps import ColumnMask, FeatureSetSelector, OwnPipeline, TableEncoder
from autopipe.steps.base import takes_weights

Kind = Literal["Classifier", "Regressor", "Selector", "Transformer", "Mask", "ColumnSet", "Encoder"]
Signs = Literal["kept", "non_negative", "signed"]
MODEL_KINDS = ("Classifier", "Regressor")


@dataclass(frozen=True, slots=True)
class Traits:
    """What the grammar, the builder and the cost model know about an operator."""

    kind: Kind
    takes_sparse: bool
    takes_missing: bool
    takes_weights: bool
    gives_scores: bool  # probabilities, or margins that can be made into them
    needs_non_negative: bool
    ignores_scale: bool
    rescales: bool
    makes_dense: bool
    makes_polynomials: bool
    fits_curves: bool
    pairs_rows: bool  # it holds a matrix of all pairs of rows
    takes_table: bool  # as it was read, and not encoded
    signs: Signs  # of its output; an unknown class counts as "kept", and a trial fit will tell
    splits_rows_blindly: bool  # inside itself, without regard to groups or time


def read_traits(core: BaseEstimator, wrapped: BaseEstimator) -> Traits:
    """Read an estimator's traits. `wrapped` is `core` inside its wrappers, if it has any."""
    kind = _kind(wrapped)
    tags = get_tags(core).input_tags
    params = core.get_params()
    centers = has(core, capabilities.MAY_CENTER) and getattr(core, "with_mean", False)
    ignores_scale = has(core, capabilities.IGNORES_SCALE) or kind in ("Selector", "Mask", "ColumnSet", "Encoder")
    inner_models = [value for value in params.values() if hasattr(value, "fit")]
    return Traits(
        kind=kind,
        takes_sparse=tags.sparse and not centers,
        takes_missing=tags.allow_nan and not hasattr(core, "score_func"),
        takes_weights=takes_weights(core.estimator if isinstance(core, OwnPipeline) else core),
        gives_scores=hasattr(wrapped, "predict_proba") or hasattr(wrapped, "decision_function"),
        needs_non_negative=tags.positive_only or has(params.get("score_func"), capabilities.SCORES_COUNTS),
        ignores_scale=ignores_scale and all(has(model, capabilities.TREES) for model in inner_models),
        rescales=has(core, capabilities.RESCALES),
        makes_dense=has(core, capabilities.PROJECTS),
        makes_polynomials=has(core, capabilities.MAKES_POLYNOMIALS),
        fits_curves=has(core, capabilities.FITS_CURVES),
        pairs_rows=pairs_rows(core),
        takes_table=has(core, capabilities.TAKES_TABLE),
        signs=_signs(core, kind),
        splits_rows_blindly=any(_splits_rows(name, value) for name, value in params.items()),
    )


def pairs_rows(estimator: BaseEstimator) -> bool:
    """Tell whether an estimator, or one inside it, holds a matrix of all pairs of rows."""
    return any(has(part, capabilities.PAIRS_ROWS) for part in (estimator, *estimator.get_params().values()))


def _splits_rows(parameter: str, value: object) -> bool:
    return parameter.split("__")[-1] == "cv" or (parameter.endswith("early_stopping") and bool(value))


def _signs(core: BaseEstimator, kind: Kind) -> Signs:
    if has(core, capabilities.MAKES_NON_NEGATIVE):
        return "non_negative"
    if kind in MODEL_KINDS or has(core, capabilities.MAKES_SIGNED) or has(core, capabilities.PROJECTS):
        return "signed"
    return "kept"


def _kind(estimator: BaseEstimator) -> Kind:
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
