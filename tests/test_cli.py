import json
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from autopipe import GeneticSelector
from autopipe.cli import main

RNG = np.random.default_rng(0)
SALES = pd.DataFrame(
    {
        "price": RNG.uniform(1, 9, 150).round(2),
        "shop": RNG.choice(["007", "042", "100"], 150),
        "noise": RNG.normal(size=150).round(3),
        "day": pd.date_range("2024-01-13", periods=150),
        "buyer": np.arange(150) // 3,
    }
)
SALES["Result"] = np.where(SALES["price"] + 4 * (SALES["shop"] == "007") + RNG.normal(size=150) > 6, "=sold", "kept")
QUICK = ["sales.csv", "--target", "result", "--generations", "0", "--seed", "0"]
SELECT = ["select", *QUICK, "--model", "linear"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch, few_starts):
    monkeypatch.chdir(tmp_path)
    SALES.to_csv("sales.csv", index=False)


def test_fit_then_predict_from_another_dialect(inline, tmp_path, capsys):
    assert main(["fit", *QUICK, "--group", "buyer", "--metric", "roc_auc", "--kind", "noise=ignore"]) == 0
    assert "Holdout score: ROC AUC 0.9" in capsys.readouterr().out
    folder = tmp_path / "sales-fit"
    written = {"pipeline.py", "model.joblib", "leaderboard.csv", "report.html", "search.sqlite", "run.json"}
    assert {path.name for path in folder.iterdir()} == written
    model = joblib.load(folder / "model.joblib")
    assert model.column_kinds_ == {"price": "number", "shop": "category", "noise": "ignore", "day": "date"}
    assert (folder / "pipeline.py").read_text(encoding="utf-8") == model.export()
    assert len(pd.read_csv(folder / "leaderboard.csv")) == len(model.leaderboard_)

    new = SALES[["day", "shop", "price"]].rename(columns=str.upper)
    new.to_csv("new.txt", sep=";", decimal=",", date_format="%d.%m.%Y", index=False, encoding="utf-16")
    assert main(["predict", "sales-fit", "new.txt", "--out", "predictions.csv", "--proba"]) == 0
    predictions = pd.read_csv("predictions.csv")
    assert list(predictions) == ["Result", "p(Result==sold)", "p(Result=kept)"]
    assert predictions["Result"].tolist() == [label.replace("=", "'=") for label in model.predict(SALES)]
    np.testing.assert_allclose(predictions.iloc[:, 1:], model.predict_proba(SALES))

    assert main(["predict", "sales-fit", "new.txt", "--out", "wary.csv", "--threshold", "0.9"]) == 0
    is_kept = pd.read_csv("wary.csv")["Result"] == "kept"
    assert is_kept.equals(predictions["p(Result=kept)"] >= 0.9) and not is_kept.equals(predictions["Result"] == "kept")


def test_select_with_a_time_column_and_a_column_that_must_stay(inline, capsys):
    assert (
        main(
            [*SELECT, "--time-column", "Day", "--keep", "NOISE", "--weight", "buyer", "--out", "run", "--holdout", "0"]
        )
        == 0
    )
    assert "Columns (3 of 4):\n  price\n  shop\n  noise\n" in capsys.readouterr().out
    assert main(["predict", "run", "sales.csv"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 151
    assert main(["predict", "run", "sales.csv", "--threshold", "0.2"]) == 1
    assert "--threshold needs a run of autopipe fit" in capsys.readouterr().err


def test_another_run_is_never_overwritten_unasked(inline, tmp_path, capsys):
    assert main(SELECT) == main(SELECT) == 0
    first = tmp_path / "sales-select"
    assert (tmp_path / "sales-select-2" / "model.joblib").exists()
    before = {path.name: path.read_bytes() for path in first.iterdir()}
    assert main([*SELECT, "--out", str(first)]) == 1
    assert "Pass --resume to carry on, --overwrite" in capsys.readouterr().err
    assert main([*SELECT, "--out", str(first), "--overwrite", "--metric", "nonsense"]) == 1
    SALES[1:].to_csv("other.csv", index=False)
    assert main(["select", "other.csv", *SELECT[2:], "--out", str(first), "--resume"]) == 1
    assert main(["predict", str(first), "sales.csv", "--out", "sales.csv"]) == 1
    assert {path.name: path.read_bytes() for path in first.iterdir()} == before
    assert main([*SELECT, "--out", str(first), "--overwrite", "--max-columns", "1"]) == 0
    assert joblib.load(first / "model.joblib").n_features_ == 1
    assert {path.name for path in first.iterdir()} == set(before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "sales.csv", "--target", "reslt"], "sales.csv has no column 'reslt'. The nearest are 'Result'"),
        (["fit", "gone.csv", "--target", "a"], "gone.csv is not there"),
        (["fit", *QUICK, "--metric", "auc"], "--metric 'auc' is not one of"),
        (["fit", *QUICK, "--kind", "shop=categroy"], "Did you mean 'category'"),
        (["fit", *QUICK, "--out", ".", "--metric", "auc"], "is not one of"),
        (["fit", *QUICK, "--weight", "sample_weight"], "has no column 'sample_weight'"),
        (["fit", *QUICK, "--target", "RESULT"], "--target names the column 'Result' twice"),
        (["fit", *QUICK, "--target", "buyer", "--group", "buyer"], "'buyer' is the target"),
        (["fit", *QUICK, "--target", "price", "--metric", "auc"], "is not one of"),
        ([*SELECT, "--target", "price"], "select takes one --target"),
        (["predict", ".", "sales.csv"], "has no run.json"),
    ],
)
def test_an_error_is_one_line_and_leaves_nothing(arguments, message, tmp_path, capsys):
    assert main(arguments) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("autopipe: error: ") and message in line
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]


def test_help_and_bad_arguments_import_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "autopipe"]
    helped = subprocess.run([*command, "fit", "--help"], capture_output=True, text=True, check=True)
    refused = subprocess.run([*command, "fit", *QUICK, "--time", "5"], capture_output=True, text=True)
    assert "--target" in helped.stdout
    assert "numpy" not in helped.stderr + refused.stderr
    assert (refused.returncode, "is not a time such as 90s" in refused.stderr.splitlines()[-1]) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM that a process can catch")
def test_sigterm_keeps_the_best_so_far_and_resume_carries_on(inline, tmp_path, capsys):
    start = ["fit", "sales.csv", "--target", "result", "--out", "run"]
    with subprocess.Popen(
        [sys.executable, "-m", "autopipe", *start, "--preset", "light", "--time", "1h", "--metric", "roc_auc"]
    ) as process:
        while not (tmp_path / "run" / "pipeline.py").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 0
    stopped = joblib.load("run/model.joblib")
    assert stopped.stop_reason_ == "it was interrupted"
    assert main([*start, "--resume", "--generations", "0"]) == 0
    assert "Carrying on after" in capsys.readouterr().out
    assert joblib.load("run/model.joblib").optimistic_score_ >= stopped.leaderboard_["optimistic_score"].max()
    assert json.loads((tmp_path / "run" / "run.json").read_text())["options"]["metric"] == "roc_auc"


def test_a_run_that_died_before_any_result_resumes_with_its_flags(inline, tmp_path, monkeypatch):
    def die(self, *training):
        (tmp_path / "run" / "search.sqlite").touch()
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(GeneticSelector, "fit", die)
        assert main([*SELECT, "--group", "buyer", "--out", "run"]) == 1
    assert main(["select", "sales.csv", "--target", "result", "--out", "run", "--resume"]) == 0
    assert "buyer" not in joblib.load("run/model.joblib").column_kinds_


BOTH = ["fit", *QUICK, "--target", "takings", "--out", "run"]


@pytest.fixture
def takings(in_a_folder, inline):
    """Add a target of amounts to sales.csv, and return its numbers."""
    amounts = (1000 * SALES["price"] + 50 * SALES["noise"]).round()
    SALES.assign(takings=amounts.map("${:,.0f}".format)).to_csv("sales.csv", index=False)
    return amounts


def files_of(folder):
    paths = Path(folder).rglob("*")
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.filterwarnings("always::UserWarning")
def test_labels_and_amounts_are_fitted_together_and_predicted_side_by_side(takings, capsys):
    cells = pd.read_csv("sales.csv", dtype=str)
    cells.loc[:2, "Result"] = cells.loc[2:4, "takings"] = None
    cells.to_csv("sales.csv", index=False)
    assert main(BOTH) == 0
    printed = capsys.readouterr()
    assert "Read 145 rows" in printed.out and "3 of 150 rows have no 'takings'" in printed.err
    model = joblib.load("run/model.joblib")
    assert [each.task_ for each in model.estimators_] == ["classification", "regression"]
    assert all(list(each.column_kinds_) == list(SALES)[:-1] for each in model.estimators_)
    assert not any(each.periodic_checkpoint_folder for each in model.estimators_)
    board = pd.read_csv("run/leaderboard.csv")
    assert list(board) == ["target", *model.estimators_[0].leaderboard_]
    assert board.groupby("target").size().tolist() == [len(each.leaderboard_) for each in model.estimators_]

    assert main(["predict", "run", "sales.csv", "--out", "predictions.csv", "--proba"]) == 0
    predictions = pd.read_csv("predictions.csv")
    assert list(predictions) == ["Result", "takings", "p(Result==sold)", "p(Result=kept)"]
    assert (predictions["Result"].str.lstrip("'") == SALES["Result"]).mean() > 0.8
    assert (predictions["takings"] - takings).abs().mean() < 200
    X, Y = cells.iloc[5:, :-2], cells.iloc[5:, -2:]
    exported = runpy.run_path("run/pipeline.py")["fit"](X, Y)
    np.testing.assert_allclose(exported.predict(X)[:, 1].astype(float), predictions["takings"][5:])
    assert main(["predict", "run", "sales.csv", "--out", "run/target_2/search.sqlite"]) == 1


def test_the_checkpoints_of_several_targets_are_part_of_the_run(takings, monkeypatch, capsys):
    monkeypatch.setattr("autopipe.report.report_page", lambda *arguments: "a page that takes no time")

    def fail(*arguments):
        raise OSError("No report today.")

    assert main(BOTH) == 0
    Path("run/target_2/notes.txt").write_text("the user's")
    before = files_of("run")
    assert {"target_1/search.sqlite", "target_2/search.sqlite"} < set(before) and "search.sqlite" not in before
    assert main(BOTH) == 1
    assert "Pass --resume to carry on" in capsys.readouterr().err
    assert main(["fit", "sales.csv", "--target", "takings", "--target", "result", "--out", "run", "--resume"]) == 1
    assert "for 'Result', then 'takings'" in capsys.readouterr().err
    assert main([*BOTH, "--overwrite", "--metric", "nonsense"]) == 1
    assert files_of("run") == before

    with monkeypatch.context() as patch:
        patch.setattr("autopipe.report.report_page", fail)
        assert main([*BOTH, "--overwrite"]) == 1
    Path("run/unfinished").rename("unfinished")
    assert files_of("run") == before
    capsys.readouterr()
    for folder in ("run", "unfinished"):
        assert main([*BOTH[:-1], folder, "--resume"]) == 0
        assert capsys.readouterr().out.count("Carrying on after") == 2

    Path("unfinished/target_2/search.sqlite").unlink()
    assert main([*BOTH[:-1], "unfinished", "--resume"]) == 1
    assert f"{Path('target_2/search.sqlite')} holds no search to resume" in capsys.readouterr().err
    assert main([*SELECT, "--out", "run", "--overwrite"]) == 0
    assert {name for name in files_of("run") if "target" in name} == {"target_2", "target_2/notes.txt"}


@pytest.mark.parametrize(("column", "horizon", "shown"), [("day", "4 days", "4 days"), ("step", "2.5", "2.5")])
def test_a_horizon_is_a_duration_or_a_number(inline, capsys, column, horizon, shown):
    steps = np.arange(60)
    days = pd.date_range("2024-01-01", periods=60)
    pd.DataFrame({"day": days, "step": steps * 1.5, "sold": np.sin(steps / 9)}).to_csv("days.csv", index=False)
    flags = ["--time-column", column, "--horizon", horizon, "--model", "linear", "--out", "run"]
    assert main(["select", "days.csv", "--target", "sold", *flags]) == 0
    assert f"The horizon is {shown}." in "".join(capsys.readouterr())


def test_a_run_is_evaluated_refitted_and_exported(inline, tmp_path, capsys):
    assert main(["fit", *QUICK, "--preset", "light", "--onnx", "--weight", "buyer", "--out", "run"]) == 0
    model = joblib.load("run/model.joblib")
    later = SALES.assign(Result=SALES["Result"].str.upper(), price=SALES["price"] + 0.25).rename(columns=str.upper)
    later.to_csv("later.csv", sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
    same = SALES.assign(price=SALES["price"] + 0.25)

    assert main(["evaluate", "run", "later.csv", "--out", "metrics.csv"]) == 0
    expected = model.evaluate(same, same["Result"], same["buyer"])
    np.testing.assert_allclose(pd.read_csv("metrics.csv", index_col="metric")[expected.columns], expected)
    SALES.drop(columns="buyer").to_csv("unweighted.csv", index=False)
    capsys.readouterr()
    assert main(["evaluate", "run", "unweighted.csv"]) == 0
    assert "'Result' on 150 rows" in capsys.readouterr().out

    assert main(["refit", "run", "unweighted.csv"]) == 1
    assert "has no column 'buyer'" in capsys.readouterr().err
    assert main(["refit", "run", "later.csv", "--out", "run"]) == 1
    assert main(["refit", "run", "later.csv", "--out", "again"]) == 0
    assert main(["predict", "again", "sales.csv", "--proba", "--out", "again.csv"]) == 0
    expected = model.refit(same, same["Result"], same["buyer"]).predict_proba(SALES)
    np.testing.assert_allclose(pd.read_csv("again.csv").iloc[:, 1:], expected, atol=1e-6)

    for kind, written in {"code": "again.py", "model": "again_model/schema.json", "onnx": "again.onnx"}.items():
        assert main(["export", "again", "--format", kind]) == 0
        assert (tmp_path / written).stat().st_size > 100
    assert main(["export", "again", "--format", "code"]) == 1
    assert "again.py exists" in capsys.readouterr().err


def test_predict_keeps_columns_explains_gives_intervals_and_reports_drift(inline, capsys):
    arguments = ["sales.csv", "--target", "price", "--generations", "0", "--seed", "0", "--preset", "interpretable"]
    assert main(["fit", *arguments, "--monotonic", "BUYER=down", "--out", "run"]) == 0
    assert joblib.load("run/model.joblib").monotonic_cst == {"buyer": -1}
    SALES.assign(noise=SALES["noise"] * 1000, code="=1+1").to_csv("new.csv", index=False)
    capsys.readouterr()
    flags = ["--keep", "SHOP", "--keep", "code", "--keep", "price", "--interval", "0.8", "--explain"]
    assert main(["predict", "run", "new.csv", *flags, "--out", "out.csv"]) == 0
    assert "The column 'noise' has drifted" in capsys.readouterr().err
    out = pd.read_csv("out.csv", dtype={"shop": str})
    assert list(out)[:6] == ["shop", "code", "price", "predicted price", "price lower", "price upper"]
    assert list(out["shop"]) == list(SALES["shop"]) and set(out["code"]) == {"'=1+1"}
    np.testing.assert_allclose(out.filter(like="share(").sum(axis=1), out["predicted price"])
    assert (out["price lower"] < out["predicted price"]).all() and (out["predicted price"] < out["price upper"]).all()
