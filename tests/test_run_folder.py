"""No flag is overridden in silence, and a run that fails leaves the earlier one as it was."""

import errno
import os
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest

from autopipe.cli import main
from autopipe.cli.options import parser
from autopipe.engine.context import FitContext
from autopipe.execution import InlinePool

SELECT = ["select", "data.csv", "--target", "y", "--model", "linear", "--generations", "0", "--seed", "0"]
AGAIN = [*SELECT, "--out", "run", "--max-columns", "1"]
RUN = Path("run")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "b", "c"])
    table.assign(y=table["a"] + table["b"]).to_csv(folder / "data.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(FitContext, "open_pool", lambda self, evaluators, modules: InlinePool(evaluators))
        assert main([*SELECT, "--out", "run"]) == 0
    return folder


@pytest.fixture
def before(finished, inline, tmp_path, monkeypatch):
    """Work beside a copy of a finished run, and return its files."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return files()


def files():
    return {path.name: path.read_bytes() for path in RUN.iterdir() if path.is_file()}


@contextmanager
def files_limited_to(size):
    """Make writing a larger file fail. Windows has no such limit, so there it fails as the file goes to the disk."""

    def fsync(descriptor):
        if os.fstat(descriptor).st_size > size:
            raise OSError(errno.EFBIG, "File too large")

    if sys.platform == "win32":
        with mock.patch("os.fsync", fsync):
            yield
        return
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--seed 0 --seed=1", "--seed takes one value"),
        ("--sheet a --sheet b", "--sheet takes one value"),
        ("--kind zip=text --kind ZIP=number", "--kind gives the column 'ZIP' two kinds, 'text' and 'number'"),
    ],
)
def test_a_flag_given_two_values_is_refused(flags, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["fit", "data.csv", "--target", "heat", *flags.split()])
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_flag_may_be_repeated_with_the_same_value():
    flags = "--target y --time 1m --time 60s --kind a=text --kind b=date --kind a=TEXT"
    options = parser().parse_args(["fit", "data.csv", *flags.split()])
    assert (options.time, dict(options.kind)) == (60, {"a": "text", "b": "date"})


def delete_the_runs(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM runs")


@pytest.mark.parametrize(
    "damage", [delete_the_runs, Path.unlink, lambda path: path.write_text(""), lambda path: path.write_text("x" * 999)]
)
def test_a_checkpoint_with_no_search_does_not_replace_the_model(damage, before, capsys):
    damage(RUN / "search.sqlite")
    damaged = files()
    assert main([*AGAIN, "--resume"]) == 1
    assert f"{RUN / 'search.sqlite'} holds no search to resume" in capsys.readouterr().err
    assert files() == damaged


@pytest.mark.parametrize("flag", ["--resume", "--overwrite"])
@pytest.mark.parametrize("too_large", ["run.json", "model.joblib", "report.html"])
def test_a_full_disk_leaves_the_earlier_run(flag, too_large, before, capsys):
    with files_limited_to(len(before[too_large]) // 2):
        assert main([*AGAIN, flag]) == 1
    error = capsys.readouterr().err.splitlines()[-1]
    assert error.startswith("autopipe: error: ") and "run" in error
    after = files()
    if flag == "--resume":  # the checkpoint may have moved on
        del before["search.sqlite"], after["search.sqlite"]
    assert after == before
    assert not (RUN / ".replaced").exists()


def test_an_overwrite_that_failed_can_be_finished_in_a_subfolder(before, capsys):
    with files_limited_to(len(before["report.html"]) // 2):
        assert main([*AGAIN, "--overwrite"]) == 1
    assert f"--resume --out {RUN / 'unfinished'}" in capsys.readouterr().err
    assert main([*SELECT, "--resume", "--out", "run/unfinished"]) == 0
    assert joblib.load("run/unfinished/model.joblib").n_features_ == 1
    assert files() == before


def test_the_run_that_a_killed_overwrite_moved_aside_survives_the_next(before):
    shutil.move(RUN, "aside")
    RUN.mkdir()
    shutil.move("aside", RUN / ".replaced")
    (RUN / "run.json").write_text("{}")
    assert main([*AGAIN, "--overwrite", "--metric", "nonsense"]) == 1
    assert files() == before


@contextmanager
def held_open(held):
    """Open a file, as Excel does. Windows then refuses to rename or replace it, which is imitated elsewhere."""

    def replace(path, destination, replace=Path.replace):
        if held.absolute() in (path.absolute(), destination.absolute()):
            raise PermissionError(errno.EACCES, "In use")
        return replace(path, destination)

    with held.open("rb") if sys.platform == "win32" else mock.patch.object(Path, "replace", replace):
        yield


@pytest.mark.parametrize("flag", ["--resume", "--overwrite"])
@pytest.mark.parametrize("name", ["leaderboard.csv", "pipeline.py", "run.json"])
def test_a_file_that_is_open_elsewhere_is_named_and_the_earlier_run_stays(flag, name, before, capsys):
    with held_open(RUN / name):
        assert main([*AGAIN, flag]) == 1
    error = capsys.readouterr().err.splitlines()[-1]
    assert f"error: {RUN / name} cannot be replaced. If it is open in another program, close it." in error
    after = files()
    if flag == "--resume":  # the checkpoint may have moved on
        del before["search.sqlite"], after["search.sqlite"]
    assert after == before
    assert not (RUN / ".replaced").exists()


def test_predictions_that_do_not_fit_on_the_disk_leave_the_earlier_file(before, capsys):
    Path("out.csv").write_text("earlier")
    with files_limited_to(100):
        assert main(["predict", "run", "data.csv", "--out", "out.csv"]) == 1
    assert "out.csv cannot be written: File too large" in capsys.readouterr().err
    assert Path("out.csv").read_text() == "earlier"
