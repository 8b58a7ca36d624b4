"""Carry out the commands that make a run: fit, select and refit."""

import hashlib
import sys
import time
from argparse import Namespace
from collections.abc import Hashable
from dataclasses import asdict
from math import inf
from pathlib import Path

import joblib
import pandas as pd

from autopipe.cli.folder import (
    BOARD_FILE,
    FORMAT,
    MODEL_FILE,
    REPORT_FILE,
    RESULT_FILES,
    RUN_FILE,
    UNFITTED_FILE,
    Run,
    as_csv,
    checkpoint_folders,
    read_run,
    run_folder,
    run_writer,
)
from autopipe.cli.names import Names, plain
from autopipe.cli.tables import TrainingTable, labelled_rows, training_table
from autopipe.cli.using import open_run, searches_of
from autopipe.engine.checkpoint import CODE_FILE
from autopipe.estimators import AutoPipe
from autopipe.feature_selection.selector import GeneticSelector
from autopipe.handover import deliver
from autopipe.messages import warn
from autopipe.migrations import run_folders
from autopipe.writing import Writer, write_together, write_whole

_NOT_RESUMED = ("command", "data", "targets", "out", "resume", "overwrite")
_BUDGET = ("time", "generations")
_HOLDOUT = 0.2
_MIN_HOLDOUT_ROWS = 30
# Saving the model measures its feature importances, and the report explains it.
_WRITING_SECONDS = 2.5, 15.0  # the least and the most, for each target
_WRITING_SHARE = 0.13  # of --time, on top of the least: a longer search finds a slower model
_LAST_SECONDS = 1.5  # for the figures that a report always has, and for leaving


def search(options: Namespace, started: float) -> None:
    """Run fit or select, and write the run's folder. `started` is when the command began, by `time.monotonic`."""
    with run_folder(options) as folder:
        earlier = read_run(folder) if options.resume and (folder / RUN_FILE).exists() else None
        if earlier:
            _take_options(options, earlier, folder)
        data = training_table(options)
        run = Run(
            format=FORMAT,
            command=options.command,
            options={name: value for name, value in vars(options).items() if name not in _NOT_RESUMED},
            targets=list(data.Y.columns),
            encoding=data.encoding,
            data=_digest(options.data),
        )
        if earlier and not _is_same_data(earlier, run, data, folder):
            raise ValueError(f"The run in {folder} was made on other data. Pass another --out, or --overwrite.")
        model = _estimator(options, data, folder, started)
        if not earlier:
            write_whole(folder / RUN_FILE, run_writer(run))
        if data.encoding:
            print(f"Read {len(data.Y):,} rows of {options.data.name} as {data.encoding}.")
        model.fit(data.X, data.y, data.weights, data.groups)
        _write_results(model, run, folder, deadline=started + (options.time or inf) - _LAST_SECONDS)
    if isinstance(model, GeneticSelector):
        print(f"Columns ({model.n_features_} of {model.n_features_in_}):", *model.selected_columns_, sep="\n  ")
    print(f"Wrote {', '.join(RESULT_FILES)} and a checkpoint to {folder}")


def refit(options: Namespace) -> None:
    """Train a run's pipeline on a new file, and write a new run's folder."""
    saved = open_run(options)
    clocks = [each._recipes.clock for each in searches_of(saved.model) if each._recipes.clock]
    data = labelled_rows(options, saved.run, saved.by_target, [*saved.readers, *clocks], needs_roles=True)
    with run_folder(Namespace(**vars(options), resume=False)) as folder:
        for estimator in searches_of(saved.model):
            estimator.set_params(verbosity=None if sys.stderr.isatty() else 1, n_jobs=options.jobs or -1)
        model = saved.model.refit(data.X, data.y, data.weights, data.groups)
        run = Run(
            format=FORMAT,
            command=saved.run["command"],
            options=saved.run["options"],
            targets=saved.run["targets"],
            encoding=data.encoding,
            data=_digest(options.data),
        )
        _write_results(model, run, folder)
    print(f"Wrote {', '.join(RESULT_FILES)} to {folder}")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_same_data(earlier: Run, run: Run, data: TrainingTable, folder: Path) -> bool:
    if earlier["format"] == 1:
        return run_folders.is_same_table(folder / MODEL_FILE, data.X)
    return earlier["data"] == run["data"]


def _take_options(options: Namespace, earlier: Run, folder: Path) -> None:
    """Fill in the flags that were not given from the run that is resumed. A new budget replaces all of the old one."""
    has_same_targets = list(map(plain, earlier["targets"])) == list(map(plain, options.targets))
    if earlier["command"] != options.command or not has_same_targets:
        targets = ", then ".join(map(repr, earlier["targets"]))
        raise ValueError(f"{folder} is a run of {earlier['command']} for {targets}. Pass another --out.")
    has_budget = any(getattr(options, name) is not None for name in _BUDGET)
    for name, value in earlier["options"].items():
        if name in options and getattr(options, name) is None and not (has_budget and name in _BUDGET):
            setattr(options, name, value)


def _estimator(options: Namespace, data: TrainingTable, folder: Path, started: float) -> AutoPipe | GeneticSelector:
    """Turn the flags into an unfitted estimator."""
    labels = {plain(label): label for _, y in data.Y.items() for label in y.drop_duplicates().tolist()[:3]}
    settings = {
        "holdout": _default_holdout(len(data.Y)) if options.holdout is None else options.holdout,
        "max_time_mins": _minutes_to_search(options, started),
        "generations": options.generations,
        "scoring": options.metric,
        "pos_label": labels.get(plain(options.positive), options.positive) if options.positive else None,
        "task": data.task,
        "time_column": data.time_column,
        "horizon": options.horizon,
        "column_kinds": {name: kind for name, kind in data.kinds.items() if name in data.X},
        "spelling": asdict(data.hints),
        "periodic_checkpoint_folder": folder,
        "warm_start": options.resume,
        "n_jobs": -1 if options.jobs is None else options.jobs,
        "random_state": options.seed,
        "verbosity": None if sys.stderr.isatty() else 1,
    }
    if options.command == "fit":
        names = Names(data.X, options.data.name)
        signs: dict[Hashable, int] = {names.find(name): sign for name, sign in options.monotonic or ()}
        return AutoPipe(config_dict=options.preset, monotonic_cst=signs or None, onnx=bool(options.onnx), **settings)
    kept = list(map(Names(data.X, options.data.name).find, options.keep or ()))
    fewest = 1 if options.min_columns is None else options.min_columns
    return GeneticSelector(
        options.model, always_keep=kept, min_features=fewest, max_features=options.max_columns, **settings
    )


def _default_holdout(n_rows: int) -> float | None:
    if n_rows >= _MIN_HOLDOUT_ROWS:
        return _HOLDOUT
    warn(f"{n_rows} rows are too few for a holdout, so the only score is the search's own, which is optimistic.")
    return None


def _minutes_to_search(options: Namespace, started: float) -> float | None:
    """Give what --time leaves after reading the file and before writing the results, or the command's default."""
    if not options.time:
        return 1.0 if options.command == "fit" and options.generations is None else None
    reading = time.monotonic() - started
    if reading > max(options.time, 5):
        raise ValueError(f"Reading {options.data.name} took {reading:.0f} s, which is all of --time. Allow more.")
    least, most = (seconds * len(options.targets) for seconds in _WRITING_SECONDS)
    writing = min(least + _WRITING_SHARE * options.time, most)
    return max(1, options.time - reading - writing) / 60


def _write_results(model: AutoPipe | GeneticSelector, run: Run, folder: Path, deadline: float = inf) -> None:
    """Write the model and the files that describe it, unless an earlier model there is likely to be better."""
    from autopipe.report import report_page  # with matplotlib, which the other commands do without

    searches = searches_of(model)
    for estimator in (model, *searches):
        estimator.set_params(warm_start=False, periodic_checkpoint_folder=None)
    checkpoints = checkpoint_folders(folder, len(searches))
    unfinished = [path for path, each in zip(checkpoints, searches, strict=True) if each._summary.settled_for_less]
    board = _leaderboard(searches, run["targets"])
    writers: dict[Path, Writer] = {
        folder / MODEL_FILE: lambda path: joblib.dump(model, path),
        folder / RUN_FILE: run_writer(run),
        folder / CODE_FILE: model.export,
        folder / BOARD_FILE: lambda path: path.write_bytes(as_csv(board)),
        folder / REPORT_FILE: lambda path: deliver(report_page(model, None, None, deadline), path),
    }
    if (folder / MODEL_FILE).exists():
        if unfinished:
            raise RuntimeError(
                "There was no time to refit the best, so the earlier model stays. Resume with more time."
            )
        write_together(writers)  # a failure must not leave files of two models side by side
        return
    for checkpoint in unfinished:
        if (checkpoint / CODE_FILE).exists():
            code = (checkpoint / CODE_FILE).replace(checkpoint / UNFITTED_FILE).relative_to(folder)
            warn(f"The code of the better pipeline is in {code}. --resume with more time can fit it.")
    for path, write in writers.items():  # the model first, so that trouble with the rest cannot lose it
        write_whole(path, write)


def _leaderboard(searches: list[AutoPipe | GeneticSelector], targets: list[str]) -> pd.DataFrame:
    """Give the table of leaderboard.csv. With several targets, its first column says whose each row is."""
    boards = pd.concat([each.leaderboard_ for each in searches], keys=targets, names=["target", None])
    board = boards.reset_index("target", drop=len(targets) == 1).reset_index(drop=True)
    return board.assign(predecessor=board["predecessor"].map(" | ".join))
