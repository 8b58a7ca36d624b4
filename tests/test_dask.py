"""Searches on a real cluster on this machine."""

import time
from contextlib import suppress

import psutil
import pytest
from distributed import Client, LocalCluster, default_client
from helpers import outcome_of
from sklearn.datasets import make_regression
from sklearn.linear_model import Lasso

from autopipe import AutoPipe, GeneticSelector

X, Y = make_regression(100, 5, n_informative=2, noise=5, random_state=0)
RIDGE = {"sklearn.linear_model.Ridge": {"alpha": {"log": [0.01, 100.0]}}}
SEARCH = {"config_dict": "light", "generations": 2, "population_size": 6, "cv": 3, "random_state": 0}


@pytest.fixture
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=0, threads_per_worker=1, **settings) as cluster, Client(cluster, timeout=3):
        yield cluster


def children_of_workers(cluster):
    workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values() if nanny.pid]
    children = [child for worker in workers for child in worker.children()]
    with suppress(psutil.Error):
        return [child for child in children if "resource_tracker" not in str(child.cmdline())]
    return children


def test_workers_join_late_and_die_and_the_result_is_that_of_a_local_search(cluster):
    killed = []

    def kill_a_worker(record):
        if record.generation == 1 and not killed:
            killed.append(next(iter(cluster.workers.values())).pid)
            psutil.Process(killed[0]).kill()

    cluster.scale(1)  # it is still starting when the search does, and its nanny replaces it
    model = AutoPipe(use_dask=True, callbacks=[kill_a_worker], **SEARCH).fit(X, Y)
    assert killed
    assert outcome_of(model) == outcome_of(AutoPipe(n_jobs=1, **SEARCH).fit(X, Y))
    for _ in range(100):
        time.sleep(0.05 * bool(left := children_of_workers(cluster)))
    assert left == []


def test_the_hard_limit_holds_and_a_crash_spares_the_dask_worker(cluster):
    cluster.scale(1)
    cluster.wait_for_workers(1)
    before = default_client().nthreads()
    config = {f"troublemakers.{name}": {} for name in ("HangsInNativeCode", "Segfaults")} | RIDGE
    settings = {"template": "Regressor", "generations": 0, "population_size": 4, "max_eval_time_mins": 0.01}
    model = AutoPipe(config_dict=config, use_dask=True, random_state=0, **settings).fit(X, Y)
    statuses = {label.partition("(")[0]: r["status"] for label, r in list(model.evaluated_individuals_.items())[:3]}
    assert statuses == {"HangsInNativeCode": "timed_out", "Segfaults": "crashed", "Ridge": "ok"}
    assert default_client().nthreads() == before


def test_a_cluster_with_no_workers_ends_with_the_budget(cluster):
    with pytest.warns(UserWarning, match="predicts a constant"):
        AutoPipe(config_dict=RIDGE, max_time_mins=0.01, use_dask=True).fit(X, Y)


def test_without_a_client_it_starts_and_closes_its_own_cluster():
    selector = GeneticSelector(Lasso(), use_dask=True, n_jobs=2, random_state=0).fit(X, Y)
    assert outcome_of(selector) == outcome_of(GeneticSelector(Lasso(), n_jobs=1, random_state=0).fit(X, Y))
    assert [child for child in psutil.Process().children() if "resource_tracker" not in str(child.cmdline())] == []


def test_if_the_scheduler_is_lost_the_best_so_far_is_refitted_here(cluster):
    def close_the_cluster(record):
        if record.generation == 1 and cluster.workers:
            cluster.close()

    cluster.scale(1)
    with pytest.warns(UserWarning, match="scheduler was lost"):
        model = AutoPipe(use_dask=True, n_jobs=1, callbacks=close_the_cluster, **SEARCH | {"generations": 99}).fit(X, Y)
    assert (model.stop_reason_, model.score(X, Y) > 0.9) == ("the cluster was lost", True)
