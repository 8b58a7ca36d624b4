"""The folder that a run writes."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from autopipe.messages import warn
from autopipe.search.checkpoint import CODE_FILE, STATE_FILE, refuse_if_in_use
from autopipe.writing import write_whole

FORMAT = 1
RUN_FILE, MODEL_FILE, BOARD_FILE, REPORT_FILE = "run.json", "model.joblib", "leaderboard.csv", "report.html"
RESULT_FILES = (CODE_FILE, MODEL_FILE, BOARD_FILE, REPORT_FILE)
FILES = (*RESULT_FILES, STATE_FILE, RUN_FILE)

_FORMULA = re.compile(r"[\t\r]|\s*[=+@-].", re.DOTALL)
_NUMBER = re.compile(r"[+-]\d+\.?\d*")


@contextmanager
def run_folder(options: Any) -> Iterator[Path]:
    """One with no run, unless that is resumed. A run that is replaced is kept until the new one has a model."""
    folder, is_new = _claim(options)
    present = [name for name in (*FILES, f"{STATE_FILE}-journal") if (folder / name).exists()]
    if present and not options.overwrite and not (options.resume and STATE_FILE in present):
        resuming = "--resume to carry on, " if STATE_FILE in present else ""
        raise ValueError(
            f"{folder} already has {present[0]}. Pass {resuming}--overwrite to replace it, or another --out."
        )
    if options.resume and not present:
        warn(f"{folder} has no run to resume, so this one starts afresh.")
    old, aside = present if options.overwrite else [], folder / ".replaced"
    if STATE_FILE in old:
        refuse_if_in_use(folder)
    for name in old:
        aside.mkdir(exist_ok=True)
        (folder / name).replace(aside / name)
    try:
        yield folder
    finally:
        if not (folder / STATE_FILE).exists():  # the input was refused
            if old or RUN_FILE not in present:
                (folder / RUN_FILE).unlink(missing_ok=True)
            for name in old:
                (aside / name).replace(folder / name)
        if aside.exists() and ((folder / MODEL_FILE).exists() or not any(aside.iterdir())):
            shutil.rmtree(aside)
        elif aside.exists():
            warn(f"The run that this one replaces stays in {aside} until this one has a model.")
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # if it is still empty


def _claim(options: Any) -> tuple[Path, bool]:
    """The folder, and whether it was made now. Making it keeps a default name from another command."""
    stem, last = f"{options.data.stem}-{options.command}", None
    for folder in [options.out] if options.out else (Path(stem if n == 1 else f"{stem}-{n}") for n in count(1)):
        if last and (options.resume or options.overwrite) and not folder.exists():
            break
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            return folder, True
        last = folder
    if last is None or not last.is_dir():
        raise ValueError(f"--out {last} is a file, not a folder.")
    return last, False


def read_run(folder: Path) -> dict[str, Any]:
    if not (folder / RUN_FILE).is_file():
        raise ValueError(f"{folder} has no {RUN_FILE}, so autopipe fit did not write it.")
    run = json.loads((folder / RUN_FILE).read_text(encoding="utf-8"))
    if run["format"] > FORMAT:
        raise ValueError(f"{folder} has format {run['format']}, from a later autopipe. Upgrade to open it.")
    return run


def write_run(folder: Path, run: dict[str, Any]) -> None:
    write_whole(folder / RUN_FILE, lambda path: path.write_text(json.dumps({"format": FORMAT, **run}, indent=1)))


def as_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(value: Any) -> Any:
        return (
            f"'{value}" if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
        )

    texts = {name: column.map(inert) for name, column in table.items() if column.dtype.kind == "O"}
    table = pd.DataFrame({inert(name): texts.get(name, column) for name, column in table.items()})
    return table.to_csv(index=False, lineterminator="\n").encode()
