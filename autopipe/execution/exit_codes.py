"""Tell from a worker's exit code how it died."""

import signal
import sys

_NAMES = {-number: number.name for number in signal.Signals} | {
    0xC0000005: "ACCESS_VIOLATION",
    0xC00000FD: "STACK_OVERFLOW",
}
_POSIX_KILLS = (-9, -15)  # SIGKILL and SIGTERM
# Windows has no signals, and whoever ends a process chooses its code: Task Manager and taskkill, psutil,
# multiprocessing, and PowerShell's Stop-Process.
_WINDOWS_KILLS = (1, 15, -15, 0xFFFFFFFF)


def was_killed_from_outside(code: int | None) -> bool:
    """Tell whether another process ended the worker. An unknown code is taken to mean that."""
    return code is None or code in (_WINDOWS_KILLS if sys.platform == "win32" else _POSIX_KILLS)


def describe_exit(code: int | None) -> str:
    if code is None:
        return "no exit code"
    number = f"0x{code:X}" if code > 0xFFFF else code  # as Windows documents them
    return f"{_NAMES.get(code, 'EXIT')}({number})"
