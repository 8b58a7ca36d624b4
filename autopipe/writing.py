"""Write files so that a crash or a full disk leaves the old ones or the new ones, never a part."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

Writer = Callable[[Path], object]


def write_whole(path: Path, write: Writer) -> None:
    """Have `write` fill a temporary file, and then put that in the place of `path`."""
    write_together({path: write})


def write_together(writers: Mapping[Path, Writer]) -> None:
    """Write several files, and replace none until all of them are on the disk."""
    unfinished = {path: path.with_name(f".{path.name}.part") for path in writers}
    try:
        for path, write in writers.items():
            with writing_to(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                write(unfinished[path])
                with unfinished[path].open("ab") as file:
                    os.fsync(file.fileno())
        for path in filter(Path.exists, writers):
            move(path, path)  # this fails, and changes nothing, if Windows would refuse to replace it
        for path in writers:
            with writing_to(path):
                unfinished[path].replace(path)
    finally:
        for part in unfinished.values():
            with suppress(OSError):  # it must not hide the error that brought us here
                part.unlink()


def move(path: Path, destination: Path) -> None:
    """Rename a file. If that is refused, say which file and what the usual cause is."""
    try:
        path.replace(destination)
    except PermissionError as error:
        raise PermissionError(f"{path} cannot be replaced. If it is open in another program, close it.") from error


@contextmanager
def writing_to(path: Path | str) -> Iterator[None]:
    """Name `path` in any OSError. That of a full disk names no file, and others name the temporary one."""
    try:
        yield
    except OSError as error:
        message = f"{path} cannot be written: {error.strerror or error}."
        raise (OSError(error.errno, message) if error.errno else OSError(message)) from error
