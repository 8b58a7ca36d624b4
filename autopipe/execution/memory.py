"""How much memory is free, and how much a worker holds."""

from pathlib import Path

import psutil

_CGROUP_FILES = [("memory.max", "memory.current"), ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes")]


def free_bytes() -> int:
    """Return the machine's available memory, or less if a container caps it."""
    free = psutil.virtual_memory().available
    for names in _CGROUP_FILES:
        cap, used = (Path("/sys/fs/cgroup", name) for name in names)
        if cap.exists() and used.exists() and (limit := cap.read_text().strip()).isdigit():
            # Usage counts the page cache, which the kernel gives back on demand.
            free = min(free, max(int(limit) - int(used.read_text()), int(limit) // 2))
    return free


def private_bytes(pid: int) -> int:
    """Return the memory that a process shares with no other, or 0 if it is gone."""
    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.NoSuchProcess:
        return 0
    return memory.rss - getattr(memory, "shared", 0)


def default_limit(n_workers: int) -> int:
    """Divide most of the free memory among the workers."""
    return max(2**29, int(0.8 * free_bytes() / n_workers))
