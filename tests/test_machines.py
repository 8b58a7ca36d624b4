"""Memory quotas, other systems' accounts of a process or its death, changes of directory and network shares."""

import errno
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from importlib import import_module
from math import inf
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import outcome_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from test_workers import call

from autopipe import AutoPipe, GeneticSelector
from autopipe.engine import locking
from autopipe.engine.checkpoint import has_saved_search
from autopipe.execution import exit_codes, memory, open_pool, quota
from autopipe.execution.local import LocalPool

MIB, GIB = 2**20, 2**30
X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=["größe", "面积", "c"])
Y = (50_000 * X["面积"] + 9_000 * np.sin(np.arange(90))).rename("价格")
RIDGE = AutoPipe(config_dict={"sklearn.linear_model.Ridge": {}}, template="Regressor", generations=0, cv=3)
SELECTOR = GeneticSelector("linear", generations=1, cv=3, random_state=0)


@pytest.fixture
def control_groups(tmp_path, monkeypatch):
    """Imitate a machine of 16 cores and 64 GiB. The result writes its control groups' files."""

    def write(membership, files):
        for name, content in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(quota, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(quota, "_MOUNT", tmp_path)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 16)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GIB, total=64 * GIB))
    return write


@pytest.mark.parametrize(
    ("membership", "files", "left"),
    [
        ("0::/", {"memory.max": 2000, "memory.current": 300}, 1700),
        ("0::/", {"memory.max": "max", "memory.high": 900, "memory.current": 300}, 600),
        ("0::/", {"memory.max": 900, "memory.current": 880, "memory.stat": "active_file 5\ninactive_file 400"}, 425),
        ("0::/user.slice", {"user.slice/memory.max": "max"}, inf),
        (
            "0::/slurm/job_7/step_0/task_0",
            {
                "slurm/job_7/step_0/task_0/memory.max": "max",
                "slurm/job_7/memory.max": 2000,
                "slurm/job_7/memory.current": 500,
                "slurm/job_8/memory.max": 10,
            },
            1500,
        ),
        (
            "5:cpu:/other\n4:memory:/slurm/job_7/step_0\n0::/",
            {
                "memory/memory.limit_in_bytes": 2**63 - 4096,
                "memory/slurm/job_7/memory.limit_in_bytes": 2000,
                "memory/slurm/job_7/memory.usage_in_bytes": 900,
                "memory/slurm/job_7/memory.stat": "total_inactive_file 100",
            },
            1200,
        ),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 2000, "memory/memory.usage_in_bytes": 2100}, 0),
    ],
    ids=["container", "throttled", "page cache", "none", "SLURM", "SLURM, version 1", "container, version 1"],
)
def test_the_tightest_quota_above_the_process_is_found(control_groups, membership, files, left):
    control_groups(membership, files)
    assert quota.bytes_left_in_quota() == left


@given(st.integers(1, 256), st.integers(640 * MIB, 1024 * GIB), st.integers(0, 10 * GIB))
def test_the_workers_limits_never_add_up_to_more_than_is_free(wanted, free, table_bytes):
    n_workers = memory.workers_that_fit(wanted, free, None, table_bytes)
    limit = memory.default_limit(n_workers, free)
    assert 1 <= n_workers <= wanted
    assert n_workers * limit <= 0.8 * free
    assert n_workers == 1 or limit > 3 * table_bytes


def test_sixteen_cores_under_a_quota_of_two_gib_give_a_model(control_groups, monkeypatch):
    control_groups("0::/job/step", {"job/memory.max": 2 * GIB, "job/memory.current": 256 * MIB})
    pools, enter = [], LocalPool.__enter__
    monkeypatch.setattr(LocalPool, "__enter__", lambda pool: pools.append(pool) or enter(pool))
    model = clone(RIDGE).fit(X, Y)
    assert [(pool.size, pool.memory_limit // MIB) for pool in pools] == [(2, 716)]
    assert model.score(X, Y) > 0.9


def test_a_number_of_workers_that_the_user_chose_is_cut_with_a_warning(control_groups):
    control_groups("0::/", {"memory.max": GIB})
    with pytest.warns(UserWarning, match="1.0 GiB .* only 1"), open_pool(0, [], size=16, memory_limit=None) as pool:
        assert pool.size == 1
    assert memory.workers_that_fit(16, GIB, memory_limit=200 * MIB) == 4
    assert memory.workers_that_fit(16, 64 * GIB, memory_limit=64 * GIB) == 16


def test_dask_workers_on_one_machine_divide_its_quota(control_groups):
    from distributed import Client, LocalCluster

    control_groups("0::/", {"memory.max": 2 * GIB})
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=8, processes=False, protocol="tcp://", **private) as cluster,
        Client(cluster),
        open_pool(7, [], size=1, memory_limit=None, use_dask=True) as pool,
    ):
        while pool.ready < 2:
            pool.wait()
        assert call(pool, lambda shared: shared).value == 7
        assert (pool.size, pool.memory_limit // MIB) == (2, 819)


def test_a_dask_worker_with_a_quota_of_its_own_keeps_all_of_it(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)
    assert memory.FreeMemory(machine=640, quota=16).share(threads=4, threads_on_machine=32) == 16
    assert memory.FreeMemory(machine=640, quota=inf).share(threads=4, threads_on_machine=32) == 80


@pytest.mark.parametrize(
    ("platform", "account"),
    [("linux", {"rss": 900, "shared": 800}), ("win32", {"rss": 900, "vms": 100}), ("darwin", {"rss": 900})],
)
def test_each_systems_account_of_a_worker_leaves_out_the_table(platform, account, monkeypatch):
    monkeypatch.setattr(memory, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda process: SimpleNamespace(**account))
    assert memory.private_bytes(os.getpid(), mapped_bytes=800) == 100


def test_a_worker_may_read_a_table_that_is_larger_than_its_limit():
    def read(shared):
        total = shared.sum()
        time.sleep(0.2)  # for the parent to measure it
        return total

    with open_pool(np.ones(250 * MIB // 8), [], size=1, memory_limit=200 * MIB) as pool:
        assert call(pool, read).value == 250 * MIB // 8


@pytest.mark.parametrize(
    ("platform", "code", "from_outside"),
    [
        *(("win32", code, False) for code in (0xC0000005, 0xC00000FD, 0xC0000409, 3)),
        *(("win32", code, True) for code in (1, 15, 0xFFFFFFFF)),
        *(("darwin", code, code == -9) for code in (-11, -6, 1, -9)),
    ],
)
def test_a_crash_is_told_from_a_kill(platform, code, from_outside, monkeypatch):
    monkeypatch.setattr(exit_codes, "sys", SimpleNamespace(platform=platform))
    assert exit_codes.was_killed_from_outside(code) == from_outside


def test_workers_import_what_was_found_in_an_earlier_directory(tmp_path, monkeypatch):
    sources = {"first/own_scorer.py": 1, "first/own_tools/costs.py": 20, "second/own_scorer.py": 0}
    for name, value in (sources | {"second/own_later.py": 300}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"def value():\n    return {value}\n")
    monkeypatch.setattr(sys, "path", ["", *sys.path])  # as in a notebook
    monkeypatch.chdir(tmp_path / "first")
    scorer, costs = import_module("own_scorer").value, import_module("own_tools.costs").value
    monkeypatch.chdir(tmp_path / "second")
    with open_pool(None, [], size=1, memory_limit=None) as pool:
        assert call(pool, lambda shared: scorer() + costs() + import_module("own_later").value()).value == 321


# Only the lock's module is loaded, since its package takes seconds to import.
TRY_THE_LOCK = """
import pathlib, runpy, sys
with runpy.run_path(sys.argv[1])["exclusive_database"](pathlib.Path(sys.argv[2], "search.sqlite")):
    pass
"""


def test_the_lock_holds_after_a_callback_copies_the_folder(tmp_path):
    def try_from_another_process():
        command = [sys.executable, "-c", TRY_THE_LOCK, locking.__file__, tmp_path / "run"]
        return subprocess.run(command, capture_output=True, text=True).stderr

    def back_up(record):
        if not errors:
            shutil.copytree(tmp_path / "run", tmp_path / "copy")
            errors.append(try_from_another_process())

    errors = []
    clone(SELECTOR).set_params(periodic_checkpoint_folder=tmp_path / "run", callbacks=back_up).fit(X, Y)
    assert "in use by another search" in errors[0]
    assert try_from_another_process() == ""
    resumed = clone(SELECTOR).set_params(periodic_checkpoint_folder=tmp_path / "copy", warm_start=True).fit(X, Y)
    assert resumed.selected_columns_ == ["面积"]


def test_a_share_that_grants_no_locks_can_be_written_and_resumed(tmp_path, monkeypatch):
    class NeverGranted(sqlite3.Connection):
        def execute(self, *arguments):
            error = sqlite3.OperationalError("database is locked")
            error.sqlite_errorcode = sqlite3.SQLITE_BUSY
            raise error

        executescript = execute

    def connect(path, connect=sqlite3.connect, **settings):
        return connect(path, factory=sqlite3.Connection if "nolock=1" in str(path) else NeverGranted, **settings)

    def flock(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(sqlite3, "connect", connect)
    monkeypatch.setattr(locking, "fcntl", SimpleNamespace(flock=flock, LOCK_EX=2, LOCK_NB=4), raising=False)
    folder = tmp_path / "größe #1 100%"
    on_share = clone(SELECTOR).set_params(periodic_checkpoint_folder=folder, warm_start=True)
    clone(on_share).set_params(callbacks=lambda record: True).fit(X, Y)
    assert has_saved_search(folder)
    assert outcome_of(on_share.fit(X, Y)) == outcome_of(clone(SELECTOR).fit(X, Y))
    assert {path.name for path in folder.iterdir()} == {"pipeline.py", "search.sqlite"}


WITHOUT_OPENMP = """
import ctypes

def load(path, load=ctypes.cdll.LoadLibrary):
    if "lightgbm" in path:
        raise OSError("libgomp.so.1: cannot open shared object file: No such file or directory")
    return load(path)

ctypes.cdll.LoadLibrary = load
from autopipe import AutoPipe
AutoPipe().fit([[1], [2], [3], [4]], [1.5, 2.5, 3.5, 4.5])
"""


def test_without_openmp_the_error_says_what_to_install():
    error = subprocess.run([sys.executable, "-c", WITHOUT_OPENMP], capture_output=True, text=True).stderr
    assert error.splitlines()[-1].startswith("ImportError") and "apt-get install libgomp1" in error
