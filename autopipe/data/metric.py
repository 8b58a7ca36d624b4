"""Turn the `scoring` parameter into a metric."""

import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.metrics import make_scorer

from autopipe.data.formulas import ON_PROBABILITIES, Formula, formula_for
from autopipe.data.losses import Loss
from autopipe.data.metric_losses import listed_loss
from autopipe.messages import did_you_mean
from autopipe.private_apis import scorer_parts
from autopipe.records import TaskName
from autopipe.steps.frames import Table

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


@dataclass(frozen=True)
class Metric:
    """What candidates are ranked by. Higher scores are better."""

    name: str
    scorer: Callable[..., float]
    named: bool  # one of scikit-learn's, which reads nothing but one set of predictions
    formula: Formula | None = None
    pos_label: Hashable = None
    loss: Loss | None = None  # of a regression, if the metric is one of scikit-learn's

    @property
    def has_formula_on_probabilities(self) -> bool:
        return self.formula is not None and self.name in ON_PROBABILITIES

    @property
    def takes_margins(self) -> bool:
        """Whether a classifier's margins may do in place of probabilities."""
        return not self.named or self.name in ("roc_auc", "average_precision", "top_k_accuracy")

    @property
    def best_score(self) -> float:
        """The most that it can give."""
        if not self.named or self.name in _UNBOUNDED_METRICS:
            return np.inf
        parts = scorer_parts(self.scorer)
        is_negated = self.name.startswith("neg_") or (parts is not None and parts[1] < 0)
        return 0.0 if is_negated else 1.0

    @cached_property
    def takes_weights(self) -> bool:
        parts = scorer_parts(self.scorer)
        parameters = inspect.signature(parts[0] if parts else self.scorer).parameters.values()
        return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)

    def __call__(
        self, model: BaseEstimator, X: Table | None, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        weights = {"sample_weight": sample_weight} if sample_weight is not None and self.takes_weights else {}
        return float(self.scorer(model, X, y, **weights))


@dataclass(frozen=True)
class WithoutProbabilities:
    """In place of `scoring`: the default for a classifier that has no probabilities."""

    has_margins: bool

    def name(self, classes: np.ndarray | None) -> str:
        return "roc_auc" if self.has_margins and classes is not None and len(classes) == 2 else "balanced_accuracy"


def task_of(scoring: object) -> TaskName | None:
    """Give the task that one of scikit-learn's metrics is for."""
    if isinstance(scoring, str) and scoring in metrics.get_scorer_names():
        return "regression" if _loss_of(metrics.get_scorer(scoring)) else "classification"
    return "regression" if _loss_of(scoring) else None


def _loss_of(scorer: object) -> Loss | None:
    parts = scorer_parts(scorer)
    return None if parts is None else listed_loss(*parts)


def choose_metric(scoring: object, classes: np.ndarray | None, pos_label: Hashable = None) -> Metric:
    position = _positive_position(pos_label, classes)
    if callable(scoring):
        if getattr(scoring, "__module__", "").startswith("sklearn.metrics._") and hasattr(scoring, "__name__"):
            raise ValueError(f"scoring={scoring.__name__} is a metric, not a scorer. Wrap it in make_scorer().")
        name, loss = getattr(scoring, "__name__", repr(scoring)), _loss_of(scoring)
        positive = _scorers_positive_class(scoring, classes, pos_label)
        return Metric(name, scoring, named=loss is not None, pos_label=positive, loss=loss)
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
    return Metric(scoring, scorer, True, formula, positive, _loss_of(scorer))


def _scorers_positive_class(scorer: object, classes: np.ndarray | None, pos_label: Hashable) -> Hashable:
    """Find the class that the user's scorer is about. If its metric takes one, `pos_label` must not contradict it."""
    parts = scorer_parts(scorer)
    if parts is None or classes is None or len(classes) != 2:
        return None
    function, _, settings = parts
    if (parameter := inspect.signature(function).parameters.get("pos_label")) is None:
        return None
    its_own = settings.get("pos_label", parameter.default)
    if pos_label is not None and its_own != pos_label:
        raise ValueError(f"pos_label={pos_label!r} does not reach your scorer. Give it to make_scorer() too.")
    return next((label for label in classes.tolist() if label == its_own), None)


def _positive_position(pos_label: Hashable, classes: np.ndarray | None) -> int:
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


def _neg_log_loss(model: BaseEstimator, X: Table, y: ArrayLike, sample_weight: np.ndarray | None = None) -> float:
    """Score by log loss. Unlike scikit-learn's scorer, this takes rows that lack a class."""
    likelihoods = (model.predict_proba(X) * (np.asarray(y)[:, None] == model.classes_)).sum(axis=1)
    return np.average(np.log(np.maximum(likelihoods, np.finfo(float).eps)), weights=sample_weight)
