"""Put metrics, scores and pipelines into words that a person can read.

A score is always higher for a better model, so an error is stored as a negative number. People see the error
itself, and a squared error as its root, which is in the target's units. `metric` is always `Summary.metric`.
"""

import re
import textwrap
from collections.abc import Hashable, Iterator
from decimal import Decimal
from math import isfinite, sqrt

_ERRORS = {
    "neg_mean_squared_error": "RMSE",
    "neg_root_mean_squared_error": "RMSE",
    "neg_mean_squared_log_error": "RMSLE",
    "neg_root_mean_squared_log_error": "RMSLE",
    "neg_mean_absolute_error": "MAE",
    "neg_mean_absolute_percentage_error": "MAPE",
    "neg_median_absolute_error": "median absolute error",
    "neg_max_error": "largest error",
    "neg_mean_pinball_loss": "pinball loss",
    "neg_mean_poisson_deviance": "Poisson deviance",
    "neg_mean_gamma_deviance": "gamma deviance",
    "neg_mean_tweedie_deviance": "Tweedie deviance",
    "neg_log_loss": "log loss",
    "neg_brier_score": "Brier score",
    "neg_negative_likelihood_ratio": "negative likelihood ratio",
}
_SQUARED = ("neg_mean_squared_error", "neg_mean_squared_log_error")
_PERCENTAGE = "neg_mean_absolute_percentage_error"
# In any other name, these words are replaced and the rest stay.
_WORDS = {
    "roc": "ROC",
    "auc": "AUC",
    "f1": "F1",
    "r2": "R2",
    "d2": "D2",
    "jaccard": "Jaccard",
    "matthews": "Matthews",
    "corrcoef": "correlation",
    "ovr": "one-vs-rest",
    "ovo": "one-vs-one",
}
_MADE_SCORER = re.compile(r"make_scorer\(([^,()]+)(.*)\)", re.DOTALL)
_SHOWN_ARGUMENT = re.compile(r"\b(?:alpha|beta|power|k)=[\d.]+")

_INPUT, _UNION = "input_matrix", "CombineDFs"
_BRANCH = re.compile(rf"(?:(?<=, )|^)(?:\w+\()*{_INPUT}\b")  # the operators that open in front of an input
_LONGEST_LABEL = 100


def metric_name(metric: str, pos_label: Hashable = None) -> str:
    """Name what `shown_value` gives: "RMSE", "log loss", "F1 of the class 'yes'"."""
    key = _scorer_name(metric)
    if key in _ERRORS:
        name = _ERRORS[key]
    else:
        words = key.removeprefix("neg_") if is_error(metric) else key
        name = " ".join(_WORDS.get(word, word) for word in words.split("_")) if words.isidentifier() else "your metric"
    if _MADE_SCORER.fullmatch(metric) and (arguments := _SHOWN_ARGUMENT.findall(metric)):
        name += f" ({', '.join(arguments)})"
    return name if pos_label is None else f"{name} of the class {pos_label!r}"


def is_error(metric: str) -> bool:
    """Tell whether the value that is shown is lower for a better model."""
    return metric in _ERRORS or (bool(_MADE_SCORER.fullmatch(metric)) and "greater_is_better=False" in metric)


def shown_value(metric: str, score: float) -> float:
    """Turn a score into the value that is shown: an error is positive, and a squared one is its root."""
    if _scorer_name(metric) in _SQUARED:
        return sqrt(abs(score))
    return -score if is_error(metric) else score


def format_number(value: float) -> str:
    """Write four significant digits, with an exponent only at extreme sizes: "11,030", "0.8123"."""
    rounded = f"{value + 0.0:.4g}"  # the sum turns -0 into 0
    return f"{Decimal(rounded):,f}" if isfinite(value) and 1e-6 <= abs(value) < 1e15 else rounded


def format_score(metric: str, score: float) -> str:
    """Write a score as it is shown, without the metric's name: "11,030"."""
    value = shown_value(metric, score)
    return f"{format_number(100 * value)}%" if _scorer_name(metric) == _PERCENTAGE else format_number(value)


def format_interval(metric: str, interval: tuple[float, float]) -> str:
    """Write an interval of scores, from the lower shown value to the higher: "10,200 to 11,900"."""
    ends = sorted(interval, key=lambda score: shown_value(metric, score))
    return " to ".join(format_score(metric, score) for score in ends)


def named_score(metric: str, score: float) -> str:
    """Write a score behind its metric's name: "RMSE 11,030"."""
    return f"{metric_name(metric)} {format_score(metric, score)}"


def short_pipeline(label: str) -> str:
    """Name a pipeline by its steps, in the order in which they run: "PCA > Ridge". A mask's label is only shortened."""
    if not _BRANCH.match(label) or label.startswith(_INPUT):
        return textwrap.shorten(label, _LONGEST_LABEL, placeholder=" ...")
    names = (name for branch in _BRANCH.findall(label) for name in branch.split("("))
    return " > ".join(_steps(names))


def _steps(names: Iterator[str]) -> list[str]:
    """Take one branch from names in prefix order, and list its steps from first to last."""
    name = next(names, _INPUT)
    if name == _INPUT:
        return []
    if name != _UNION:
        return [*_steps(names), name]
    branches = [" > ".join(_steps(names)) or "input" for _ in range(2)]
    return [f"({' + '.join(branches)})"]


def _scorer_name(metric: str) -> str:
    """Turn the repr of what `make_scorer` made into a name like those of scikit-learn. Other names stay."""
    if not (made := _MADE_SCORER.fullmatch(metric)):
        return metric
    function = made[1].removesuffix("_score")
    return f"neg_{function}" if is_error(metric) else function
