"""Interrupt Python code in a worker, which keeps the worker and its caches alive."""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any


def _import_stopit() -> Any:
    """stopit imports pkg_resources, which setuptools no longer ships, only to read its own version."""
    if "pkg_resources" in sys.modules:
        return __import__("stopit")
    stand_in: Any = SimpleNamespace(get_distribution=lambda name: SimpleNamespace(version="unknown"))
    sys.modules["pkg_resources"] = stand_in
    try:
        return __import__("stopit")
    finally:
        del sys.modules["pkg_resources"]


def call_within(seconds: float | None, call: Callable[[], Any]) -> tuple[bool, Any]:
    """Whether the call ended in time, and its result."""
    if seconds is None:
        return True, call()
    stopit = _import_stopit()
    try:
        with stopit.ThreadingTimeout(seconds, swallow_exc=False) as limit:
            result = call()
            in_time = limit.state != limit.TIMED_OUT  # an `except Exception` in the call may have swallowed it
        limit.timer.join()  # an interruption that is already under way must land here
        return in_time, result
    except stopit.TimeoutException:
        return False, None
