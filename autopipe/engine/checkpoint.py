"""A folder with the best pipeline's code and the search's state.

The state is JSON and arrays in SQLite, so a save is atomic, writes only what changed, and runs
no code when it is opened. A search of another problem adds a run beside the earlier ones.
"""

import io
import json
import os
import sqlite3
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import numpy as np

from autopipe.engine.locking import exclusive_database
from autopipe.engine.snapshot import PredictionKey, Snapshot
from autopipe.messages import describe_error
from autopipe.records import State
from autopipe.writing import write_whole

FORMAT = 1
STATE_FILE, CODE_FILE = "search.sqlite", "pipeline.py"

_TABLES = f"""
PRAGMA trusted_schema = OFF;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS format AS SELECT {FORMAT} AS version;
CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY, run TEXT, state TEXT);
CREATE TABLE IF NOT EXISTS candidates (run INTEGER, number INTEGER, candidate TEXT, PRIMARY KEY (run, number));
CREATE TABLE IF NOT EXISTS outputs (
    run INTEGER, number INTEGER, split INTEGER, size INTEGER, npy BLOB, PRIMARY KEY (run, number, split, size)
);
COMMIT;
"""


class Checkpoint:
    """Reads and writes one folder. It holds the folder's lock until it is closed, or the process ends."""

    def __init__(self, folder: str | os.PathLike[str], *, resume: bool) -> None:
        self.folder = Path(folder).absolute()
        self.saved: Snapshot | None = None
        self.sealed = 0  # the candidates before this number are saved, and will not change
        self._run = 0
        self._predictions: set[PredictionKey] = set()
        self._resume = resume
        self._has_runs = False

    def __enter__(self) -> Self:
        path = self.folder / STATE_FILE
        where = f"periodic_checkpoint_folder={str(self.folder)!r}"
        if (self.folder / CODE_FILE).exists() and not path.exists():
            raise ValueError(f"{where} has a {CODE_FILE} that no search there wrote. Move it, or use another folder.")
        with ExitStack() as resources:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                self._database = resources.enter_context(exclusive_database(path))
                self._open(where)
            except OSError as error:
                raise ValueError(f"{where} cannot be written: {describe_error(error)}") from error
            except sqlite3.Error as error:
                raise ValueError(f"{where}: {STATE_FILE} cannot be opened ({error}). Use another folder.") from error
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._resources:
            self._database.close()  # Windows cannot delete an open file
            if not self._has_runs and not (self.folder / CODE_FILE).exists():
                (self.folder / STATE_FILE).unlink(missing_ok=True)

    def runs_like(self, identity: State, operators: list[str]) -> list[int]:
        """List the runs with this in their header, the latest of the same operators first."""
        rows = self._database.execute("SELECT id, run FROM runs ORDER BY id DESC")
        headers = {run: json.loads(header) for run, header in rows}
        alike = [run for run, header in headers.items() if identity.items() <= header.items()]
        return sorted(alike, key=lambda run: headers[run]["operators"] != operators)

    def switch_to(self, run: int) -> Snapshot:
        """Read a run, and save to it from now on."""
        if self.saved is None or run != self._run:
            self.saved = self._read(run)
        return self.saved

    def start_new_run(self) -> None:
        self._run = self._latest_run() + 1
        self.sealed = 0
        self._predictions = set()

    def save(self, snapshot: Snapshot) -> None:
        """Write all of a snapshot, or none. It must hold the candidates from `sealed` on."""
        run = self._run
        with self._database as database:
            database.execute("REPLACE INTO runs VALUES (?, ?, ?)", (run, *map(_json, (snapshot.run, snapshot.state))))
            candidates = ((run, number, _json(plain)) for number, plain in snapshot.candidates.items())
            database.executemany("REPLACE INTO candidates VALUES (?, ?, ?)", candidates)
            gone = ((run, *key) for key in self._predictions - snapshot.predictions.keys())
            database.executemany("DELETE FROM outputs WHERE run = ? AND number = ? AND split = ? AND size = ?", gone)
            new = (
                (run, *key, _npy(snapshot.predictions[key])) for key in snapshot.predictions.keys() - self._predictions
            )
            database.executemany("REPLACE INTO outputs VALUES (?, ?, ?, ?, ?)", new)
        self._predictions = set(snapshot.predictions)
        self._has_runs = True
        self.sealed = min([*snapshot.state["open"], max(snapshot.candidates, default=self.sealed - 1) + 1])

    def save_code(self, code: str) -> None:
        write_whole(self.folder / CODE_FILE, lambda path: path.write_text(code, encoding="utf-8"))

    def _open(self, where: str) -> None:
        self._database.executescript(_TABLES)
        [[version]] = self._database.execute("SELECT version FROM format")
        if version > FORMAT:
            raise ValueError(f"{where} has format {version}, from a later autopipe. Upgrade to open it.")
        latest = self._latest_run()
        if latest and not self._resume:
            raise ValueError(f"{where} holds an earlier run. Resume it with warm_start=True, or use another folder.")
        if latest:
            self.switch_to(latest)

    def _latest_run(self) -> int:
        return self._database.execute("SELECT coalesce(max(id), 0) FROM runs").fetchone()[0]

    def _read(self, run: int) -> Snapshot:
        [[header, state]] = self._database.execute("SELECT run, state FROM runs WHERE id = ?", [run])
        candidates = self._database.execute("SELECT number, candidate FROM candidates WHERE run = ?", [run])
        arrays = self._database.execute("SELECT number, split, size, npy FROM outputs WHERE run = ?", [run])
        predictions = {(number, split, size): np.load(io.BytesIO(npy)) for number, split, size, npy in arrays}
        by_number = {number: json.loads(candidate) for number, candidate in candidates}
        snapshot = Snapshot(json.loads(header), json.loads(state), by_number, predictions)
        self._run = run
        self._predictions = set(predictions)
        self._has_runs = True
        self.sealed = min([*snapshot.state["open"], len(snapshot.candidates)])
        return snapshot


def refuse_if_in_use(folder: Path) -> None:
    """Raise a ValueError if a search is using the folder."""
    with suppress(sqlite3.Error), exclusive_database(folder / STATE_FILE):
        pass


def has_saved_search(folder: Path) -> bool:
    """Tell whether a folder's checkpoint holds a search. One that is missing, empty or damaged does not."""
    if not (folder / STATE_FILE).is_file():
        return False
    try:
        with exclusive_database(folder / STATE_FILE) as database:
            return database.execute("SELECT 1 FROM runs").fetchone() is not None
    except sqlite3.Error:
        return False


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=lambda number: number.item())


def _npy(array: np.ndarray) -> bytes:
    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
    return buffer.getvalue()
