"""Choose between the best single pipeline and the ensemble, and tune its threshold, by the user's metric."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from autopipe.data.problem import Problem
from autopipe.engine.archive import Affordable, Archive
from autopipe.engine.candidate import Candidate
from autopipe.ensemble.forecast_prior import ForecastPrior
from autopipe.ensemble.selection import select_ensemble, weigh_again
from autopipe.steps.guards import counted_targets

_THRESHOLDS = 21
_UNTUNED_METRICS = ("accuracy", "precision", "recall")  # the first suits a threshold of a half; the others, an extreme


@dataclass(frozen=True)
class Choice:
    """A model that is yet to be refitted: a weighted ensemble, or a single pipeline with a weight of one."""

    weights: dict[Candidate, float]
    score: float = np.nan  # the mean over the folds
    threshold: float | None = None  # on the last of two classes
    offset: float = 0.0  # added to a regression's predictions

    @property
    def is_single(self) -> bool:
        return list(self.weights.values()) == [1] and not self.offset

    @property
    def is_plain(self) -> bool:
        """Whether it predicts just what one pipeline does."""
        return self.is_single and self.threshold is None

    def predict(self, of_members: Sequence[np.ndarray], problem: Problem, split: int) -> np.ndarray:
        """Give its predictions for a split's validation rows, from those of each member."""
        predictions = of_members[0]
        if not self.is_single:
            blend = problem.task.blend(of_members, list(self.weights.values()), self.offset)
            train, _ = problem.split(split)
            predictions = problem.task.bounded(blend, counted_targets(*problem.y_true_and_weights(train)))
        return predictions if self.threshold is None else _decided(predictions, self.threshold)

    def fold_predictions(self, problem: Problem) -> list[np.ndarray]:
        by_fold = zip(*(member.predictions for member in self.weights), strict=True)
        return [self.predict(of_members, problem, split) for split, of_members in enumerate(by_fold)]


def choose_model(
    archive: Archive,
    problem: Problem,
    can_blend: Callable[[Candidate], bool],
    prior: ForecastPrior,
    affordable: Affordable,
    *,
    tune: bool,
) -> Choice | None:
    """Choose among the models that there is time to refit. Without `tune`, predictions stay as pipelines give them."""
    archive.update_ensemble(affordable)
    singles = [candidate for candidate in archive.contenders if affordable([candidate])]
    if archive.ensemble and problem.metric.named:  # a forecast's other models are in the ensemble, with their doubts
        singles = list(filter(prior.follows_time, singles)) or singles
    best = max(singles, key=lambda candidate: candidate.rank, default=None)
    if best is None:
        return None
    choices = [Choice({best: 1})]
    if tune and problem.task.has_classes and can_blend(best):
        choices = [_never_certain(best, archive)]
    if archive.ensemble and (prior.follows_time(best) or not Choice(archive.ensemble).is_single):
        choices.append(Choice(archive.ensemble))
    if tune:
        choices = [_with_offset(choice, archive) for choice in choices]
    if tune and _has_threshold_to_tune(problem):
        tunable = [choice for choice in choices if all(map(can_blend, choice.weights))]
        choices += filter(None, (_with_threshold(choice, problem) for choice in tunable))

    scores = [_score(choice, problem) for choice in choices]
    if np.isnan(scores[0]):  # the scorer needs a real model
        scores[0] = best.score
    by_log_loss = problem.metric.name == "neg_log_loss"
    penalties = [_smoothing(choice, archive, problem) if by_log_loss else 0 for choice in choices]
    winner = np.nanargmax(np.subtract(scores, penalties))
    return replace(choices[winner], score=scores[winner])


def estimate_again(earlier: Choice, archive: Archive, problem: Problem, prior: ForecastPrior, *, tune: bool) -> Choice:
    """Estimate a choice's weights, offset and threshold from its members' new predictions."""
    choice = earlier if earlier.is_single else replace(earlier, weights=weigh_again(earlier.weights, archive, prior))
    if tune:
        choice = _with_offset(choice, archive)
    if tune and _has_threshold_to_tune(problem):
        choice = _with_threshold(replace(choice, threshold=None), problem) or choice
    return replace(choice, score=_score(choice, problem))


def _score(choice: Choice, problem: Problem) -> float:
    """Give its mean score over the folds."""
    if choice.is_plain:
        return next(iter(choice.weights)).score
    return fmean(problem.score_folds([fold], [split]) for split, fold in enumerate(choice.fold_predictions(problem)))


def _with_offset(choice: Choice, archive: Archive) -> Choice:
    rows = archive.validation.rows()
    values = np.sum([weight * archive.values(member) for member, weight in choice.weights.items()], axis=0)
    offset = rows.loss.offset(values, rows.y_true, rows.weights)
    return replace(choice, offset=float(f"{offset:.4g}"))


def _never_certain(best: Candidate, archive: Archive) -> Choice:
    """Calibrate a classifier that made no mistake on the folds, or its first mistake could cost without limit."""
    values, rows = archive.values(best), archive.validation.rows()
    if (values.argmax(axis=0) != rows.y_true).any():
        return Choice({best: 1})
    alone = Choice(select_ensemble({best: values}, rows, 1, lambda members: True))
    # A weight of exactly one would leave out the floor that an ensemble puts under its probabilities.
    return Choice({best: 0.999}) if alone.is_single else alone


def _smoothing(choice: Choice, archive: Archive, problem: Problem) -> float:
    """Give what label smoothing adds to the log loss. Without it, the surest would win on folds with no mistake."""
    validation = archive.validation
    probabilities = np.maximum(validation.joined(choice.fold_predictions(problem)), np.finfo(float).eps)
    return validation.rows().smoothing(np.log(probabilities).T) / validation.thinning  # the score is of every row


def _has_threshold_to_tune(problem: Problem) -> bool:
    has_label_metric = "label_metric" in problem.profile.meta_features
    return has_label_metric and problem.task.n_outputs == 1 and problem.metric.name not in _UNTUNED_METRICS


def _with_threshold(choice: Choice, problem: Problem) -> Choice | None:
    """Tune the threshold. The result is None if the metric would rather have one class for every row."""
    folds = choice.fold_predictions(problem)

    def score(threshold: float) -> float:
        return problem.score_folds([_decided(fold, threshold) for fold in folds], range(len(folds)))

    thresholds = _thresholds_to_try(np.concatenate(folds)[:, 1])
    scores = list(map(score, thresholds))
    if not max(scores) > max(score(0.0), score(2.0)):
        return None
    smoothed = np.convolve(np.pad(scores, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    return replace(choice, threshold=thresholds[smoothed.argmax()])


def _thresholds_to_try(probabilities: np.ndarray) -> list[float]:
    """Step evenly through the expected members of the rarer class, which is where the decisions change."""
    is_rarer = probabilities.mean() < 0.5
    rarer = np.sort(probabilities if is_rarer else 1 - probabilities)
    steps = np.interp(np.linspace(0.01, 0.95, _THRESHOLDS), np.cumsum(rarer) / (rarer.sum() or 1), rarer)
    rounded = [float(f"{step:.3g}") for step in steps]
    return rounded if is_rarer else [round(1 - step, 9) for step in rounded]


def _decided(probabilities: np.ndarray, threshold: float) -> np.ndarray:
    is_last = probabilities[:, 1] >= threshold
    return np.column_stack([~is_last, is_last]).astype(float)
