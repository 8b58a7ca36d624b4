"""Choose between the best single pipeline and the vote, and tune its threshold, by the user's metric."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from statistics import fmean

import numpy as np

from autopipe.engine.archive import Archive
from autopipe.engine.candidate import Candidate
from autopipe.ensemble.selection import Choice, choose_vote, decided

Scorer = Callable[[list[np.ndarray], Iterable[int]], float]  # of some splits' outputs, pooled; NaN if it cannot tell

_THRESHOLDS = 21


def choose_winner(
    archive: Archive,
    affordable: Callable[[list[Candidate]], bool],
    scorer: Scorer,
    *,
    tune_threshold: bool,
    bound_certainty: bool,
    by_log_loss: bool,
) -> tuple[Choice, float] | None:
    """The choice and its mean score over the folds. None if nothing can be refitted."""
    archive.update_vote(affordable)
    best = max((c for c in archive.contenders if affordable([c])), key=lambda c: c.rank, default=None)
    if best is None:
        return None
    choices = [_never_certain(best, archive) if bound_certainty else Choice({best: 1})]
    if (vote := archive.vote) and not vote.is_single:
        choices.append(vote)
    if tune_threshold:
        tunable = [choice for choice in choices if all(map(archive.can_vote, choice.weights))]
        choices += filter(None, (_with_threshold(choice, scorer) for choice in tunable))
    scores = [best.score if choice.is_plain else _mean_score(choice, archive, scorer) for choice in choices]
    if np.isnan(scores[0]):  # the scorer needs a real model
        scores[0] = best.score
    doubts = [_imagined_mistake(choice, archive) if by_log_loss else 0 for choice in choices]
    winner = np.nanargmax(np.subtract(scores, doubts))
    return choices[winner], scores[winner]


def _mean_score(choice: Choice, archive: Archive, scorer: Scorer) -> float:
    folds = choice.fold_outputs(archive.truth.classify)
    return fmean(scorer([outputs], [split]) for split, outputs in enumerate(folds))


def _never_certain(best: Candidate, archive: Archive) -> Choice:
    """If the folds hold no mistake, nothing has checked its certainty, so it gets the bound that an ensemble has."""
    values, rows = archive.values(best), archive.all_rows
    if not archive.can_vote(best) or (values.argmax(axis=0) != rows.targets).any():
        return Choice({best: 1})
    alone = choose_vote({best: values}, rows, 1, lambda members: True)
    return alone if alone and not alone.is_single else Choice({best: 0.999})


def _imagined_mistake(choice: Choice, archive: Archive) -> float:
    """Or on folds without a mistake, the surest of all would win, and its first mistake would cost without limit."""
    probabilities = archive.truth.joined(choice.fold_outputs(classify=True))
    among_those = archive.all_rows.imagined_mistake(np.log(np.maximum(probabilities, np.finfo(float).eps)).T)
    return among_those / archive.truth.thinning  # the score is of every row


def _with_threshold(choice: Choice, scorer: Scorer) -> Choice | None:
    """None if the metric would rather have one class for every row, as recall would."""
    folds = choice.fold_outputs(classify=True)
    probabilities = np.concatenate(folds)[:, 1]
    # Evenly through the expected members of the rarer class, which is where the decisions change.
    rarer = np.sort(probabilities) if probabilities.mean() < 0.5 else np.sort(1 - probabilities)
    steps = np.interp(np.linspace(0.01, 0.95, _THRESHOLDS), np.cumsum(rarer) / (rarer.sum() or 1), rarer)
    thresholds = [float(f"{step:.3g}") for step in steps]
    thresholds = thresholds if probabilities.mean() < 0.5 else [round(1 - threshold, 9) for threshold in thresholds]
    scores = [scorer([decided(fold, t) for fold in folds], range(len(folds))) for t in (*thresholds, 0.0, 2.0)]
    if not max(scores[:-2]) > max(scores[-2:]):
        return None
    smoothed = np.convolve(np.pad(scores[:-2], 1, "edge"), [0.25, 0.5, 0.25], "valid")
    return replace(choice, threshold=thresholds[smoothed.argmax()])
