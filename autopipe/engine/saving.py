"""Keep the checkpoint folder a few seconds behind the search, at most. Trouble with it never ends a search."""

import sqlite3
import time
from collections.abc import Callable
from typing import Any

from autopipe.engine.checkpoint import Checkpoint
from autopipe.engine.snapshot import Snapshot
from autopipe.messages import describe_error, warn

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0
_TIME_SHARE = 0.02


class Saver:
    def __init__(self, checkpoint: Checkpoint | None) -> None:
        self.checkpoint = checkpoint
        self.has_news = False
        self._next_at = 0.0
        self._code_of: Any = None
        self._warned: set[str] = set()

    @property
    def is_due(self) -> bool:
        return self.checkpoint is not None and self.has_news and time.monotonic() >= self._next_at

    def save(self, snapshot_since: Callable[[int], Snapshot], best: Any, code: Callable[[], str]) -> None:
        """The code is written only if `best` has changed."""
        if (checkpoint := self.checkpoint) is None:
            return
        started = time.monotonic()
        self.has_news = not self._attempt("state", lambda: checkpoint.save(snapshot_since(checkpoint.sealed)))
        if best is not None and best is not self._code_of and not self.has_news:
            self.save_code(best, code)
        pause = (time.monotonic() - started) / _TIME_SHARE
        self._next_at = time.monotonic() + min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def save_code(self, best: Any, code: Callable[[], str]) -> None:
        checkpoint: Any = self.checkpoint
        if checkpoint and self._attempt("code", lambda: checkpoint.save_code(code())):
            self._code_of = best

    def _attempt(self, what: str, write: Callable[[], None]) -> bool:
        try:
            write()
        except (OSError, ValueError, sqlite3.Error) as error:
            if what not in self._warned:
                self._warned.add(what)
                warn(f"The checkpoint's {what} could not be saved, so it keeps the last. {describe_error(error)}")
            return False
        return True
