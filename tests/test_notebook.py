"""Cells in a real Jupyter kernel, which all of these tests share."""

import ast
from dataclasses import dataclass, field

import pytest
from jupyter_client.manager import KernelManager

SET_UP = """
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from autopipe import AutoPipe

X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=["area", "age", "<b>floor</b>"])
y = (50_000 * X["area"] + 9_000 * np.sin(np.arange(90))).rename("price")
QUICK = dict(template="Regressor", generations=1, population_size=3, cv=3, n_jobs=1, random_state=0)
RIDGE = {Ridge: {"alpha": {"log": [0.01, 10.0]}}}
"""


@dataclass
class Output:
    """What a cell showed."""

    stdout: str = ""
    stderr: str = ""
    displays: list[dict[str, str]] = field(default_factory=list)

    @property
    def value(self):
        return ast.literal_eval(self.displays[-1]["text/plain"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Start a kernel, and give the function that runs a cell in it."""

    def run(code, interrupt_at=None):
        def collect(message):
            nonlocal interrupt_at
            content = message["content"]
            if message["msg_type"] == "stream":
                setattr(output, content["name"], getattr(output, content["name"]) + content["text"])
            elif message["msg_type"] in ("execute_result", "display_data"):
                output.displays.append(content["data"])
            if interrupt_at and interrupt_at in output.stdout:
                interrupt_at = None
                manager.interrupt_kernel()

        output = Output()
        reply = client.execute_interactive(code, output_hook=collect, timeout=180, allow_stdin=False)["content"]
        assert reply["status"] == "ok", f"{reply['ename']}: {reply['evalue']}"
        return output

    folder = tmp_path_factory.mktemp("notebook")
    manager = KernelManager(connection_file=str(folder / "kernel.json"))
    manager.kernel_spec.env["IPYTHONDIR"] = str(folder / "ipython")  # not the developer's settings and history
    manager.start_kernel(cwd=folder)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=180)
        run(SET_UP)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def fitted(run):
    return run("model = AutoPipe(config_dict=RIDGE, **QUICK)\nmodel.fit(X, y)")


def test_a_fit_shows_a_bar_and_then_its_result_unasked(fitted):
    assert " tried, best " in fitted.stderr and "Warning" not in fitted.stderr
    assert "regression of 'price'" in fitted.stdout
    assert "Search score: RMSE 6," in fitted.stdout


def test_models_tables_and_plots_display_themselves(run, fitted):
    [summary] = fitted.displays
    assert "Ridge" in summary["text/html"] and "<b>floor" not in summary["text/html"]
    assert "AutoPipe" in run("AutoPipe()").displays[0]["text/html"]
    assert "optimistic_score" in run("model.leaderboard_").displays[0]["text/html"]
    plotted = run("from autopipe import plots\nplots.plot_progress(model);")
    assert sum("image/png" in display for display in plotted.displays) == 1


def test_the_stop_button_keeps_the_best_so_far(run):
    cell = "stopped = AutoPipe(config_dict=RIDGE, verbosity=2, **QUICK | {'generations': 10**6}).fit(X, y)"
    assert "Interrupted: keeping the best model" in run(cell, interrupt_at="Generation 1").stderr
    assert run("stopped.stop_reason_, stopped.score(X, y) > 0.9").value == ("it was interrupted", True)


def test_a_scorer_and_an_estimator_from_a_cell_reach_the_workers(run):
    run(
        """
COST = 2

def cost(model, X, y):
    return -COST * np.abs(model.predict(X) - y).mean()

class Cautious(Ridge):
    def predict(self, X):
        return 0.99 * super().predict(X)
"""
    )
    output = run(
        """
own = AutoPipe(config_dict={Cautious: {}}, scoring=cost, **QUICK).fit(X, y)
from sklearn.model_selection import cross_val_score
expected = cross_val_score(own.fitted_pipeline_, X, y, cv=own.cv_, scoring=cost).mean()
float(own.optimistic_score_), float(expected), isinstance(own.fitted_pipeline_[-1], Cautious)
"""
    )
    score, expected, is_the_cells_class = output.value
    assert score == pytest.approx(expected) and is_the_cells_class
    assert "Search score: cost -" in output.stdout
    assert "Cautious" in run("own").displays[0]["text/html"]
    assert run("import pickle\nbool((pickle.loads(pickle.dumps(own)).predict(X) == own.predict(X)).all())").value


def test_a_scorer_from_a_file_survives_a_change_of_directory(run, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "scorers.py").write_text("def halved(model, X, y):\n    return model.score(X, y) / 2\n")
    run(f'%cd -q "{tmp_path.as_posix()}"\nfrom scorers import halved\n%cd -q data')
    output = run("float(AutoPipe(config_dict=RIDGE, scoring=halved, **QUICK).fit(X, y).optimistic_score_)")
    assert 0.45 < output.value <= 0.5
