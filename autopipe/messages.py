"""Pieces of errors and warnings."""

import inspect
import threading
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from typing import TypeVar

Record = TypeVar("Record", bound=list[str] | None)

_FILTERS = threading.RLock()
_RECORD: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


def did_you_mean(given: object, valid: Iterable[object]) -> str:
    """Return a sentence naming the nearest valid name, with a space in front, or nothing."""
    names = {str(name).lower(): name for name in valid}
    nearest = get_close_matches(str(given).lower(), names, n=1)
    return f" Did you mean {names[nearest[0]]!r}?" if nearest else ""


def describe_error(error: BaseException) -> str:
    """Put an error's type and the start of its message on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def counted(causes: Iterable[str]) -> str:
    """List the commonest causes, one to a line, with their counts."""
    return "\n".join(f"  {count} x {cause}" for cause, count in Counter(causes).most_common(10))


def warn(message: str) -> None:
    """Warn at the line that called autopipe."""
    if (record := _RECORD.get()) is not None and message not in record:
        record.append(message)
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("autopipe.", "sklearn.")):
        level += 1
        frame = frame.f_back
    warnings.warn(message, stacklevel=level)


@contextmanager
def quietly() -> Iterator[None]:
    """Ignore warnings. Without the lock, two searches in threads could restore each other's filters."""
    with _FILTERS, warnings.catch_warnings(action="ignore"), _recording_in(None):
        yield


def recorded_warnings() -> AbstractContextManager[list[str]]:
    """Keep the messages that `warn` gives in a block, after those of any such block around it. They still show."""
    return _recording_in(list(_RECORD.get() or ()))


@contextmanager
def _recording_in(record: Record) -> Iterator[Record]:
    token = _RECORD.set(record)
    try:
        yield record
    finally:
        _RECORD.reset(token)
