import contextlib
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import troublemakers

from autopipe.execution import open_pool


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
        (troublemakers.Segfaults, 60, "crashed", "SIGSEGV"),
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


def test_a_call_is_repeated_if_its_worker_is_killed_from_outside(pool, tmp_path):
    def dies_once(shared):
        if not (marker := tmp_path / "died").exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "done"

    assert call(pool, dies_once).value == "done"
    psutil.Process(pid_of(pool)).kill()  # while idle
    assert call(pool, lambda shared: "again").value == "again"
    assert call(pool, lambda shared: os.kill(os.getpid(), signal.SIGKILL)).status == "crashed"


def test_a_worker_that_dies_halfway_through_its_result_blocks_nothing(pool, tmp_path):
    def half_sent(shared):
        if not (marker := tmp_path / "died").exists():
            marker.touch()
            frame = sys._getframe()
            while "result_queue" not in frame.f_locals:
                frame = frame.f_back
            os.write(frame.f_locals["result_queue"]._writer.fileno(), (10**6).to_bytes(4, "big") + b"half")
            time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGKILL)
        return "done"

    assert call(pool, half_sent).value == "done"


PARENT = """
import ctypes
from autopipe.execution import open_pool
with open_pool(None, [], size=1, memory_limit=None) as pool:
    while not pool.idle:
        pool.wait()
    pool.submit(0, lambda shared: (print("busy", flush=True), ctypes.PyDLL(None).sleep(60)), (), None)
    while True:
        pool.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a worker that holds the GIL cannot notice")
def test_nothing_outlives_a_killed_parent(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE, env=environment) as parent:
        assert parent.stdout.readline() == b"busy\n"
        children = psutil.Process(parent.pid).children()
        parent.kill()
    _, alive = psutil.wait_procs(children, timeout=10)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert list(tmp_path.iterdir()) == []
