"""Name a step's input features, for `get_feature_names_out`."""

from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

Names = Sequence[str] | np.ndarray | None


def input_names(step: BaseEstimator, given: Names) -> list[str]:
    """Give the names that were passed in, or else those of the training table, or else x0, x1 and so on."""
    check_is_fitted(step)
    if given is None:
        known = getattr(step, "feature_names_in_", getattr(step, "names_", None))
        return [f"x{i}" for i in range(step.n_features_in_)] if known is None else list(map(feature_name, known))
    if len(given) != step.n_features_in_:
        raise ValueError(f"input_features should have length equal to {step.n_features_in_}, got {len(given)}.")
    return list(map(str, given))


def feature_name(column: object) -> str:
    """Name a column as scikit-learn does: by itself, or as x3 if it is only a position."""
    return f"x{column}" if isinstance(column, int | np.integer) else str(column)


def as_names(names: Iterable[str]) -> np.ndarray:
    return np.array(list(names), dtype=object)
