"""Claim the folder that a run writes, and keep an earlier run in it safe until the new one has a model."""

import filecmp
import json
import re
import shutil
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NotRequired, TypedDict

import pandas as pd

from autopipe.engine.checkpoint import CODE_FILE, STATE_FILE, has_saved_search, refuse_if_in_use
from autopipe.messages import warn
from autopipe.migrations.run_folders import Conventions, targets_of
from autopipe.writing import Writer, move, write_whole, writing_to

FORMAT = 2
RUN_FILE, MODEL_FILE, BOARD_FILE, REPORT_FILE = "run.json", "model.joblib", "leaderboard.csv", "report.html"
UNFITTED_FILE = "best_unfitted.py"
RESULT_FILES = (CODE_FILE, MODEL_FILE, BOARD_FILE, REPORT_FILE)

_CHECKPOINT_FILES = (CODE_FILE, STATE_FILE, f"{STATE_FILE}-journal", UNFITTED_FILE)
_RUN_FILES = tuple(dict.fromkeys([*RESULT_FILES, *_CHECKPOINT_FILES, RUN_FILE]))
_TARGET_FOLDER = re.compile(r"target_[1-9]\d*")  # with several targets, each has its checkpoint in one
_REPLACED = ".replaced"  # the subfolder where a run waits while --overwrite makes the next
_FORMULA = re.compile(r"[\t\r]|\s*[=+@-].", re.DOTALL)
_NUMBER = re.compile(r"[+-]\d+\.?\d*")


class Run(TypedDict):
    """The contents of run.json."""

    format: int
    command: str
    options: dict[str, object]
    targets: list[str]
    encoding: str | None
    data: str  # the file's hash
    conventions: NotRequired[Conventions]  # only in format 1


@contextmanager
def run_folder(options: Namespace) -> Iterator[Path]:
    """Provide the folder for a run. If the run fails, an earlier model stays, with the files that belong to it."""
    folder, is_new = _claim(options)
    present = files_in(folder)
    if present and not options.overwrite:
        _check_resumable(folder, present, options.resume)
    if options.resume and not present:
        warn(f"{folder} has no run to resume, so this one starts afresh.")
    keeping_the_earlier_run = _replacing if options.overwrite else _continuing
    try:
        with keeping_the_earlier_run(folder):
            yield folder
        shutil.rmtree(folder / _REPLACED, ignore_errors=True)
    finally:
        _drop_empty_subfolders(folder)
        if RUN_FILE not in present and files_in(folder) == [RUN_FILE]:  # the input was refused
            (folder / RUN_FILE).unlink()
        if (folder / _REPLACED).exists():
            warn(f"The run that this one replaces stays in {folder / _REPLACED} until this one has a model.")
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # if it is still empty


def _check_resumable(folder: Path, present: list[str], resume: bool) -> None:
    """Refuse a folder that holds files of a run, unless that run is to be resumed and can be."""
    if resume and MODEL_FILE in present:
        n_targets = len(read_run(folder)["targets"]) if RUN_FILE in present else 1
        for checkpoint in checkpoint_folders(folder, n_targets):
            if not has_saved_search(checkpoint):
                raise ValueError(
                    f"{checkpoint / STATE_FILE} holds no search to resume, so the earlier model stays. "
                    "Pass --overwrite to replace it, or another --out."
                )
    has_checkpoint = bool(_checkpoints_in(folder))
    if not (resume and has_checkpoint):
        resuming = "--resume to carry on, " if has_checkpoint else ""
        raise ValueError(
            f"{folder} already has {present[0]}. Pass {resuming}--overwrite to replace it, or another --out."
        )


@contextmanager
def _continuing(folder: Path) -> Iterator[None]:
    """Put the model's own code back if a resumed run fails, since the search rewrites that file as it goes."""
    code, copy = folder / CODE_FILE, folder / f".{CODE_FILE}.earlier"
    if not (code.exists() and (folder / MODEL_FILE).exists()):
        yield
        return
    write_whole(copy, lambda path: shutil.copy2(code, path))
    try:
        yield
    except BaseException:
        if code.exists() and filecmp.cmp(copy, code, shallow=False):  # Windows cannot replace an open file
            copy.unlink()
        else:
            copy.replace(code)  # unlike a write, a rename works on a full disk
        raise
    copy.unlink()


@contextmanager
def _replacing(folder: Path) -> Iterator[None]:
    """Move the earlier run aside, and back again if the new one fails."""
    aside = folder / _REPLACED
    for checkpoint in _checkpoints_in(folder):
        refuse_if_in_use(checkpoint)
    if aside.exists() and not (folder / MODEL_FILE).exists():  # the last --overwrite was killed
        _roll_back(folder)
    shutil.rmtree(aside, ignore_errors=True)
    if not files_in(folder):
        yield
        return
    _move_run(folder, aside)
    try:
        yield
    except BaseException:
        _roll_back(folder)
        raise


def _roll_back(folder: Path) -> None:
    """Bring back the run that was moved aside. What the failed one achieved goes to a subfolder."""
    if (folder / MODEL_FILE).exists() or any(map(has_saved_search, _checkpoints_in(folder))):
        unfinished = next(path for path in _numbered(folder / "unfinished") if not path.exists())
        with suppress(OSError):  # a full disk may have no room for a folder, and the earlier run matters more
            _move_run(folder, unfinished)
            warn(f"The earlier run stays in {folder}. To carry on the new one, pass --resume --out {unfinished}.")
    for name in files_in(folder):
        (folder / name).unlink()
    _move_run(folder / _REPLACED, folder)
    shutil.rmtree(folder / _REPLACED)


def _move_run(source: Path, destination: Path) -> None:
    """Move all of a run's files, or none. Windows cannot move one that is open in another program."""
    with writing_to(destination):
        destination.mkdir(exist_ok=True)
    moved = []
    try:
        for name in files_in(source):
            (destination / name).parent.mkdir(exist_ok=True)
            move(source / name, destination / name)
            moved.append(name)
    except BaseException:
        for name in moved:
            (destination / name).replace(source / name)
        _drop_empty_subfolders(destination)
        with suppress(OSError):
            destination.rmdir()  # if it is empty
        raise


def files_in(folder: Path) -> list[str]:
    """List the files of a run that a folder holds, by their paths in it. Any others are the user's."""
    names = [*_RUN_FILES, *(f"{sub.name}/{name}" for sub in _target_subfolders(folder) for name in _CHECKPOINT_FILES)]
    return [name for name in names if (folder / name).exists()]


def checkpoint_folders(folder: Path, n_targets: int) -> list[Path]:
    """List where the search of each target keeps its checkpoint."""
    return [folder] if n_targets == 1 else [folder / f"target_{number}" for number in range(1, n_targets + 1)]


def _checkpoints_in(folder: Path) -> list[Path]:
    """List the folders of a run that have a checkpoint file."""
    return [path for path in (folder, *_target_subfolders(folder)) if (path / STATE_FILE).exists()]


def _target_subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("target_*") if _TARGET_FOLDER.fullmatch(path.name))


def _drop_empty_subfolders(folder: Path) -> None:
    for subfolder in _target_subfolders(folder):
        with suppress(OSError):
            subfolder.rmdir()


def _claim(options: Namespace) -> tuple[Path, bool]:
    """Give the folder, and whether it was made now. Making it keeps a default name from another command."""
    folders = [options.out] if options.out else _numbered(Path(f"{options.data.stem}-{options.command}"))
    latest = None
    for folder in folders:
        if latest and (options.resume or options.overwrite) and not folder.exists():
            break
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            return folder, True
        latest = folder
    if latest is None or not latest.is_dir():
        raise ValueError(f"--out {latest} is a file, not a folder.")
    return latest, False


def _numbered(path: Path) -> Iterator[Path]:
    """Yield path, path-2, path-3 and so on."""
    return (path if n == 1 else Path(f"{path}-{n}") for n in count(1))


def read_run(folder: Path) -> Run:
    if not (folder / RUN_FILE).is_file():
        raise ValueError(f"{folder} has no {RUN_FILE}, so autopipe fit did not write it.")
    run = json.loads((folder / RUN_FILE).read_text(encoding="utf-8"))
    if run["format"] > FORMAT:
        raise ValueError(f"{folder} has format {run['format']}, from a later autopipe. Upgrade to open it.")
    if run["format"] == 1:
        run["targets"] = targets_of(run)
    return run


def run_writer(run: Run) -> Writer:
    """Make the function that writes run.json."""
    return lambda path: path.write_text(json.dumps(run, indent=1))


def as_csv(table: pd.DataFrame) -> bytes:
    """Write a table as CSV that is safe to open in a spreadsheet."""
    columns = {_inert(name): cells.map(_inert) if cells.dtype.kind == "O" else cells for name, cells in table.items()}
    return pd.DataFrame(columns).to_csv(index=False, lineterminator="\n").encode()


def _inert(value: object) -> object:
    """Put an apostrophe in front of text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value
