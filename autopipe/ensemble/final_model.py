"""The model that a run ends with, put together from its fitted members."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from autopipe.data.problem import Problem
from autopipe.engine.candidate import Candidate
from autopipe.ensemble.assembly import assemble
from autopipe.ensemble.selection import Choice
from autopipe.records import HOLDOUT, FitPlan, Member, Outcome, Summary
from autopipe.run.optimizer import Optimizer
from autopipe.steps.base import fit_rows


@dataclass(frozen=True)
class Winner:
    pipeline: Pipeline  # fitted
    summary: Summary
    members: tuple[Candidate, ...] = ()  # none if it is a constant
    predictions: dict[int, np.ndarray] = field(
        default_factory=dict
    )  # on the holdout if there is one, or else each fold


def assembled_winner(
    optimizer: Optimizer, choice: Choice, plans: Sequence[FitPlan], pipelines: Sequence[Pipeline], score: float
) -> Winner:
    """The plans and the fitted pipelines are in the order of the choice's members."""
    problem, members, families = optimizer.problem, [], Counter[str]()
    for (candidate, weight), plan in zip(choice.weights.items(), plans, strict=True):
        families[family := candidate.genome.family] += 1
        name = family if families[family] == 1 else f"{family}_{families[family]}"
        members.append(Member(name, candidate.label, weight, plan))
    named = [(member.name, optimizer.for_users(fitted)) for member, fitted in zip(members, pipelines, strict=True)]
    columns = {column for candidate in choice.weights for column in optimizer.builder.columns(candidate.genome)}
    weights = None if choice.is_single else list(choice.weights.values())
    pipeline = assemble(problem.reader, problem.clock, problem.guarded, columns, named, weights, choice.threshold)
    summary = replace(problem.summary(), score=score, members=tuple(members), threshold=choice.threshold)
    return Winner(pipeline, summary, tuple(choice.weights))


def baseline_model(problem: Problem) -> Winner:
    constant = fit_rows(Pipeline([("model", problem.task.baseline_model())]), problem.X, problem.y, problem.weights)
    summary = replace(problem.summary(), score=problem.baseline_score)
    return Winner(assemble(problem.reader, problem.clock, problem.guarded, (), [("", constant)]), summary)


def with_estimate(winner: Winner, choice: Choice, outcomes: list[Outcome], problem: Problem, seconds: float) -> Winner:
    """From each member's outcome on the holdout, within `seconds`."""
    answers: list[Any] = [outcome.predictions for outcome in outcomes]
    outputs = choice.predictions(answers, problem.classes is not None)
    score = outcomes[0].score if choice.is_plain else problem.score_folds([outputs], [HOLDOUT])
    summary = replace(winner.summary, holdout=problem.estimate(score, outputs, seconds))
    return replace(winner, summary=summary, predictions={HOLDOUT: outputs})
