"""The model that a search ends with, put together from its refitted members."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Self

import numpy as np
from sklearn.pipeline import Pipeline

from autopipe.data.problem import Problem
from autopipe.data.task import Steps
from autopipe.engine.candidate import Candidate
from autopipe.engine.genome import BaseBuilder
from autopipe.ensemble.assembly import assemble
from autopipe.ensemble.choice import Choice
from autopipe.records import HOLDOUT, FitPlan, Member, Outcome, Summary
from autopipe.steps import Thresholded
from autopipe.steps.base import fit_rows


@dataclass(frozen=True)
class Refit:
    """A candidate that was fitted on every row."""

    candidate: Candidate
    plan: FitPlan
    pipeline: Pipeline
    checked_loss: float = inf  # on some of its own training rows


@dataclass(frozen=True)
class FinalModel:
    pipeline: Pipeline  # fitted
    summary: Summary
    members: tuple[Candidate, ...] = ()  # none if it is the baseline
    # By split: what it predicts for the validation rows when trained without them, before any threshold.
    predictions: Mapping[int, np.ndarray] = field(default_factory=dict)

    def with_fold_predictions(self, choice: Choice, problem: Problem) -> Self:
        return replace(self, predictions=dict(enumerate(replace(choice, threshold=None).fold_predictions(problem))))

    def with_holdout(self, choice: Choice, outcomes: list[Outcome], problem: Problem, seconds: float) -> Self:
        """Add the holdout's score and predictions, from each member's outcome there, within `seconds`."""
        of_members = [outcome.predictions for outcome in outcomes if outcome.predictions is not None]
        decided = choice.predict(of_members, problem, HOLDOUT)
        score = outcomes[0].score if choice.is_plain else problem.score_folds([decided], [HOLDOUT])
        predictions = decided
        if choice.threshold is not None:
            predictions = replace(choice, threshold=None).predict(of_members, problem, HOLDOUT)
        return replace(
            self,
            summary=replace(self.summary, holdout=problem.estimate(score, decided, seconds)),
            predictions={**self.predictions, HOLDOUT: predictions},
        )


def final_model(
    choice: Choice, refits: Mapping[Candidate, Refit], problem: Problem, builder: BaseBuilder
) -> FinalModel:
    """Put a choice together from its members' refits."""
    members, pipelines = [], []
    families: Counter[str] = Counter()
    for candidate, weight in choice.weights.items():
        family = candidate.genome.family
        families[family] += 1
        name = family if families[family] == 1 else f"{family}_{families[family]}"
        members.append(Member(name, candidate.label, weight, refits[candidate].plan))
        pipelines.append(builder.behind_reader(refits[candidate].pipeline))

    steps = list(pipelines[0].steps)
    guarded: Callable[[Steps], Pipeline] = problem.guarded
    is_lone_classifier = len(members) == 1 and problem.task.has_classes and choice.threshold is None
    if is_lone_classifier and not choice.is_single:
        guarded = partial(problem.guarded, sharpness=members[0].weight)  # so that the model stays the last step
    elif not choice.is_single:
        named = [(member.name, guarded(pipeline.steps)) for member, pipeline in zip(members, pipelines, strict=True)]
        steps = [("vote", problem.task.ensemble(named, list(choice.weights.values()), choice.offset))]
    if choice.threshold is not None:
        name, last = steps[-1]
        steps[-1] = name, Thresholded.around(last, choice.threshold)

    columns = {column for candidate in choice.weights for column in builder.columns(candidate.genome)}
    pipeline = assemble(problem.reader, problem.time_reader, guarded, columns, steps)
    summary = replace(problem.summary(), score=choice.score, members=tuple(members), threshold=choice.threshold)
    return FinalModel(pipeline, summary, tuple(choice.weights))


def baseline_model(problem: Problem) -> FinalModel:
    """Fit the model that ignores X."""
    model = problem.task.baseline_model(problem.y, problem.weights)
    fit_rows(model, np.empty((len(problem.y), 0)), problem.y, problem.weights)
    # scikit-learn refuses a mix of text and other labels, so the reader then hands on a single column.
    labels = list(getattr(problem.X, "columns", ()))
    columns = labels[:1] if len({isinstance(label, str) for label in labels}) > 1 else []
    pipeline = assemble(problem.reader, problem.time_reader, problem.guarded, columns, [("model", model)])
    predictions = {0: problem.baseline_predictions(*problem.folds[0])}
    return FinalModel(pipeline, replace(problem.summary(), score=problem.baseline_score), predictions=predictions)


def unfitted_pipeline(candidate: Candidate, plan: FitPlan, problem: Problem, builder: BaseBuilder) -> Pipeline:
    """Build one candidate as a pipeline that takes the user's table."""
    steps = builder.behind_reader(builder.build(candidate.genome, plan)).steps
    return assemble(problem.reader, problem.time_reader, problem.guarded, builder.columns(candidate.genome), steps)
