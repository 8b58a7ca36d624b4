"""Carry out the commands that use a run's model: predict, evaluate and export."""

import sys
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

import joblib
import pandas as pd

from autopipe.cli.folder import MODEL_FILE, Run, as_csv, files_in, read_run
from autopipe.cli.tables import labelled_rows, new_rows
from autopipe.estimators import AutoPipe
from autopipe.feature_selection.selector import GeneticSelector
from autopipe.inspection.parts import reader_of
from autopipe.messages import warn
from autopipe.migrations import run_folders
from autopipe.steps import ReadTable
from autopipe.wording import format_number
from autopipe.writing import write_whole, writing_to

Model = AutoPipe | GeneticSelector

_EXPORTS = {"code": "{run}.py", "model": "{run}_model", "onnx": "{run}.onnx"}
_SHOWN_DRIFTS = 5


@dataclass(frozen=True)
class SavedRun:
    """A finished run, with its model."""

    run: Run
    model: Model

    @property
    def by_target(self) -> dict[str, Model]:
        return dict(zip(self.run["targets"], searches_of(self.model), strict=True))

    @property
    def readers(self) -> list[ReadTable]:
        return [reader_of(each.fitted_pipeline_) for each in searches_of(self.model)]


def searches_of(model: Model) -> list[Model]:
    """List the fitted estimator of each target."""
    return getattr(model, "estimators_", [model])


def open_run(options: Namespace) -> SavedRun:
    """Load the run that a command names, once it is clear that `--out` would not overwrite it or the data."""
    folder, out = options.folder, options.out
    run = read_run(folder)
    if not (folder / MODEL_FILE).exists():
        raise ValueError(f"The run in {folder} has no model yet. Finish it with --resume.")
    kept = [folder, *(folder / name for name in files_in(folder)), *filter(None, [getattr(options, "data", None)])]
    if out and out.exists() and any(path.exists() and out.samefile(path) for path in kept):
        raise ValueError(f"--out {out} would overwrite the data or the run. Name another.")
    saved = SavedRun(run, joblib.load(folder / MODEL_FILE))
    if not all(each._summary.members for each in searches_of(saved.model)):
        warn(f"The model in {folder} predicts a constant, since no pipeline finished in time. Resume with more time.")
    if run["format"] == 1:
        run_folders.move_into_reader(run["conventions"], saved.readers[0])
    return saved


def predict(options: Namespace) -> None:
    """Predict each row of a file, and write the predictions as CSV."""
    saved = open_run(options)
    models = saved.by_target
    classifiers = {target: each for target, each in models.items() if hasattr(each, "predict_proba")}
    regressions = {target: each for target, each in models.items() if each.task_ == "regression"}
    if options.proba and not classifiers:
        raise ValueError("--proba needs classes, and this model is a regression.")
    if options.interval and not regressions:
        raise ValueError("--interval needs a regression. For classes, pass --proba.")
    if options.threshold is not None:
        _set_threshold(list(models.values()), options.threshold)
    rows, kept = new_rows(options, saved.readers, options.keep or ())
    names = {target: f"predicted {target}" if target in kept else target for target in models}
    parts = [kept, pd.DataFrame({names[target]: each.predict(rows) for target, each in models.items()})]
    for target, each in classifiers.items() if options.proba else ():
        parts.append(pd.DataFrame(each.predict_proba(rows), columns=[f"p({target}={c})" for c in each.classes_]))
    for target, each in regressions.items() if options.interval else ():
        parts.append(each.predict_interval(rows, options.interval).add_prefix(f"{target} "))
    for target, each in models.items() if options.explain else ():
        shares = pd.DataFrame(each.explain(rows))
        parts.append(shares.set_axis([f"share({target}: {name})" for name in shares.columns], axis=1))
    _write(as_csv(pd.concat([part.reset_index(drop=True) for part in parts], axis=1)), options.out)
    _report_drift(list(models.values()), rows)


def _set_threshold(models: list[Model], threshold: float) -> None:
    [model, *others] = models
    if others or not isinstance(model, AutoPipe) or len(getattr(model, "classes_", ())) != 2:
        raise ValueError("--threshold needs a run of autopipe fit, for one target of two classes.")
    model.threshold_ = threshold


def _report_drift(models: list[Model], rows: pd.DataFrame) -> None:
    checks = [model.check_drift(rows) for model in models if model._evidence is not None]  # 0.3.0 kept none
    reasons = {name: reason for check in checks for name, reason in check["reason"][check["drifted"]].items()}
    for name, reason in list(reasons.items())[:_SHOWN_DRIFTS]:
        warn(f"The column {name!r} has drifted since training: {reason}")
    if len(reasons) > _SHOWN_DRIFTS:
        warn(f"{len(reasons) - _SHOWN_DRIFTS} more columns have drifted.")


def evaluate(options: Namespace) -> None:
    """Measure the usual metrics on a file that has the targets. Print them, or write them as CSV."""
    saved = open_run(options)
    data = labelled_rows(options, saved.run, saved.by_target, saved.readers, needs_roles=False)
    tables = {
        target: model.evaluate(data.X, data.Y[target], data.weights, data.groups)
        for target, model in saved.by_target.items()
    }
    if options.out:
        _write(as_csv(pd.concat(tables, names=["target", "metric"]).reset_index()), options.out)
        return
    for target, table in tables.items():
        print(f"{target!r} on {len(data.Y):,} rows:\n{table.rename_axis(None).to_string(float_format=format_number)}")


def export(options: Namespace) -> None:
    """Write a run's model as training code, as a trained package or as ONNX."""
    model = open_run(options).model
    out = options.out or Path(_EXPORTS[options.format].format(run=options.folder.resolve().name.replace("-", "_")))
    if not options.out and out.exists():
        raise ValueError(f"{out} exists. To replace it, name it with --out.")
    if options.format == "code":
        code = model.export() or ""
        _write(code.encode(), out)
    else:
        (model.export_model if options.format == "model" else model.to_onnx)(out)
    print(f"Wrote {out}", file=sys.stderr)


def _write(content: bytes, out: Path | None) -> None:
    if out is None:
        with writing_to("Standard output"):
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
    elif out.is_file() or not out.exists():
        write_whole(out.resolve(), lambda path: path.write_bytes(content))
    else:
        with writing_to(out):
            out.write_bytes(content)  # a pipe or a device
