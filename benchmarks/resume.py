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
    from autopipe.search.checkpoint import Checkpoint

    with Checkpoint(folder, resume=True) as checkpoint:
        return sum(len(plain["outcomes"]) for plain in checkpoint.saved.candidates.values()) if checkpoint.saved else 0


def measure(name: str, root: Path) -> None:
    whole, broken, rng = root / f"{name} whole", root / f"{name} broken", random.Random(0)
    started = time.perf_counter()
    subprocess.run([sys.executable, __file__, name, whole], stdout=subprocess.DEVNULL, check=True)
    seconds, units = time.perf_counter() - started, []
    while len(units) < KILLS:
        with subprocess.Popen([sys.executable, __file__, name, broken], stdout=subprocess.DEVNULL) as process:
            try:
                process.wait(rng.uniform(1.5, 3.5 + 2 * seconds / KILLS))
                break
            except subprocess.TimeoutExpired:
                process.kill()
        units.append(saved_so_far(broken))
    subprocess.run([sys.executable, __file__, name, broken], stdout=subprocess.DEVNULL, check=True)
    same = pickle.loads((whole / "result").read_bytes()) == pickle.loads((broken / "result").read_bytes())
    print(f"{name}: {len(units)} kills, after which so many folds were saved: {units}, of {saved_so_far(whole)}")
    print(f"The same leaderboard, export and predictions as the unbroken search: {same}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        search(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as root:
            for name in ("AutoPipe", "GeneticSelector"):
                measure(name, Path(root))
