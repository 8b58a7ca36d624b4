"""The model that a search ends with, put together from its refitted members."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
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
from autopipe.records import HOLDOUT, Diagnostics, FitPlan, Member, Outcome, Summary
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
    diagnostics: Diagnostics | None = None

    def with_fold_diagnostics(self, choice: Choice, problem: Problem) -> Self:
        rows, first = np.unique(np.concatenate([test for _, test in problem.folds]), return_index=True)
        predictions = np.concatenate(choice.fold_predictions(problem))[first]
        return replace(self, diagnostics=problem.task.diagnostics(problem.y_true[rows], predictions, on_holdout=False))

    def with_holdout(self, choice: Choice, outcomes: list[Outcome], problem: Problem, seconds: float) -> Self:
        """Add the holdout's score and diagnostics, from each member's outcome there, within `seconds`."""
        predictions = choice.predict([o.predictions for o in outcomes if o.predictions is not None], problem, HOLDOUT)
        score = outcomes[0].score if choice.is_plain else problem.score_folds([predictions], [HOLDOUT])
        y_true = problem.y_true[problem.split(HOLDOUT)[1]]
        return replace(
            self,
            summary=replace(self.summary, holdout=problem.estimate(score, predictions, seconds)),
            diagnostics=problem.task.diagnostics(y_true, predictions, on_holdout=True),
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
    fit_rows(model, problem.X, problem.y, problem.weights)
    pipeline = assemble(problem.reader, problem.time_reader, problem.guarded, (), [("model", model)])
    return FinalModel(pipeline, replace(problem.summary(), score=problem.baseline_score))


def unfitted_pipeline(candidate: Candidate, plan: FitPlan, problem: Problem, builder: BaseBuilder) -> Pipeline:
    """Build one candidate as a pipeline that takes the user's table."""
    steps = builder.behind_reader(builder.build(candidate.genome, plan)).steps
    return assemble(problem.reader, problem.time_reader, problem.guarded, builder.columns(candidate.genome), steps)
