"""fit, select and predict."""

import hashlib
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from autopipe.cli.folder import (
    BOARD_FILE,
    FILES,
    MODEL_FILE,
    REPORT_FILE,
    RESULT_FILES,
    RUN_FILE,
    UNFITTED_FILE,
    as_csv,
    as_json,
    read_run,
    run_folder,
    write_run,
)
from autopipe.cli.names import Names, plain
from autopipe.cli.tables import TrainingTable, new_rows, training_table
from autopipe.engine.checkpoint import CODE_FILE
from autopipe.estimators import AutoPipe
from autopipe.feature_selection.selector import GeneticSelector
from autopipe.inspection.parts import reader_of
from autopipe.messages import warn
from autopipe.migrations import run_folders
from autopipe.writing import Writer, write_together, write_whole, writing_to

_NOT_RESUMED = ("command", "data", "out", "resume", "overwrite")
_BUDGET = ("time", "generations")
_HOLDOUT, _MIN_HOLDOUT_ROWS = 0.2, 30
_WRITING_SECONDS = 1.5  # for the report, the model and leaving


def search(options: Any, started: float) -> None:
    with run_folder(options) as folder:
        earlier = read_run(folder) if options.resume and (folder / RUN_FILE).exists() else None
        if earlier:
            _take_options(options, earlier, folder)
        data = training_table(options)
        run = {
            "command": options.command,
            "options": {name: value for name, value in vars(options).items() if name not in _NOT_RESUMED},
            "target": data.y.name,
            "encoding": data.encoding,
            "data": _digest(options.data),
        }
        if earlier and not _is_same_data(earlier, run, data, folder):
            raise ValueError(f"The run in {folder} was made on other data. Pass another --out, or --overwrite.")
        model = _model(options, data, folder, started)
        if not earlier:
            write_run(folder, run)
        if data.encoding:
            print(f"Read {len(data.y):,} rows of {options.data.name} as {data.encoding}.")
        model.fit(data.X, data.y, data.weights, data.groups)
        if model._summary.settled_for_less and (folder / MODEL_FILE).exists():
            raise RuntimeError(
                "There was no time to refit the best, so the earlier model stays. Resume with more time."
            )
        _write(model.set_params(warm_start=False, periodic_checkpoint_folder=None), run, folder)
    if options.command == "select":
        print(f"Columns ({model.n_features_} of {model.n_features_in_}):", *model.selected_columns_, sep="\n  ")
    print(f"Wrote {', '.join(RESULT_FILES)} and a checkpoint to {folder}")


def predict(options: Any) -> None:
    folder, out = options.folder, options.out
    run = read_run(folder)
    if not (folder / MODEL_FILE).exists():
        raise ValueError(f"The run in {folder} has no model yet. Finish it with --resume.")
    kept = [options.data, *(folder / name for name in FILES)]
    if out and out.exists() and any(path.exists() and out.samefile(path) for path in kept):
        raise ValueError(f"--out {out} would overwrite the data or the run. Name another file.")
    model, target = joblib.load(folder / MODEL_FILE), run["target"]
    if options.proba and not hasattr(model, "predict_proba"):
        raise ValueError(f"--proba needs classes, and this model is a {model.task_}.")
    reader = reader_of(model.fitted_pipeline_)
    if run["format"] == 1:
        run_folders.move_into_reader(run["conventions"], reader)
    rows = new_rows(options, reader)
    table = pd.DataFrame({target: model.predict(rows)})
    if options.proba:
        table = table.join(
            pd.DataFrame(model.predict_proba(rows), columns=[f"p({target}={c})" for c in model.classes_])
        )
    if out is None:
        with writing_to("Standard output"):
            sys.stdout.buffer.write(as_csv(table))
            sys.stdout.buffer.flush()
    elif out.is_file() or not out.exists():
        write_whole(out.resolve(), lambda path: path.write_bytes(as_csv(table)))
    else:
        with writing_to(out):
            out.write_bytes(as_csv(table))  # a pipe or a device


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_same_data(earlier: Mapping[str, object], run: Mapping[str, object], data: TrainingTable, folder: Path) -> bool:
    if earlier["format"] == 1:
        return run_folders.is_same_table(folder / MODEL_FILE, data.X)
    return earlier["data"] == run["data"]


def _take_options(options: Any, earlier: dict[str, Any], folder: Path) -> None:
    if (earlier["command"], plain(earlier["target"])) != (options.command, plain(options.target)):
        raise ValueError(f"{folder} is a run of {earlier['command']} for {earlier['target']!r}. Pass another --out.")
    has_budget = any(getattr(options, name) is not None for name in _BUDGET)
    for name, value in earlier["options"].items():
        if getattr(options, name, None) is None and not (has_budget and name in _BUDGET):
            setattr(options, name, value)


def _model(options: Any, data: TrainingTable, folder: Path, started: float) -> Any:
    holdout = options.holdout
    if holdout is None and len(data.y) < _MIN_HOLDOUT_ROWS:
        warn(
            f"{len(data.y)} rows are too few for a holdout, so the only score is the search's own, which is optimistic."
        )
    elif holdout is None:
        holdout = _HOLDOUT
    seconds = 60 if options.command == "fit" and options.generations is None else None
    reading = time.monotonic() - started
    if options.time and reading > max(options.time, 5):
        raise ValueError(f"Reading {options.data.name} took {reading:.0f} s, which is all of --time. Allow more.")
    if options.time:
        seconds = max(1, options.time - reading - _WRITING_SECONDS)
    labels = {plain(label): label for label in data.y.drop_duplicates().tolist()[:3]}
    settings = {
        "max_time_mins": seconds and seconds / 60,
        "generations": options.generations,
        "scoring": options.metric,
        "pos_label": options.positive and labels.get(plain(options.positive), options.positive),
        "task": data.task,
        "holdout": holdout,
        "time_column": data.time_column,
        "column_kinds": {name: kind for name, kind in data.kinds.items() if name in data.X},
        "spelling": asdict(data.hints),
        "periodic_checkpoint_folder": folder,
        "warm_start": options.resume,
        "n_jobs": -1 if options.jobs is None else options.jobs,
        "random_state": options.seed,
        "verbosity": None if sys.stderr.isatty() else 1,
    }
    if options.command == "fit":
        return AutoPipe(**settings)
    kept = list(map(Names(data.X, options.data.name).find, options.keep or ()))
    bounds = {
        "min_features": 1 if options.min_columns is None else options.min_columns,
        "max_features": options.max_columns,
    }
    return GeneticSelector(options.model, always_keep=kept, **bounds, **settings)


def _write(model: Any, run: dict[str, Any], folder: Path) -> None:
    """Write the model and the files that describe it."""
    writers: dict[Path, Writer] = {
        folder / MODEL_FILE: lambda path: joblib.dump(model, path),
        folder / RUN_FILE: lambda path: path.write_text(as_json(run)),
        folder / CODE_FILE: model.export,
        folder / BOARD_FILE: lambda path: path.write_bytes(_leaderboard_csv(model.leaderboard_)),
        folder / REPORT_FILE: model.report,
    }
    if (folder / MODEL_FILE).exists():
        write_together(writers)  # a failure must not leave files of two models side by side
        return
    if model._summary.settled_for_less and (folder / CODE_FILE).exists():
        (folder / CODE_FILE).replace(folder / UNFITTED_FILE)
        warn(f"The code of the better pipeline is in {UNFITTED_FILE}. --resume with more time can fit it.")
    for path, write in writers.items():  # the model first, so that trouble with the rest cannot lose it
        write_whole(path, write)


def _leaderboard_csv(leaderboard: pd.DataFrame) -> bytes:
    return as_csv(leaderboard.assign(predecessor=leaderboard["predecessor"].map(" | ".join)))
