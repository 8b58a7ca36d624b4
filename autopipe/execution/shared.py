"""The file through which local workers get the shared object, with its arrays memory-mapped."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import joblib
from joblib.externals.loky.backend import resource_tracker


@contextmanager
def shared_file(shared: object) -> Iterator[str]:
    """Write `shared` to a temporary file, and yield its path. Bytes are taken to be what `joblib.dump` wrote."""
    folder = tempfile.mkdtemp(prefix="autopipe-")
    resource_tracker.register(folder, "folder")  # removed even if this process is killed
    try:
        path = Path(folder, "shared")
        if isinstance(shared, bytes):
            path.write_bytes(shared)
        else:
            joblib.dump(shared, path)
        yield str(path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        if not Path(folder).exists():  # Windows keeps a file that is open, and the tracker tries again at exit
            resource_tracker.unregister(folder, "folder")
