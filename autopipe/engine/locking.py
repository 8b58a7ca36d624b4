"""Keep a second search out of a checkpoint folder.

SQLite's own lock is not enough. On Linux and macOS a process loses it by closing any handle of the file, as a
callback that copies the folder does. And some network shares refuse that lock to everyone.
"""

import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

if sys.platform != "win32":
    import fcntl

LOCK_FILE = "search.lock"

_SECONDS_TO_WAIT = 1


class FolderInUse(ValueError):
    """Another search holds the folder."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"{folder} is in use by another search. Give each its own folder.")


@contextmanager
def exclusive_database(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a database that no other search can open until the block or the process ends."""
    with _lock_file(path.parent), closing(_connect(path)) as database:
        yield database


@contextmanager
def _lock_file(folder: Path) -> Iterator[None]:
    """Hold a lock that belongs to one handle, and so outlasts the closing of others."""
    if sys.platform == "win32":  # SQLite's lock is of that kind, and a locked file of ours could not be copied
        yield
        return
    path = folder / LOCK_FILE
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = os.path.samestat(os.fstat(file.fileno()), path.stat())  # its last holder may have removed it
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        except OSError:  # this file system has no locks
            is_ours = True
        if not is_ours:
            raise FolderInUse(folder)
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


def _connect(path: Path) -> sqlite3.Connection:
    """Connect with SQLite's lock, or without it where nobody can have one."""
    try:
        return _connect_locked(path)
    except sqlite3.Error as error:
        if not _is_about_a_lock(error):
            raise
        if _has_working_locks(path.parent):
            raise FolderInUse(path.parent) from None
    return sqlite3.connect(f"file:{quote(os.fsencode(path), safe='')}?nolock=1", uri=True)


def _connect_locked(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=_SECONDS_TO_WAIT)
    try:
        database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK;")
    except BaseException:
        database.close()
        raise
    return database


def _has_working_locks(folder: Path) -> bool:
    """Try to lock a new file, which nobody else can be holding."""
    with TemporaryDirectory(dir=folder, prefix=".") as scratch:
        try:
            _connect_locked(Path(scratch, "trial.sqlite")).close()
        except sqlite3.Error as error:
            return not _is_about_a_lock(error)
    return True


def _is_about_a_lock(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_IOERR_LOCK, sqlite3.SQLITE_IOERR_RDLOCK)
