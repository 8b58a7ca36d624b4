"""Read the memory quota that Docker, Kubernetes, SLURM or systemd set through Linux's control groups."""

from collections.abc import Iterator
from math import inf
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


class _Layout(NamedTuple):
    """Where one version of control groups keeps its figures."""

    folder: str
    limits: tuple[str, ...]
    usage: str
    page_cache: tuple[str, ...]  # lines of memory.stat


_VERSION_1 = _Layout(
    "memory", ("memory.limit_in_bytes",), "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
)
_VERSION_2 = _Layout("", ("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file"))


def bytes_left_in_quota() -> float:
    """Return how much more this process and its children may use, which is infinite if there is no quota."""
    return min((_bytes_left(folder, layout) for folder, layout in _groups()), default=inf)


def _groups() -> Iterator[tuple[Path, _Layout]]:
    """Yield this process's group and each one above it. SLURM limits the job, and runs a task three levels below."""
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            layout = _VERSION_1 if controllers else _VERSION_2
            group = PurePosixPath(path.lstrip("/"))
            for level in (group, *group.parents):
                yield _MOUNT / layout.folder / level, layout


def _bytes_left(folder: Path, layout: _Layout) -> float:
    limits = [int(text) for name in layout.limits if (text := _read(folder / name)).isdigit()]
    if not limits:
        return inf
    statistics = dict(line.split() for line in _read(folder / "memory.stat").splitlines())
    # Usage counts the page cache, which the kernel gives back on demand.
    page_cache = sum(int(statistics.get(name, 0)) for name in layout.page_cache)
    return max(0, min(limits) - int(_read(folder / layout.usage) or 0) + page_cache)


def _read(path: Path) -> str:
    """Return a file's text, or nothing: other systems have no such files, and a container hides the groups above it."""
    try:
        return path.read_text(encoding="utf-8").strip()
    except OSError:
        return ""
