"""The records as a leaderboard, and as TPOT's dictionary."""

import dataclasses
from typing import Any

import pandas as pd

from autopipe.records import Record, Summary


def leaderboard(records: list[Record], summary: Summary, noun: str) -> pd.DataFrame:
    """Best first. Only pipelines that finished every fold have a score."""
    weights = {member.pipeline: member.weight for member in summary.members}
    rows = [
        (
            *(r.pipeline, r.score if r.status == "ok" else float("nan"), summary.constant_score),
            *(weights.get(r.pipeline, 0.0), r.status, r.family, r.operator_count, r.generation),
            *(len(r.fold_scores), r.rows, r.seconds, r.elapsed, r.predecessor, r.error),
        )
        for r in sorted(records, key=lambda record: (-record.score, record.operator_count))
    ]
    names = ["pipeline", "optimistic_score", "constant_score", "weight", "status", "family", "operator_count"]
    names += ["generation", "folds", "sample_rows", "seconds", "elapsed", "predecessor", "error"]
    columns = dict(zip(names, zip(*rows, strict=True) if rows else [()] * len(names), strict=True))
    if noun == "pipeline":
        return pd.DataFrame(columns | {"sample_rows": pd.array(columns["sample_rows"], "Int64")})
    renamed = {"pipeline": "mask", "operator_count": "n_features"}
    return pd.DataFrame(
        {renamed.get(n, n): v for n, v in columns.items() if n not in ("weight", "family", "sample_rows")}
    )


def evaluated_individuals(records: list[Record]) -> dict[str, dict[str, Any]]:
    individuals = {}
    for record in records:
        fields = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
        individuals[fields.pop("pipeline")] = {"internal_cv_score": fields.pop("score"), **fields}
    return individuals
