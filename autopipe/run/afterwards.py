"""What a fitted estimator keeps for its report and for exporting other rows."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from autopipe.data.problem import Problem
from autopipe.ensemble.assembly import assemble
from autopipe.ensemble.final_model import Winner
from autopipe.records import HOLDOUT, Diagnostics, FitPlan, Member, Recipes, Summary
from autopipe.run.optimizer import Optimizer
from autopipe.steps.frames import as_frame
from autopipe.steps.guards import guarded
from autopipe.steps.sampling import random_rows

_SAMPLE_ROWS = 200
_RESIDUALS = 1000


def sample_of(X: Any) -> Any:
    table = X.tocsr() if sparse.issparse(X) else X if hasattr(X, "gather_every") else as_frame(X)
    rows = random_rows(table.shape[0], _SAMPLE_ROWS)
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def diagnostics_of(winner: Winner, problem: Problem) -> Diagnostics | None:
    if not winner.predictions:
        return None
    rows, first = np.unique(np.concatenate([problem.split(i)[1] for i in winner.predictions]), return_index=True)
    outputs, targets = np.concatenate(list(winner.predictions.values()))[first], problem.targets[rows]
    if problem.classes is None:
        pairs = np.column_stack([outputs[:, 0], targets - outputs[:, 0]])
        return Diagnostics(HOLDOUT in winner.predictions, residuals=pairs[random_rows(len(pairs), _RESIDUALS)])
    n = len(problem.classes)
    counts = np.bincount(targets * n + outputs.argmax(axis=1), minlength=n * n).reshape(n, n)
    return Diagnostics(HOLDOUT in winner.predictions, confusion=counts)


def rebuilt_row(
    row: Any, leaderboard: pd.DataFrame, recipes: Recipes, summary: Summary, optimizer: type[Optimizer]
) -> tuple[Pipeline, Summary]:
    labels = leaderboard.iloc[:, 0].tolist()
    is_position = isinstance(row, Integral) and -len(labels) <= int(row) < len(labels)
    label: Any = labels[row] if is_position else recipes.simplest if row == "simplest" else row
    if label not in labels:
        raise ValueError(
            f'row={row!r} is not "simplest", a label in leaderboard_ or one of its {len(labels)} positions.'
        )
    genome, rounds, sample = recipes.rows[label]
    plan = FitPlan(rounds=rounds, rows=sample)
    pipeline, columns = optimizer.rebuild(recipes.shared, genome, plan)
    score = leaderboard["optimistic_score"].iloc[labels.index(label)]
    summary = replace(summary, score=score, members=(Member("model", label, 1, plan),), threshold=None, holdout=None)
    guard = partial(guarded, bounds=summary.bounds, trend=summary.trend)
    return assemble(recipes.reader, recipes.clock, guard, columns, [("", pipeline)]), summary
