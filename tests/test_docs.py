import ast
import doctest
import re
import runpy
import shutil
import sys
from importlib import metadata
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import autopipe
from autopipe import AutoPipe, AutoPipeClassifier, AutoPipeRegressor, GeneticSelector, estimators, plots, steps, tpot
from autopipe.cli.options import parser
from autopipe.feature_selection import selector

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
SNIPPETS = {name: code for name, text in PAGES.items() if (code := re.findall(r"```python\n(.*?)```", text, re.S))}


@pytest.fixture
def reader(inline, monkeypatch, tmp_path):
    """Work as a reader does, in a folder with the tutorial's table, but cut each search down to two pipelines."""
    fit = AutoPipe.fit

    def brief_fit(model, *args, **kwargs):
        model._check_parameters()  # as the page gives them
        model.set_params(max_time_mins=None, generations=0, population_size=2, cv=model.cv or 3, random_state=0)
        return fit(model, *args, **kwargs)

    monkeypatch.setattr(AutoPipe, "fit", brief_fit)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy(ROOT / "examples" / "penguins.csv", tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")
    for name, module in list(sys.modules.items()):  # exported packages, whose names other pages use too
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.mark.parametrize("page", sorted(SNIPPETS.keys() - {"tutorial.md"}))
def test_snippets_run(page, reader):
    exec(compile("\n".join(SNIPPETS[page]), page, "exec"), {"__name__": "__main__"})


def test_the_tutorial_runs_and_shows_each_output_and_picture(reader, tmp_path):
    with_results = runpy.run_path(str(ROOT / "docs" / "run_tutorial.py"))["with_results"]
    (tmp_path / "images").mkdir()
    shown, renewed = PAGES["tutorial.md"], with_results(PAGES["tutorial.md"], tmp_path)

    output = re.compile(r"```text\n.*?```", re.S)
    assert output.split(renewed) == output.split(shown)
    assert "Body Mass (g): " in output.findall(renewed)[-1]  # the drift
    assert {path.name for path in tmp_path.glob("images/*")} == set(re.findall(r"\(images/(.*)\)", shown))


def test_every_command_and_flag_is_documented():
    [commands] = [action.choices for action in parser()._actions if action.dest == "command"]
    flags = {flag for command in commands.values() for flag in re.findall(r"--[\w-]+", command.format_usage())}
    names = [*flags, *(f"autopipe {name}" for name in commands)]
    assert [name for name in names if name not in PAGES["command-line.md"]] == []


def test_every_step_is_documented():
    assert [name for name in steps.__all__ if f"`{name}`" not in PAGES["search-spaces.md"]] == []


@pytest.mark.parametrize("estimator", [AutoPipe, AutoPipeClassifier, AutoPipeRegressor, GeneticSelector])
def test_help_gives_every_parameter_with_its_default(estimator):
    documented = dict(re.findall(r"^(\w+) : .*default=(.*)$", estimator.__doc__, re.M))
    assert {name: ast.literal_eval(text) for name, text in documented.items()} == estimator().get_params()


def test_help_gives_every_fitted_attribute(searcher, raw):
    fitted = [name for name in vars(searcher.fit(*raw)) if name.endswith("_")]
    assert [name for name in fitted if not re.search(rf"^(\w+, )*{name}[, ]", type(searcher).__doc__, re.M)] == []


@pytest.mark.parametrize("module", [estimators, selector, tpot, plots], ids=lambda module: module.__name__)
def test_the_examples_in_docstrings_run(module, inline, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    results = doctest.testmod(module)
    assert results.attempted and not results.failed


def test_the_version_is_that_of_the_package():
    assert autopipe.__version__ == metadata.version("autopipe")
