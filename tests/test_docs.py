import ast
import doctest
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import autopipe
from autopipe import AutoPipe, AutoPipeClassifier, AutoPipeRegressor, GeneticSelector, estimators, plots, steps, tpot
from autopipe.feature_selection import selector

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
SNIPPETS = {name: code for name, text in PAGES.items() if (code := re.findall(r"```python\n(.*?)```", text, re.S))}


@pytest.mark.parametrize("page", sorted(SNIPPETS))
def test_snippets_run(page, tmp_path):
    code = "\n".join(SNIPPETS[page]).replace("AutoPipe()", "AutoPipe(max_time_mins=0.05)")
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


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
