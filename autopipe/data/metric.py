"""Turn `scoring` into a scorer, which can also score predictions that were made earlier."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.metrics import make_scorer
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from autopipe.data.formulas import ON_PROBABILITIES, Formula, formula_for
from autopipe.messages import did_you_mean
from autopipe.records import TaskName
from autopipe.steps.base import Model

_UNBOUNDED_METRICS = ("mutual_info_score", "positive_likelihood_ratio")


def _likelihood_ratio(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    which: int,
    pos_label: object = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Give the positive (0) or the negative (1) ratio. scikit-learn's scorers always take the last class."""
    if pos_label is not None:
        y_true, y_pred = np.asarray(y_true) == pos_label, np.asarray(y_pred) == pos_label
    return metrics.class_likelihood_ratios(y_true, y_pred, sample_weight=sample_weight, replace_undefined_by=1.0)[which]


# Each makes its scorer, given `pos_label` if there are two classes.
_WITH_POSITIVE_CLASS = {
    "f1": partial(make_scorer, metrics.f1_score, zero_division=0),
    "precision": partial(make_scorer, metrics.precision_score, zero_division=0),
    "recall": partial(make_scorer, metrics.recall_score, zero_division=0),
    "jaccard": partial(make_scorer, metrics.jaccard_score, zero_division=0),
    "average_precision": partial(
        make_scorer, metrics.average_precision_score, response_method=("decision_function", "predict_proba")
    ),
    "neg_brier_score": partial(
        make_scorer, metrics.brier_score_loss, greater_is_better=False, response_method="predict_proba"
    ),
    "d2_brier_score": partial(make_scorer, metrics.d2_brier_score, response_method="predict_proba"),
    "positive_likelihood_ratio": partial(make_scorer, _likelihood_ratio, which=0),
    "neg_negative_likelihood_ratio": partial(make_scorer, _likelihood_ratio, which=1, greater_is_better=False),
}


class NeedsModel(LookupError):
    """A scorer asked a `Replay` for more than its stored predictions."""


class Replay(Model):
    """Stands in for a fitted model before a scorer, and gives stored predictions."""

    def __init__(self, outputs: np.ndarray, classes: np.ndarray | None, rows: Any) -> None:
        self.predictions = outputs
        self.classes = classes
        self.rows = rows  # the X that the outputs belong to
        self.asked_for_probabilities = False
        self.lacked_an_attribute = False

    @property
    def classes_(self) -> np.ndarray | None:
        return self.classes

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs_for(X)
        return outputs[:, 0] if self.classes is None else self.classes[outputs.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        self.asked_for_probabilities = True
        return self._outputs_for(X)

    def fit(self, X: object, y: object) -> NoReturn:
        raise NeedsModel("Stored predictions cannot be fitted.")

    def is_to_blame(self, error: Exception) -> bool:
        """Tell whether a scorer failed because it wanted a real model, and not through a fault of its own."""
        return isinstance(error, NeedsModel) or (isinstance(error, AttributeError) and self.lacked_an_attribute)

    def _outputs_for(self, X: Any) -> np.ndarray:
        if X is not self.rows:
            raise NeedsModel("There are no stored predictions for other rows.")
        return self.predictions

    def __getattr__(self, name: str) -> NoReturn:
        if not name.startswith("_"):
            self.lacked_an_attribute = True
        raise AttributeError(f"Stored predictions have no attribute {name!r}.")

    def __getitem__(self, step: object) -> NoReturn:
        raise NeedsModel("Stored predictions have no steps.")

    def __len__(self) -> NoReturn:
        raise NeedsModel("Stored predictions have no steps.")

    def __bool__(self) -> bool:
        return True

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.classes is None:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


@dataclass(frozen=True)
class Metric:
    name: str
    scorer: Callable[..., float]
    named: bool  # one of scikit-learn's, which reads nothing but one set of predictions
    formula: Formula | None = None
    pos_label: Any = None

    @property
    def has_formula_on_probabilities(self) -> bool:
        return self.formula is not None and self.name in ON_PROBABILITIES

    @property
    def best_score(self) -> float:
        """The most that it can give."""
        if not self.named or self.name in _UNBOUNDED_METRICS:
            return np.inf
        return 0.0 if self.name.startswith("neg_") else 1.0

    @cached_property
    def takes_weights(self) -> bool:
        parameters = inspect.signature(getattr(self.scorer, "_score_func", self.scorer)).parameters.values()
        return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        weights = {"sample_weight": sample_weight} if sample_weight is not None and self.takes_weights else {}
        return float(self.scorer(model, X, y, **weights))


@dataclass(frozen=True)
class WithoutProbabilities:
    """In place of `scoring`: the default for a classifier that has no probabilities."""

    has_margins: bool

    def name(self, classes: np.ndarray | None) -> str:
        return "roc_auc" if self.has_margins and classes is not None and len(classes) == 2 else "balanced_accuracy"


def task_of(scoring: Any) -> TaskName | None:
    """The task that a named metric is for."""
    if not isinstance(scoring, str) or scoring not in metrics.get_scorer_names():
        return None
    is_regression = metrics.get_scorer(scoring)._score_func.__module__.endswith("_regression")
    return "regression" if is_regression else "classification"


def choose_metric(scoring: Any, classes: np.ndarray | None, pos_label: Any = None) -> Metric:
    position = _positive_position(pos_label, classes)
    if callable(scoring):
        if getattr(scoring, "__module__", "").startswith("sklearn.metrics._") and hasattr(scoring, "__name__"):
            raise ValueError(f"scoring={scoring.__name__} is a metric, not a scorer. Wrap it in make_scorer().")
        if pos_label is not None:
            raise ValueError("pos_label applies to a named scoring. Give it to your scorer instead, in make_scorer().")
        return Metric(getattr(scoring, "__name__", repr(scoring)), scoring, named=False)
    if isinstance(scoring, WithoutProbabilities):
        scoring = scoring.name(classes)
    if scoring is None:
        scoring = "neg_mean_squared_error" if classes is None else "neg_log_loss"
    if not isinstance(scoring, str):
        raise TypeError(f"scoring must be a name or a function f(estimator, X, y), got {scoring!r}.")
    if scoring not in (names := metrics.get_scorer_names()):
        raise ValueError(f"scoring={scoring!r} is not one of scikit-learn's scorers.{did_you_mean(scoring, names)}")
    scorer, positive = metrics.get_scorer(scoring), None
    if classes is not None and scoring == "neg_log_loss":
        scorer = _neg_log_loss
    elif classes is not None and scoring in _WITH_POSITIVE_CLASS:
        positive = classes.tolist()[position] if len(classes) == 2 else None
        scorer = _WITH_POSITIVE_CLASS[scoring](**({} if positive is None else {"pos_label": positive}))
    formula = formula_for(scoring, 0 if classes is None else len(classes), position)
    return Metric(scoring, scorer, True, formula, positive)


def _positive_position(pos_label: Any, classes: np.ndarray | None) -> int:
    if pos_label is None:
        return 1
    labels = [] if classes is None else classes.tolist()
    if len(labels) != 2:
        raise ValueError(f"pos_label needs two classes, but y has {len(labels) or 'none: this is a regression'}.")
    if pos_label not in labels:
        raise ValueError(
            f"pos_label={pos_label!r} is not one of y's classes, {labels}.{did_you_mean(pos_label, labels)}"
        )
    return labels.index(pos_label)


def _neg_log_loss(model: Any, X: Any, y: Any, sample_weight: np.ndarray | None = None) -> float:
    """Unlike scikit-learn's scorer, this takes rows that lack a class."""
    likelihoods = (model.predict_proba(X) * (np.asarray(y)[:, None] == model.classes_)).sum(axis=1)
    return np.average(np.log(np.maximum(likelihoods, np.finfo(float).eps)), weights=sample_weight)
