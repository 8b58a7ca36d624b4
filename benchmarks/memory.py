"""The peak memory of a process and its workers."""

import contextlib
import time

import psutil


def peak_gigabytes(process: psutil.Popen) -> float:
    """The most that it and its children held at once, until it ended. Shared pages count for each."""
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        time.sleep(0.2)
    return peak / 1e9
