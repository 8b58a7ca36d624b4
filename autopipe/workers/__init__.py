"""Run calls in killable processes."""

from autopipe.workers.pool import Finished, LocalPool

__all__ = ["Finished", "LocalPool"]
