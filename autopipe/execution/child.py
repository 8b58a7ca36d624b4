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

import cloudpickle
import joblib
import psutil

from autopipe.execution.imports import ImportPaths
from autopipe.execution.soft_limit import call_within
from autopipe.private_apis import disable_leak_detection

_PR_SET_PDEATHSIG = 1
_SEM_NOGPFAULTERRORBOX = 2
_shared: object = None


def set_up(parent: int, import_paths: ImportPaths) -> None:
    """Make a new process quiet, let it import what its parent can, and tie its life to its parent's."""
    gc.disable()  # until the imports are done: they make many objects and no garbage
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    warnings.simplefilter("ignore")
    sys.unraisablehook = lambda _: None  # a time limit that strikes inside a `__del__` would be printed
    disable_leak_detection()  # loky would take a growing cache for a leak
    import_paths.install()
    if sys.platform == "win32":  # or a crash waits for someone to close its dialog
        ctypes.windll.kernel32.SetErrorMode(_SEM_NOGPFAULTERRORBOX)
    if sys.platform == "linux":  # unlike the thread, this works while native code holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()


def load(path: str, modules: list[str]) -> int:
    """Import `modules`, load the shared object, and return the process id."""
    global _shared
    for module in modules:
        with suppress(ImportError):  # only a head start: the call that needs it will report the error
            import_module(module)
    _shared = joblib.load(path, mmap_mode="r")
    gc.freeze()
    gc.enable()
    return os.getpid()


def unload() -> None:
    """Let go of the shared object. Windows cannot delete its file until then."""
    global _shared
    _shared = None
    gc.unfreeze()  # or it would never be collected
    gc.collect()


def run(function: Callable[..., object], arguments: tuple, seconds: float | None) -> tuple[bool, object]:
    return call_within(seconds, lambda: function(_shared, *arguments))


def call_pickled(shared: object, call: bytes) -> bytes:
    """Unpickle and run a call, and pickle its result, so that a Dask worker never runs the user's code."""
    function, arguments = cloudpickle.loads(call)
    return cloudpickle.dumps(function(shared, *arguments))


def _exit_with_parent(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):  # it may have died while this process started
        process = psutil.Process(parent)
        while process.is_running() and not (psutil.POSIX and process.status() == psutil.STATUS_ZOMBIE):
            time.sleep(0.5)
    os._exit(1)
