"""Kill a search with SIGKILL at 20 random moments, resume it each time, and compare its end with an unbroken one's."""

import pickle
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import TASKS

KILLS = 20


def search(name: str, folder: str) -> None:
    from autopipe import AutoPipe, GeneticSelector

    X, _, y, _ = TASKS["friedman"].split(0)
    settings = {"periodic_checkpoint_folder": folder, "warm_start": True, "cv": 3, "random_state": 0}
    model = AutoPipe(generations=6, **settings) if name == "AutoPipe" else GeneticSelector(generations=14, **settings)
    board = model.fit(X, y).leaderboard_.drop(columns=["seconds", "elapsed"])
    Path(folder, "result").write_bytes(pickle.dumps((board.to_csv(), model.export(), model.predict(X).tolist())))


def saved_so_far(folder: Path) -> int:
    from autopipe.engine.checkpoint import Checkpoint

    with Checkpoint(folder, resume=True) as checkpoint:
        return sum(len(plain["outcomes"]) for plain in checkpoint.saved.candidates.values()) if checkpoint.saved else 0


def wait_for_a_save(process: subprocess.Popen, folder: Path) -> None:
    """Let it save a result, or on a slow machine every kill would come before the search."""
    started, file = time.time(), folder / "search.sqlite"
    for _ in range(2):  # the first write may only create the file
        while process.poll() is None and not (file.exists() and file.stat().st_mtime > started):
            time.sleep(0.05)
        started = time.time() + 0.2


def measure(name: str, root: Path) -> None:
    def start(folder: Path) -> subprocess.Popen:
        return subprocess.Popen([sys.executable, __file__, name, folder], stderr=subprocess.DEVNULL)

    def result(folder: Path):
        return pickle.loads((folder / "result").read_bytes())

    whole, rng, started = root / f"{name} whole", random.Random(0), time.perf_counter()
    start(whole).wait()
    seconds, saved, same = time.perf_counter() - started, [], []
    while len(saved) < KILLS:  # a search that ends too soon is followed by another
        broken = root / f"{name} broken {len(same)}"
        while not (broken / "result").exists():
            with start(broken) as process:
                wait_for_a_save(process, broken)
                try:
                    if process.wait(rng.uniform(0, seconds / KILLS) if len(saved) < KILLS else None):
                        raise RuntimeError(f"It could not resume from {broken}.")
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.wait()
                    saved.append(saved_so_far(broken))
        same.append(result(broken) == result(whole))
    print(f"{name}: {len(saved)} kills, after which so many folds were saved: {saved}, of {saved_so_far(whole)}")
    print(f"The same leaderboard, export and predictions as the unbroken search: {same}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        search(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as root:
            for name in ("AutoPipe", "GeneticSelector"):
                measure(name, Path(root))
