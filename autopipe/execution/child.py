"""What runs inside a worker process."""

import ctypes
import gc
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

import joblib
import psutil

from autopipe.execution.soft_limit import call_within
from autopipe.private_apis import disable_leak_detection

_PR_SET_PDEATHSIG = 1
_shared: object = None


def set_up(parent: int) -> None:
    """Make a new process quiet, and tie its life to its parent's."""
    gc.disable()  # until the imports are done: they make many objects and no garbage
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    warnings.simplefilter("ignore")
    sys.unraisablehook = lambda _: None  # a time limit that strikes inside a `__del__` would be printed
    disable_leak_detection()  # loky would take a growing cache for a leak
    if sys.platform == "linux":  # unlike the thread, this works while native code holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()


def load(path: str, modules: list[str]) -> int:
    """Import `modules`, load the shared object in place of any earlier one, and return the process id."""
    global _shared
    if _shared is not None:
        _shared = None
        gc.unfreeze()  # or the earlier data would never be collected
        gc.collect()
    for module in modules:
        with suppress(ImportError):  # only a head start: the call that needs it will report the error
            import_module(module)
    _shared = joblib.load(path, mmap_mode="r")
    gc.freeze()
    gc.enable()
    return os.getpid()


def run(function: Callable[..., object], arguments: tuple, seconds: float | None) -> tuple[bool, object]:
    return call_within(seconds, lambda: function(_shared, *arguments))


def _exit_with_parent(parent: int) -> None:
    process = psutil.Process(parent)
    while process.is_running():
        time.sleep(0.5)
    os._exit(1)
