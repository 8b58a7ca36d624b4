import pickle
import runpy
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import outcome_of
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from autopipe import AutoPipe, GeneticSelector
from autopipe.engine import saving
from autopipe.engine.checkpoint import Checkpoint
from autopipe.execution.evaluator import Evaluator
from autopipe.fingerprints import fingerprint

pytestmark = pytest.mark.usefixtures("inline")

X = pd.DataFrame(
    {name: np.arange(90.0) ** 2 % prime for name, prime in zip("abcdef", (89, 83, 79, 73, 71, 67), strict=True)}
)
Y = X["a"] * X["b"] / 32 + X["c"] + np.arange(90) % 7
SPACE = {
    "sklearn.linear_model.Ridge": {"alpha": {"log": [0.01, 100.0]}},
    "sklearn.neighbors.KNeighborsRegressor": {"n_neighbors": [2, 4, 8], "weights": ["uniform", "distance"]},
    "sklearn.preprocessing.PolynomialFeatures": {},
    "autopipe.steps.ColumnMask": {},
}
SEARCHES = {
    "pipelines": AutoPipe(config_dict=SPACE, generations=2, population_size=6, cv=3, random_state=0),
    "masks": GeneticSelector(Ridge(), generations=3, population_size=6, cv=3, random_state=0),
    "converging masks": GeneticSelector(Ridge(), initial_size=(5, 6), cv=3, random_state=0),
}


def fit(name, folder=None, data=(X, Y), **settings):
    return clone(SEARCHES[name]).set_params(periodic_checkpoint_folder=folder, **settings).fit(*data)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_resumed_from_any_moment_ends_as_an_unbroken_one(name, tmp_path, monkeypatch):
    copies, save = [], Checkpoint.save

    def save_and_copy(self, snapshot):
        save(self, snapshot)
        copies.append(shutil.copytree(self.folder, tmp_path / str(len(copies))))

    with monkeypatch.context() as patch:
        patch.setattr(saving, "_LONGEST_PAUSE", 0)
        patch.setattr(Checkpoint, "save", save_and_copy)
        unbroken = outcome_of(fit(name, tmp_path / "whole"))
    assert len(copies) > 20
    for folder in [*copies[:: 1 if "masks" in name else 5], copies[-1]]:
        assert outcome_of(fit(name, folder, warm_start=True, random_state=None)) == unbroken, folder.name


def test_resuming_repeats_no_saved_work(tmp_path, monkeypatch):
    units, evaluate = [], Evaluator.evaluate
    monkeypatch.setattr(Evaluator, "evaluate", lambda self, *work: units.append(work) or evaluate(self, *work))
    fit("pipelines", tmp_path, warm_start=True, callbacks=lambda record: record.generation == 1)
    seen = []
    resumed = fit("pipelines", tmp_path, warm_start=True, callbacks=[seen.append])
    assert len(units) == resumed.leaderboard_["folds"].sum()
    assert {record.generation for record in seen} == {2}
    assert outcome_of(resumed) == outcome_of(fit("pipelines"))


@pytest.mark.parametrize("name", ["pipelines", "masks"])
def test_a_warm_start_in_memory_runs_that_many_generations_more(name):
    model = fit(name, generations=1, **{"guided": False} if name == "masks" else {})
    whole = clone(model).set_params(generations=3).fit(X, Y)
    assert outcome_of(model.set_params(warm_start=True, generations=2).fit(X, Y)) == outcome_of(whole)
    assert model.set_params(warm_start=False).fit(X, Y).leaderboard_["generation"].max() == 2


@pytest.mark.parametrize(
    "change",
    [{"data": (X[list("fedcba")], 3 * Y)}, {"cv": 4}, {"scoring": "r2"}, {"data": (X, Y, 1 + np.arange(90) % 3)}],
)
@pytest.mark.parametrize("name", ["pipelines", "masks"])
def test_another_problem_keeps_the_pipelines_and_no_score(name, change, tmp_path):
    first = fit(name, tmp_path).leaderboard_
    second = fit(name, tmp_path, warm_start=True, generations=0, **change).leaderboard_
    assert set(second["generation"]) <= {0, 1}
    assert not set(first["optimistic_score"].dropna()) & set(second["optimistic_score"])
    if "data" not in change or len(change["data"]) == 3:
        assert first.iloc[0, 0] in set(second.iloc[:, 0])
    assert second["optimistic_score"].max() != first["optimistic_score"].max()
    with sqlite3.connect(tmp_path / "search.sqlite") as database:
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (2,)
    database.close()


def test_a_changed_operator_is_scored_again_and_an_added_one_changes_nothing(tmp_path):
    first = fit("pipelines", tmp_path).leaderboard_
    wider = fit("pipelines", tmp_path, warm_start=True, config_dict=SPACE | {"sklearn.linear_model.Lasso": {}})
    assert wider.leaderboard_["seconds"].equals(first["seconds"])
    changed = SPACE | {"sklearn.linear_model.Ridge": {"alpha": {"log": [0.01, 100.0]}, "fit_intercept": False}}
    again = fit("pipelines", tmp_path, warm_start=True, config_dict=changed)
    assert not set(again.leaderboard_["seconds"]) & set(first["seconds"])


def test_a_fingerprint_follows_a_scorers_code_and_what_it_closes_over():
    def scorer(cost):
        return lambda model, X, y: cost * model.score(X, y)

    assert fingerprint(scorer(1)) == fingerprint(scorer(1)) != fingerprint(scorer(2))
    assert fingerprint(lambda x: x + 1) != fingerprint(lambda x: x - 1)


def test_a_fingerprint_reaches_into_nested_estimators():
    def nested(alpha):
        return make_pipeline(make_column_transformer((make_pipeline(SelectFromModel(Ridge(alpha))), ["a"])), Ridge())

    assert fingerprint(nested(1.0)) == fingerprint(pickle.loads(pickle.dumps(nested(1.0)))) != fingerprint(nested(2.0))


def test_a_holdout_takes_nothing_from_a_search_that_saw_its_rows():
    model = fit("masks")
    with pytest.warns(UserWarning, match="may have seen the rows that are now held out"):
        assert outcome_of(model.set_params(warm_start=True, holdout=0.2).fit(X, Y)) == outcome_of(
            fit("masks", holdout=0.2)
        )


def test_an_earlier_run_in_the_folder_can_still_be_resumed(tmp_path):
    first = fit("masks", tmp_path).leaderboard_
    fit("masks", tmp_path, warm_start=True, scoring="r2")
    assert fit("masks", tmp_path, warm_start=True).leaderboard_.equals(first)


def test_the_folder_holds_the_best_code_during_the_search_and_the_winners_after(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "_LONGEST_PAUSE", 0)
    scores = []

    def try_the_code(record):
        if record.generation == 2 and not scores:
            scores.append(runpy.run_path(tmp_path / "pipeline.py")["fit"](X, Y).score(X, Y))

    model = fit("pipelines", tmp_path, callbacks=[try_the_code])
    assert scores[0] > 0.8
    assert (tmp_path / "pipeline.py").read_text(encoding="utf-8") == model.export()
    assert {path.name for path in tmp_path.iterdir()} == {"pipeline.py", "search.sqlite"}


def test_nothing_in_the_folder_is_overwritten_unasked(tmp_path):
    fit("masks", tmp_path / "run")
    before = (tmp_path / "run" / "search.sqlite").read_bytes()
    with pytest.raises(ValueError, match=r"holds an earlier run\. Resume it with warm_start=True"):
        fit("masks", tmp_path / "run")
    with pytest.raises(ValueError, match="a search for a mask"):
        fit("pipelines", tmp_path / "run", warm_start=True)
    with Checkpoint(tmp_path / "run", resume=True), pytest.raises(ValueError, match="in use by another search"):
        fit("masks", tmp_path / "run", warm_start=True)
    assert (tmp_path / "run" / "search.sqlite").read_bytes() == before
    (tmp_path / "pipeline.py").write_text("mine")
    with pytest.raises(ValueError, match="that no search there wrote"):
        fit("masks", tmp_path, warm_start=True)
    (tmp_path / "search.sqlite").write_text("not a database" * 20)
    with pytest.raises(ValueError, match="cannot be opened"):
        fit("masks", tmp_path, warm_start=True)


def test_a_full_disk_costs_a_warning_and_the_last_checkpoint_still_opens(tmp_path, monkeypatch):
    def save_without_room(self, snapshot, save=Checkpoint.save):
        self._database.execute("PRAGMA max_page_count = 1")  # SQLite takes a file that cannot grow for a full disk
        save(self, snapshot)

    fit("pipelines", tmp_path, generations=0)
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="could not be saved.*disk is full"):
        patch.setattr(Checkpoint, "save", save_without_room)
        full = fit("pipelines", tmp_path, warm_start=True)
    assert outcome_of(full) == outcome_of(fit("pipelines", tmp_path, warm_start=True)) == outcome_of(fit("pipelines"))


KILLED = """
import psutil, sys
sys.path.insert(0, sys.argv[1])
from test_checkpoints import fit
fit("pipelines", sys.argv[2], n_jobs=2, callbacks=lambda r: r.generation == 2 and psutil.Process().kill())
"""


def test_a_killed_process_is_carried_on_by_another(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, Path(__file__).parent, tmp_path]).returncode in (-9, 15)
    seen = []
    resumed = fit("pipelines", tmp_path, warm_start=True, callbacks=seen.append)
    assert resumed.leaderboard_["pipeline"].tolist() == fit("pipelines").leaderboard_["pipeline"].tolist()
    assert 0 < len(seen) <= 18


def test_a_warm_start_on_other_data_can_itself_be_resumed(tmp_path):
    for folder in "ab":
        fit("pipelines", tmp_path / folder)
    later = {"data": (X, 2 * Y), "warm_start": True, "population_size": None, "generations": 1}
    fit("pipelines", tmp_path / "a", callbacks=lambda record: True, **later)
    assert outcome_of(fit("pipelines", tmp_path / "a", **later)) == outcome_of(
        fit("pipelines", tmp_path / "b", **later)
    )


def test_a_run_with_another_space_does_not_hide_the_first(tmp_path):
    first = fit("pipelines", tmp_path).leaderboard_
    fit("pipelines", tmp_path, warm_start=True, exclude=["Ridge"])
    assert fit("pipelines", tmp_path, warm_start=True).leaderboard_.equals(first)


def test_a_selector_resumes_with_its_floor_on_the_size_and_writes_its_code(tmp_path):
    rng = np.random.default_rng(0)
    cause = rng.normal(size=80)
    weak = {"data": (cause[:, None] + rng.normal(0, 4, (80, 300)), cause), "estimator": Ridge(1000), "warm_start": True}
    fit("masks", tmp_path, callbacks=lambda record: True, **weak)
    resumed = fit("masks", tmp_path, **weak)
    assert outcome_of(resumed) == outcome_of(fit("masks", **weak))
    assert resumed.leaderboard_["n_features"].min() > 10
    assert (tmp_path / "pipeline.py").read_text(encoding="utf-8") == resumed.export()


COST = 1


def test_a_fingerprint_sees_a_global_inside_a_comprehension(monkeypatch):
    def scorer(model, X, y):
        return sum(COST * error for error in y)

    before = fingerprint(scorer)
    monkeypatch.setitem(globals(), "COST", 5)
    assert fingerprint(scorer) != before
