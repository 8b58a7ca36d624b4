"""Score the baseline, a model that ignores X. That also shows that the metric suits the target."""

import time
from dataclasses import replace

import numpy as np

from autopipe.data.metric import task_of
from autopipe.data.metric_losses import SCORER_CALLS, probed_loss
from autopipe.data.problem import Problem
from autopipe.data.replay import Replay
from autopipe.data.task import Regression
from autopipe.messages import describe_error, quietly, warn
from autopipe.steps.base import take
from autopipe.steps.sampling import random_rows

_PROBED_ROWS = 300


def with_positive_bounds(problem: Problem) -> Problem:
    """Keep predictions above zero if the metric cannot score a zero, as a deviance cannot."""
    task = problem.task
    if not isinstance(task, Regression) or task.bounds != "auto" or problem.counted_y.min() != 0:
        return problem
    zeros = np.zeros((len(problem.folds[0][1]), 1))
    if not problem.scores_predictions or problem.metric.formula or np.isfinite(problem.score_folds([zeros], [0])):
        return problem
    return replace(problem, task=replace(task, bounds="positive"))


def with_probed_loss(problem: Problem, budget_seconds: float | None) -> Problem:
    """Give a regression the loss that the user's own scorer agrees with, unless that would use up the budget."""
    task = problem.task
    if not isinstance(task, Regression) or problem.metric.named or not problem.scores_predictions:
        return problem
    calls = SCORER_CALLS * min(1, _PROBED_ROWS / len(problem.folds[0][1])) + len(problem.folds)
    if budget_seconds is not None and calls * problem.scoring_seconds > max(1, 0.2 * budget_seconds):
        warn("The scorer is too slow to find its loss within this budget, so models minimize squared error.")
        return problem
    rows = problem.search_rows[random_rows(len(problem.search_rows), _PROBED_ROWS)]
    unweighted = replace(problem, weights=None)
    loss = probed_loss(lambda predictions: unweighted.try_score(predictions[:, None], rows), problem.y[rows])
    if loss == task.loss:
        return problem
    return with_baseline_score(replace(problem, task=replace(task, loss=loss)), may_drop_folds=True)


def with_baseline_score(problem: Problem, may_drop_folds: bool) -> Problem:
    """Score the baseline on each split, and note what the metric asks of a model.

    With `may_drop_folds`, a fold that the metric cannot score is left out, and is not an error.
    """
    if problem.weights is not None:
        problem = replace(problem, folds=[fold for fold in problem.folds if problem.weights[fold[0]].any()])
        if not problem.folds:
            raise ValueError("sample_weight is zero for all the training rows of every fold.")
    splits = problem.folds
    if problem.pooled:
        splits = [(problem.search_rows, np.concatenate([test for _, test in splits]))]
    metric = problem.metric
    scores = []
    cause = "it gave NaN or infinity"
    started = time.perf_counter()
    reads_probabilities = metric.has_formula_on_probabilities
    for train, test in [*splits, problem.holdout] if problem.holdout else splits:
        replay = Replay(problem.baseline_predictions(train, test), problem.task.classes, take(problem.given_X, test))
        try:
            with quietly():
                if metric.formula:
                    scores.append(problem.score_rows(replay.predictions, test))
                else:
                    scores.append(problem.score_model(replay, test))
        except Exception as error:
            if replay.is_to_blame(error) and not metric.named:
                if problem.pooled:
                    raise ValueError(f"Scores cannot be pooled: scoring={metric.name} needs the model.") from error
                return replace(problem, scores_predictions=False)  # only a real model can tell whether it works
            scores.append(np.nan)
            cause = describe_error(error)
        reads_probabilities |= replay.asked_for_probabilities
    held_out_score = scores.pop() if problem.holdout else 0.0
    usable = np.isfinite(scores)
    if not problem.task.has_classes and metric.named and task_of(metric.name) == "classification":
        usable[:] = False
        cause = "it scores classes"
    complaint = f"scoring={metric.name!r} cannot score this {problem.task.name} target"
    if not usable.any() or not (usable.all() or may_drop_folds):
        raise ValueError(f"{complaint}{f' on split {usable.argmin()} of cv' if usable.any() else ''}: {cause}")
    if not np.isfinite(held_out_score):
        raise ValueError(f"{complaint} on the holdout's rows: {cause}. Try a larger holdout.")
    return replace(
        problem,
        folds=problem.folds if problem.pooled else [fold for fold, keep in zip(splits, usable, strict=True) if keep],
        baseline_score=float(np.mean(scores, where=usable)),
        scoring_seconds=(time.perf_counter() - started) / len(splits),
        metric_reads_probabilities=reads_probabilities,
    )
