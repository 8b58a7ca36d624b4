"""The methods that hand a fitted model over: as training code, as a trained package or as ONNX."""

import os
from collections.abc import Collection, Hashable
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from autopipe.records import Evidence, FitPlan, Member, Recipes, Summary

if TYPE_CHECKING:  # the methods import what they need; see base.py
    import pandas as pd

    from autopipe.inspection.evidence import LiveEvidence

FileName = str | os.PathLike[str]

_CHECKED_ROWS = 500


class Handover(BaseEstimator):
    """Writes a fitted search's model in forms that run without autopipe."""

    fitted_pipeline_: Pipeline
    leaderboard_: "pd.DataFrame"
    _summary: Summary
    _recipes: Recipes
    _evidence: "Evidence | LiveEvidence | None"

    def export(self, output_file_name: FileName = "", *, row: int | str | None = None) -> str | None:
        """Write the model as a Python module that runs without autopipe.

        The module has `exported_pipeline`, unfitted and seeded, and `fit(X, y)`, which
        gives a trained copy. Its steps are stock scikit-learn wherever they can be.

        Parameters
        ----------
        output_file_name : path, default=""
            Where to write it. With no name, the code is returned.
        row : int, str or None, default=None
            Export another model: a position or label in `leaderboard_`, or "simplest" for
            the smallest that ties with the best.

        Returns
        -------
        str or None
            The code, if there is no file name.
        """
        return deliver(self._code(row), output_file_name)

    def export_model(self, folder: FileName) -> None:
        """Write the trained model as a Python package that runs without autopipe.

        `from FOLDER import load` gives the function that loads it. The folder also has the
        pinned `requirements.txt`, and `schema.json`, which describes the columns.

        Parameters
        ----------
        folder : path
            Where to write it. Its name is the package's. An earlier model there is replaced.
        """
        from autopipe.export.package import write_package

        write_package(self._models(None), Path(folder))

    def to_onnx(self, path: FileName) -> None:
        """Write the trained model as ONNX, after checking it against the model. It needs the `onnx` extra.

        There is an input for each column, under its name. The outputs are `label` and
        `probabilities`, or `prediction`. A step that cannot be converted, such as one that
        reads text, is named in a ValueError; `onnx=True` keeps a search to what converts.

        Parameters
        ----------
        path : path
            The file to write.
        """
        from autopipe.export.onnx import write_onnx
        from autopipe.inspection.synthetic import synthetic_rows

        [(_, pipeline, summary), *others] = self._models(None)
        if others:
            raise ValueError("With several targets, call to_onnx on each of estimators_.")
        if self._evidence is None:
            raise ValueError("A model that version 0.3.0 saved cannot be converted. Its refit(X, y) can.")
        write_onnx(pipeline, summary, synthetic_rows(self, _CHECKED_ROWS), Path(path))

    def _rebuild(self, serialized: object, plan: FitPlan) -> tuple[Pipeline, Collection[Hashable]]:
        """Build a stored genome's pipeline as it follows the reader, and find the columns that it uses."""
        raise NotImplementedError

    def _code(self, row: int | str | None, script: str = "") -> str:
        from autopipe.export.code import export_code, export_targets

        models = self._models(row)
        return export_targets(models) if len(models) > 1 else export_code(*models[0][1:], script)

    def _models(self, row: int | str | None) -> list[tuple[Hashable, Pipeline, Summary]]:
        """List each target's name, pipeline and summary, which is all that an export format needs."""
        check_is_fitted(self)
        return [(self._summary.target, *self._model_in_row(row))]

    def _model_in_row(self, row: int | str | None) -> tuple[Pipeline, Summary]:
        """Give the final model, or build a row of the leaderboard again, unfitted."""
        from autopipe.ensemble.assembly import assemble
        from autopipe.steps.guards import guarded

        summary, recipes = self._summary, self._recipes
        if row is None:
            return self.fitted_pipeline_, summary
        labels = self.leaderboard_.iloc[:, 0].tolist()
        label = recipes.simplest if row == "simplest" else row
        if isinstance(row, Integral) and -len(labels) <= int(row) < len(labels):
            label = labels[int(row)]
        if not isinstance(label, str) or label not in labels:
            raise ValueError(
                f'row={row!r} is not "simplest", a label in leaderboard_ or one of its {len(labels)} positions.'
            )
        serialized, rounds, sample = recipes.rows[label]
        plan = FitPlan(rounds=rounds, rows=sample)
        pipeline, columns = self._rebuild(serialized, plan)
        guard = partial(guarded, bounds=summary.bounds, trend=summary.trend)
        score = self.leaderboard_["optimistic_score"].iloc[labels.index(label)]
        summary = replace(
            summary, score=score, members=(Member("model", label, 1, plan),), threshold=None, holdout=None
        )
        return assemble(recipes.reader, recipes.clock, guard, columns, pipeline.steps), summary


def deliver(text: str, file_name: FileName) -> str | None:
    """Write text to a file, or return it if there is no name."""
    if not file_name:
        return text
    Path(file_name).write_text(text, encoding="utf-8", errors="backslashreplace")
    return None
