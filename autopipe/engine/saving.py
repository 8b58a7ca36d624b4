"""Keep the checkpoint folder a few seconds behind the search, at most. Trouble with it never ends a search."""

import sqlite3
import time
from collections.abc import Callable

from sklearn.pipeline import Pipeline

from autopipe.engine.checkpoint import Checkpoint
from autopipe.engine.snapshot import Snapshot
from autopipe.messages import describe_error, warn
from autopipe.records import Summary

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0
_TIME_SHARE = 0.02


class Saver:
    """Writes the search's state and its best model's code, if there is a checkpoint. `export` prints the code."""

    def __init__(self, checkpoint: Checkpoint | None, export: Callable[[Pipeline, Summary], str]) -> None:
        self._checkpoint = checkpoint
        self._export = export
        self._has_news = False
        self._next_at = 0.0
        self._exported: object = None
        self._warned: set[str] = set()

    @property
    def is_due(self) -> bool:
        return self._checkpoint is not None and self._has_news and time.monotonic() >= self._next_at

    def note_news(self) -> None:
        self._has_news = True

    def save(
        self, snapshot_since: Callable[[int], Snapshot], best: object, model: Callable[[], tuple[Pipeline, Summary]]
    ) -> None:
        """Save the state, and the code of the `model` if `best` is a new one."""
        checkpoint = self._checkpoint
        if checkpoint is None:
            return
        started = time.monotonic()
        is_saved = self._attempt("state", lambda: checkpoint.save(snapshot_since(checkpoint.sealed)))
        self._has_news = not is_saved
        if is_saved and best is not None and best is not self._exported and self.save_code(model):
            self._exported = best
        pause = (time.monotonic() - started) / _TIME_SHARE
        self._next_at = time.monotonic() + min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def save_code(self, model: Callable[[], tuple[Pipeline, Summary]]) -> bool:
        checkpoint = self._checkpoint
        return checkpoint is not None and self._attempt("code", lambda: checkpoint.save_code(self._export(*model())))

    def _attempt(self, what: str, write: Callable[[], None]) -> bool:
        try:
            write()
        except (OSError, ValueError, sqlite3.Error) as error:
            if what not in self._warned:
                self._warned.add(what)
                warn(f"The checkpoint's {what} could not be saved, so it keeps the last. {describe_error(error)}")
            return False
        return True
