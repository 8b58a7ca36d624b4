"""The folder that a run writes."""

import json
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from autopipe.search.checkpoint import CODE_FILE, STATE_FILE, refuse_if_in_use

FORMAT = 1
RUN_FILE, MODEL_FILE, BOARD_FILE, REPORT_FILE = "run.json", "model.joblib", "leaderboard.csv", "report.html"
FILES = (CODE_FILE, MODEL_FILE, BOARD_FILE, REPORT_FILE, STATE_FILE, RUN_FILE)

_FORMULA = re.compile(r"[\t\r]|\s*[=+@-].", re.DOTALL)
_NUMBER = re.compile(r"[+-]\d+\.?\d*")


def choose_folder(options: Any) -> Path:
    """One that holds no run, unless it may be resumed or replaced."""
    if (folder := options.out) is None:
        stem = f"{options.data.stem}-{options.command}"
        folders = (Path(stem if number == 1 else f"{stem}-{number}") for number in count(1))
        last = folder = next(folders)
        while folder.exists():
            last, folder = folder, next(folders)
        folder = last if options.resume or options.overwrite else folder
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--out {folder} is a file, not a folder.")
    present = [name for name in FILES if (folder / name).exists()]
    if present and not options.overwrite and not (options.resume and STATE_FILE in present):
        resuming = "--resume to carry on, " * (STATE_FILE in present)
        raise ValueError(
            f"{folder} already has {present[0]}. Pass {resuming}--overwrite to replace it, or another --out."
        )
    return folder


@contextmanager
def replacing(folder: Path, overwrite: bool) -> Iterator[None]:
    """An earlier run is only set aside, and comes back if the new one is refused. Nor does that leave a new folder."""
    was_there, aside = folder.exists(), folder / ".replaced"
    old = [name for name in (*FILES, f"{STATE_FILE}-journal") if overwrite and (folder / name).exists()]
    if STATE_FILE in old:
        refuse_if_in_use(folder)
    for name in old:
        aside.mkdir(exist_ok=True)
        (folder / name).replace(aside / name)
    try:
        yield
    except BaseException:
        if not (folder / RUN_FILE).exists() and (old or not was_there):
            for name in (STATE_FILE, CODE_FILE):
                (folder / name).unlink(missing_ok=True)
            for name in old:
                (aside / name).replace(folder / name)
        raise
    finally:
        shutil.rmtree(aside, ignore_errors=True)
        if not was_there:
            with suppress(OSError):
                folder.rmdir()


def read_run(folder: Path) -> dict[str, Any]:
    if not (folder / RUN_FILE).is_file():
        raise ValueError(f"{folder} has no {RUN_FILE}, so autopipe fit did not write it.")
    run = json.loads((folder / RUN_FILE).read_text(encoding="utf-8"))
    if run["format"] > FORMAT:
        raise ValueError(f"{folder} has format {run['format']}, from a later autopipe. Upgrade to open it.")
    return run


def write_run(folder: Path, run: dict[str, Any]) -> None:
    write_whole(folder / RUN_FILE, lambda path: path.write_text(json.dumps({"format": FORMAT, **run}, indent=1)))


def write_whole(path: Path, write: Callable[[Path], Any]) -> None:
    """The file is the old one or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.part")
    try:
        write(unfinished)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def as_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(value: Any) -> Any:
        return (
            f"'{value}" if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
        )

    texts = {name: column.map(inert) for name, column in table.items() if column.dtype.kind == "O"}
    table = pd.DataFrame({inert(name): texts.get(name, column) for name, column in table.items()})
    return table.to_csv(index=False, lineterminator="\n").encode()
