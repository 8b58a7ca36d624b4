import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
import weakref

import numpy as np
import psutil
import pytest
import troublemakers
from sklearn.metrics import make_scorer, mean_pinball_loss

from autopipe.execution import WarmWorkers, open_pool
from autopipe.private_apis import scorer_parts


def call(pool, function, seconds=60):
    while not pool.idle:
        pool.wait()
    pool.submit("ticket", function, (), seconds)
    while not (finished := pool.wait()):
        pass
    return finished[0]


def pid_of(pool):
    return call(pool, lambda shared: os.getpid()).value


@pytest.fixture(scope="module")
def pool():
    with open_pool(np.arange(1000), [__name__], size=1, memory_limit=600 * 2**20) as pool:
        yield pool


@pytest.fixture(scope="module")
def bare_pool():
    """A pool whose workers import no scikit-learn, and so are quick to replace."""
    with open_pool(None, [], size=1, memory_limit=None) as pool:
        yield pool


def spin(shared):
    while True:
        time.sleep(0.001)


def spin_and_swallow(shared):
    with contextlib.suppress(Exception):
        spin(shared)
    return "a result from half the work"


def test_the_shared_data_is_memory_mapped(pool):
    assert call(pool, lambda shared: (type(shared), int(shared.sum()))).value == (np.memmap, 499500)


@pytest.mark.parametrize("function", [spin, spin_and_swallow])
def test_the_soft_limit_keeps_the_worker(pool, function):
    before = pid_of(pool)
    assert call(pool, function, seconds=0.1).status == "timed_out"
    assert pid_of(pool) == before


@pytest.mark.parametrize(
    ("estimator", "seconds", "status", "cause"),
    [
        (troublemakers.HangsInNativeCode, 0.2, "timed_out", "Killed at the time limit"),
        (troublemakers.Segfaults, 60, "crashed", troublemakers.CRASH),
        (troublemakers.Exits, 60, "crashed", "(3)"),
        (troublemakers.EatsMemory, 60, "out_of_memory", "600 MiB"),
    ],
)
def test_a_lost_worker_is_named_and_replaced(pool, estimator, seconds, status, cause):
    before = pid_of(pool)
    finished = call(pool, lambda shared: estimator().fit(None, None), seconds)
    assert finished.status == status
    assert cause in finished.error
    assert pid_of(pool) != before
    assert not psutil.pid_exists(before)


def test_a_crash_costs_one_attempt(bare_pool, tmp_path):
    def crashes(shared):
        (tmp_path / str(os.getpid())).touch()
        os.abort()

    assert call(bare_pool, crashes).status == "crashed"
    assert len(list(tmp_path.iterdir())) == 1


def test_a_call_is_repeated_if_its_worker_is_killed_from_outside(bare_pool, tmp_path):
    def dies_once(shared):
        if not (marker := tmp_path / "died").exists():
            marker.touch()
            psutil.Process().kill()
        return "done"

    assert call(bare_pool, dies_once).value == "done"
    psutil.Process(pid_of(bare_pool)).kill()  # while idle
    assert call(bare_pool, lambda shared: "again").value == "again"
    assert call(bare_pool, lambda shared: psutil.Process().kill()).status == "crashed"


def test_a_worker_that_dies_halfway_through_its_result_blocks_nothing(bare_pool, tmp_path):
    def half_sent(shared):
        if not (marker := tmp_path / "died").exists():
            marker.touch()
            frame = sys._getframe()
            while "result_queue" not in frame.f_locals:
                frame = frame.f_back
            writer = frame.f_locals["result_queue"]._writer
            if sys.platform == "win32":  # its pipes carry whole messages, so die inside a long one
                threading.Timer(0, psutil.Process().kill).start()
                writer.send_bytes(bytes(2**27))
            else:
                os.write(writer.fileno(), (10**6).to_bytes(4, "big") + b"half")
            time.sleep(0.1)
            psutil.Process().kill()
        return "done"

    assert call(bare_pool, half_sent).value == "done"


def pids_of(pool):
    while pool.idle < pool.size:
        pool.wait()
    for ticket in range(pool.size):
        pool.submit(ticket, lambda shared: os.getpid(), (), 60)
    pids = set()
    while pool.running:
        pids |= {finished.value for finished in pool.wait()}
    return pids


def test_warm_workers_serve_the_next_pool_with_its_own_data(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def remember(shared):
        sys.earlier_data = weakref.ref(shared[0])

    first = [np.arange(10)]
    first.append(first)  # only the garbage collector can free a cycle
    with WarmWorkers() as warm:
        with open_pool(first, [], size=2, memory_limit=None, warm=warm) as pool:
            pids = pids_of(pool)
            for ticket in range(2):
                pool.submit(ticket, remember, (), 60)
            while pool.running:
                pool.wait()
            cold_start = pool.start_seconds
        assert list(tmp_path.glob("autopipe-*")) == []
        with open_pool([np.arange(5)], [], size=2, memory_limit=None, warm=warm) as pool:
            assert pids_of(pool) == pids
            assert call(pool, lambda shared: (int(shared[0].sum()), sys.earlier_data())).value == (10, None)
            assert pool.start_seconds == pytest.approx(cold_start, rel=0.5)  # a restart still takes as long
        assert sum(map(psutil.pid_exists, pids)) == 2
    assert not any(map(psutil.pid_exists, pids))


def test_busy_and_dead_workers_are_not_used_again():
    with WarmWorkers() as warm:
        with open_pool(1, [], size=1, memory_limit=None, warm=warm) as pool:
            busy = pid_of(pool)
            pool.submit("ticket", lambda shared: time.sleep(60), (), None)
        assert not psutil.pid_exists(busy)
        with open_pool(2, [], size=1, memory_limit=None, warm=warm) as pool:
            kept = pid_of(pool)
        psutil.Process(kept).kill()
        with open_pool(3, [], size=1, memory_limit=None, warm=warm) as pool:
            assert call(pool, lambda shared: shared).value == 3
    with open_pool(4, [], size=1, memory_limit=None, warm=warm) as pool:
        late = pid_of(pool)
    assert not psutil.pid_exists(late)


def test_a_worker_sets_itself_up_without_scikit_learn():
    code = "import sys, autopipe.execution; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_only_a_scikit_learn_scorer_has_parts():
    scorer = make_scorer(mean_pinball_loss, greater_is_better=False, alpha=0.9)
    assert scorer_parts(scorer) == (mean_pinball_loss, -1, {"alpha": 0.9})
    assert scorer_parts(lambda model, X, y: 0.0) is None


PARENT = """
import ctypes, os, sys, time
import numpy, psutil
from autopipe.execution import open_pool

def stay_busy(shared):
    open(sys.argv[2], "w").close()
    # Only Linux can end a worker that holds the GIL.
    (ctypes.PyDLL(None).sleep if sys.platform == "linux" else time.sleep)(60)

with open_pool(numpy.arange(9), [], size=1, memory_limit=None) as pool:
    if sys.argv[1] == "busy":
        pool.submit(0, stay_busy, (), None)
        while not os.path.exists(sys.argv[2]):
            pool.wait()
    print(*(child.pid for child in psutil.Process().children()), flush=True)
    psutil.Process().kill()
"""


def is_running(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("moment", ["starting", "busy"])
def test_nothing_outlives_a_killed_parent(moment, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-c", PARENT, moment, tmp_path / "is busy"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(temporary)}) as parent:
        children = list(map(int, parent.stdout.readline().split()))
    deadline = time.monotonic() + 30
    while (alive := list(filter(is_running, children))) and time.monotonic() < deadline:
        time.sleep(0.05)
    for pid in alive:
        psutil.Process(pid).kill()
    assert len(children) >= 2 and alive == []  # the worker, and the tracker of temporary files
    assert list(temporary.iterdir()) == []
