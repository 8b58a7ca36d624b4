"""Show the search's records as a leaderboard, and as TPOT's dictionary."""

import dataclasses

import pandas as pd

from autopipe.records import Record, Summary


def leaderboard(records: list[Record], summary: Summary, noun: str) -> pd.DataFrame:
    """Tabulate the candidates, the best first. Only those that finished every fold have a score.

    `noun` is "pipeline", or "mask" for a selector's table.
    """
    weights = {member.pipeline: member.weight for member in summary.members}
    ranked = sorted(records, key=lambda record: (-record.score, record.operator_count))

    def copied(*names: str) -> dict[str, list[object]]:
        return {name: [getattr(record, name) for record in ranked] for name in names}

    board = pd.DataFrame(
        {
            **copied("pipeline"),
            "optimistic_score": [record.score if record.status == "ok" else float("nan") for record in ranked],
            "constant_score": summary.baseline_score,
            "weight": [weights.get(record.pipeline, 0.0) for record in ranked],
            **copied("status", "family", "operator_count", "generation"),
            "folds": [len(record.fold_scores) for record in ranked],
            "sample_rows": pd.array([record.rows for record in ranked], "Int64"),
            **copied("seconds", "elapsed", "predecessor", "error"),
        }
    )
    if noun == "pipeline":
        return board
    board = board.drop(columns=["weight", "family", "sample_rows"])
    return board.rename(columns={"pipeline": "mask", "operator_count": "n_features"})


def evaluated_individuals(records: list[Record]) -> dict[str, dict[str, object]]:
    """Map each pipeline's label to its record, as TPOT does."""
    individuals = {}
    for record in records:
        fields = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
        individuals[fields.pop("pipeline")] = {"internal_cv_score": fields.pop("score"), **fields}
    return individuals
