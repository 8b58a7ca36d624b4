"""Interrupt Python code in a worker, which keeps the worker and its caches alive."""

import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import TypeVar

T = TypeVar("T")


def _import_stopit() -> ModuleType:
    """Import stopit, which reads its own version through pkg_resources, though setuptools no longer ships that."""
    if "pkg_resources" in sys.modules:
        return import_module("stopit")
    stand_in = ModuleType("pkg_resources")
    vars(stand_in)["get_distribution"] = lambda name: SimpleNamespace(version="unknown")
    sys.modules["pkg_resources"] = stand_in
    try:
        return import_module("stopit")
    finally:
        del sys.modules["pkg_resources"]


def call_within(seconds: float | None, call: Callable[[], T]) -> tuple[bool, T | None]:
    """Run a call for at most `seconds`, and return whether it ended in time, and its result."""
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
